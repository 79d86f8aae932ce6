"""What a bag says about its own run: the policy's identity, and the configuration."""

import json
from typing import Any

from soft_locomotion.bags.storage.losses import versioned_json
from soft_locomotion.control.contract import Contract, TrainedRanges
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import Settings, parse_settings

FORMAT_VERSION = 2  # which only adds keys and allows None, so the same class reads version 1
# These are topics, since `ros2 bag convert` and similar tools keep nothing else.
SETUP_TOPIC = "recorder/setup"
POLICY_TOPIC = "recorder/policy_file"


class Setup(Settings):
    """The JSON object on `recorder/setup`, without its `format_version`."""

    policy_file: str
    policy_sha256: str
    policy_commit: str | None  # None for an imported policy, as `trained` is
    contract: Contract
    trained: TrainedRanges | None
    configuration: dict[str, Any]  # the graph, its arguments, the ground and the safety limits


def setup_text(policy: Policy, configuration: dict[str, Any]) -> str:
    """Return the JSON for `recorder/setup`."""
    provenance = policy.metadata.provenance
    setup = Setup(
        policy_file=str(policy.path),
        policy_sha256=policy.sha256,
        policy_commit=provenance.commit if provenance else None,
        contract=policy.metadata.contract,
        trained=policy.metadata.trained,
        configuration=configuration,
    )
    return json.dumps({"format_version": FORMAT_VERSION, **setup.model_dump()})


def parse_setup(text: str, source: str) -> Setup | None:
    """Return the setup in a message's text, or None if it is damaged; refuse a newer format."""
    values = versioned_json(text, FORMAT_VERSION, source)
    try:
        return parse_settings(Setup, values, source)
    except SoftLocomotionError:
        return None

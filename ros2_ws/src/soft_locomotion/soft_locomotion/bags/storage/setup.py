"""What a bag says about its own run: the policy's identity, and the configuration."""

import json
from typing import Any

import numpy as np

from soft_locomotion.bags.storage import messages
from soft_locomotion.control.contract import Contract, TrainedRanges
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import Settings, check_format_version, parse_settings

FORMAT_VERSION = 1
# These are topics, since `ros2 bag convert` and its kin keep nothing else.
SETUP_TOPIC = "recorder/setup"
POLICY_TOPIC = "recorder/policy_file"


class Setup(Settings):
    """The JSON object on `recorder/setup`, less its `format_version`."""

    policy_file: str
    policy_sha256: str
    policy_commit: str
    contract: Contract
    trained: TrainedRanges
    configuration: dict[str, Any]  # the graph, its arguments, the ground and the safety limits


def setup_message(policy: Policy, configuration: dict[str, Any]) -> bytes:
    """Return the serialised `String` for `recorder/setup`."""
    setup = Setup(
        policy_file=str(policy.path),
        policy_sha256=policy.sha256,
        policy_commit=policy.metadata.provenance.commit,
        contract=policy.metadata.contract,
        trained=policy.metadata.trained,
        configuration=configuration,
    )
    text = json.dumps({"format_version": FORMAT_VERSION, **setup.model_dump()})
    return messages.serialise(messages.STRING, data=text)


def policy_message(policy: Policy) -> bytes:
    """Return the serialised `UInt8MultiArray` for `recorder/policy_file`."""
    layout = messages.standard_types().types["std_msgs/msg/MultiArrayLayout"]([], 0)
    content = np.frombuffer(policy.content, np.uint8)
    return messages.serialise(messages.BYTES, layout=layout, data=content)


def parse_setup(text: str, source: str) -> Setup | None:
    """Return the setup in a message's text, or None if it is damaged; refuse a newer format."""
    try:
        values = dict(json.loads(text))
        version = values.pop("format_version")
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    check_format_version(version, FORMAT_VERSION, source)
    try:
        return parse_settings(Setup, values, source)
    except SoftLocomotionError:
        return None

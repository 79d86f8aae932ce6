"""The metadata of a policy file: how to run the network, and how it was trained."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator

from soft_locomotion.control.observation import Gait, Terms
from soft_locomotion.files.settings import Interval, NonNegative, Number, Positive, Settings
from soft_locomotion.robot.description import JOINT_NAMES, Robot, go1
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.util.arrays import Array

FORMAT_VERSION = 1
METADATA_KEY = "soft_locomotion"
INPUT_NAME = "observation"
OUTPUT_NAMES = ("action", "estimate")
# An estimate is the trunk's velocity in its own frame (m/s), each sole's clearance (m), and
# whether each foot bears load (0 to 1).
ESTIMATE_SIZE = 11

Kp = Annotated[Positive, Field(le=40.0)]  # N m/rad
Kd = Annotated[Positive, Field(le=1.0)]  # N m s/rad
ControlPeriod = Annotated[Positive, Field(ge=0.0025, le=0.05)]  # s
_PerJoint = Annotated[tuple[Number, ...], Field(min_length=12, max_length=12)]


class Contract(Settings):
    """How to run a policy."""

    period: ControlPeriod
    joint_names: tuple[str, ...]
    stand_pose: _PerJoint  # rad
    kp: Kp
    kd: Kd
    action_scale: Positive  # rad per unit of action
    observation: Terms
    gait: Gait
    command_limit: tuple[NonNegative, NonNegative, NonNegative]  # the largest vx, vy, wz trained

    @field_validator("joint_names")
    @classmethod
    def _check_joints(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if names != JOINT_NAMES:
            raise ValueError(f"should be the Go1's, in the order {', '.join(JOINT_NAMES)}")
        return names

    @field_validator("stand_pose")
    @classmethod
    def _check_pose(cls, pose: tuple[float, ...]) -> tuple[float, ...]:
        # A policy file does not name its robot, and may be run on a real Go1.
        if not np.array_equal(clamp_targets(np.array(pose), go1()), pose):
            raise ValueError("should be within the Go1's joint range")
        return pose

    def targets(self, action: Array, robot: Robot) -> Array:
        """Return the (..., 12) float32 joint targets, rad, that an action stands for."""
        position = np.array(self.stand_pose, np.float32) + self.action_scale * action
        return clamp_targets(position, robot)


class TrainedRanges(Settings):
    """The conditions that a policy met in training."""

    delay: Interval  # s
    slope: Interval  # rise over run
    k_min: Interval | None  # N/m; None if it met rigid ground only
    c_down: Interval | None  # N s/m
    mu_k: Interval


class Provenance(Settings):
    """Where a policy came from."""

    commit: str
    seed: int
    samples: int
    minutes: NonNegative
    recipe: dict[str, Any]
    backend: str = "native"
    parent: "Provenance | None" = None  # of the policy that this one's training started from


class Example(Settings):
    """An input and the trainer's answer to it."""

    observation: tuple[Number, ...]
    action: _PerJoint


class Metadata(Settings):
    """The JSON object in a policy file's metadata, without its `format_version`."""

    contract: Contract
    trained: TrainedRanges
    provenance: Provenance
    examples: Annotated[tuple[Example, ...], Field(min_length=1)]

"""The metadata of a policy file: how to run the network, and how it was trained."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from soft_locomotion.control.observation import Gait, Terms
from soft_locomotion.files.settings import Interval, NonNegative, Number, Positive, Settings
from soft_locomotion.robot.description import JOINT_NAMES, Robot, go1
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.util.arrays import Array, Numeric

# Format 2 only adds keys, whose defaults say what a file of format 1 meant. So an old file is read
# as it is, and its hash stays the same.
FORMAT_VERSION = 2
METADATA_KEY = "soft_locomotion"
INPUT_NAME = "observation"
OUTPUT_NAMES = ("action", "estimate")  # a network may lack the second
# An estimate is the trunk's velocity in its own frame (m/s), each sole's clearance (m), and
# whether each foot bears load (0 to 1).
ESTIMATE_SIZE = 11

_TRAINED_GAINS = {"kp": 40.0, "kd": 1.0}
# The highest that the stack's own moves send to the motors.
IMPORTED_GAINS = {"kp": 60.0, "kd": 3.0}

Task = Literal["walking", "getting_up"]
Kp = Annotated[Positive, Field(le=_TRAINED_GAINS["kp"])]  # N m/rad
Kd = Annotated[Positive, Field(le=_TRAINED_GAINS["kd"])]  # N m s/rad
ControlPeriod = Annotated[Positive, Field(ge=0.0025, le=0.05)]  # s
_PerJoint = Annotated[tuple[Number, ...], Field(min_length=12, max_length=12)]
_ONE: TypeAdapter[float] = TypeAdapter(Positive)
_TWELVE: TypeAdapter[tuple[float, ...]] = TypeAdapter(
    Annotated[tuple[Positive, ...], Field(min_length=12, max_length=12)]
)


def _one_or_twelve(value: object) -> float | tuple[float, ...]:
    """A plain union would report a bad value once for each of its members."""
    if not isinstance(value, list | tuple):
        return _ONE.validate_python(value)
    values = _TWELVE.validate_python(value)
    return values if len(set(values)) > 1 else values[0]


# One positive number for all joints, or one for each. `np.full(12, value)` takes both.
ByJoint = Annotated[float | tuple[float, ...], BeforeValidator(_one_or_twelve)]


def task_conflict(task: Task, ramp_seconds: float | None, target_speed_limit: float | None) -> str:
    """Return why a contract cannot have those values, or nothing."""
    if ramp_seconds and task != "getting_up":
        return "ramp_seconds is only for getting up, since a standing robot would sag"
    if target_speed_limit and task != "walking":
        return "target_speed_limit is only for walking"
    return ""


class Contract(Settings):
    """How to run a policy."""

    task: Task = "walking"
    period: ControlPeriod
    joint_names: tuple[str, ...]
    stand_pose: _PerJoint  # rad
    kp: ByJoint  # N m/rad
    kd: ByJoint  # N m s/rad
    action_scale: ByJoint  # rad per unit of action
    action_limit: Positive | None = None  # an action is first clipped to plus or minus this
    offset_limit: Positive | None = None  # rad; all twelve scaled actions then shrink to this norm
    target_speed_limit: Positive | None = None  # rad/s, of the norm of all twelve targets' change
    ramp_seconds: Positive | None = None  # in which kp rises from zero, once the policy takes over
    relative_to: Literal["stand_pose", "joint_position"] = "stand_pose"  # what an action adds to
    observation: Terms
    gait: Gait
    command_limit: tuple[NonNegative, NonNegative, NonNegative]  # the largest vx, vy, wz trained
    top_speed: Positive | None = None  # m/s, if it was trained to run faster than that straight on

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

    @model_validator(mode="after")
    def _check_top_speed(self) -> "Contract":
        if self.top_speed and self.top_speed < self.command_limit[0]:
            raise ValueError("top_speed should be at least the command limit's vx")
        return self

    @model_validator(mode="after")
    def _check_task(self) -> "Contract":
        if conflict := task_conflict(self.task, self.ramp_seconds, self.target_speed_limit):
            raise ValueError(conflict)
        return self

    def command_range(self) -> tuple[Array, Array]:
        """Return the lowest and highest (3,) vx, vy, wz. A robot gets only what was checked."""
        vx, vy, wz = self.command_limit
        return -np.array([vx, vy, wz]), np.array([self.top_speed or vx, vy, wz])

    def targets(self, action: Array, robot: Robot, joint_position: Array | None = None) -> Array:
        """Return the (..., 12) float32 joint targets, rad, that an action stands for.

        `joint_position`, rad as measured, is needed if the actions are relative to it.
        """
        if self.action_limit:
            action = np.clip(action, -self.action_limit, self.action_limit)
        offset = np.array(self.action_scale, np.float32) * action
        if self.offset_limit:
            offset = offset * self._share_allowed(offset)
        return clamp_targets(self._zero_action(joint_position) + offset, robot)

    def slowed(self, target: Array, last_target: Array) -> Array:
        """Return the (..., 12) target, rad, as far as the speed limit lets it get in one period."""
        if not self.target_speed_limit:
            return target
        step = target - last_target
        slowed: Array = target - step * (
            1.0 - _share_within(step, self.target_speed_limit * self.period)
        )
        return slowed

    def stiffness(self, target: Array, joint_position: Array, elapsed: Numeric) -> Array:
        """Return the kp, N m/rad, to send with a target: (12,), or else shaped as the target.

        A joint far outside the range of targets is farther from its target than a bounded, relative
        action can ask. It gets less kp, so that the torques keep their bounds. `elapsed` is the s
        for which the policy has run: a number, or (n, 1).
        """
        kp = np.full(12, self.kp)
        if self.ramp_seconds:
            kp = kp * np.minimum(elapsed / self.ramp_seconds, 1.0)
        if self.relative_to == "stand_pose" or not self.action_limit:
            return kp
        reach = self.action_limit * np.array(self.action_scale)
        error = np.abs(target - joint_position)
        shares = reach / np.maximum(error, reach)
        lowered: Array = kp * shares * self._share_allowed(shares * error)
        return lowered

    def action_for(self, target: Array, joint_position: Array) -> Array:
        """Return the (..., 12) float32 action that stands for a target within the joint range."""
        offset = target - self._zero_action(joint_position)
        return np.asarray(offset / self.action_scale, np.float32)

    def _share_allowed(self, offset: Array) -> Array | float:
        return _share_within(offset, self.offset_limit) if self.offset_limit else 1.0

    def _zero_action(self, joint_position: Array | None) -> Array:
        if self.relative_to == "stand_pose":
            return np.array(self.stand_pose, np.float32)
        assert joint_position is not None, "these targets are relative to the joints' positions"
        return joint_position.astype(np.float32)


def _share_within(vectors: Array, limit: float) -> Array:
    """Return (..., 1), at most 1, that scales (..., 12) vectors to a norm within `limit`."""
    size = np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True))
    share: Array = limit / np.maximum(size, limit)
    return share


class TrainedRanges(Settings):
    """The conditions that a policy met in training."""

    delay: Interval  # s
    slope: Interval  # rise over run
    k_min: Interval | None  # N/m; None if it met rigid ground only
    c_down: Interval | None  # N s/m
    mu_k: Interval
    highest_block: Positive | None = None  # m, that its climbing curriculum reached


class Provenance(Settings):
    """Where a policy came from."""

    commit: str
    seed: int
    samples: int
    minutes: NonNegative
    recipe: dict[str, Any]
    backend: str = "native"
    parent: "Provenance | None" = None  # of the policy that this one's training started from


class Origin(Settings):
    """Where an imported policy came from."""

    file: str  # its name, without the folder
    sha256: str
    layout: str  # a shipped layout's name, or a file's
    settings: dict[str, Any]  # the whole layout, as it was applied


class Example(Settings):
    """An input and the trainer's answer to it."""

    observation: tuple[Number, ...]
    action: _PerJoint


class Metadata(Settings):
    """The JSON object in a policy file's metadata, without its `format_version`."""

    contract: Contract
    # A policy that was trained here has the next two, and an imported one has an origin.
    trained: TrainedRanges | None = None
    provenance: Provenance | None = None
    origin: Origin | None = None
    robot: dict[str, Any] | None = None  # the robot file that it was trained for; None is the Go1
    examples: Annotated[tuple[Example, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_kind(self) -> "Metadata":
        if not self.origin and not (self.trained and self.provenance):
            raise ValueError("it should have 'trained' and 'provenance', or else 'origin'")
        for name, most in (IMPORTED_GAINS if self.origin else _TRAINED_GAINS).items():
            if not np.max(getattr(self.contract, name)) <= most:
                raise ValueError(f"'contract.{name}' should be less than or equal to {most:g}")
        return self

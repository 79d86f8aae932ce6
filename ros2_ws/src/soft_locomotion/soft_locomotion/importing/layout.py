"""A layout: what another trainer's network is fed, and what its outputs mean."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, field_validator, model_validator

from soft_locomotion.control.contract import IMPORTED_GAINS, Contract, ControlPeriod
from soft_locomotion.control.observation import SIGNAL_WIDTHS, Gait, Term
from soft_locomotion.errors import suggest
from soft_locomotion.files.settings import Interval, NonNegative, Number, Positive, Settings, Triple
from soft_locomotion.robot.description import JOINT_NAMES, LEG_NAMES, SEGMENT_NAMES, go1
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.util.arrays import Array

# What a layout may list, and the observation builder's signal that each is made from.
SIGNALS = {
    "linear_velocity": "trunk_velocity",
    "angular_velocity": "angular_velocity",
    "gravity": "up",  # negated
    "command": "command",
    "joint_position": "joint_position",  # less the stand pose
    "joint_velocity": "joint_velocity",
    "last_action": "last_action",
}
HEIGHT_SCAN = (
    "the policy needs a height scan of the ground, and this stack has no sensor that gives one; "
    "import a policy that was trained blind"
)
TORQUES = (
    "the policy outputs torques, and this stack sends joint targets, on which its limiter and "
    "guards depend"
)
_FL_FIRST = ("FL", "FR", "RL", "RR")
JOINT_ORDERS = {
    f"{legs[0]}_first_by_{group}": tuple(f"{leg}_{part}_joint" for leg, part in pairs)
    for legs in (LEG_NAMES, _FL_FIRST)
    for group, pairs in (
        ("leg", [(leg, part) for leg in legs for part in SEGMENT_NAMES]),
        ("joint", [(leg, part) for part in SEGMENT_NAMES for leg in legs]),
    )
}
BY_JOINT = ("stand_pose", "kp", "kd", "action_scale", "lowest_action", "highest_action")
_LONGEST_HISTORY = 1.0  # s, as in `Term`
_WIDEST_ACTION = 4.0  # rad; no joint turns so far in one unit of action, but torques are so scaled


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _named(value: object) -> object:
    return {"term": value} if isinstance(value, str) else value


_Numbers = Annotated[tuple[Number, ...], BeforeValidator(_as_list)]
_Age = Annotated[int, Field(ge=0, strict=True)]
_Frames = Annotated[tuple[_Age, ...], Field(min_length=1, max_length=100)]


class Input(Settings):
    """One term of the network's input."""

    term: str
    clip: Interval | None = None  # before the scale
    scale: _Numbers = (1.0,)  # one, or one for each value
    frames: _Frames | None = None  # if not those of the layout

    @model_validator(mode="after")
    def _check(self) -> "Input":
        if "height" in self.term.lower() and self.term != "base_height":
            raise ValueError(HEIGHT_SCAN)
        if self.term not in SIGNALS:
            raise ValueError(f"a Go1 cannot supply '{self.term}'; {suggest(self.term, SIGNALS)}")
        if len(self.scale) not in (1, self.width):
            raise ValueError(f"the scale of {self.term} should be 1 or {self.width} numbers")
        return self

    @property
    def width(self) -> int:
        """How many values it has in one frame."""
        return SIGNAL_WIDTHS[SIGNALS[self.term]]


class Layout(Settings):
    """Values by joint are one number for all, or twelve in the order of `joints`."""

    joints: tuple[str, ...]  # in the network's order; or the name of one of `JOINT_ORDERS`
    period: ControlPeriod
    observation: Annotated[
        tuple[Annotated[Input, BeforeValidator(_named)], ...], Field(min_length=1, max_length=20)
    ]
    frames: _Frames = (0,)  # the age of each frame in steps, in the order of the input
    grouped_by: Literal["frame", "term"] = "frame"
    history_starts_with: Literal["zeros", "first_frame"] = "zeros"
    observation_limit: Positive | None = None  # the clip after the scales
    velocity_at: Triple = (0.0, 0.0, 0.0)  # m, the point of the trunk that linear_velocity is of
    output: Literal["position", "torque"] = "position"
    stand_pose: _Numbers  # rad
    kp: _Numbers  # N m/rad
    kd: _Numbers  # N m s/rad
    action_scale: _Numbers  # rad
    # Without bounds, an action that is fed back can grow without end once the robot has fallen.
    lowest_action: _Numbers = (-100.0,)
    highest_action: _Numbers = (100.0,)
    command_limit: tuple[Positive, NonNegative, NonNegative] = (1.0, 1.0, 1.0)

    @field_validator("joints", mode="before")
    @classmethod
    def _read_joints(cls, value: Any) -> tuple[str, ...]:
        return joint_order(value)

    @model_validator(mode="after")
    def _check(self) -> "Layout":
        for name in BY_JOINT:
            if len(values := getattr(self, name)) not in (1, 12):
                raise ValueError(f"'{name}' should be one number or twelve, not {len(values)}")
        if self.output == "torque" or not any(self.kp):
            raise ValueError(TORQUES)
        if max(self.action_scale) > _WIDEST_ACTION:
            raise ValueError(f"'action_scale' is too large for an angle, so it seems {TORQUES}")
        for name, most in {**IMPORTED_GAINS, "action_scale": _WIDEST_ACTION}.items():
            if not all(0.0 < value <= most for value in getattr(self, name)):
                raise ValueError(f"'{name}' should be above 0 and at most {most:g}")
        pose = self.in_our_order(self.stand_pose)
        if (outside := clamp_targets(pose, go1()) != pose).any():
            joint = outside.argmax()
            raise ValueError(
                f"'stand_pose' puts {JOINT_NAMES[joint]} at {pose[joint]:g} rad, outside its "
                "range; it should be in the order of 'joints', with Unitree's signs"
            )
        if np.greater_equal(self.lowest_action, self.highest_action).any():
            raise ValueError("'lowest_action' should be under 'highest_action'")
        if self.grouped_by == "frame" and any(each.frames for each in self.observation):
            raise ValueError("a term has frames of its own only with 'grouped_by: term'")
        if max(age for _, age in self.inputs()) * self.period > _LONGEST_HISTORY:
            raise ValueError(f"'frames' should reach back at most {_LONGEST_HISTORY:g} s")
        return self

    def inputs(self) -> list[tuple[Input, int]]:
        """Return each term of each frame with its age in steps, in the network's order."""
        if self.grouped_by == "frame":
            return [(each, age) for age in self.frames for each in self.observation]
        return [(each, age) for each in self.observation for age in each.frames or self.frames]

    @property
    def size(self) -> int:
        """How many values the network takes."""
        return sum(each.width for each, _ in self.inputs())

    def in_our_order(self, values: ArrayLike) -> Array:
        """Return (12,) values in the order of `JOINT_NAMES`, from one or from twelve."""
        return np.broadcast_to(values, 12)[[self.joints.index(name) for name in JOINT_NAMES]]

    def contract(self) -> Contract:
        """Return how the controller runs the policy: on plain signals, in our order of joints."""
        ages: dict[str, set[int]] = {}
        for each, age in self.inputs():
            ages.setdefault(SIGNALS[each.term], set()).add(age)
            if each.term == "linear_velocity" and any(self.velocity_at):
                ages.setdefault("angular_velocity", set()).add(age)
        if self.history_starts_with == "zeros" and any(map(max, ages.values())):
            ages["elapsed"] = {0}
        by_joint = {name: self.in_our_order(getattr(self, name)).tolist() for name in BY_JOINT[:4]}
        return Contract(
            period=self.period,
            joint_names=JOINT_NAMES,
            observation=tuple(
                Term(signal=signal, lags=tuple(age * self.period for age in sorted(own)))
                for signal, own in ages.items()
            ),
            gait=Gait(period=1.0, stand_below=0.0),  # it has no clock, and gets every command
            command_limit=self.command_limit,
            **by_joint,
        )


def joint_order(value: object) -> tuple[str, ...]:
    """Return the full names of the joints, from a list of them or from the name of an order."""
    if isinstance(value, str) and value in JOINT_ORDERS:
        return JOINT_ORDERS[value]
    if not isinstance(value, list | tuple):
        raise ValueError(f"should list the joints, or be one of {', '.join(JOINT_ORDERS)}")
    names = tuple(f"{str(name).removesuffix('_joint')}_joint" for name in value)
    if foreign := [
        given for given, name in zip(value, names, strict=True) if name not in JOINT_NAMES
    ]:
        raise ValueError(f"a Go1 has no joint {foreign[0]!r:.40}; its joints are named as FR_hip")
    if sorted(names) != sorted(JOINT_NAMES):
        raise ValueError("should name each of the Go1's twelve joints once")
    return names

"""The description of a robot, from which every model of it is made."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.files.resources import share_directory
from soft_locomotion.files.settings import (
    Interval,
    NonNegative,
    Number,
    Positive,
    Settings,
    Triple,
    parse_settings,
    read_yaml,
)
from soft_locomotion.robot.actuator import ACTUATORS, Actuator, JointSpecs, Motors
from soft_locomotion.robot.sensors import SensorErrors
from soft_locomotion.util.arrays import Array

LEG_NAMES = ("FR", "FL", "RR", "RL")
SEGMENT_NAMES = ("hip", "thigh", "calf")
JOINT_NAMES = tuple(f"{leg}_{segment}_joint" for leg in LEG_NAMES for segment in SEGMENT_NAMES)
GRAVITY = 9.81
USUAL_DELAY = 0.015  # s from a sensor sample to its torque: the middle of a Go1's 10 to 20 ms

_SEGMENT_AXES = (0, 1, 1)


@dataclass(frozen=True)
class Part:
    """A rigid part: kg; centre of mass (3,) m in its link; inertia (3, 3) kg m2 about that."""

    mass: float
    centre: Array
    inertia: Array


def merge_parts(parts: Sequence[Part]) -> Part:
    """Return the one part that behaves as all of these fixed together."""
    mass = sum(part.mass for part in parts)
    centre = np.sum([part.mass * part.centre for part in parts], axis=0) / mass
    inertia = np.zeros((3, 3))
    for part in parts:
        arm = part.centre - centre
        inertia += part.inertia + part.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    return Part(mass, centre, inertia)


@dataclass(frozen=True)
class Link:
    """One moving link and the joint that carries it."""

    name: str
    origin: Array  # (3,) m, the joint in the parent link's frame
    axis: int  # 0 for x, 1 for y
    parts: tuple[Part, ...]
    tip: Array  # (3,) m, the next joint or the foot, in this link's frame
    tip_radius: float  # m, of the sphere there that touches the ground


@dataclass(frozen=True)
class Sphere:
    """A place where the robot can touch a plane. Capsules run from one of these to another."""

    name: str
    leg: int | None  # None on the trunk
    link: int | None  # 0, 1 or 2 for the hip, thigh or calf; None on the trunk
    centre: Array  # (3,) m in that link's frame
    radius: float  # m


@dataclass(frozen=True)
class Shape:
    """A collision shape: all that is within `radius` of the line between two of the spheres."""

    name: str
    leg: int | None
    link: int | None
    ends: tuple[int, int]  # indices into `Robot.spheres`; the same twice for a sphere
    radius: float  # m


@dataclass(frozen=True, eq=False)
class Robot(JointSpecs):
    """A quadruped that is jointed as the Go1 is. Joints are in the order of `JOINT_NAMES`."""

    # A kernel is known by the `repr`. It is given these two as it runs, so they need no new one.
    trunk_parts: tuple[Part, ...] = field(repr=False)
    motors: Motors = field(repr=False)
    trunk_size: Array  # (3,) m
    head_and_tail: tuple[float, float]  # m beyond that length, at the front and at the rear
    shin_radius: float  # m
    legs: tuple[tuple[Link, ...], ...]
    folded_pose: Array  # (12,) rad, when it lies on its belly
    actuator: Actuator
    # The rest is from a robot file, and no simulator reads it.
    name: str = field(default="go1", repr=False)
    delay: float | None = field(default=None, repr=False)  # s from a sample to its torque, if known
    sensors: SensorErrors | None = field(default=None, repr=False)
    file: dict[str, Any] | None = field(default=None, repr=False)  # to record; None for the Go1

    @functools.cached_property
    def rated_motors(self) -> Motors:
        """Its motors with the maker's limits, whatever these ones reach."""
        return replace(self.motors, max_torque=self.max_torque, max_speed=self.max_speed)

    @property
    def usual_delay(self) -> float:
        """Its own `delay`, s, or else that of a Go1."""
        return USUAL_DELAY if self.delay is None else self.delay

    @property
    def mass(self) -> float:
        """Total mass, kg."""
        leg_parts = [part for leg in self.legs for link in leg for part in link.parts]
        return sum(part.mass for part in (*self.trunk_parts, *leg_parts))

    @property
    def leg_lengths(self) -> tuple[float, float]:
        """Of the thigh and the calf, m."""
        _, thigh, calf = self.legs[0]
        return float(-thigh.tip[2]), float(-calf.tip[2])

    @property
    def foot_radius(self) -> float:
        """Of the sphere at the end of each leg, m."""
        return self.legs[0][-1].tip_radius

    @functools.cached_property
    def spheres(self) -> tuple[Sphere, ...]:
        """The four feet, knees and hips, and then both ends of the trunk's two capsules."""
        tips = [
            Sphere(f"{LEG_NAMES[leg]}_{name}", leg, link, links[link].tip, links[link].tip_radius)
            for link, name in ((2, "foot"), (1, "knee"), (0, "hip"))
            for leg, links in enumerate(self.legs)
        ]
        length, width, radius = (0.5 * self.trunk_size).tolist()
        reaches = np.maximum(np.repeat(self.head_and_tail, 2) + length - radius, 0.1 * length)
        ends = [
            Sphere(f"{name}_trunk", None, None, _leg_signs(name) * (reach, -width, 0.0), radius)
            for name, reach in zip(LEG_NAMES, reaches, strict=True)
        ]
        return (*tips, *ends)

    @functools.cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """The spheres of the four feet and hips, and then the `capsules`."""
        balls = [(index, self.spheres[index]) for index in (*range(4), *range(8, 12))]
        return (*(Shape(s.name, s.leg, s.link, (i, i), s.radius) for i, s in balls), *self.capsules)

    @functools.cached_property
    def capsules(self) -> tuple[Shape, ...]:
        """The four calves and thighs, and the trunk's right and left halves, from head to tail."""
        calves, thighs, halves = [], [], []
        for leg, (_, thigh, calf) in enumerate(self.legs):
            calves.append(Shape(calf.name, leg, 2, (4 + leg, leg), self.shin_radius))
            thighs.append(Shape(thigh.name, leg, 1, (8 + leg, 4 + leg), thigh.tip_radius))
        for front, name in ((12, "trunk_right"), (13, "trunk_left")):
            halves.append(Shape(name, None, None, (front, front + 2), self.spheres[front].radius))
        return (*calves, *thighs, *halves)

    def link_name(self, part: Sphere | Shape) -> str:
        """Return the name of the link that carries it."""
        return (
            "trunk"
            if part.leg is None or part.link is None
            else self.legs[part.leg][part.link].name
        )

    def ends_in_link(self, shape: Shape) -> Array:
        """Return (2, 3) m in the shape's link. The link before it ends at this link's origin."""
        ends = (self.spheres[index] for index in shape.ends)
        return np.array([end.centre * (end.link == shape.link) for end in ends])

    @property
    def trunk_corners(self) -> Array:
        """(8, 3) m, in the trunk's frame."""
        corners: Array = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * self.trunk_size
        return corners


class _PartFile(Settings):
    mass: Annotated[Positive, Field(le=100)]
    centre: Triple
    inertia: tuple[Positive, Positive, Positive, Number, Number, Number]

    @model_validator(mode="after")
    def _check_inertia(self) -> "_PartFile":
        least, middle, most = np.linalg.eigvalsh(self.mirrored(np.ones(3)).inertia)
        if least <= 0.0 or least + middle < most:
            raise ValueError("no body has that inertia")
        return self

    def mirrored(self, signs: Array) -> Part:
        xx, yy, zz, xy, xz, yz = self.inertia
        inertia = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        return Part(self.mass, signs * self.centre, np.outer(signs, signs) * inertia)


class _SegmentFile(Settings):
    origin: Triple
    link: _PartFile
    rotor: _PartFile
    gear_ratio: Positive
    stops: Interval
    target_range: Interval
    max_torque: Positive
    max_speed: Positive
    tip_radius: Positive


class Description(Settings):
    """The keys of `config/go1.yaml`, which explains them."""

    trunk: _PartFile
    trunk_size: tuple[Positive, Positive, Positive]
    head_and_tail: tuple[NonNegative, NonNegative] = (0.088, 0.046)
    shin_radius: Positive = 0.01
    hip: _SegmentFile
    thigh: _SegmentFile
    calf: _SegmentFile
    foot: _PartFile
    joint_friction: NonNegative
    joint_damping: NonNegative
    speed_filter: NonNegative = 0.0
    full_torque_speed_fraction: Annotated[NonNegative, Field(lt=1)]
    folded_pose: Triple
    actuator: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_legs(self) -> "Description":
        """The closed forms in `kinematics` hold for this shape of leg only."""
        (x, _, z), offsets = self.thigh.origin, (self.calf.origin, self.foot.centre)
        if x or z or not all(offset[:2] == (0, 0) and offset[2] < 0 for offset in offsets):
            raise ValueError(
                "thigh.origin should be [0, y, 0], and calf.origin and foot.centre [0, 0, -length]"
            )
        return self


def symmetric_pose(front_right: tuple[float, float, float]) -> Array:
    """Return (12,) rad with every leg posed as the mirror image of the front right one."""
    hip, thigh, calf = front_right
    return np.array([hip, thigh, calf, 0.0 - hip, thigh, calf] * 2)


def _leg_signs(leg: str) -> Array:
    return np.array([1.0 if leg[0] == "F" else -1.0, 1.0 if leg[1] == "R" else -1.0, 1.0])


def _build_leg(file: Description, leg: str) -> tuple[Link, ...]:
    hip_signs = _leg_signs(leg)
    side_signs = np.array([1.0, hip_signs[1], 1.0])
    segments = (file.hip, file.thigh, file.calf)
    signs = (hip_signs, side_signs, side_signs)
    carried = (file.thigh.rotor, file.calf.rotor, file.foot)
    tips = (file.thigh.origin, file.calf.origin, file.foot.centre)
    return tuple(
        Link(
            name=f"{leg}_{SEGMENT_NAMES[index]}",
            origin=signs[index] * segment.origin,
            axis=_SEGMENT_AXES[index],
            parts=(segment.link.mirrored(signs[index]), carried[index].mirrored(signs[index])),
            tip=signs[index] * tips[index],
            tip_radius=segment.tip_radius,
        )
        for index, segment in enumerate(segments)
    )


def go1_values() -> dict[str, Any]:
    """Return the content of `config/go1.yaml`."""
    return read_yaml(share_directory() / "config" / "go1.yaml", "robot")


def build_robot(file: Description, source: str | Path) -> Robot:
    """Return the robot of a whole description; an error names `source`."""
    parameters = {"model": "servo"} | file.actuator
    if (model := str(parameters.pop("model"))) not in ACTUATORS:
        raise SoftLocomotionError(
            f"{source}: unknown actuator '{model}'; {suggest(model, ACTUATORS)}"
        )
    joints = (file.hip, file.thigh, file.calf) * len(LEG_NAMES)
    rotors = np.array([joint.rotor.inertia for joint in joints])[range(12), _SEGMENT_AXES * 4]
    hip_rotors = (file.hip.rotor.mirrored(_leg_signs(leg)) for leg in LEG_NAMES)
    max_torque, max_speed = np.array([(joint.max_torque, joint.max_speed) for joint in joints]).T
    motors = Motors(
        strength=np.ones(12),
        torque_lag=np.zeros(12),
        speed_filter=np.full(12, file.speed_filter),
        max_torque=max_torque,
        max_speed=max_speed,
        backlash=np.zeros(12),
        friction=np.full(12, file.joint_friction),
        friction_per_torque=np.zeros(12),
        damping=np.full(12, file.joint_damping),
        armature=rotors * [joint.gear_ratio**2 for joint in joints],
        encoder_offset=np.zeros(12),
    )
    return Robot(
        motors=motors,
        trunk_parts=(file.trunk.mirrored(np.ones(3)), *hip_rotors),
        trunk_size=np.array(file.trunk_size),
        head_and_tail=file.head_and_tail,
        shin_radius=file.shin_radius,
        legs=tuple(_build_leg(file, leg) for leg in LEG_NAMES),
        lower_stop=np.array([joint.stops[0] for joint in joints]),
        upper_stop=np.array([joint.stops[1] for joint in joints]),
        lowest_target=np.array([joint.target_range[0] for joint in joints]),
        highest_target=np.array([joint.target_range[1] for joint in joints]),
        max_torque=max_torque,
        max_speed=max_speed,
        full_torque_speed_fraction=file.full_torque_speed_fraction,
        folded_pose=symmetric_pose(file.folded_pose),
        actuator=parse_settings(ACTUATORS[model], parameters, f"{source}: actuator"),
    )


@functools.cache
def go1() -> Robot:
    """Return the Unitree Go1. Only entry points call this; other code is given its robot."""
    return build_robot(parse_settings(Description, go1_values(), "go1.yaml"), "go1.yaml")

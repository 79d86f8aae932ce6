"""Robot files: a few lines over the Go1, for its payloads, motors, sensors and delay."""

import dataclasses
import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import yaml
from pydantic import BeforeValidator, Field, ValidationError, field_validator

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import find_preset_or_file, preset_names
from soft_locomotion.files.settings import (
    Interval,
    Number,
    Settings,
    check_format_version,
    overlaid,
    parse_settings,
    read_yaml,
)
from soft_locomotion.robot.actuator import JointSpecs, Motors
from soft_locomotion.robot.collision import gaps, pairs_that_can_meet
from soft_locomotion.robot.description import (
    JOINT_NAMES,
    LEG_NAMES,
    SEGMENT_NAMES,
    Description,
    Part,
    Robot,
    build_robot,
    go1,
    go1_values,
    merge_parts,
    symmetric_pose,
)
from soft_locomotion.robot.sensors import SensorErrors

FORMAT_VERSION = 1
MAX_PAYLOAD = 10.0  # kg in all
_FOLDER = "robots"
_STAND_POSE = (0.0, 0.8, -1.5)
_JOINTS = [name.removesuffix("_joint") for name in JOINT_NAMES]
# The joints that each key of `joints` means. A later key overrides an earlier one.
_GROUPS = {
    "all": _JOINTS,
    **{key: [j for j in _JOINTS if key in j] for key in (*SEGMENT_NAMES, *LEG_NAMES, *_JOINTS)},
}
_MOST_SENSOR_ERROR = {"tilt": 0.2, "gyro": 1.0, "joint_position": 0.1, "joint_velocity": 3.0}


class _Estimate(Settings):
    value: Number
    interval: Interval


def _value_of(given: object) -> object:
    """The interval is for the reader."""
    if not isinstance(given, dict):
        return given
    try:
        estimate = _Estimate.model_validate(given)
    except ValidationError:
        raise ValueError("should be a number, or {value: x, interval: [low, high]}") from None
    if not estimate.interval[0] <= estimate.value <= estimate.interval[1]:
        raise ValueError("its interval should hold its value")
    return estimate.value


_Value = Annotated[Number, BeforeValidator(_value_of)]
_Place = Annotated[_Value, Field(ge=-0.5, le=0.5)]
_Side = Annotated[_Value, Field(ge=0, le=1)]


class _Motor(Settings):
    """The fields of `Motors`. The limits also catch a value in ms, degrees or percent."""

    strength: Annotated[_Value, Field(ge=0.01, le=1.5)] | None = None
    torque_lag: Annotated[_Value, Field(ge=0, le=0.05)] | None = None
    speed_filter: Annotated[_Value, Field(ge=0, le=0.05)] | None = None
    max_torque: Annotated[_Value, Field(gt=0)] | None = None
    max_speed: Annotated[_Value, Field(gt=0)] | None = None
    backlash: Annotated[_Value, Field(ge=0, le=0.1)] | None = None
    friction: Annotated[_Value, Field(ge=0, le=5)] | None = None
    friction_per_torque: Annotated[_Value, Field(ge=0, le=0.8)] | None = None
    damping: Annotated[_Value, Field(ge=0, le=2)] | None = None
    armature: Annotated[_Value, Field(ge=0.0005, le=0.1)] | None = None
    encoder_offset: Annotated[_Value, Field(ge=-0.3, le=0.3)] | None = None


class _Payload(Settings):
    """A solid box that is fixed to the trunk. It has weight and inertia, and touches nothing."""

    name: str = ""
    mass: Annotated[_Value, Field(ge=0, le=MAX_PAYLOAD)]  # kg
    centre: tuple[_Place, _Place, _Place] = (0.0, 0.0, 0.1)  # m from the trunk's middle
    size: tuple[_Side, _Side, _Side] = (0.2, 0.12, 0.08)  # m

    def part(self) -> Part:
        squares = np.square(self.size)
        inertia = np.diag(squares.sum() - squares) * self.mass / 12.0
        return Part(self.mass, np.array(self.centre), inertia)


class _RobotFile(Description):
    name: Annotated[str, Field(max_length=255)] = "unnamed"
    description: Annotated[str, Field(max_length=2000)] = ""
    delay: Annotated[_Value, Field(ge=0, le=0.1)] | None = None  # s
    payloads: Annotated[tuple[_Payload, ...], Field(max_length=20)] = ()
    joints: dict[str, dict[str, Any]] = Field(default_factory=dict)
    sensors: SensorErrors | None = None

    @field_validator("payloads")
    @classmethod
    def _check_load(cls, payloads: tuple[_Payload, ...]) -> tuple[_Payload, ...]:
        if sum(payload.mass for payload in payloads) > MAX_PAYLOAD:
            raise ValueError(f"should weigh at most {MAX_PAYLOAD:g} kg in all")
        return payloads

    @field_validator("sensors")
    @classmethod
    def _check_sensors(cls, sensors: SensorErrors | None) -> SensorErrors | None:
        if sensors and sensors.joint_zero_offset:
            raise ValueError("give encoder_offset under 'joints', not joint_zero_offset")
        errors = itertools.product(sensors or (), _MOST_SENSOR_ERROR.items())
        for (name, error), (signal, most) in errors:
            if name.startswith(signal) and error > most:
                raise ValueError(f"{name} should be at most {most:g}")
        return sensors


def load_robot(name: str | Path, changes: dict[str, Any] | None = None) -> Robot:
    """Return a preset, such as "go1", or the robot in a file.

    Args:
        name: the preset's name or the file's path.
        changes: values that replace the file's, nested as they are there.
    """
    path = find_preset_or_file(name, _FOLDER, "robot")
    values = overlaid(read_yaml(path, "robot"), changes or {})
    return robot_from({"name": path.stem} | values, path)


def robot_from(values: Mapping[str, Any] | None, source: str | Path) -> Robot:
    """Return the robot of a file's content, or of a `Robot.file`. An error names `source`."""
    values = _over_go1(dict(values or {}), source)
    if not values.keys() - {"name", "description"}:
        return go1()
    file = parse_settings(_RobotFile, overlaid(go1_values(), values), source)
    robot = build_robot(file, source)
    trunk, *others = robot.trunk_parts
    if file.payloads:
        trunk = merge_parts([trunk, *(payload.part() for payload in file.payloads)])
    if values.keys() & Description.model_fields:
        _refuse_overlap(robot, source)
    plain = json.loads(json.dumps(values, default=str))
    return dataclasses.replace(
        robot,
        trunk_parts=(trunk, *others),
        motors=_motors(robot, file.joints, source),
        name=file.name,
        delay=file.delay,
        sensors=file.sensors,
        file={"format_version": FORMAT_VERSION, "base": "go1", **plain},
    )


def robot_text(values: Mapping[str, Any], comment: str, path: Path) -> str:
    """Check the content of a robot file for `path`, and return its text, below a comment."""
    values = {"format_version": FORMAT_VERSION, "base": "go1", **values}
    plain = json.loads(json.dumps(values, default=lambda value: np.asarray(value).tolist()))
    robot_from({"name": path.stem} | plain, path)
    lines = ("".join(filter(str.isprintable, line)) for line in comment.splitlines())
    text = yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
    return "".join(f"# {line}\n" for line in lines) + text


def require_go1(robot: Robot, purpose: str) -> None:
    """Refuse a robot whose legs, limits or actuator are not those of the real Go1."""

    def fixed(one: Robot) -> dict[str, object]:
        specs = {field.name: getattr(one, field.name) for field in dataclasses.fields(JointSpecs)}
        links = [(*link.origin, *link.tip, link.tip_radius) for link in one.legs[0]]
        return {
            "limits": [np.ravel(value).tolist() for value in specs.values()],
            "shapes": (links, *one.trunk_size, *one.head_and_tail, one.shin_radius),
            "actuator": one.actuator,
        }

    ours = fixed(go1())
    if changed := [name for name, value in fixed(robot).items() if value != ours[name]]:
        raise SoftLocomotionError(
            f"{purpose} needs a Go1, and the robot '{robot.name}' changes its "
            f"{' and '.join(changed)}; keep to payloads, joints, sensors and delay"
        )


def robot_summary(file: Mapping[str, Any] | None) -> str:
    """Return a recorded `Robot.file` in one line. It may name what this release cannot load."""
    try:
        robot = robot_from(file, "the recorded robot")
    except SoftLocomotionError as error:
        return str(error)
    facts = [f"{robot.mass:.1f} kg"]
    for name, values in vars(robot.motors).items():
        if len(changed := np.flatnonzero(values != getattr(go1().motors, name))):
            ends = (f"{end(values[changed]):.3g}" for end in (min, max))
            span = " to ".join(dict.fromkeys(ends))
            facts.append(f"{name} {span}" + f" at {_JOINTS[changed[0]]}" * (len(changed) == 1))
    facts += ["sensor errors"] * bool(robot.sensors)
    facts += [] if robot.delay is None else [f"a delay of {1000 * robot.delay:.3g} ms"]
    return f"{robot.name}: {', '.join(facts)}"


def _over_go1(values: dict[str, Any], source: str | Path) -> dict[str, Any]:
    """Return what a file and its base change in the Go1. A key without a value changes nothing."""
    check_format_version(values.pop("format_version", FORMAT_VERSION), FORMAT_VERSION, source)
    values = {key: value for key, value in values.items() if value is not None}
    base, presets = values.pop("base", "go1"), preset_names(_FOLDER)
    if not isinstance(base, str) or base.lower() not in presets:
        raise SoftLocomotionError(f"{source}: 'base' should be one of {', '.join(presets)}")
    if base.lower() == "go1":
        return values
    path = find_preset_or_file(base, _FOLDER, "robot")
    merged: dict[str, Any] = overlaid(_over_go1(read_yaml(path, "robot"), path), values)
    return merged


def _motors(robot: Robot, joints: dict[str, dict[str, Any]], source: str | Path) -> Motors:
    spellings, given = {key.lower(): key for key in _GROUPS}, {}
    for key, values in joints.items():
        if (group := spellings.get(key.lower().removesuffix("_joint"))) is None:
            names = "all, hip, thigh, calf, a leg such as FR, or a joint such as FR_calf"
            raise SoftLocomotionError(f"{source}: unknown joint '{key:.60}'; write {names}")
        if group in given:
            raise SoftLocomotionError(f"{source}: 'joints.{group}' is given twice")
        given[group] = parse_settings(_Motor, values, f"{source}: joints.{key}")
    motors = {name: np.array(values) for name, values in vars(robot.motors).items()}
    for group in filter(given.__contains__, _GROUPS):
        for name, value in given[group].model_dump(exclude_none=True).items():
            motors[name][np.isin(_JOINTS, _GROUPS[group])] = value
    for name in ("max_torque", "max_speed"):
        for joint in np.flatnonzero(motors[name] > getattr(robot, name)):
            raise SoftLocomotionError(
                f"{source}: the {name} of {_JOINTS[joint]} can be lowered, but not raised "
                f"above {getattr(robot, name)[joint]:g}"
            )
    return Motors(**motors)


def _refuse_overlap(robot: Robot, source: str | Path) -> None:
    """Such a robot would be thrown apart at its start."""
    pairs = np.array(pairs_that_can_meet(robot), int).reshape(-1, 2)
    between = gaps(symmetric_pose(_STAND_POSE), robot, pairs)
    if (between < 0.0).any():
        one, other = (robot.shapes[index].name for index in pairs[between.argmin()])
        raise SoftLocomotionError(
            f"{source}: when the robot stands, its {one} and its {other} overlap by "
            f"{-1000 * between.min():.0f} mm; make them smaller, or move them apart"
        )


class _Dumper(yaml.SafeDumper):
    """Keeps a value and its interval, and a list of numbers, on one line."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> Any:
        return super().represent_mapping(tag, mapping, "interval" in mapping)

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> Any:
        nested = any(isinstance(item, dict) for item in sequence)
        return super().represent_sequence(tag, sequence, not nested)

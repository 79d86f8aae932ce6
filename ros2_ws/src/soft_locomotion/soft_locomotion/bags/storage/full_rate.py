"""The full-rate log: every state and command of the driver, as arrays and as a bag's messages.

A packet becomes several messages of standard types, all with one stamp. What those types have no
field for is in an array of numbers, which begins with the format's version and that stamp.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from rosbags.interfaces import Nodetype

from soft_locomotion.bags.storage import cdr, messages
from soft_locomotion.bags.storage.writer import qos_text
from soft_locomotion.files.settings import check_format_version
from soft_locomotion.robot.description import JOINT_NAMES
from soft_locomotion.robot.urdf import IMU_FRAME
from soft_locomotion.util.arrays import Array

FORMAT_VERSION = 1
PREFIX = "/full_rate/"
_BATCH = 4096


@dataclass(frozen=True)
class States:
    """The robot's state packets as they came, which includes any that were late or repeated."""

    time: Array  # (n,) s at which the driver read it, less 1 ms for each newer one read with it
    position: Array  # (n, 12) rad
    velocity: Array  # (n, 12) rad/s
    torque: Array  # (n, 12) N m, as the motors report it
    quaternion: Array  # (n, 4) w, x, y, z
    angular_velocity: Array  # (n, 3) rad/s in the trunk's frame
    specific_force: Array  # (n, 3) m/s2 in the trunk's frame
    tick: Array  # (n,) ms on the robot's clock, modulo 2**32
    foot_force: Array  # (n, 4) in the sensors' own unit, uncalibrated
    temperature: Array  # (n, 12) degrees C
    motor_mode: Array  # (n, 12) 10 for servo, 0 for damping, 8 for overheated
    battery: Array  # (n, 3) percent, V and A
    remote: Array  # (n, 4) the buttons' bits; left stick up, left stick left, right stick left


@dataclass(frozen=True)
class Commands:
    """The command packets, after the limiter and with the gains as rounded for the wire."""

    time: Array  # (n,) s at which it was sent, on the clock of `States.time`
    position: Array  # (n, 12) rad
    velocity: Array  # (n, 12) rad/s
    torque: Array  # (n, 12) N m of feed-forward
    kp: Array  # (n, 12) N m/rad
    kd: Array  # (n, 12) N m s/rad
    motor_mode: Array  # (n, 12) 10 for servo; with 0 the firmware damps, whatever the gains


@dataclass(frozen=True)
class _Stream:
    """One topic: which of a packet's values it holds, with their widths, and in which fields."""

    name: str
    type: str
    widths: dict[str, int]
    fields: tuple[str, ...] = ("data",)


_Packets = TypeVar("_Packets", States, Commands)
_MOTION = {"position": 12, "velocity": 12, "torque": 12}
_JOINT_FIELDS = ("position", "velocity", "effort")
_IMU = {"quaternion": 4, "angular_velocity": 3, "specific_force": 3}
_IMU_FIELDS = (
    *(f"orientation.{axis}" for axis in "wxyz"),
    *(f"{name}.{axis}" for name in ("angular_velocity", "linear_acceleration") for axis in "xyz"),
)
_STATUS = {
    "tick": 1,
    "foot_force": 4,
    "temperature": 12,
    "motor_mode": 12,
    "battery": 3,
    "remote": 4,
}
_STREAMS = {
    States: (
        _Stream("joints", messages.JOINT_STATE, _MOTION, _JOINT_FIELDS),
        _Stream("imu", messages.IMU, _IMU, _IMU_FIELDS),
        _Stream("status", messages.NUMBERS, _STATUS),
    ),
    Commands: (
        _Stream("targets", messages.JOINT_STATE, _MOTION, _JOINT_FIELDS),
        _Stream("gains", messages.NUMBERS, {"kp": 12, "kd": 12, "motor_mode": 12}),
    ),
}
_BY_NAME = {stream.name: stream for streams in _STREAMS.values() for stream in streams}


@functools.cache
def full_rate_topic(namespace: str, name: str, kind: str) -> messages.Topic:
    """Return the log's topic of that name, for the robot in `namespace`."""
    return messages.standard_topic(namespace.rstrip("/") + PREFIX + name, kind, qos_text(False))


def to_messages(
    packets: States | Commands, namespace: str = "", logged: Array | None = None
) -> Iterator[messages.Message]:
    """Yield a bag's messages, topic by topic, at the (n,) ns `logged` or else at their stamps."""
    seconds = np.floor(packets.time)
    nanoseconds = np.minimum(np.rint(1e9 * (packets.time - seconds)), 1e9 - 1)
    if logged is None:
        logged = seconds.astype(np.int64) * 10**9 + nanoseconds.astype(np.int64)
    times = logged.tolist()
    for stream in _STREAMS[type(packets)] if times else ():
        columns, names = [getattr(packets, name) for name in stream.widths], stream.fields
        if stream.type == messages.NUMBERS:
            head = [np.full(len(times), FORMAT_VERSION), seconds + 1e-9 * nanoseconds]
        else:
            head, names = [seconds, nanoseconds], (*cdr.STAMP, *names)
        rows = cdr.encode(_template(stream.name), names, np.column_stack(head + columns))
        topic = full_rate_topic(namespace, stream.name, stream.type)
        yield from ((topic, time, time, row) for time, row in zip(times, rows, strict=True))


def read_full_rate(
    bag: Iterable[messages.Message], namespace: str = ""
) -> tuple[States, Commands] | None:
    """Return the log of the robot in `namespace`, in the order of time; None if there is none.

    Args:
        bag: `Bag.messages()`. A packet is left out if damage has taken any of its messages.
        namespace: such as "/go1".
    """
    names = {namespace.rstrip("/") + PREFIX + name: name for name in _BY_NAME}
    waiting: dict[str, list[bytes]] = {name: [] for name in _BY_NAME}
    tables: dict[str, list[Array]] = {name: [] for name in _BY_NAME}
    for topic, _, _, data in bag:
        if (name := names.get(topic.name)) and topic.type == _BY_NAME[name].type:
            waiting[name].append(data)
            if len(waiting[name]) == _BATCH:
                tables[name].append(_table(_BY_NAME[name], waiting[name]))
                waiting[name].clear()
    whole = {
        name: np.concatenate([*tables.pop(name), _table(stream, waiting[name])])
        for name, stream in _BY_NAME.items()
    }
    if not any(map(len, whole.values())):
        return None
    return _joined(States, whole), _joined(Commands, whole)


def _table(stream: _Stream, serialised: list[bytes]) -> Array:
    """Return (n, 1 + width): the time, s, and then the values."""
    width = 1 + sum(stream.widths.values())
    parts = [np.zeros((0, width))]
    for block in cdr.decode(stream.type, serialised):
        values = block.numbers(*stream.fields)
        if stream.type != messages.NUMBERS:
            seconds, nanoseconds = block.numbers(*cdr.STAMP).T
            values = np.column_stack([seconds + 1e-9 * nanoseconds, values])
        elif values.shape[1] and 1 <= values[0, 0] < 1e6:
            check_format_version(int(values[0, 0]), FORMAT_VERSION, PREFIX + stream.name)
            values = values[:, 1:]
        if values.shape[1] == width:
            parts.append(values)
    return np.concatenate(parts)


def _joined(kind: type[_Packets], tables: dict[str, Array]) -> _Packets:
    streams = _STREAMS[kind]
    keys = [tables[stream.name][:, 0] for stream in streams]
    common = functools.reduce(np.intersect1d, keys)
    values: dict[str, Any] = {}
    for stream, key in zip(streams, keys, strict=True):
        table = tables[stream.name][np.intersect1d(key, common, return_indices=True)[1]]
        parts = np.split(table[:, 1:], np.cumsum(list(stream.widths.values()))[:-1], axis=1)
        values |= {"time": table[:, 0], **dict(zip(stream.widths, parts, strict=True))}
    return kind(**values | ({"tick": values["tick"][:, 0]} if "tick" in values else {}))


@functools.cache
def _template(name: str) -> cdr.Layout:
    """Return the layout of a topic's message, with zeros for all values."""
    stream, store = _BY_NAME[name], messages.standard_types()
    message = _blank(stream.type)
    if stream.type == messages.JOINT_STATE:
        message.name = list(JOINT_NAMES)
        message.position = message.velocity = message.effort = np.zeros(12)
    elif stream.type == messages.IMU:
        message.header.frame_id = IMU_FRAME
    else:
        widths = {"format_version": 1, "time": 1, **stream.widths}
        label, size = " ".join(f"{key}:{n}" for key, n in widths.items()), sum(widths.values())
        message.layout.dim = [store.types["std_msgs/msg/MultiArrayDimension"](label, size, size)]
        message.data = np.zeros(size)
    return cdr.Layout(
        stream.type, bytes(store.serialize_cdr(message, stream.type)), store.fielddefs
    )


def _blank(kind: str) -> Any:
    store, values = messages.standard_types(), list[Any]()
    for _, (node, detail) in store.fielddefs[kind][1]:
        if node == Nodetype.NAME:
            values.append(_blank(detail))
        elif node == Nodetype.BASE:
            values.append("" if detail[0] == "string" else 0)
        else:
            values.append(np.zeros(detail[1]))
    return store.types[kind](*values)

"""The three messages between a state and its command, written and read as bytes.

rclpy's message objects would take a third of that time. What is on the wire is standard CDR, and
a message that another publisher has laid out otherwise is read the usual way.
"""

import functools
import itertools
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Imu, JointState

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.messages import Stamp
from soft_locomotion.robot.description import JOINT_NAMES
from soft_locomotion.robot.urdf import IMU_FRAME
from soft_locomotion.util.arrays import Array

GET_UP_MARK = "get_up:"
_LITTLE_ENDIAN_CDR = b"\0\1\0\0"
_STAMP_SIZE = 8
_JOINT_FIELDS = ("position", "velocity", "effort")
_COVARIANCE = bytes(9 * 8)


class _Layout:
    """A stamp and runs of float64, with bytes that never change around each run."""

    def __init__(self, *parts: str | int | bytes | range) -> None:
        """A part is a string, a sequence's length, fixed float64 as bytes, or a run of them."""
        fixed, runs, offset = [b""], [], _STAMP_SIZE
        for part in parts:
            padding = bytes(-offset % (4 if isinstance(part, str | int) else 8))
            if isinstance(part, str):
                part = struct.pack("<I", len(part) + 1) + part.encode() + b"\0"
            content = struct.pack("<I", part) if isinstance(part, int) else part
            if isinstance(content, range):
                fixed[-1:] = fixed[-1] + padding, b""
                runs.append(8 * len(content))
            else:
                fixed[-1] += padding + content
            offset = _STAMP_SIZE + sum(map(len, fixed)) + sum(runs)
        sizes = itertools.chain(*zip(map(len, fixed), [*runs, 0], strict=True))
        self._struct = struct.Struct("<4siI" + "".join(f"{size}s" for size in sizes))
        self._fixed = (_LITTLE_ENDIAN_CDR, *fixed)

    def pack(self, stamp: Stamp, *runs: Array) -> bytes:
        contents = [*(run.astype("<f8", copy=False).tobytes() for run in runs), b""]
        body = itertools.chain(*zip(self._fixed[1:], contents, strict=True))
        return self._struct.pack(_LITTLE_ENDIAN_CDR, *stamp, *body)

    def unpack(self, raw: bytes) -> tuple[Stamp, Array] | None:
        """Return the stamp and the runs end to end, or None if `raw` is laid out otherwise."""
        if len(raw) < self._struct.size:
            return None
        kind, seconds, nanoseconds, *body = self._struct.unpack_from(raw)
        if (kind, *body[0::2]) != self._fixed:
            return None
        return (seconds, nanoseconds), np.frombuffer(b"".join(body[1::2]), "<f8")


_NAMED: tuple[str | int, ...] = ("", 12, *JOINT_NAMES)
_JOINTS = _Layout(*_NAMED, 12, range(12), 12, range(12), 12, range(12))
_IMU = _Layout(IMU_FRAME, range(4), _COVARIANCE, range(3), _COVARIANCE, range(3), _COVARIANCE)
_W_LAST, _W_FIRST = np.array([1, 2, 3, 0]), np.array([3, 0, 1, 2])


@dataclass(frozen=True)
class JointSample:
    """A `JointState` in our order of joints, each field (12,). Without effort, that is zero."""

    stamp: Stamp
    position: Array
    velocity: Array
    effort: Array


@dataclass(frozen=True)
class ImuSample:
    """What the controller needs of an `Imu`; the quaternion has w first."""

    stamp: Stamp
    quaternion: Array
    angular_velocity: Array


def pack_joints(sample: JointSample) -> bytes:
    """Return a serialised `JointState`."""
    return _JOINTS.pack(sample.stamp, sample.position, sample.velocity, sample.effort)


def pack_imu(sample: ImuSample, specific_force: Array) -> bytes:
    """Return a serialised `Imu`, whose axes are the trunk's."""
    turn = sample.quaternion.take(_W_LAST)
    return _IMU.pack(sample.stamp, turn, sample.angular_velocity, specific_force)


def get_up_frame(policy_sha256: str) -> str:
    """Return the `frame_id` that marks joint targets as those of that get-up policy."""
    return GET_UP_MARK + policy_sha256


def pack_targets(stamp: Stamp, position: Array, frame: str = "") -> bytes:
    """Return a serialised `JointState` with positions alone."""
    return _targets(frame).pack(stamp, position)


def unpack_joints(raw: bytes) -> JointSample:
    """Read any serialised `JointState`; raise if it lacks a joint's position or velocity."""
    if known := _JOINTS.unpack(raw):
        return JointSample(known[0], *known[1].reshape(3, 12))
    message = _deserialise(raw, JointState)
    given = _JOINT_FIELDS if len(message.effort) else _JOINT_FIELDS[:2]
    fields: Sequence[Array] = [
        *(messages.joint_values(message, name) for name in given),
        np.zeros(12),
    ]
    return JointSample(_stamp_of(message), *fields[:3])


def unpack_imu(raw: bytes) -> ImuSample:
    """Read any serialised `Imu`, or raise."""
    if known := _IMU.unpack(raw):
        return ImuSample(known[0], known[1].take(_W_FIRST), known[1][4:7])
    message = _deserialise(raw, Imu)
    turn, rate = message.orientation, message.angular_velocity
    vectors = (turn.w, turn.x, turn.y, turn.z), (rate.x, rate.y, rate.z)
    return ImuSample(_stamp_of(message), *map(np.array, vectors))


def unpack_targets(raw: bytes, likely_frame: str = "") -> tuple[Stamp, Array, str]:
    """Return the stamp, (12,) positions and `frame_id` of any serialised `JointState`, or raise."""
    for frame in ("", likely_frame):
        if known := _targets(frame).unpack(raw):
            return *known, frame
    message = _deserialise(raw, JointState)
    return _stamp_of(message), messages.joint_values(message, "position"), message.header.frame_id


@functools.cache
def _targets(frame: str) -> _Layout:
    return _Layout(frame, *_NAMED[1:], 12, range(12), 0, 0)


def _deserialise(raw: bytes, kind: Any) -> Any:
    try:
        return deserialize_message(raw, kind)
    except (RuntimeError, ValueError):  # rclpy's own errors are RuntimeErrors
        raise SoftLocomotionError(f"{len(raw)} bytes that are no {kind.__name__}") from None


def _stamp_of(message: Any) -> Stamp:
    return message.header.stamp.sec, message.header.stamp.nanosec

"""Converting between ROS messages and our arrays: joint order, quaternion order, stamps, frames."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import JOINT_NAMES
from soft_locomotion.robot.state import RobotState
from soft_locomotion.robot.urdf import BASE_FRAME
from soft_locomotion.util.arrays import Array

Stamp = tuple[int, int]  # seconds and nanoseconds
_NANOSECONDS = 1_000_000_000


def split_time(seconds: float) -> Stamp:
    """Return a time as a header holds it."""
    return divmod(round(seconds * _NANOSECONDS), _NANOSECONDS)


def join_time(stamp: Stamp) -> float:
    """Undo `split_time`."""
    return stamp[0] + stamp[1] / _NANOSECONDS


def to_stamp(seconds: float | Stamp) -> Any:
    """Return a `Time`."""
    whole, part = seconds if isinstance(seconds, tuple) else split_time(seconds)
    return Time(sec=whole, nanosec=part)


def to_seconds(stamp: Any) -> float:
    """Return a `Time` in seconds."""
    return join_time((stamp.sec, stamp.nanosec))


def set_vector(vector: Any, values: Iterable[float]) -> None:
    """Fill a `Vector3` or a `Point`."""
    vector.x, vector.y, vector.z = map(float, values)


def set_quaternion(quaternion: Any, wxyz: Iterable[float]) -> None:
    """Fill a `Quaternion`."""
    quaternion.w, quaternion.x, quaternion.y, quaternion.z = map(float, wxyz)


def joint_values(message: Any, field: str) -> Array:
    """Return a `JointState`'s field as (12,) in our order; other joints in it are ignored."""
    names, values = list(message.name), getattr(message, field)
    if len(values) != len(names):
        raise SoftLocomotionError(f"{len(names)} joint names but {len(values)} values of {field}")
    if missing := [name for name in JOINT_NAMES if name not in names]:
        raise SoftLocomotionError(f"no joint named {missing[0]}")
    return np.array([values[names.index(name)] for name in JOINT_NAMES])


def odometry_message(
    stamp: Any, frame: str, state: RobotState, position: Array, velocity: Array
) -> Any:
    """Return an `Odometry`, from the position in `frame` and the velocity in the trunk's."""
    message = Odometry(child_frame_id=BASE_FRAME)
    message.header.stamp, message.header.frame_id = stamp, frame
    set_vector(message.pose.pose.position, position)
    set_quaternion(message.pose.pose.orientation, state.quaternion)
    set_vector(message.twist.twist.linear, velocity)
    set_vector(message.twist.twist.angular, state.angular_velocity)
    return message


def planar_velocity(twist: Any) -> tuple[float, float, float]:
    """Return a `Twist`'s vx, vy and wz."""
    return twist.linear.x, twist.linear.y, twist.angular.z


def vector_values(vector: Any) -> tuple[float, float, float]:
    """Return a `Vector3` or a `Point`."""
    return vector.x, vector.y, vector.z


def twist_message(velocity: Iterable[float]) -> Any:
    """Return the `Twist` for vx, vy and wz."""
    message = Twist()
    message.linear.x, message.linear.y, message.angular.z = map(float, velocity)
    return message

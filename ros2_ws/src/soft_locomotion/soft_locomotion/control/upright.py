"""When a fallen robot has got up. The mode machine and the evaluation ask the same question."""

import math

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.state import RobotState
from soft_locomotion.util.arrays import Array

_MAX_TILT = 0.35  # rad
_MAX_JOINT_OFFSET = 0.4  # rad
_MAX_SPIN = 0.5  # rad/s about any axis
_MAX_JOINT_SPEED = 1.0  # rad/s


def has_got_up(state: RobotState, stand_pose: Array) -> Array:
    """Return for each robot whether it is level and still, near the (12,) rad `stand_pose`."""
    is_up: Array = (
        (rotations.up_in_body(state.quaternion)[..., 2] > math.cos(_MAX_TILT))
        & (np.abs(state.joint_position - stand_pose).max(axis=-1) < _MAX_JOINT_OFFSET)
        & (np.abs(state.angular_velocity).max(axis=-1) < _MAX_SPIN)
        & (np.abs(state.joint_velocity).max(axis=-1) < _MAX_JOINT_SPEED)
    )
    return is_up

"""The one limiter of joint targets and motor torques."""

import functools

import numpy as np

from soft_locomotion.robot.description import go1
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.util.arrays import Array, Numeric


@functools.cache
def _target_range(dtype: np.dtype[np.floating]) -> tuple[Array, Array]:
    return go1().lowest_target.astype(dtype), go1().highest_target.astype(dtype)


@functools.cache
def _torque_per_speed() -> Array:
    """Return (12,) N m s/rad, the slope at which the driving torque falls."""
    robot = go1()
    slope: Array = robot.max_torque / (robot.max_speed * (1.0 - robot.full_torque_speed_fraction))
    return slope


def clamp_targets(position: Array) -> Array:
    """Return (..., 12) rad targets held inside the range that the robot may be sent to."""
    lowest, highest = _target_range(position.dtype)
    clamped: Array = np.minimum(np.maximum(position, lowest), highest)
    return clamped


def clamp_torque(torque: Numeric, speed: Numeric, joint: int | slice = slice(None)) -> Numeric:
    """Return the torque, N m, that a motor can give at `speed`, rad/s; by default for all twelve.

    A motor brakes with its full torque at any speed. Its driving torque falls linearly to zero
    at its speed limit.
    """
    robot = go1()
    max_torque, max_speed = robot.max_torque[joint], robot.max_speed[joint]
    slope = _torque_per_speed()[joint]
    forward = np.minimum(np.maximum(slope * (max_speed - speed), 0.0), max_torque)
    backward = np.minimum(np.maximum(slope * (max_speed + speed), 0.0), max_torque)
    return np.minimum(np.maximum(torque, -backward), forward)


def limit_command(command: JointCommand, state: RobotState) -> JointCommand:
    """Return `command` with its targets drawn in so far that no motor is asked for too much."""
    speed = state.joint_velocity
    asked = command.kp * (command.position - state.joint_position) - command.kd * speed
    # Under both its torque limit and the line that falls from it, a motor gives what is asked.
    robot = go1()
    assured = np.minimum(robot.max_torque, _torque_per_speed() * (robot.max_speed - np.abs(speed)))
    if all((np.abs(asked) <= assured).tolist()):
        return JointCommand(clamp_targets(command.position), command.kp, command.kd)
    excess = asked - clamp_torque(asked, speed)
    correction = np.divide(excess, command.kp, out=np.zeros(12), where=command.kp > 0.0)
    return JointCommand(clamp_targets(command.position - correction), command.kp, command.kd)

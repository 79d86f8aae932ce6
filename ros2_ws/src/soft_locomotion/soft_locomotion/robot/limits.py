"""The one limiter of joint targets and motor torques."""

import numpy as np

from soft_locomotion.arrays import Array, Numeric
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.state import JointCommand, RobotState


def clamp_targets(position: Array) -> Array:
    """Return (..., 12) rad targets held inside the range that the robot may be sent to."""
    robot = go1()
    lowest = robot.lowest_target.astype(position.dtype)
    highest = robot.highest_target.astype(position.dtype)
    clamped: Array = np.minimum(np.maximum(position, lowest), highest)
    return clamped


def clamp_torque(torque: Numeric, speed: Numeric, joint: int | slice = slice(None)) -> Numeric:
    """Return the torque, N m, that a motor can give at `speed`, rad/s; by default for all twelve.

    A motor brakes with its full torque at any speed. Its driving torque falls linearly to zero
    at its speed limit.
    """
    robot = go1()
    max_torque, max_speed = robot.max_torque[joint], robot.max_speed[joint]
    slope = max_torque / (max_speed * (1.0 - robot.full_torque_speed_fraction))
    forward = np.minimum(np.maximum(slope * (max_speed - speed), 0.0), max_torque)
    backward = np.minimum(np.maximum(slope * (max_speed + speed), 0.0), max_torque)
    return np.minimum(np.maximum(torque, -backward), forward)


def limit_command(command: JointCommand, state: RobotState) -> JointCommand:
    """Return `command` with its targets drawn in so far that no motor is asked for too much."""
    speed = state.joint_velocity
    asked = command.kp * (command.position - state.joint_position) - command.kd * speed
    excess = asked - clamp_torque(asked, speed)
    correction = np.divide(excess, command.kp, out=np.zeros(12), where=command.kp > 0.0)
    return JointCommand(clamp_targets(command.position - correction), command.kp, command.kd)

"""The one limiter of joint targets and motor torques."""

import functools

import numpy as np

from soft_locomotion.robot.actuator import Joint
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.util.arrays import Array


@functools.cache
def _target_range(robot: Robot, dtype: np.dtype[np.floating]) -> tuple[Array, Array]:
    return robot.lowest_target.astype(dtype), robot.highest_target.astype(dtype)


def clamp_targets(position: Array, robot: Robot) -> Array:
    """Return (..., 12) rad targets held inside the range that the robot may be sent to."""
    lowest, highest = _target_range(robot, position.dtype)
    clamped: Array = np.minimum(np.maximum(position, lowest), highest)
    return clamped


def limit_command(command: JointCommand, state: RobotState, robot: Robot) -> JointCommand:
    """Return `command` with its targets moved so that no motor is asked for too much torque."""
    joint = Joint(robot, robot.rated_motors, state.joint_position, state.joint_velocity)
    asked, position = command.torque(joint.angle, joint.speed), command.position
    excess = np.subtract(asked, robot.actuator.limit(joint, asked))
    if any(excess.tolist()):
        position = position - np.divide(excess, command.kp, out=np.zeros(12), where=command.kp > 0)
    return JointCommand(clamp_targets(position, robot), command.kp, command.kd)

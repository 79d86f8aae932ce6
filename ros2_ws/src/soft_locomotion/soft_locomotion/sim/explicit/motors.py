"""The torque at the Go1's joints, other than that of their stops."""

import numpy as np

from soft_locomotion.robot.description import go1
from soft_locomotion.util.arrays import Array, Numeric

# Dry friction is viscous below this speed, rad/s, since RaiSim cannot be relied on to supply it.
_BREAKAWAY_SPEED = 0.05


def servo_torque(command: Array, angle: Array, speed: Array) -> Array:
    """Return (n, 12) N m that a (3, n, 12) command of position, kp and kd asks for."""
    torque: Array = command[1] * (command[0] - angle) - command[2] * speed
    return torque


def joint_drag(speed: Array, friction_scale: Numeric = 1.0, damping_scale: Numeric = 1.0) -> Array:
    """Return (n, 12) N m by which dry and viscous friction oppose `speed`, rad/s."""
    robot = go1()
    sliding = np.minimum(np.maximum(speed * (1.0 / _BREAKAWAY_SPEED), -1.0), 1.0)
    drag: Array = sliding * (robot.joint_friction * friction_scale)
    drag += speed * (robot.joint_damping * damping_scale)
    return drag

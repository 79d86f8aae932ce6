"""Torques at a joint: its motor, its friction and its stops."""

import numpy as np

from soft_locomotion.robot.description import go1
from soft_locomotion.robot.limits import clamp_torque
from soft_locomotion.sim.interface import Variation
from soft_locomotion.util.arrays import Array, Numeric

_STOP_STIFFNESS = 5000.0  # N m/rad: a motor's full torque presses 0.007 rad into a stop
_STOP_DAMPING = 20.0  # N m s/rad, enough that a leg does not bounce off
_STICTION_SPEED = 0.05  # rad/s below which dry friction is treated as viscous


def servo_torque(command: Array, angle: Numeric, speed: Numeric, variation: Variation) -> Numeric:
    """Return the torque, N m, that (position, kp, kd) asks for."""
    position, kp, kd = command
    return kp * variation.kp_scale * (position - angle) - kd * variation.kd_scale * speed


def motor_torque(joint: int, asked: Numeric, speed: Numeric, variation: Variation) -> Numeric:
    """Return the torque, N m, that the motor gives."""
    return clamp_torque(asked * variation.motor_strength, speed, joint)


def passive_torque(
    joint: int, angle: Numeric, speed: Numeric, variation: Variation, time_step: Numeric
) -> tuple[Numeric, Numeric]:
    """Return the torque of friction and stops, N m, and the inertia, kg m2, to add to the joint.

    Besides the rotor's, that inertia holds the step times the torque's slope against speed, which
    makes these stiff terms implicit.
    """
    robot = go1()
    dry = robot.joint_friction * variation.joint_friction_scale
    drag = dry / np.maximum(np.abs(speed), _STICTION_SPEED)
    drag = drag + robot.joint_damping * variation.joint_damping_scale

    ahead = angle + time_step * speed
    past_stop = ahead - np.minimum(
        np.maximum(ahead, robot.lower_stop[joint]), robot.upper_stop[joint]
    )
    # Only the travel beyond the stop is damped, so the torque rises from zero on arrival.
    damped = np.where(np.abs(past_stop) < np.abs(time_step * speed), past_stop / time_step, speed)
    stop = -_STOP_STIFFNESS * past_stop - _STOP_DAMPING * damped
    pushing = stop * past_stop < 0.0
    stop_slope = np.where(pushing, _STOP_DAMPING + time_step * _STOP_STIFFNESS, 0.0)

    rotor = robot.rotor_inertia[joint] * variation.rotor_inertia_scale
    return np.where(pushing, stop, 0.0) - drag * speed, rotor + time_step * (drag + stop_slope)

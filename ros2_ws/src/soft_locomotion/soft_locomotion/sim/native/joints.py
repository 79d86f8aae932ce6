"""Torques at a joint: its motor, its friction and its stops."""

import numpy as np

from soft_locomotion.robot.actuator import Joint
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.native.table import Batch
from soft_locomotion.util.arrays import Numeric
from soft_locomotion.util.flow import Memory

_STOP_STIFFNESS = 5000.0  # N m/rad: a motor's full torque presses 0.007 rad into a stop
_STOP_DAMPING = 20.0  # N m s/rad, enough that a leg does not bounce off


def joint_terms(batch: Batch, time_step: Numeric, elapsed: Numeric) -> tuple[Memory, Memory]:
    """Step the actuators. Return each joint's torque, N m, and added inertia, kg m2, both (4, 3).

    Besides the rotor's, that inertia holds the step times the slope of friction and stops against
    speed, which makes these stiff terms implicit.
    """
    robot, variation = batch.model.robot, batch.variation()
    actuator, scales = robot.actuator, np.array([1.0, variation.kp_scale, variation.kd_scale])
    # A command that arrives within a step acts for its share of it, so any delay is exact.
    before_switch = (batch["switch_time"][...] - elapsed) / time_step
    earlier_share = np.minimum(np.maximum(before_switch, 0.0), 1.0)
    torques, inertias = batch.flow.memory((4, 3)), batch.flow.memory((4, 3))
    for index, place in enumerate(np.ndindex(4, 3)):
        angle, speed = batch["joint_position"][place], batch["joint_velocity"][place]
        joint = Joint(robot, angle, speed, list(batch["actuator_state"][index]), index)
        commands = batch["commands"][:, :, index] * scales
        old, new = (actuator.request(joint, JointCommand(*command)) for command in commands)
        request = (new + earlier_share * (old - new)) * variation.motor_strength
        motor, batch["actuator_state"][index] = actuator.step(joint, request, time_step)
        drag = actuator.drag(joint, variation.joint_friction_scale, variation.joint_damping_scale)
        batch["joint_torque"][place], torques[place] = motor, motor - drag * speed
        rotor = robot.rotor_inertia[index] * variation.rotor_inertia_scale
        inertias[place] = rotor + time_step * drag
    _add_stops(batch, torques, inertias, time_step)
    return torques, inertias


def _add_stops(batch: Batch, torques: Memory, inertias: Memory, time_step: Numeric) -> None:
    flow, robot = batch.flow, batch.model.robot
    with flow.loop(4) as leg:
        stops = flow.pick(np.c_[robot.lower_stop, robot.upper_stop].reshape(4, 3, 2), leg)
        for joint, (lower, upper) in enumerate(stops):
            speed = batch["joint_velocity"][leg, joint]
            ahead = batch["joint_position"][leg, joint] + time_step * speed
            past_stop = ahead - np.minimum(np.maximum(ahead, lower), upper)
            with flow.when(past_stop != 0.0):
                torque, slope = _stop_torque(past_stop, speed, time_step)
                torques[leg, joint] += torque
                inertias[leg, joint] += time_step * slope


def _stop_torque(past_stop: Numeric, speed: Numeric, time_step: Numeric) -> tuple[Numeric, Numeric]:
    """Return the torque of a stop, N m, and its slope against speed, N m s/rad."""
    travel = time_step * speed
    # Only the travel beyond the stop is damped, so the torque rises from zero on arrival.
    damped = np.where(np.abs(past_stop) < np.abs(travel), past_stop / time_step, speed)
    torque = -_STOP_STIFFNESS * past_stop - _STOP_DAMPING * damped
    pushing = torque * past_stop < 0.0
    slope = _STOP_DAMPING + time_step * _STOP_STIFFNESS
    return np.where(pushing, torque, 0.0), np.where(pushing, slope, 0.0)

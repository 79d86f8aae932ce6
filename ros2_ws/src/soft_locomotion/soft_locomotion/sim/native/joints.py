"""Torques at a joint: its motor, its friction and its stops."""

from collections.abc import Iterator

import numpy as np

from soft_locomotion.robot.actuator import Joint, Motors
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
    robot, actuator = batch.model.robot, batch.model.robot.actuator
    scales = np.array([1.0, batch["kp_scale"][...], batch["kd_scale"][...]])
    # A command that arrives within a step acts for its share of it, so any delay is exact.
    before_switch = (batch["switch_time"][...] - elapsed) / time_step
    earlier_share = np.minimum(np.maximum(before_switch, 0.0), 1.0)
    torques, inertias = batch.flow.memory((4, 3)), batch.flow.memory((4, 3))
    for index, place in _each_joint(batch):
        angle, speed = batch["joint_position"][place], batch["joint_velocity"][place]
        motor, reported = Motors(*batch["motors"][:, index]), batch["reported_speed"][place]
        joint = Joint(robot, motor, angle, speed, list(batch["actuator_state"][index]), index)
        commands = (JointCommand(*command) for command in batch["commands"][:, :, index] * scales)
        old, new = (np.array(actuator.ask(joint, command, reported)) for command in commands)
        request, batch["encoder_error"][place] = new + earlier_share * (old - new)
        torque, state = actuator.give(joint, request, batch["joint_torque"][place], time_step)
        batch["joint_torque"][place], batch["actuator_state"][index] = torque, state
        drag = actuator.drag(joint, torque)
        torques[place], inertias[place] = torque - drag * speed, motor.armature + time_step * drag
    _add_stops(batch, torques, inertias, time_step)
    return torques, inertias


def report_speeds(batch: Batch, time_step: Numeric) -> None:
    """Let the motors measure the speeds at the end of a step."""
    for index, place in _each_joint(batch):
        speeds = batch["joint_velocity"][place], batch["reported_speed"][place]
        batch["reported_speed"][place] = batch.model.robot.actuator.reported_speed(
            Motors(*batch["motors"][:, index]), *speeds, time_step
        )


def _each_joint(batch: Batch) -> Iterator[tuple[int, tuple[int, int]]]:
    for leg in range(4):
        for joint in batch.flow.interleaved(range(3)):
            yield 3 * leg + joint, (leg, joint)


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

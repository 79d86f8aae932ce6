"""The noise and the steps of the virtual Go1's sensors, and the heat of its motors."""

import numpy as np

from soft_locomotion.go1 import packets
from soft_locomotion.live.robot import SimulatedRobot
from soft_locomotion.robot.description import Robot
from soft_locomotion.util.arrays import Array

# The standard deviation and the step of each of the `measurements`, from public logs of a Go1 at
# rest. They show no step in a speed, and we know no figure for the attitude or the feet.
_TORQUE = np.array([(0.036, 0.023), (0.036, 0.023), (0.056, 0.035)] * 4)  # N m
_NOISE, _STEP = np.array(
    [
        *[(0.0, 0.0)] * 4,
        *[(0.0054, 0.0)] * 3,  # rad/s
        *[(0.015, 0.0012)] * 3,  # m/s2
        *[(2e-5, 6.06e-5)] * 12,  # rad
        *[(0.008, 0.0), (0.008, 0.0), (0.004, 0.0)] * 4,  # rad/s
        *_TORQUE * packets.COUNTS_PER_UNIT["tau"],
        *[(0.0, 0.0)] * 4,
    ]
).T
_STEP = np.maximum(_STEP, 2.0**-40)  # far finer than a packet's floats

CUT_OUT_TEMPERATURE = 90.0  # C, from the motor's manual
# These are chosen. A standing robot's knees level off near 50 C.
_IDLE_TEMPERATURE = 35.0  # C
_RISE_AT_FULL_TORQUE = 450.0  # K, if it could last
_THERMAL_TIME_CONSTANT = 300.0  # s


def measurements(robot: SimulatedRobot) -> Array:
    """Return what the sensors measure, in the order and the units of a state packet."""
    state, truth = robot.sensed, robot.snapshot
    imu = (state.quaternion, state.angular_velocity, truth.specific_force)
    torque = robot.reported_torque * packets.COUNTS_PER_UNIT["tau"]
    motors = (state.joint_position, state.joint_velocity, torque)
    return np.concatenate((*imu, *motors, np.minimum(truth.foot_load, 32767)), axis=1).ravel()


def with_noise(measured: Array, random: np.random.Generator) -> Array:
    """Return `measurements` as a real Go1 would send them."""
    noisy: Array = np.rint((measured + _NOISE * random.standard_normal(len(_NOISE))) / _STEP)
    noisy *= _STEP
    return noisy


class MotorHeat:
    """Each motor heats with the square of its current, and cools towards its idle temperature.

    Attributes:
        temperature: (12,) C.
        cut_out: (12,) whether a motor has been too hot. It then stays off, as a real one does.
    """

    def __init__(self, robot: Robot) -> None:
        self._rise = _RISE_AT_FULL_TORQUE / np.square(robot.max_torque)
        self.temperature, self.cut_out = np.full(12, _IDLE_TEMPERATURE), np.zeros(12, bool)

    def step(self, reported_torque: Array, seconds: float) -> None:
        """Let the motors work at (12,) N m for that long."""
        level = _IDLE_TEMPERATURE + self._rise * np.square(reported_torque)
        self.temperature += (self.temperature - level) * np.expm1(-seconds / _THERMAL_TIME_CONSTANT)
        self.cut_out |= self.temperature >= CUT_OUT_TEMPERATURE

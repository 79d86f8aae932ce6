"""The errors of a real robot's IMU and encoders."""

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.sensors import SensorErrors
from soft_locomotion.robot.state import RobotState
from soft_locomotion.util.arrays import Array

__all__ = ["SensorErrors", "Sensors"]


class Sensors:
    """Turns true states into measured ones.

    Attributes:
        joint_zero: (count, 12) rad that each encoder reads too high. The motors close their loops
            on those encoders, so a target moves the joint to that much less.
    """

    def __init__(self, errors: SensorErrors, random: np.random.Generator, count: int) -> None:
        self._errors, self._random, self._count = errors, random, count
        self._tilt = self._uniform(0.0, 2, count)
        self._gyro_bias = self._uniform(0.0, 3, count)
        self.joint_zero = self._uniform(0.0, 12, count)

    def recalibrate(self, robots: Array) -> None:
        """Draw these robots' constant errors anew."""
        self._tilt[robots] = self._uniform(self._errors.tilt_offset, 2, len(robots))
        self._gyro_bias[robots] = self._uniform(self._errors.gyro_bias, 3, len(robots))
        self.joint_zero[robots] = self._uniform(self._errors.joint_zero_offset, 12, len(robots))

    def measure(self, truth: RobotState) -> RobotState:
        """Return what the sensors of all robots read."""
        errors, count = self._errors, self._count
        # The angles are small enough for the quaternion (1, roll / 2, pitch / 2, 0).
        tilt = np.zeros((4, count), np.float32).T
        tilt[:, 0] = 1.0
        tilt[:, 1:3] = 0.5 * (self._tilt + self._uniform(errors.tilt_noise, 2, count))
        position_noise = self._uniform(errors.joint_position_noise, 12, count)
        return RobotState(
            truth.time,
            rotations.multiply(truth.quaternion, tilt),
            truth.angular_velocity + self._gyro_bias + self._uniform(errors.gyro_noise, 3, count),
            truth.joint_position + self.joint_zero + position_noise,
            truth.joint_velocity + self._uniform(errors.joint_velocity_noise, 12, count),
        )

    def _uniform(self, half_width: float, width: int, count: int) -> Array:
        """Return (count, width), laid out as the simulator's arrays are."""
        return ((self._random.random((width, count), np.float32) - 0.5) * (2.0 * half_width)).T

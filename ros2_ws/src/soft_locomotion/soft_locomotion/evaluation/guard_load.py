"""How near simulated robots come to the guards on power and torque, which would stop them."""

import math

import numpy as np

from soft_locomotion.evaluation.metrics import joint_power
from soft_locomotion.robot.description import Robot
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.sim.interface import Scene, Snapshot
from soft_locomotion.util.arrays import Array


class GuardLoad:
    """Averages power and torque as the guards do, and keeps the peaks.

    Attributes:
        peak_power: (count,) W.
        peak_torque_share: (count,) of a motor's limit, at the joint where it was highest.
    """

    def __init__(self, robot: Robot, scene: Scene, count: int, period: float) -> None:
        """Samples come every `period` s."""
        self._limits = limits = load_safety_limits()
        self._power_step = -math.expm1(-period / limits.power_time_constant)
        self._torque_step = -math.expm1(-period / limits.torque_time_constant)
        self._strength = scene.variation.applied_to(robot, count).each_motor.strength
        self._max_torque, self._shares = robot.max_torque, np.zeros((count, 12))
        self._power, self.peak_power, self.peak_torque_share = np.zeros((3, count))

    def add(self, snapshot: Snapshot) -> None:
        """Take one sample."""
        # The guards see the torque that a motor reports, which is more than a weak one gives.
        torque = np.abs(snapshot.joint_torque) / self._strength
        power = joint_power(torque, snapshot.state.joint_velocity)
        self._power += (power - self._power) * self._power_step
        self._shares += (torque / self._max_torque - self._shares) * self._torque_step
        self.peak_power = np.maximum(self.peak_power, self._power)
        self.peak_torque_share = np.maximum(self.peak_torque_share, self._shares.max(axis=1))

    @property
    def peak(self) -> Array:
        """(count,) the higher of the two peaks, as a share of its guard's limit."""
        power = self.peak_power / self._limits.max_power
        share: Array = np.maximum(power, self.peak_torque_share / self._limits.max_torque_share)
        return share

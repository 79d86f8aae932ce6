"""Checks that need a memory: load, heat, battery, and whether the robot lies quietly."""

import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.description import JOINT_NAMES, go1
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.util.arrays import Array

_LONGEST_STEP = 0.02  # s; a gap between samples does not count as time spent watching
_GAUGE_TIME_CONSTANT = 0.3  # s, so that one wild reading does not lie the robot down


@dataclass(frozen=True)
class Health:
    """What the motors and the battery report. A simulator has only the torque."""

    joint_torque: Array  # (12,) N m
    motor_temperature: Array | None = None  # (12,) degrees C
    motor_cut_out: Array | None = None  # (12,) whether a motor has switched itself off
    battery: float | None = None  # percent


def restlessness(state: RobotState, torque: Array, kd: float, limits: SafetyLimits) -> str | None:
    """Return how a robot that is sent only the damping `kd` shows that something else drives it."""
    unexplained = np.abs(torque + kd * state.joint_velocity)
    if unexplained.max() > limits.quiet_torque:
        return f"{JOINT_NAMES[unexplained.argmax()]} holds torque that we did not ask for"
    if np.abs(state.joint_velocity).max() > limits.quiet_joint_speed:
        return f"{JOINT_NAMES[np.abs(state.joint_velocity).argmax()]} is moving"
    return None


class HealthMonitor:
    """Follows the valid samples of one robot."""

    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        self._time: float | None = None
        self._torque = np.zeros(12)
        self._power = 0.0
        self._temperature: float | None = None
        self._battery: float | None = None
        self._hottest = JOINT_NAMES[0]
        self._cut_out: str | None = None
        self._quiet_for = 0.0
        self._unrest: str | None = None

    def sense(self, state: RobotState, health: Health, limp: bool) -> None:
        """Take in a sample; `limp` if the motors are being told only to damp."""
        limits, torque = self._limits, health.joint_torque
        elapsed = 0.0 if self._time is None else min(max(state.time - self._time, 0), _LONGEST_STEP)
        self._time = state.time

        def share(time_constant: float) -> float:
            return -math.expm1(-elapsed / time_constant)

        def gauge(old: float | None, new: float) -> float:
            return new if old is None else old + (new - old) * share(_GAUGE_TIME_CONSTANT)

        self._torque += (np.abs(torque) - self._torque) * share(limits.torque_time_constant)
        power = sum(map(abs, (torque * state.joint_velocity).tolist()))
        self._power += (power - self._power) * share(limits.power_time_constant)
        if health.motor_temperature is not None:
            temperatures = health.motor_temperature.tolist()
            self._hottest = JOINT_NAMES[temperatures.index(max(temperatures))]
            self._temperature = gauge(self._temperature, max(temperatures))
        if health.battery is not None:
            self._battery = gauge(self._battery, health.battery)
        cut_out = [] if health.motor_cut_out is None else health.motor_cut_out.tolist()
        self._cut_out = JOINT_NAMES[cut_out.index(True)] if True in cut_out else None
        if limp and (unrest := restlessness(state, torque, limits.damping, limits)):
            self._unrest, self._quiet_for = unrest, 0.0
        elif limp:
            self._quiet_for += elapsed

    def emergency(self) -> str | None:
        """Return a fault that cannot wait."""
        shares = self._torque / go1().max_torque
        worst = int(shares.argmax())
        if self._cut_out:
            return f"the motor of {self._cut_out} has switched itself off as overheated"
        if shares[worst] > self._limits.max_torque_share:
            return f"{JOINT_NAMES[worst]} has held {self._torque[worst]:.0f} N m for too long"
        if self._power > self._limits.max_power:
            return f"joint power of {self._power:.0f} W, over {self._limits.max_power:.0f}"
        return None

    def exhaustion(self) -> str | None:
        """Return why the robot has to lie down and stay down."""
        return self._beyond(self._limits.max_temperature, self._limits.min_battery)

    def warning(self) -> str | None:
        """Return what is getting near to that."""
        return self._beyond(self._limits.warn_temperature, self._limits.warn_battery)

    def unrest(self) -> str | None:
        """Return why a limp robot is not yet fit to be driven."""
        if self._quiet_for >= self._limits.quiet_seconds:
            return None
        if self._unrest is None:
            return "the robot has not been watched for long enough yet"
        return f"{self._unrest}; let it lie still, and turn its factory controller off"

    def _beyond(self, temperature: float, battery: float) -> str | None:
        if self._temperature is not None and self._temperature > temperature:
            return f"the motor of {self._hottest} is over {temperature:.0f} C"
        if self._battery is not None and self._battery < battery:
            return f"the battery is under {battery:.0f}%"
        return None

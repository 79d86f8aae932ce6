"""Guards that average over time: torque, power, heat, battery, and lying still."""

import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.description import JOINT_NAMES, Robot
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.guards import check_at_rest
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.util.arrays import Array

_LONGEST_STEP = 0.02  # s; a gap between samples does not count as time spent watching
_SMOOTHING_TIME = 0.3  # s, so that one wild reading does not lie the robot down


@dataclass(frozen=True)
class Health:
    """What the motors and the battery report. A simulator has only the torque."""

    joint_torque: Array  # (12,) N m
    motor_temperature: Array | None = None  # (12,) degrees C
    motor_cut_out: Array | None = None  # (12,) whether a motor has switched itself off
    battery: float | None = None  # percent


class HealthMonitor:
    """Follows the valid samples of one robot."""

    def __init__(self, robot: Robot, limits: SafetyLimits) -> None:
        self._robot, self._limits = robot, limits
        self._time: float | None = None
        self._torque = np.zeros(12)
        self._power = 0.0
        self._temperature: float | None = None
        self._battery: float | None = None
        self._hottest = JOINT_NAMES[0]
        self._cut_out: str | None = None
        self._quiet_for = 0.0
        self._last_motion: str | None = None

    def sense(self, state: RobotState, health: Health, limp: bool) -> None:
        """Take in a sample; `limp` if the motors are being told only to damp."""
        limits, torque = self._limits, health.joint_torque
        elapsed = 0.0 if self._time is None else min(max(state.time - self._time, 0), _LONGEST_STEP)
        self._time = state.time

        def share(time_constant: float) -> float:
            return -math.expm1(-elapsed / time_constant)

        def smoothed(old: float | None, new: float) -> float:
            return new if old is None else old + (new - old) * share(_SMOOTHING_TIME)

        self._torque += (np.abs(torque) - self._torque) * share(limits.torque_time_constant)
        power = sum(map(abs, (torque * state.joint_velocity).tolist()))
        self._power += (power - self._power) * share(limits.power_time_constant)
        if health.motor_temperature is not None:
            temperatures = health.motor_temperature.tolist()
            self._hottest = JOINT_NAMES[temperatures.index(max(temperatures))]
            self._temperature = smoothed(self._temperature, max(temperatures))
        if health.battery is not None:
            self._battery = smoothed(self._battery, health.battery)
        cut_out = [] if health.motor_cut_out is None else health.motor_cut_out.tolist()
        self._cut_out = JOINT_NAMES[cut_out.index(True)] if True in cut_out else None
        if limp and (motion := check_at_rest(state, torque, limits)):
            self._last_motion, self._quiet_for = motion, 0.0
        elif limp:
            self._quiet_for += elapsed

    def fault(self) -> str | None:
        """Return why the robot has to stop at once."""
        shares = self._torque / self._robot.max_torque
        worst = int(shares.argmax())
        if self._cut_out:
            return f"the motor of {self._cut_out} has switched itself off as overheated"
        if shares[worst] > self._limits.max_torque_share:
            return f"{JOINT_NAMES[worst]} has held {self._torque[worst]:.0f} N m for too long"
        if self._power > self._limits.max_power:
            return f"joint power of {self._power:.0f} W, over {self._limits.max_power:.0f}"
        return None

    def reason_to_lie_down(self) -> str | None:
        """Return why the robot has to lie down and stay down."""
        return self._beyond(self._limits.max_temperature, self._limits.min_battery)

    def warning(self) -> str | None:
        """Return which motor is getting hot, or that the battery is getting low."""
        return self._beyond(self._limits.warn_temperature, self._limits.warn_battery)

    def reason_to_wait(self) -> str | None:
        """Return why a limp robot may not stand up yet."""
        if self._quiet_for >= self._limits.quiet_seconds:
            return None
        if self._last_motion is None:
            return "the robot has not been watched for long enough yet"
        return f"{self._last_motion}; let it lie still, and turn its factory controller off"

    def _beyond(self, temperature: float, battery: float) -> str | None:
        if self._temperature is not None and self._temperature > temperature:
            return f"the motor of {self._hottest} is over {temperature:.0f} C"
        if self._battery is not None and self._battery < battery:
            return f"the battery is under {battery:.0f}%"
        return None

"""One state packet, in SI units."""

import functools
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from soft_locomotion.go1 import packets
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.health import Health
from soft_locomotion.util.arrays import Array

_IMU_FIELDS = ("quaternion", "gyroscope", "accelerometer")
_MOTOR_FIELDS = ("q", "dq", "tauEst", "temperature", "mode")
_NAMES = (
    *(f"imu.{name}" for name in _IMU_FIELDS),
    *(f"motorState.{name}" for name in _MOTOR_FIELDS),
    *("bms.SOC", "bms.current", "tick", "SN", "version", "bms.cell_vol", "wirelessRemote"),
)
_STATE_FIELDS = packets.Fields(packets.LOW_STATE, *_NAMES)
_LOGGED_FIELDS = packets.Fields(packets.LOW_STATE, "head", "levelFlag", "footForce", *_NAMES)
# Places among the values of `_STATE_FIELDS`.
_ACCELEROMETER, _HEALTH, _MODES = slice(7, 10), slice(34, 70), slice(58, 70)
_CHARGE, _CURRENT, _TICK = 70, 71, 72
_IDENTITY, _CELLS, _REMOTE = slice(73, 77), slice(77, 87), slice(87, 127)


@dataclass(frozen=True)
class Reading:
    """What the robot reported, stamped with the time at which it was read.

    What the driver does not need in every cycle is worked out only when it is asked for.
    """

    state: RobotState
    tick: int  # ms on the robot's clock, modulo 2**32
    buttons: frozenset[str]  # held on the remote
    servo_motors: int  # how many of the twelve say that they follow commands
    values: tuple[Any, ...]  # of `_STATE_FIELDS`, as on the wire

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain numbers cross to another process in a tenth of the time that arrays take."""
        return _assemble, (self.values, self.state.time)

    @functools.cached_property
    def health(self) -> Health:
        """What the motors and the battery report."""
        torque, temperature, mode = np.array(self.values[_HEALTH], float).reshape(3, 12)
        percent = self.values[_CHARGE]
        # A pack that reports no voltage has not reported its charge either.
        charge = float(percent) if percent or self.battery_voltage else None
        torque = torque / packets.COUNTS_PER_UNIT["tau"]
        return Health(torque, temperature, mode == packets.OVERHEATED_MODE, charge)

    @property
    def specific_force(self) -> Array:
        """(3,) m/s2 in the trunk's frame."""
        return np.array(self.values[_ACCELEROMETER])

    @property
    def battery_voltage(self) -> float:
        """In V."""
        return float(packets.MILLIVOLTS_PER_COUNT * sum(self.values[_CELLS]) / 1000.0)

    @property
    def battery_current(self) -> float:
        """In A, negative on discharge."""
        return float(self.values[_CURRENT] / 1000.0)

    @property
    def model(self) -> int:
        """1 for an Air, 2 for a Pro and 3 for an Edu."""
        return struct.pack("<4I", *self.values[_IDENTITY])[1]

    @property
    def firmware(self) -> tuple[int, ...]:
        """The three numbers of its version."""
        return tuple(struct.pack("<4I", *self.values[_IDENTITY])[11:14])

    @property
    def sticks(self) -> tuple[float, float, float]:
        """The remote's left stick up, left stick left and right stick left, each -1 to 1."""
        left_x, right_x, _, _, left_y = struct.unpack_from("<5f", bytes(self.values[_REMOTE]), 4)
        return left_y, -left_x, -right_x


def from_datagram(datagram: bytes, time: float) -> Reading:
    """Return the reading in a `LOW_STATE` packet, or raise `PacketError`."""
    return _assemble(_STATE_FIELDS.read(datagram), time)


def from_sdk(state: Any, time: float) -> Reading:
    """Return the reading in the SDK's `LowState`."""
    imu, battery, motors = state.imu, state.bms, state.motorState[:12]
    measured = {name: [getattr(motor, name) for motor in motors] for name in _MOTOR_FIELDS}
    measured["tauEst"] = [round(tau * packets.COUNTS_PER_UNIT["tau"]) for tau in measured["tauEst"]]
    values = [
        *(value for name in _IMU_FIELDS for value in getattr(imu, name)),
        *(value for of_motors in measured.values() for value in of_motors),
        *(battery.SOC, battery.current, state.tick, *state.SN, *state.version),
        *(millivolts // packets.MILLIVOLTS_PER_COUNT for millivolts in battery.cell_vol),
        *state.wirelessRemote,
    ]
    return _assemble(tuple(values), time)


def to_datagram(reading: Reading, foot_force: list[int]) -> bytes:
    """Return a `LOW_STATE` packet with those values, and zeros in the fields that nobody reads."""
    return _LOGGED_FIELDS.write([*packets.HEAD, packets.LOW_LEVEL, *foot_force, *reading.values])


def _assemble(values: tuple[Any, ...], time: float) -> Reading:
    motion, buttons = np.array(values[: _HEALTH.start], float), _REMOTE.start + 2
    return Reading(
        RobotState(time, motion[:4], motion[4:7], motion[10:22], motion[22:]),
        values[_TICK],
        _button_names(values[buttons] | values[buttons + 1] << 8),
        values[_MODES].count(packets.SERVO_MODE),
        values,
    )


@functools.lru_cache(maxsize=16)
def _button_names(held: int) -> frozenset[str]:
    return frozenset(name for bit, name in enumerate(packets.REMOTE_BUTTONS) if held >> bit & 1)

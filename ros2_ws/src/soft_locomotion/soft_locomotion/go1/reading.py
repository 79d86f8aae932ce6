"""One state packet, in SI units."""

import functools
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from soft_locomotion.arrays import Array
from soft_locomotion.go1 import packets
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.health import Health

_IMU_FIELDS = ("quaternion", "gyroscope", "accelerometer")
_MOTOR_FIELDS = ("q", "dq", "tauEst", "temperature", "mode")
_MEASUREMENTS = 4 + 3 + 3 + 12 * len(_MOTOR_FIELDS)
_STATE_FIELDS = packets.Fields(
    packets.LOW_STATE,
    *(f"imu.{name}" for name in _IMU_FIELDS),
    *(f"motorState.{name}" for name in _MOTOR_FIELDS),
    *("bms.SOC", "bms.current", "tick", "SN", "version", "bms.cell_vol", "wirelessRemote"),
)


@dataclass(frozen=True)
class Reading:
    """What the robot reported, stamped with the time at which it arrived."""

    state: RobotState
    health: Health
    specific_force: Array  # (3,) m/s2 in the trunk's frame
    tick: int  # ms on the robot's clock, modulo 2**32
    buttons: frozenset[str]  # held on the remote
    battery_voltage: float  # V
    battery_current: float  # A, negative on discharge
    model: int  # 1 Air, 2 Pro, 3 Edu
    firmware: tuple[int, ...]  # three numbers
    values: Sequence[Any] = field(repr=False)  # of `_STATE_FIELDS`, as on the wire

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain numbers cross to another process in a tenth of the time that arrays take."""
        return _assemble, (self.values, self.state.time)


def from_datagram(datagram: bytes, time: float) -> Reading:
    """Return the reading in a `LOW_STATE` packet, or raise `PacketError`."""
    return _assemble(_STATE_FIELDS.read(datagram), time)


def from_sdk(state: Any, time: float) -> Reading:
    """Return the reading in the SDK's `LowState`."""
    imu, battery, motors = state.imu, state.bms, state.motorState[:12]
    measured = {name: [getattr(motor, name) for motor in motors] for name in _MOTOR_FIELDS}
    measured["tauEst"] = [torque * packets.COUNTS_PER_UNIT["tau"] for torque in measured["tauEst"]]
    values = [
        *(value for name in _IMU_FIELDS for value in getattr(imu, name)),
        *(value for of_motors in measured.values() for value in of_motors),
        *(battery.SOC, battery.current, state.tick, *state.SN, *state.version),
        *(millivolts / packets.MILLIVOLTS_PER_COUNT for millivolts in battery.cell_vol),
        *state.wirelessRemote,
    ]
    return _assemble(values, time)


def _assemble(values: Sequence[Any], time: float) -> Reading:
    measured, rest = np.array(values[:_MEASUREMENTS], float), values[_MEASUREMENTS:]
    position, velocity, torque, temperature, mode = measured[10:].reshape(-1, 12)
    (percent, milliamps, tick), cells, remote = rest[:3], rest[7:17], rest[17:]
    identity = struct.pack("<4I", *rest[3:7])
    millivolts = packets.MILLIVOLTS_PER_COUNT * sum(cells)
    # A pack that reports no voltage has not reported its charge either.
    charge = float(percent) if millivolts or percent else None
    torque = torque / packets.COUNTS_PER_UNIT["tau"]
    return Reading(
        state=RobotState(time, measured[:4], measured[4:7], position, velocity),
        health=Health(torque, temperature, mode == packets.OVERHEATED_MODE, charge),
        specific_force=measured[7:10],
        tick=tick,
        buttons=_button_names(remote[2] | remote[3] << 8),
        battery_voltage=millivolts / 1000.0,
        battery_current=milliamps / 1000.0,
        model=identity[1],
        firmware=tuple(identity[11:14]),
        values=values,
    )


@functools.lru_cache(maxsize=16)
def _button_names(held: int) -> frozenset[str]:
    return frozenset(name for bit, name in enumerate(packets.REMOTE_BUTTONS) if held >> bit & 1)

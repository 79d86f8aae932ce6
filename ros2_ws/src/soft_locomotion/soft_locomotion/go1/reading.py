"""One state packet, in SI units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from soft_locomotion.arrays import Array
from soft_locomotion.go1 import packets
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.health import Health

_MOTOR_FIELDS = ("mode", "q", "dq", "tauEst", "temperature")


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


def from_packet(packet: Any, time: float) -> Reading:
    """Return the reading in a decoded `LOW_STATE`."""
    imu, battery = packet["imu"], packet["bms"]
    with np.errstate(invalid="ignore"):  # the wire may hold any bits, a signalling NaN too
        motors = np.array([packet["motorState"][name][:12] for name in _MOTOR_FIELDS], float)
        inertial = [
            imu[name].astype(float) for name in ("quaternion", "gyroscope", "accelerometer")
        ]
    motors[_MOTOR_FIELDS.index("tauEst")] /= packets.COUNTS_PER_UNIT["tau"]
    millivolts = packets.MILLIVOLTS_PER_COUNT * int(battery["cell_vol"].sum())
    return _assemble(
        time,
        inertial,
        motors,
        (int(battery["SOC"]), millivolts, int(battery["current"])),
        (int(packet["tick"]), packet["wirelessRemote"].tolist()),
        (*packet["SN"].tolist(), *packet["version"].tolist()),
    )


def from_sdk(state: Any, time: float) -> Reading:
    """Return the reading in the SDK's `LowState`."""
    imu, battery = state.imu, state.bms
    motors = [[getattr(motor, name) for name in _MOTOR_FIELDS] for motor in state.motorState[:12]]
    return _assemble(
        time,
        [np.array(values) for values in (imu.quaternion, imu.gyroscope, imu.accelerometer)],
        np.array(motors, float).T,
        (battery.SOC, sum(battery.cell_vol), battery.current),
        (state.tick, state.wirelessRemote),
        (*state.SN, *state.version),
    )


def _assemble(
    time: float,
    inertial: Sequence[Array],
    motors: Array,
    battery: tuple[int, int, int],
    tick_and_remote: tuple[int, Sequence[int]],
    identity_words: Sequence[int],
) -> Reading:
    quaternion, gyroscope, accelerometer = inertial
    mode, position, velocity, torque, temperature = motors
    (percent, millivolts, milliamps), (tick, remote) = battery, tick_and_remote
    held = remote[2] | remote[3] << 8
    identity = np.array(identity_words, "<u4").tobytes()
    # A pack that reports no voltage has not reported its charge either.
    charge = float(percent) if millivolts or percent else None
    return Reading(
        state=RobotState(time, quaternion, gyroscope, position, velocity),
        health=Health(torque, temperature, mode == packets.OVERHEATED_MODE, charge),
        specific_force=accelerometer,
        tick=tick,
        buttons=frozenset(
            name for bit, name in enumerate(packets.REMOTE_BUTTONS) if held >> bit & 1
        ),
        battery_voltage=millivolts / 1000.0,
        battery_current=milliamps / 1000.0,
        model=identity[1],
        firmware=tuple(identity[11:14]),
    )

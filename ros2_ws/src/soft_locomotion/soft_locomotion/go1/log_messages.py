"""The recorder's side of the full-rate log: from the driver's packets to a bag's messages."""

from typing import Any

import numpy as np

from soft_locomotion.bags.storage import messages
from soft_locomotion.bags.storage.full_rate import Commands, States, full_rate_topic, to_messages
from soft_locomotion.go1 import packets
from soft_locomotion.go1.packet_log import RECORD_HEAD
from soft_locomotion.util.arrays import Array

_REMOTE = np.dtype([("head", "u2"), ("buttons", "<u2"), ("axes", "<f4", 5), ("spare", "u1", 16)])


def log_messages(records: list[tuple[int, bytes]], namespace: str) -> list[messages.Message]:
    """Return the messages for what `SpoolReader.read` has found in the driver's spool."""
    found: list[messages.Message] = []
    rows: tuple[list[tuple[float, int, bytes]], ...] = ([], [])
    layouts = (packets.LOW_STATE, packets.LOW_COMMAND)
    for written, content in records:
        time, is_command = RECORD_HEAD.unpack_from(content)
        datagram = content[RECORD_HEAD.size :]
        try:
            rows[is_command].append((time, written, packets.verify(datagram, layouts[is_command])))
        except packets.PacketError:
            topic = full_rate_topic(namespace, "rejected", messages.BYTES)
            found.append((topic, written, written, messages.bytes_message(datagram)))
    for of_kind, layout in zip(rows, layouts, strict=True):
        if of_kind:
            times, logged, contents = zip(*of_kind, strict=True)
            with np.errstate(invalid="ignore"):  # a signalling NaN
                raw = np.array(times), np.frombuffer(b"".join(contents), layout)
                decoded = _states(*raw) if layout is packets.LOW_STATE else _commands(*raw)
                found += to_messages(decoded, namespace, np.array(logged))
    return found


def _states(time: Array, packet: Any) -> States:
    motors, imu, battery = packet["motorState"][:, :12], packet["imu"], packet["bms"]
    volts = battery["cell_vol"].sum(axis=1) * packets.MILLIVOLTS_PER_COUNT / 1000.0
    remote = packet["wirelessRemote"].copy().view(_REMOTE)[:, 0]
    left_x, right_x, _, _, left_y = remote["axes"].T
    return States(
        time=time,
        position=motors["q"],
        velocity=motors["dq"],
        torque=motors["tauEst"] / packets.COUNTS_PER_UNIT["tau"],
        quaternion=imu["quaternion"],
        angular_velocity=imu["gyroscope"],
        specific_force=imu["accelerometer"],
        tick=packet["tick"],
        foot_force=packet["footForce"],
        temperature=motors["temperature"],
        motor_mode=motors["mode"],
        battery=np.column_stack([battery["SOC"], volts, battery["current"] / 1000.0]),
        remote=np.column_stack([remote["buttons"], left_y, -left_x, -right_x]),
    )


def _commands(time: Array, packet: Any) -> Commands:
    motors = packet["motorCmd"][:, :12]
    torque, kp, kd = (motors[name] / packets.COUNTS_PER_UNIT[name] for name in ("tau", "Kp", "Kd"))
    return Commands(time, motors["q"], motors["dq"], torque, kp, kd, motors["mode"])

"""The Go1's low-level UDP packets, as Unitree's SDK 3.5.1 to 3.8.6 has them.

Field names are the SDK's own, so that one piece of code can read either its structures or these.
"""

import array
import operator
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.util.arrays import Array

HEAD = (0xFE, 0xEF)
LOW_LEVEL = 0xFF
SERVO_MODE, DAMPING_MODE, OVERHEATED_MODE = 0x0A, 0x00, 0x08
NO_POSITION, NO_VELOCITY = 2.146e9, 16000.0
COUNTS_PER_UNIT = {"tau": 256, "Kp": 32, "Kd": 16}
MILLIVOLTS_PER_COUNT = 32
REMOTE_BUTTONS = (
    *("R1", "L1", "start", "select", "R2", "L2", "F1", "F2"),
    *("A", "B", "X", "Y", "up", "right", "down", "left"),
)

_HEADER: list[Any] = [
    ("head", "u1", 2),
    ("levelFlag", "u1"),
    ("frameReserve", "u1"),
    ("SN", "<u4", 2),
    ("version", "<u4", 2),
    ("bandWidth", "<u2"),
]
_TAIL: list[Any] = [("wirelessRemote", "u1", 40), ("reserve", "<u4"), ("crc", "<u4")]
_MOTOR: list[Any] = [("mode", "u1"), ("q", "<f4"), ("dq", "<f4")]
_MOTOR_COMMAND = [*_MOTOR, ("tau", "<i2"), ("Kp", "<i2"), ("Kd", "<i2"), ("reserve", "<u4", 3)]
_MOTOR_STATE = [
    *_MOTOR,
    ("ddq", "<i2"),
    ("tauEst", "<i2"),
    ("q_raw", "<f4"),
    ("dq_raw", "<f4"),
    ("ddq_raw", "<i2"),
    ("temperature", "i1"),
    ("reserve", "<u4", 2),
]
_IMU = [
    ("quaternion", "<f4", 4),
    ("gyroscope", "<f4", 3),
    ("accelerometer", "<f4", 3),
    ("rpy", "<f4", 3),
    ("temperature", "i1"),
]
_BATTERY = [
    *((name, "u1") for name in ("version_h", "version_l", "bms_status", "SOC")),
    ("current", "<i4"),
    ("cycle", "<u2"),
    ("BQ_NTC", "i1", 2),
    ("MCU_NTC", "i1", 2),
    ("cell_vol", "u1", 10),
]
LOW_COMMAND = np.dtype(
    [
        *_HEADER,
        ("motorCmd", _MOTOR_COMMAND, 20),
        ("bms", [("off", "u1"), ("reserve", "u1", 3)]),
        *_TAIL,
    ]
)
LOW_STATE = np.dtype(
    [
        *_HEADER,
        ("imu", _IMU),
        ("motorState", _MOTOR_STATE, 20),
        ("bms", _BATTERY),
        ("footForce", "<i2", 4),
        ("footForceEst", "<i2", 4),
        ("tick", "<u4"),
        *_TAIL,
    ]
)

_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_LARGEST_COUNT = 32767  # whether the robot reads gains as signed is unknown


class PacketError(Exception):
    """A datagram that is not a whole packet. The message says how."""


def crc(packet: bytes) -> int:
    """Return CRC-32/MPEG-2 over all but the last of the packet's whole little-endian words."""
    words = array.array("I", packet[: len(packet) // 4 * 4 - 4])
    words.byteswap()
    # zlib has the same polynomial with the bits the other way round, and inverts its result.
    reflected = zlib.crc32(words.tobytes().translate(_BITS_REVERSED)) ^ 0xFFFFFFFF
    return int.from_bytes(reflected.to_bytes(4, "little").translate(_BITS_REVERSED), "big")


def blank(layout: np.dtype[np.void]) -> Array:
    """Return a packet that has its head and, if it is a command, no target for any motor."""
    packet = np.zeros((), layout)
    packet["head"], packet["levelFlag"] = HEAD, LOW_LEVEL
    if layout == LOW_COMMAND:
        motors = packet["motorCmd"]
        motors["mode"], motors["q"], motors["dq"] = SERVO_MODE, NO_POSITION, NO_VELOCITY
    return packet


def to_counts(field: str, value: ArrayLike) -> Array:
    """Return tau, Kp or Kd as on the wire: cut toward zero as the SDK does, but never wrapped."""
    lowest = -_LARGEST_COUNT if field == "tau" else 0
    scaled = np.multiply(value, COUNTS_PER_UNIT[field], dtype=float)
    limited = np.minimum(
        np.maximum(np.where(np.isnan(scaled), 0.0, scaled), lowest), _LARGEST_COUNT
    )
    counts: Array = limited.astype(np.float32).astype(np.int16)
    return counts


def encode(packet: Array) -> bytes:
    """Return the datagram, with its CRC."""
    return sealed(packet.tobytes())


def sealed(content: bytes) -> bytes:
    """Return `content` with its CRC in place of its last four bytes."""
    return content[:-4] + crc(content).to_bytes(4, "little")


def verify(datagram: bytes, layout: np.dtype[np.void]) -> bytes:
    """Return the packet's bytes, or raise. Like the SDK, this ignores trailing bytes."""
    if len(datagram) < layout.itemsize:
        raise PacketError(f"{len(datagram)} bytes where {layout.itemsize} were expected")
    content = datagram[: layout.itemsize]
    if tuple(content[:2]) != HEAD:
        raise PacketError("a wrong packet head")
    if crc(content) != int.from_bytes(content[-4:], "little"):
        raise PacketError("a bad CRC")
    return content


def decode(datagram: bytes, layout: np.dtype[np.void]) -> Any:
    """Return the verified packet, a read-only record."""
    return np.frombuffer(verify(datagram, layout), layout)[0]


class Fields:
    """Some fields of a packet as one flat run of numbers, several times faster than a record.

    A name such as "motorState.q" stands for that field of the twelve motors in use.
    """

    def __init__(self, layout: np.dtype[np.void], *names: str) -> None:
        self._layout, packet = layout, np.zeros(1, layout)
        places = [place for name in names for place in _places(packet, name)]
        order = sorted(range(len(places)), key=places.__getitem__)
        codes, end = "<", 0
        for offset, kind in sorted(places):
            codes += f"{offset - end}x{kind}"
            end = offset + struct.calcsize(f"<{kind}")
        self._struct = struct.Struct(f"{codes}{layout.itemsize - end}x")
        self._to_wire = operator.itemgetter(*order)
        self._from_wire = operator.itemgetter(*np.argsort(order).tolist())

    def read(self, datagram: bytes) -> tuple[Any, ...]:
        """Return the values in a datagram, or raise as `verify` does."""
        values: tuple[Any, ...] = self._from_wire(
            self._struct.unpack(verify(datagram, self._layout))
        )
        return values

    def write(self, values: Sequence[float]) -> bytes:
        """Return the datagram that has these values, and zeros elsewhere."""
        return sealed(self._struct.pack(*self._to_wire(values)))


def _places(packet: Array, name: str) -> list[tuple[int, str]]:
    """Return the offset and the `struct` code of each number in a field."""
    field = packet
    for part in name.split("."):
        field = field[part][:, :12] if part.startswith("motor") else field[part]
    first, stride = field.ctypes.data - packet.ctypes.data, field.strides[-1]
    return [(first + index * stride, field.dtype.char) for index in range(field.size)]


SERVO_FIELDS = Fields(LOW_COMMAND, *(f"motorCmd.{name}" for name in ("mode", "q", "Kp", "Kd")))

"""The two links to the robot: Unitree's library, and our own codec."""

import contextlib
import functools
import importlib
import math
import os
import socket
from pathlib import Path
from typing import Any, Protocol

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.go1 import packets, reading
from soft_locomotion.go1.address import Address
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.util.arrays import Array

_SDK_ACCEPTED, _SDK_BAD_CRC = 0, -3
_MOST_DATAGRAMS_A_CALL = 256  # a flood must not keep the loop from sending

Arrival = reading.Reading | packets.PacketError


class Link(Protocol):
    """A connected UDP socket. No call blocks."""

    name: str
    socket: socket.socket
    received: list[bytes]  # the datagrams that the last `receive` saw, oldest first

    def send(self, command: JointCommand, servo: bool = True) -> bytes | None:
        """Send a packet; return it if the network took it. Without `servo` the firmware damps."""

    def receive(self, time: float) -> Arrival | None:
        """Return the newest of what has arrived, stamped with `time`, and drop the rest."""


def encode_command(command: JointCommand, servo: bool = True) -> bytes:
    """Return the datagram for a command."""
    parts = (command.position, command.kp, command.kd)
    return _encode(*(tuple(part.tolist()) for part in parts), servo)


def waiting_datagrams(link: Link) -> list[bytes]:
    """Take all that has arrived from the link's socket, oldest first."""
    datagrams = []
    with contextlib.suppress(OSError):
        for _ in range(_MOST_DATAGRAMS_A_CALL):
            datagrams.append(link.socket.recv(2048, socket.MSG_DONTWAIT))
    return datagrams


def decode_state(datagram: bytes, time: float) -> Arrival:
    """Return the reading in a datagram, or why there is none."""
    try:
        return reading.from_datagram(datagram, time)
    except packets.PacketError as error:
        return error


@functools.lru_cache(maxsize=1)  # the policy's command is sent several times over
def _encode(
    position: tuple[float, ...], kp: tuple[float, ...], kd: tuple[float, ...], servo: bool
) -> bytes:
    if not all(map(math.isfinite, position)):
        raise SoftLocomotionError("the joint command is not finite")
    packet, targets = _packet_with_gains(kp, kd, servo)
    targets[:] = position
    return packets.encode(packet)


@functools.lru_cache(maxsize=1)
def _packet_with_gains(
    kp: tuple[float, ...], kd: tuple[float, ...], servo: bool
) -> tuple[Array, Array]:
    """Return a command packet, and a view of its twelve targets."""
    packet = packets.blank(packets.LOW_COMMAND)
    motors = packet["motorCmd"][:12]
    motors["mode"] = packets.SERVO_MODE if servo else packets.DAMPING_MODE
    motors["dq"], motors["Kp"], motors["Kd"] = (
        0.0,
        packets.to_counts("Kp", kp),
        packets.to_counts("Kd", kd),
    )
    return packet, motors["q"]


class UdpLink:
    """Needs nothing but Python."""

    name = "udp"

    def __init__(self, address: Address) -> None:
        self.socket = _connect(address)
        self.received: list[bytes] = []

    def send(self, command: JointCommand, servo: bool = True) -> bytes | None:
        """See `Link.send`."""
        datagram = encode_command(command, servo)
        # A pulled cable or an absent robot shows as silence, which the driver guards against.
        with contextlib.suppress(OSError):
            self.socket.send(datagram)
            return datagram
        return None

    def receive(self, time: float) -> Arrival | None:
        """See `Link.receive`."""
        self.received = datagrams = waiting_datagrams(self)
        return decode_state(datagrams[-1], time) if datagrams else None


class SdkLink:
    """Through Unitree's `robot_interface` module."""

    name = "sdk"

    def __init__(self, address: Address, sdk: Any) -> None:
        # The library quietly uses another port if this one is taken, so two drivers could run.
        with _connect(address) as trial:
            port = trial.getsockname()[1]
        self._udp = sdk.UDP(packets.LOW_LEVEL, port, address.robot_ip, address.robot_port)
        self.socket = _find_socket(port)
        self._command, self._state = sdk.LowCmd(), sdk.LowState()
        self._udp.InitCmdData(self._command)
        self._datagram = b""
        self.received: list[bytes] = []

    def send(self, command: JointCommand, servo: bool = True) -> bytes | None:
        """See `Link.send`."""
        # Going through our codec gives the library values that it cannot wrap.
        if (datagram := encode_command(command, servo)) != self._datagram:
            self._datagram, values = datagram, packets.SERVO_FIELDS.read(datagram)
            for index, motor in enumerate(self._command.motorCmd[:12]):
                mode, position, kp, kd = values[index::12]
                motor.mode, motor.q, motor.dq = mode, position, 0.0
                motor.Kp = kp / packets.COUNTS_PER_UNIT["Kp"]
                motor.Kd = kd / packets.COUNTS_PER_UNIT["Kd"]
        self._udp.SetSend(self._command)
        return datagram if self._udp.Send() > 0 else None

    def receive(self, time: float) -> Arrival | None:
        """See `Link.receive`."""
        self.received = []
        try:
            waiting = self.socket.recv(2048, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError:
            return None
        result = self._udp.Recv()
        if result == _SDK_ACCEPTED:
            self._udp.GetRecv(self._state)
            newest = reading.from_sdk(self._state, time)  # the library has dropped the others
            self.received = [reading.to_datagram(newest, self._state.footForce)]
            return newest
        self.received = [waiting]
        try:  # the library does not tell a wrong length from a wrong head or CRC
            packets.verify(waiting, packets.LOW_STATE)
        except packets.PacketError as error:
            return error
        return packets.PacketError("a bad CRC" if result == _SDK_BAD_CRC else "a wrong packet head")


def import_sdk(address: Address) -> Any:
    """Return Unitree's module if this address's link is to use it, else None."""
    if address.link == "udp":
        return None
    try:
        return importlib.import_module("robot_interface")
    except ImportError as error:
        if address.link == "auto":
            return None
        raise SoftLocomotionError(
            f"the sdk link needs Unitree's robot_interface module ({error}); build it from "
            "unitree_legged_sdk and put it on PYTHONPATH, or use the udp link"
        ) from None


def open_link(address: Address) -> Link:
    """Open the link. Nothing is sent yet."""
    address.check_allowed()
    sdk = import_sdk(address)
    return UdpLink(address) if sdk is None else SdkLink(address, sdk)


def _connect(address: Address) -> socket.socket:
    connection = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    connection.setblocking(False)
    problem = f"cannot use local port {address.local_port}; is another driver running?"
    try:
        connection.bind(("127.0.0.1" if address.is_loopback else "", address.local_port))
        problem = f"cannot reach {address.robot_ip}; check the cable and this computer's address"
        connection.connect((address.robot_ip, address.robot_port))
    except OSError as error:
        connection.close()
        raise SoftLocomotionError(f"{problem} ({error.strerror})") from None
    return connection


def _find_socket(port: int) -> socket.socket:
    """Return a second handle on this process's UDP socket at `port`; the SDK gives none."""
    for entry in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            if not entry.is_socket():
                continue
            candidate = socket.socket(fileno=os.dup(int(entry.name)))
            is_udp = (candidate.family, candidate.type) == (socket.AF_INET, socket.SOCK_DGRAM)
            if is_udp and candidate.getsockname()[1] == port:
                return candidate
            candidate.close()
    raise SoftLocomotionError(f"Unitree's library did not open local port {port}")

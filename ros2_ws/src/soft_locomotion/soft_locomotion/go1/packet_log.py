"""The driver's side of the full-rate log: a copy of each packet, in a spool for the recorder.

Packets are copied as they are, after the cycle's command has gone out. The recorder decodes them,
in `go1/log_messages.py`.
"""

import contextlib
import struct
from collections.abc import Callable
from pathlib import Path

from soft_locomotion.bags.storage.spool import SpoolWriter
from soft_locomotion.go1.links import Arrival, Link
from soft_locomotion.robot.state import JointCommand

SPOOL_NAME = "driver"
RECORD_HEAD = struct.Struct("<d?")  # s, and whether the packet that follows is a command
_SPOOL_SIZE = 24 << 20  # bytes; about 19 s
_STATE_PERIOD = 0.001  # s
_APART = 1e-6  # s; no two states and no two commands have the same time


class LoggedLink:
    """A `Link` that keeps what passes it, until `flush` hands that to the spool."""

    def __init__(self, link: Link, spool: SpoolWriter, clock: Callable[[], float]) -> None:
        self._link, self._spool, self._clock = link, spool, clock
        self.name, self.socket = link.name, link.socket
        self.received: list[bytes] = []
        self._kept: list[tuple[float, bool, list[bytes]]] = []
        self._last_times = [0.0, 0.0]

    def send(self, command: JointCommand, servo: bool = True) -> bytes | None:
        """See `Link.send`."""
        if datagram := self._link.send(command, servo):
            self._kept.append((self._clock(), True, [datagram]))
        return datagram

    def receive(self, time: float) -> Arrival | None:
        """See `Link.receive`."""
        arrival, self.received = self._link.receive(time), self._link.received
        self._kept.append((time, False, self.received))
        return arrival

    def flush(self) -> None:
        """Write to shared memory, which never waits."""
        for time, is_command, datagrams in self._kept:
            for newer, datagram in zip(range(len(datagrams))[::-1], datagrams, strict=True):
                stamp = max(time - newer * _STATE_PERIOD, self._last_times[is_command] + _APART)
                self._last_times[is_command] = stamp
                self._spool.write(RECORD_HEAD.pack(stamp, is_command) + datagram)
        self._kept.clear()


def open_spool(folder: Path) -> SpoolWriter | None:
    """Return None if there is no room. The robot goes on, and the recorder tells of the loss."""
    with contextlib.suppress(OSError):
        return SpoolWriter(folder / SPOOL_NAME, _SPOOL_SIZE)
    return None

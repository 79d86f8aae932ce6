"""The watchdog: damps the robot when the driver dies or stalls, and then ends.

It is a process of its own, in a session of its own, and needs only the standard library. It sends
through the driver's own socket while that works, so that the robot sees no change of sender.
"""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import time

_POLL = 0.005  # s
# Polls are counted, not time: after a pause of the whole computer the driver gets to run first.
_SILENT_POLLS = 11
_DAMPING_PACKETS = 250
_DAMPING_PERIOD = 0.002  # s


class Watchdog:
    """The driver's end. Closing it, as the driver's death does, makes the watchdog damp."""

    def __init__(self, link: socket.socket, damping: bytes) -> None:
        """Start the process and wait for it. Its watch begins with the first `beat`."""
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            handles = (theirs.fileno(), link.fileno())
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, *map(str, handles), damping.hex()],
                pass_fds=handles,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.pid = process.pid
        self._socket.recv(1)
        self._socket.setblocking(False)
        self._unanswered = 0

    def beat(self) -> bool:
        """Say that a command has just been sent, and return whether the watchdog is answering."""
        self._unanswered += 1
        with contextlib.suppress(OSError):
            self._socket.send(b".")
        with contextlib.suppress(OSError):
            while self._socket.recv(1):
                self._unanswered = 0
        return self._unanswered <= _SILENT_POLLS * _POLL / _DAMPING_PERIOD


def _wait_for_trouble(driver: socket.socket) -> bool:
    """Return True if the driver has stalled, and False if it has gone."""
    silent_polls = 0
    with contextlib.suppress(OSError):
        driver.send(b".")
        select.select([driver], [], [])
        while silent_polls < _SILENT_POLLS:
            silent_polls += 1
            if select.select([driver], [], [], _POLL)[0]:
                if not driver.recv(1):
                    return False
                silent_polls = 0
                with contextlib.suppress(BlockingIOError):
                    driver.send(b".", socket.MSG_DONTWAIT)
        return True
    return False


def _watch(driver: socket.socket, link: socket.socket, damping: bytes) -> None:
    driver_pid, robot = os.getppid(), link.getpeername()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, signal.SIG_IGN)
    stalled = _wait_for_trouble(driver)
    if stalled and os.getppid() == driver_pid:
        # This is the latch. A driver stopped just before a send would, on waking, finish it.
        os.kill(driver_pid, signal.SIGKILL)
    for _ in range(_DAMPING_PACKETS):
        try:
            link.send(damping)
        except BrokenPipeError:  # Unitree's library shuts the socket down as it ends
            link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            link.connect_ex(robot)
        except OSError:
            pass
        time.sleep(_DAMPING_PERIOD)


if __name__ == "__main__":
    _driver, _link = (socket.socket(fileno=int(handle)) for handle in sys.argv[1:3])
    _watch(_driver, _link, bytes.fromhex(sys.argv[3]))

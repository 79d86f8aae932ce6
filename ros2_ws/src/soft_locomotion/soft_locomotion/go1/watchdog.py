"""The watchdog: damps the robot when the driver dies or stalls, and then ends.

It is a process of its own, in a session of its own, and needs only the standard library. It sends
through the driver's own socket while that works, so that the robot sees no change of sender.
"""

import contextlib
import ctypes
import os
import select
import signal
import socket
import subprocess
import sys
import time

_POLL = 0.011  # s
# Polls are counted, not time: after a pause of the whole computer the driver gets to run first.
_SILENT_POLLS = 5
_BEAT_PERIOD = 0.009  # s; each beat wakes a process, and real-time work is rationed
_UNANSWERED_BEATS = 7  # Linux may take a core away from real-time work for 50 ms
_DRIVING, _LISTENING = b"d", b"l"
_DAMPING_PACKETS = 250
_DAMPING_PERIOD = 0.002  # s


class Watchdog:
    """The driver's end. Closing it, as the driver's death does, makes the watchdog damp."""

    def __init__(self, link: socket.socket, damping: bytes) -> None:
        """Start the process and wait for it. Its watch begins with the first driving `beat`."""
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
        self._unanswered, self._beaten, self._word = 0, 0.0, _LISTENING

    def beat(self, driving: bool) -> bool:
        """Say that the driver runs, and return whether the watchdog is answering.

        Args:
            driving: whether commands stream to the robot. If not, the watchdog sends it nothing.
        """
        now, word = time.monotonic(), _DRIVING if driving else _LISTENING
        if now - self._beaten >= _BEAT_PERIOD or word != self._word:
            self._beaten, self._word = now, word
            self._unanswered += 1
            with contextlib.suppress(OSError):
                while self._socket.recv(1):
                    self._unanswered = 0
            with contextlib.suppress(OSError):
                self._socket.send(word)
        return self._unanswered < _UNANSWERED_BEATS


def _wait_for_trouble(driver: socket.socket) -> tuple[bool, bool]:
    """Return whether the driver has stalled rather than gone, and whether it was driving."""
    silent_polls, driving = 0, False
    with contextlib.suppress(OSError):
        driver.send(b".")
    while silent_polls < _SILENT_POLLS:
        silent_polls += 1
        if not select.select([driver], [], [], _POLL if driving else None)[0]:
            continue
        silent_polls = 0
        try:
            word = driver.recv(1)
        except ConnectionResetError:
            continue  # It has gone and left answers unread. Its last words still follow.
        if not word:
            return False, driving
        driving = word == _DRIVING
        with contextlib.suppress(OSError):
            driver.send(b".", socket.MSG_DONTWAIT)
    return True, driving


def _watch(driver: socket.socket, link: socket.socket, damping: bytes) -> None:
    driver_pid, robot = os.getppid(), link.getpeername()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, signal.SIG_IGN)
    ctypes.CDLL(None).mlockall(1 | 4)  # as `priority.stay_in_memory`, which it cannot import
    stalled, driving = _wait_for_trouble(driver)
    if stalled and os.getppid() == driver_pid:
        # This is the latch. A driver stopped just before a send would, on waking, finish it.
        os.kill(driver_pid, signal.SIGKILL)
    for _ in range(_DAMPING_PACKETS if driving else 0):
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

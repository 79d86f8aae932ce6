"""`soft-locomotion go1 virtual` as a process, and what it saw on the wire."""

import contextlib
import random
import re
import socket
import subprocess

import numpy as np

from support import COMMAND


def spare_port():
    """Return a free UDP port below those of the tests' ROS domains and those that Linux assigns."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as trial, contextlib.suppress(OSError):
            trial.bind(("127.0.0.1", random.SystemRandom().randrange(10_000, 20_000)))
            return trial.getsockname()[1]


class VirtualRobot:
    def __init__(self, folder, *flags, port=0):
        """Given a port, this returns at once; call `wait_until_listening` before anything else."""
        self._trace = folder / "trace.csv"
        command = [*COMMAND, "go1", "virtual", "--port", str(port), "--trace", self._trace, *flags]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.port, self._rows, self._read = str(port), np.zeros((0, 7)), 0
        if not port:
            self.wait_until_listening()

    def wait_until_listening(self):
        listening = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in self.process.stderr)
        self.port = next(filter(None, listening))[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=30)

    def type(self, line):
        print(line, file=self.process.stdin, flush=True)

    def wire(self, since=0.0):
        """Return rows of time, largest kp, smallest kd, vx, vy, wz and height."""
        with self._trace.open("rb") as trace:
            self._read = trace.seek(self._read or len(trace.readline()))
            *lines, _unfinished = trace.read().split(b"\n")
        self._read += sum(map(len, lines)) + len(lines)
        rows = np.array([line.split(b",") for line in lines], float).reshape(-1, 7)
        self._rows = np.concatenate((self._rows, rows))
        return self._rows[self._rows[:, 0] >= since]

"""`soft-locomotion go1 virtual` as a process, and what it saw on the wire."""

import re
import subprocess

import numpy as np

from support import COMMAND


class VirtualRobot:
    def __init__(self, folder, *flags):
        self._trace = folder / "trace.csv"
        command = [*COMMAND, "go1", "virtual", "--port", "0", "--trace", self._trace, *flags]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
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
        lines = self._trace.read_text().split("\n")[1:-1]
        rows = np.array([line.split(",") for line in lines], float).reshape(-1, 7)
        return rows[rows[:, 0] >= since]

"""Running the virtual Go1 in real time, with its remote and its faults on standard input."""

import contextlib
import gc
import math
import os
import select
import stat
import sys
import time
from typing import BinaryIO

import numpy as np

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.go1 import priority
from soft_locomotion.go1.packets import REMOTE_BUTTONS
from soft_locomotion.go1.virtual import PERIOD, VirtualGo1, parse_fault
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.interrupts import StopFlag

HELP = """\
While it runs, type one of these lines:
  press R1+A               press buttons of the remote for 0.1 s
  hold [L1]                hold buttons, or let go of all
  sticks AHEAD LEFT TURN   set the sticks, each from -1 to 1
  push AHEAD LEFT          shove the robot, by that many m/s
  hang                     hang it up, level, with its legs down
  lower                    lay it on the ground, with its legs folded
  fault NAME[=SIZE]        add a fault
  cure                     remove all faults"""
TRACE_HEADER = "monotonic_s,max_kp,min_kd,vx,vy,wz,height"
_PRESS_SECONDS = 0.1
_LONGEST_CATCH_UP = 0.02  # s; beyond this the physics skips the time, though the clock runs on
_BUTTONS = {name.lower(): name for name in REMOTE_BUTTONS}


class Console:
    """Paces a virtual Go1 by the wall clock.

    Attributes:
        commands: how many command packets have arrived.
    """

    def __init__(self, robot: VirtualGo1, trace: BinaryIO | None) -> None:
        """`trace` gets a CSV line for each command packet, with the truth at that moment."""
        self._robot, self._trace = robot, trace
        self._typed = b""
        self._release_at = 0.0
        self.commands = 0
        self._write(TRACE_HEADER)

    def run(self, stop: StopFlag, seconds: float) -> None:
        """Serve until `stop`, or for that many seconds."""
        priority.ask_for_real_time(priority.VIRTUAL_ROBOT)  # a real one waits for no other work
        gc.freeze()  # a full collection of all that was imported would take several periods
        robot, due = self._robot, time.monotonic()
        end, sources = due + seconds, _keyboard()
        while not stop.is_set() and due < end:
            typed = select.select(sources, [], [], max(due - time.monotonic(), 0.0))[0]
            if typed and not self._read_input():
                sources = []
            if time.monotonic() >= due:
                self._record()
                if robot.snapshot.state.time >= self._release_at:
                    robot.buttons = set()
                skipped = max(time.monotonic() - _LONGEST_CATCH_UP - due, 0.0)
                robot.skipped += skipped
                robot.step()
                due += PERIOD + skipped

    def obey(self, line: str) -> None:
        """Carry out one typed line."""
        robot, (word, _, rest) = self._robot, line.strip().partition(" ")
        if word in ("press", "hold"):
            names = rest.lower().replace("+", " ").split()
            if unknown := [name for name in names if name not in _BUTTONS]:
                hint = suggest(unknown[0], REMOTE_BUTTONS)
                raise SoftLocomotionError(f"unknown button '{unknown[0]}'; {hint}")
            robot.buttons = {_BUTTONS[name] for name in names}
            seconds = _PRESS_SECONDS if word == "press" else math.inf
            self._release_at = robot.snapshot.state.time + seconds
        elif word == "sticks":
            robot.sticks = _parse_sticks(rest)
        elif word == "push":
            robot.physics.push(_parse_push(rest))
        elif word in ("hang", "lower"):
            robot.physics.restart(held=word == "hang")
        elif word == "fault":
            robot.faults.update([parse_fault(rest)])
        elif word == "cure":
            robot.faults.clear()
        elif word:
            raise SoftLocomotionError(f"unknown word '{word}'. {HELP}")

    def _record(self) -> None:
        robot, truth = self._robot, self._robot.snapshot
        commands = robot.receive()
        self.commands += len(commands)
        if self._trace and commands:
            vx, vy, _ = truth.linear_velocity.tolist()[0]
            wz = truth.state.angular_velocity.item(2)
            motion = f"{vx:.3f},{vy:.3f},{wz:.3f},{truth.height.item():.3f}"
            for arrival, command in zip(robot.arrivals, commands, strict=True):
                gains = f"{max(command.kp.tolist()):.3f},{min(command.kd.tolist()):.3f}"
                self._write(f"{arrival:.6f},{gains},{motion}")

    def _write(self, line: str) -> None:
        try:
            if self._trace:
                self._trace.write(f"{line}\n".encode())
        except OSError as error:
            raise SoftLocomotionError(f"cannot write the trace: {error.strerror}") from None

    def _read_input(self) -> bool:
        """Return whether there may be more."""
        chunk = os.read(0, 4096)
        *lines, self._typed = (self._typed + (chunk or b"\n")).split(b"\n")
        for line in lines:
            try:
                self.obey(line.decode(errors="replace"))
            except SoftLocomotionError as error:
                print(error, file=sys.stderr)
        return bool(chunk)


def _parse_sticks(text: str) -> tuple[float, float, float]:
    with contextlib.suppress(ValueError):
        ahead, left, turn = map(float, text.split())
        if all(abs(value) <= 1.0 for value in (ahead, left, turn)):
            return ahead, left, turn
    raise SoftLocomotionError("sticks takes three numbers from -1 to 1")


def _parse_push(text: str) -> Array:
    try:
        ahead, left = map(float, text.split())
    except ValueError:
        raise SoftLocomotionError("push takes two numbers, in m/s") from None
    return np.array([ahead, left, 0.0])


def _keyboard() -> list[int]:
    """Return standard input, unless it is closed or reading it would stop this background job."""
    try:
        if stat.S_ISCHR(os.fstat(0).st_mode):
            return [0] if os.tcgetpgrp(0) == os.getpgrp() else []
    except OSError:
        return []
    return [0]

"""The `go1_real` graph against the virtual Go1, with a user's node and a hold on its processes."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import rclpy

from ros_support import Probe
from soft_locomotion.bags.analysis.reader import read_run
from support import ROOT, wait_until
from virtual_robot import VirtualRobot, spare_port

_LIMP = ("passive", "emergency_stop")
_PROCESS = re.compile(r"\b(launch|go1_hardware|controller|recorder|loop|watchdog)(\.py)?\0")


class RobotGraph(Probe):
    def __init__(self, folder, *arguments, output=None):
        super().__init__(folder)
        self.arguments, self._output_from = arguments, 0
        self.test_began = 0.0
        # The robot starts on one core while `launch` starts on another.
        self.robot = VirtualRobot(folder, port=spare_port())
        address = ["robot_ip:=127.0.0.1", f"robot_port:={self.robot.port}", "local_port:=0"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(ROOT / "tests" / "sdk"), prepend=":")
            if "link:=sdk" in arguments:  # one graph has to meet Humble's rclpy
                patch.setenv("PYTHONPATH", str(ROOT / "tests" / "humble"), prepend=":")
            self.launcher = self.launch(*address, *arguments, graph="go1_real", output=output)
        self.robot.wait_until_listening()

    def begin_test(self):
        """Drop the last test's output, and its publishers, subscriptions, clients and timers."""
        self._output_from += len(self.output())
        self.test_began = time.monotonic()
        old, self.node = self.node, rclpy.create_node("probe", namespace=self.namespace)
        self.executor.add_node(self.node)
        self.executor.remove_node(old)
        old.destroy_node()
        vars(self).pop("modes", None)

    def output(self):
        return super().output()[self._output_from :]

    def close(self):
        with self.robot:
            super().close()

    def until_stiff(self):
        """Clear any stop and begin to stand, with the remote. Return once the legs have torque."""
        self.until(lambda: self.mode() and len(self.robot.wire()))
        self.until(lambda: self.mode() not in _LIMP or self._press_to_stand())
        began = time.monotonic()
        wait_until(lambda: np.any(self.robot.wire(began)[:, 1] > 5.0))

    def _press_to_stand(self):
        for line in ("hold", "press R1+A" if self.mode() == "passive" else "press R1+start"):
            self.robot.type(line)
            self.pause(0.01)

    def until_accepted(self, service):
        self.until(lambda: self.call(service).success)

    def until_packets(self, count):
        """Wait until the robot has had that many more commands."""
        began = time.monotonic()
        self.pause(count / 500)
        self.until(lambda: len(self.robot.wire(began)) > count)

    def damping_delay(self, since):
        """Return the time from `since` to the first of the packets that are all damping."""
        wait_until(lambda: np.sum(self.robot.wire(since)[:, 1] == 0) >= 100)
        wire = self.robot.wire(since - 0.1)
        first = np.flatnonzero(wire[:, 1])[-1] + 1
        assert set(wire[first:, 2]) == {3.0}
        return wire[first, 0] - since

    def pids(self):
        """Return the launcher's process and all below it, by name."""
        return _process_tree(self.launcher.pid)

    def recorded_stop(self, since):
        """Return the cause of the first stop that the bag has after `since`, or None."""
        (bag,) = self.folder.glob("runs/run_*")
        run = read_run(bag)
        # A stop may be stamped with the last sample before it.
        earliest = since - time.monotonic() + time.time() - run.start - 0.1
        return next((e.message for e in run.events if e.is_stop and e.time > earliest), None)


def _process_tree(pid):
    found = {_PROCESS.search(Path(f"/proc/{pid}/cmdline").read_text())[1]: pid}
    for task in Path(f"/proc/{pid}/task").iterdir():
        for child in (task / "children").read_text().split():
            found |= _process_tree(int(child))
    return found


@contextlib.contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True

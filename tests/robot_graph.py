"""Starting the `go1_real` graph against the virtual Go1, and reaching its processes."""

import contextlib
import os
import re
import signal
from pathlib import Path

import numpy as np

from support import wait_until


def launch(probe, robot, *arguments, link="udp", record=False):
    address = ["robot_ip:=127.0.0.1", f"robot_port:={robot.port}", "local_port:=0", f"link:={link}"]
    recording = [] if record else ["record:=false"]
    graph = probe.launch(*address, *recording, *arguments, graph="go1_real")
    robot.wait_until_listening()
    return graph


def arm(probe, mode="standing_up"):
    """Begin to stand, and return once there is torque to take away."""
    probe.until(lambda: probe.call("stand").success)
    probe.until_mode(mode)


def until_stiff(robot):
    wait_until(lambda: robot.wire()[-1, 1] > 5.0)


def stack(pid):
    """Return the launcher's process and all below it, by name."""
    command = Path(f"/proc/{pid}/cmdline").read_text()
    found = {
        re.search(r"\b(launch|go1_hardware|controller|recorder|loop|watchdog)(\.py)?\0", command)[
            1
        ]: pid
    }
    for task in Path(f"/proc/{pid}/task").iterdir():
        for child in (task / "children").read_text().split():
            found |= stack(int(child))
    return found


def damping_delay(robot, since):
    """Return the time from `since` to the first of the packets that are all damping."""
    wait_until(lambda: np.sum(robot.wire(since)[:, 1] == 0) >= 100)
    wire = robot.wire(since - 0.1)
    first = np.flatnonzero(wire[:, 1])[-1] + 1
    assert set(wire[first:, 2]) == {3.0}
    return wire[first, 0] - since


def wake(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True

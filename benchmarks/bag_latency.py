"""The delays that `bag report` finds in real-time runs of the virtual Go1, and recording's cost.

The `go1_real` graph walks a weaving course for each injected delay, and records as it does for a
user. Each bag is also replayed.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from recording import graph_arguments, recorder_of
from robot_link import running, walk

from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.replay import TOLERANCE, choose_policy, replay
from soft_locomotion.bags.analysis.summary import Analysis
from soft_locomotion.robot.description import go1


def recorder_seconds(graph_pid: int) -> float:
    """Return the processor time that the graph's recorder has used, in all its threads."""
    fields = Path(f"/proc/{recorder_of(graph_pid)}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def record(bag: Path, delay: float, seconds: float) -> float:
    """Record a walk at `delay` ms, and return the share of one core that the recorder takes."""
    with (
        graph_arguments("go1_real", "--delay", str(delay / 1000)) as arguments,
        running("launch", *arguments, f"record:={bag}") as graph,
    ):
        while not (bag.exists() and any(bag.iterdir())) and graph.poll() is None:
            time.sleep(0.05)
        began, used = time.monotonic(), recorder_seconds(graph.pid)
        walk(graph.pid, seconds)
        return (recorder_seconds(graph.pid) - used) / (time.monotonic() - began)


def main() -> None:
    """Print a line for each delay, and fail if one is missed by more than 3 ms."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delays", type=float, nargs="+", default=[5, 12, 20, 27], help="ms")
    parser.add_argument("--seconds", type=float, default=8.0, help="of walking, for each")
    arguments = parser.parse_args()
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    os.environ.setdefault("ROS_DOMAIN_ID", "68")
    lines, failed = [], False
    for delay in arguments.delays:
        with tempfile.TemporaryDirectory() as folder:
            share = record(Path(folder, "bag"), delay, arguments.seconds)
            run = read_run(folder, for_replay=True)
        latency, again = Analysis(run, go1()).values["latency"], replay(run, choose_policy(run))
        keys = ("actuation_delay_ms", "total_delay_ms", "servo_lag_ms")
        found, total, lag = (np.nan if latency[key] is None else latency[key] for key in keys)
        difference = np.nanmax(np.abs(again.difference()))
        failed |= not (abs(found - delay) <= 3.0 and difference <= TOLERANCE)
        lines.append(
            f"injected {delay:4.1f} ms  found {found:4.1f}  sample to torque {total:4.1f}  "
            f"servo lag {lag:2.0f}  recorder {share:.1%} of a core  replay of "
            f"{again.compared.sum()} of {len(again.time)} steps within {difference:.1g} rad"
        )
    print(*lines, sep="\n")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()

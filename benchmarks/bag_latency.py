"""The delays that `bag report` finds in real-time runs of the virtual Go1, and recording's cost.

The `go1_real` graph walks a weaving course for each injected delay, and records as it does for a
user. Each bag is also replayed.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from recording import graph_arguments
from robot_link import running, walk

from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.replay import TOLERANCE, choose_policy, replay
from soft_locomotion.bags.analysis.summary import Analysis
from soft_locomotion.robot.description import go1


def record(bag: Path, delay: float, seconds: float) -> None:
    """Record a walk at `delay` ms. `walk` prints the share of a core that each process takes."""
    with (
        graph_arguments("go1_real", "--delay", str(delay / 1000)) as arguments,
        running("launch", *arguments, f"record:={bag}") as graph,
    ):
        walk(graph.pid, seconds)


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
            record(Path(folder, "bag"), delay, arguments.seconds)
            run = read_run(folder, for_replay=True)
        values, again = Analysis(run, go1()).values, replay(run, choose_policy(run))
        latency = values["latency"]
        keys = ("actuation_delay_ms", "total_delay_ms", "servo_lag_ms")
        found, total, lag = (np.nan if latency[key] is None else latency[key] for key in keys)
        difference = np.nanmax(np.abs(again.difference()))
        failed |= not (abs(found - delay) <= 3.0 and difference <= TOLERANCE)
        lines.append(
            f"injected {delay:4.1f} ms  found {found:4.1f}  sample to torque {total:4.1f}  "
            f"servo lag {lag:2.0f}  replay of {again.compared.sum()} of {len(again.time)} steps "
            f"within {difference:.1g} rad"
        )
        if reason := values["left_out"].get("actuation_delay"):
            lines.append(f"  {reason}; emergency stops: {values['guard_trips']}")
    print(*lines, sep="\n")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()

"""How many messages the recorder loses in short runs, with or without being stopped.

Each run is `launch GRAPH duration:=3.6 viewer:=false record:=X`; the robot is the virtual Go1. The
bag is read with the `mcap` library, and judged by its stamps and step numbers, not by the
recorder's own count.
"""

import argparse
import collections
import contextlib
import json
import os
import re
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from mcap.reader import make_reader
from robot_link import running

SECONDS = 3.6
START, PERIOD = 10**9, 10**7  # ns; of the simulator's samples
OF_A_STEP = ("/joint_states", "/imu/data", "/joint_targets", "/odom")
OF_A_SIMULATED_SAMPLE = ("/clock", "/ground_truth/odom", "/ground_truth/foot_forces")
LATCHED = ("/mode", "/controller/policy", "/robot_description", "/recorder/setup")


def missing(bag: Path, simulated: bool) -> tuple[int, collections.Counter[str]]:
    """Return how many messages the bag has, and by topic how many it lacks."""
    found = collections.defaultdict(list)
    for path in bag.glob("*.mcap"):
        with path.open("rb") as file:
            for _, channel, message in make_reader(file, validate_crcs=True).iter_messages():
                found[channel.topic].append(message.data)

    def stamps(topic: str) -> set[int]:
        pairs = (struct.unpack_from("<iI", data, 4) for data in found[topic])
        return {seconds * 10**9 + rest for seconds, rest in pairs}

    lacking = collections.Counter({topic: 1 for topic in LATCHED if not found[topic]})
    answered = set().union(*map(stamps, OF_A_STEP[2:]))
    numbers = {struct.unpack_from("<4d", data, 20)[3] for data in found["/controller/step"]}
    steps = max(len(answered), int(max(numbers, default=0)) + 1, simulated * round(SECONDS / 0.01))
    lacking["/controller/step"] = steps - len(numbers)
    for topic in OF_A_STEP:
        lacking[topic] = steps - len(answered & stamps(topic))
    for topic in (*OF_A_STEP[:2], *OF_A_SIMULATED_SAMPLE) if simulated else ():
        lacking[topic] = len(
            set(range(START, max(answered, default=0) + 1, PERIOD)) - stamps(topic)
        )
    return sum(map(len, found.values())), +lacking


def recorder_of(graph_pid: int) -> int:
    """Return the process id of a graph's recorder."""
    for child in Path(f"/proc/{graph_pid}/task/{graph_pid}/children").read_text().split():
        if "nodes.recorder" in Path(f"/proc/{child}/cmdline").read_text():
            return int(child)
    sys.exit("the recorder has ended")


def record(arguments: list[str], bag: Path, pause: float) -> int:
    """Run a graph, stop its recorder at the first mode, and return its count of losses."""
    line = [*arguments, f"duration:={SECONDS}", "viewer:=false", f"record:={bag}", "--json"]
    with running("launch", *line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as graph:
        log = []
        for text in graph.stderr:
            log.append(text)
            if pause and "mode: " in text:
                os.kill(recorder := recorder_of(graph.pid), signal.SIGSTOP)
                time.sleep(pause)
                with contextlib.suppress(ProcessLookupError):
                    os.kill(recorder, signal.SIGCONT)
                pause = 0.0
        if graph.wait():
            sys.exit("".join(log))
        return int(json.load(graph.stdout)["unrecorded_messages"])


@contextlib.contextmanager
def graph_arguments(graph: str, *robot_flags: str) -> Iterator[list[str]]:
    """Give the arguments of `launch`, with a virtual robot running if the graph needs one."""
    if graph == "sim":
        yield [graph]
        return
    pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with running("go1", "virtual", "--port", "0", *robot_flags, **pipes) as robot:
        port = next(filter(None, (re.search(r":(\d+)\.", line) for line in robot.stderr)))[1]
        yield [graph, "robot_ip:=127.0.0.1", f"robot_port:={port}", "local_port:=0", "link:=udp"]


def main() -> None:
    """Print a line for each run, and fail if any message is lost."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--graph", choices=("sim", "go1_real"), default="sim")
    parser.add_argument("--pause", type=float, default=0.0, help="s to stop the recorder for")
    arguments = parser.parse_args()
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    os.environ.setdefault("ROS_DOMAIN_ID", "67")
    recorded = lost = 0
    with graph_arguments(arguments.graph) as graph:
        for run in range(1, arguments.runs + 1):
            with tempfile.TemporaryDirectory() as folder:
                admitted = record(graph, Path(folder), arguments.pause)
                count, lacking = missing(Path(folder), arguments.graph == "sim")
            recorded, lost = recorded + count, lost + max(lacking.total(), admitted)
            print(
                f"run {run}: {count} messages, lost {dict(lacking) or 'none'}; "
                f"the recorder counted {admitted} as lost",
                flush=True,
            )
    print(f"{arguments.runs} runs: {recorded} messages recorded, {lost} lost")
    sys.exit(bool(lost))


if __name__ == "__main__":
    main()

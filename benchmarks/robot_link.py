"""The `go1_real` graph's timing, memory and trips while it walks the virtual Go1 on loopback.

Send periods are taken at the robot's end of the wire. State-to-command times are the driver's own:
from reading a state packet to sending the command computed from it.
"""

import argparse
import contextlib
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from std_srvs.srv import Trigger

from soft_locomotion.bags.storage.full_rate import read_full_rate
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.util.arrays import Array

_PATIENCE = 60.0  # s
_WATCHDOG_SECONDS = 0.7  # for which it sends after the driver has ended
COMMAND = [sys.executable, "-m", "soft_locomotion"]


@contextlib.contextmanager
def running(*arguments: str, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Run a `soft-locomotion` command for the length of a `with` block."""
    with subprocess.Popen([*COMMAND, *arguments], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def resident_megabytes(pid: int) -> float:
    """Return the memory of a process and all its descendants."""
    own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    children = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    return own + sum(resident_megabytes(int(child)) for task in children for child in task)


def processor_seconds(pid: int) -> dict[str, float]:
    """Return the processor time of a process and of each of its descendants, by name."""
    command = Path(f"/proc/{pid}/cmdline").read_text()
    name = re.search(r"(virtual|launch|nodes\.\w+|loop|watchdog|robot_link|bag_latency)", command)[
        1
    ]
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    seconds = {name: (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")}
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in task.read_text().split():
            seconds |= processor_seconds(int(child))
    return seconds


def insist(node: Any, service: str) -> None:
    """Call a service until it agrees."""
    client = node.create_client(Trigger, service)
    if not client.wait_for_service(_PATIENCE):
        sys.exit(f"nobody offers {service}")
    for _ in range(100):
        future = client.call_async(Trigger.Request())
        rclpy.spin_until_future_complete(node, future, timeout_sec=_PATIENCE)
        if not future.done():
            sys.exit(f"{service} got no answer")
        if future.result().success:
            return
        time.sleep(0.2)
    sys.exit(future.result().message)


def walk(graph_pid: int, seconds: float) -> tuple[dict[str, str], list[float]]:
    """Walk a weaving course; return the last diagnostics, and the memory at each tenth of it."""
    rclpy.init()
    node, figures, memory = rclpy.create_node("benchmark"), {}, []

    def note(message: Any) -> None:
        figures.update(
            {pair.key: pair.value for status in message.status for pair in status.values}
        )

    node.create_subscription(DiagnosticArray, "/diagnostics", note, 10)
    cmd_vel, velocity = node.create_publisher(Twist, "cmd_vel", 1), Twist()
    insist(node, "stand")
    insist(node, "walk")
    began, used = time.monotonic(), processor_seconds(os.getpid())
    while (elapsed := time.monotonic() - began) < seconds and figures.get(
        "mode"
    ) != "emergency_stop":
        velocity.linear.x, velocity.linear.y = math.sin(elapsed / 3), 0.6 * math.sin(elapsed / 5)
        velocity.angular.z = math.sin(elapsed / 7)
        cmd_vel.publish(velocity)
        rclpy.spin_once(node, timeout_sec=0.1)
        if elapsed >= (len(memory) + 0.5) * seconds / 10:
            memory.append(round(resident_megabytes(graph_pid), 1))
    print(f"walked {elapsed:.0f} s; final mode: {figures['mode']}")
    shares = {
        name: (now - used[name]) / elapsed for name, now in processor_seconds(os.getpid()).items()
    }
    print("of a core:", ", ".join(f"{name} {share:.0%}" for name, share in shares.items()))
    rclpy.shutdown()
    return figures, memory


def describe_log(bag: Path, commands_on_the_wire: int) -> None:
    """Print how whole the full-rate log is, and the size of the bag."""
    log = read_full_rate(Bag(bag).messages())
    if log is None:
        sys.exit("the bag has no full-rate log")
    states, commands = log
    minutes = (commands.time[-1] - commands.time[0]) / 60
    megabytes = sum(file.stat().st_size for file in bag.iterdir()) / 1e6
    # The watchdog's last packets do not pass the driver.
    print(
        f"log: {len(states.time)} states in {states.tick[-1] - states.tick[0] + 1:.0f} ticks, "
        f"{len(commands.time)} commands of {commands_on_the_wire} on the wire (the watchdog "
        f"sends 250); bag: {megabytes / minutes:.1f} MB a minute"
    )


def measure(seconds: float, link: str, record: bool) -> Array:
    """Run the graph and print its figures. Return the p50 and p99 of both times, ms."""
    # The virtual robot writes its trace between two steps, so a busy disk would silence it.
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory(dir="/dev/shm") as ram,
    ):
        trace, bag = f"{ram}/trace.csv", Path(folder, "bag")
        pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with running("go1", "virtual", "--port", "0", "--trace", trace, **pipes) as robot:
            port = next(filter(None, (re.search(r":(\d+)\.", line) for line in robot.stderr)))[1]
            address = ["robot_ip:=127.0.0.1", f"robot_port:={port}", "local_port:=0"]
            address.append(f"record:={record and bag}")
            with running("launch", "go1_real", *address, f"link:={link}") as graph:
                figures, memory = walk(graph.pid, seconds)
            time.sleep(_WATCHDOG_SECONDS)
        times, kp = np.loadtxt(trace, delimiter=",", skiprows=1, usecols=(0, 1)).T
        if record:
            describe_log(bag, len(times))
    periods = np.percentile(1000 * np.diff(times[kp > 0]), [50, 99, 100])
    print("send period, ms:      p50 {:.2f}  p99 {:.2f}  max {:.2f}".format(*periods))
    latency = [float(figures[f"state_to_command_{name}_ms"]) for name in ("p50", "p99", "max")]
    print("state to command, ms: p50 {}  p99 {}  max {}".format(*latency))
    print(f"real-time priority: {figures['real_time_priority']}")
    print(f"memory of the graph, MB: {memory}")
    if figures["mode"] != "walking":
        sys.exit(1)
    return np.array([*periods[:2], *latency[:2]])


def main() -> None:
    """Measure once, or with and without the recording."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60.0, help="1800 for the soak")
    parser.add_argument("--link", default="udp")
    parser.add_argument(
        "--compare", action="store_true", help="run again without the log and the recorder"
    )
    arguments = parser.parse_args()
    sdk = Path(__file__).parents[1] / "tests" / "sdk"
    os.environ["PYTHONPATH"] = f"{sdk}:{os.environ.get('PYTHONPATH', '')}"
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID="69")
    recorded = measure(arguments.seconds, arguments.link, record=True)
    if arguments.compare:
        ratios = recorded / measure(arguments.seconds, arguments.link, record=False)
        print(
            "recorded over unrecorded: send period p50 {:.2f}, p99 {:.2f}; "
            "state to command p50 {:.2f}, p99 {:.2f}".format(*ratios)
        )


if __name__ == "__main__":
    main()

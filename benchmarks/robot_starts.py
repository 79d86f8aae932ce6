"""False trips in many starts of the `go1_real` graph, each against a virtual Go1 on loopback.

Each start records, as it does for a user. A new ROS node calls `stand` as soon as it finds the
service, then `walk`, and drives for a second. Any stop or unasked lying down until then is a trip.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import rclpy
from geometry_msgs.msg import Twist
from recording import graph_arguments
from robot_link import insist, running


def start(folder: Path, graph: list[str]) -> str | None:
    """Return the log of a start that tripped, or None."""
    log = folder / "log.txt"
    with (
        log.open("w") as output,
        running("launch", *graph, stdout=output, stderr=output, cwd=folder),
    ):
        rclpy.init()
        node, velocity = rclpy.create_node("operator"), Twist()
        cmd_vel, velocity.linear.x = node.create_publisher(Twist, "cmd_vel", 1), 0.4
        try:
            insist(node, "stand")
            insist(node, "walk")
        except SystemExit as refusal:
            return f"{log.read_text()}{refusal}"
        else:
            for _ in range(10):
                cmd_vel.publish(velocity)
                time.sleep(0.1)
        finally:
            rclpy.shutdown()
        text = log.read_text()
    return text if re.search("emergency stop|lying_down|Traceback", text) else None


def main() -> None:
    """Print the log of each start that tripped, and the count."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=100)
    starts, trips = parser.parse_args().starts, 0
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID="67")
    with graph_arguments("go1_real") as graph:
        for number in range(1, starts + 1):
            with tempfile.TemporaryDirectory() as folder:
                if log := start(Path(folder), graph):
                    trips += 1
                    print(f"start {number} tripped:\n{log}", flush=True)
    print(f"{trips} false trips in {starts} starts")
    sys.exit(bool(trips))


if __name__ == "__main__":
    main()

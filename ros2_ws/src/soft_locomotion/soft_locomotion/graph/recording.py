"""What is recorded, and how a graph's nodes and its recorder find each other."""

import atexit
import json
import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

SHARED_MEMORY = Path("/dev/shm")
_VARIABLE = "SOFT_LOCOMOTION_RECORDING"

# What our nodes publish, by type.
STREAMS = {
    "joint_states": "sensor_msgs/msg/JointState",
    "imu/data": "sensor_msgs/msg/Imu",
    "joint_targets": "sensor_msgs/msg/JointState",
    "controller/command": "geometry_msgs/msg/TwistStamped",
    "controller/step": "std_msgs/msg/Float64MultiArray",
    "odom": "nav_msgs/msg/Odometry",
    "ground_truth/odom": "nav_msgs/msg/Odometry",
    "ground_truth/foot_forces": "sensor_msgs/msg/MultiDOFJointState",
    "battery_state": "sensor_msgs/msg/BatteryState",
    "remote": "sensor_msgs/msg/Joy",
    "/clock": "rosgraph_msgs/msg/Clock",
}
LATCHED_TEXTS = ("mode", "controller/policy", "robot_description", "ground_truth/scene")
# What other programs are expected to publish.
OPEN_TOPICS = ("cmd_vel", "joy", "/diagnostics")


@dataclass(frozen=True)
class Recording:
    """The folder of the nodes' spools, and the topics that go into them."""

    spools: Path
    topics: list[str]

    @classmethod
    def of_this_graph(cls) -> "Recording | None":
        """Return what the launcher has told this process; None in a graph without a recorder."""
        if not (text := os.environ.get(_VARIABLE)):
            return None
        spools, topics = json.loads(text)
        return cls(Path(spools), topics)


def recording_environment(extra_topics: list[str]) -> dict[str, str]:
    """Return the variable that makes the nodes of a new graph keep spools for its recorder."""
    spools = SHARED_MEMORY / f"soft_locomotion_{uuid.uuid4().hex}"
    atexit.register(shutil.rmtree, spools, ignore_errors=True)
    topics = [*STREAMS, *LATCHED_TEXTS, *OPEN_TOPICS, *extra_topics]
    return {_VARIABLE: json.dumps([str(spools), topics])}

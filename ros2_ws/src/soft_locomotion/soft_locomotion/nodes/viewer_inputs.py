"""The topics that the viewer reads: the robot's samples, and its mode."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Imu, JointState, MultiDOFJointState, PointCloud2
from std_msgs.msg import String

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.nodes import diagnostics, messages
from soft_locomotion.nodes.inbox import Inbox
from soft_locomotion.nodes.lattice_cloud import LATTICE_TOPIC, cloud_points
from soft_locomotion.nodes.messages import vector_values
from soft_locomotion.nodes.runtime import EVERY_INPUT, LATCHED
from soft_locomotion.robot.description import Robot
from soft_locomotion.safety.modes import Mode, Status
from soft_locomotion.viewer.frame import Frame

_TOPICS = {
    "joint_states": JointState,
    "imu/data": Imu,
    "odom": Odometry,
    "controller/command": TwistStamped,
    "ground_truth/odom": Odometry,
    "ground_truth/foot_forces": MultiDOFJointState,
    "ground_truth/shape_loads": JointState,
    LATTICE_TOPIC: PointCloud2,
}
_STAMP = slice(4, 12)  # of a serialised message that begins with a header
_KEPT = EVERY_INPUT.depth  # samples of each topic
_MODES = {mode.value: mode for mode in Mode}


class Samples:
    """Keeps the last few samples as bytes, and decodes only the one that is drawn.

    The topics are read once a frame, not through the executor. On a busy computer their hundreds
    of callbacks a second would pile up there, and a new mode would wait behind them for seconds.
    The subscriptions are best-effort, so no publisher ever waits for the viewer.
    """

    def __init__(self, node: Any, simulated: bool) -> None:
        topics = _TOPICS.keys() - ({"imu/data", "odom"} if simulated else set())
        self._inboxes = {topic: Inbox(node, _TOPICS[topic], topic) for topic in topics}
        self._kept: dict[str, dict[bytes, bytes]] = {topic: {} for topic in topics}  # by stamp
        self._heard = time.monotonic()

    @property
    def age(self) -> float:
        """Wall seconds since `frame` last found new `joint_states`."""
        return time.monotonic() - self._heard

    def close(self) -> None:
        """Unsubscribe. Some of the topics are not even published without a subscriber."""
        for inbox in self._inboxes.values():
            inbox.close()

    def frame(self, robot: Robot) -> Frame | None:
        """Return the newest sample that every active topic has, if there is one."""
        for topic, kept in self._kept.items():
            for data, _ in self._inboxes[topic].take(raw=True):
                kept[data[_STAMP]] = data
                if len(kept) > _KEPT:
                    del kept[next(iter(kept))]
                if topic == "joint_states":
                    self._heard = time.monotonic()
        stamps = self._kept["joint_states"]
        active = [kept for kept in self._kept.values() if not kept.keys().isdisjoint(stamps)]
        stamp = next((s for s in reversed(stamps) if all(s in kept for kept in active)), b"")
        sample = {
            topic: deserialize_message(kept[stamp], _TOPICS[topic])
            for topic, kept in self._kept.items()
            if stamp in kept
        }
        try:
            return _frame(robot, sample)
        except SoftLocomotionError:
            return None  # The controller reports such joint_states.


def _frame(robot: Robot, sample: dict[str, Any]) -> Frame | None:
    joints, command = sample.get("joint_states"), sample.get("controller/command")
    truth, forces = sample.get("ground_truth/odom"), sample.get("ground_truth/foot_forces")
    odometry = truth or sample.get("odom")
    if joints is None or not (truth or "imu/data" in sample):
        return None
    turn = truth.pose.pose.orientation if truth else sample["imu/data"].orientation
    zeros = np.zeros(3)
    frame = Frame(
        robot,
        messages.to_seconds(joints.header.stamp),
        np.array(vector_values(odometry.pose.pose.position)) if odometry else zeros,
        np.array([turn.w, turn.x, turn.y, turn.z]),
        messages.joint_values(joints, "position"),
        np.array(messages.planar_velocity(odometry.twist.twist)) if odometry else zeros,
        np.array(messages.planar_velocity(command.twist)) if command else zeros,
    )
    if truth and forces:
        foot_force = np.array([vector_values(wrench.force) for wrench in forces.wrench])
        top = cloud_points(sample[LATTICE_TOPIC]) if LATTICE_TOPIC in sample else None
        loads = sample.get("ground_truth/shape_loads")
        load = np.array(loads.effort) if loads and len(loads.effort) == len(robot.shapes) else None
        return replace(frame, foot_force=foot_force, shape_load=load, lattice_top=top)
    torque = messages.joint_values(joints, "effort") if len(joints.effort) else np.zeros(12)
    return frame.with_estimates(torque)


class StatusListener:
    """The mode machine's status, from `mode` and the diagnostics of the node that owns it.

    Attributes:
        status: None until a mode has been heard.
        figures: the rest of those diagnostics.
    """

    def __init__(self, node: Any) -> None:
        self._namespace = node.get_namespace().rstrip("/")
        self.status: Status | None = None
        self.figures: dict[str, str] = {}
        node.create_subscription(String, "mode", self._on_mode, LATCHED)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_report, EVERY_INPUT)

    def _on_mode(self, message: Any) -> None:
        mode = _MODES.get(message.data)
        if self.status is None or mode is not self.status.mode:
            self.status = Status(mode) if mode else None

    def _on_report(self, message: Any) -> None:
        for report in message.status:
            figures = {item.key: item.value for item in report.values}
            mode = _MODES.get(figures.get("mode", ""))
            if mode and report.name.rpartition("/")[0] == self._namespace:
                self.figures = figures
                self.status = Status(
                    mode,
                    report.message if report.level == diagnostics.ERROR else None,
                    report.message if report.level == diagnostics.WARN else None,
                )

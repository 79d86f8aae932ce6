"""The `transforms` node: `tf` for RViz and Nav2, with no need of robot_state_publisher."""

import sys
from typing import Any
from xml.etree import ElementTree

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.messages import vector_values
from soft_locomotion.nodes.runtime import LATCHED, NEWEST_INPUT, OUTPUT, Runtime, run_node
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import JOINT_NAMES
from soft_locomotion.robot.urdf import go1_urdf

_JOINT_PERIOD = 0.019  # s; the legs are only looked at, whereas the trunk's pose is navigated by


class TransformsNode:
    """Publishes each joint of the URDF, and the controller's `odom` as the trunk's pose."""

    def __init__(self, node: Any, tf_message: Any) -> None:
        self._tf_message = tf_message
        self._joints_sent = -1.0
        self._moving: dict[str, tuple[Any, int]] = {}
        fixed = []
        for joint in ElementTree.fromstring(go1_urdf()).iter("joint"):
            parts = {part.tag: part.attrib for part in joint}
            transform = _transform(parts["parent"]["link"], parts["child"]["link"])
            messages.set_vector(transform.transform.translation, _numbers(parts["origin"]["xyz"]))
            if "axis" in parts:
                axis = _numbers(parts["axis"]["xyz"]).index(1.0)
                self._moving[joint.attrib["name"]] = transform, axis
            else:
                fixed.append(transform)
        self._static = node.create_publisher(tf_message, "tf_static", LATCHED)
        self._static.publish(tf_message(transforms=fixed))
        self._tf = node.create_publisher(tf_message, "tf", OUTPUT)
        node.create_subscription(JointState, "joint_states", self._on_joints, NEWEST_INPUT)
        node.create_subscription(Odometry, "odom", self._on_odometry, NEWEST_INPUT)

    def _on_joints(self, message: Any) -> None:
        time = messages.to_seconds(message.header.stamp)
        if 0.0 <= time - self._joints_sent < _JOINT_PERIOD or not self._is_heard():
            return
        self._joints_sent = time
        try:
            angles = messages.joint_values(message, "position")
        except SoftLocomotionError:
            return  # The controller complains of it.
        for name, angle in zip(JOINT_NAMES, angles, strict=True):
            transform, axis = self._moving[name]
            transform.header.stamp = message.header.stamp
            messages.set_quaternion(transform.transform.rotation, rotations.about_axis(axis, angle))
        self._tf.publish(self._tf_message(transforms=[t for t, _ in self._moving.values()]))

    def _on_odometry(self, message: Any) -> None:
        if not self._is_heard():
            return
        pose, transform = message.pose.pose, _transform("", message.child_frame_id)
        transform.header, transform.transform.rotation = message.header, pose.orientation
        messages.set_vector(transform.transform.translation, vector_values(pose.position))
        self._tf.publish(self._tf_message(transforms=[transform]))

    def _is_heard(self) -> bool:
        return bool(self._tf.get_subscription_count())


def _transform(parent: str, child: str) -> Any:
    transform = TransformStamped(child_frame_id=child)
    transform.header.frame_id = parent
    return transform


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.split()]


def _serve(runtime: Runtime) -> None:
    try:
        from tf2_msgs.msg import TFMessage
    except ImportError:
        raise SoftLocomotionError("tf needs tf2_msgs, from a ROS 2 installation") from None
    TransformsNode(runtime.node, TFMessage)
    while not runtime.stop.is_set():
        runtime.spin_once(0.1)


def main() -> int:
    """Run the node."""
    return run_node("transforms", _serve)


if __name__ == "__main__":
    sys.exit(main())

"""The `transforms` node: `tf` for RViz and Nav2, with no need of robot_state_publisher."""

import math
import sys
from typing import Any
from xml.etree import ElementTree

import numpy as np
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.messages import vector_values
from soft_locomotion.nodes.runtime import LATCHED, NEWEST_INPUT, OUTPUT, Runtime, run_node
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import JOINT_NAMES, Robot, go1
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.robot.urdf import BASE_FRAME, robot_urdf
from soft_locomotion.util.arrays import Array

_FOOTPRINT_FRAME = "base_footprint"
_JOINT_PERIOD = 0.019  # s; the legs are only looked at, whereas the trunk's pose is navigated by


class TransformsNode:
    """Publishes each joint of the URDF, the controller's `odom`, and the ground below the trunk."""

    def __init__(self, node: Any, tf_message: Any, robot: Robot) -> None:
        self._tf_message, self._robot = tf_message, robot
        self._joints_sent = -1.0
        self._angles: Array | None = None
        self._moving: dict[str, tuple[Any, int]] = {}
        fixed = []
        for joint in ElementTree.fromstring(robot_urdf(robot)).iter("joint"):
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
        if 0.0 <= time - self._joints_sent < _JOINT_PERIOD or not self._has_subscribers():
            return
        self._joints_sent = time
        try:
            angles = messages.joint_values(message, "position")
        except SoftLocomotionError:
            return  # The controller complains of it.
        if not np.isfinite(angles).all():
            return
        self._angles = angles
        for name, angle in zip(JOINT_NAMES, angles, strict=True):
            transform, axis = self._moving[name]
            transform.header.stamp = message.header.stamp
            messages.set_quaternion(transform.transform.rotation, rotations.about_axis(axis, angle))
        self._tf.publish(self._tf_message(transforms=[t for t, _ in self._moving.values()]))

    def _on_odometry(self, message: Any) -> None:
        if not self._has_subscribers():
            return
        pose, transform = message.pose.pose, _transform("", message.child_frame_id)
        transform.header, transform.transform.rotation = message.header, pose.orientation
        messages.set_vector(transform.transform.translation, vector_values(pose.position))
        transforms, turn = [transform], pose.orientation
        quaternion = np.array([turn.w, turn.x, turn.y, turn.z])
        if self._angles is not None and 0.0 < (norm := np.linalg.norm(quaternion)) < math.inf:
            transforms.append(_footprint(quaternion / norm, self._angles, self._robot))
            transforms[-1].header.stamp = message.header.stamp
        self._tf.publish(self._tf_message(transforms=transforms))

    def _has_subscribers(self) -> bool:
        return bool(self._tf.get_subscription_count())


def _footprint(quaternion: Array, angles: Array, robot: Robot) -> Any:
    """Return `base_footprint`: level, on the ground straight below the trunk, with its heading.

    It is the trunk's child, as in REP 120, so the trunk keeps `odom` as its one parent.
    """
    to_world = rotations.matrix(quaternion)
    feet = foot_positions(angles, robot).reshape(4, 3) @ to_world.T
    heading = rotations.about_axis(2, math.atan2(to_world[1, 0], to_world[0, 0]))
    rotation = rotations.multiply(quaternion * (1, -1, -1, -1), heading)
    transform = _transform(BASE_FRAME, _FOOTPRINT_FRAME)
    messages.set_vector(transform.transform.translation, -_height(feet, robot) * to_world[2])
    messages.set_quaternion(transform.transform.rotation, rotation)
    return transform


def _height(feet: Array, robot: Robot) -> float:
    """Return the trunk's height, m, from the feet's centres: (4, 3) m from it, in the world's axes.

    The ground is the plane that slopes as the feet do and touches the lowest of them. So neither
    a slope nor a foot in the air moves it.
    """
    spread = feet - feet.mean(axis=0)
    slope = np.linalg.lstsq(spread[:, :2], spread[:, 2], rcond=0.1)[0]
    height = np.max(feet[:, :2] @ slope - feet[:, 2]) + robot.foot_radius * math.hypot(1.0, *slope)
    # A robot that has fallen rests on its trunk, and its feet may be anywhere.
    reach = sum(robot.leg_lengths) + robot.foot_radius
    return float(np.clip(height, robot.trunk_size[2] / 2, reach))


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
    TransformsNode(runtime.node, TFMessage, go1())
    while not runtime.stop.is_set():
        runtime.spin_once(0.1)


def main() -> int:
    """Run the node."""
    return run_node("transforms", _serve)


if __name__ == "__main__":
    sys.exit(main())

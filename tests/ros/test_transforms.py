"""tf2_msgs is in no package index, so its message is stood in for by a plain container."""

import importlib.machinery
import sys
from types import SimpleNamespace
from unittest import mock

import mujoco
import numpy as np
import yaml
from rclpy.qos import DurabilityPolicy
from rclpy.serialization import serialize_message
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import JointState

from physics import Judge
from soft_locomotion import RobotState
from soft_locomotion.graph.definition import BYSTANDERS, sim_graph
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.transforms import TransformsNode
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import JOINT_NAMES, LEG_NAMES, go1
from support import ROOT


class Node:
    def __init__(self):
        self.callbacks, self.sent, self.qos = {}, {}, {}

    def create_subscription(self, _kind, topic, callback, _qos):
        self.callbacks[topic] = callback

    def create_publisher(self, _kind, topic, qos):
        self.sent[topic], self.qos[topic] = [], qos
        return mock.Mock(publish=lambda message: self.sent[topic].extend(message.transforms))


def test_the_tree_leads_from_odom_to_where_mujoco_has_the_feet():
    rng = np.random.default_rng(0)
    pose, turn = rng.uniform(go1().lower_stop, go1().upper_stop), rng.normal(size=4)
    turn /= np.linalg.norm(turn)
    node, stamp, place = Node(), messages.to_stamp(12.5), np.array([1.0, 2.0, 0.3])
    TransformsNode(node, SimpleNamespace)
    state = RobotState(12.5, turn, np.zeros(3), pose, np.zeros(12))
    joints = JointState(name=JOINT_NAMES[::-1], position=pose[::-1].tolist())
    joints.header.stamp = stamp
    node.callbacks["joint_states"](joints)
    node.callbacks["odom"](messages.odometry_message(stamp, "odom", state, place, np.zeros(3)))

    assert node.qos["tf_static"].durability == DurabilityPolicy.TRANSIENT_LOCAL
    assert all(link.header.stamp == stamp for link in node.sent["tf"])
    links = {link.child_frame_id: link for link in node.sent["tf"] + node.sent["tf_static"]}
    assert len(links) == 19
    assert all(map(serialize_message, links.values()))
    fields = get_typestore(Stores.ROS2_JAZZY).fielddefs["tf2_msgs/msg/TFMessage"][1]
    assert [name for name, _ in fields] == ["transforms"]
    judge = Judge()
    judge.data.qpos[:] = [*place, *turn, *pose]
    mujoco.mj_kinematics(judge.model, judge.data)
    for leg in LEG_NAMES:
        frame, point = f"{leg}_foot", np.zeros(3)
        while frame != "odom":
            shift, q = links[frame].transform.translation, links[frame].transform.rotation
            point = rotations.matrix((q.w, q.x, q.y, q.z)) @ point + (shift.x, shift.y, shift.z)
            frame = links[frame].header.frame_id
        np.testing.assert_allclose(point, judge.data.geom(f"{leg}_foot").xpos, atol=1e-9)


def test_the_node_is_launched_only_where_tf2_msgs_exists(monkeypatch):
    monkeypatch.setitem(sys.modules, "tf2_msgs", None)
    assert list(sim_graph({}).nodes) == ["sim_bridge", "controller", "viewer"]
    spec = importlib.machinery.ModuleSpec("tf2_msgs", None)
    monkeypatch.setitem(sys.modules, "tf2_msgs", SimpleNamespace(__spec__=spec))
    assert "transforms" in sim_graph({}).nodes.keys() & BYSTANDERS
    assert "transforms" not in sim_graph({"tf": "false"}).nodes


def test_the_rviz_configuration_names_our_frames_and_topics():
    manager = yaml.safe_load((ROOT / "config/rviz/go1.rviz").read_text())["Visualization Manager"]
    displays = {display["Class"].split("/")[1]: display for display in manager["Displays"]}
    assert manager["Global Options"]["Fixed Frame"] == "odom"
    assert manager["Views"]["Current"]["Target Frame"] == messages.BASE_FRAME
    assert displays["RobotModel"]["Description Topic"]["Value"] == "robot_description"

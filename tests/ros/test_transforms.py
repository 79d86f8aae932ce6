"""tf2_msgs is in no package index, so its message is stood in for by a plain container."""

import importlib.machinery
import sys
from types import SimpleNamespace
from unittest import mock

import mujoco
import numpy as np
import pytest
import yaml
from rclpy.qos import DurabilityPolicy
from rclpy.serialization import serialize_message
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState

from physics import Judge
from soft_locomotion import RobotState
from soft_locomotion.graph.definition import OPTIONAL_NODES, sim_graph
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.transforms import TransformsNode
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import JOINT_NAMES, LEG_NAMES, go1
from soft_locomotion.robot.kinematics import joint_angles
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
    TransformsNode(node, SimpleNamespace, go1())
    state = RobotState(12.5, turn, np.zeros(3), pose, np.zeros(12))
    joints = JointState(name=JOINT_NAMES[::-1], position=pose[::-1].tolist())
    joints.header.stamp = stamp
    node.callbacks["joint_states"](joints)
    node.callbacks["odom"](messages.odometry_message(stamp, "odom", state, place, np.zeros(3)))

    assert node.qos["tf_static"].durability == DurabilityPolicy.TRANSIENT_LOCAL
    assert all(link.header.stamp == stamp for link in node.sent["tf"])
    links = {link.child_frame_id: link for link in node.sent["tf"] + node.sent["tf_static"]}
    assert len(links) == len(node.sent["tf"] + node.sent["tf_static"]) == 20  # one parent each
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


def footprint(attitude, pose, place=(1.0, 2.0, 0.3)):
    """Return the place and the attitude of `base_footprint` in `odom`, or None if it has none."""
    node, stamp = Node(), messages.to_stamp(12.5)
    TransformsNode(node, SimpleNamespace, go1())
    state = SimpleNamespace(quaternion=np.roll(attitude.as_quat(), 1), angular_velocity=np.zeros(3))
    node.callbacks["joint_states"](JointState(name=JOINT_NAMES, position=pose.tolist()))
    node.callbacks["odom"](messages.odometry_message(stamp, "odom", state, place, np.zeros(3)))
    link = node.sent["tf"][-1]
    if (link.header.frame_id, link.child_frame_id) != ("base_link", "base_footprint"):
        return None
    shift, q = link.transform.translation, link.transform.rotation
    turn = Rotation.from_quat((q.x, q.y, q.z, q.w))
    return place + attitude.apply((shift.x, shift.y, shift.z)), attitude * turn


@pytest.mark.parametrize("slope", [(0.0, 0.0), (0.3, -0.1)])
@pytest.mark.parametrize(("lifted", "tolerance"), [((), 1e-9), ((0, 3), 0.002), ((1,), 0.005)])
def test_the_footprint_is_level_and_on_the_ground_below_the_trunk(slope, lifted, tolerance):
    heading, attitude = 2.5, Rotation.from_euler("ZYX", (2.5, -0.2, 0.1))
    corners = [(0.19, -0.13, 0), (0.19, 0.13, 0), (-0.19, -0.13, 0), (-0.19, 0.13, 0)]
    feet = Rotation.from_euler("z", heading).apply(corners)
    # Spheres on a plane that passes 0.28 m below the trunk.
    feet[:, 2] = feet[:, :2] @ slope - 0.28 + go1().foot_radius * np.linalg.norm((1, *slope))
    feet[list(lifted), 2] += 0.08
    place, turn = footprint(attitude, joint_angles(attitude.inv().apply(feet).ravel(), go1()))
    np.testing.assert_allclose(place, (1.0, 2.0, 0.3 - 0.28), atol=tolerance)
    np.testing.assert_allclose(turn.as_euler("ZYX"), (heading, 0.0, 0.0), atol=1e-9)


def test_the_footprint_stays_below_a_fallen_robot_and_is_never_nan():
    pose = np.tile([0.0, 0.8, -1.5], 4)
    for roll in np.linspace(0.0, np.pi, 9):
        place, _ = footprint(Rotation.from_euler("x", roll), pose)
        assert 0.05 < 0.3 - place[2] < 0.45
    assert 0.3 - place[2] == pytest.approx(go1().trunk_size[2] / 2)  # on its back
    assert footprint(Rotation.identity(), pose * np.nan) is None


def test_the_node_is_launched_only_where_tf2_msgs_exists(monkeypatch):
    monkeypatch.setitem(sys.modules, "tf2_msgs", None)
    assert list(sim_graph({}).nodes) == ["sim_bridge", "controller", "viewer"]
    spec = importlib.machinery.ModuleSpec("tf2_msgs", None)
    monkeypatch.setitem(sys.modules, "tf2_msgs", SimpleNamespace(__spec__=spec))
    assert "transforms" in sim_graph({}).nodes.keys() & OPTIONAL_NODES
    assert "transforms" not in sim_graph({"tf": "false"}).nodes


def test_the_rviz_configuration_names_our_frames_and_topics():
    manager = yaml.safe_load((ROOT / "config/rviz/go1.rviz").read_text())["Visualization Manager"]
    displays = {display["Class"].split("/")[1]: display for display in manager["Displays"]}
    assert manager["Global Options"]["Fixed Frame"] == "odom"
    assert manager["Views"]["Current"]["Target Frame"] == "base_link"
    assert displays["RobotModel"]["Description Topic"]["Value"] == "robot_description"

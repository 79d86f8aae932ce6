"""The sensor topics, which the simulator and the robot publish alike."""

from typing import Any

from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

from soft_locomotion.nodes import messages, packed
from soft_locomotion.nodes.runtime import LATCHED, OUTPUT
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.state import RobotState
from soft_locomotion.robot.urdf import robot_urdf
from soft_locomotion.util.arrays import Array


class SensorPublisher:
    """Publishes `imu/data` and `joint_states` with one stamp, and `robot_description`."""

    def __init__(self, node: Any, robot: Robot) -> None:
        self._imu = node.create_publisher(Imu, "imu/data", OUTPUT)
        self._joints = node.create_publisher(JointState, "joint_states", OUTPUT)
        self._description = node.create_publisher(String, "robot_description", LATCHED)
        self._description.publish(String(data=robot_urdf(robot)))

    def publish(self, state: RobotState, joint_torque: Array, specific_force: Array) -> None:
        """Publish one robot's sample."""
        stamp = messages.split_time(state.time)
        imu = packed.ImuSample(stamp, state.quaternion, state.angular_velocity)
        joints = packed.JointSample(stamp, state.joint_position, state.joint_velocity, joint_torque)
        self._imu.publish(packed.pack_imu(imu, specific_force))
        self._joints.publish(packed.pack_joints(joints))

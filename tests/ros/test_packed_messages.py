"""Our bytes against those of ROS's own serialiser, both ways."""

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Imu, JointState

from soft_locomotion import SoftLocomotionError
from soft_locomotion.nodes import packed
from soft_locomotion.robot.description import JOINT_NAMES

STAMP = (1_800_000_000, 999_999_999)
POSITION, VELOCITY, EFFORT = np.random.default_rng(0).normal(size=(3, 12))
IMU = packed.ImuSample(STAMP, np.array([0.1, 0.2, 0.3, 0.4]), np.array([5.0, 6.0, 7.0], "f4"))


def joint_state(order=range(12), extra=(), **fields):
    values = {name: [*field[list(order)], *[9.0] * len(extra)] for name, field in fields.items()}
    message = JointState(name=[*(JOINT_NAMES[index] for index in order), *extra], **values)
    message.header.stamp.sec, message.header.stamp.nanosec = STAMP
    return message


def imu(frame):
    message = Imu()
    header, turn, rate = message.header, message.orientation, message.angular_velocity
    header.frame_id, (header.stamp.sec, header.stamp.nanosec) = frame, STAMP
    turn.w, turn.x, turn.y, turn.z, rate.x, rate.y, rate.z = 0.1, 0.2, 0.3, 0.4, 5.0, 6.0, 7.0
    message.linear_acceleration.z = 9.81
    return message


def test_ros_reads_what_we_write():
    raw = packed.pack_joints(packed.JointSample(STAMP, POSITION, VELOCITY, EFFORT))
    expected = joint_state(position=POSITION, velocity=VELOCITY, effort=EFFORT)
    assert deserialize_message(raw, JointState) == expected
    raw = packed.pack_targets(STAMP, POSITION)
    assert deserialize_message(raw, JointState) == joint_state(position=POSITION)
    raw = packed.pack_imu(IMU, np.array([0.0, 0.0, 9.81]))
    assert deserialize_message(raw, Imu) == imu("imu_link")


@pytest.mark.parametrize("layout", [{}, {"order": range(11, -1, -1)}, {"extra": ["arm"]}])
def test_we_read_what_ros_writes_in_any_order_of_joints(layout):
    raw = serialize_message(
        joint_state(position=POSITION, velocity=VELOCITY, effort=EFFORT, **layout)
    )
    sample = packed.unpack_joints(raw)
    assert sample.stamp == STAMP
    assert np.array_equal(
        [sample.position, sample.velocity, sample.effort], [POSITION, VELOCITY, EFFORT]
    )
    for targets in (raw, serialize_message(joint_state(position=POSITION, **layout))):
        assert packed.unpack_targets(targets)[0] == STAMP
        assert np.array_equal(packed.unpack_targets(targets)[1], POSITION)


def test_effort_may_be_left_out_but_velocity_may_not():
    raw = serialize_message(joint_state(position=POSITION, velocity=VELOCITY))
    assert not packed.unpack_joints(raw).effort.any()
    with pytest.raises(SoftLocomotionError, match="0 values of velocity"):
        packed.unpack_joints(packed.pack_targets(STAMP, POSITION))


@pytest.mark.parametrize(
    "raw",
    [packed.pack_imu(IMU, np.zeros(3)), serialize_message(imu("trunk"))],
    ids=["ours", "theirs"],
)
def test_an_imu_in_any_frame_is_read(raw):
    sample = packed.unpack_imu(raw)
    assert (sample.stamp, sample.quaternion.tolist()) == (STAMP, [0.1, 0.2, 0.3, 0.4])
    assert sample.angular_velocity.tolist() == [5.0, 6.0, 7.0]


@pytest.mark.parametrize("read", [packed.unpack_joints, packed.unpack_imu, packed.unpack_targets])
def test_a_message_that_is_cut_short_is_refused(read):
    with pytest.raises(SoftLocomotionError, match="30 bytes that are no"):
        read(packed.pack_targets(STAMP, POSITION)[:30])

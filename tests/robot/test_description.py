import mujoco
import numpy as np
import pytest

from physics import Judge
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import JOINT_NAMES, go1
from soft_locomotion.robot.kinematics import (
    foot_jacobians,
    foot_positions,
    joint_angles,
    point_jacobians,
)
from soft_locomotion.robot.rotations import rotate, unrotate


def test_the_mass_is_that_of_unitrees_urdf_less_its_sensor_links():
    assert go1().mass == pytest.approx(13.100528 - 0.001 - 8e-5, abs=1e-6)


def test_mirrored_legs_match_unitrees_urdf():
    rear_left_hip, rear_left_thigh, _ = go1().legs[3]
    assert JOINT_NAMES[9:] == ("RL_hip_joint", "RL_thigh_joint", "RL_calf_joint")
    np.testing.assert_allclose(rear_left_hip.origin, [-0.1881, 0.04675, 0.0])
    np.testing.assert_allclose(rear_left_hip.parts[0].centre, [0.005657, -0.008752, -0.000102])
    np.testing.assert_allclose(
        rear_left_hip.parts[0].inertia[0, 1:], [1.0826066e-05, -1.290732e-06]
    )
    np.testing.assert_allclose(rear_left_thigh.parts[0].centre, [-0.003342, -0.018054, -0.033451])


def test_foot_positions_agree_with_mujoco():
    poses = np.random.default_rng(0).uniform(go1().lower_stop, go1().upper_stop, (20, 12))
    judge = Judge()
    for pose, feet in zip(poses, foot_positions(poses, go1()), strict=True):
        judge.data.qpos[7:] = pose
        mujoco.mj_kinematics(judge.model, judge.data)
        np.testing.assert_allclose(feet, judge.data.geom_xpos[1:].ravel(), atol=1e-12)


def test_jacobians_agree_with_mujoco():
    robot, judge, expected = go1(), Judge(), np.zeros((3, 18))
    poses = np.random.default_rng(0).uniform(robot.lower_stop, robot.upper_stop, (5, 12))
    centres = np.array([[link.parts[0].centre for link in leg] for leg in robot.legs])
    found = [point_jacobians(poses, robot, link, centres[:, link]) for link in range(3)]
    for row, pose in enumerate(poses):
        judge.data.qpos[7:] = pose
        mujoco.mj_forward(judge.model, judge.data)
        for leg, links in enumerate(robot.legs):
            joints = slice(6 + 3 * leg, 9 + 3 * leg)
            mujoco.mj_jacGeom(judge.model, judge.data, expected, None, 1 + leg)
            np.testing.assert_allclose(
                foot_jacobians(pose, robot)[leg], expected[:, joints].T, atol=1e-12
            )
            for link, jacobians in zip(links, found, strict=True):
                body = judge.model.body(link.name).id
                mujoco.mj_jacBodyCom(judge.model, judge.data, expected, None, body)
                np.testing.assert_allclose(jacobians[row, leg], expected[:, joints].T, atol=1e-12)


def test_joint_angles_invert_foot_positions():
    for pose in np.random.default_rng(0).uniform(
        [-0.8, 0.2, -2.0] * 4, [0.8, 1.4, -0.9] * 4, (20, 12)
    ):
        np.testing.assert_allclose(
            joint_angles(foot_positions(pose, go1()), go1()), pose, atol=1e-9
        )


def test_quaternions_agree_with_mujoco():
    left, right = np.random.default_rng(0).normal(size=(2, 4))
    left /= np.linalg.norm(left)
    product, matrix = np.zeros(4), np.zeros(9)
    mujoco.mju_mulQuat(product, left, right)
    mujoco.mju_quat2Mat(matrix, left)
    np.testing.assert_allclose(rotations.multiply(left, right), product)
    np.testing.assert_allclose(rotations.matrix(left).ravel(), matrix)
    np.testing.assert_allclose(rotations.up_in_body(-1.01 * left), matrix[6:])
    np.testing.assert_allclose(rotate(left, right[:3]), matrix.reshape(3, 3) @ right[:3])
    np.testing.assert_allclose(unrotate(left, right[:3]), right[:3] @ matrix.reshape(3, 3))

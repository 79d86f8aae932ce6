"""The trunk's velocity from the joints and the IMU, for a policy that does not estimate it."""

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import foot_jacobians, foot_positions
from soft_locomotion.robot.state import RobotState
from soft_locomotion.util.arrays import Array


def trunk_velocity(state: RobotState, joint_torque: Array, robot: Robot) -> Array:
    """Return (n, 3) m/s in the trunk's frame, if the feet that bear load roll without slipping.

    Args:
        state: the sensors, with a leading axis of n.
        joint_torque: (n, 12) N m, which shows the feet's loads.
        robot: whose legs these are.
    """
    jacobians = foot_jacobians(state.joint_position, robot)
    feet = foot_positions(state.joint_position, robot).reshape(-1, 4, 3)
    up = rotations.up_in_body(state.quaternion)[:, None]
    swing = (state.joint_velocity.reshape(-1, 4, 3, 1) * jacobians).sum(axis=2)
    by_foot = -swing - np.cross(state.angular_velocity[:, None], feet)
    force = np.linalg.solve(jacobians, joint_torque.reshape(-1, 4, 3, 1))[..., 0]
    weight = np.square(np.maximum(-(force * up).sum(axis=2, keepdims=True), 0.0))
    velocity: Array = (weight * by_foot).sum(axis=1) / (weight.sum(axis=1) + 1.0)
    return velocity

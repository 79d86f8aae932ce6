"""The trunk's velocity from the joints and the IMU, for a policy that does not estimate it.

A foot that rolls on the ground without slipping gives the trunk's velocity. The Go1's foot sensors
are not calibrated, so three signs tell which feet do: a high load by the motors' torques, a low
place, and an answer near the last estimate. The constants were fitted to simulated walks of three
imported policies, with noisy sensors, on rigid ground, a mattress and sand.
"""

import math

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import foot_jacobians, foot_positions
from soft_locomotion.robot.state import RobotState
from soft_locomotion.util.arrays import Array

_TIME_CONSTANT = 0.025  # s
_HEIGHT_SCALE = 0.022  # m above the lowest foot
_DISAGREEMENT = 0.2  # m/s, at which a foot counts half
_OWN_WEIGHT = 26.0**2  # the last estimate counts as a foot with that load, N; in flight it stays
_STRAIGHT_LEG = 1e-6 * np.eye(3)  # m^2; keeps the load finite where the torques do not show it


def next_velocity(
    velocity: Array, elapsed: float, state: RobotState, joint_torque: Array, robot: Robot
) -> Array:
    """Return the new estimate, (n, 3) m/s in the trunk's frame.

    Args:
        velocity: the last estimate.
        elapsed: s since then.
        state: the sensors, with a leading axis of n.
        joint_torque: (n, 12) N m.
        robot: whose legs these are.
    """
    jacobians = foot_jacobians(state.joint_position, robot)
    feet = foot_positions(state.joint_position, robot).reshape(-1, 4, 3)
    up, turning = rotations.up_in_body(state.quaternion)[:, None], state.angular_velocity[:, None]
    speed, roll = state.joint_velocity.reshape(-1, 4, 3), state.joint_position[:, 0::3]
    pitching = speed[..., 1] + speed[..., 2]
    spin = turning + np.stack([speed[..., 0], pitching * np.cos(roll), pitching * np.sin(roll)], 2)
    swing = (speed[..., None] * jacobians).sum(axis=2) + rotations.cross(turning, feet)
    by_foot = robot.foot_radius * rotations.cross(spin, up) - swing

    transposed, torque = jacobians.swapaxes(2, 3), joint_torque.reshape(-1, 4, 3, 1)
    force = np.linalg.solve(transposed @ jacobians + _STRAIGHT_LEG, transposed @ torque)[..., 0]
    load, height = np.maximum(-(force * up).sum(axis=2), 0.0), (feet * up).sum(axis=2)
    change = by_foot - velocity[:, None]
    weight = load**2 * np.exp((height.min(axis=1, keepdims=True) - height) / _HEIGHT_SCALE)
    weight /= 1.0 + np.square(change / _DISAGREEMENT).sum(axis=2)
    mean = (weight[..., None] * change).sum(axis=1) / (weight.sum(axis=1)[:, None] + _OWN_WEIGHT)
    return np.asarray(velocity - math.expm1(-elapsed / _TIME_CONSTANT) * mean)

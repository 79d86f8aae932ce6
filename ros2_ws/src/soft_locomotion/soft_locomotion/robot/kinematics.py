"""Foot positions from joint angles and back, in closed form."""

import functools

import numpy as np

from soft_locomotion.robot.description import Robot
from soft_locomotion.util.arrays import Array


@functools.cache
def _geometry(robot: Robot, dtype: np.dtype[np.floating]) -> tuple[Array, Array, float, float]:
    """Return the hip joints (4, 3), the signed hip widths (4,), and the thigh and calf lengths."""
    legs = robot.legs
    hips = np.array([hip.origin for hip, _, _ in legs], dtype)
    widths = np.array([hip.tip[1] for hip, _, _ in legs], dtype)
    return hips, widths, *robot.leg_lengths


def foot_positions(joint_position: Array, robot: Robot) -> Array:
    """Return the feet's centres, (..., 12) m as x, y, z by leg, in the trunk's frame."""
    hips, widths, thigh_length, calf_length = _geometry(robot, joint_position.dtype)
    roll, thigh = joint_position[..., 0::3], joint_position[..., 1::3]
    calf = thigh + joint_position[..., 2::3]
    drop = thigh_length * np.cos(thigh) + calf_length * np.cos(calf)
    sine, cosine = np.sin(roll), np.cos(roll)
    feet = np.empty_like(joint_position)
    feet[..., 0::3] = hips[:, 0] - thigh_length * np.sin(thigh) - calf_length * np.sin(calf)
    feet[..., 1::3] = hips[:, 1] + widths * cosine + drop * sine
    feet[..., 2::3] = hips[:, 2] + widths * sine - drop * cosine
    return feet


def foot_jacobians(joint_position: Array, robot: Robot) -> Array:
    """Return (..., 4 legs, 3 joints, 3) m/rad: each foot's velocity per unit speed of a joint.

    A leg's matrix times the force of its foot on the ground gives its joints' torques.
    """
    feet = np.array([calf.tip for *_, calf in robot.legs])
    return point_jacobians(joint_position, robot, 2, feet)


def point_jacobians(joint_position: Array, robot: Robot, link: int, points: Array) -> Array:
    """Return the same for (4, 3) m `points` in the frames of each leg's `link` (0, 1 or 2)."""
    roll, thigh, knee = (joint_position[..., joint::3] for joint in range(3))
    sine, cosine = np.sin(roll), np.cos(roll)
    jacobians = np.zeros((*roll.shape, 3, 3))
    # From the point inward, (x, y, z) is its place relative to a joint, in the hip link's axes.
    x, y, z = 0.0, 0.0, 0.0
    for joint in range(link, -1, -1):
        offset = points if joint == link else np.array([leg[joint].tip for leg in robot.legs])
        pitch = (0.0, thigh, thigh + knee)[joint]
        ahead, aside, above = offset.T
        pitch_sine, pitch_cosine = np.sin(pitch), np.cos(pitch)
        x = x + ahead * pitch_cosine + above * pitch_sine
        y, z = y + aside, z + above * pitch_cosine - ahead * pitch_sine
        motion = jacobians[..., joint, :].T
        if joint:
            motion[:] = np.transpose(z), (x * sine).T, (-x * cosine).T
        else:
            motion[1:] = (-y * sine - z * cosine).T, (y * cosine - z * sine).T
    return jacobians


def resting_height(joint_position: Array, robot: Robot) -> Array:
    """Return (...,) m, the height of a level trunk when its belly or lowest foot just touches."""
    sole = foot_positions(joint_position, robot)[..., 2::3].min(axis=-1) - robot.foot_radius
    height: Array = -np.minimum(sole, -0.5 * robot.trunk_size[2])
    return height


def joint_angles(feet: Array, robot: Robot) -> Array:
    """Invert `foot_positions` for one robot with its feet below its hips, as near as legs reach."""
    hips, widths, thigh_length, calf_length = _geometry(robot, feet.dtype)
    x, y, z = (feet.reshape(4, 3) - hips).T
    drop = np.sqrt(np.maximum(y * y + z * z - widths * widths, 0.0))
    roll = np.arctan2(y, -z) - np.arctan2(widths, drop)
    return np.stack([roll, *two_link_angles(x, drop, thigh_length, calf_length)], axis=1).ravel()


def two_link_angles(ahead: Array, below: Array, upper: float, lower: float) -> tuple[Array, Array]:
    """Return the thigh's and the knee's rad that put a foot there, in the plane of its leg.

    The place counts from the thigh's joint, and `upper` and `lower` are the links' lengths; all m.
    """
    cosine = (ahead * ahead + below * below - upper**2 - lower**2) / (2 * upper * lower)
    knee = -np.arccos(np.clip(cosine, -1.0, 1.0))
    bend = np.arctan2(lower * np.sin(knee), upper + lower * np.cos(knee))
    return np.arctan2(-ahead, below) - bend, knee

"""Foot positions from joint angles and back, in closed form."""

import functools

import numpy as np

from soft_locomotion.robot.description import go1
from soft_locomotion.util.arrays import Array


@functools.cache
def _geometry(dtype: np.dtype[np.floating]) -> tuple[Array, Array, float, float]:
    """Return the hip joints (4, 3), the signed hip widths (4,), and the thigh and calf lengths."""
    legs = go1().legs
    hips = np.array([hip.origin for hip, _, _ in legs], dtype)
    widths = np.array([hip.tip[1] for hip, _, _ in legs], dtype)
    return hips, widths, *go1().leg_lengths


def foot_positions(joint_position: Array) -> Array:
    """Return the feet's centres, (..., 12) m as x, y, z by leg, in the trunk's frame."""
    hips, widths, thigh_length, calf_length = _geometry(joint_position.dtype)
    roll, thigh = joint_position[..., 0::3], joint_position[..., 1::3]
    calf = thigh + joint_position[..., 2::3]
    drop = thigh_length * np.cos(thigh) + calf_length * np.cos(calf)
    sine, cosine = np.sin(roll), np.cos(roll)
    feet = np.empty_like(joint_position)
    feet[..., 0::3] = hips[:, 0] - thigh_length * np.sin(thigh) - calf_length * np.sin(calf)
    feet[..., 1::3] = hips[:, 1] + widths * cosine + drop * sine
    feet[..., 2::3] = hips[:, 2] + widths * sine - drop * cosine
    return feet


def joint_angles(feet: Array) -> Array:
    """Invert `foot_positions` for one robot with its feet below its hips, as near as legs reach."""
    hips, widths, thigh_length, calf_length = _geometry(feet.dtype)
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

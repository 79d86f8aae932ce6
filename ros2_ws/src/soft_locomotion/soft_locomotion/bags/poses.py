"""Rotations for whole runs, and velocities from motion capture's poses."""

import numpy as np

from soft_locomotion.arrays import Array
from soft_locomotion.bags.run import SAME_TIME, interpolated
from soft_locomotion.robot import rotations
from soft_locomotion.robot.vectors import unrotate

_HALF_WINDOW = 0.02  # s; half a millimetre of noise then costs under 2 cm/s


def attitude_at(times: Array, quaternion: Array, wanted: Array) -> Array:
    """Return (len(wanted), 4) unit quaternions between those of a run."""
    flips = np.einsum("ni,ni->n", quaternion[1:], quaternion[:-1]) < 0.0
    signs = np.cumprod(np.r_[1.0, np.where(flips, -1.0, 1.0)])
    between = interpolated(times, quaternion * signs[:, None], wanted)
    unit: Array = between / np.linalg.norm(between, axis=1, keepdims=True)
    return unit


def velocities(time: Array, position: Array, quaternion: Array) -> tuple[Array, Array]:
    """Return linear and angular velocity in the body's frame, by central differences."""
    rows, last = np.arange(len(time)), len(time) - 1
    before = np.searchsorted(time, time - _HALF_WINDOW - SAME_TIME)
    after = np.searchsorted(time, time + _HALF_WINDOW + SAME_TIME) - 1
    before = np.maximum(np.minimum(before, rows - 1), 0)
    after = np.minimum(np.maximum(after, rows + 1), last)
    span = (time[after] - time[before])[:, None]
    turn = rotations.multiply(_inverse(quaternion[before]), quaternion[after])
    turn *= np.where(turn[:, :1] < 0.0, -1.0, 1.0)
    sine = np.maximum(np.linalg.norm(turn[:, 1:], axis=1, keepdims=True), 1e-12)
    angular = 2.0 * np.arctan2(sine, turn[:, :1]) * turn[:, 1:] / sine / span
    # The chord belongs to the middle of its window, which at the ends and at gaps is not the row.
    middle = attitude_at(time, quaternion, 0.5 * (time[before] + time[after]))
    return unrotate(middle, (position[after] - position[before]) / span), angular


def _inverse(quaternion: Array) -> Array:
    inverse: Array = quaternion * (1.0, -1.0, -1.0, -1.0)
    return inverse

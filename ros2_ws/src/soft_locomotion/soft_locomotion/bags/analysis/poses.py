"""Rotations for whole runs, and velocities from motion capture's poses."""

import numpy as np

from soft_locomotion.bags.analysis.run import SAME_TIME, interpolated
from soft_locomotion.evaluation.metrics import FALL_TILT
from soft_locomotion.robot import rotations
from soft_locomotion.robot.vectors import unrotate
from soft_locomotion.util.arrays import Array

_HALF_WINDOW = 0.02  # s; half a millimetre of noise then costs under 2 cm/s


def is_rotation(quaternion: Array) -> Array:
    """Return which of (n, 4) quaternions have about unit length."""
    whole: Array = np.abs(np.square(quaternion).sum(axis=1) - 1.0) < 0.1
    return whole


def is_upright(up: Array) -> Array:
    """Return whether (..., 3) verticals in the trunk's frame are short of a fall."""
    upright: Array = up[..., 2] > np.cos(FALL_TILT)
    return upright


def attitude_at(times: Array, quaternion: Array, wanted: Array) -> Array:
    """Return (len(wanted), 4) unit quaternions between those of a run."""
    flips = np.einsum("ni,ni->n", quaternion[1:], quaternion[:-1]) < 0.0
    signs = np.cumprod(np.r_[1.0, np.where(flips, -1.0, 1.0)])
    between = interpolated(times, quaternion * signs[:, None], wanted)
    unit: Array = between / np.linalg.norm(between, axis=1, keepdims=True)
    return unit


def window(time: Array) -> tuple[Array, Array]:
    """Return for each row the two rows between which it is differenced."""
    rows, last = np.arange(len(time)), len(time) - 1
    before = np.searchsorted(time, time - _HALF_WINDOW - SAME_TIME)
    after = np.searchsorted(time, time + _HALF_WINDOW + SAME_TIME) - 1
    before = np.maximum(np.minimum(before, rows - 1), 0)
    return before, np.minimum(np.maximum(after, rows + 1), last)


def velocities(time: Array, position: Array, quaternion: Array) -> tuple[Array, Array]:
    """Return linear and angular velocity in the body's frame, by central differences."""
    before, after = window(time)
    span = (time[after] - time[before])[:, None]
    turn = rotations.multiply(inverse(quaternion[before]), quaternion[after])
    turn *= np.where(turn[:, :1] < 0.0, -1.0, 1.0)
    sine = np.maximum(np.linalg.norm(turn[:, 1:], axis=1, keepdims=True), 1e-12)
    angular = 2.0 * np.arctan2(sine, turn[:, :1]) * turn[:, 1:] / sine / span
    # The chord belongs to the middle of its window, which at the ends and at gaps is not the row.
    middle = attitude_at(time, quaternion, 0.5 * (time[before] + time[after]))
    return unrotate(middle, (position[after] - position[before]) / span), angular


def inverse(quaternion: Array) -> Array:
    """Return the (..., 4) rotations that undo the given ones."""
    undone: Array = quaternion * (1.0, -1.0, -1.0, -1.0)
    return undone


def onto_z(direction: Array) -> Array:
    """Return the (4,) shortest rotation that turns a (3,) unit vector to +z."""
    x, y, z = direction
    turn = np.array([1.0 + z, y, -x, 0.0]) if z > 1e-6 - 1.0 else np.array([0.0, 1.0, 0.0, 0.0])
    unit: Array = turn / np.linalg.norm(turn)
    return unit


def smoothed(time: Array, values: Array, seconds: float) -> Array:
    """Return the mean of (n, k) `values` over `seconds` around each row."""
    first, last = (np.searchsorted(time, time + side * seconds) for side in (-0.5, 0.5))
    sums = np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0)])
    means: Array = (sums[last] - sums[first]) / (last - first)[:, None]
    return means

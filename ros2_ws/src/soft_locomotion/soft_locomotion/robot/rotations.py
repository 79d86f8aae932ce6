"""Quaternions (w first) and vectors. Components lie along the last axis; others are robots."""

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.util.arrays import Array

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def about_axis(axis: int, angle: ArrayLike) -> Array:
    """Return the (..., 4) rotation by `angle`, rad, about x, y or z (0, 1 or 2)."""
    half = 0.5 * np.asarray(angle, dtype=float)
    quaternion = np.zeros((*half.shape, 4))
    quaternion[..., 0] = np.cos(half)
    quaternion[..., 1 + axis] = np.sin(half)
    return quaternion


def multiply(left: Array, right: Array) -> Array:
    """Return the rotation that applies `right`, then `left`."""
    w, x, y, z = left.T
    a, b, c, d = right.T
    return np.array(
        [
            w * a - x * b - y * c - z * d,
            w * b + x * a + y * d - z * c,
            w * c - x * d + y * a + z * b,
            w * d + x * c - y * b + z * a,
        ]
    ).T


def matrix(quaternion: Array) -> Array:
    """Return the (3, 3) matrix of a unit quaternion; or (3, 3, n) of (4, n), components first."""
    w, x, y, z = quaternion
    return np.array(
        [
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - w * z), 2.0 * (x * z + w * y)],
            [2.0 * (x * y + w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - w * x)],
            [2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y)],
        ]
    )


def up_in_body(quaternion: Array) -> Array:
    """Return the world's z axis in the body's frame, (..., 3); heading and norm do not matter."""
    # For one robot, plain floats are several times faster than NumPy's.
    w, x, y, z = quaternion.ravel().tolist() if quaternion.size == 4 else quaternion.T
    scale = np.divide(2.0, w * w + x * x + y * y + z * z)
    up = [scale * (x * z - w * y), scale * (y * z + w * x), 1.0 - scale * (x * x + y * y)]
    return np.array(up).T.reshape(*quaternion.shape[:-1], 3)


def cross(left: Array, right: Array) -> Array:
    """Return the (..., 3) cross products, without the overhead of `np.cross`."""
    product: Array = left.take(_NEXT, -1) * right.take(_LAST, -1)
    product -= left.take(_LAST, -1) * right.take(_NEXT, -1)
    return product


def rotate(quaternion: Array, vector: Array) -> Array:
    """Return the (..., 3) vectors turned by the (..., 4) unit quaternions."""
    axis = quaternion[..., 1:]
    twice = 2.0 * cross(axis, vector)
    turned: Array = vector + quaternion[..., :1] * twice + cross(axis, twice)
    return turned


def unrotate(quaternion: Array, vector: Array) -> Array:
    """Undo `rotate`."""
    return rotate(quaternion * (1.0, -1.0, -1.0, -1.0), vector)

"""Products of many small vectors, without the overhead of NumPy's general routines."""

import numpy as np

from soft_locomotion.util.arrays import Array

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def cross(left: Array, right: Array) -> Array:
    """Return the (..., 3) cross products."""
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

"""Spatial algebra (Featherstone, Rigid Body Dynamics Algorithms) on arrays of lanes.

A spatial vector is (6,): its angular part, then its linear part, about the trunk's origin.
"""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.rotations import cross
from soft_locomotion.util.arrays import Array, Numeric

_NEXT, _LAST = [1, 2, 0], [2, 0, 1]


def axis_rotation(axis: int, angle: Numeric) -> Array:
    """Return the (3, 3) rotation by `angle` about x, y or z."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    rotation = np.eye(3).astype(object)
    rotation[first, first] = rotation[second, second] = np.cos(angle)
    rotation[second, first] = np.sin(angle)
    rotation[first, second] = -rotation[second, first]
    return rotation


def point_velocity(motion: Array, point: Array) -> Array:
    """Return the (3,) velocity at `point` of a body with that spatial velocity."""
    return _plus_cross(motion[3:], motion[:3], point)


def point_acceleration(spin: Array, spin_up: Array, arm: Array) -> Array:
    """Return the (3,) m/s2 of a point relative to a body's origin, at (3,) rad/s and rad/s2."""
    return _plus_cross(cross(spin_up, arm), spin, cross(spin, arm))


def _plus_cross(vector: Array, left: Array, right: Array) -> Array:
    """Add a cross product. In this order it takes only fused multiply-adds."""
    result: Array = vector + left[_NEXT] * right[_LAST] - left[_LAST] * right[_NEXT]
    return result


@dataclass(frozen=True)
class Inertia:
    """A rigid body's inertia about the origin."""

    mass: Numeric  # kg
    first_moment: Array  # (3,) kg m
    rotational: Array  # (3, 3) kg m2

    @classmethod
    def of_body(cls, mass: Numeric, centre: Array, about_centre: Array) -> "Inertia":
        """Return the inertia of a body with its centre of mass at `centre`."""
        moment = centre * mass
        return cls(mass, moment, _off_axis(about_centre, moment, centre))

    def __add__(self, other: "Inertia") -> "Inertia":
        return Inertia(
            self.mass + other.mass,
            self.first_moment + other.first_moment,
            self.rotational + other.rotational,
        )

    def __matmul__(self, motion: Array) -> Array:
        angular = _plus_cross(self.rotational @ motion[:3], self.first_moment, motion[3:])
        linear = _plus_cross(motion[3:] * self.mass, motion[:3], self.first_moment)
        return np.concatenate([angular, linear])

    def force(self, spin: Array, spin_up: Array, acceleration: Array) -> Array:
        """Return the (6,) force under which it has those (3,) rad/s, rad/s2 and origin's m/s2."""
        torque = _plus_cross(self.rotational @ spin_up, spin, self.rotational @ spin)
        linear = point_acceleration(spin, spin_up, self.first_moment) + acceleration * self.mass
        return np.concatenate([_plus_cross(torque, self.first_moment, acceleration), linear])

    def matrix(self) -> Array:
        """Return the (6, 6) form."""
        return np.array([self @ unit for unit in np.eye(6)])


@dataclass(frozen=True)
class Frame:
    """A frame that is at rest in an outer one."""

    origin: Array  # (3,) m
    rotation: Array  # (3, 3) to the outer frame

    def inner_motion(self, motion: Array) -> Array:
        """Return the outer frame's spatial velocity in this one."""
        linear = point_velocity(motion, self.origin)
        return np.concatenate([motion[:3] @ self.rotation, linear @ self.rotation])

    def outer_point(self, point: Array) -> Array:
        """Return a (3,) point of this frame in the outer one."""
        outer: Array = self.origin + self.rotation @ point
        return outer

    def outer_motion(self, motion: Array) -> Array:
        """Likewise, a spatial velocity."""
        angular = self.rotation @ motion[:3]
        return np.concatenate(
            [angular, _plus_cross(self.rotation @ motion[3:], self.origin, angular)]
        )

    def outer_force(self, force: Array) -> Array:
        """Likewise, a spatial force or momentum."""
        linear = self.rotation @ force[3:]
        return np.concatenate([_plus_cross(self.rotation @ force[:3], self.origin, linear), linear])

    def outer_inertia(self, body: Inertia) -> Inertia:
        """Likewise, an inertia."""
        turned, origin = self.rotation @ body.first_moment, self.origin
        moment = turned + origin * body.mass
        rotational = _off_axis(self.rotation @ body.rotational @ self.rotation.T, turned, origin)
        return Inertia(body.mass, moment, _off_axis(rotational, origin, moment))


def _off_axis(inertia: Array, moment: Array, arm: Array) -> Array:
    """Add the term of the parallel-axis theorem. The lower triangle is a copy of the upper."""
    result = np.empty((3, 3), object)
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        row, column = sorted((i, j))
        result[i, i] = inertia[i, i] + moment[j] * arm[j] + moment[k] * arm[k]
        result[i, j] = result[j, i] = inertia[row, column] - moment[row] * arm[column]
    return result


class Cholesky:
    """The factor L of a small symmetric positive definite matrix L L^T.

    It is kept as a triangle with ones on its diagonal, and a scale for each column. Then no step
    of a solution has to wait for a square root or a scaling.
    """

    def __init__(self, matrix: Array) -> None:
        """Factor `matrix`, of which only the upper triangle is read."""
        rest, size = matrix.astype(object), len(matrix)
        self._unit, self._scales = np.zeros((size, size), object), np.zeros(size, object)
        for column in range(size):
            reciprocal = 1.0 / rest[column, column]
            for row in range(column + 1, size):
                self._unit[row, column] = share = rest[column, row] * reciprocal
                rest[row, row:] -= rest[column, row:] * share
            self._scales[column] = np.sqrt(reciprocal)

    def solve_lower(self, right: Array) -> Array:
        """Return L^-1 `right`, for a vector or a matrix."""
        rest = right.astype(object)
        for column, scale in enumerate(self._scales):
            for row in range(column + 1, len(rest)):
                rest[row] = rest[row] - rest[column] * self._unit[row, column]
            rest[column] = rest[column] * scale
        return rest

    def solve_upper(self, right: Array) -> Array:
        """Return L^-T `right`, for a vector."""
        rest: Array = right * self._scales
        for row in reversed(range(len(rest))):
            rest[:row] -= self._unit[row, :row] * rest[row]
        return rest

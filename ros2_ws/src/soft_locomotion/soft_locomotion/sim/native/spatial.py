"""Spatial algebra (Featherstone, Rigid Body Dynamics Algorithms) on arrays of lanes.

A spatial vector is (6,): its angular part, then its linear part, about the trunk's origin.
"""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.rotations import cross
from soft_locomotion.util.arrays import Array, Numeric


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
    velocity: Array = motion[3:] + cross(motion[:3], point)
    return velocity


def cross_motion(velocity: Array, motion: Array) -> Array:
    """Return the rate of change of a `motion` vector carried along at `velocity`."""
    linear = cross(velocity[:3], motion[3:]) + cross(velocity[3:], motion[:3])
    return np.concatenate([cross(velocity[:3], motion[:3]), linear])


def cross_force(velocity: Array, force: Array) -> Array:
    """Return the rate of change of a `force` vector carried along at `velocity`."""
    angular = cross(velocity[:3], force[:3]) + cross(velocity[3:], force[3:])
    return np.concatenate([angular, cross(velocity[:3], force[3:])])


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
        rotational = about_centre + np.eye(3) * (moment @ centre) - np.outer(moment, centre)
        # Sharing the mirrored entries lets the compiler drop the work on the lower ones.
        for row, column in ((1, 0), (2, 0), (2, 1)):
            rotational[row, column] = rotational[column, row]
        return cls(mass, moment, rotational)

    def __add__(self, other: "Inertia") -> "Inertia":
        return Inertia(
            self.mass + other.mass,
            self.first_moment + other.first_moment,
            self.rotational + other.rotational,
        )

    def __matmul__(self, motion: Array) -> Array:
        angular = self.rotational @ motion[:3] + cross(self.first_moment, motion[3:])
        linear = motion[3:] * self.mass - cross(self.first_moment, motion[:3])
        return np.concatenate([angular, linear])

    def matrix(self) -> Array:
        """Return the (6, 6) form."""
        return np.array([self @ unit for unit in np.eye(6)])


class Cholesky:
    """The factor L of a small symmetric positive definite matrix L L^T."""

    def __init__(self, matrix: Array) -> None:
        """Factor `matrix`, of which only the upper triangle is read."""
        self._size = len(matrix)
        self._lower = np.zeros(matrix.shape).astype(object)
        self._reciprocal: list[Numeric] = []
        for column in range(self._size):
            known = self._lower[column]
            remainders = [
                matrix[column, row] - self._lower[row] @ known for row in range(column, self._size)
            ]
            self._reciprocal.append(1.0 / np.sqrt(remainders[0]))
            for row, remainder in enumerate(remainders[1:], column + 1):
                self._lower[row, column] = remainder * self._reciprocal[column]

    def solve_lower(self, right: Array) -> Array:
        """Return L^-1 `right`, for a vector or a matrix."""
        solution = np.zeros(right.shape).astype(object)
        for row in range(self._size):
            solution[row] = (right[row] - self._lower[row] @ solution) * self._reciprocal[row]
        return solution

    def solve_upper(self, right: Array) -> Array:
        """Return L^-T `right`."""
        solution = np.zeros(right.shape).astype(object)
        for row in reversed(range(self._size)):
            solution[row] = (right[row] - self._lower[:, row] @ solution) * self._reciprocal[row]
        return solution

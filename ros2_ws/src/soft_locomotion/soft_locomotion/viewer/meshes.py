"""Smooth triangle meshes from a few cross sections."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.util.arrays import Array

_AROUND = 24


@dataclass(frozen=True)
class Mesh:
    """Vertices (n, 3) m, and faces (m, 3) that run anticlockwise seen from outside."""

    vertices: Array
    faces: Array

    def moved(self, offset: ArrayLike) -> "Mesh":
        """Return a copy at another place."""
        return Mesh(self.vertices + offset, self.faces)

    def mirrored(self, axis: int) -> "Mesh":
        """Return the mirror image along x, y or z."""
        return Mesh(self.vertices * (1.0 - 2.0 * np.eye(3)[axis]), self.faces[:, ::-1])


def join(meshes: Sequence[Mesh]) -> Mesh:
    """Return several meshes as one."""
    firsts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + first for mesh, first in zip(meshes, firsts, strict=True)]),
    )


def grid_faces(index: Array) -> Array:
    """Return (rows - 1, columns - 1, 2, 3): two triangles for each cell of a grid of vertices."""
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return np.stack([np.stack([a, b, c], -1), np.stack([a, c, d], -1)], -2)


def loft(axis: int, sections: ArrayLike, squareness: float = 2.0, bevel: float = 0.004) -> Mesh:
    """Return a closed body through cross sections that follow each other along an axis.

    Args:
        axis: 0, 1 or 2. The sections lie in the next axis, u, and the one after that, v.
        sections: rows of place along the axis, rising; centre u and v; half size in u and v. All m.
        squareness: 2 for ellipses, more for rectangles with ever tighter corners.
        bevel: m by which the two ends are rounded off.
    """
    rows = np.array(sections, float)
    rows = np.vstack([_cap(rows[0], -1, bevel)[::-1], rows[1:-1], _cap(rows[-1], 1, bevel)])
    angle = np.linspace(0.0, 2.0 * math.pi, _AROUND, endpoint=False)
    circle = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    outline = np.sign(circle) * np.abs(circle) ** (2.0 / squareness)
    points = np.empty((len(rows), _AROUND, 3))
    points[..., 0] = rows[:, :1]
    points[..., 1:] = rows[:, None, 1:3] + rows[:, None, 3:5] * outline
    index = np.arange(len(rows) * _AROUND).reshape(-1, _AROUND)
    faces = grid_faces(np.hstack([index, index[:, :1]]).T)
    return Mesh(np.roll(points, axis, axis=2).reshape(-1, 3), faces.reshape(-1, 3))


def cylinder(axis: int, start: float, end: float, radius: float, bevel: float = 0.004) -> Mesh:
    """Return a cylinder around an axis, between two places on it."""
    rows = [(place, 0.0, 0.0, radius, radius) for place in sorted((start, end))]
    return loft(axis, rows, bevel=bevel)


def ball(radius: float) -> Mesh:
    """Return a sphere around the origin."""
    return cylinder(2, -radius, radius, radius, bevel=radius)


def _cap(section: Array, outward: int, bevel: float) -> Array:
    """Return the sections that close an end: a quarter round, then a flat face."""
    turn = np.linspace(0.0, math.pi / 2, 5)
    rows = np.tile(section, (len(turn) + 2, 1))
    rows[:-2, 0] -= outward * bevel * (1.0 - np.sin(turn))
    rows[:-2, 3:] -= bevel * (1.0 - np.cos(turn))[:, None]
    rows[-2, 3:], rows[-1, 3:] = 0.9 * rows[-3, 3:], 0.0
    return rows

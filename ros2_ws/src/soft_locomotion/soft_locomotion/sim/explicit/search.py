"""Which parts of which robots are near the floor or a block."""

from collections.abc import Sequence

import numpy as np

from soft_locomotion.ground import geometry
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot.description import Shape
from soft_locomotion.util.arrays import Array

FLOOR = -1  # in place of a block's index
# A contact is a row: its robot, the spheres at both ends of its shape, and what it may touch.
ROBOT, START, END, THING = range(4)

_SHARES = np.linspace(0.0, 1.0, 13)  # of the way along a capsule, where it meets an uneven floor
_CREST_REACH = 0.015  # m


def near_floor(centres: Array, reach: Array, terrain: Terrain | None) -> Array:
    """Return which of the (n, spheres, 3) m `centres` are within (n, spheres) m of the floor."""
    gap = centres[..., 2]
    if terrain is not None and not terrain.is_level:
        height, normal = terrain.surface(centres[..., 0], centres[..., 1])
        gap = (gap - height) * normal[2]
    near: Array = gap < reach
    return near


def floor_contacts(near: Array) -> Array:
    """Return the (m, 4) contacts of the spheres that are `near` the floor, (n, spheres)."""
    robots, spheres = np.nonzero(near)
    return np.column_stack([robots, spheres, spheres, np.full_like(robots, FLOOR)])


def crest_contacts(centres: Array, capsules: Sequence[Shape], terrain: Terrain) -> Array:
    """Return the (m, 4) contacts of the capsules that may come to lie on a crest of the floor."""
    ends = np.array([capsule.ends for capsule in capsules], int).reshape(-1, 2)
    radii = np.array([capsule.radius for capsule in capsules])
    depth, *_ = deepest_on_crest(terrain, centres[:, ends[:, 0]], centres[:, ends[:, 1]], radii)
    robots, capsule = np.nonzero(depth > -_CREST_REACH)
    return np.column_stack([robots, ends[capsule], np.full_like(robots, FLOOR)])


def deepest_on_crest(
    terrain: Terrain, starts: Array, ends: Array, radii: Array
) -> tuple[Array, Array, Array]:
    """Return capsules' `depth_between_ends` and whole depth, and the share of the way there."""
    points = starts + np.multiply.outer(_SHARES, ends - starts)
    height, normal = terrain.surface(points[..., 0], points[..., 1])
    first, *between, last = radii - geometry.from_floor(points[..., 2] - height, normal, radii)
    depth = geometry.depth_between_ends(sunk := np.max(between, axis=0), first, last)
    return np.asarray(depth), sunk, _SHARES[1 + np.argmax(between, axis=0)]


def block_contacts(
    centres: Array, reach: Array, capsules: Sequence[Shape], terrain: Terrain
) -> Array:
    """Return the (m, 4) contacts with blocks: those of spheres, and then those of capsules."""
    grid = terrain.block_grid
    blocks = grid.near(centres[..., 0], centres[..., 1])
    distance, _ = geometry.from_point(grid.boxes(blocks), np.moveaxis(centres, -1, 0))
    slot, robots, spheres = np.nonzero(distance < reach)
    found = np.column_stack([robots, spheres, spheres, blocks[slot, robots, spheres]])

    ends = np.array([capsule.ends for capsule in capsules], int).reshape(-1, 2)
    blocks = grid.near(*np.moveaxis(centres[:, ends, :2].mean(axis=2), -1, 0))
    slot, robots, capsule = np.nonzero(blocks >= 0)
    rows = np.column_stack([robots, ends[capsule], blocks[slot, robots, capsule]])
    box = grid.boxes(rows[:, THING])
    start, end = (centres[robots, rows[:, column]].T for column in (START, END))
    # Over one face, a capsule is deepest at an end, where its sphere has the contact.
    turn = geometry.from_point(box, start)[1] - geometry.from_point(box, end)[1]
    close = geometry.from_segment(box, start, end, 2)[0] < reach[robots, rows[:, END]]
    return np.vstack([found, rows[close & (np.abs(turn).max(axis=0) > 1e-6)]])

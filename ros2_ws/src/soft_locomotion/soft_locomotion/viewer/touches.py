"""Where the robot touches the ground or itself.

This follows from the pose and the ground's shape alone, so it is known for a recorded run too.
"""

from typing import NamedTuple

import numpy as np

from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import collision
from soft_locomotion.robot.description import Robot
from soft_locomotion.util.arrays import Array

_FEET = 4
_NEAR = 0.001  # m of gap that still counts as a touch


class Touch(NamedTuple):
    """A part of the robot that is on or in something."""

    name: str
    place: Array  # (3,) m, the part's deepest point
    normal: Array  # (3,), out of what it touches
    depth: float  # m; negative while there is a gap
    radius: float  # m, of the part
    shapes: tuple[int, ...]  # indices into `Robot.shapes`: the part's, and any that it touches
    load: float | None = None  # N along the normal, if known


def on_ground(centres: Array, robot: Robot, terrain: Terrain) -> tuple[list[Touch], list[Touch]]:
    """Return the four feet, and the other parts that touch, for (spheres, 3) m in its frame."""
    beads, radii = collision.beads(centres, robot)
    distance, normal = terrain.distance(beads.T)
    depth, places = radii - distance, beads - (radii * normal).T
    rows = {sphere.name: row for row, sphere in enumerate(robot.spheres)}
    along = np.arange(len(rows), len(beads)).reshape(len(robot.capsules), -1)
    for capsule, own in zip(robot.capsules, along, strict=True):
        if depth[own].max() > depth[own[[0, -1]]].max() + _NEAR:  # otherwise an end stands for it
            rows[capsule.name] = own[depth[own].argmax()]
    shapes = _shapes_by_name(robot)
    touches = [
        Touch(name, places[i], normal[:, i], depth[i], radii[i], (shapes[name],))
        for name, i in rows.items()
    ]
    return touches[:_FEET], [touch for touch in touches[_FEET:] if touch.depth > -_NEAR]


def on_itself(centres: Array, robot: Robot) -> list[Touch]:
    """Return one touch for each two parts that meet, in the frame of (spheres, 3) m."""
    pairs = np.array(collision.pairs_that_can_meet(robot))
    ends = np.array([shape.ends for shape in robot.shapes])[pairs].reshape(-1, 4)
    radii = np.array([shape.radius for shape in robot.shapes])[pairs]
    a, b, c, d = centres[ends].transpose(1, 2, 0)
    share, other_share = collision.closest_shares(a, b, c, d)
    nearest = a + (b - a) * share
    apart = nearest - c - (d - c) * other_share
    distance = np.linalg.norm(apart, axis=0) + 1e-9
    depth, touches = radii.sum(axis=1) - distance, []
    for row in np.flatnonzero(depth > -_NEAR):
        name = " on ".join(robot.shapes[index].name for index in pairs[row])
        normal, radius = apart[:, row] / distance[row], radii[row, 0]
        place = nearest[:, row] - radius * normal
        touches.append(Touch(name, place, normal, depth[row], radius, tuple(pairs[row])))
    return touches


def with_loads(touches: list[Touch], shape_load: Array) -> list[Touch]:
    """Return the touches with their share of (shapes,) N.

    A simulator gives one load for a shape. Where that touches twice, the deeper place gets more.
    """
    weights = np.zeros((len(touches), len(shape_load)))
    for row, touch in zip(weights, touches, strict=True):
        row[list(touch.shapes)] = max(touch.depth, 0.0) + 0.1 * _NEAR
    shares = weights * shape_load / np.maximum(weights.sum(axis=0), 1e-9)
    return [
        touch._replace(load=float(row[list(touch.shapes)].min()))
        for row, touch in zip(shares, touches, strict=True)
    ]


def _shapes_by_name(robot: Robot) -> dict[str, int]:
    """Return each shape's index, and for each sphere that of the thickest shape that ends in it."""
    shapes = sorted(enumerate(robot.shapes), key=lambda item: item[1].radius)
    ends = {robot.spheres[end].name: index for index, shape in shapes for end in shape.ends}
    return ends | {shape.name: index for index, shape in shapes}

"""Signed distances from a block, with their normals.

The native engine compiles these very lines, so they are plain arithmetic, as a law's are. Vectors
are (3, ...) in the ground's frame. A distance is in m, and negative inside. A normal is a unit
vector that points the shortest way out. For a sphere or a capsule, take off its radius.
"""

from typing import NamedTuple

import numpy as np

from soft_locomotion.util.arrays import Array, Numeric

_TINY = 1e-9


class Box(NamedTuple):
    """An upright box with rounded edges. Each field is one number, or one for each point.

    It stands on something, so it has no underside: its sides go on downwards, and it never pushes
    a point out through its bottom.
    """

    x: Numeric  # m, of its middle
    y: Numeric
    top: Numeric  # m above the plane
    cos_yaw: Numeric
    sin_yaw: Numeric
    half_length: Numeric  # m
    half_width: Numeric
    edge_radius: Numeric  # m


def from_point(box: Box, point: Array) -> tuple[Numeric, Array]:
    """Return the distance of `point` from the box, and the normal."""
    distance, normal = _in_own_axes(box, to_own_axes(box, point))
    return distance, _to_ground_axes(box, normal)


def from_segment(
    box: Box, start: Array, end: Array, halvings: int = 5
) -> tuple[Numeric, Array, Numeric]:
    """Return the distance and normal at a segment's deepest point, and its share of the way.

    A box is convex, so the distance along a line has one minimum, which bisection brackets. Where
    the segment lies across an edge, the normal is at right angles to both.
    """
    first = to_own_axes(box, start)
    along = to_own_axes(box, end) - first

    def probe(share: Numeric) -> Array:
        distance, normal = _in_own_axes(box, first + along * share)
        return np.array([share + 0.0 * distance, distance, (normal * along).sum(axis=0), *normal])

    low, high = probe(0.0), probe(1.0)
    for _ in range(halvings):
        middle = probe(0.5 * (low[0] + high[0]))
        falling = middle[2] < 0.0
        low, high = np.where(falling, middle, low), np.where(falling, high, middle)
    # The two are mixed so that the slope is zero. If it has one sign throughout, that is an end.
    fall, rise = np.maximum(-low[2], 0.0), np.maximum(high[2], 0.0)
    share, distance, _, *normal = low + (high - low) * (fall / (fall + rise + _TINY))
    # Between them the distance is close to a parabola, which sags below their chord.
    distance = distance - 0.5 * (high[0] - low[0]) * fall * rise / (fall + rise + _TINY)
    scale = 1.0 / np.sqrt(sum(part * part for part in normal) + _TINY)
    return distance, _to_ground_axes(box, np.array(normal) * scale), share


def from_floor(above: Numeric, normal: Array, radius: Numeric) -> Numeric:
    """Return the distance from the floor of a sphere's centre, which is `above` m over it.

    Up to 45 degrees, the floor is taken for its tangent plane. A steeper part is usually a short
    step, and its plane would hit spheres that pass far above it.
    """
    cosine: Numeric = normal[2]
    distance: Numeric = above * cosine + radius * np.maximum(1.0 - 2.0**0.5 * cosine, 0.0)
    return distance


def depth_between_ends(deepest: Numeric, at_start: Numeric, at_end: Numeric) -> Numeric:
    """Return the depth, m, that a capsule's contact between its ends is given.

    The spheres at its ends have contacts of their own, so only what is deeper than both counts.
    All three depths are of the capsule's own surface.
    """
    return deepest - np.maximum(np.maximum(at_start, at_end), 0.0)


def uncounted_depth(sunk: Numeric, depth: Numeric, before: Numeric) -> Numeric:
    """Return the m of a capsule's whole depth, `sunk`, that do not load its spring.

    That is at least what its `depth_between_ends` leaves out. But that depth also grows when an end
    rises, and a spring that followed it would be loaded for free. So what was left out `before`
    stays so, until the capsule itself rises out of it.
    """
    return np.maximum(sunk - depth, np.minimum(before, np.maximum(sunk, 0.0)))


def top_height(box: Box, x: Numeric, y: Numeric) -> Numeric:
    """Return the m above the plane of the box's surface over a place; -inf beside the box."""
    along, across, _ = to_own_axes(box, np.array([x, y, 0.0 * x]))
    over_x = np.maximum(np.abs(along) - box.half_length + box.edge_radius, 0.0)
    over_y = np.maximum(np.abs(across) - box.half_width + box.edge_radius, 0.0)
    squared = box.edge_radius**2 - over_x**2 - over_y**2
    height = box.top - box.edge_radius + np.sqrt(np.maximum(squared, 0.0))
    return np.where(squared >= 0.0, height, -np.inf)


def to_own_axes(box: Box, point: Array) -> Array:
    """Return `point` along the box's length, width and height, from the middle of its top."""
    x, y = point[0] - box.x, point[1] - box.y
    along, across = box.cos_yaw * x + box.sin_yaw * y, box.cos_yaw * y - box.sin_yaw * x
    return np.array([along, across, point[2] - box.top])


def _to_ground_axes(box: Box, vector: Array) -> Array:
    x, y, z = vector
    return np.array([box.cos_yaw * x - box.sin_yaw * y, box.sin_yaw * x + box.cos_yaw * y, z])


def _in_own_axes(box: Box, point: Array) -> tuple[Numeric, Array]:
    """The rounded box is all that lies within `edge_radius` of a smaller, sharp one."""
    beyond = (
        np.abs(point[0]) - (box.half_length - box.edge_radius),
        np.abs(point[1]) - (box.half_width - box.edge_radius),
        point[2] + box.edge_radius,
    )
    inside = np.minimum(np.maximum(np.maximum(beyond[0], beyond[1]), beyond[2]), 0.0)
    # A point inside the sharp box is moved to just outside its nearest face.
    x, y, z = (np.maximum(part - inside + _TINY, 0.0) for part in beyond)
    outside = np.sqrt(x * x + y * y + z * z)
    normal = np.array([np.where(point[0] < 0.0, -x, x), np.where(point[1] < 0.0, -y, y), z])
    return outside + inside - box.edge_radius, normal * (1.0 / outside)

"""Finding where a robot's legs touch each other and its trunk.

Limbs and shapes are first compared by their bounding boxes in the trunk's frame. There, the legs of
a walking robot stay apart along x or y.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from soft_locomotion.robot.collision import closest_shares, pairs_that_can_meet
from soft_locomotion.sim.native import table
from soft_locomotion.sim.native.search import (
    Search,
    bounding_radii,
    contact_rows,
    limb_of,
    link_of,
)
from soft_locomotion.sim.native.table import GROUPS, LIMBS
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Traced, greatest, least

_TINY = 1e-12


def search_self(search: Search) -> None:
    """Add the contacts of each two limbs to a search."""
    flow, robot = search.flow, search.now.robot
    shapes = [(*shape.ends, shape.radius, link_of(shape.link)) for shape in robot.shapes]
    limbs = [limb_of(shape.leg) for shape in robot.shapes]
    ordered = [sorted(pair, key=limbs.__getitem__) for pair in pairs_that_can_meet(robot)]
    by_group = [[(a, b) for a, b in ordered if (limbs[a], limbs[b]) == group] for group in GROUPS]
    ranges = list(itertools.pairwise(itertools.accumulate(map(len, by_group), initial=0)))
    pairs = [(a, b, *shapes[a], *shapes[b]) for group in by_group for a, b in group]
    if not pairs:
        return

    boxes, radii = [], bounding_radii(robot)
    for limb in range(LIMBS):
        own = [i for i, sphere in enumerate(robot.spheres) if limb_of(sphere.leg) == limb]
        boxes.append(_bounds(search, own, [radii[index] for index in own], search.margins[limb]))
    meeting = [
        bool(own) and _overlap(boxes[limbs[0]], boxes[limbs[1]])
        for limbs, own in zip(GROUPS, by_group, strict=True)
    ]
    with flow.each(meeting) as group:
        first, end = flow.pick(ranges, group)
        margin = sum(
            map(search.margins.__getitem__, flow.pick([(g[0], g[-1]) for g in GROUPS], group))
        )
        with flow.loop(end, first) as pair:
            _search_pair(search, group, pair + 1.0, flow.pick(pairs, pair), margin)


def _search_pair(search: Search, group: Traced, key: Traced, pair: Array, margin: Traced) -> None:
    """`pair` is both shapes' indices, and then each one's two spheres, radius and link."""
    (*ends, radius, link), (*other_ends, other_radius, other_link) = pair[2:].reshape(2, 4)
    boxes = (
        _bounds(search, ends, [0.0] * 2, radius + other_radius + margin),
        _bounds(search, other_ends, [0.0] * 2, 0.0),
    )
    search.flow.continue_unless(near := _overlap(*boxes))

    a, b, c, d = (search.now.centres[sphere] for sphere in (*ends, *other_ends))
    share, other_share = closest_shares(a, b, c, d)
    on_one, on_other = a + (b - a) * share, c + (d - c) * other_share
    distance = np.sqrt((on_one - on_other) @ (on_one - on_other) + _TINY)
    depth, normal = radius + other_radius - distance, (on_one - on_other) * (1.0 / distance)
    search.flow.continue_unless(near := near & (depth > -margin))

    place, rotation = on_one - normal * (radius - 0.5 * depth), search.now.rotation
    rows = contact_rows(key, depth, rotation @ place, rotation @ normal)
    rows[[table.SHAPE, table.OTHER_SHAPE, table.LINK, table.OTHER_LINK]] = (
        *pair[:2],
        link,
        other_link,
    )
    search.add(group, near, rows)


def _bounds(
    search: Search, spheres: Sequence[Traced], radii: Sequence[float], margin: Traced
) -> Array:
    """Return the (2, 3) lowest and highest corner, m, of a box that is `margin` clear of them."""
    axes = np.array([search.now.centres[sphere] for sphere in spheres]).T
    lowest, highest = [least(a - radii) for a in axes], [greatest(a + radii) for a in axes]
    corners: Array = np.array([lowest, highest]) + np.array([[-margin], [margin]])
    return corners


def _overlap(one: Array, other: Array) -> Traced:
    return greatest([*(one[0] - other[1]), *(other[0] - one[1])]) < 0.0

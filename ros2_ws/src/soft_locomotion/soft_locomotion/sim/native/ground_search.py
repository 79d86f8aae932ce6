"""Finding where a robot touches the floor and the blocks.

Each sphere has a contact with each thing. A capsule has one more where it is deeper between its
ends than at them: on the edge of a block, or on a bump.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from soft_locomotion.ground import geometry
from soft_locomotion.robot.description import Robot, Shape, Sphere
from soft_locomotion.sim.native import table
from soft_locomotion.sim.native.lookups import (
    FloorArea,
    NearBlock,
    each_block,
    floor_around,
    floor_under,
)
from soft_locomotion.sim.native.search import (
    Search,
    bounding_radii,
    contact_rows,
    limb_of,
    link_of,
)
from soft_locomotion.sim.native.table import SPHERES
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Traced, greatest, least

_FEET = 4  # the first spheres
_KEYS_PER_THING = 32  # at least one for each sphere and each capsule
_FLOOR_SAMPLING = 0.0365  # m along a capsule, at most
_LEAST_BUMP = 1e-4  # m; on a plane, rounding alone can make a sample deeper than the ends


class _Toucher(NamedTuple):
    """A sphere or a capsule."""

    key: Traced  # of its contact with the floor
    limb: Traced
    link: Traced
    shape: Traced
    radius: Traced
    start: Traced  # the spheres at its ends
    end: Traced
    parts: Traced = 1  # into which it is cut, to be compared with an uneven floor


class GroundSearch:
    """Adds each limb's contacts with the ground to a search."""

    def __init__(self, search: Search) -> None:
        self._search, self._flow, self._batch = search, search.flow, search.batch
        self._spheres, self._capsules = _touchers(search.now.robot)
        self._whole_body = self._batch.settings.body_contact > 0.0
        of_body = np.where(self._whole_body, search.margins[...], -math.inf)
        self._body_margins = self._flow.memory((table.LIMBS,), of_body)

    def run(self) -> None:
        """Search the floor, and then each block in reach."""
        search, flow, radii = self._search, self._flow, bounding_radii(self._search.now.robot)
        self._search_floor()

        with flow.when(self._batch.settings.has_blocks > 0.0):
            x, y, z = search.offsets[...].T
            reach = greatest(search.margins[...]) + max(radii)
            spread = np.sqrt(greatest(a * a + b * b for a, b in zip(x, y, strict=True))) + reach
            lowest = self._trunk[2] + least(z - radii) - greatest(search.margins[...])
            touchers = sorted([*self._spheres, *self._capsules], key=lambda t: (t.limb, t.link))
            with each_block(self._batch, spread) as block:
                flow.continue_unless(block.exists & (lowest < block.box.top))
                with flow.each(self._may_touch(block, touchers)) as index:
                    toucher = _Toucher(*flow.pick(touchers, index))
                    with flow.when(toucher.start == toucher.end):
                        self._sphere_on_block(toucher, block)
                    with flow.when(toucher.start != toucher.end):
                        self._capsule_on_block(toucher, block)

    @property
    def _trunk(self) -> Traced:
        return self._search.now.position

    def _margin(self, toucher: _Toucher) -> Traced:
        """Return the m within which a sphere or a capsule may touch; -inf if it never does."""
        margins = self._body_margins if toucher.key > _FEET else self._search.margins
        return margins.afresh(toucher.limb)

    def _search_floor(self) -> None:
        flow, area = self._flow, floor_around(self._batch)
        # A lattice is told of every sphere.
        ceiling = np.where(self._batch.settings.on_lattice > 0.0, math.inf, area.ceiling)
        level, heights = ceiling - self._trunk[2], self._search.offsets.afresh()[:, 2]
        gaps = flow.memory((SPHERES,), math.inf)
        low = (heights[s.end] - s.radius < level + self._margin(s) for s in self._spheres)
        with flow.each(low) as index:
            gaps[index] = self._sphere_on_floor(index, area)
        with flow.when(self._whole_body & area.uneven):
            heights = self._search.offsets.afresh()[:, 2]
            low = (
                area.uneven
                & (least(heights[[c.start, c.end]]) - c.radius < level + self._margin(c))
                for c in self._capsules
            )
            with flow.each(low) as index:
                capsule = _Toucher(*flow.pick(self._capsules, index))
                at_ends = np.minimum(gaps[capsule.start], gaps[capsule.end])
                self._capsule_on_floor(capsule, at_ends, area)

    def _may_touch(self, block: NearBlock, touchers: list[_Toucher]) -> Iterator[Traced]:
        """Yield whether each reaches the planes of the top and of the two sides near the trunk."""
        box = block.box
        along, across, above = geometry.to_own_axes(box, self._trunk)
        ahead, left = (np.where(part < 0.0, -1.0, 1.0) for part in (along, across))
        sides = (
            (box.cos_yaw * ahead, box.sin_yaw * ahead, abs(along) - box.half_length),
            (-box.sin_yaw * left, box.cos_yaw * left, abs(across) - box.half_width),
        )
        above = np.where(block.exists, above, math.inf)

        @functools.cache
        def beyond(sphere: int) -> list[Traced]:
            x, y, z = self._search.offsets.afresh(sphere)
            return [*(offset + a * x + b * y for a, b, offset in sides), above + z]

        for toucher in touchers:
            start, end = beyond(toucher.start), beyond(toucher.end)
            gaps = end if start is end else map(np.minimum, start, end)
            near = greatest(gaps) < self._margin(toucher) + toucher.radius
            if toucher.end < _FEET <= toucher.start:
                # If a calf's foot is on the flat of the top, as it usually is, that is deepest.
                far = -2.0 * box.half_length - end[0], -2.0 * box.half_width - end[1]
                inside = greatest([*end[:2], *far]) < np.minimum(end[2], -box.edge_radius)
                near = near & ~(inside & (end[2] < start[2]))
            yield near

    def _sphere_on_floor(self, index: Traced, area: FloorArea) -> Traced:
        """Return the m from the floor to the centre."""
        sphere = _Toucher(*self._flow.pick(self._spheres, index))
        centre, margin = self._centre(index), self._search.margins[sphere.limb]
        low = centre[2] - sphere.radius - margin < area.ceiling
        floor = floor_under(self._batch, centre, area)
        gap = geometry.from_floor(centre[2] - floor.height, floor.normal, sphere.radius)
        gap = np.where(low, gap, math.inf)
        depth = np.where(self._batch.settings.on_lattice > 0.0, 0.0, sphere.radius - gap)
        rows = _rows(sphere, depth, self._search.offsets[index], floor.normal, floor.law)
        self._search.add(sphere.limb, depth > -margin, rows)
        return gap

    def _capsule_on_floor(self, capsule: _Toucher, gap_at_ends: Traced, area: FloorArea) -> None:
        flow, (start, end), margin = self._flow, *self._ends(capsule)
        ceiling = area.ceiling + capsule.radius + margin - self._trunk[2]
        best = flow.memory((8,), [math.inf, *start, 0.0, 0.0, 1.0, 0.0])
        with flow.loop(capsule.parts, 1.0) as sample:
            offset = start + (end - start) * (sample / capsule.parts)
            flow.continue_unless(low := offset[2] < ceiling)
            floor = floor_under(self._batch, self._trunk + offset, area)
            above = self._trunk[2] + offset[2] - floor.height
            gap = geometry.from_floor(above, floor.normal, capsule.radius)
            here = np.array([gap, *offset, *floor.normal, floor.law])
            best[...] = np.where(low & (gap < best[0]), here, best[...])
        deepest, at_ends = capsule.radius - best[0], capsule.radius - gap_at_ends
        depth = geometry.depth_between_ends(deepest, at_ends, at_ends)
        near = area.uneven & (deepest > at_ends + _LEAST_BUMP) & (depth > -margin)
        rows = _rows(capsule, depth, best[1:4], best[4:7], best[7])
        rows[table.SUNK] = deepest
        self._search.add(capsule.limb, near, rows)

    def _sphere_on_block(self, sphere: _Toucher, block: NearBlock) -> None:
        gap, normal = geometry.from_point(block.box, self._centre(sphere.end))
        depth = sphere.radius - gap
        rows = _rows(sphere, depth, self._search.offsets[sphere.end], normal)
        near = block.exists & (depth > -self._search.margins[sphere.limb])
        self._add_on_block(sphere, near, rows, block)

    def _capsule_on_block(self, capsule: _Toucher, block: NearBlock) -> None:
        (start, end), margin = self._ends(capsule)
        ends = self._trunk + start, self._trunk + end
        (at_start, away), (at_end, toward) = (geometry.from_point(block.box, at) for at in ends)
        # The distance is convex along the capsule. So it has to fall from both ends, and it is
        # never less than where its tangents there cross.
        fall, rise = away @ (start - end), toward @ (end - start)
        crossing = at_start * rise + at_end * fall - fall * rise
        near = block.exists & (fall > 0.0) & (rise > 0.0)
        self._flow.continue_unless(
            near := near & (crossing < (capsule.radius + margin) * (fall + rise))
        )
        gap, normal, share = geometry.from_segment(block.box, *ends)
        depth = geometry.depth_between_ends(*(capsule.radius - g for g in (gap, at_start, at_end)))
        rows = _rows(capsule, depth, start + (end - start) * share, normal)
        rows[table.SUNK] = capsule.radius - gap
        self._add_on_block(capsule, near & (depth > -margin), rows, block)

    def _add_on_block(self, toucher: _Toucher, near: Traced, rows: Array, block: NearBlock) -> None:
        rows[table.CRUSH_DEPTH], rows[table.LAW], index = block.labels
        rows[table.KEY] += (index + 1.0) * _KEYS_PER_THING
        self._search.add(toucher.limb, near, rows)

    def _centre(self, sphere: Traced) -> Array:
        centre: Array = self._trunk + self._search.offsets[sphere]
        return centre

    def _ends(self, capsule: _Toucher) -> tuple[tuple[Array, Array], Traced]:
        """Return their offsets from the trunk, and the capsule's margin."""
        offsets, margin = self._search.offsets, self._search.margins[capsule.limb]
        return (offsets[capsule.start], offsets[capsule.end]), margin


def _touchers(robot: Robot) -> tuple[list[_Toucher], list[_Toucher]]:
    """Return the spheres and the capsules. A sphere counts for the first shape that ends at it."""

    def toucher(key: int, part: Sphere | Shape, shape: int, ends: tuple[int, int]) -> _Toucher:
        return _Toucher(key + 1, limb_of(part.leg), link_of(part.link), shape, part.radius, *ends)

    spheres = []
    for index, sphere in enumerate(robot.spheres):
        owners = [index in shape.ends and shape.link == sphere.link for shape in robot.shapes]
        spheres.append(toucher(index, sphere, owners.index(True), (index, index)))
    capsules = [
        toucher(key, capsule, robot.shapes.index(capsule), capsule.ends)._replace(
            parts=math.ceil(math.dist(*robot.ends_in_link(capsule)) / _FLOOR_SAMPLING)
        )
        for key, capsule in enumerate(robot.capsules, SPHERES)
    ]
    return spheres, capsules


def _rows(
    toucher: _Toucher, depth: Traced, centre: Array, normal: Array, law: Traced = 0.0
) -> Array:
    rows = contact_rows(toucher.key, depth, centre - normal * toucher.radius, normal)
    rows[table.SHAPE], rows[table.LINK] = toucher.shape, toucher.link
    rows[table.RADIUS], rows[table.LAW] = toucher.radius, law
    return rows

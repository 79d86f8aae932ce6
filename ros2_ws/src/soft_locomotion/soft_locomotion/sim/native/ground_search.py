"""Finding where a robot touches the floor and the blocks.

Each sphere has a contact with each thing. A capsule has one more where it is deeper between its
ends than at them: on the edge of a block, or on a bump.
"""

import math
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from soft_locomotion.ground import geometry
from soft_locomotion.robot.description import Robot, Shape, Sphere
from soft_locomotion.sim.native import table
from soft_locomotion.sim.native.lookups import NearBlock, each_block, floor_under
from soft_locomotion.sim.native.search import (
    Search,
    bounding_radii,
    contact_rows,
    greatest,
    limb_of,
    link_of,
)
from soft_locomotion.sim.native.table import SPHERES
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Traced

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
        self._trunk, robot = search.now.position, search.now.robot
        self._spheres, self._capsules = _touchers(robot)
        self._whole_body = self._batch.settings.body_contact > 0.0

    def run(self) -> None:
        """Search the floor, and then each block in reach."""
        search, flow, settings = self._search, self._flow, self._batch.settings
        reaches = search.margins[...] + bounding_radii(search.now.robot)
        x, y, z = search.offsets[...].T
        bottoms, spread = self._trunk[2] + z - reaches, np.sqrt(greatest(x * x + y * y))
        lowest, spread = -greatest(-bottoms), spread + greatest(reaches)

        # A lattice is told of every sphere.
        ceiling = np.where(settings.on_lattice > 0.0, math.inf, settings.ceiling)
        gaps = flow.memory((SPHERES,), math.inf)
        with self._each([bottom < ceiling for bottom in bottoms]) as index:
            gaps[index] = self._sphere_on_floor(index)
        with flow.when(self._whole_body & (settings.uneven > 0.0)):
            ends = [bottoms[[capsule.start, capsule.end]] for capsule in self._capsules]
            with flow.each([np.minimum(*two) < ceiling for two in ends]) as index:
                capsule = _Toucher(*flow.pick(self._capsules, index))
                self._capsule_on_floor(capsule, np.minimum(gaps[capsule.start], gaps[capsule.end]))

        with (
            each_block(self._batch, self._trunk, spread, lowest) as block,
            self._each(self._may_touch(block, reaches)) as index,
        ):
            with flow.when(index < SPHERES):
                self._sphere_on_block(index, block)
            with flow.when(index >= SPHERES):
                self._capsule_on_block(index - SPHERES, block)

    def _each(self, near: list[Traced]) -> AbstractContextManager[Traced]:
        """Loop over the spheres, or the spheres and capsules, that are near and may touch."""
        return self._flow.each([*near[:_FEET], *(each & self._whole_body for each in near[_FEET:])])

    def _may_touch(self, block: NearBlock, reaches: Array) -> list[Traced]:
        """Return for each sphere and capsule whether its bounding box comes within the block's."""
        box = block.box
        # Where a robot has no block, it is far above one.
        trunk = geometry.to_own_axes(box, self._trunk) + np.where(block.exists, 0.0, math.inf)
        around_trunk = box._replace(x=0.0, y=0.0, top=0.0)
        offsets = self._search.offsets[...]
        own = np.array([geometry.to_own_axes(around_trunk, each) + trunk for each in offsets])
        sides = np.array([box.half_length, box.half_width])
        asides = [greatest(abs(centre[:2]) - sides) for centre in own]
        near = [np.maximum(a, z) < r for a, z, r in zip(asides, own[:, 2], reaches, strict=True)]
        for *_, start, end, _ in self._capsules:
            lows = np.array([np.minimum(a, b) for a, b in zip(own[start], own[end], strict=True)])
            highs = np.array([np.maximum(a, b) for a, b in zip(own[start], own[end], strict=True)])
            gap = greatest([*(lows[:2] - sides), *(-highs[:2] - sides), lows[2]])
            # If its lower end is on the flat of the top, as a calf's usually is, that is deepest.
            height = own[end, 2]
            on_top = (height < own[start, 2]) & (asides[end] < np.minimum(height, -box.edge_radius))
            near.append((gap < np.maximum(reaches[start], reaches[end])) & ~on_top)
        return near

    def _sphere_on_floor(self, index: Traced) -> Traced:
        """Return the m from the floor to the centre."""
        sphere, settings = _Toucher(*self._flow.pick(self._spheres, index)), self._batch.settings
        centre, margin = self._centre(index), self._search.margins[index]
        on_lattice = settings.on_lattice > 0.0
        low = centre[2] - sphere.radius - margin < settings.ceiling
        floor = floor_under(self._batch, centre)
        gap = np.where(
            low,
            geometry.from_floor(centre[2] - floor.height, floor.normal, sphere.radius),
            math.inf,
        )
        depth = np.where(on_lattice, 0.0, sphere.radius - gap)
        rows = _rows(sphere, depth, self._search.offsets[index], floor.normal, floor.law)
        self._search.add(sphere.limb, depth > -margin, rows)
        return gap

    def _capsule_on_floor(self, capsule: _Toucher, gap_at_ends: Traced) -> None:
        flow, (start, end), margin = self._flow, *self._ends(capsule)
        ceiling = self._batch.settings.ceiling + capsule.radius + margin - self._trunk[2]
        best = flow.memory((8,), [math.inf, *start, 0.0, 0.0, 1.0, 0.0])
        with flow.loop(capsule.parts, 1.0) as sample:
            offset = start + (end - start) * (sample / capsule.parts)
            flow.continue_unless(low := offset[2] < ceiling)
            floor = floor_under(self._batch, self._trunk + offset)
            above = self._trunk[2] + offset[2] - floor.height
            gap = geometry.from_floor(above, floor.normal, capsule.radius)
            here = np.array([gap, *offset, *floor.normal, floor.law])
            best[...] = np.where(low & (gap < best[0]), here, best[...])
        deepest, at_ends = capsule.radius - best[0], capsule.radius - gap_at_ends
        depth = geometry.depth_between_ends(deepest, at_ends, at_ends)
        near = (deepest > at_ends + _LEAST_BUMP) & (depth > -margin)
        rows = _rows(capsule, depth, best[1:4], best[4:7], best[7])
        rows[table.SUNK] = deepest
        self._search.add(capsule.limb, near, rows)

    def _sphere_on_block(self, index: Traced, block: NearBlock) -> None:
        sphere = _Toucher(*self._flow.pick(self._spheres, index))
        gap, normal = geometry.from_point(block.box, self._centre(index))
        depth = sphere.radius - gap
        rows = _rows(sphere, depth, self._search.offsets[index], normal, block.law)
        near = block.exists & (depth > -self._search.margins[index])
        self._add_on_block(sphere, near, rows, block)

    def _capsule_on_block(self, index: Traced, block: NearBlock) -> None:
        capsule = _Toucher(*self._flow.pick(self._capsules, index))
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
        rows = _rows(capsule, depth, start + (end - start) * share, normal, block.law)
        rows[table.SUNK] = capsule.radius - gap
        self._add_on_block(capsule, near & (depth > -margin), rows, block)

    def _add_on_block(self, toucher: _Toucher, near: Traced, rows: Array, block: NearBlock) -> None:
        rows[table.KEY] += (block.index + 1.0) * _KEYS_PER_THING
        rows[table.CRUSH_DEPTH] = block.crush_depth
        self._search.add(toucher.limb, near, rows)

    def _centre(self, sphere: Traced) -> Array:
        centre: Array = self._trunk + self._search.offsets[sphere]
        return centre

    def _ends(self, capsule: _Toucher) -> tuple[tuple[Array, Array], Traced]:
        """Return their offsets from the trunk, and the margin of the faster one."""
        offsets, margins = self._search.offsets, self._search.margins
        margin = np.maximum(margins[capsule.start], margins[capsule.end])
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


def _rows(toucher: _Toucher, depth: Traced, centre: Array, normal: Array, law: Traced) -> Array:
    rows = contact_rows(toucher.key, depth, centre - normal * toucher.radius, normal)
    rows[table.SHAPE], rows[table.LINK] = toucher.shape, toucher.link
    rows[table.RADIUS], rows[table.LAW] = toucher.radius, law
    return rows

"""Finding where a robot touches the floor and the blocks.

Each sphere has a contact with each thing. A capsule has one more where it is deeper between its
ends than at them: on the edge of a block, or on a bump.
"""

import math
from typing import NamedTuple

import numpy as np

from soft_locomotion.ground import geometry
from soft_locomotion.robot.description import Robot, Shape, Sphere
from soft_locomotion.sim.native import table
from soft_locomotion.sim.native.lookups import NearBlock, each_block, floor_under
from soft_locomotion.sim.native.search import Search, contact_rows, greatest, limb_of, link_of
from soft_locomotion.sim.native.table import SPHERES
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Traced

_FEET = 4  # the first spheres
_KEYS_PER_THING = 32  # at least one for each sphere and each capsule
_FLOOR_SAMPLES = 5  # between a capsule's ends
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


class GroundSearch:
    """Adds each limb's contacts with the ground to a search."""

    def __init__(self, search: Search) -> None:
        self._search, self._flow, self._batch = search, search.flow, search.batch
        self._trunk, robot = search.now.position, search.now.robot
        self._spheres, self._capsules = _touchers(robot)
        whole_body = self._batch.settings.body_contact
        self._sphere_count = _FEET + whole_body * (SPHERES - _FEET)
        self._capsule_count = whole_body * len(robot.capsules)

    def run(self) -> None:
        """Search the floor, and then each block in reach."""
        search, radii = self._search, [sphere.radius for sphere in self._search.now.robot.spheres]
        gaps = self._flow.memory((SPHERES,))
        with self._flow.loop(self._sphere_count) as index:
            gaps[index] = math.inf
            gaps[index] = self._sphere_on_floor(index)
        with self._flow.loop(self._capsule_count * self._batch.settings.uneven) as index:
            capsule = _Toucher(*self._flow.pick(self._capsules, index))
            self._capsule_on_floor(capsule, np.minimum(gaps[capsule.start], gaps[capsule.end]))

        (x, y, z), reaches = search.offsets[...].T, search.margins[...] + radii
        spread = np.sqrt(greatest(x * x + y * y)) + greatest(reaches)
        lowest = self._trunk[2] - greatest(reaches - z)
        with each_block(self._batch, self._trunk, spread, lowest) as block:
            own = self._flow.memory((SPHERES, 3))  # the centres in the block's axes
            with self._flow.loop(self._sphere_count) as index:
                own[index] = geometry.to_own_axes(block.box, self._centre(index))
                self._sphere_on_block(index, block, own[index])
            with self._flow.loop(self._capsule_count) as index:
                capsule = _Toucher(*self._flow.pick(self._capsules, index))
                self._capsule_on_block(capsule, block, own[capsule.start], own[capsule.end])

    def _sphere_on_floor(self, index: Traced) -> Traced:
        """Return the m from the floor to the centre. A lattice is told of every sphere."""
        sphere, settings = _Toucher(*self._flow.pick(self._spheres, index)), self._batch.settings
        centre, margin = self._centre(index), self._search.margins[index]
        on_lattice = settings.on_lattice > 0.0
        low = centre[2] - sphere.radius - margin < settings.ceiling
        self._flow.continue_unless(low | on_lattice)
        floor = floor_under(self._batch, centre)
        gap = np.where(low, (centre[2] - floor.height) * floor.normal[2], math.inf)
        depth = np.where(on_lattice, 0.0, sphere.radius - gap)
        rows = _rows(sphere, depth, self._search.offsets[index], floor.normal, floor.law)
        self._search.add(sphere.limb, depth > -margin, rows)
        return gap

    def _capsule_on_floor(self, capsule: _Toucher, gap_at_ends: Traced) -> None:
        flow, (start, end), margin = self._flow, *self._ends(capsule)
        ceiling = self._batch.settings.ceiling + capsule.radius + margin - self._trunk[2]
        best = flow.memory((8,), [math.inf, *start, 0.0, 0.0, 1.0, 0.0])
        with flow.loop(_FLOOR_SAMPLES + 1, 1.0) as sample:
            offset = start + (end - start) * (sample * (1.0 / (_FLOOR_SAMPLES + 1)))
            flow.continue_unless(low := offset[2] < ceiling)
            floor = floor_under(self._batch, self._trunk + offset)
            gap = (self._trunk[2] + offset[2] - floor.height) * floor.normal[2]
            here = [gap, *offset, *floor.normal, floor.law]
            best[...] = np.where(low & (gap < best[0]), here, best[...])
        deepest, at_ends = capsule.radius - best[0], capsule.radius - gap_at_ends
        depth = geometry.depth_between_ends(deepest, at_ends, at_ends)
        near = (deepest > at_ends + _LEAST_BUMP) & (depth > -margin)
        self._search.add(capsule.limb, near, _rows(capsule, depth, best[1:4], best[4:7], best[7]))

    def _sphere_on_block(self, index: Traced, block: NearBlock, own: Array) -> None:
        sphere = _Toucher(*self._flow.pick(self._spheres, index))
        margin = self._search.margins[index]
        near = block.exists & (_least_gap(block.box, own, own) < sphere.radius + margin)
        self._flow.continue_unless(near)
        gap, normal = geometry.from_point(block.box, self._centre(index))
        depth = sphere.radius - gap
        rows = _rows(sphere, depth, self._search.offsets[index], normal, block.law)
        self._add_on_block(sphere, near & (depth > -margin), rows, block)

    def _capsule_on_block(self, capsule: _Toucher, block: NearBlock, *own: Array) -> None:
        (start, end), margin = self._ends(capsule)
        near = block.exists & (_least_gap(block.box, *own) < capsule.radius + margin)
        self._flow.continue_unless(near)
        # The distance has to fall from each end towards the other.
        at_ends = []
        for here, there in ((end, start), (start, end)):
            gap, normal = geometry.from_point(block.box, self._trunk + here)
            self._flow.continue_unless(near := near & (normal @ (there - here) < 0.0))
            at_ends.append(capsule.radius - gap)
        gap, normal, share = geometry.from_segment(
            block.box, self._trunk + start, self._trunk + end
        )
        depth = geometry.depth_between_ends(capsule.radius - gap, *at_ends)
        rows = _rows(capsule, depth, start + (end - start) * share, normal, block.law)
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
        toucher(key, capsule, robot.shapes.index(capsule), capsule.ends)
        for key, capsule in enumerate(robot.capsules, SPHERES)
    ]
    return spheres, capsules


def _rows(toucher: _Toucher, depth: Traced, centre: Array, normal: Array, law: Traced) -> Array:
    rows = contact_rows(toucher.key, depth, centre - normal * toucher.radius, normal)
    rows[table.SHAPE], rows[table.LINK] = toucher.shape, toucher.link
    rows[table.RADIUS], rows[table.LAW] = toucher.radius, law
    return rows


def _least_gap(box: geometry.Box, start: Array, end: Array) -> Traced:
    """Return a lower bound, m, on the distance of a segment that is given in the box's axes."""
    if start is end:
        (along, across), above = np.abs(start[:2]), start[2]
    else:
        along, across = (
            np.maximum(np.minimum(a, b), -np.maximum(a, b))
            for a, b in zip(start[:2], end[:2], strict=True)
        )
        above = np.minimum(start[2], end[2])
    return greatest([along - box.half_length, across - box.half_width, above])

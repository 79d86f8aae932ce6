"""The ground under an engine's spheres and capsules."""

from collections.abc import Sequence

import numpy as np

from soft_locomotion.ground import geometry
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.mixed_law import LAW_ROWS, LawTable
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot.description import Shape
from soft_locomotion.sim.explicit import search
from soft_locomotion.sim.explicit.engine import Engine, Touches
from soft_locomotion.sim.explicit.search import END, FLOOR, ROBOT, START, THING
from soft_locomotion.sim.explicit.steady_law import FORCE, MEMORY_ROWS, STATE, VELOCITY, SteadyLaw
from soft_locomotion.util.arrays import Array, Numeric

FEET = 4
# The law is worked out only for shapes that are near the ground.
_SEARCH_INTERVAL = 0.005  # s
_REACH = 0.03  # m; 6 m/s for that long, on top of the trunk's own speed
_THINNEST = 0.002  # m
# Beside a contact's memory are its uncounted depth, its patch, and the kind of its state's law.
_UNCOUNTED, _PATCH, _KIND = range(MEMORY_ROWS, MEMORY_ROWS + 3)
_UNKNOWN = -1  # the patch of a contact that has yet to look
_UP = np.array([[0.0], [0.0], [1.0]])


class GroundContact:
    """Steps an engine under the law's forces.

    Each sphere has a contact with the floor, and one with each block. A capsule has one more where
    it lies across a block's edge or a crest of the floor.

    Attributes:
        terrain: what the robots are on, or None for the plane.
    """

    # Of the present contacts. Their order is: capsules and then spheres on the floor, and spheres
    # and then capsules on blocks.
    _law: SteadyLaw
    _newcomers: Array | None  # those that have no earlier velocity to remember
    _points: Array
    _normals: Array
    _between: Array  # the indices of the capsules'
    _crush_depth: Array | None

    def __init__(self, engine: Engine, time_step: float, capsules: Sequence[Shape] = ()) -> None:
        count = len(engine.position)
        self._engine, self._time_step, self._capsules = engine, time_step, capsules
        self._laws = LawTable(np.zeros((LAW_ROWS, count)))
        self._mobility = np.ones(count)
        self._placed, self._floor_on_law = np.zeros((2, count), bool)
        self._blocks_on_law = np.zeros(0, bool)
        self._steps_to_search = 0
        self.terrain: Terrain | None = None
        self._contacts, self._memory = np.zeros((0, 4), int), np.zeros((_KIND + 1, 0))
        self._select(self._contacts)

    def assign(
        self, robots: Array, law: ContactLaw, mobility: Numeric, terrain: Terrain | None
    ) -> None:
        """Give these robots a law and a bound on their spheres' mobility, 1/kg; all, a terrain."""
        self._laws.assign(robots, law, terrain)
        self._mobility[robots] = mobility
        self._placed[robots] = self._floor_on_law[robots] = True
        changed = np.isin(self._contacts[:, ROBOT], robots) | (terrain is not self.terrain)
        self._memory[_PATCH, changed] = _UNKNOWN
        self._blocks_on_law = np.ones(len(terrain.blocks) if terrain else 0, bool)
        self.terrain, self._steps_to_search, self._is_stale = terrain, 0, True

    def leave_to_engine(self, robots: Array, floors: Array, blocks: Array) -> None:
        """After `assign`, say which of these robots' floors, and which blocks, the engine has."""
        self._floor_on_law[robots], self._blocks_on_law = ~floors, ~blocks

    def forget(self, robots: Array) -> None:
        """After `assign`, clear these robots' forces and states."""
        kept = ~np.isin(self._contacts[:, ROBOT], robots)
        self._contacts, self._memory = self._contacts[kept], self._memory[:, kept]

    def step(self, joint_torque: Array) -> None:
        """Take one time step under (n, joints) N m."""
        if self._steps_to_search <= 0:
            self._search()
        self._steps_to_search -= 1
        if not len(self._contacts):
            self._engine.step(joint_torque, self._points, self._points)
            return
        self._points, depth, frame = self._measure()
        velocity = self._engine.velocities(self._points).T.copy()
        if frame is not None:
            velocity = np.einsum("ijm,jm->im", frame, velocity)
        if self._is_stale or (self.terrain is not None and self.terrain.laws):
            self._follow_patches(depth)
        if self._newcomers is not None:
            self._memory[VELOCITY, self._newcomers] = velocity[:, self._newcomers]
            self._newcomers = None
        crush_depth = self._leave_out(depth) if len(self._between) else self._crush_depth
        force = self._law.force(depth, velocity, self._memory, crush_depth)
        self._forces = force if frame is None else np.einsum("ijm,im->jm", frame, force)
        self._normals = _UP if frame is None else frame[2]
        self._engine.step(joint_torque, self._points, self._forces.T)

    def touches(self) -> Touches:
        """Right after `step`, return where the law pushed."""
        normals = np.broadcast_to(self._normals, self._forces.shape).T
        robots = self._contacts[:, ROBOT]
        every = Touches(robots, self._points, self._forces.T, normals, np.zeros(len(robots), bool))
        return every.only(np.abs(self._forces).sum(axis=0) > 0.0)

    def foot_forces(self) -> Array:
        """Return (n, 4, 3) N of the law in the last step: along two tangents, and the normal."""
        robots, starts, ends, _ = self._contacts.T
        forces, feet = np.zeros((len(self._placed), FEET, 3)), (ends < FEET) & (starts == ends)
        np.add.at(forces, (robots[feet], ends[feet]), self._memory[FORCE, feet].T)
        return forces

    def _search(self) -> None:
        engine, terrain = self._engine, self.terrain
        centres, speed = engine.centres(), np.linalg.norm(engine.velocity[:, :3], axis=1)
        reach = engine.radii + _REACH + _SEARCH_INTERVAL * speed[:, None]
        near = search.near_floor(centres, reach, terrain)
        near[:, :FEET] |= not self._blocks_on_law.any()  # which saves selecting at every stride
        contacts = search.floor_contacts(near & self._floor_on_law[:, None])
        if terrain is not None and not terrain.is_level:
            found = search.crest_contacts(centres, self._capsules, terrain)
            contacts = np.vstack([found[self._placed[found[:, ROBOT]]], contacts])
        if terrain is not None and self._blocks_on_law.any():
            found = search.block_contacts(centres, reach, self._capsules, terrain)
            wanted = self._blocks_on_law[found[:, THING]] & self._placed[found[:, ROBOT]]
            contacts = np.vstack([contacts, found[wanted]])
        if self._is_stale or not np.array_equal(contacts, self._contacts):
            self._select(contacts)
        self._steps_to_search = round(_SEARCH_INTERVAL / self._time_step)

    def _select(self, contacts: Array) -> None:
        """Watch these contacts. Those that were watched before keep their memory."""
        old, new = (rows @ (1 << 40, 1 << 30, 1 << 20, 1) for rows in (self._contacts, contacts))
        _, before, now = np.intersect1d(old, new, assume_unique=True, return_indices=True)
        memory = np.zeros((len(self._memory), len(contacts)))
        memory[_PATCH] = _UNKNOWN
        memory[:, now] = self._memory[:, before]
        self._contacts, self._memory, self._is_stale = contacts, memory, True
        self._newcomers = np.setdiff1d(np.arange(len(contacts)), now)
        self._points, self._forces = np.zeros((len(contacts), 3)), np.zeros((3, len(contacts)))
        self._normals, self._sunk = _UP, np.zeros(len(contacts))

        robots, starts, ends, things = contacts.T
        capsules, floor = np.flatnonzero(starts != ends), np.count_nonzero(things == FLOOR)
        crests = np.count_nonzero(capsules < floor)
        self._on_floor, self._on_blocks = slice(0, floor), slice(floor, None)
        self._between, self._on_crests = capsules, slice(0, crests)
        self._on_edges = slice(len(contacts) - len(capsules) + crests, None)
        radii = {capsule.ends: capsule.radius for capsule in self._capsules}
        self._radii = self._engine.radii[ends]
        self._radii[capsules] = [radii[start, end] for _, start, end, _ in contacts[capsules]]
        if self.terrain is not None:
            grid = self.terrain.block_grid
            self._boxes = grid.boxes(things[self._on_blocks]), grid.boxes(things[self._on_edges])
        self._engine.watch(robots, ends)

    def _measure(self) -> tuple[Array, Array, Array | None]:
        """Return the contacts' (m, 3) points and depths, and their frames unless all are level."""
        centres, terrain, radii = self._engine.watched_centres(), self.terrain, self._radii
        depth = radii - centres[:, 2]
        if terrain is None or (terrain.is_level and self._on_floor.stop == len(centres)):
            centres[:, 2] -= radii
            return centres, depth, None
        normal = _UP.repeat(len(centres), axis=1)
        if not terrain.is_level:
            floor, crests = self._on_floor, self._on_crests
            on_crests = self._move_to_crests(terrain, centres[crests]) if crests.stop else 0.0
            height, normal[:, floor] = terrain.surface(*centres[floor].T[:2])
            above, radius = centres[floor, 2] - height, radii[floor]
            depth[floor] = radius - geometry.from_floor(above, normal[:, floor], radius)
            depth[crests] = on_crests
        if self._on_floor.stop < len(centres):
            blocks, edges = self._on_blocks, self._on_edges
            distance, normal[:, blocks] = geometry.from_point(self._boxes[0], centres[blocks].T)
            depth[blocks] = radii[blocks] - distance
            if edges.start < len(centres):
                self._move_to_edges(centres[edges], depth[edges], normal[:, edges])
        return centres - (normal * radii).T, depth, _frame(normal)

    def _move_to_crests(self, terrain: Terrain, centres: Array) -> Array:
        """Replace the capsules' ends with their deepest points, and return the depths there."""
        rows, radii = self._contacts[self._on_crests], self._radii[self._on_crests]
        starts = self._engine.centres()[rows[:, ROBOT], rows[:, START]]
        depth, self._sunk[self._on_crests], share = search.deepest_on_crest(
            terrain, starts, centres, radii
        )
        centres[:] = starts + (centres - starts) * share[:, None]
        return depth

    def _move_to_edges(self, centres: Array, depth: Array, normal: Array) -> None:
        """Replace the values at the capsules' ends with those at their deepest points."""
        rows, radii = self._contacts[self._on_edges], self._radii[self._on_edges]
        box, starts = self._boxes[1], self._engine.centres()[rows[:, ROBOT], rows[:, START]]
        distance, normal[:], share = geometry.from_segment(box, starts.T, centres.T)
        at_start = radii - geometry.from_point(box, starts.T)[0]
        self._sunk[self._on_edges] = sunk = radii - distance
        depth[:] = geometry.depth_between_ends(sunk, at_start, depth)
        # At an end this depth is zero but for rounding, which would switch the damper on.
        depth[(share < 1e-3) | (share > 1.0 - 1e-3)] = -_REACH
        centres[:] = starts + (centres - starts) * np.c_[share]

    def _leave_out(self, depth: Array) -> Array | None:
        """Take the `uncounted_depth` off the capsules' depths, and return every crush depth.

        A capsule bottoms out at the same place as a sphere, though less of its depth counts.
        """
        between, sunk = self._between, self._sunk[self._between]
        uncounted = geometry.uncounted_depth(
            sunk, depth[between], self._memory[_UNCOUNTED, between]
        )
        self._memory[_UNCOUNTED, between], depth[between] = uncounted, sunk - uncounted
        if self._crush_depth is None:
            return None
        crush_depth = self._crush_depth.copy()
        crush_depth[between] = np.maximum(crush_depth[between] - uncounted, _THINNEST)
        return crush_depth

    def _follow_patches(self, depth: Array) -> None:
        """A sphere keeps the patch that it is in until it comes out, as in the native engine."""
        patches, known = np.zeros(len(depth)), self._memory[_PATCH]
        if self.terrain is not None:
            floor, blocks = self._on_floor, self._on_blocks
            patches[floor] = self.terrain.patch_at(*self._points[floor].T[:2])
            patches[blocks] = 1 + len(self.terrain.laws) + self._contacts[blocks, THING]
        moved = (patches != known) & ((depth <= 0.0) | (known == _UNKNOWN))
        if self._is_stale or moved.any():
            known[moved] = patches[moved]
            self._gather_law()

    def _gather_law(self) -> None:
        """Look up the contacts' laws. One law cannot read the state of another."""
        robots, things = self._contacts[:, ROBOT], self._contacts[:, THING]
        columns = self._laws.at(robots, self._memory[_PATCH].astype(int))
        self._memory[STATE] *= columns[0] == self._memory[_KIND]
        self._memory[_KIND], self._is_stale = columns[0], False
        # Contacts at one end of a link move each other, as though each were that much lighter.
        ends = robots * len(self._engine.radii) + self._contacts[:, END]
        mobility = self._mobility[robots] * np.bincount(ends)[ends]
        self._crush_depth = None
        if self.terrain is not None and things.max() > FLOOR:
            blocks = self.terrain.blocks
            self._crush_depth = np.array(
                [np.inf if i == FLOOR else blocks[i].crush_depth for i in things]
            )
        law = self._laws.law_of(columns).for_radius(self._radii)
        self._law = SteadyLaw(law, mobility, self._time_step)


def _frame(normal: Array) -> Array:
    """Return (3, 3, m): two tangents and the normal, by the shortest turn from z to that."""
    x, y, z = normal
    bend = 1.0 / (1.0 + z)
    mixed = -x * y * bend
    return np.array([[1 - x * x * bend, mixed, -x], [mixed, 1 - y * y * bend, -y], normal])

"""The ground under an engine's spheres."""

import numpy as np

from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.mixed_law import LAW_ROWS, LawTable
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.sim.explicit.engine import Engine
from soft_locomotion.sim.explicit.steady_law import FORCE, MEMORY_ROWS, STATE, VELOCITY, SteadyLaw
from soft_locomotion.util.arrays import Array, Numeric

FEET = 4
# The law is worked out for the feet, and for other spheres only while they are near the ground.
_SEARCH_INTERVAL = 0.005  # s
_REACH = 0.03  # m; 6 m/s for that long, on top of the trunk's own speed
_UNKNOWN = -1  # the patch of a sphere that has just been placed


class GroundContact:
    """Steps an engine under the law's forces, which act at the lowest point of each sphere.

    Attributes:
        terrain: what the robots are on, or None for the plane.
    """

    # Of the watched spheres, which `_select` takes out of the tables of all spheres.
    _robots: Array
    _radii: Array
    _memory: Array
    _patches: Array
    _newcomers: Array | None  # those that have no earlier velocity to remember
    _law: SteadyLaw

    def __init__(self, engine: Engine, time_step: float) -> None:
        count, spheres = len(engine.position), len(engine.radii)
        self._engine, self._time_step = engine, time_step
        self._laws = LawTable(np.zeros((LAW_ROWS, count)))
        self._kinds = np.zeros((count, spheres))  # of the laws that wrote the spheres' states
        self._mobility = np.ones(count)
        self._on_law = np.zeros(count, bool)
        self._all_memory = np.zeros((MEMORY_ROWS, count, spheres))
        self._all_patches = np.full((count, spheres), _UNKNOWN)
        self._near = np.zeros((count, spheres), bool)
        self._steps_to_search = 0
        self._uneven = False
        self.terrain: Terrain | None = None
        self._select(self._near)

    def assign(
        self, robots: Array, law: ContactLaw, mobility: Numeric, terrain: Terrain | None
    ) -> None:
        """Give these robots a law and a bound on their spheres' mobility, 1/kg; all, a terrain."""
        self._select(np.zeros_like(self._near))
        self._laws.assign(robots, law, terrain)
        self._mobility[robots], self._on_law[robots] = mobility, True
        self._all_patches[robots if terrain is self.terrain else slice(None)] = _UNKNOWN
        if terrain is not self.terrain:
            self.terrain, self._uneven = terrain, terrain is not None and bool(terrain.height.any())
        self._steps_to_search = 0

    def leave_to_engine(self, robots: Array, left: Array) -> None:
        """After `assign`, say for which of these robots the engine's own plane is the ground."""
        self._on_law[robots] = ~left
        self._all_memory[:, robots[left]] = 0.0

    def forget(self, robots: Array) -> None:
        """After `assign`, clear these robots' forces and states."""
        self._all_memory[:, robots] = 0.0

    def step(self, joint_torque: Array) -> None:
        """Take one time step under (n, joints) N m."""
        if self._steps_to_search <= 0:
            self._search()
        self._steps_to_search -= 1
        points = self._engine.watched_centres()
        if not len(points):
            self._engine.step(joint_torque, points, points)
            return
        points[:, 2] -= self._radii
        depth, velocity = -points[:, 2], self._engine.velocities(points).T.copy()
        if self._uneven:
            height, frame = self.surface(points)
            depth = depth + height
        if self.terrain is not None:
            self._follow_patches(self.terrain, points, depth)
        if self._uneven:
            depth, velocity = depth * frame[2, 2], np.einsum("ijm,jm->im", frame, velocity)
        if self._newcomers is not None:
            self._memory[VELOCITY, self._newcomers] = velocity[:, self._newcomers]
            self._newcomers = None
        force = self._law.force(depth, velocity, self._memory)
        if self._uneven:
            force = np.einsum("ijm,im->jm", frame, force)
        self._engine.step(joint_torque, points, force.T)

    def surface(self, points: Array) -> tuple[Array, Array]:
        """Return the height under (..., 3) points, and (3, 3, ...) two tangents and the normal."""
        if self.terrain is None:
            height = np.zeros(points.shape[:-1])
            return height, np.multiply.outer(np.eye(3), height + 1.0)
        height, (x, y, z) = self.terrain.surface(points[..., 0], points[..., 1])
        bend = 1.0 / (1.0 + z)  # the shortest turn from z to the normal
        tangents = [[1 - x * x * bend, -x * y * bend, -x], [-x * y * bend, 1 - y * y * bend, -y]]
        return height, np.array([*tangents, [x, y, z]])

    def foot_forces(self) -> Array:
        """Return (n, 4, 3) N of the law in the last step, in the frames of `surface`."""
        self._all_memory[:, self._near] = self._memory
        return np.moveaxis(self._all_memory[FORCE, :, :FEET], 0, -1).copy()

    def _search(self) -> None:
        centres = self._engine.centres()
        clearance = centres[..., 2] - self._engine.radii
        if self.terrain is not None and self._uneven:
            clearance -= self.terrain.surface(centres[..., 0], centres[..., 1])[0]
        near = clearance < _REACH + _SEARCH_INTERVAL * np.abs(self._engine.velocity[:, 2:3])
        near[:, :FEET] = True
        near &= self._on_law[:, None]
        if not np.array_equal(near, self._near):
            self._select(near)
        self._steps_to_search = round(_SEARCH_INTERVAL / self._time_step)

    def _select(self, near: Array) -> None:
        """Put the watched spheres' values back in the tables, and take out those of `near`."""
        if self._near.any():
            self._all_memory[:, self._near] = self._memory
            self._all_patches[self._near] = self._patches
        self._newcomers = ~self._near[near]
        self._near, (self._robots, spheres) = near, np.nonzero(near)
        self._memory = np.ascontiguousarray(self._all_memory[:, near])
        self._patches = self._all_patches[near]
        self._radii = self._engine.radii[spheres]
        self._engine.watch(self._robots, spheres)
        self._gather_law()

    def _follow_patches(self, terrain: Terrain, points: Array, depth: Array) -> None:
        """A sphere keeps the ground that it is in until it comes out, as in the native engine."""
        patches = terrain.patch_at(points[:, 0], points[:, 1])
        moved = (patches != self._patches) & ((depth <= 0.0) | (self._patches == _UNKNOWN))
        if moved.any():
            self._patches[moved] = patches[moved]
            self._gather_law()

    def _gather_law(self) -> None:
        """Look up the watched spheres' laws. One law cannot read the state of another."""
        if len(self._robots):
            columns = self._laws.at(self._robots, self._patches)
            law = self._laws.law_of(columns)
            self._law = SteadyLaw(law, self._mobility[self._robots], self._time_step)
            if self.terrain is None or (self._patches != _UNKNOWN).all():
                self._memory[STATE] *= columns[0] == self._kinds[self._near]
                self._kinds[self._near] = columns[0]

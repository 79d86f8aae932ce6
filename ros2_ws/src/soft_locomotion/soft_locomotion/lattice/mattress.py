"""A block of lattice that is fixed to the floor, and pressed by moving points.

Its top is at z = 0 when it lies under its own weight, so gravity does not act on it again. The
block moves along under its robot: a row that is left behind comes back ahead, undisturbed.
"""

import functools
import math

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.files import LatticeGround
from soft_locomotion.lattice import cover, tables
from soft_locomotion.lattice.kernel import mattress_kernel
from soft_locomotion.lattice.model import Lattice, World, lengths, neighbour_pairs, spans
from soft_locomotion.util.arrays import Array, Numeric
from soft_locomotion.util.lanes import native_width

_PACKED_STIFFENING = 20.0
_SHORTEST_STEP = 5e-6  # s
_MARGIN = 0.9  # of the longest step that is stable at rest


def block(ground: LatticeGround) -> Lattice:
    """Return the lattice, with its first mass under the origin. A spring is a bar, k = EA / L."""
    height = ground.thickness / ground.layers
    level, row, column = np.indices(ground.shape).reshape(3, -1)
    position = np.stack([row, column, level - ground.layers], axis=1)
    position = position * (ground.spacing, ground.spacing, height)
    mass = np.where(level > 0, ground.density * ground.spacing**2 * height, np.inf)
    ends = neighbour_pairs(ground.shape)
    ends = ends[level[ends].max(axis=1) > 0]
    rest = lengths(position, ends)
    # Nine springs lead down from each mass, and together they bear the pressure on its cell.
    down = np.hypot(height, ground.spacing * np.sqrt([0, 1, 1, 1, 1, 2, 2, 2, 2]))
    section = ground.spacing**2 / np.sum((height / down) ** 3)
    k, dashpot = ground.firmness * section / rest, ground.viscosity * section / rest
    k += ground.cover * (level[ends].min(axis=1) == ground.layers)
    return Lattice(position, mass, ends, rest, k=k, dashpot=dashpot)


class Mattresses:
    """One block for each of `count` robots, which each touch theirs with `points` points."""

    def __init__(self, ground: LatticeGround, count: int, points: int) -> None:
        self.ground, lattice = ground, block(ground)
        height = ground.thickness / ground.layers
        packed = _PACKED_STIFFENING * ground.firmness * ground.spacing**2 / height
        self._longest_step = _longest_step(lattice, packed)
        if self._longest_step < _SHORTEST_STEP:
            raise SoftLocomotionError(
                f"this lattice would need time steps under {1e6 * _SHORTEST_STEP:g} microseconds; "
                "lower its firmness or viscosity, or raise its density or spacing"
            )
        friction = (ground.mu_k, ground.mu_s)
        self._grid = np.array([*ground.shape, ground.spacing, height, packed, *friction])
        self._bundles = tables.bundles(lattice, native_width())
        self._kernel = mattress_kernel(native_width())
        self._at_rest = tables.mass_table(lattice)
        self._tables = tables.aligned_zeros(count, *self._at_rest.shape)
        self._points = np.zeros((count, points, cover.POINT_COLUMNS))
        self._middle = (np.array(ground.shape[1:]) - 1) // 2
        self._corner = np.tile(-self._middle, (count, 1))  # in cells, of each block's first mass
        self.smooth(np.arange(count))

    @property
    def slip(self) -> Array:
        """(count, points) m/s of each point along the cover, or 0 if it does not touch."""
        return self._points[..., cover.SLIP]

    def smooth(self, robots: Array) -> None:
        """Undo all that those robots have done to their mattresses."""
        self._tables[robots], self._points[robots] = self._at_rest, 0.0
        self._points[robots, :, cover.SPOT] = np.nan

    def top(self) -> Array:
        """Return the top masses, (count, nx, ny, 3) m."""
        top = np.moveaxis(self._motion(self._tables)[:, :3, -1], 1, -1).copy()
        top[..., :2] += self.ground.spacing * self._corner[:, None, None]
        return top

    def follow(self, centres: Array) -> None:
        """Move each block by whole cells, until its middle is at its robot's (count, 2) m."""
        offset = np.nan_to_num(centres) / self.ground.spacing - self._middle - self._corner
        for robot in np.flatnonzero(np.abs(offset).max(axis=1) > 1.0):
            cells = np.round(np.clip(offset[robot], -1e9, 1e9)).astype(int)
            motion, rest = self._motion(self._tables[robot]), self._motion(self._at_rest)
            kept, source = zip(*map(_overlap, cells, self.ground.shape[1:]), strict=True)
            disturbance = (motion - rest)[:, :, source[0], source[1]]
            motion[:] = rest
            motion[:, :, kept[0], kept[1]] += disturbance
            self._points[robot, :, cover.SPOT : cover.SPOT + 2] -= cells * self.ground.spacing
            self._corner[robot] += cells

    def press(self, position: Array, velocity: Array, force: Array, seconds: float) -> None:
        """Advance while the points move steadily, and write the mean force on each.

        Args:
            position: (points, 3, count) m at the start.
            velocity: (points, 3, count) m/s.
            force: (points, 3, count), for the result in N.
            seconds: how long for.
        """
        points, steps = self._points, math.ceil(seconds / self._longest_step)
        points[..., cover.PLACE : cover.SPEED] = position.transpose(2, 0, 1)
        points[..., cover.PLACE : cover.PLACE + 2] -= self.ground.spacing * self._corner[:, None]
        points[..., cover.SPEED : cover.IMPULSE] = velocity.transpose(2, 0, 1)
        points[..., cover.IMPULSE : cover.ANCHOR] = 0.0
        if (new := np.isnan(points[..., cover.SPOT])).any():
            points[new, cover.SPOT : cover.SPOT + 2] = points[new, cover.PLACE : cover.PLACE + 2]
        given = _constants(seconds / steps)
        self._kernel(self._tables, *self._bundles, given, self._grid, points, steps)
        force[:] = points[..., cover.IMPULSE : cover.ANCHOR].transpose(1, 2, 0) / seconds

    def _motion(self, table: Array) -> Array:
        """Return a (..., 6, nz, nx, ny) view of the positions and velocities."""
        shape = self.ground.shape
        return table[..., : tables.FORCE, : math.prod(shape)].reshape(*table.shape[:-2], -1, *shape)


@functools.lru_cache(maxsize=4)
def _constants(time_step: float) -> Array:
    return tables.constants(World(gravity=0.0, damping=1.0, time_step=time_step, ground=None))


def _overlap(shift: int, size: int) -> tuple[slice, slice]:
    """Return where the rows that stay lie after a shift, and where they lay before."""
    ahead, behind = min(max(shift, 0), size), min(max(-shift, 0), size)
    return slice(behind, size - ahead), slice(ahead, size - behind)


def _longest_step(lattice: Lattice, packed: float) -> float:
    """Return the s at which the fastest motion that a mass can have is still stable.

    That is where k h^2 + 2 c h = 4 m, with the k and c that it feels if its neighbours oppose it.
    """
    shares = np.square(spans(lattice.position, lattice.ends) / np.c_[lattice.a])

    def felt(values: Numeric) -> float:
        along_axes = (np.repeat(values * share, 2) for share in shares.T)
        return 2.0 * max(float(np.bincount(lattice.ends.ravel(), v).max()) for v in along_axes)

    k = felt(lattice.k) + 4.0 * packed + cover.STIFFNESS
    c, mass = felt(lattice.dashpot) + cover.DAMPING, lattice.mass.min()
    return float(_MARGIN * 4.0 * mass / (c + math.sqrt(c * c + 4.0 * k * mass)))

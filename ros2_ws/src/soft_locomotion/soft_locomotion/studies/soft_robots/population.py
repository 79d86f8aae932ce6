"""Many lattices at once: one in each SIMD lane, and the blocks of lanes spread over threads."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from soft_locomotion.lattice import tables
from soft_locomotion.lattice.kernel import free_kernel
from soft_locomotion.lattice.model import Lattice, World
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import native_width

_SPRING_PARAMETERS = ("a", "b", "c", "k", "dashpot")


class Population:
    """Lattices that start at rest, share a world and never meet.

    A block computes every spring that any of its lattices has, so give the masses of similar
    lattices the same numbers. A lattice's motion does not depend on the others.

    Attributes:
        mass: (lattices, masses) kg, padded with 0 to the size of the largest.
    """

    def __init__(
        self, lattices: Sequence[Lattice], world: World, threads: int = 1, width: int | None = None
    ) -> None:
        self._world, self._threads, self._steps = world, threads, 0
        self._width = width = width or native_width()
        self._kernel = free_kernel(width, world.ground)
        self._constants = tables.constants(world)
        self.mass = np.zeros((len(lattices), max(len(lattice.mass) for lattice in lattices)))
        for row, lattice in zip(self.mass, lattices, strict=True):
            row[: len(lattice.mass)] = lattice.mass
        merged = (
            _interleaved(lattices[first : first + width], self.mass.shape[1], width)
            for first in range(0, len(lattices), width)
        )
        self._blocks = [
            (tables.mass_table(one), *tables.bundles(one, width), len(np.trim_zeros(one.mass, "b")))
            for one in merged
        ]

    @property
    def time(self) -> float:
        """Simulated seconds so far."""
        return self._steps * self._world.time_step

    @property
    def position(self) -> Array:
        """(lattices, masses, 3) m."""
        return self._read(tables.POSITION)

    @property
    def velocity(self) -> Array:
        """(lattices, masses, 3) m/s during the last step."""
        return self._read(tables.VELOCITY)

    def run_until(self, time: float) -> None:
        """Advance to the step nearest to that time, s."""
        begin, end = self._steps, max(round(time / self._world.time_step), self._steps)
        turn = self._world.frequency * self._world.time_step

        def run(block: tuple[Array, Array, Array, int]) -> None:
            self._kernel(*block, self._constants, begin, end, turn)

        if (threads := min(self._threads, len(self._blocks))) > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(run, self._blocks))
        else:
            list(map(run, self._blocks))
        self._steps = end

    def _read(self, row: int) -> Array:
        count, masses = self.mass.shape
        shape = (3, masses, self._width)
        parts = [
            t[row : row + 3, : math.prod(shape[1:])].reshape(shape).T for t, *_ in self._blocks
        ]
        return np.concatenate(parts)[:count].astype(float)


def _interleaved(lattices: Sequence[Lattice], masses: int, width: int) -> Lattice:
    """Return them as one lattice, in which mass i of the lattice in `lane` is i * width + lane."""
    position, mass = np.zeros((masses, width, 3)), np.zeros((masses, width))
    edges = np.cumsum([0, *(len(lattice.ends) for lattice in lattices)])
    ends, springs = np.empty((edges[-1], 2), int), np.empty((len(_SPRING_PARAMETERS), edges[-1]))
    for lane, lattice in enumerate(lattices):
        count, own = len(lattice.mass), slice(edges[lane], edges[lane + 1])
        position[:count, lane], mass[:count, lane] = lattice.position, lattice.mass
        ends[own] = lattice.ends * width + lane
        for row, name in zip(springs, _SPRING_PARAMETERS, strict=True):
            row[own] = getattr(lattice, name)
    return Lattice(position.reshape(-1, 3), mass.ravel(), ends, *springs)

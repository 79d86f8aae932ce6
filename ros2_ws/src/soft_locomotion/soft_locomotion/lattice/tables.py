"""A lattice as the kernel reads it.

Springs come in bundles that fill a SIMD register: each joins a run of consecutive masses to another
run. In a mattress those are neighbours along a row. In a population they are the same mass of
several robots, whose masses are interleaved.
"""

import dataclasses
import math

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.laws import MAX_STATE_SIZE
from soft_locomotion.lattice.model import TIME_STEP, Lattice, World
from soft_locomotion.util.arrays import Array

# The first row of each quantity in the table of masses.
POSITION, VELOCITY, FORCE, INVERSE_MASS, LAW_STATE = 0, 3, 6, 9, 10
MASS_ROWS = LAW_STATE + MAX_STATE_SIZE
SPRING_ROWS = 5  # a, b cos c, b sin c, k and the dashpot

_CACHE_LINE = 16  # floats


def aligned_zeros(*shape: int) -> Array:
    """Return float32 that start on a cache line."""
    size = math.prod(shape)
    memory = np.zeros(size + _CACHE_LINE, np.float32)
    start = -(memory.ctypes.data // memory.itemsize) % _CACHE_LINE
    return memory[start : start + size].reshape(shape)


def mass_table(lattice: Lattice) -> Array:
    """Return (MASS_ROWS, columns) at rest, with room for a bundle to reach past the last mass."""
    count = len(lattice.mass)
    lines = (math.ceil(count / _CACHE_LINE) + 1) | 1  # odd, to spread the rows over the cache
    table = aligned_zeros(MASS_ROWS, lines * _CACHE_LINE)
    table[POSITION:VELOCITY, :count] = lattice.position.T
    table[INVERSE_MASS, :count] = 1.0 / np.where(lattice.mass > 0.0, lattice.mass, np.inf)
    return table


def bundles(lattice: Lattice, width: int) -> tuple[Array, Array]:
    """Return the bundles' (n, 3) indices, and their (n, SPRING_ROWS, width) parameters.

    The indices are where the two runs start, and the next bundle that has another first run.
    """
    count, (one, other) = len(lattice.mass), lattice.ends.T.astype(np.int64)
    first, second = np.minimum(one, other), np.maximum(one, other)
    if not ((first >= 0) & (first < second) & (second < count)).all():
        raise SoftLocomotionError("a spring should join two different masses of its lattice")
    run, lane = np.divmod(first, width)
    # Second runs that overlap are kept apart, or one would wait for the other's stores.
    key = (run * 3 + (second - first) % width % 3) * count + second - first
    keys, bundle = np.unique(key, return_inverse=True)
    if np.bincount(bundle * width + lane, minlength=1).max() > 1:
        raise SoftLocomotionError("two masses should be joined by one spring at most")
    start = keys // (3 * count) * width
    indices = np.stack([start, start + keys % count, np.searchsorted(start, start, "right")], 1)
    springs = aligned_zeros(len(keys), SPRING_ROWS, width)
    swing = (lattice.b * np.cos(lattice.c), lattice.b * np.sin(lattice.c))
    for row, values in enumerate((lattice.a, *swing, lattice.k, lattice.dashpot)):
        springs[bundle, row, lane] = values
    return indices.astype(np.int32), springs


def constants(world: World) -> Array:
    """Return the time step, gravity, the velocity kept in a step, and the ground's parameters."""
    kept = world.damping ** (world.time_step / TIME_STEP)
    ground = dataclasses.astuple(world.ground) if world.ground else ()
    return np.array([world.time_step, world.gravity, kept, *ground], np.float32)

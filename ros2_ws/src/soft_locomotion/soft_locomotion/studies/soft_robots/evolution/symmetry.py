"""Making a robot's two sides alike.

Such a robot goes straight and seldom tips over, and it has half as many numbers to get right.
"""

import numpy as np

from soft_locomotion.studies.soft_robots.hexapod import (
    BODY_CELLS,
    GRID,
    LEGS,
    PAIRS,
    PLACES,
    Genome,
)
from soft_locomotion.util.arrays import Array


def _twins(count: int, across: int) -> Array:
    """Return the opposite of each of `count` things that are numbered row by row."""
    return np.arange(count).reshape(-1, across)[:, ::-1].ravel()


def _twin_pairs() -> Array:
    numbers = np.zeros((len(PLACES), len(PLACES)), int)
    numbers[tuple(PAIRS.T)] = np.arange(len(PAIRS))
    twins: Array = (numbers + numbers.T)[tuple(_TWIN_PLACES[PAIRS].T)]
    return twins


_TWIN_PLACES, _TWIN_LEGS = _twins(len(PLACES), GRID[2]), _twins(LEGS, 2)
_TWIN_REGIONS = np.concatenate([_twins(BODY_CELLS, GRID[2] - 1), BODY_CELLS + _TWIN_LEGS])
_TWIN_PAIRS = _twin_pairs()
# The ends count unequally, to tell apart two twins that cross in the body's middle.
_LEFTNESS_OF_PAIRS = PLACES[PAIRS, 2] @ (1.1, 1.0)


def mirrored(genome: Genome, left: bool) -> Genome:
    """Return it with that side, and the mirror image of that side in place of the other."""

    def even(values: Array, twins: Array, leftness: Array | None = None) -> Array:
        leftness = np.arange(len(twins)) if leftness is None else leftness
        return np.where((leftness > leftness[twins]) == left, values, values[twins])

    weights = even(genome.weights, _TWIN_PLACES)
    return Genome(
        genome.tissues,
        even(genome.regions, _TWIN_REGIONS),
        even(genome.legs, _TWIN_LEGS),
        weights,
        even(genome.springs, _TWIN_PAIRS, _LEFTNESS_OF_PAIRS) * weights[PAIRS].all(axis=1),
    )

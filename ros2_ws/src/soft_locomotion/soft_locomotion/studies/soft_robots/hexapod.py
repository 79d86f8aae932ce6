"""The six-legged soft robot: its genome, and the lattice that grows from one.

Masses sit on a grid of 6 by 4 places in four levels: feet, belly, back, and one above the back that
starts empty. The body is 5 by 3 cells with a leg under six of them. Each cell and each leg is a
region of one tissue: one of four muscles, soft tissue or stiff support. A spring takes its
stiffness k and its rest length a + b sin(wt + c) from the tissue of its region.
"""

import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.lattice.model import STIFFNESS, Lattice, lengths, neighbour_pairs
from soft_locomotion.util.arrays import Array

GRID = (4, 6, 4)  # places along z, x and y
CELL = 0.1  # m
TOTAL_MASS = 7.2  # kg, whatever the body
DASHPOT = 6.0  # N s/m; without it a body never stops vibrating, and its gait is chaotic

TISSUES = ("muscle_1", "muscle_2", "muscle_3", "muscle_4", "soft", "support")
MUSCLES = 4
# The least and the most of each tissue's a and b, as shares of a spring's own length, c and k.
TISSUE_LIMITS = np.array(
    [
        *[[(0.85, 1.15), (0.0, 0.25), (0.0, math.tau), (500.0, 5000.0)]] * MUSCLES,
        [(0.85, 1.15), (0.0, 0.0), (0.0, 0.0), (300.0, 1500.0)],
        [(0.85, 1.15), (0.0, 0.0), (0.0, 0.0), (4000.0, 8000.0)],
    ]
).transpose(2, 0, 1)
LEG_LENGTH = (0.05, 0.2)  # m
WEIGHT = (0.6, 2.0)  # of a mass, relative to the others
REST_SCALE = (0.8, 1.2)

PLACES = np.indices(GRID).reshape(3, -1).T  # (places, 3) level, row and column
LEGS, BODY_CELLS = 6, 15
REGIONS = BODY_CELLS + LEGS  # the body's cells row by row, then the legs likewise
_LEG_OF_PLACE = PLACES[:, 1] // 2 * 2 + PLACES[:, 2] // 2


def _possible_springs() -> tuple[Array, Array]:
    """Return the pairs of places that share a cell, and each one's region."""
    pairs = neighbour_pairs(GRID)
    in_leg = PLACES[pairs, 0].min(axis=1) == 0
    middle = PLACES[pairs].mean(axis=1)[:, 1:]
    # A spring on the face between two cells goes with the one nearer to the body's middle.
    cell = np.floor(middle + 0.01 * np.sign((2.5, 1.5) - middle)).astype(int)
    return pairs, np.where(in_leg, BODY_CELLS + _LEG_OF_PLACE[pairs[:, 0]], cell @ (3, 1))


PAIRS, REGION_OF_PAIR = _possible_springs()
PAIR_INDEX = {frozenset(ends): index for index, ends in enumerate(PAIRS.tolist())}


@dataclass(frozen=True, eq=False)
class Genome:
    """All that evolution can change. The arrays are shared between relatives, and never written."""

    tissues: Array  # (len(TISSUES), 4) a, b, c and k
    regions: Array  # (REGIONS,) indices of tissues
    legs: Array  # (LEGS,) m
    weights: Array  # (len(PLACES),) shares of the total mass, in any unit; 0 where there is none
    springs: Array  # (len(PAIRS),) factors on the rest length; 0 where there is no spring

    @classmethod
    def ancestor(cls) -> "Genome":
        """Return the plain body: a stiff spine, soft flanks, and legs that swell in turn."""
        muscles = [(1.0, 0.1, math.tau * i / MUSCLES, STIFFNESS) for i in range(MUSCLES)]
        tissues = np.array([*muscles, (1.0, 0.0, 0.0, 1000.0), (1.0, 0.0, 0.0, 6000.0)])
        regions = np.array([*[4, 5, 4] * 5, 0, 2, 1, 3, 2, 0])
        weights = (PLACES[:, 0] < GRID[0] - 1).astype(float)
        one_leg = np.equal(*_LEG_OF_PLACE[PAIRS].T)
        springs = weights[PAIRS].all(axis=1) & (one_leg | (REGION_OF_PAIR < BODY_CELLS))
        return cls(tissues, regions, np.full(LEGS, CELL), weights, springs.astype(float))

    @property
    def tissue_of_springs(self) -> Array:
        """For each spring of `lattice`, the index of its tissue."""
        tissues: Array = self.regions[REGION_OF_PAIR[self.springs > 0.0]]
        return tissues

    def lattice(self) -> Lattice:
        """Return the body, with its lowest mass on the ground."""
        level, present = PLACES[:, 0], self.weights > 0.0
        height = np.where(level == 0, -self.legs[_LEG_OF_PLACE], CELL * (level - 1))
        position = np.column_stack([CELL * PLACES[:, 1:], height - height[present].min()])
        ends = PAIRS[self.springs > 0.0]
        own = lengths(position, ends) * self.springs[self.springs > 0.0]
        a, b, c, k = self.tissues[self.tissue_of_springs].T
        mass = self.weights * (TOTAL_MASS / self.weights.sum())
        return Lattice(position, mass, ends, a * own, b * own, c, k, DASHPOT)

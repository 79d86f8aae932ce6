"""What the lattice engine takes: masses joined by springs, and the world that they are in."""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.util.arrays import Array, Numeric

# These and the defaults of `World` are those of Chenfei Zhu's "Soft Robot in Simulation".
TIME_STEP = 0.0008  # s
STIFFNESS = 2000.0  # N/m


@dataclass(frozen=True)
class Floor:
    """An elastic plane at z = 0, with static and kinetic friction."""

    stiffness: float = 200_000.0  # N/m
    mu_s: float = 1.0
    mu_k: float = 0.8

    STATE_SIZE = 0


@dataclass(frozen=True)
class World:
    """What all the masses of a simulation share."""

    gravity: float = 9.81  # m/s2
    damping: float = 0.9999  # share of a velocity that is left after `TIME_STEP`, at any time step
    time_step: float = TIME_STEP  # s
    frequency: float = 10.0  # rad/s, the w of every rest length
    ground: Floor | ContactLaw | None = Floor()


@dataclass(frozen=True, eq=False)
class Lattice:
    """Point masses, and springs whose rest length is a + b sin(wt + c).

    A spring's parameters are one number for all, or (springs,).

    Attributes:
        position: (masses, 3) m.
        mass: (masses,) kg. An infinite one is fixed, and 0 marks a place that is left empty.
        ends: (springs, 2) indices of two different masses; no pair occurs twice.
        a: m.
        b: m.
        c: rad.
        k: N/m.
        dashpot: N s/m along the spring.
    """

    position: Array
    mass: Array
    ends: Array
    a: Numeric
    b: Numeric = 0.0
    c: Numeric = 0.0
    k: Numeric = STIFFNESS
    dashpot: Numeric = 0.0

    def is_in_one_piece(self) -> bool:
        """Return whether springs lead from every mass to every other."""
        present, (first, second) = self.mass > 0.0, self.ends.T
        reached = np.arange(len(present)) == present.argmax()
        while (crossing := reached[first] != reached[second]).any():
            reached[self.ends[crossing]] = True
        return bool(reached[present].all())


def spans(position: Array, ends: Array) -> Array:
    """Return each spring's (springs, 3) m from its first end to its second."""
    vectors: Array = position[ends[:, 1]] - position[ends[:, 0]]
    return vectors


def lengths(position: Array, ends: Array) -> Array:
    """Return each spring's (springs,) m."""
    vectors = spans(position, ends)
    result: Array = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return result


def neighbour_pairs(shape: tuple[int, ...]) -> Array:
    """Return (pairs, 2) flat indices of a grid's nodes that share a cell, the lower one first."""
    index, nodes = np.arange(np.prod(shape)).reshape(shape), np.indices(shape).reshape(3, -1).T
    pairs = []
    for step in np.indices((3, 3, 3)).reshape(3, -1).T[14:] - 1:
        inside = ((nodes + step >= 0) & (nodes + step < shape)).all(axis=1)
        pairs.append([index[tuple(ends[inside].T)] for ends in (nodes, nodes + step)])
    return np.hstack(pairs).T

"""Running soft robots: how far they get, and their motion on the way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.files import Ground
from soft_locomotion.lattice.model import Lattice, World, lengths
from soft_locomotion.studies.soft_robots.population import Population
from soft_locomotion.util.arrays import Array

_CHECK_PERIOD = 0.5  # s
_BLOWN_UP = 30.0  # m/s of any mass, at which the simulation counts as unstable
_TORN = 3.0  # times the longest that a spring is meant to be


@dataclass(frozen=True)
class Trajectories:
    """Where the lattices are, at equal intervals of time."""

    position: Array  # (frames, lattices, masses, 3) m
    centre: Array  # (frames, lattices, 3) m, of mass


def world_on(ground: Ground | None) -> World:
    """Return the default world, with that ground in place of its floor."""
    if ground is None:
        return World()
    if not ground.is_uniform:
        raise SoftLocomotionError("soft robots need an even ground, without bumps or patches")
    return World(ground=ground.contact_law())


def distances(
    lattices: Sequence[Lattice],
    world: World,
    seconds: float,
    threads: int = 1,
    ceiling: float | None = None,
) -> Array:
    """Return how far each centre of mass ends from its start, m along the ground.

    One that blows up, tears, or is not in one piece gets 0. So does one whose centre is above the
    `ceiling`, m, at one of the checks.
    """
    population = Population(lattices, world, threads)
    intact = np.array([lattice.is_in_one_piece() for lattice in lattices])
    start = _centres(population)
    with np.errstate(invalid="ignore", over="ignore"):
        for time in (*np.arange(_CHECK_PERIOD, seconds, _CHECK_PERIOD), seconds):
            population.run_until(time)
            intact &= np.abs(population.velocity).max(axis=(1, 2)) < _BLOWN_UP
            if ceiling is not None:
                intact &= _centres(population)[:, 2] < ceiling
        for index, (lattice, place) in enumerate(zip(lattices, population.position, strict=True)):
            intact[index] &= (lengths(place, lattice.ends) < _TORN * (lattice.a + lattice.b)).all()
        return np.where(intact, np.hypot(*(_centres(population) - start).T[:2]), 0.0)


def trajectories(
    lattices: Sequence[Lattice], world: World, seconds: float, period: float
) -> Trajectories:
    """Run them, and keep a frame every `period` s. One that blows up keeps its last frame."""
    population = Population(lattices, world)
    frames, intact = [population.position], np.ones(len(lattices), bool)
    for frame in range(1, round(seconds / period) + 1):
        population.run_until(frame * period)
        intact &= (np.abs(population.velocity) < _BLOWN_UP).all(axis=(1, 2))
        frames.append(np.where(intact[:, None, None], population.position, frames[-1]))
    shares = population.mass / population.mass.sum(axis=1, keepdims=True)
    return Trajectories(np.array(frames), np.einsum("flmi,lm->fli", frames, shares))


def _centres(population: Population) -> Array:
    moments = np.einsum("lmi,lm->li", population.position, population.mass)
    centres: Array = moments / population.mass.sum(axis=1, keepdims=True)
    return centres

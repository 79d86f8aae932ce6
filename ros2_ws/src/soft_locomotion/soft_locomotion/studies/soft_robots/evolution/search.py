"""Evolution, and the two searches that it is compared with: a hill climber and random search.

All three start from the same first generation, and try the same number of robots in each one.
Evolution keeps eight islands. On each, parents win tournaments of two, and the best of parents and
children survive.

A robot that would set a record runs again at half the time step, and scores the shorter distance.
Otherwise records would go to robots that tumbled luckily, or that exploit the integration error.
Evolution has many children and some are lucky twice, so they also run at a third of the step.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

from soft_locomotion.files.settings import Number, Positive, Settings
from soft_locomotion.ground.files import Ground, parse_ground
from soft_locomotion.studies.soft_robots.evolution.variation import (
    crossover,
    differential_step,
    mutate,
    random_genome,
)
from soft_locomotion.studies.soft_robots.hexapod import Genome
from soft_locomotion.studies.soft_robots.robot_file import Individual, Seconds, Zoo
from soft_locomotion.studies.soft_robots.trial import distances, world_on
from soft_locomotion.util.arrays import Array, Numeric

EVOLUTION, HILL_CLIMBER, RANDOM_SEARCH = METHODS = ("evolution", "hill_climber", "random_search")
ISLANDS = 8

_DIFFERENTIAL, _CROSSOVER = 0.2, 0.15  # shares of the children; the others are plain mutants
_FOREIGN_MATE = 0.2  # the share of the crossed whose second parent is from any island
_RESTART_PERIOD = 25  # generations
_LEFT_BEHIND = 0.8  # of the champion's distance
_RECHECKS, _EVOLUTIONS_RECHECKS = (1 / 2,), (1 / 2, 1 / 3)  # shares of the time step


class Setup(Settings):
    """All that decides a run's results, other than its length."""

    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0
    population: Annotated[int, Field(ge=2 * ISLANDS, le=512, multiple_of=ISLANDS)] = 64
    seconds: Seconds = 4.0
    ground: dict[str, Any] | None = None
    ceiling: Annotated[Number, Field(ge=0.3)] | None = None  # m; a standing robot's centre is lower

    def parsed_ground(self) -> Ground | None:
        """Return the ground, unless it is the engine's own floor."""
        return parse_ground(self.ground, "the run's ground") if self.ground else None


class RunLength(Settings):
    """When a run ends: after its generations if they are given, or else after its minutes."""

    minutes: Positive = 5.0
    generations: Annotated[int, Field(ge=1, lt=1 << 63)] | None = None


@dataclass
class Search:
    """One method's progress. Evolution's robots go island by island, with each one's best first."""

    robots: list[Individual] = field(default_factory=list)  # those that it keeps
    best: list[float] = field(default_factory=list)  # m, after each generation
    seconds: float = 0.0  # of wall time that it has had


class Experiment:
    """The three searches, side by side. Random numbers follow from the seed and the generation."""

    def __init__(self, setup: Setup, threads: int = 1) -> None:
        self.setup, self.length, self._threads = setup, RunLength(), threads
        self.searches = {method: Search() for method in METHODS}
        self._world = world_on(setup.parsed_ground())

    @property
    def generations(self) -> int:
        """How many are done."""
        return len(self.searches[EVOLUTION].best)

    @property
    def seconds(self) -> float:
        """The wall time of all three."""
        return sum(search.seconds for search in self.searches.values())

    def progress(self) -> float:
        """Return the share of its length that is done."""
        if self.length.generations:
            return self.generations / self.length.generations
        return self.seconds / 60.0 / self.length.minutes

    def step(self) -> None:
        """Give each method one generation."""
        generation, size, first = self.generations, self.setup.population, None
        for number, (method, search) in enumerate(self.searches.items()):
            started = time.monotonic()
            random = np.random.default_rng([self.setup.seed, number, generation])
            if generation == 0:
                first = first or self._score([random_genome(random) for _ in range(size)], 0.0)
                search.robots = _survivors([], first) if method == EVOLUTION else _fittest(first, 1)
            elif method == EVOLUTION:
                search.robots = self._next_generation(search.robots, random)
            else:
                (best,) = search.robots
                draw = partial(mutate, best.genome) if method == HILL_CLIMBER else random_genome
                new = [draw(random) for _ in range(size)]
                search.robots = _fittest([*self._score(new, best.distance), best], 1)
            search.best.append(max(robot.distance for robot in search.robots))
            search.seconds += time.monotonic() - started

    def zoo(self) -> Zoo:
        """Return the best of each island, the champion first."""
        best = [island[0] for island in _islands(self.searches[EVOLUTION].robots)]
        return Zoo(_fittest(best, ISLANDS), self.setup.seconds, self.setup.parsed_ground())

    def distances(self, genomes: Sequence[Genome], step_share: float = 1.0) -> Array:
        """Return how far each walks, m, at that share of the usual time step."""
        world = replace(self._world, time_step=step_share * self._world.time_step)
        lattices = [genome.lattice() for genome in genomes]
        return distances(lattices, world, self.setup.seconds, self._threads, self.setup.ceiling)

    def _next_generation(
        self, parents: Sequence[Individual], random: Generator
    ) -> list[Individual]:
        if self.generations % _RESTART_PERIOD == 0:
            parents = restart_weakest_island(parents, random)
        records = [island[0].distance for island in _islands(parents) for _ in island]
        children = self._score(_breed(parents, random), np.array(records), _EVOLUTIONS_RECHECKS)
        return _survivors(parents, children)

    def _score(
        self, genomes: Sequence[Genome], records: Numeric, rechecks: Sequence[float] = _RECHECKS
    ) -> list[Individual]:
        scores = self.distances(genomes)
        for share in rechecks:
            if len(candidates := np.flatnonzero(scores > records)):
                again = self.distances([genomes[index] for index in candidates.tolist()], share)
                scores[candidates] = np.minimum(scores[candidates], again)
        return list(map(Individual, genomes, scores.tolist()))


def restart_weakest_island(robots: Sequence[Individual], random: Generator) -> list[Individual]:
    """If the weakest island is far behind, refill it with crossovers of the best and the others.

    An island that keeps up is left alone, so that the zoo has more than one kind of robot.
    """
    islands = _islands(robots)
    best, *others, weakest = sorted(islands, key=lambda island: -island[0].distance)
    if weakest[0].distance >= _LEFT_BEHIND * best[0].distance:
        return list(robots)
    mates = (others[index] for index in random.integers(len(others), size=len(weakest)))
    newcomers = [
        Individual(crossover(_parent(best, random), _parent(m, random), random), 0.0) for m in mates
    ]
    return [robot for island in islands for robot in (newcomers if island is weakest else island)]


def _breed(robots: Sequence[Individual], random: Generator) -> list[Genome]:
    """Return as many children as each island has members, island by island."""

    def child(island: Sequence[Individual]) -> Genome:
        genome, way = _parent(island, random), random.random()
        if way < _DIFFERENTIAL:
            better, worse = sorted(random.choice(len(island), 2, replace=False))
            return differential_step(genome, island[better].genome, island[worse].genome, random)
        if way < _DIFFERENTIAL + _CROSSOVER:
            mate = _parent(robots if random.random() < _FOREIGN_MATE else island, random)
            genome = crossover(genome, mate, random)
        return mutate(genome, random)

    return [child(island) for island in _islands(robots) for _ in island]


def _parent(pool: Sequence[Individual], random: Generator) -> Genome:
    """Return the winner of a tournament of two."""
    return _fittest([pool[i] for i in random.integers(len(pool), size=2)], 1)[0].genome


def _survivors(parents: Sequence[Individual], children: Sequence[Individual]) -> list[Individual]:
    pairs = zip(_islands(children), _islands(parents), strict=True)
    return [robot for young, old in pairs for robot in _fittest([*young, *old], len(young))]


def _islands(robots: Sequence[Individual]) -> list[Sequence[Individual]]:
    size = len(robots) // ISLANDS
    return [robots[island * size : (island + 1) * size] for island in range(ISLANDS)]


def _fittest(robots: Sequence[Individual], count: int) -> list[Individual]:
    """Of two that are equally good, the earlier one stays."""
    return sorted(robots, key=lambda robot: -robot.distance)[:count]

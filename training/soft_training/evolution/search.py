"""Evolution, and the two searches that it is compared with.

All three start from the same first generation and try the same number of robots in each. A robot
that would set a record runs again at half the time step and scores the shorter distance. Otherwise
the records go to tumblers that were lucky, or that live off the integration's error.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

from soft_locomotion.arrays import Array, Numeric
from soft_locomotion.ground.files import Ground, parse_ground
from soft_locomotion.lattice.hexapod import Genome
from soft_locomotion.lattice.robot_file import Robot, Seconds, Zoo
from soft_locomotion.lattice.trial import distances, world_on
from soft_locomotion.settings import Settings
from soft_training.evolution.variation import cross, mutate, random_genome

EVOLUTION, HILL_CLIMBER, RANDOM_SEARCH = METHODS = ("evolution", "hill_climber", "random_search")
ISLANDS = 8

_CROSSING = 0.5  # the share of children that have two parents
_FOREIGN_MATE = 0.1  # the share of those whose second parent is from any island


class Setup(Settings):
    """All that decides a run's results, other than its length."""

    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0
    population: Annotated[int, Field(ge=2 * ISLANDS, le=512, multiple_of=ISLANDS)] = 64
    seconds: Seconds = 4.0
    ground: dict[str, Any] | None = None

    def parsed_ground(self) -> Ground | None:
        """Return the ground, unless it is the engine's own floor."""
        return parse_ground(self.ground, "the run's ground") if self.ground else None


@dataclass
class Search:
    """One method's progress.

    Attributes:
        robots: those that it keeps; for evolution island by island, each with its best first.
        best: m, after each generation.
        seconds: of wall time that it has had.
    """

    robots: list[Robot] = field(default_factory=list)
    best: list[float] = field(default_factory=list)
    seconds: float = 0.0


class Contest:
    """The three searches, side by side. Random numbers follow from the seed and the generation."""

    def __init__(self, setup: Setup, threads: int = 1) -> None:
        self.setup, self._threads = setup, threads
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

    def step(self) -> None:
        """Give each method one generation."""
        generation, size, first = self.generations, self.setup.population, None
        for number, (method, search) in enumerate(self.searches.items()):
            started = time.monotonic()
            random = np.random.default_rng([self.setup.seed, number, generation])
            if generation == 0:
                tried = first = first or self._score(_guess([], size, random), 0.0)
            else:
                groups = _islands(search.robots) if method == EVOLUTION else [search.robots]
                records = np.repeat([group[0].distance for group in groups], size // len(groups))
                tried = self._score(_PROPOSALS[method](search.robots, size, random), records)
            if method == EVOLUTION:
                search.robots = _survivors(search.robots, tried)
            else:
                search.robots = _fittest([*tried, *search.robots], 1)
            search.best.append(max(robot.distance for robot in search.robots))
            search.seconds += time.monotonic() - started

    def zoo(self) -> Zoo:
        """Return the best of each island, the champion first."""
        best = [island[0] for island in _islands(self.searches[EVOLUTION].robots)]
        return Zoo(_fittest(best, ISLANDS), self.setup.seconds, self.setup.parsed_ground())

    def distances(self, genomes: Sequence[Genome], step_share: float = 1.0) -> Array:
        """Return the m that each goes, at that share of the usual time step."""
        world = replace(self._world, time_step=step_share * self._world.time_step)
        lattices = [genome.lattice() for genome in genomes]
        return distances(lattices, world, self.setup.seconds, self._threads)

    def _score(self, genomes: Sequence[Genome], records: Numeric) -> list[Robot]:
        gone = self.distances(genomes)
        if len(doubted := np.flatnonzero(gone > records)):
            again = self.distances([genomes[index] for index in doubted.tolist()], 0.5)
            gone[doubted] = np.minimum(gone[doubted], again)
        return list(map(Robot, genomes, gone.tolist()))


def _guess(_kept: Sequence[Robot], count: int, random: Generator) -> list[Genome]:
    return [random_genome(random) for _ in range(count)]


def _climb(kept: Sequence[Robot], count: int, random: Generator) -> list[Genome]:
    return [mutate(kept[0].genome, random) for _ in range(count)]


def _breed(kept: Sequence[Robot], _count: int, random: Generator) -> list[Genome]:
    """Return as many children as each island has members, island by island."""

    def parent(pool: Sequence[Robot]) -> Genome:
        return _fittest([pool[i] for i in random.integers(len(pool), size=2)], 1)[0].genome

    children = []
    for island in _islands(kept):
        for _ in island:
            child = parent(island)
            if random.random() < _CROSSING:
                mate = parent(kept if random.random() < _FOREIGN_MATE else island)
                child = cross(child, mate, random)
            children.append(mutate(child, random))
    return children


def _survivors(parents: Sequence[Robot], children: Sequence[Robot]) -> list[Robot]:
    pairs = zip(_islands(children), _islands(parents), strict=True)
    return [robot for young, old in pairs for robot in _fittest([*young, *old], len(young))]


def _islands(robots: Sequence[Robot]) -> list[Sequence[Robot]]:
    size = len(robots) // ISLANDS
    return [robots[island * size : (island + 1) * size] for island in range(ISLANDS)]


def _fittest(robots: Sequence[Robot], count: int) -> list[Robot]:
    """Of two that are as good, the earlier stays."""
    return sorted(robots, key=lambda robot: -robot.distance)[:count]


_PROPOSALS: dict[str, Callable[[Sequence[Robot], int, Generator], list[Genome]]] = {
    EVOLUTION: _breed,
    HILL_CLIMBER: _climb,
    RANDOM_SEARCH: _guess,
}

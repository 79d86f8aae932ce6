"""The genetic operators: random genomes, mutation, mirroring and crossover."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from soft_locomotion.lattice.model import lengths, spans
from soft_locomotion.studies.soft_robots import hexapod
from soft_locomotion.studies.soft_robots.hexapod import PAIRS, PLACES, REGION_OF_PAIR, Genome
from soft_locomotion.util.arrays import Array

_ANCESTOR = Genome.ancestor()
_FEWEST_MASSES = 24
_LEAST_SUPPORT = 3  # neighbours that hold a new mass in place
_PHASE = 2  # its column among a tissue's parameters
_MOST_FIRST_CHANGES = 10
_MIRRORING = 0.9  # the share of mutants whose two sides are made alike

_DIRECTIONS = spans(PLACES, PAIRS) / lengths(PLACES, PAIRS)[:, None]  # (pairs, 3)
_OFFSETS = (PLACES - PLACES.mean(axis=0)) / PLACES.std(axis=0)  # (places, 3) from the middle
# Over which springs a change of shape spreads: all, the legs, and two ways of bending the body.
_SPREADS = (1.0, REGION_OF_PAIR >= hexapod.BODY_CELLS, *_OFFSETS[PAIRS].mean(axis=1).T[:2])


def _twins(count: int, across: int) -> Array:
    """Return the mirror twin of each of `count` things that are numbered row by row."""
    return np.arange(count).reshape(-1, across)[:, ::-1].ravel()


_TWIN_PLACES, _TWIN_LEGS = _twins(len(PLACES), hexapod.GRID[2]), _twins(hexapod.LEGS, 2)
_TWIN_REGIONS = np.concatenate([_twins(hexapod.BODY_CELLS, 3), hexapod.BODY_CELLS + _TWIN_LEGS])
_TWIN_PAIRS = np.array([hexapod.PAIR_INDEX[frozenset(p)] for p in _TWIN_PLACES[PAIRS].tolist()])


def change_tissues(genome: Genome, random: Generator) -> Genome:
    """Move some of the tissues' a, b, c and k, by a little or by much."""
    low, high = hexapod.TISSUE_LIMITS
    steps = random.normal(0.0, random.choice((0.03, 0.1, 0.3)), low.shape) * (high - low)
    return _with_tissues(genome, genome.tissues + steps * (random.random(low.shape) < 0.25))


def change_region(genome: Genome, random: Generator) -> Genome:
    """Make one region of another tissue."""
    region, kinds = random.integers(hexapod.REGIONS), len(hexapod.TISSUES)
    tissue = (genome.regions[region] + random.integers(1, kinds)) % kinds
    return replace(genome, regions=_changed(genome.regions, region, tissue))


def change_legs(genome: Genome, random: Generator) -> Genome:
    """Lengthen or shorten one leg, or all."""
    which = random.integers(hexapod.LEGS) if random.random() < 0.7 else slice(None)
    length = np.clip(genome.legs[which] + random.normal(0.0, 0.02), *hexapod.LEG_LENGTH)
    return replace(genome, legs=_changed(genome.legs, which, length))


def add_spring(genome: Genome, random: Generator) -> Genome:
    """Join two masses of one cell that have no spring."""
    free = np.flatnonzero(genome.weights[PAIRS].all(axis=1) & (genome.springs == 0.0))
    return replace(genome, springs=_changed(genome.springs, _one_of(free, random), 1.0))


def remove_spring(genome: Genome, random: Generator) -> Genome:
    """Take one spring away."""
    spring = _one_of(np.flatnonzero(genome.springs), random)
    return replace(genome, springs=_changed(genome.springs, spring, 0.0))


def change_rest_length(genome: Genome, random: Generator) -> Genome:
    """Lengthen or shorten one spring."""
    spring = _one_of(np.flatnonzero(genome.springs), random)
    scale = np.clip(genome.springs[spring] + random.normal(0.0, 0.1), *hexapod.REST_SCALE)
    return replace(genome, springs=_changed(genome.springs, spring, scale))


def change_shape(genome: Genome, random: Generator) -> Genome:
    """Change many rest lengths as one strain would, so that legs lean or the back arches."""
    strain = random.normal(0.0, random.choice((0.02, 0.05, 0.1)), (3, 3))
    spreads = (*_SPREADS, random.integers(hexapod.REGIONS) == REGION_OF_PAIR)
    stretch = (_DIRECTIONS @ strain * _DIRECTIONS).sum(axis=1)
    scales = genome.springs + stretch * spreads[random.integers(len(spreads))]
    return replace(genome, springs=np.clip(scales, *hexapod.REST_SCALE) * (genome.springs > 0.0))


def add_mass(genome: Genome, random: Generator) -> Genome:
    """Fill an empty place, and join it to its neighbours. The other masses get lighter."""
    present = genome.weights > 0.0
    reaching = present[PAIRS].sum(axis=1) == 1
    neighbours = np.bincount(PAIRS[reaching].ravel(), minlength=len(PLACES))
    place = _one_of(np.flatnonzero(~present & (neighbours >= _LEAST_SUPPORT)), random)
    springs = _changed(genome.springs, reaching & np.isin(PAIRS, place).any(axis=1), 1.0)
    return replace(genome, weights=_changed(genome.weights, place, 1.0), springs=springs)


def remove_mass(genome: Genome, random: Generator) -> Genome:
    """Take one mass away with its springs. The other masses get heavier."""
    places = np.flatnonzero(genome.weights)
    if len(places) <= _FEWEST_MASSES:
        return genome
    place = random.choice(places)
    springs = _changed(genome.springs, (place == PAIRS).any(axis=1), 0.0)
    return replace(genome, weights=_changed(genome.weights, place, 0.0), springs=springs)


def move_mass(genome: Genome, random: Generator) -> Genome:
    """Pass weight from one mass to another."""
    pair = random.choice(np.flatnonzero(genome.weights), 2, replace=False)
    (giver, taker), (least, most) = genome.weights[pair], hexapod.WEIGHT
    amount = random.random() * min(giver - least, most - taker)
    return replace(genome, weights=_changed(genome.weights, pair, (giver - amount, taker + amount)))


def shift_weight(genome: Genome, random: Generator) -> Genome:
    """Make the body heavier towards one end, and lighter towards the other."""
    slope = random.normal(0.0, random.choice((0.05, 0.15)), 3)
    weights = np.clip(genome.weights * np.exp(_OFFSETS @ slope), *hexapod.WEIGHT)
    return replace(genome, weights=weights * (genome.weights > 0.0))


Change = Callable[[Genome, Generator], Genome]
BODY_CHANGES: tuple[Change, ...] = (
    *(change_legs, add_spring, remove_spring, change_rest_length),
    *(add_mass, remove_mass, move_mass),
)
# Each entry is equally likely: 35% change control, 30% rest lengths, 20% add or remove a spring or
# a mass, 10% move weight, and 5% change the legs.
_CHANGES = (
    *BODY_CHANGES,
    *(shift_weight, *[change_shape] * 5),
    *(*[change_tissues] * 4, *[change_region] * 3),
)


def random_genome(random: Generator) -> Genome:
    """Return any tissues, regions and legs, on the ancestor's body with a few changes."""
    genome = replace(
        _ANCESTOR,
        tissues=random.uniform(*hexapod.TISSUE_LIMITS),
        regions=random.integers(len(hexapod.TISSUES), size=hexapod.REGIONS),
        legs=random.uniform(*hexapod.LEG_LENGTH, hexapod.LEGS),
    )
    for change in random.integers(len(BODY_CHANGES), size=random.integers(_MOST_FIRST_CHANGES + 1)):
        genome = BODY_CHANGES[change](genome, random)
    return genome


def mutate(genome: Genome, random: Generator) -> Genome:
    """Make one change or more, two on average, and mostly to both sides of the body."""
    child = genome
    for change in random.integers(len(_CHANGES), size=random.geometric(0.5)):
        child = _CHANGES[change](child, random)
    if random.random() < _MIRRORING:
        for left in random.permutation(2):  # the changes may all be on one side
            even = mirrored(child, bool(left))
            is_new = not all(map(np.array_equal, vars(even).values(), vars(genome).values()))
            if is_new and np.count_nonzero(even.weights) >= _FEWEST_MASSES:
                return even
    return child


def crossover(one: Genome, other: Genome, random: Generator) -> Genome:
    """Return the rear of one body and the front of the other, with each tissue from either."""
    cut = random.integers(1, hexapod.GRID[1])
    rear_places = PLACES[:, 1] < cut
    weights = np.where(rear_places, one.weights, other.weights)
    springs = np.where(rear_places[PAIRS[:, 0]], one.springs, other.springs)
    rear_regions = np.zeros(hexapod.REGIONS, bool)
    rear_regions[REGION_OF_PAIR[rear_places[PAIRS].all(axis=1)]] = True
    if np.count_nonzero(weights) < _FEWEST_MASSES:
        return one
    return Genome(
        np.where(random.random((len(one.tissues), 1)) < 0.5, one.tissues, other.tissues),
        np.where(rear_regions, one.regions, other.regions),
        np.where(rear_regions[hexapod.BODY_CELLS :], one.legs, other.legs),
        weights,
        springs * weights[PAIRS].all(axis=1),
    )


def differential_step(genome: Genome, better: Genome, worse: Genome, random: Generator) -> Genome:
    """Take a step of differential evolution, in the direction from `worse` to `better`."""
    share = random.uniform(0.3, 1.2)

    def moved(name: str, limits: tuple[float, float]) -> Array:
        own, ahead, behind = (getattr(each, name) for each in (genome, better, worse))
        step = (ahead - behind) * (ahead * behind > 0.0)
        values: Array = np.clip(own + share * step, *limits) * (own > 0.0)
        return values

    steps = better.tissues - worse.tissues
    steps[:, _PHASE] = (steps[:, _PHASE] + math.pi) % math.tau - math.pi
    return replace(
        _with_tissues(genome, genome.tissues + share * steps),
        legs=moved("legs", hexapod.LEG_LENGTH),
        weights=moved("weights", hexapod.WEIGHT),
        springs=moved("springs", hexapod.REST_SCALE),
    )


def mirrored(genome: Genome, left: bool) -> Genome:
    """Keep the left or the right side, and replace the other side by its mirror image.

    Such a robot goes straight and seldom tips over, and it has half as many numbers to get right.
    """

    def even(values: Array, twins: Array, leftness: Array | None = None) -> Array:
        leftness = np.arange(len(twins)) if leftness is None else leftness
        return np.where((leftness > leftness[twins]) == left, values, values[twins])

    weights = even(genome.weights, _TWIN_PLACES)
    # The ends count unequally, to tell apart two twins that cross in the body's middle.
    springs = even(genome.springs, _TWIN_PAIRS, PLACES[PAIRS, 2] @ (1.1, 1.0))
    regions, legs = even(genome.regions, _TWIN_REGIONS), even(genome.legs, _TWIN_LEGS)
    return Genome(genome.tissues, regions, legs, weights, springs * weights[PAIRS].all(axis=1))


def _with_tissues(genome: Genome, tissues: Array) -> Genome:
    tissues[:, _PHASE] %= math.tau
    return replace(genome, tissues=np.clip(tissues, *hexapod.TISSUE_LIMITS))


def _changed(values: Array, where: object, new: object) -> Array:
    changed: Array = values.copy()
    changed[where] = new  # type: ignore[call-overload]
    return changed


def _one_of(indices: Array, random: Generator) -> Array:
    """Return (1,), or (0,) if there is none."""
    chosen: Array = random.choice(indices, min(len(indices), 1))
    return chosen

"""Soft robots as JSON: one robot or a zoo of several, with the trial that they were scored in.

A mass is [place, weight], and a spring is [place, place, factor on its rest length]. A place is
24 * level + 4 * row + column on the grid that `hexapod` describes.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import decode_text, read_file
from soft_locomotion.files.settings import (
    NonNegative,
    Number,
    Settings,
    check_format_version,
    parse_settings,
)
from soft_locomotion.ground.files import Ground, parse_ground
from soft_locomotion.studies.soft_robots import hexapod
from soft_locomotion.studies.soft_robots.hexapod import (
    LEGS,
    PAIRS,
    PLACES,
    REGIONS,
    TISSUES,
    Genome,
)

MAX_ROBOTS = 16
Seconds = Annotated[Number, Field(ge=0.1, le=30.0)]

_FORMAT_VERSION = 1
_SIZE_LIMIT = 1 << 22
_Place = Annotated[int, Field(ge=0, lt=len(PLACES))]
_LegLength = Annotated[Number, Field(ge=0.01, le=1.0)]
_Factor = Annotated[Number, Field(ge=0.01, le=100.0)]


class _Tissue(Settings):
    a: _Factor
    b: Annotated[NonNegative, Field(le=1.0)]
    c: Annotated[Number, Field(ge=-100.0, le=100.0)]
    k: Annotated[NonNegative, Field(le=1e9)]


class _Tissues(Settings):
    muscle_1: _Tissue
    muscle_2: _Tissue
    muscle_3: _Tissue
    muscle_4: _Tissue
    soft: _Tissue
    support: _Tissue


class StoredRobot(Settings):
    """A genome as it is written. Its limits are wider than evolution's, to allow for editing."""

    distance_m: NonNegative = 0.0
    tissues: _Tissues
    regions: Annotated[tuple[str, ...], Field(min_length=REGIONS, max_length=REGIONS)]
    leg_lengths_m: Annotated[tuple[_LegLength, ...], Field(min_length=LEGS, max_length=LEGS)]
    masses: Annotated[tuple[tuple[_Place, _Factor], ...], Field(min_length=1)]
    springs: tuple[tuple[_Place, _Place, _Factor], ...]

    @model_validator(mode="after")
    def _check(self) -> "StoredRobot":
        if not set(self.regions) <= set(TISSUES):
            raise ValueError(f"each region should be one of {', '.join(TISSUES)}")
        places, pairs = dict(self.masses), [frozenset(spring[:2]) for spring in self.springs]
        if len(places) < len(self.masses) or len(set(pairs)) < len(pairs):
            raise ValueError("a mass or a spring is given twice")
        for *ends, _ in self.springs:
            if frozenset(ends) not in hexapod.PAIR_INDEX or not places.keys() >= set(ends):
                raise ValueError(f"the spring {sorted(ends)} should join two masses of one cell")
        return self

    def individual(self) -> "Individual":
        """Undo `robot_values`."""
        weights, springs = np.zeros(len(PLACES)), np.zeros(len(PAIRS))
        for place, weight in self.masses:
            weights[place] = weight
        for *ends, scale in self.springs:
            springs[hexapod.PAIR_INDEX[frozenset(ends)]] = scale
        tissues = np.array([[t.a, t.b, t.c, t.k] for _, t in self.tissues])
        regions = np.array([TISSUES.index(name) for name in self.regions])
        genome = Genome(tissues, regions, np.array(self.leg_lengths_m), weights, springs)
        return Individual(genome, self.distance_m)


class _StoredZoo(Settings):
    seconds: Seconds
    ground: dict[str, Any] | None = None
    robots: Annotated[tuple[StoredRobot, ...], Field(min_length=1, max_length=MAX_ROBOTS)]


@dataclass(frozen=True)
class Individual:
    """A genome, and the distance that it walked, m."""

    genome: Genome
    distance: float


@dataclass(frozen=True)
class Zoo:
    """Robots, and the trial that they were scored in."""

    robots: Sequence[Individual]
    seconds: float
    ground: Ground | None  # None for the engine's own floor

    def champion(self) -> "Zoo":
        """Return a zoo of only the first robot."""
        return Zoo(self.robots[:1], self.seconds, self.ground)

    def to_json(self) -> str:
        """Return the file's content, with every digit, so that each robot walks as it did."""
        ground = self.ground and self.ground.model_dump(mode="json", exclude_none=True)
        values = {"format_version": _FORMAT_VERSION, "seconds": self.seconds, "ground": ground}
        return json.dumps({**values, "robots": list(map(robot_values, self.robots))}) + "\n"


def robot_values(robot: Individual) -> dict[str, Any]:
    """Return what `StoredRobot` reads."""
    genome = robot.genome
    pairs, scales = PAIRS[genome.springs > 0.0].tolist(), genome.springs[genome.springs > 0.0]
    tissues = (dict(zip("abck", row, strict=True)) for row in genome.tissues.tolist())
    return {
        "distance_m": robot.distance,
        "tissues": dict(zip(TISSUES, tissues, strict=True)),
        "regions": [TISSUES[tissue] for tissue in genome.regions],
        "leg_lengths_m": genome.legs.tolist(),
        "masses": [[place, share] for place, share in enumerate(genome.weights.tolist()) if share],
        "springs": [[*pair, scale] for pair, scale in zip(pairs, scales.tolist(), strict=True)],
    }


def load_zoo(path: Path) -> Zoo:
    """Read a file of one robot or several."""
    values = read_versioned_json(path, "robot", _SIZE_LIMIT, _FORMAT_VERSION)
    stored = parse_settings(_StoredZoo, values, path)
    robots = [robot.individual() for robot in stored.robots]
    return Zoo(robots, stored.seconds, parse_ground(stored.ground, path) if stored.ground else None)


def read_versioned_json(path: Path, kind: str, size_limit: int, newest: int) -> dict[str, Any]:
    """Return a JSON file's object, less its `format_version`, which is checked here."""
    text = decode_text(read_file(path, kind, size_limit)).replace("\u00a0", " ")
    try:
        values = json.loads(text)
    except json.JSONDecodeError as error:
        raise SoftLocomotionError(f"{path}, line {error.lineno}: not JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise SoftLocomotionError(f"{path}: a {kind} file holds one JSON object")
    check_format_version(values.pop("format_version", None), newest, path)
    return values

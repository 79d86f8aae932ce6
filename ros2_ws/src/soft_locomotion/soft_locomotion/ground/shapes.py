"""The shapes that a ground file may have, and the `Terrain` that they add up to."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import Interval, Number, Settings
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.util.arrays import Array

SPACING = 0.02  # m, the radius of a foot
MAX_SIDE = 40.0  # m

_Height = Annotated[Number, Field(ge=-10, le=10)]
_Length = Annotated[Number, Field(ge=SPACING, le=MAX_SIDE)]
_Box = tuple[tuple[float, float], tuple[float, float]]


class Patch(Settings):
    """A rectangle of another ground, whose surface is `height` above what is around it."""

    ground: dict[str, Any]  # a ground file's keys; in a file, also a preset's or a file's name
    x: Interval
    y: Interval
    height: _Height = 0.0

    @field_validator("x", "y")
    @classmethod
    def _check_width(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[1] - bounds[0] < 2 * SPACING:
            raise ValueError(f"should be at least {2 * SPACING} m apart")
        return bounds

    def box(self) -> _Box:
        """Return the x and y that it spans, m."""
        return self.x, self.y

    def overlaps(self, other: "Patch") -> bool:
        """Return whether they share more than an edge."""
        spans = zip(self.box(), other.box(), strict=True)
        return all(one[0] < two[1] and two[0] < one[1] for one, two in spans)


class HeightField(Settings):
    """Measured heights on a grid. Each row runs along y, and the next is farther along x."""

    corner: tuple[Number, Number]
    spacing: _Length
    heights: tuple[tuple[_Height, ...], ...]

    @field_validator("heights")
    @classmethod
    def _check_shape(cls, rows: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
        if len(rows) < 2 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
            raise ValueError("should be two or more rows of equal length, of two or more heights")
        return rows

    def box(self) -> _Box:
        """Return the x and y that it spans, m."""
        (x, y), (rows, columns) = self.corner, np.shape(self.heights)
        return (x, x + (rows - 1) * self.spacing), (y, y + (columns - 1) * self.spacing)

    def sample(self, x: Array, y: Array) -> Array:
        """Return (len(x), len(y)) m."""
        nodes = (
            (axis - first) / self.spacing for axis, first in zip((x, y), self.corner, strict=True)
        )
        return _interpolated(np.array(self.heights), *nodes)


class Bumps(Settings):
    """Random hills, at most `height` from trough to crest and about `width` apart."""

    height: Annotated[Number, Field(gt=0, le=1)]
    width: _Length = 0.3
    size: _Length = 16.0  # m, the side of the square around the origin that they cover
    seed: Annotated[int, Field(ge=0)] = 0

    def box(self) -> _Box:
        """Return the x and y that they span, m."""
        return (-0.5 * self.size, 0.5 * self.size), (-0.5 * self.size, 0.5 * self.size)

    def sample(self, x: Array, y: Array) -> Array:
        """Return (len(x), len(y)) m."""
        count = int(self.size / self.width) + 2
        heights = np.random.default_rng(self.seed).uniform(-0.5, 0.5, (count, count)) * self.height
        nodes = ((axis + 0.5 * self.size) / self.width for axis in (x, y))
        # Easing in and out of each node rounds the hills off.
        return _interpolated(heights, *(n - np.sin(2 * np.pi * n) / (2 * np.pi) for n in nodes))


def build_terrain(
    fields: Sequence[HeightField | Bumps], patches: Sequence[Patch], laws: Sequence[ContactLaw]
) -> Terrain:
    """Return the sum of `fields`, under `patches` that follow `laws`. A later patch lies on top."""
    if not (fields or patches):
        return Terrain.of_blocks(())
    boxes = np.array([shape.box() for shape in (*fields, *patches)])
    lowest, highest = boxes[:, :, 0].min(axis=0), boxes[:, :, 1].max(axis=0)
    if (highest - lowest).max() > MAX_SIDE:
        raise SoftLocomotionError(f"a ground's shapes should fit into a square of {MAX_SIDE:g} m")
    # A patch's edge then falls between two nodes, and the outermost nodes lie beyond every patch.
    x, y = (
        np.arange(low - 1.5 * SPACING, high + 2.0 * SPACING, SPACING)
        for low, high in zip(lowest, highest, strict=True)
    )
    raised, numbers = np.zeros((len(x), len(y))), np.zeros((len(x), len(y)), np.int32)
    for number, patch in enumerate(patches, 1):
        inside = np.ix_(
            *((low <= n) & (n <= high) for n, (low, high) in zip((x, y), patch.box(), strict=True))
        )
        raised[inside], numbers[inside] = patch.height, number
    height = sum((field.sample(x, y) for field in fields), raised).astype(np.float32)
    return Terrain((float(x[0]), float(y[0])), SPACING, height, numbers, tuple(laws))


def _interpolated(values: Array, rows: Array, columns: Array) -> Array:
    """Return `values` at fractional rows and columns; beyond its edges they stay the same."""
    for nodes in (rows, columns):
        indices = np.arange(len(values))
        values = np.array([np.interp(nodes, indices, line) for line in values.T])
    return values

"""Solid blocks on the ground, and finding those near a place."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.geometry import Box
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.util.arrays import Array

CELL = 0.5  # m
_NOWHERE = Box(0.0, 0.0, -1e3, 1.0, 0.0, 1.0, 1.0, 0.0)


@dataclass(frozen=True)
class Block:
    """A box with rounded edges that follows a law. It does not move.

    Attributes:
        centre: x, y in m.
        size: its length, width and thickness, m.
        law: with one value a parameter.
        yaw: rad from the ground's x to its length.
        edge_radius: m; at most half of each size.
        base: m from the plane up to its underside.
        give_below: m by which the soft things that it lies on can yield.
    """

    centre: tuple[float, float]
    size: tuple[float, float, float]
    law: ContactLaw
    yaw: float = 0.0
    edge_radius: float = 0.0
    base: float = 0.0
    give_below: float = 0.0

    def __post_init__(self) -> None:
        if not (min(self.size) > 0.0 and 0.0 <= 2.0 * self.edge_radius <= min(self.size)):
            raise SoftLocomotionError(
                "a block needs a length, a width and a thickness of at least twice its edge_radius"
            )

    @property
    def top(self) -> float:
        """Its upper face, m above the plane."""
        return self.base + self.size[2]

    @property
    def crush_depth(self) -> float:
        """The depth, m, at which it bottoms out. A narrow block does so before its middle."""
        return min(self.size[2] + self.give_below, 0.5 * min(self.size[:2]))

    @property
    def box(self) -> Box:
        """Its shape."""
        (length, width, _), turn = self.size, (math.cos(self.yaw), math.sin(self.yaw))
        return Box(*self.centre, self.top, *turn, 0.5 * length, 0.5 * width, self.edge_radius)

    def corners(self, margin: float = 0.0) -> Array:
        """Return (4, 2) m: x and y of the rectangle that it covers, widened by `margin`, m."""
        box = self.box
        half = np.array([box.half_length, box.half_width]) + margin
        axes = np.array([[box.cos_yaw, box.sin_yaw], [-box.sin_yaw, box.cos_yaw]])
        corners: Array = self.centre + (half * [[1, 1], [-1, 1], [-1, -1], [1, -1]]) @ axes
        return corners


class BlockGrid:
    """Finds the blocks near a place, at a cost that does not grow with those far from it."""

    def __init__(self, blocks: Sequence[Block], reach: float = 0.0) -> None:
        """List for each square of a grid the blocks that come within `reach`, m, of it."""
        self._boxes = np.array([*(block.box for block in blocks), _NOWHERE]).T.copy()
        self.tops = np.array([*(block.top for block in blocks), _NOWHERE.top])  # m, by index
        corners = np.array([block.corners(reach) for block in blocks] or [np.zeros((4, 2))])
        self.corner = corners.min(axis=(0, 1)) - CELL
        cells = ((corners - self.corner) // CELL).astype(int)
        listed = defaultdict(list)
        for index in range(len(blocks)):
            first, last = cells[index].min(axis=0), cells[index].max(axis=0)
            for row, column in np.ndindex(*(last - first + 1)):
                listed[first[0] + row, first[1] + column].append(index)
        most = max(map(len, listed.values()), default=1)
        self.table = np.full((most, *(cells.max(axis=(0, 1)) + 2)), -1)
        for (row, column), indices in listed.items():
            self.table[: len(indices), row, column] = indices

    def near(self, x: Array, y: Array) -> Array:
        """Return (k, ...) indices of the blocks that may be in reach of places, m; -1 fills up."""
        row, column = (
            np.fmin(np.fmax((values - first) / CELL, 0), count - 1).astype(int)
            for values, first, count in zip((x, y), self.corner, self.table.shape[1:], strict=True)
        )
        return self.table[:, row, column]

    def boxes(self, indices: Array) -> Box:
        """Return the shapes of those blocks. That of -1 is far below everything."""
        return Box(*self._boxes[:, indices])

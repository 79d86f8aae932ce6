"""Ground beyond a uniform plane: a height field, patches that follow other laws, and blocks."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground import geometry
from soft_locomotion.ground.blocks import Block, BlockGrid
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.util.arrays import Array

REACH = 0.25  # m; `distance` may overlook a block that is farther away


@dataclass(frozen=True, eq=False)
class Terrain:
    """A floor and the blocks on it, in the ground's frame.

    The floor is given on a square grid. Beyond the grid, its edges go on for ever.

    Attributes:
        corner: x, y in m of the node [0, 0].
        spacing: m between nodes.
        height: (nx, ny) m above the plane, bilinear between nodes; at least 2 by 2.
        patch: (nx, ny) whole numbers; 0 for the scene's own law, and i for `laws[i - 1]`.
        laws: of the patches, each with one value a parameter.
        blocks: what stands on the floor.
    """

    corner: tuple[float, float]
    spacing: float
    height: Array
    patch: Array
    laws: tuple[ContactLaw, ...] = ()
    blocks: tuple[Block, ...] = ()

    @classmethod
    def of_blocks(cls, blocks: Sequence[Block]) -> "Terrain":
        """Return these blocks on a plane of the scene's own law."""
        level = np.zeros((2, 2), np.float32)
        return cls((0.0, 0.0), 1.0, level, level.astype(np.int32), blocks=tuple(blocks))

    @property
    def all_laws(self) -> tuple[ContactLaw, ...]:
        """The patches' laws and then the blocks', so block i has the number 1 + len(laws) + i."""
        return (*self.laws, *(block.law for block in self.blocks))

    @functools.cached_property
    def is_level(self) -> bool:
        """Whether the floor lies in the plane everywhere."""
        return not self.height.any()

    @functools.cached_property
    def extent(self) -> Array:
        """(2, 2) m: the least and the greatest x and y of the floor's shapes and the blocks."""
        grid = self.corner + np.outer([0, self.spacing], np.array(self.height.shape) - 1)
        is_bare = self.blocks and self.is_level and not self.laws
        corners = np.vstack([*([] if is_bare else [grid]), *(b.corners() for b in self.blocks)])
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    @functools.cached_property
    def tallest_block(self) -> float:
        """The m from the lowest block's underside to the highest top; zero without blocks."""
        heights = [height for block in self.blocks for height in (block.base, block.top)]
        return max(heights, default=0.0) - min(heights, default=0.0)

    @functools.cached_property
    def block_grid(self) -> BlockGrid:
        """Finds the blocks within `REACH` of a place."""
        return BlockGrid(self.blocks, REACH)

    def top(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the highest surface over those points, (...) m, and its block; -1 is the floor."""
        height = np.zeros(np.broadcast(x, y).shape) if self.is_level else self.surface(x, y)[0]
        block = np.full(height.shape, -1)
        for near in self.block_grid.near(x, y) if self.blocks else ():
            if near.max(initial=-1) < 0:
                break
            top = geometry.top_height(self.block_grid.boxes(near), x, y)
            height, block = np.maximum(top, height), np.where(top > height, near, block)
        return height, block

    def law_at(self, x: float, y: float, own: ContactLaw) -> ContactLaw:
        """Return the law of the highest surface over a point, m, in a scene whose law is `own`."""
        place = np.array(x), np.array(y)
        block = int(self.top(*place)[1])
        return self.blocks[block].law if block >= 0 else (own, *self.laws)[self.patch_at(*place)]

    def distance(self, points: Array) -> tuple[Array, Array]:
        """Return the signed m from (3, ...) points to the nearest surface, and its normal."""
        height, normal = self.surface(*points[:2])
        distance = (points[2] - height) * normal[2]
        for near in self.block_grid.near(*points[:2]) if self.blocks else ():
            gap, outward = geometry.from_point(self.block_grid.boxes(near), points)
            distance, normal = np.minimum(gap, distance), np.where(gap < distance, outward, normal)
        return distance, normal

    def surface(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the floor's height, (...) m, and unit normal, (3, ...), under those points, m."""
        (row, along_x, within_x), (column, along_y, within_y) = self._cell(x, 0), self._cell(y, 1)
        heights, width = self.height.ravel(), self.height.shape[1]
        first = row * width + column
        near, near_left, far, far_left = (
            heights.take(first + offset) for offset in (0, 1, width, width + 1)
        )
        rise_x, twist = far - near, far_left - far - near_left + near
        rise_y = near_left - near + twist * along_x
        height = near + rise_x * along_x + rise_y * along_y
        normal = np.array(
            [
                -(rise_x + twist * along_y) * within_x,
                -rise_y * within_y,
                np.full_like(height, self.spacing),
            ]
        )
        return height, normal / np.sqrt(np.square(normal).sum(axis=0))

    def patch_at(self, x: Array, y: Array) -> Array:
        """Return the number of the patch at the node nearest to each point, m."""
        row, column = (self._node(values, axis) + 0.5 for axis, values in enumerate((x, y)))
        numbers: Array = self.patch[row.astype(int), column.astype(int)]
        return numbers

    def _node(self, values: Array, axis: int) -> Array:
        """Unlike `clip`, this keeps a robot whose state is no longer finite on the grid."""
        nodes = (np.asarray(values) - self.corner[axis]) / self.spacing
        on_grid: Array = np.fmin(np.fmax(nodes, 0.0), self.height.shape[axis] - 1)
        return on_grid

    def _cell(self, values: Array, axis: int) -> tuple[Array, Array, Array]:
        """Return the cell's index, the share of the way across it, and whether it is inside."""
        nodes, last = self._node(values, axis), self.height.shape[axis] - 1
        index = np.minimum(np.floor(nodes), last - 1)
        return index.astype(int), nodes - index, (nodes > 0.0) & (nodes < last)

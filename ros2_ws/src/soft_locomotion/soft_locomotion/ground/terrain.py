"""Ground beyond a uniform plane: a height field, with patches that follow other laws."""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.util.arrays import Array


@dataclass(frozen=True, eq=False)
class Terrain:
    """Values on a square grid in the ground's frame. Beyond the grid, its edges go on for ever.

    Attributes:
        corner: x, y in m of the node [0, 0].
        spacing: m between nodes.
        height: (nx, ny) m above the plane, bilinear between nodes; at least 2 by 2.
        patch: (nx, ny) whole numbers; 0 for the scene's own law, and i for `laws[i - 1]`.
        laws: of the patches, each with one value a parameter.
    """

    corner: tuple[float, float]
    spacing: float
    height: Array
    patch: Array
    laws: tuple[ContactLaw, ...] = ()

    def surface(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the height, (...) m, and the unit normal, (3, ...), under those points, m."""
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

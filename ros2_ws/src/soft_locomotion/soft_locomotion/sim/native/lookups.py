"""What lies around each robot: the floor under a point, and the blocks in reach."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from soft_locomotion.ground.geometry import Box, to_own_axes
from soft_locomotion.sim.native.table import Batch
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Traced


class Floor(NamedTuple):
    """What `Terrain.surface` and `Terrain.patch_at` give."""

    height: Traced  # m
    normal: Array
    law: Traced


class NearBlock(NamedTuple):
    """One block for each robot."""

    exists: Traced  # false for a robot that has no further block in reach
    index: Traced
    box: Box
    crush_depth: Traced  # m
    law: Traced


def floor_under(batch: Batch, point: Array) -> Floor:
    """Return the floor under a (3,) point, m."""
    settings, heights = batch.settings, batch.inputs.heights
    result = batch.flow.memory((5,), [0.0, 0.0, 0.0, 1.0, 0.0])
    with batch.flow.when(settings.uneven > 0.0):
        spacing, columns = settings.floor_spacing, settings.floor_columns
        row, along_x, on_x = _cell(point[0] - settings.floor_x, spacing, settings.floor_rows)
        column, along_y, on_y = _cell(point[1] - settings.floor_y, spacing, columns)
        first = row * columns + column
        near, near_left, far, far_left = (
            heights[first + offset] for offset in (0.0, 1.0, columns, columns + 1.0)
        )
        rise_x, twist = far - near, far_left - far - near_left + near
        rise_y = near_left - near + twist * along_x
        normal = np.array([-(rise_x + twist * along_y) * on_x, -rise_y * on_y, spacing])
        nearest = first + np.floor(along_x + 0.5) * columns + np.floor(along_y + 0.5)
        result[0] = near + rise_x * along_x + rise_y * along_y
        result[1:4] = normal * (1.0 / np.sqrt(normal @ normal))
        result[4] = batch.inputs.patches[nearest]
    return Floor(result[0], result[1:4], result[4])


@contextlib.contextmanager
def each_block(batch: Batch, trunk: Array, spread: Traced, lowest: Traced) -> Iterator[NearBlock]:
    """Loop over the blocks that come within `spread` m of `trunk` sideways, and above `lowest` m.

    Each robot passes over its other blocks by itself, so the body runs only as often as the robot
    with the most blocks needs.
    """
    flow, settings = batch.flow, batch.settings
    spacing, rows, columns = settings.cells_spacing, settings.cells_rows, settings.cells_columns
    row = _cell(trunk[0] - settings.cells_x, spacing, rows + 1.0)[0]
    column = _cell(trunk[1] - settings.cells_y, spacing, columns + 1.0)[0]
    entry = flow.memory((), row * columns + column)
    with flow.loop():
        index = batch.inputs.near_blocks[entry[...]]
        exists = index >= 0.0
        flow.break_unless(exists)
        numbers = batch.inputs.blocks.row(index)
        box, (crush_depth, law, *_) = Box(*numbers[: len(Box._fields)]), numbers[len(Box._fields) :]
        along, across, _ = np.abs(to_own_axes(box, trunk))
        aside = np.maximum(along - box.half_length, across - box.half_width)
        in_reach = (aside < spread) & (lowest < box.top)
        passing = exists & ~in_reach
        entry[...] += np.where(passing, rows * columns, 0.0)
        flow.continue_if(passing)
        entry[...] += np.where(exists, rows * columns, 0.0)
        yield NearBlock(exists, index, box, crush_depth, law)


def _cell(offset: Traced, spacing: Traced, nodes: Traced) -> tuple[Traced, Traced, Traced]:
    """Return the cell's index, the share of the way across it, and 1 inside the grid or else 0."""
    place, last = offset * (1.0 / spacing), nodes - 1.0
    on_grid = np.where(place > 0.0, np.minimum(place, last), 0.0)  # also if it is not a number
    index = np.minimum(np.floor(on_grid), last - 1.0)
    return index, on_grid - index, np.where((place > 0.0) & (place < last), 1.0, 0.0)

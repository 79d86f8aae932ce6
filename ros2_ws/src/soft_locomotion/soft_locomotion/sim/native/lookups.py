"""What lies around each robot: the floor under a point, and the blocks in reach."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from soft_locomotion.ground.geometry import Box, to_own_axes
from soft_locomotion.sim.native.table import BLOCK_ROWS, LISTED_BLOCKS, SPARE_ROOM, Batch, Grid
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.flow import Memory
from soft_locomotion.util.lanes import Traced


class Floor(NamedTuple):
    """What `Terrain.surface` and `Terrain.patch_at` give."""

    height: Traced  # m
    normal: Array
    law: Traced


class FloorArea(NamedTuple):
    """The floor within each robot's reach."""

    ceiling: Traced  # m, its highest point
    uneven: Traced  # whether its height or its law varies
    law: Traced  # if it does not


class NearBlock:
    """One block for each robot. Its values are loaded where they are used."""

    def __init__(self, listed: Memory, turn: Traced) -> None:
        self._listed, self._turn = listed, turn

    @property
    def box(self) -> Box:
        """Its shape."""
        return Box(*self._listed.afresh(self._turn)[: len(Box._fields)])

    @property
    def exists(self) -> Traced:
        """False for a robot that has no further block in reach."""
        return self.labels[-1] >= 0.0

    @property
    def labels(self) -> Traced:
        """Its crush depth, m, the number of its law, and its own index."""
        return self._listed.afresh(self._turn)[len(Box._fields) :]


def floor_around(batch: Batch) -> FloorArea:
    """Return what the floor is like around each trunk."""
    settings, numbers = batch.settings, batch.flow.memory((3,), 0.0)
    with batch.flow.when(settings.uneven > 0.0):
        numbers[...] = batch.inputs.areas.row(_cell_of_trunk(batch, settings.areas))[:3]
    return FloorArea(numbers[0], numbers[1] > 0.0, numbers[2])


def floor_under(batch: Batch, point: Array, area: FloorArea) -> Floor:
    """Return the floor under a (3,) point, m, that is within the robot's `area`."""
    result = batch.flow.memory((5,), [area.ceiling, 0.0, 0.0, 1.0, area.law])
    with batch.flow.when(area.uneven):
        (x, y, spacing, rows, columns), heights = batch.settings.floor, batch.inputs.heights
        row, along_x, on_x = _cell(point[0] - x, spacing, rows)
        column, along_y, on_y = _cell(point[1] - y, spacing, columns)
        first = row * columns + column
        near, near_left, far, far_left = (
            heights[first + offset] for offset in (0.0, 1.0, columns, columns + 1.0)
        )
        rise_x, twist = far - near, far_left - far - near_left + near
        rise_y = near_left - near + twist * along_x
        normal = np.array([-(rise_x + twist * along_y) * on_x, -rise_y * on_y, spacing])
        nearest = first + np.floor(along_x + 0.5) * columns + np.floor(along_y + 0.5)
        height, law = near + rise_x * along_x + rise_y * along_y, batch.inputs.patches[nearest]
        found = np.array([height, *(normal * (1.0 / np.sqrt(normal @ normal))), law])
        result[...] = np.where(area.uneven, found, result[...])
    return Floor(result[0], result[1:4], result[4])


@contextlib.contextmanager
def each_block(batch: Batch, spread: Traced) -> Iterator[NearBlock]:
    """Loop over the blocks that come within `spread` m of the trunk sideways, and a few more.

    The table keeps a list of them, with some room to spare. It is made anew when a robot has used
    that room up. If it is too short, it is filled and gone through several times in every step.
    """
    flow, (x, y, radius) = batch.flow, batch["listed_around"][...]
    trunk = batch["position"][...]
    stale = flow.memory(
        (), np.where(np.hypot(trunk[0] - x, trunk[1] - y) + spread > radius, 1.0, 0.0)
    )
    entry = flow.memory((), -1.0)
    with flow.loop():
        more = flow.memory((), 0.0)
        with flow.when(stale[...] > 0.0):
            resumed = entry[...] >= 0.0
            entry[...] = np.where(resumed, entry[...], _cell_of_trunk(batch, batch.settings.cells))
            _list_blocks(batch, entry, spread + SPARE_ROOM, more)
            complete = np.where(resumed | (more[...] > 0.0), 0.0, 1.0)
            batch["listed_around"][...] = [*trunk[:2], (spread + SPARE_ROOM) * complete]
        with flow.loop(batch["blocks_listed"][...]) as turn:
            yield NearBlock(batch["listed"], turn)
        flow.break_unless(more[...] > 0.0)


def _list_blocks(batch: Batch, entry: Memory, radius: Traced, more: Memory) -> None:
    """List the blocks within `radius`, m, from an `entry` of `near_blocks` on, and move that on.

    Each robot passes over its other blocks by itself, so the list is only as long as the robot
    with the most blocks needs. `more` is set to 1 if it has no room for all.
    """
    flow, count, cells = batch.flow, batch["blocks_listed"], batch.settings.cells
    count[...], stride = 0.0, cells.rows * cells.columns
    with flow.loop():
        index = batch.inputs.near_blocks[entry[...]]
        flow.break_unless(exists := index >= 0.0)
        numbers = batch.inputs.blocks.row(index)[: BLOCK_ROWS - 1]
        box = Box(*numbers[: len(Box._fields)])
        along, across, _ = np.abs(to_own_axes(box, batch["position"][...]))
        in_reach = np.maximum(along - box.half_length, across - box.half_width) < radius
        passing = exists & ~in_reach
        entry[...] += np.where(passing, stride, 0.0)
        flow.continue_if(passing)
        more[...] = np.where(count[...] < LISTED_BLOCKS, 0.0, 1.0)
        flow.break_unless(count[...] < LISTED_BLOCKS)
        entry[...] += np.where(exists, stride, 0.0)
        batch["listed"][count[...]] = [*numbers, index]
        count[...] += 1.0


def _cell_of_trunk(batch: Batch, grid: Grid) -> Traced:
    """Return the flat index of the cell that each trunk is over, or nearest to."""
    x, y = batch["position"][:2]
    row = _cell(x - grid.x, grid.spacing, grid.rows + 1.0)[0]
    return row * grid.columns + _cell(y - grid.y, grid.spacing, grid.columns + 1.0)[0]


def _cell(offset: Traced, spacing: Traced, nodes: Traced) -> tuple[Traced, Traced, Traced]:
    """Return the cell's index, the share of the way across it, and 1 inside the grid or else 0."""
    place, last = offset * (1.0 / spacing), nodes - 1.0
    on_grid = np.where(place > 0.0, np.minimum(place, last), 0.0)  # also if it is not a number
    index = np.minimum(np.floor(on_grid), last - 1.0)
    return index, on_grid - index, np.where((place > 0.0) & (place < last), 1.0, 0.0)

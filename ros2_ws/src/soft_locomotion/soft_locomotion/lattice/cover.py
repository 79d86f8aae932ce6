"""What a mattress has beyond its springs: a cover that points press on, and foam that packs.

The cover is the quadratic B-spline of the top masses. It is smooth, so a foot feels no grid, and it
spreads a force over the nine nearest masses with the weights that give its position.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numba
import numpy as np

from soft_locomotion.lattice.tables import FORCE, POSITION, VELOCITY
from soft_locomotion.util.arrays import Array

# Between a point and the cover, along the normal and along the surface. A Go1's foot is stable on
# them at 2.5 ms steps, whatever lies behind.
STIFFNESS = 20_000.0  # N/m
DAMPING = 5.0  # N s/m
PACKED = 0.4  # the share of its height below which a layer is packed, and stiffens

# The columns of a point. Its place is from the block's first mass, and so is SPOT: where the part
# of the cover that is under it lies when at rest.
PLACE, SPEED, IMPULSE, ANCHOR, SPOT, SLIP, SLIDING, POINT_COLUMNS = 0, 3, 6, 9, 12, 14, 15, 16
# The entries of a grid.
LEVELS, ALONG_X, ALONG_Y, SPACING, LAYER_HEIGHT, PACKED_STIFFNESS, MU_K, MU_S = range(8)

_OUT_OF_REACH = 0.06  # m above the undisturbed surface
_Function = TypeVar("_Function", bound=Callable[..., object])
_Triple = tuple[float, float, float]


def _compiled(function: _Function) -> _Function:
    compiled: _Function = numba.njit(nogil=True, error_model="numpy")(function)
    return compiled


@_compiled
def _spline(place: float, count: int) -> tuple[int, _Triple, _Triple]:
    """Return the first of three masses around a place in cells, their weights and their slopes."""
    place = min(place, count - 1.501) if place > 0.5 else 0.5  # NaN too stays on the grid
    middle = int(place + 0.5)
    off = place - middle
    weights = (0.5 * (0.5 - off) ** 2, 0.75 - off * off, 0.5 * (0.5 + off) ** 2)
    return middle - 1, weights, (off - 0.5, -2.0 * off, off + 0.5)


@_compiled
def touch(masses: Array, grid: Array, points: Array, step: float) -> None:
    """Exchange one step's forces between the cover and the points, and move those on.

    Args:
        masses: the mattress's table.
        grid: its entries as named above.
        points: (n, POINT_COLUMNS).
        step: s.
    """
    for index in range(len(points)):
        point = points[index]
        if point[PLACE + 2] < _OUT_OF_REACH:
            _touch_one(masses, grid, point, step)
        else:
            point[SPOT], point[SPOT + 1] = point[PLACE], point[PLACE + 1]
            _let_go(point)
        for axis in range(3):
            point[PLACE + axis] += point[SPEED + axis] * step


@_compiled
def _let_go(point: Array) -> None:
    point[ANCHOR] = point[ANCHOR + 1] = point[ANCHOR + 2] = point[SLIP] = point[SLIDING] = 0.0


@_compiled
def _touch_one(masses: Array, grid: Array, point: Array, step: float) -> None:
    along_x, along_y, spacing = int(grid[ALONG_X]), int(grid[ALONG_Y]), grid[SPACING]
    row, of_row, row_slope = _spline(point[SPOT] / spacing, along_x)
    column, of_column, column_slope = _spline(point[SPOT + 1] / spacing, along_y)
    first = ((int(grid[LEVELS]) - 1) * along_x + row) * along_y + column
    x, y, z = point[PLACE], point[PLACE + 1], point[PLACE + 2]  # these end up from the cover
    vx, vy, vz = point[SPEED], point[SPEED + 1], point[SPEED + 2]
    nx = ny = 0.0
    for i in range(3):
        for j in range(3):
            mass, weight = first + i * along_y + j, of_row[i] * of_column[j]
            x -= weight * masses[POSITION, mass]
            y -= weight * masses[POSITION + 1, mass]
            z -= weight * masses[POSITION + 2, mass]
            vx -= weight * masses[VELOCITY, mass]
            vy -= weight * masses[VELOCITY + 1, mass]
            vz -= weight * masses[VELOCITY + 2, mass]
            nx -= row_slope[i] * of_column[j] * masses[POSITION + 2, mass] / spacing
            ny -= of_row[i] * column_slope[j] * masses[POSITION + 2, mass] / spacing
    # The cover stretches, so the spot is found by iteration, one round in each step.
    point[SPOT] = min(max(point[SPOT] + 0.5 * x, 0.0), along_x * spacing)
    point[SPOT + 1] = min(max(point[SPOT + 1] + 0.5 * y, 0.0), along_y * spacing)
    nz = 1.0 / math.sqrt(nx * nx + ny * ny + 1.0)
    nx, ny = nx * nz, ny * nz
    rising = vx * nx + vy * ny + vz * nz
    load = -STIFFNESS * z * nz - DAMPING * rising
    if not (z < 0.0 and load > 0.0):
        _let_go(point)
        return

    vx, vy, vz = vx - rising * nx, vy - rising * ny, vz - rising * nz
    tx, ty, tz = _friction(grid, point, (vx, vy, vz), (nx, ny, nz), load, step)
    force = (load * nx + tx, load * ny + ty, load * nz + tz)
    for axis in range(3):
        point[IMPULSE + axis] += force[axis] * step
        for i in range(3):
            for j in range(3):
                share = of_row[i] * of_column[j]
                masses[FORCE + axis, first + i * along_y + j] -= share * force[axis]


@_compiled
def _friction(
    grid: Array, point: Array, slip: _Triple, normal: _Triple, load: float, step: float
) -> _Triple:
    """Return the N of a spring to an anchor on the cover, which follows once the point slides."""
    out = point[ANCHOR] * normal[0] + point[ANCHOR + 1] * normal[1] + point[ANCHOR + 2] * normal[2]
    for axis in range(3):
        point[ANCHOR + axis] += slip[axis] * step - out * normal[axis]
    x = -STIFFNESS * point[ANCHOR] - DAMPING * slip[0]
    y = -STIFFNESS * point[ANCHOR + 1] - DAMPING * slip[1]
    z = -STIFFNESS * point[ANCHOR + 2] - DAMPING * slip[2]
    size = math.sqrt(x * x + y * y + z * z)
    point[SLIP] = math.sqrt(slip[0] ** 2 + slip[1] ** 2 + slip[2] ** 2)
    if size <= load * grid[MU_K if point[SLIDING] else MU_S]:
        point[SLIDING] = 0.0
        return x, y, z
    share = load * grid[MU_K] / size
    force = (x * share, y * share, z * share)
    point[SLIDING] = 1.0
    for axis in range(3):
        point[ANCHOR + axis] = -force[axis] / STIFFNESS
    return force


@_compiled
def crush(masses: Array, grid: Array) -> None:
    """Push apart two masses of a column that have come close; springs alone would snap through."""
    layer = int(grid[ALONG_X] * grid[ALONG_Y])
    least, stiffness = np.float32(PACKED * grid[LAYER_HEIGHT]), np.float32(grid[PACKED_STIFFNESS])
    height, force = masses[POSITION + 2], masses[FORCE + 2]
    for level in range(1, int(grid[LEVELS])):
        lower, upper = height[(level - 1) * layer :], height[level * layer :]
        on_lower, on_upper = force[(level - 1) * layer :], force[level * layer :]
        for mass in range(layer):
            push = stiffness * max(least - (upper[mass] - lower[mass]), np.float32(0.0))
            on_upper[mass] += push
            on_lower[mass] -= push

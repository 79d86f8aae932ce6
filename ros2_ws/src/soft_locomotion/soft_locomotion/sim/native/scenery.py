"""The ground of a scene, as the arrays that the kernel looks up."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground import blocks
from soft_locomotion.ground.mixed_law import LAW_ROWS, LawTable
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot.description import Robot
from soft_locomotion.sim.interface import Scene
from soft_locomotion.sim.native.table import SPARE_ROOM, SPHERES, Grid, Inputs, Model, Settings
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.flow import Lookup

if TYPE_CHECKING:
    from soft_locomotion.lattice.mattress import Mattresses

_FEET = 4
_MOST_ENTRIES = 2**24  # the kernel counts in single precision
_TRAVEL = 0.05  # m in one step
_AREA = 0.25  # m, the side of a cell of `_areas`


class Scenery:
    """What the robots are on.

    Attributes:
        laws: the robots' own, and the kinds that the kernel has to know.
        mattresses: one for each robot, while they are on a lattice.
        inputs: the kernel's `Inputs`, in their order.
    """

    inputs: tuple[Array, ...]

    def __init__(self, robot: Robot, count: int, body_contact: bool) -> None:
        self._own_laws = np.zeros((LAW_ROWS, count))
        self.laws = LawTable(self._own_laws, Model.laws)
        self._reach, self._body_contact = _reach(robot) + _TRAVEL + SPARE_ROOM, body_contact
        self._points = SPHERES if body_contact else _FEET  # that a lattice feels
        self._lattice_forces = np.zeros((count, SPHERES, 3), np.float32)
        self._terrain: Terrain | None = None
        self.mattresses: Mattresses | None = None
        self._lay(None)

    def holds(self, scene: Scene) -> bool:
        """Return whether the scene's terrain or lattice is the one that the robots are on."""
        lattice = self.mattresses.ground if self.mattresses else None
        return scene.terrain is self._terrain and scene.lattice == lattice

    def assign(self, robots: Array, scene: Scene) -> None:
        """Give these robots the scene's law, and all robots its terrain or its lattice."""
        if not self.holds(scene):
            self.mattresses = None
            if scene.lattice:
                from soft_locomotion.lattice.mattress import Mattresses

                self.mattresses = Mattresses(scene.lattice, len(self._lattice_forces), self._points)
            self._lay(scene.terrain)
        self.laws.assign(robots, scene.law, None)
        self._robot_rows[robots] = self._own_laws[:, robots].T

    def press_mattresses(self, position: Array, velocity: Array, seconds: float) -> None:
        """Move the lattices through the coming step, and give the kernel their mean forces.

        The spheres' lowest points begin at (spheres, 3, robots) m and m/s.
        """
        assert self.mattresses is not None
        points = slice(self._points)
        forces = self._lattice_forces.transpose(1, 2, 0)
        self.mattresses.press(position[points], velocity[points], forces[points], seconds)

    def _lay(self, given: Terrain | None) -> None:
        terrain = given or Terrain.of_blocks([])
        grid = blocks.BlockGrid(terrain.blocks, self._reach)
        near_blocks = np.concatenate([grid.table, np.full_like(grid.table[:1], -1)])
        if max(terrain.height.size, near_blocks.size) > _MOST_ENTRIES:
            raise SoftLocomotionError(
                f"the native engine takes a terrain of at most {_MOST_ENTRIES:,} nodes"
            )
        laws = terrain.all_laws
        # Row 0 stands for a robot's own law, which is in the rows after the terrain's.
        rows = np.zeros((1 + len(laws) + self._own_laws.shape[1], Lookup.ROW), np.float32)
        for row, law in zip(rows[1:], laws, strict=False):
            row[:] = self.laws.columns(law, 1)[:, 0]
        self._robot_rows = rows[1 + len(laws) :]
        self._robot_rows[:] = self._own_laws.T
        boxes = np.zeros((len(terrain.blocks) + 1, Lookup.ROW))
        for index, block in enumerate(terrain.blocks):
            numbers = *block.box, block.crush_depth, 1 + len(terrain.laws) + index
            boxes[index, : len(numbers)] = numbers
        areas, area_grid = _areas(terrain, self._reach)
        settings = Settings(
            self._body_contact,
            self.mattresses is not None,
            bool(terrain.blocks),
            terrain.height.any() or terrain.patch.any(),
            1 + len(laws),
            Grid(*terrain.corner, terrain.spacing, *terrain.height.shape),
            area_grid,
            Grid._make([*grid.corner, blocks.CELL, *grid.table.shape[1:]]),
        )
        floor = terrain.height, terrain.patch, areas
        arrays: Inputs[object] = Inputs(
            np.hstack(settings), rows, *floor, near_blocks, boxes, self._lattice_forces
        )
        self.inputs = tuple(np.asarray(a, np.float32).ravel() for a in vars(arrays).values())
        self._terrain = given


def _areas(terrain: Terrain, reach: float) -> tuple[Array, Grid]:
    """Return for each cell of a coarse grid a row with the `FloorArea` within `reach`, m."""
    nodes = math.ceil(_AREA / terrain.spacing)  # along a cell
    side = nodes * terrain.spacing
    rim = math.ceil(reach / side) + 1  # cells; the outermost then see only the floor's edge

    def around(values: Array, extreme: np.ufunc) -> Array:
        for _ in "xy":
            padded = np.pad(
                values, [((2 * rim + 1) * nodes, (2 * rim + 2) * nodes), (0, 0)], "edge"
            )
            cells = extreme.reduceat(padded, np.arange(0, len(padded), nodes))
            values = extreme.reduce(sliding_window_view(cells, 2 * rim + 1, 0), -1).T
        return values

    ceiling, law = (around(values, np.maximum) for values in (terrain.height, terrain.patch))
    uneven = (around(terrain.height, np.minimum) < ceiling) | (
        around(terrain.patch, np.minimum) < law
    )
    rows = np.zeros((*ceiling.shape, Lookup.ROW), np.float32)
    rows[..., :3] = np.stack([ceiling, uneven, law], axis=-1)
    x, y = (start - (rim + 1) * side for start in terrain.corner)
    return rows, Grid._make([x, y, side, *ceiling.shape])


def _reach(robot: Robot) -> float:
    """Return how far, m, a robot's surface can be from the trunk's origin."""
    hip, *_ = links = robot.legs[0]
    shoulder = np.hypot(hip.origin[0], abs(hip.origin[1]) + np.linalg.norm(hip.tip))
    leg = shoulder + sum(robot.leg_lengths) + max(link.tip_radius for link in links)
    trunk = max(np.linalg.norm(s.centre) + s.radius for s in robot.spheres if s.leg is None)
    return float(max(leg, trunk))

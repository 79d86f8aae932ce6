"""The floor as a grid of vertices: fine around one place, and coarser with the distance."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from soft_locomotion.ground.granular_law import GranularLaw
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.colours import Colour, linear
from soft_locomotion.viewer.dents import Dent, depth_of
from soft_locomotion.viewer.meshes import Mesh, grid_faces, join

TILE = 0.2  # m by which the fine part moves
NEAR = 0.8  # m from its centre to its edge
CELL = 0.02  # m
_LINE_SPACING = 0.1  # m between the lines that are drawn on the ground
_LINES_REACH = 3.0  # m to which they reach
_HORIZON = np.array([3.4, 3.8, 4.4, 5.0, 6.0, 8.0, 12.0, 40.0])  # m
_MOST_EDGES = 80  # of patches, along each axis
_SHADE_STEP, _SHADES = 0.003, 14  # m of depth for each disc, and the most discs
_DISC_LIFT = 0.0015  # m, more than the grid departs from a dent's true shape
_ANGLES = np.linspace(0.0, 2.0 * math.pi, 25)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), 0.0 * _ANGLES], axis=1)
_DISC = np.concatenate([radius * _CIRCLE for radius in np.linspace(0.0, 1.0, 7)])
_DISC_FACES = grid_faces(np.arange(len(_DISC)).reshape(-1, len(_CIRCLE))).reshape(-1, 3)
_FAN = np.array([[0, corner, corner + 1] for corner in range(1, len(_CIRCLE) - 2)])
_PRINT_RADIUS = 1.4  # widths of a dent

_FLOOR, _SOIL, _LATTICE = (186, 194, 206), (172, 142, 108), (250, 228, 190)
_SAND = (214, 188, 138)
_SOFT = {1000.0: (250, 222, 178), 5000.0: (244, 196, 96), 30000.0: (196, 140, 125)}  # by k_min


class Surface:
    """Everything is in the ground's frame, in m.

    Attributes:
        centre: (2,) of the fine part, a multiple of `TILE`.
        terrain: the floor's shape, and the blocks on it.
        vertices: (nx, ny, 3), undisturbed.
        index: (nx, ny), each vertex's place when they are flattened.
        cell_centres: (nx - 1, ny - 1, 2).
        cell_regions: (nx - 1, ny - 1) indices of `colours`.
        colours: (kinds, 3), one for each kind of ground that can be told apart.
    """

    def __init__(self, setting: GroundSetting | None, centre: Array) -> None:
        self.centre = centre
        self.terrain = (setting and setting.terrain) or Terrain.of_blocks(())
        self._axes = [_grid_lines(self.terrain, centre[axis], axis) for axis in (0, 1)]
        x, y = np.meshgrid(*self._axes, indexing="ij")
        self.vertices = np.stack([x, y, self.terrain.surface(x, y)[0]], axis=-1)
        self._fine = tuple(
            slice(*np.searchsorted(lines, (middle - NEAR + 1e-6, middle + NEAR - 1e-6)))
            for lines, middle in zip(self._axes, centre, strict=True)
        )
        self.index = np.arange(x.size).reshape(x.shape)
        self.cell_centres = 0.5 * (self.vertices[1:, 1:, :2] + self.vertices[:-1, :-1, :2])
        laws = setting.laws[: 1 + len(self.terrain.laws)] if setting else ()
        palette = [colour_of(law) for law in laws] or [_FLOOR]
        palette = [_LATTICE] if setting and setting.lattice else palette
        self.colours, kinds = np.unique(palette, axis=0, return_inverse=True)
        self._patches = patch = self.terrain.patch_at(x, y)
        self._kinds = kinds.ravel()
        # The wall of a raised patch belongs to the patch.
        corners = [patch[1:, 1:], patch[1:, :-1], patch[:-1, 1:], patch[:-1, :-1]]
        self.cell_regions = self._kinds[np.max(corners, axis=0)]

    def deformed(self, height_change: Callable[[Array, Array], Array]) -> Array:
        """Return the flattened vertices, with the fine part raised by that function of x and y."""
        vertices = self.vertices.copy()
        near = vertices[self._fine]
        near[..., 2] += height_change(near[..., 0], near[..., 1])
        return vertices.reshape(-1, 3)

    def region_at(self, x: Array, y: Array) -> Array:
        """Return the index into `GroundSetting.laws` of the highest surface over those points."""
        block = self.terrain.top(x, y)[1]
        return np.where(block < 0, self.terrain.patch_at(x, y), 1 + len(self.terrain.laws) + block)

    def dented(self, dents: Sequence[Dent]) -> Array:
        """Return the flattened vertices under `dents`."""
        return self.deformed(lambda x, y: -depth_of(dents, x, y, self._patches[self._fine]))

    def shading(self, dents: Sequence[Dent]) -> Mesh | None:
        """Return one translucent disc on each dent for every 3 mm of its depth, widest first."""
        discs = []
        for dent in dents:
            levels = np.arange(_SHADE_STEP, dent.depth, _SHADE_STEP)[:_SHADES]
            for layer, level in enumerate(levels):
                radius = dent.width * math.sqrt(math.log(dent.depth / level))
                discs.append(_DISC * radius + (dent.x, dent.y, _DISC_LIFT * (1.0 + 0.1 * layer)))
        if not discs:
            return None
        mesh = join([Mesh(disc, _DISC_FACES) for disc in discs])
        x, y, z = mesh.vertices.T
        depth = depth_of(dents, x, y, self.region_at(x, y))
        z += self.terrain.top(x, y)[0] - depth
        # A dent ends at the edge of its patch or block, and so do its discs.
        faces = mesh.faces[(depth[mesh.faces] > 0.5 * _SHADE_STEP).all(axis=1)]
        return Mesh(mesh.vertices, faces) if len(faces) else None

    def footprint_discs(self, footprints: Sequence[Dent]) -> Mesh | None:
        """Return a level disc a little below the rim of each, which makes it look dark."""
        if not footprints:
            return None
        x, y, depth, width, _ = np.array(footprints).T
        levels = self.terrain.top(x, y)[0] - math.exp(-(_PRINT_RADIUS**2)) * depth
        discs = zip(_PRINT_RADIUS * width, np.stack([x, y, levels], axis=1), strict=True)
        return join([Mesh(_CIRCLE * radius + middle, _FAN) for radius, middle in discs])

    def lines(self, near: bool) -> tuple[Array, Array]:
        """Return the lines in the fine part or outside it: (n, 2) vertices, (n, 2, 3) colours."""
        x, y = (
            np.isclose(np.remainder(a + 1e-9, _LINE_SPACING), 0.0, atol=1e-6) for a in self._axes
        )
        reach = np.abs(self.vertices[..., :2] - self.centre).max(axis=-1).ravel()
        zones = np.searchsorted([NEAR + 1e-6, _LINES_REACH + 1e-6], reach)
        heights, patches = self.vertices[..., 2].ravel(), self._patches.ravel()
        parts = []
        for rows in (self.index[x], self.index[:, y].T):
            # Lines are slow to draw, so a level stretch that no foot can dent is one segment.
            facts = np.stack([heights, patches, zones])[:, rows]
            changes = (facts[..., 1:] != facts[..., :-1]).any(axis=0)
            kept = zones[rows] == 0
            kept[:, 1:] |= changes
            kept[:, :-1] |= changes
            line, place = np.nonzero(kept)
            points = rows[line, place]
            parts.append(np.stack([points[:-1], points[1:]], axis=1)[line[:-1] == line[1:]])
        segments = np.concatenate(parts)
        segments = segments[zones[segments].max(axis=1) == (0 if near else 1)]
        colours = linear(0.72 * self.colours[self._kinds[patches[segments].max(axis=1)]])
        return segments, np.repeat(colours[:, None], 2, axis=1)


def _grid_lines(terrain: Terrain, centre: float, axis: int) -> Array:
    fine, ruled = (
        step * np.arange(-round(reach / step), round(reach / step) + 1)
        for step, reach in ((CELL, NEAR), (_LINE_SPACING, _LINES_REACH))
    )
    lines = centre + np.concatenate([fine, ruled, _HORIZON, -_HORIZON])
    if terrain.laws:
        last = np.flatnonzero(np.diff(terrain.patch, axis=axis).any(axis=1 - axis))
        edges = terrain.corner[axis] + terrain.spacing * np.concatenate([last, last + 1])
        lines = np.concatenate([lines, edges[np.argsort(np.abs(edges - centre))[:_MOST_EDGES]]])
    return np.unique(lines.round(6))


def colour_of(law: ContactLaw) -> Colour:
    """Return one that tells the kind of ground, and how soft a mattress is."""
    if not isinstance(law, SoftLaw):
        return _SAND if isinstance(law, GranularLaw) else _SOIL
    if law.is_rigid:
        return _FLOOR
    channels = np.array(list(_SOFT.values())).T
    place, scale = math.log(law.k_min), np.log(list(_SOFT))
    red, green, blue = (int(np.interp(place, scale, channel)) for channel in channels)
    return red, green, blue

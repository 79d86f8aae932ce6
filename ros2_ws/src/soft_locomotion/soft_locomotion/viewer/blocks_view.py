"""The blocks in the scene. Each is one grid of vertices, draped over it like a cloth."""

import collections
import math
from collections.abc import Sequence

import numpy as np
import viser

from soft_locomotion.ground import geometry
from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.dents import Dent, depth_of
from soft_locomotion.viewer.meshes import Mesh, grid_faces, join
from soft_locomotion.viewer.surface import CELL, NEAR, colour_of

_TURNS = np.linspace(0.5 * math.pi, 0.0, 5)  # rad from upright, over an edge
_SEAM = 0.001  # m; a second line so close keeps an edge's shading off the flat faces
_FURNITURE = (128, 140, 160)  # the colour of a rigid block, which has to stand out from the floor
_SIGHT = 10.0  # m; the fog hides a block that is farther away


class BlocksView:
    """A soft block near the robot has a fine mesh of its own. The others are joined by colour."""

    def __init__(self, scene: viser.SceneApi, name: str) -> None:
        self._scene, self._name = scene, name
        self._drawn: dict[str, viser.MeshHandle] = {}
        self._near: dict[int, tuple[Block, Mesh]] = {}  # by region, as a `Dent` has it
        self._dented: set[int] = set()

    def rebuild(self, terrain: Terrain, centre: Array) -> None:
        """Draw the terrain's blocks for a robot that is near that (2,) `centre`, m."""
        meshes, shared = {}, collections.defaultdict(list)
        self._near, self._dented = {}, set()
        for region, block in enumerate(terrain.blocks, 1 + len(terrain.laws)):
            gap, _ = geometry.from_point(block.box, np.array([*centre, block.base]))
            if gap < NEAR and not block.law.is_rigid:
                self._near[region] = block, (mesh := block_mesh(block, centre))
                meshes[f"block_{region}"] = mesh, colour_of(block.law)
            elif gap < _SIGHT:
                shared[_FURNITURE if block.law.is_rigid else colour_of(block.law)].append(block)
        for index, (colour, blocks) in enumerate(shared.items()):
            meshes[f"blocks_{index}"] = join(list(map(block_mesh, blocks))), colour
        for name in self._drawn.keys() - meshes.keys():
            self._drawn[name].remove()
        add = self._scene.add_mesh_simple
        self._drawn = {
            name: add(f"{self._name}/{name}", mesh.vertices, mesh.faces, color=colour)
            for name, (mesh, colour) in meshes.items()
        }

    def dent(self, dents: Sequence[Dent]) -> None:
        """Press the blocks down. Vertices are sent only while they are dented, and once after."""
        regions = {dent.region for dent in dents} & self._near.keys()
        for region in regions | self._dented:
            block, mesh = self._near[region]
            x, y, z = mesh.vertices.T
            sinking = depth_of(dents, x, y, region) * (z - block.base) / block.size[2]
            self._drawn[f"block_{region}"].vertices = np.stack([x, y, z - sinking], axis=1)
        self._dented = regions


def block_mesh(block: Block, centre: Array | None = None) -> Mesh:
    """Return it in the ground's frame. Within `NEAR` of a (2,) `centre`, m, it can be dented."""
    box, radius = block.box, block.edge_radius
    to_ground = np.array([[box.cos_yaw, box.sin_yaw], [-box.sin_yaw, box.cos_yaw]])
    middles = (None, None) if centre is None else to_ground @ (centre - block.centre)
    (x, turn_x, drop_x), (y, turn_y, drop_y) = (
        _lines(0.5 * side - radius, block.size[2] - radius, middle)
        for side, middle in zip(block.size[:2], middles, strict=True)
    )
    turn_x, turn_y = np.meshgrid(turn_x, turn_y, indexing="ij")
    upright = np.cos(np.maximum(np.abs(turn_x), np.abs(turn_y)))
    outward = np.stack([np.sin(turn_x), np.sin(turn_y), upright], axis=-1)
    z = block.top - radius - np.maximum.outer(drop_x, drop_y)
    inner = np.broadcast_arrays(x[:, None], y, z)
    points = np.stack(inner, -1) + radius * outward / np.linalg.norm(outward, axis=-1)[..., None]
    points[..., :2] = block.centre + points[..., :2] @ to_ground
    faces = grid_faces(np.arange(upright.size).reshape(upright.shape))
    return Mesh(points.reshape(-1, 3), faces.reshape(-1, 3))


def _lines(half: float, side: float, middle: float | None) -> Array:
    """Return (3, n) along one axis: the place on the flat top, the turn, and the way down a side.

    The flat top reaches `half` m each way, a flat side is `side` m high, and `middle` is where the
    lines are close together.
    """
    fine = CELL * np.arange(-round(NEAR / CELL), round(NEAR / CELL) + 1)
    fine = fine[:0] if middle is None else fine + CELL * round(middle / CELL)
    seam = max(half - _SEAM, 0.0)
    top = [(place, 0.0, 0.0) for place in (-seam, *fine[np.abs(fine) < seam], seam)]
    edge = [(half, _TURNS[0], side), (half, _TURNS[0], _SEAM), *((half, t, 0.0) for t in _TURNS)]
    return np.concatenate([np.array(edge) * (-1, -1, 1), top, edge[::-1]]).T

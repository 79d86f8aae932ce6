"""The ground in the scene: its slope, relief, patches and blocks, and the robot's dents in them.

A lattice is drawn as it is simulated.
"""

import math
from typing import Any

import numpy as np
import viser

from soft_locomotion.ground.granular_law import GranularLaw
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.robot import rotations
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.blocks_view import BlocksView
from soft_locomotion.viewer.colours import SINKAGE, TOUCH, linear
from soft_locomotion.viewer.dents import Dent, with_footprint
from soft_locomotion.viewer.frame import Frame
from soft_locomotion.viewer.meshes import Mesh, ball, grid_faces, join
from soft_locomotion.viewer.robot_view import Arrows
from soft_locomotion.viewer.surface import NEAR, TILE, Surface
from soft_locomotion.viewer.touches import Touch, on_ground, on_itself, with_loads

_LINE_LIFT = 0.0025  # m, which keeps the ground's lines above a dent's shading
_SPRING_LIFT = 0.004  # m, which keeps a lattice's springs above those lines
_SPRING_AT_REST = np.array([205, 170, 112])  # its colour, which turns to that of sinkage
_DARKEST_AT = 0.012  # m of depth
_LONGEST_GAP = 1.0  # s between two frames of one walk
_OVERLAYS = ("shading", SINKAGE, 0.1), ("footprints", SINKAGE, 0.3), ("touches", TOUCH, None)
_MARK = ball(0.028)


class GroundView:
    """A mesh that is fine around the robot and coarse beyond. Only the fine part is sent again.

    Attributes:
        setting: the ground, if it is known.
        touches: where parts other than the feet touched in the last frame.
    """

    def __init__(self, scene: viser.SceneApi, name: str) -> None:
        self._scene, self._name = scene, name
        self._root = scene.add_frame(name, show_axes=False)
        self._shading, self._prints, self._marks = (
            scene.add_mesh_simple(
                f"{name}/{part}",
                np.zeros((3, 3)),
                np.array([[0, 1, 2]]),
                color=colour,
                opacity=opacity,
                cast_shadow=False,
                visible=False,
            )
            for part, colour, opacity in _OVERLAYS
        )
        self._loads = Arrows(scene, f"{name}/loads", TOUCH)
        self._springs: viser.LineSegmentsHandle | None = None
        self.setting: GroundSetting | None = None
        self._surface = Surface(None, np.zeros(2))
        self._to_world = np.eye(3)
        self._drawn: dict[str, Any] = {}
        self._near: dict[str, Array] = {}  # the vertices in each node of the fine part
        self._laws: tuple[ContactLaw, ...] = ()
        self._blocks = BlocksView(scene, name)
        self._footprints: list[Dent] = []
        self._time = -math.inf
        self.touches: list[Touch] = []

    def change(self, setting: GroundSetting | None) -> None:
        """Draw that ground from the next frame on; without one, a level floor."""
        before, self.setting = self.setting, setting
        if setting is not before and setting != before:
            self._near, self._laws = {}, setting.laws if setting else ()
            if not (setting and before and setting.ground == before.ground):
                self._footprints = []
            self._surface = Surface(setting, self._surface.centre)
            self._root.wxyz = turn = setting.quaternion if setting else np.array([1.0, 0, 0, 0])
            self._to_world = rotations.matrix(turn)

    def point_below(self, position: Array) -> Array:
        """Return the undisturbed surface's point under `position`; both (3,) m in the world."""
        x, y, _ = position @ self._to_world
        point: Array = self._to_world @ (x, y, float(self._surface.terrain.top(x, y)[0]))
        return point

    def sinkage(self, frame: Frame) -> Array | None:
        """Return how deep each foot is in the ground, (4,) m, or None on unknown ground."""
        if self.setting is None:
            return None
        distance, _ = self._surface.terrain.distance((frame.feet @ self._to_world).T)
        depth: Array = np.maximum(frame.robot.foot_radius - distance, 0.0)
        return depth

    def lacks_lattice(self, frame: Frame) -> bool:
        """Return whether the ground is a lattice whose shape `frame` does not tell, as in a bag."""
        return bool(self.setting and self.setting.lattice and frame.lattice_top is None)

    def show(self, frame: Frame) -> None:
        """Dent the ground, after moving the fine part if the robot is about to leave it."""
        place = (frame.position @ self._to_world)[:2]
        if np.abs(place - self._surface.centre).max() > 0.75 * TILE:
            self._surface, self._near = Surface(self.setting, TILE * np.round(place / TILE)), {}
        if not self._near:
            self._rebuild()
        touches = self._show_touches(frame)
        lattice, top = self.setting.lattice if self.setting else None, frame.lattice_top
        points = cover(top) if lattice and top is not None else None
        self._show_springs(points)
        surface, shading = self._surface, None
        if self.setting is None:
            self._shading.visible = self._prints.visible = False
            return
        if not lattice:
            dents = self._dents(frame, touches)
            vertices = surface.dented(dents + self._footprints)
            shading = surface.shading(dents)
            self._blocks.dent(dents + self._footprints)
        elif points is None:
            vertices = surface.vertices.reshape(-1, 3)
        else:
            heights = height_field(points, lattice.spacing)
            vertices = surface.deformed(lambda x, y: heights.surface(x, y)[0])
        _replace(self._shading, shading)
        _replace(self._prints, surface.footprint_discs(self._footprints))
        for name, index in self._near.items():
            if name.endswith("lines"):
                self._drawn[name].points = vertices[index] + (0, 0, _LINE_LIFT)
            else:
                self._drawn[name].vertices = vertices[index]

    def _show_touches(self, frame: Frame) -> list[Touch]:
        """Mark where any part but a foot touches. Return the feet, and the parts on the ground."""
        robot, centres = frame.robot, frame.centres @ self._to_world
        feet, body = on_ground(centres, robot, self._surface.terrain)
        if self.setting is None or self.setting.lattice:  # its surface is not where `terrain` says
            body = []
        self.touches = body + on_itself(centres, robot)
        if frame.shape_load is not None:
            pressed = [foot for foot in feet if foot.depth > 0.0]  # they take their share too
            self.touches = with_loads(pressed + self.touches, frame.shape_load)[len(pressed) :]
        # An arrow starts on the far side of its part, which would otherwise hide it.
        loads = [
            (touch.place + 2.0 * touch.radius * touch.normal, (touch.load or 0.0) * touch.normal)
            for touch in self.touches
        ]
        self._loads.show_forces(*np.reshape(loads, (-1, 2, 3)).swapaxes(0, 1))
        marks = [_MARK.moved(touch.place) for touch in self.touches]
        _replace(self._marks, join(marks) if marks else None)
        return feet + body

    def _dents(self, frame: Frame, touches: list[Touch]) -> list[Dent]:
        """Return those that spring back, and add the others to the footprints."""
        if not 0.0 <= frame.time - self._time < _LONGEST_GAP:  # as when a recording is rewound
            self._footprints = []
        self._time, dents = frame.time, []
        pressing = [touch for touch in touches if touch.depth > 1e-4 and touch.normal[2] > 0.5]
        x, y, _ = np.reshape([touch.place for touch in pressing], (-1, 3)).T
        for touch, region in zip(pressing, self._surface.region_at(x, y).tolist(), strict=True):
            if isinstance(self._laws[region], GranularLaw):
                footprint = Dent.under(touch, region, is_loose=True)
                self._footprints = with_footprint(self._footprints, footprint)
            else:
                dents.append(Dent.under(touch, region, is_loose=False))
        return dents

    def _show_springs(self, points: Array | None) -> None:
        """Draw a line from each point of a `cover` to the next, darker where it is deeper."""
        if self._springs is not None:
            self._springs.visible = points is not None
        if points is None:
            return
        along = ((points[:-1], points[1:]), (points[:, :-1], points[:, 1:]))
        segments = np.concatenate([np.stack(ends, -2).reshape(-1, 2, 3) for ends in along])
        share = np.clip(-segments[..., 2:] / _DARKEST_AT, 0.0, 1.0)
        segments[..., 2] += _SPRING_LIFT
        colours = linear(_SPRING_AT_REST + share * (SINKAGE - _SPRING_AT_REST))
        if self._springs is None or self._springs.points.shape != segments.shape:
            name = f"{self._name}/springs"
            self._springs = self._scene.add_line_segments(name, segments, colours, thickness=0.003)
        else:
            self._springs.points, self._springs.colors = segments, colours

    def _rebuild(self) -> None:
        surface, scene, drawn = self._surface, self._scene, dict[str, Any]()
        vertices, faces = surface.vertices.reshape(-1, 3), grid_faces(surface.index)
        is_near = np.abs(surface.cell_centres - surface.centre).max(axis=-1) < NEAR
        for near in (True, False):
            for region in np.unique(surface.cell_regions[is_near == near]):
                chosen = faces[(is_near == near) & (surface.cell_regions == region)].reshape(-1, 3)
                index, renumbered = np.unique(chosen, return_inverse=True)
                name = f"{self._name}/{'near' if near else 'far'}_{region}"
                drawn[name] = scene.add_mesh_simple(
                    name,
                    vertices[index],
                    renumbered.reshape(-1, 3),
                    color=surface.colours[region],
                    cast_shadow=False,
                )
                if near:
                    self._near[name] = index
            segments, colours = surface.lines(near)
            name = f"{self._name}/{'near' if near else 'far'}_lines"
            drawn[name] = scene.add_line_segments(
                name, vertices[segments] + (0, 0, _LINE_LIFT), colours, thickness=0.002
            )
            if near:
                self._near[name] = segments
        self._blocks.rebuild(surface.terrain, surface.centre)
        for name in self._drawn.keys() - drawn.keys():
            self._drawn[name].remove()
        self._drawn = drawn


def _replace(handle: viser.MeshHandle, mesh: Mesh | None) -> None:
    handle.visible = mesh is not None
    if mesh is not None:
        handle.vertices, handle.faces = mesh.vertices, mesh.faces.astype(np.uint32)


def cover(top: Array) -> Array:
    """Return the points of a lattice's cover, which is the B-spline of its (nx, ny, 3) top."""
    points = top.astype(float)
    points[1:-1] = 0.75 * points[1:-1] + 0.125 * (points[2:] + points[:-2])
    points[:, 1:-1] = 0.75 * points[:, 1:-1] + 0.125 * (points[:, 2:] + points[:, :-2])
    return points


def height_field(points: Array, spacing: float) -> Terrain:
    """Return the cover's heights, level beyond its edge. Its stretch is left out."""
    heights = np.pad(points[..., 2], 1)
    x, y = points[..., :2].mean(axis=(0, 1)) - 0.5 * spacing * (np.array(heights.shape) - 1)
    return Terrain((x, y), spacing, heights, np.zeros(heights.shape, int))

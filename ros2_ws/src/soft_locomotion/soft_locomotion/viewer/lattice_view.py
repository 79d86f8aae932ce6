"""A lattice mattress in the scene: its cover as simulated, and the springs along its top."""

import numpy as np
import viser

from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.colours import SINKAGE, linear

_LIFT = 0.004  # m, above the ground's own lines
_UNDISTURBED = np.array([205, 170, 112])
_DARKEST_AT = 0.012  # m of depth


def cover(top: Array) -> Array:
    """Return the cover's points at the (nx, ny, 3) top masses, of which it is the B-spline."""
    points = top.astype(float)
    points[1:-1] = 0.75 * points[1:-1] + 0.125 * (points[2:] + points[:-2])
    points[:, 1:-1] = 0.75 * points[:, 1:-1] + 0.125 * (points[:, 2:] + points[:, :-2])
    return points


def height_field(points: Array, spacing: float) -> Terrain:
    """Return the cover's heights, level beyond its edge. Its stretch is left out."""
    heights = np.pad(points[..., 2], 1)
    x, y = points[..., :2].mean(axis=(0, 1)) - 0.5 * spacing * (np.array(heights.shape) - 1)
    return Terrain((x, y), spacing, heights, np.zeros(heights.shape, int))


class SpringsView:
    """Lines from each top mass to the next, the darker the deeper."""

    def __init__(self, scene: viser.SceneApi, name: str) -> None:
        self._scene, self._name = scene, name
        self._lines: viser.LineSegmentsHandle | None = None

    def show(self, points: Array | None) -> None:
        """Draw those of `cover`, or nothing."""
        if self._lines is not None:
            self._lines.visible = points is not None
        if points is None:
            return
        along = ((points[:-1], points[1:]), (points[:, :-1], points[:, 1:]))
        segments = np.concatenate([np.stack(ends, -2).reshape(-1, 2, 3) for ends in along])
        share = np.clip(-segments[..., 2:] / _DARKEST_AT, 0.0, 1.0)
        segments[..., 2] += _LIFT
        colours = linear(_UNDISTURBED + share * (SINKAGE - _UNDISTURBED))
        if self._lines is None or self._lines.points.shape != segments.shape:
            self._lines = self._scene.add_line_segments(
                self._name, segments, colours, thickness=0.003
            )
        else:
            self._lines.points, self._lines.colors = segments, colours

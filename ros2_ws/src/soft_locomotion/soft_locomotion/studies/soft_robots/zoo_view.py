"""Soft robots in the browser, side by side as in a race."""

from collections.abc import Sequence

import numpy as np

from soft_locomotion.studies.soft_robots.hexapod import TISSUES
from soft_locomotion.studies.soft_robots.looks import FRAME_PERIOD, TISSUE_COLOURS, Walker
from soft_locomotion.viewer.colours import linear
from soft_locomotion.viewer.player import Player
from soft_locomotion.viewer.server import Server

_LANE = 0.8  # m


class ZooView(Player):
    """Plays their trial in a loop. The world moves under the camera, at the robots' mean pace."""

    def __init__(self, server: Server, walkers: Sequence[Walker]) -> None:
        super().__init__(
            server.panel, FRAME_PERIOD * np.arange(len(walkers[0].centre)), FRAME_PERIOD
        )
        self._server, self._walkers, gui, scene = server, walkers, server.gui, server.scene
        server.panel.title = "Soft robots" if len(walkers) > 1 else "Soft robot"
        gui.set_panel_label("Distance")
        reach = 1.1 + 0.5 * _LANE * (len(walkers) - 1)
        server.initial_camera.position = (0.7 * reach, -1.1 * reach, 0.6 * reach)
        server.initial_camera.look_at = (0.0, 0.0, 0.1)
        self._world = scene.add_frame("/world", show_axes=False)
        scene.add_grid("/world/floor", 60.0, 60.0, cell_size=0.25, section_size=1.0)
        self._springs = [
            scene.add_line_segments(
                f"/world/robot_{index}",
                walker.position[0][walker.ends],
                np.repeat(linear(walker.colours)[:, None], 2, axis=1),
                thickness=0.005,
                position=(0.0, _LANE * (index - 0.5 * (len(walkers) - 1)), 0.0),
            )
            for index, walker in enumerate(walkers)
        ]
        self._distances = gui.add_html("")
        tissues = (
            f'<span style="color: rgb{tuple(colour)}">{name}</span>'
            for name, colour in zip(TISSUES, TISSUE_COLOURS.tolist(), strict=True)
        )
        gui.add_html(_paragraph(", ".join(tissues)))

    def _draw(self, row: int) -> None:
        with self._server.atomic():
            for springs, walker in zip(self._springs, self._walkers, strict=True):
                springs.points = walker.position[row][walker.ends]
            ahead = np.mean([walker.centre[row, 0] for walker in self._walkers])
            self._world.position = (-float(ahead), 0.0, 0.0)
            gone = (f"{n}: {w.distance(row):.2f} m" for n, w in enumerate(self._walkers, 1))
            self._distances.content = _paragraph("<br>".join(gone))


def _paragraph(markup: str) -> str:
    return f'<p style="margin: 0.5em 0.75em; font-size: 0.85em">{markup}</p>'

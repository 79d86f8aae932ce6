"""Soft robots in the browser, side by side as in a race."""

from collections.abc import Sequence

import numpy as np

from soft_locomotion.studies.soft_robots.hexapod import TISSUES
from soft_locomotion.studies.soft_robots.robot_file import Zoo
from soft_locomotion.studies.soft_robots.tracks import (
    FRAME_PERIOD,
    TISSUE_COLOURS,
    Track,
    run_tracks,
)
from soft_locomotion.util.interrupts import stop_requests
from soft_locomotion.viewer.colours import linear
from soft_locomotion.viewer.player import Player
from soft_locomotion.viewer.server import Server, serving

_LANE = 0.8  # m


class ZooView(Player):
    """Plays their trial in a loop. The world moves under the camera, at the robots' mean pace."""

    def __init__(self, server: Server, tracks: Sequence[Track]) -> None:
        times = FRAME_PERIOD * np.arange(len(tracks[0].centre))
        super().__init__(server.panel, times, FRAME_PERIOD)
        self._server, self._tracks, gui, scene = server, tracks, server.gui, server.scene
        server.panel.title = "Soft robots" if len(tracks) > 1 else "Soft robot"
        gui.set_panel_label("Distance")
        reach = 1.1 + 0.5 * _LANE * (len(tracks) - 1)
        server.initial_camera.position = (0.7 * reach, -1.1 * reach, 0.6 * reach)
        server.initial_camera.look_at = (0.0, 0.0, 0.1)
        self._world = scene.add_frame("/world", show_axes=False)
        scene.add_grid("/world/floor", 60.0, 60.0, cell_size=0.25, section_size=1.0)
        self._springs = [
            scene.add_line_segments(
                f"/world/robot_{index}",
                track.position[0][track.ends],
                np.repeat(linear(TISSUE_COLOURS[track.tissues])[:, None], 2, axis=1),
                thickness=0.005,
                position=(0.0, _LANE * (index - 0.5 * (len(tracks) - 1)), 0.0),
            )
            for index, track in enumerate(tracks)
        ]
        self._distances = gui.add_html("")
        tissues = (
            f'<span style="color: rgb{tuple(colour)}">{name}</span>'
            for name, colour in zip(TISSUES, TISSUE_COLOURS.tolist(), strict=True)
        )
        gui.add_html(_paragraph(", ".join(tissues)))

    def _draw(self, row: int) -> None:
        with self._server.atomic():
            for springs, track in zip(self._springs, self._tracks, strict=True):
                springs.points = track.position[row][track.ends]
            ahead = np.mean([track.centre[row, 0] for track in self._tracks])
            self._world.position = (-float(ahead), 0.0, 0.0)
            lines = (f"{n}: {t.distance(row):.2f} m" for n, t in enumerate(self._tracks, 1))
            self._distances.content = _paragraph("<br>".join(lines))


def view_zoo(zoo: Zoo, port: int) -> None:
    """Serve the page until Ctrl-C."""
    tracks = run_tracks(zoo)
    with stop_requests() as stop, serving(port) as server:
        ZooView(server, tracks).run(stop)


def _paragraph(markup: str) -> str:
    return f'<p style="margin: 0.5em 0.75em; font-size: 0.85em">{markup}</p>'

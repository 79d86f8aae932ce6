"""Soft robots in the browser, side by side as in a race."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import viser

from soft_locomotion.interrupts import StopFlag
from soft_locomotion.lattice.hexapod import TISSUES
from soft_locomotion.lattice.looks import FRAME_PERIOD, TISSUE_COLOURS, Walker
from soft_locomotion.viewer.colours import linear

_LANE = 0.8  # m


class ZooView:
    """Plays their trial in a loop. The world moves under the camera, at the robots' mean pace."""

    def __init__(self, server: viser.ViserServer, walkers: Sequence[Walker]) -> None:
        self._server, self._walkers, gui, scene = server, walkers, server.gui, server.scene
        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.set_panel_label("Soft robots" if len(walkers) > 1 else "Soft robot")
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
        self._frames, self._shown = len(walkers[0].centre), -1
        last = round((self._frames - 1) * FRAME_PERIOD, 2)
        self._time: Any = gui.add_slider("Time, s", 0.0, last, FRAME_PERIOD, 0.0)
        self._playing = gui.add_checkbox("Play", True)
        self._distances = gui.add_html("")
        tissues = (
            f'<span style="color: rgb{tuple(colour)}">{name}</span>'
            for name, colour in zip(TISSUES, TISSUE_COLOURS.tolist(), strict=True)
        )
        gui.add_html(_paragraph(", ".join(tissues)))

    def play(self, stop: StopFlag) -> None:
        """Serve until `stop`."""
        while not stop.is_set():
            due = time.monotonic() + FRAME_PERIOD
            if self._server.get_clients():
                self.advance()
            time.sleep(max(due - time.monotonic(), 0.25 * FRAME_PERIOD))

    def advance(self) -> None:
        """Draw the next frame, or while paused the one on the slider."""
        asked = np.fmin(np.fmax(self._time.value / FRAME_PERIOD, 0.0), self._frames - 1)
        frame = (round(asked) + bool(self._playing.value)) % self._frames
        if frame == self._shown:
            return
        self._shown, self._time.value = frame, round(frame * FRAME_PERIOD, 2)
        with self._server.atomic():
            for springs, walker in zip(self._springs, self._walkers, strict=True):
                springs.points = walker.position[frame][walker.ends]
            ahead = np.mean([walker.centre[frame, 0] for walker in self._walkers])
            self._world.position = (-float(ahead), 0.0, 0.0)
            gone = (f"{n}: {w.distance(frame):.2f} m" for n, w in enumerate(self._walkers, 1))
            self._distances.content = _paragraph("<br>".join(gone))


def _paragraph(markup: str) -> str:
    return f'<p style="margin: 0.5em 0.75em; font-size: 0.85em">{markup}</p>'

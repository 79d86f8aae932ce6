"""Playing anything in a loop, with a time slider."""

import abc
import time

import numpy as np

from soft_locomotion.util.arrays import Array
from soft_locomotion.util.interrupts import StopFlag
from soft_locomotion.viewer.frame import FRAME_PERIOD
from soft_locomotion.viewer.panel import Control, Panel

_ROUNDING = 2e-6  # s by which two times may differ and still be the same


class Player(abc.ABC):
    """Plays rising `times`, s, while a tab is open. Setting the slider pauses it."""

    def __init__(self, panel: Panel, times: Array, slider_step: float) -> None:
        self._panel, self._times = panel, times
        self._now, self._shown = float(times[0]), -1
        start = round(self._now, 2)
        scale = (start, max(round(float(times[-1]), 2), start + slider_step), slider_step)
        self._slider = panel.add(Control("number", "Time, s", self._pause_at, start, scale=scale))
        self._playing = panel.add(Control("switch", "Play", value=True))

    def run(self, stop: StopFlag) -> None:
        """Serve until `stop`."""
        before = time.monotonic()
        while not stop.is_set():
            time.sleep(max(before + FRAME_PERIOD - time.monotonic(), 0.25 * FRAME_PERIOD))
            elapsed, before = time.monotonic() - before, time.monotonic()
            if self._panel.tabs:
                self.advance(elapsed)

    def advance(self, seconds: float) -> None:
        """Let that much wall time pass, and draw what has changed."""
        self._panel.serve()
        if self._playing.value:
            later = self._now + seconds
            self._now = later if later <= self._times[-1] else float(self._times[0])
            self._slider.value = round(self._now, 2)
        if (row := self._row_at(self._now)) != self._shown:
            self._shown = row
            self._draw(row)

    @abc.abstractmethod
    def _draw(self, row: int) -> None:
        """Show the instant `times[row]`."""

    def _row_at(self, seconds: float) -> int:
        """Return the last row that is not after that time, or else the first."""
        return max(int(np.searchsorted(self._times, seconds + _ROUNDING, side="right")) - 1, 0)

    def _pause_at(self, seconds: float) -> None:
        self._playing.value = False
        self._now = float(np.clip(seconds, self._times[0], self._times[-1]))
        self._slider.value = round(self._now, 3)

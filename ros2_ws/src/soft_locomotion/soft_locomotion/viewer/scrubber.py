"""The controls of anything that is played in a loop."""

from soft_locomotion.viewer.panel import Control, Panel


class Scrubber:
    """A handle that follows the time. Setting it pauses the play.

    Attributes:
        now: s, the time to draw.
    """

    def __init__(self, panel: Panel, first: float, last: float, step: float) -> None:
        self.now, self._first, self._last = first, first, last
        start = round(first, 2)
        scale = (start, max(round(last, 2), start + step), step)
        self._handle = panel.add(
            Control("number", "Time, s", lambda time, _: self.pause_at(time), start, scale=scale)
        )
        self._playing = panel.add(Control("switch", "Play", value=True))

    def advance(self, seconds: float) -> None:
        """Move on by that much, unless paused."""
        if self._playing.value:
            self.now = self.now + seconds if self.now + seconds <= self._last else self._first
            self._handle.value = round(self.now, 2)

    def pause_at(self, seconds: float) -> None:
        """Stay at that time, or at the nearest that there is."""
        self._playing.value = False
        self.now = min(max(seconds, self._first), self._last)
        self._handle.value = round(self.now, 3)

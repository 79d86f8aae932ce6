"""Keeping simulated time to the wall clock's pace, or slower."""

import time
from collections.abc import Callable

_SMOOTHING = 0.01


class Pacer:
    """Spaces out steps. Lost time is never raced after."""

    def __init__(self, idle: Callable[[float], None], period: float) -> None:
        """`idle` passes at most that many seconds, in sleep or in serving callbacks."""
        self._idle, self._period = idle, period
        self._due = self._last = time.monotonic()
        self._wall_period = period

    @property
    def real_time_factor(self) -> float:
        """Simulated seconds per wall second, over the last hundred steps or so."""
        return self._period / self._wall_period

    def wait(self) -> None:
        """Return when the next step is due."""
        self._due = max(self._due + self._period, time.monotonic() - self._period)
        self._idle(0.0)
        while (left := self._due - time.monotonic()) > 0.0:
            self._idle(left)
        now = time.monotonic()
        self._wall_period += _SMOOTHING * (now - self._last - self._wall_period)
        self._last = now

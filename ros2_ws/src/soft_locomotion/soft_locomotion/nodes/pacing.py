"""Keeping simulated time to the wall clock's pace, or slower."""

import time

from soft_locomotion.nodes.runtime import Runtime

_SMOOTHING = 0.01


class Pacer:
    """Spaces out steps, and serves callbacks between them. Lost time is never raced after."""

    def __init__(self, runtime: Runtime, period: float) -> None:
        self._runtime, self._period = runtime, period
        self._due = self._last = time.monotonic()
        self._wall_period = period

    @property
    def real_time_factor(self) -> float:
        """Simulated seconds per wall second, over the last hundred steps or so."""
        return self._period / self._wall_period

    def wait(self) -> None:
        """Return when the next step is due."""
        self._due = max(self._due + self._period, time.monotonic() - self._period)
        self._runtime.spin_once(0.0)
        while (left := self._due - time.monotonic()) > 0.0:
            self._runtime.spin_once(left)
        now = time.monotonic()
        self._wall_period += _SMOOTHING * (now - self._last - self._wall_period)
        self._last = now

"""Percentiles of a duration over a whole run, in constant memory."""

import numpy as np

_BIN = 5e-5  # s
_BINS = 400


class Timing:
    """A histogram of durations. Percentiles are rounded up to 0.05 ms, and top out at 20 ms."""

    def __init__(self) -> None:
        self._counts = [0] * _BINS
        self._worst = 0.0

    def add(self, seconds: float) -> None:
        """Count one duration."""
        self._counts[min(max(int(seconds / _BIN), 0), _BINS - 1)] += 1
        self._worst = max(self._worst, seconds)

    def figures(self, name: str) -> dict[str, float]:
        """Return the median, the 99th percentile and the worst, in ms, under that name."""
        totals = np.cumsum(self._counts)
        median, p99 = (np.searchsorted(totals, np.array([0.5, 0.99]) * totals[-1]) + 1) * _BIN
        seconds = {"p50": median, "p99": p99, "max": self._worst} if totals[-1] else {}
        return {f"{name}_{key}_ms": round(1000 * float(value), 2) for key, value in seconds.items()}

"""Past sensor values, looked up by time so that a late or lost sample shifts nothing."""

import bisect
import math
from collections.abc import Sequence

import numpy as np

from soft_locomotion.util.arrays import Array

_SAME_INSTANT = 1e-6  # s; wall-clock stamps held as doubles are no finer


class History:
    """Samples of several channels for several robots that share a clock."""

    def __init__(self, channels: int, count: int, span: float, period: float) -> None:
        """Keep at least `span` s of samples, which are expected about `period` s apart."""
        self._span = span
        capacity = math.ceil(span / period) + 2
        self._samples = np.zeros((capacity, channels, count), np.float32)
        self._times: list[float] = []  # oldest first
        self._newest = -1

    def append(self, time: float, sample: Array) -> None:
        """Add a (channels, count) sample, later than all before it."""
        capacity = len(self._samples)
        if len(self._times) == capacity:
            if self._times[1] > time - self._span:
                oldest_first = np.roll(self._samples, -self._newest - 1, axis=0)
                self._samples = np.concatenate([oldest_first, oldest_first])
                self._newest = capacity - 1
            else:
                del self._times[0]
        self._newest = (self._newest + 1) % len(self._samples)
        self._samples[self._newest] = sample
        self._times.append(time)

    def forget(self, robots: Array) -> None:
        """Make these robots' whole past equal to their newest sample."""
        self._samples[:, :, robots] = self._samples[self._newest][:, robots]

    def look_back(self, channels: Array, lags: Sequence[float], lag_of_row: Array) -> Array:
        """Return (rows, count): row i is `channels[i]`, `lags[lag_of_row[i]]` s before the newest.

        Values between samples are interpolated; before the first sample they equal it.
        """
        times, (capacity, width, count) = self._times, self._samples.shape
        first_rows, shares = [], []
        for lag in lags:
            wanted = max(times[-1] - lag, times[0])
            later = bisect.bisect_left(times, wanted - _SAME_INSTANT)
            overshoot = times[later] - wanted
            first_rows.append((self._newest + 1 - len(times) + later) % capacity * width)
            between = overshoot > _SAME_INSTANT
            shares.append(overshoot / (times[later] - times[later - 1]) if between else 0.0)
        samples, rows = (
            self._samples.reshape(-1, count),
            np.array(first_rows)[lag_of_row] + channels,
        )
        values: Array = samples.take(rows, axis=0)
        if any(shares):
            earlier = samples.take(rows - width, axis=0)
            values += np.array(shares, np.float32)[lag_of_row, None] * (earlier - values)
        return values

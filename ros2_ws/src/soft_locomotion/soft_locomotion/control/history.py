"""Past sensor values, looked up by time so that a late or lost sample shifts nothing."""

import math

import numpy as np

from soft_locomotion.arrays import Array

_SAME_INSTANT = 1e-6  # s; wall-clock stamps held as doubles are no finer


class History:
    """Samples of several channels for several robots that share a clock."""

    def __init__(self, channels: int, count: int, span: float, period: float) -> None:
        """Keep at least `span` s of samples, which are expected about `period` s apart."""
        self._span = span
        capacity = math.ceil(span / period) + 2
        self._samples = np.zeros((capacity, channels, count), np.float32)
        self._times = np.zeros(0)  # oldest first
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
                self._times = self._times[1:]
        self._newest = (self._newest + 1) % len(self._samples)
        self._samples[self._newest] = sample
        self._times = np.append(self._times, time)

    def forget(self, robots: Array) -> None:
        """Make these robots' whole past equal to their newest sample."""
        self._samples[:, :, robots] = self._samples[self._newest][:, robots]

    def look_back(self, channels: Array, lags: Array, lag_of_row: Array) -> Array:
        """Return (rows, count): row i is `channels[i]`, `lags[lag_of_row[i]]` s before the newest.

        Values between samples are interpolated; before the first sample they equal it.
        """
        times = self._times
        wanted = np.maximum(times[-1] - lags, times[0])
        later = np.searchsorted(times, wanted - _SAME_INSTANT)
        slots = (self._newest + 1 - len(times) + later) % len(self._samples)
        values: Array = self._samples[slots[lag_of_row], channels]
        overshoot = times[later] - wanted
        between = overshoot > _SAME_INSTANT
        if between.any():
            gaps = np.where(between, times[later] - times[later - 1], np.inf)
            earlier = self._samples[slots[lag_of_row] - 1, channels]
            values += (overshoot / gaps).astype(np.float32)[lag_of_row, None] * (earlier - values)
        return values

"""The commands that are on their way to the motors."""

import math

import numpy as np

from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.util.arrays import Array, Numeric


class DelayLine:
    """Delays one command a period, by a time of each robot's own."""

    def __init__(self, count: int, width: int, period: float) -> None:
        self._period = period
        self._ring = np.zeros((math.ceil(MAX_DELAY / period) + 2, count, width), np.float32)
        self._newest = 0
        self._robots = np.arange(count)
        self._whole_periods = np.zeros(count, int)
        self._restarted = np.ones(count, bool)
        self.switch_time = np.zeros(count)  # s into a period at which the later command takes over

    def restart(self, robots: Array, delay: Numeric) -> None:
        """Forget these robots' commands and give them a new delay, s."""
        self._whole_periods[robots], self.switch_time[robots] = np.divmod(delay, self._period)
        self._restarted[robots] = True

    def advance(self, command: Array) -> tuple[Array, Array]:
        """Queue (count, width) values; return those that act before and after `switch_time`."""
        length, count, _ = self._ring.shape
        self._newest = (self._newest + 1) % length
        self._ring[self._newest] = command
        if self._restarted.any():
            self._ring[:, self._restarted] = command[self._restarted]
            self._restarted[:] = False
        rows = self._ring.reshape(length * count, -1)
        later = (self._newest - self._whole_periods) * count + self._robots  # wraps if negative
        return rows.take(later - count, axis=0), rows.take(later, axis=0)

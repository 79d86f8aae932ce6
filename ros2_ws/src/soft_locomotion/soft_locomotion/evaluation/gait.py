"""How robots move, beyond how well they track: foot lift, smoothness and standing still."""

import numpy as np

from soft_locomotion.evaluation.metrics import CONTACT_LOAD
from soft_locomotion.util.arrays import Array

SHORTEST_SWING = 0.05  # s; a foot that is unloaded for less has only bounced


class FootLift:
    """Finds each foot's swings, and the highest point of each."""

    def __init__(self, count: int, period: float) -> None:
        self._shortest = round(SHORTEST_SWING / period)
        self._steps_up, self._peak, self._peaks, self._swings = np.zeros((4, count, 4))
        self.ever_lifted = np.zeros(count, bool)  # whether any foot was without load at any step

    def add(self, foot_load: Array, foot_clearance: Array) -> None:
        """Take one control step's (n, 4) N, and m above the undisturbed surface."""
        up = foot_load <= CONTACT_LOAD
        landed = ~up & (self._steps_up >= self._shortest)
        self._peaks += self._peak * landed
        self._swings += landed
        self._peak = np.maximum(self._peak, foot_clearance) * up
        self._steps_up = (self._steps_up + 1.0) * up
        self.ever_lifted |= up.any(axis=1)

    def mean(self) -> Array:
        """Return (n, 4) m, averaged over the finished swings; zero for a foot that made none."""
        lift: Array = self._peaks / np.maximum(self._swings, 1.0)
        return lift


class Roughness:
    """The root mean square of the joint targets' second difference, from step to step."""

    def __init__(self, before_last: Array, last: Array) -> None:
        """Start from the two (n, 12) targets, rad, before the first that counts."""
        self._last, self._step = last, last - before_last
        self._squares, self._count = np.zeros(len(last)), 0

    def add(self, target: Array) -> None:
        """Take the next (n, 12) targets."""
        step = target - self._last
        self._squares += np.square(step - self._step).mean(axis=1)
        self._last, self._step, self._count = target, step, self._count + 1

    def rms(self) -> Array:
        """Return (n,) rad, over the joints and the steps."""
        return np.sqrt(self._squares / max(self._count, 1))

"""Measuring a lattice as one would a real mattress: weights on a ball, and a drop."""

import numpy as np

from soft_locomotion.files.units import STANDARD_GRAVITY
from soft_locomotion.ground.files import LatticeGround
from soft_locomotion.ground.fitting.measurements import Drop, Presses
from soft_locomotion.lattice.mattress import Mattresses
from soft_locomotion.util.arrays import Array

WEIGHTS = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 12.0)  # kg
DROP_MASS, DROP_HEIGHT = 3.0, 0.05  # kg, m

_STEP = 0.0025  # s
_SPOT = 0.25  # cells from a mass along x and y, where the cover is about as firm as on average
_HAND = 150.0  # N s/m, which lowers each weight gently
_AT_REST = 2e-4  # m/s
_LONGEST_WAIT, _DROP_SECONDS = 10.0, 1.5  # s


class _Ball:
    """Slides along a vertical guide."""

    def __init__(self, ground: LatticeGround, height: float) -> None:
        self._mattress = Mattresses(ground, 1, 1)
        self._position, self._velocity, self._force = np.zeros((3, 1, 3, 1))
        self._position[0, :, 0] = _SPOT * ground.spacing, _SPOT * ground.spacing, height

    @property
    def sinkage(self) -> float:
        return -float(self._position[0, 2, 0])

    def step(self, mass: float, weight: float, drag: float) -> float:
        """Return its m/s after a step under `weight`, N, and `drag`, N s/m."""
        self._mattress.press(self._position, self._velocity, self._force, _STEP)
        momentum = mass * self._velocity[0, 2, 0] + (self._force[0, 2, 0] - weight) * _STEP
        self._velocity[0, 2, 0] = speed = momentum / (mass + drag * _STEP)
        self._position += self._velocity * _STEP
        return float(speed)


def press(ground: LatticeGround, weights: tuple[float, ...] = WEIGHTS) -> Presses:
    """Put each of those kg on the ball in turn, and read its sinkage once it rests."""
    ball, loads, depths = _Ball(ground, 0.0), STANDARD_GRAVITY * np.array(weights), []
    for load in loads:
        still = 0
        for _ in range(round(_LONGEST_WAIT / _STEP)):
            still = still + 1 if abs(ball.step(1.0, load, _HAND)) < _AT_REST else 0
            if still > 20:
                break
        depths.append(ball.sinkage)
    return Presses(loads, np.array(depths))


def drop(ground: LatticeGround, mass: float = DROP_MASS, height: float = DROP_HEIGHT) -> Drop:
    """Let a ball of `mass`, kg, fall from `height`, m, and log its sinkage."""
    ball, depths = _Ball(ground, height), []
    time: Array = _STEP * np.arange(round(_DROP_SECONDS / _STEP))
    for _ in time:
        depths.append(ball.sinkage)
        ball.step(mass, mass * STANDARD_GRAVITY, 0.0)
    return Drop(time, np.array(depths), mass)

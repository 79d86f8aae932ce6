"""The fractional-order PID controller, of which PD and PID are special cases.

Its derivatives and integrals may have any order, and cost the same at every sample.
The Grunwald-Letnikov operator weighs the signal's whole past. For an integral of order b between
0 and 1, the weight of the sample k steps back is a mixture of exponentials:

    w(k) = sin(pi b) / pi * integral over s > 0 of exp(-k s) (exp(s) - 1)^-b ds

The trapezoidal rule in log s turns that into a few dozen leaky sums, each one number to keep. Any
other order is such an integral of plain differences or sums.
"""

from collections.abc import Callable, Sequence

import numpy as np

from soft_locomotion.studies.gait_lab.config import Gains
from soft_locomotion.util.arrays import Array, Numeric

_SPACING = 0.8  # of log s; the weights are then right to one part in 10,000
_DECAY_RATES = np.exp(np.arange(-23.0, 4.0, _SPACING))  # per step; the slowest lasts 1e10 steps
_WHOLE_ORDERS = 2  # the most differences or sums


class FractionalOperator:
    """D^order of a sampled signal that was zero before its first sample."""

    def __init__(self, order: Numeric, period: float, shape: tuple[int, ...] = ()) -> None:
        """Take orders from -2 to 2, negative to integrate, that broadcast to the signal's shape."""
        order = np.asarray(order, float)
        whole = np.ceil(order)
        self._choice = (whole + _WHOLE_ORDERS).astype(int)
        self._scale = period**-order
        self._weights = _mixture(whole - order)
        self._retained = np.exp(-np.array([0.0, *_DECAY_RATES]))
        self._past = np.zeros((*shape, len(self._retained)))
        self._whole = np.zeros((2 * _WHOLE_ORDERS + 1, *shape))  # of the orders -2 to 2

    def step(self, sample: Numeric) -> Array:
        """Take the next sample, and return the operator's value at it."""
        twice_summed, summed, last, difference, _ = self._whole
        summed, change = summed + sample, sample - last
        self._whole = np.array([twice_summed + summed, summed, sample, change, change - difference])
        newest = np.choose(self._choice, self._whole)
        value: Array = self._scale * (newest + (self._weights * self._past).sum(axis=-1))
        self._past = (self._past + newest[..., None]) * self._retained
        return value


def _mixture(order: Array) -> Array:
    """Return each leaky sum's weight in an integral of an order from 0 to below 1."""
    order = order[..., None]
    weights = _SPACING * _DECAY_RATES * np.expm1(_DECAY_RATES) ** -order
    # The rates below the slowest form a geometric series, and together act as a plain sum.
    slower = weights[..., :1] / np.expm1(_SPACING * (1.0 - order))
    mixture: Array = np.sin(np.pi * order) / np.pi * np.concatenate([slower, weights], axis=-1)
    return mixture


class FractionalPid:
    """One controller for each joint of several robots, which each have gains of their own."""

    def __init__(self, gains: Sequence[Gains], joints: int, period: float) -> None:
        def column(name: str) -> Array:
            return np.array([[getattr(own, name)] for own in gains])

        shape = (len(gains), joints)
        self._kp, self._ki, self._kd = column("kp"), column("ki"), column("kd")
        self._integral = FractionalOperator(-column("integral_order"), period, shape)
        self._derivative = FractionalOperator(column("derivative_order"), period, shape)
        self._excess = np.zeros(shape)

    def step(self, error: Array, limit: Callable[[Array], Array]) -> Array:
        """Return (robots, joints) N m for that error, rad, after the motors' `limit`."""
        # Anti-windup: the integral ignores an error that would saturate a motor further.
        integrated = np.where(self._excess * error > 0.0, 0.0, error)
        asked = (
            self._kp * error
            + self._ki * self._integral.step(integrated)
            + self._kd * self._derivative.step(error)
        )
        torque = limit(asked)
        self._excess = asked - torque
        return torque

"""The fractional-order PID controller, of which PD and PID are special cases."""

from collections.abc import Callable, Sequence

import numpy as np

from soft_locomotion.studies.gait_lab.config import Gains
from soft_locomotion.studies.gait_lab.fractional import FractionalOperator
from soft_locomotion.util.arrays import Array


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
        """Return (robots, joints) N m for that error, rad, as `limit` lets the motors give it."""
        # An error that a saturated motor cannot answer would only wind the integral up.
        answerable = np.where(self._excess * error > 0.0, 0.0, error)
        asked = (
            self._kp * error
            + self._ki * self._integral.step(answerable)
            + self._kd * self._derivative.step(error)
        )
        torque = limit(asked)
        self._excess = asked - torque
        return torque

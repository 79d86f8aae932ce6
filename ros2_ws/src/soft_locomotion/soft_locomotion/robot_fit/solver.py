"""Gauss-Newton on the replay's errors, with one candidate for each finite difference."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from soft_locomotion.robot_fit.dynamics import Dynamics
from soft_locomotion.robot_fit.replay import Replay
from soft_locomotion.robot_fit.unknowns import Unknowns
from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.util.arrays import Array

_NUDGE = 0.02  # of a value's prior spread
_STRIDES = np.array([0.0, 0.1, 0.3, 0.6, 1.0, 1.5])
_SETTLED = 0.005  # the share by which the errors' squares still fall in a step
# A joint's errors within a window go together, so they count as only so many measurements. In a
# walk the joints' errors go together too, and come again with each stride.
_HANGING, _WALKING = 3.0, 0.5
_AS_GOOD = 0.3  # the share by which two delays' squared errors may differ
_FINEST = 1e-4  # rad, about an encoder's step
_FILTER_ERROR = 0.0005  # s, of the speed filter as the reported speeds show it
_NEIGHBOURS = 4  # windows in a row, whose errors may have one cause


@dataclass(frozen=True)
class Evidence:
    """What the data say about the values near one vector, in units of `Unknowns.spread`."""

    information: Array  # (n, n), the inverse covariance if the errors are as the weights assume
    scatter: Array  # (n, n), what the errors show in its place
    floor: Array  # (n,) see `Unknowns.floor`

    def covariance(self, prior: Array, free: Array) -> Array:
        """Return the `free` values' covariance, with the wider of the two answers for each."""
        rows = np.ix_(free, free)
        belief = np.linalg.inv(prior[rows])
        assumed = np.linalg.inv(self.information[rows] + belief)
        shown = assumed @ (self.scatter[rows] + belief) @ assumed
        wider = np.sqrt(np.maximum(np.diag(shown) / np.diag(assumed), 1.0))
        covariance = np.zeros_like(prior)
        covariance[rows] = assumed * np.outer(wider, wider)
        return covariance


class Solver:
    """Improves a vector of values on some windows."""

    def __init__(self, dynamics: Dynamics, unknowns: Unknowns) -> None:
        self._dynamics, self._unknowns = dynamics, unknowns
        # The reported speeds show their filter directly, which counts as one more measurement.
        self._measured, self._trust = unknowns.default.copy(), np.zeros(len(unknowns.default))
        if (seconds := dynamics.windows.speed_filter()) is not None:
            row = unknowns.rows["speed_filter"]
            self._measured[row] = np.clip(seconds, 0.0, unknowns.bounds[1][row])
            self._trust[row] = (unknowns.spread[row] / _FILTER_ERROR) ** 2

    def with_best_delays(self, values: Array) -> Array:
        """Return `values` with each recording's best delay, out of the whole range."""
        rows, delays = self._unknowns.rows["delay"], np.arange(0.0, MAX_DELAY, 0.002)
        tries, values = np.tile(values, (len(delays), 1)), values.copy()
        tries[:, rows] = delays[:, None]
        misfit = np.log(
            np.square(self._errors(self._replay(values), tries)).mean(axis=(1, 2)) + 1e-9
        )
        for source in np.unique(sources := self._dynamics.windows.source):
            # A robot that shakes fits one period later too, so take the first valley that is deep.
            own = misfit[sources == source].mean(axis=0)
            valleys = (np.diff(own, append=np.inf) > 0.0) & (own < own.min() + _AS_GOOD)
            values[rows[source]] = delays[valleys.argmax()]
        return values

    def improve(
        self, values: Array, free: Array, steps: int, expect_alike: bool = True
    ) -> tuple[Array, Evidence]:
        """Return better values, after at most `steps` steps in those that are `free`."""
        for _ in range(steps):
            values, evidence, gain = self._step(values, free, expect_alike)
            if gain < _SETTLED:
                break
        return values, evidence

    def _replay(self, values: Array) -> Replay:
        return Replay(self._dynamics, self._unknowns.candidate(values))

    def _errors(self, replay: Replay, tries: Array) -> Array:
        return replay.errors([self._unknowns.candidate(values) for values in tries])

    def _step(self, values: Array, free: Array, alike: bool) -> tuple[Array, Evidence, float]:
        unknowns, replay = self._unknowns, self._replay(values)
        spread, (lowest, highest) = unknowns.spread, unknowns.bounds
        errors = self._errors(replay, np.vstack([values, values + np.diag(_NUDGE * spread)[free]]))
        # Student's t: a joint that is far off in a window, as after a stumble, has little weight.
        squares, hangs = np.square(errors[..., 0]).mean(axis=2), self._dynamics.windows.hangs
        usual = (
            np.array([np.median(squares[hangs == kind]) for kind in hangs])[:, None] + _FINEST**2
        )
        count = np.where(hangs, _HANGING, _WALKING)[:, None]
        weights = 2.0 * count / (usual + squares) / errors.shape[2]
        errors *= np.sqrt(weights)[..., None, None]
        residual = errors[..., :1].reshape(len(errors), -1, 1)
        slopes = (errors[..., 1:].reshape(len(errors), -1, free.sum()) - residual) / _NUDGE
        pulls = np.zeros((len(errors), len(values)))
        pulls[:, free] = (slopes * residual).sum(axis=1)
        grouped = np.add.reduceat(pulls, np.arange(0, len(pulls), _NEIGHBOURS))
        information, flat = np.diag(self._trust), slopes.reshape(-1, free.sum()).astype(float)
        information[np.ix_(free, free)] += flat.T @ flat

        belief = np.linalg.inv(unknowns.prior(values, alike))
        gradient = pulls.sum(axis=0) + belief @ ((values - unknowns.default) / spread)
        gradient += self._trust * (values - self._measured) / spread
        root = np.linalg.cholesky((information + belief)[np.ix_(free, free)])
        room = tuple(((bound - values) / spread)[free] for bound in (lowest, highest))
        step = np.zeros(len(values))
        step[free] = lsq_linear(root.T, -np.linalg.solve(root, gradient[free]), room, "bvls").x

        tries = np.clip(values + _STRIDES[:, None] * step * spread, lowest, highest)
        squares = np.square(self._errors(replay, tries)).mean(axis=2)
        costs = (2.0 * count[..., None] * np.log(usual[..., None] + squares)).sum(axis=(0, 1))
        away = (tries - unknowns.default) / spread
        costs += ((away @ belief) * away).sum(axis=1)
        costs += np.square((tries - self._measured) / spread) @ self._trust
        gain = (costs[0] - costs.min()) / (12 * count.sum())
        floor = unknowns.floor(bool(hangs.any()), float(np.sqrt(usual[hangs.argmax(), 0]))) / spread
        evidence = Evidence(information, grouped.T @ grouped + np.diag(self._trust), floor)
        return tries[costs.argmin()], evidence, float(gain)

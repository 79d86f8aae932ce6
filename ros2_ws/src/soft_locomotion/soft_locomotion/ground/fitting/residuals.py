"""The force curve, and how far each reading may lie from it. That sets its weight in a fit.

Errors are taken to be a share of each reading, unless the readings show a fixed noise. Readings
that are rounded to a ruler's marks count less where they are shallow.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from soft_locomotion.ground.fitting.loading import evenly_spaced, ruler_step
from soft_locomotion.ground.soft_law import stiffening
from soft_locomotion.util.arrays import Array

PRIOR_ERROR = 0.02  # of a reading
# A few readings can agree by luck, so the scatter counts two more with the prior error.
PRIOR_READINGS = 2
_NOISE_FLOORS = (0.05, 0.15, 0.5, 5.0)  # of the heaviest load, below which errors stop shrinking
_OTHER_ODDS = 0.01  # of each kind of error but the expected one, before the readings are seen
_FEWEST = 8  # readings from which their scatter shows


class ForceCurve(Protocol):
    """Any law at rest, as force against travel."""

    @property
    def zero(self) -> Any:
        """The travel, m, at which the indenter touches."""

    def force(self, travel: Array) -> Array:
        """Return N at each travel, m."""


class Curve(NamedTuple):
    """The soft law at rest, as force against travel. Each field is a number or an array."""

    k_min: Any  # N/m
    rise: Any  # N/m, k_max - k_min
    l_t: Any  # m
    zero: Any  # m, the travel at which the ball touches

    def force(self, travel: Array) -> Array:
        """Return N at each travel, m."""
        depth = np.maximum(travel - self.zero, 0.0)
        return np.asarray((self.k_min + self.rise * stiffening(depth, self.l_t)) * depth)


def _slope(curve: ForceCurve, travel: Array) -> Array:
    """Return N/m: the force's mean slope within 5% of each depth."""
    step = 0.05 * np.maximum(travel - curve.zero, 1e-9)
    return np.asarray((curve.force(travel + step) - curve.force(travel - step)) / (2 * step))


def prior_errors(
    travel: Array, load: Array, curve: ForceCurve, of_sinkage: float = 0.5, floor: float = 0.0
) -> Array:
    """Return standard errors, N, if loads and sinkages are off by a share, and by a ruler's marks.

    Args:
        travel: m.
        load: N.
        curve: A fit to them.
        of_sinkage: The sinkages' part of the variance. Where a ground stiffens, a share of the
            sinkage is up to twice that share of the force.
        floor: A load, N, by whose share every reading is off as well, as with a load cell's noise.
    """
    depth, slope = np.maximum(travel - curve.zero, 1e-9), _slope(curve, travel)
    fitted = np.clip(curve.force(travel), 0.8 * load, 1.25 * load)
    squares = (1.0 - of_sinkage) * fitted**2 + of_sinkage * (slope * depth) ** 2 + floor**2
    # A sinkage that is read too shallow lowers the fitted force, and must not count more for it.
    squares *= (load / fitted) ** of_sinkage
    return np.asarray(np.sqrt(PRIOR_ERROR**2 * squares + (slope * ruler_step(travel)) ** 2 / 12.0))


def likeliest_errors(travel: Array, load: Array, curve: Curve) -> Array:
    """Return standard errors, N: a mean of the kinds of error, by their restricted likelihoods."""
    prior, residuals = prior_errors(travel, load, curve), load - curve.force(travel)
    if len(load) < _FEWEST or autocorrelation(residuals / prior) > 0.5:
        return prior
    depth = travel - curve.zero
    ramped = depth * stiffening(depth, curve.l_t)
    derivatives = [depth, ramped, _slope(curve, travel)]  # by k_min, k_max and the zero
    if depth[1] < curve.l_t < depth[-2]:
        derivatives.append(ramped * (depth < curve.l_t))

    def deviance(errors: Array) -> float:
        basis, sizes, _ = np.linalg.svd((derivatives / errors).T, full_matrices=False)
        scaled = residuals / errors
        left = np.sum(np.square(scaled - basis @ (basis.T @ scaled))) + PRIOR_READINGS
        logs = np.log(errors).sum() + np.log(np.maximum(sizes, 1e-6 * sizes[0])).sum()
        return float((len(load) - len(sizes)) * math.log(left) + 2.0 * logs)

    # What was set is exact and what was read errs: a machine sets the travel, a person the load.
    read = 0.0 if evenly_spaced(travel) else 1.0
    kinds = [(read, 0.0), (1.0 - read, 0.0), *((0.5, s * load.max()) for s in _NOISE_FLOORS)]
    logs = np.log([prior_errors(travel, load, curve, *kind) for kind in kinds])
    logs += np.log(prior).mean() - logs.mean(axis=1, keepdims=True)
    deviances = np.array([deviance(errors) for errors in np.exp(logs)])
    odds = np.exp(0.5 * (deviances.min() - deviances))
    odds[1:] *= _OTHER_ODDS
    return np.asarray(np.exp(np.average(logs, axis=0, weights=odds)))


def autocorrelation(residuals: Array) -> float:
    """Return each residual's correlation with the next: 0 for noise, near 1 for a wrong shape."""
    return float(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-30))


def variance_inflation(residuals: Array) -> float:
    """Return how many of these readings say as much as one independent reading."""
    rho = autocorrelation(residuals)
    return max(min((1 + rho) / (1 - rho), len(residuals) / 4), 1.0) if rho > 0.4 else 1.0


def rms(values: Array) -> float:
    """Return the root mean square."""
    return float(np.sqrt(np.mean(np.square(values))))

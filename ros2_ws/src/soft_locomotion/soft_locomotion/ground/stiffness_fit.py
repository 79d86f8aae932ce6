"""Fitting k_min, k_max and l_t to loads and sinkages.

Load over sinkage is the law's stiffness, which for a given l_t is linear in k_min and k_max. So
every l_t on a fine scale is solved exactly: there is no first guess and no local minimum, and the
fits that are nearly as good as the best one show what the data leave open.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.arrays import Array, Numeric
from soft_locomotion.extras import needs_extra
from soft_locomotion.ground.measurements import Presses
from soft_locomotion.ground.soft_law import SoftLaw

with needs_extra("report"):
    from scipy import optimize, special

Interval = tuple[float, float]  # 95%; from zero or to infinity where the data set no bound

_SCALE_POINTS = 400
# A few readings can agree by luck, so the scatter counts two more that are off by this share.
_USUAL_SCATTER = 0.02
_USUAL_READINGS = 2
_RULER_STEPS = (0.005, 0.001, 0.0005, 0.0001)  # m
_LEAST_K_MIN = 0.1  # of the lowest stiffness that was measured
_CURVE_POINTS = 200


@dataclass(frozen=True)
class StiffnessFit:
    """The fitted parameters, and how far the data hold them."""

    k_min: float
    k_max: float
    l_t: float
    intervals: dict[str, Interval]
    misfit: float  # root mean square of the loads' relative errors
    stiffens: bool  # False if a plain spring fits as well
    depth: Array  # (n,) m, up to the deepest reading
    band: Array  # (2, n) N: the lowest and highest force that the data allow there


def ramp(depth: Numeric, l_t: Numeric) -> Numeric:
    """Return the share of the way from k_min to k_max that the law has gone at `depth`."""
    return dataclasses.replace(SoftLaw.rigid(0.0), k_min=0.0, k_max=1.0, l_t=l_t).stiffness(depth)


def fit_stiffness(presses: Presses) -> StiffnessFit:
    """Return the law that gives the loads with the least relative error."""
    depth, measured = presses.sinkage, presses.load / presses.sinkage
    shallowest, deepest = float(depth.min()), float(depth.max())
    # A ruler's marks matter most to the shallow readings.
    weight = 1.0 / (measured * np.hypot(_USUAL_SCATTER, _rounding(depth) / depth))
    floor = _LEAST_K_MIN * measured.min()

    # Beyond the deepest reading, every l_t gives the same curve through the data.
    scale = np.geomspace(shallowest, deepest, _SCALE_POINTS)
    k_min, rise, cost, covariance = map(
        np.array, zip(*(_solve(depth, measured, weight, l_t, floor) for l_t in scale), strict=True)
    )
    freedom = len(depth) - 3 + _USUAL_READINGS
    allowance = special.stdtrit(freedom, 0.975) ** 2 * (cost.min() + _USUAL_READINGS) / freedom
    slack = cost.min() + allowance - cost
    allowed = slack >= 0.0

    # A bend just past the first reading would follow that reading's error to a wild k_min.
    mild = allowed & (scale >= min(2.0 * shallowest, scale[allowed].max()))
    best = int(np.flatnonzero(mild & (cost <= cost[mild].min() + 1e-9))[-1])

    def bounds(share: Array) -> Interval:
        """Return the range of k_min + share x rise over all fits that the data allow."""
        row = np.stack(np.broadcast_arrays(1.0, share), axis=-1)[mild]
        variance = np.abs(np.einsum("li,lij,lj->l", row, covariance[mild], row))
        middle, half = (k_min + share * rise)[mild], np.sqrt(variance * slack[mild])
        return max(float((middle - half).min()), 0.0), float((middle + half).max())

    stiffens = not allowed[0]  # with l_t at the first reading, the law is a plain spring
    first, last = bounds(np.zeros(len(scale))), bounds(np.ones(len(scale)))
    intervals = {
        "k_min": (0.0, first[1]) if stiffens and (allowed & ~mild).any() else first,
        "k_max": (last[0], math.inf) if allowed[-1] else last,
        "l_t": (
            float(scale[allowed].min()) if stiffens else 0.0,
            math.inf if allowed[-1] else float(scale[allowed].max()),
        ),
    }
    start, gain = k_min[best], rise[best]
    if best == 0 or (not stiffens and deepest < 2.0 * shallowest):  # the readings show no slope
        start, gain = k_min[0] + rise[0], 0.0
    curve = np.linspace(0.0, deepest, _CURVE_POINTS)
    fitted = start + gain * ramp(depth, scale[best])
    return StiffnessFit(
        k_min=float(start),
        k_max=float(start + gain),
        l_t=float(scale[best]),
        intervals=intervals,
        misfit=float(np.sqrt(np.mean(np.square(fitted / measured - 1.0)))),
        stiffens=stiffens,
        depth=curve,
        band=np.transpose([bounds(ramp(point, scale)) for point in curve]) * curve,
    )


def _solve(
    depth: Array, measured: Array, weight: Array, l_t: float, floor: float
) -> tuple[float, float, float, Array]:
    """Return k_min, k_max - k_min, the sum of squares, and the covariance of the first two."""
    design = np.stack([weight, weight * ramp(depth, l_t)], axis=1)
    (above_floor, rise), residual = optimize.nnls(design, weight * (measured - floor))
    return floor + above_floor, rise, residual**2, np.linalg.pinv(design.T @ design, 1e-10)


def _rounding(depth: Array) -> float:
    """Return the standard error, m, of readings rounded to the step that they all share."""
    steps = (s for s in _RULER_STEPS if np.allclose(depth / s, np.round(depth / s), 0.0, 1e-6))
    return next(steps, 0.0) / math.sqrt(12.0)

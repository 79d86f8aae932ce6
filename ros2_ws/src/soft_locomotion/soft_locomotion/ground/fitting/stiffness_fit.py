"""Fitting k_min, k_max, l_t and the place of the surface to loads and sinkages.

A short table keeps its own zero, unless the readings clearly speak against it. Among seven or more
readings, one that lies far from the curve of the others is left out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
from scipy.ndimage import median_filter

from soft_locomotion.ground.fitting import residuals
from soft_locomotion.ground.fitting.loading import first_slope
from soft_locomotion.ground.fitting.measurements import Presses
from soft_locomotion.ground.fitting.residuals import Curve, ForceCurve, rms
from soft_locomotion.ground.fitting.stiffness_grid import (
    BENDS,
    ConfidenceRegion,
    Grid,
    Interval,
    Readings,
    cost_tolerance,
    widest,
)
from soft_locomotion.util.arrays import Array

_CONFIDENCE = 0.9975  # one-sided, before a zero that the table states is given up
_OUTLIER = 5.0  # standard errors
_FEWEST_TO_OUTVOTE = 7

_Curve = TypeVar("_Curve", bound=ForceCurve)


@dataclass(frozen=True)
class StiffnessFit(Generic[_Curve]):
    """The fitted force curve, and how well the data determine it."""

    curve: _Curve
    intervals: dict[str, Interval]
    errors: Array  # of the loads that were used, relative, in order of sinkage
    depth: Array  # (n,) m, up to the deepest reading
    band: Array  # (2, n) N: the lowest and highest force that the data allow there
    stiffens: bool = False  # whether it fits the soft law better than a plain spring
    softens: bool = False  # whether load over sinkage falls for longer than the soft law allows
    outlier: int | None = None  # the index of a reading that was left out

    @property
    def misfit(self) -> float:
        """The root mean square of the loads' relative errors."""
        return rms(self.errors)


def fit_stiffness(presses: Presses) -> StiffnessFit[Curve]:
    """Return the curve that is likeliest to have given the readings, without one outlier."""
    return without_outlier(presses, lambda travel, load: _fit(travel, load, presses))


def without_outlier(
    presses: Presses, fit_to: Callable[[Array, Array], StiffnessFit[_Curve]]
) -> StiffnessFit[_Curve]:
    """Return `fit_to(travel, load)` in order of travel, of all readings or of all but one."""
    order = np.lexsort((presses.load, presses.sinkage))
    travel, load = presses.sinkage[order], presses.load[order]

    def distances(curve: ForceCurve) -> tuple[Array, Array]:
        """Return how far each reading is from the curve, in N and in standard errors."""
        newtons = np.abs(curve.force(travel) - load)
        return newtons, newtons / residuals.prior_errors(travel, load, curve)

    fit = fit_to(travel, load)
    _, sigmas = distances(fit.curve)
    if len(load) < _FEWEST_TO_OUTVOTE or sigmas.max() < _OUTLIER:
        return fit
    # An outlier at either end pulls the curve to itself, and its neighbours look worse.
    for index in dict.fromkeys([*np.argsort(-sigmas)[:2], 0, len(load) - 1]):
        without = fit_to(np.delete(travel, index), np.delete(load, index))
        newtons, sigmas = distances(without.curve)
        neighbours = np.delete(newtons, index)[max(index - 3, 0) :][:6]
        alone = sigmas[index] > max(_OUTLIER, 3.0 * np.delete(sigmas, index).max())
        alone &= newtons[index] > _OUTLIER * rms(neighbours)
        if alone and without.misfit < 0.5 * fit.misfit:
            fit = replace(without, outlier=int(order[index]))
    return fit


def _fit(travel: Array, load: Array, presses: Presses) -> StiffnessFit[Curve]:
    """Fit readings that are in order of travel. Each pass gives the next better weights."""
    # The surface lies this far above the first reading at most, since the law's force grows no
    # faster than the 2.2nd power of the depth.
    reach = 3.0 * load[0] / first_slope(travel, load)
    if presses.earliest < travel[0]:
        reach = min(reach, travel[0] - presses.earliest)
    zeros = travel[0] - reach * np.linspace(1.0, 0.01, 25)
    curve = Grid((travel, load, residuals.PRIOR_ERROR * load), zeros, np.linspace(0, 1, 30)).best()
    errors = residuals.prior_errors(travel, load, curve)
    curve = ConfidenceRegion((travel, load, errors), zeros).grid.best()
    errors = residuals.likeliest_errors(travel, load, curve)
    inflation = residuals.variance_inflation((curve.force(travel) - load) / errors)
    readings = (travel, load, errors)
    regions = [ConfidenceRegion(readings, zeros, inflation)]

    if presses.zero is not None and presses.zero < travel[0]:
        stated, least = np.array([presses.zero]), regions[0].grid.cost.min()
        held = ConfidenceRegion(readings, stated, inflation)
        costs = [
            held.grid.cost.min() - inflation * cost_tolerance(least, len(load) - 4, _CONFIDENCE),
            # A shifted zero can pass for a ground that softens, and must not hide it.
            Grid(readings, stated, BENDS, may_soften=True).cost.min(),
            _cost_of_any_curve(readings, presses.zero) if curve.zero < presses.zero else math.inf,
        ]
        if min(costs) <= least:
            regions.insert(0, held)  # the zero may still be a little off, and the intervals say so
    curve = Curve(*map(float, regions[0].central_fit(travel)))
    secant = median_filter(load / (travel - curve.zero), 3, mode="nearest")
    depth = np.linspace(0.0, travel[-1] - curve.zero, 100)
    bounds = np.concatenate([region.stiffness_bounds(depth) for region in regions])
    return StiffnessFit(
        curve=curve,
        intervals=widest(*(region.intervals() for region in regions)),
        errors=curve.force(travel) / load - 1.0,
        stiffens=all(region.stiffens for region in regions),
        softens=bool(np.mean(secant < 0.8 * np.maximum.accumulate(secant)) > 0.3),
        depth=depth,
        band=np.array([bounds.min(axis=0), bounds.max(axis=0)]) * depth,
    )


def _cost_of_any_curve(readings: Readings, zero: float) -> float:
    """Return an upper bound on the cost of a smooth curve with four parameters from that zero."""
    travel, load, errors = readings
    if len(load) < _FEWEST_TO_OUTVOTE:
        return math.inf
    logs = np.log(travel - zero)
    powers = np.vander(logs - logs.mean(), 4) * (load / errors)[:, None]
    wanted = np.log(load) * load / errors
    cost = float(np.sum(np.square(powers @ np.linalg.lstsq(powers, wanted, None)[0] - wanted)))
    return cost + cost_tolerance(cost, len(load) - 4)

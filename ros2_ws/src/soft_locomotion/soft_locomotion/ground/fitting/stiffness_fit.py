"""Fitting k_min, k_max, l_t and the place of the surface to loads and sinkages.

Given the surface and l_t, the load is linear in k_min and k_max. So every pair of them on a fine
grid is solved exactly: there is no first guess and no local minimum, and the fits that are nearly
as good as the best one show what the data leave open.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.fitting.loading import first_slope
from soft_locomotion.ground.fitting.measurements import Presses
from soft_locomotion.ground.fitting.scatter import (
    USUAL_READINGS,
    USUAL_SCATTER,
    likeliest_errors,
    redundancy,
    usual_errors,
)
from soft_locomotion.ground.fitting.stiffness_grid import Curve, Grid, Readings
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.extras import needs_extra

with needs_extra("report"):
    from scipy import ndimage, special

Interval = tuple[float, float]  # 95%; from zero or to infinity where the data set no bound

_ZEROS, _BENDS, _ZOOMS = 25, 80, 10
_SURE = 0.9975  # one-sided, before a zero that the table states is given up
_STRAY = 5.0  # standard errors
_FEWEST_TO_OUTVOTE = 7
_FIRST_TOUCH = 0.25  # of the deepest sinkage
_CURVE_POINTS = 100


@dataclass(frozen=True)
class StiffnessFit:
    """The fitted parameters, and how far the data hold them."""

    k_min: float
    k_max: float
    l_t: float
    zero: float  # m: the sinkage, as the table gives it, at which the ball touches
    intervals: dict[str, Interval]
    errors: Array  # of the loads that were used, relative, in order of sinkage
    stiffens: bool  # False if a plain spring fits as well
    softens: bool  # whether load over sinkage falls, and stays low for long
    depth: Array  # (n,) m, up to the deepest reading
    band: Array  # (2, n) N: the lowest and highest force that the data allow there
    stray: int | None = None  # the index of a reading that was left out

    @property
    def misfit(self) -> float:
        """The root mean square of the loads' relative errors."""
        return float(np.sqrt(np.mean(np.square(self.errors))))


def fit_stiffness(presses: Presses) -> StiffnessFit:
    """Return the law that is likeliest to have given the readings, but for one that strays."""
    order = np.lexsort((presses.load, presses.sinkage))
    travel, load = presses.sinkage[order], presses.load[order]
    fit = _fit(travel, load, presses)
    off = _misses(fit, travel, load)[1]
    if len(load) < _FEWEST_TO_OUTVOTE or off.max() < _STRAY:
        return fit
    # A stray reading at either end pulls the curve to itself, and its neighbours look worse.
    for index in dict.fromkeys([*np.argsort(-off)[:2], 0, len(load) - 1]):
        without = _fit(np.delete(travel, index), np.delete(load, index), presses)
        newtons, off = _misses(without, travel, load)
        neighbours = np.delete(newtons, index)[max(index - 3, 0) :][:6]
        alone = off[index] > max(_STRAY, 3.0 * np.delete(off, index).max())
        alone &= newtons[index] > _STRAY * np.sqrt(np.mean(np.square(neighbours)))
        if alone and without.misfit < 0.5 * fit.misfit:
            fit = dataclasses.replace(without, stray=int(order[index]))
    return fit


def _misses(fit: StiffnessFit, travel: Array, load: Array) -> tuple[Array, Array]:
    """Return how far each reading is from the fit, in N and in standard errors."""
    curve = Curve(fit.k_min, fit.k_max - fit.k_min, fit.l_t, fit.zero)
    newtons = np.abs(curve.force(travel) - load)
    return newtons, newtons / usual_errors(travel, load, curve)


def _fit(travel: Array, load: Array, presses: Presses) -> StiffnessFit:
    """Fit readings that are in order of travel."""
    zeros = _zeros(travel, load, presses)
    rough = Grid.solve(Readings(travel, load, USUAL_SCATTER * load), zeros, np.linspace(0, 1, 30))
    errors = usual_errors(travel, load, rough.curve(rough.cost.argmin()))
    free = _search(Readings(travel, load, errors), zeros)
    best = free.curve(free.cost.argmin())
    readings = Readings(travel, load, likeliest_errors(travel, load, best))
    alike = redundancy((best.force(travel) - load) / readings.errors)
    free = _search(readings, zeros, alike)

    grids, stated = [free], presses.zero
    if stated is not None and stated < travel[0]:
        held = _search(readings, np.array([stated]), alike)
        least = free.cost.min()
        margin = alike * _allowance(least, len(load) - 4, _SURE)
        # A shifted zero can pass for a ground that softens, and must not hide it.
        rivals = [held.cost.min() - margin, _cost_if_softening(readings, stated)]
        if best.zero < stated:
            smooth = _cost_of_any_curve(readings, stated)
            rivals.append(smooth + _allowance(smooth, len(load) - 4))
        if min(rivals) <= least:
            grids = [held, free]  # the zero may still be a little off, and the intervals say so
    regions = [_Region(grid, alike * _slack(grid, len(load))) for grid in grids]
    curve = regions[0].curve(travel)
    secant = ndimage.median_filter(load / (travel - curve.zero), 3, mode="nearest")
    depth = np.linspace(0.0, travel[-1] - curve.zero, _CURVE_POINTS)
    bounds = np.array([[region.stiffness(point) for point in depth] for region in regions])
    ends = np.array([region.intervals() for region in regions])
    return StiffnessFit(
        k_min=curve.k_min,
        k_max=curve.k_min + curve.rise,
        l_t=curve.l_t,
        zero=curve.zero,
        intervals={
            name: (float(ends[:, index, 0].min()), float(ends[:, index, 1].max()))
            for index, name in enumerate(("k_min", "k_max", "l_t"))
        },
        errors=curve.force(travel) / load - 1.0,
        stiffens=all(region.stiffens for region in regions),
        softens=bool(np.mean(secant < 0.8 * np.maximum.accumulate(secant)) > 0.3),
        depth=depth,
        band=np.array([bounds[..., 0].min(axis=0), bounds[..., 1].max(axis=0)]) * depth,
    )


def _zeros(travel: Array, load: Array, presses: Presses) -> Array:
    """Return the places where the surface could be, m."""
    # At most, the law's force grows as the 2.2nd power of the depth.
    reach = 3.0 * load[0] / first_slope(travel, load)
    if presses.earliest < travel[0]:
        reach = min(reach, travel[0] - presses.earliest)
    zeros: Array = travel[0] - reach * np.linspace(1.0, 0.01, _ZEROS)
    return zeros


def _search(readings: Readings, zeros: Array, alike: float = 1.0) -> Grid:
    """Return a grid that has closed in on the fits that the data allow."""
    bends, limits = np.linspace(0.0, 1.0, _BENDS), (zeros[0], zeros[-1])
    for _ in range(_ZOOMS):
        # The two ends show whether a plain spring fits, and whether the stiffening has an end.
        grid = Grid.solve(readings, zeros, np.concatenate([[0.0], bends, [1.0]]))
        cost = grid.cost[:, 1:-1]
        near = cost <= cost.min() + 1.5 * alike * _slack(grid, len(readings.load))
        scales = _around(zeros, near.any(axis=1), limits), _around(bends, near.any(axis=0), (0, 1))
        if scales[0] is zeros and scales[1] is bends:
            break
        zeros, bends = scales
    return grid


def _around(scale: Array, near: Array, limits: Interval) -> Array:
    """Return a scale that reaches a little beyond the points that are `near`, or else this one."""
    first, last = np.flatnonzero(near)[[0, -1]]
    span = np.ptp(scale)
    low = max(scale[first] - span * (0.5 if near[0] else 0.1), limits[0])
    high = min(scale[last] + span * (0.5 if near[-1] else 0.1), limits[1])
    cut_off = (near[0] and low < scale[0]) or (near[-1] and high > scale[-1])
    return np.linspace(low, high, len(scale)) if cut_off or high - low < 0.5 * span else scale


def _cost_if_softening(readings: Readings, zero: float) -> float:
    bends = np.linspace(0.0, 1.0, _BENDS)
    return float(Grid.solve(readings, np.array([zero]), bends, may_soften=True).cost.min())


def _cost_of_any_curve(readings: Readings, zero: float) -> float:
    """Return the cost of a smooth curve from that zero, with as many parameters as the law."""
    travel, load, errors = readings
    if len(load) < _FEWEST_TO_OUTVOTE:
        return math.inf
    logs = np.log(travel - zero)
    powers = np.vander(logs - logs.mean(), 4) * (load / errors)[:, None]
    wanted = np.log(load) * load / errors
    return float(np.sum(np.square(powers @ np.linalg.lstsq(powers, wanted, None)[0] - wanted)))


def _allowance(cost: float, spare: int, confidence: float = 0.975) -> float:
    """Return by how much a fit may exceed the least `cost`, given the readings to `spare`."""
    freedom = max(spare, 0) + USUAL_READINGS
    return float(special.stdtrit(freedom, confidence) ** 2 * (cost + USUAL_READINGS) / freedom)


def _slack(grid: Grid, count: int) -> float:
    return _allowance(grid.cost.min(), count - (3 if len(grid.zero) == 1 else 4))


class _Region:
    """The fits of a grid that the data allow."""

    def __init__(self, grid: Grid, allowance: float) -> None:
        self._grid = grid
        self._slack = grid.cost.min() + allowance - grid.cost
        self._allowed = self._slack >= 0.0
        # With l_t at the first reading, the law is a plain spring.
        self.stiffens = not self._allowed[:, 0].any()
        # A bend just past the first reading would follow that reading's error to a wild k_min.
        past = grid.l_t / grid.l_t[:, :1]
        self._mild = self._allowed & (past >= min(2.0, past[self._allowed].max()))

    def curve(self, travel: Array) -> Curve:
        """Return the fit that is nearest to the mean of all, each by its likelihood.

        The very best one puts its bend wherever the noise suggests one.
        """
        grid, cells = self._grid, np.flatnonzero(self._mild)
        cost = grid.cost.flat[cells]
        scatter = cost.min() / max(len(travel) - 3, 1) + 1e-9
        logs = np.log(grid.forces(cells, np.linspace(travel[0], travel[-1], 30)))
        # The scale of l_t is logarithmic, and its last point stands for all that lie beyond.
        widths = np.diff(grid.l_t, append=2.0 * grid.l_t[:, -1:])
        widths[:, 0] = widths[:, 1]
        weights = widths.flat[cells] * np.exp(0.5 * (cost.min() - cost) / scatter) + 1e-30
        distance = np.square(logs - np.average(logs, axis=0, weights=weights)).sum(axis=1)
        best = int(cells[distance <= distance.min() + 1e-12][-1])  # of equals, the latest bend
        row, column = np.unravel_index(best, grid.cost.shape)
        curve, scale = grid.curve(best), grid.l_t[row]
        if column == 0 or (not self.stiffens and scale[-1] < 2.0 * scale[0]):  # no slope shows
            spring = float(grid.k_min[row, 0] + grid.rise[row, 0])
            return dataclasses.replace(curve, k_min=spring, rise=0.0)
        return curve

    def stiffness(self, depth: float) -> Interval:
        """Return the range of the stiffness at `depth`, m."""
        low, high = self._grid.stiffness_range(depth, self._mild, self._slack)
        return max(low, 0.0), high

    def intervals(self) -> tuple[Interval, Interval, Interval]:
        """Return those of k_min, k_max and l_t."""
        scale, allowed = self._grid.l_t, self._allowed
        first, last = self.stiffness(0.0), self.stiffness(math.inf)
        starts_deep = (scale[:, :1] > _FIRST_TOUCH * scale[:, -1:]) & allowed
        early_bend = (allowed & ~self._mild).any() or allowed[:, 0].any()
        unseen = early_bend and (self.stiffens or starts_deep.any())
        endless = allowed[:, -1].any()
        return (
            (0.0 if unseen else first[0], first[1]),
            (last[0], math.inf if endless else last[1]),
            (
                scale[allowed].min() if self.stiffens else 0.0,
                math.inf if endless else scale[allowed].max(),
            ),
        )

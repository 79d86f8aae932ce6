"""Least squares fits of the force curve, on a grid of surface positions and values of l_t.

Given the surface and l_t, the load is linear in k_min and k_max. So each cell is solved exactly:
there is no first guess and no local minimum. The cells that fit nearly as well as the best one
give the 95% intervals.
"""

import math

import numpy as np
from scipy.special import stdtrit

from soft_locomotion.ground.fitting.residuals import PRIOR_READINGS, Curve
from soft_locomotion.ground.soft_law import stiffening
from soft_locomotion.util.arrays import Array

Interval = tuple[float, float]  # 95%; from zero or to infinity where the data set no bound
Readings = tuple[Array, Array, Array]  # rising travel in m; the loads and their standard errors, N

BENDS = np.linspace(0.0, 1.0, 80)  # places of l_t, from the shallowest reading to the deepest
_ZOOMS = 10
_LEAST_K_MIN = 0.1  # of the lowest stiffness that was measured
_FIRST_TOUCH = 0.25  # of the deepest sinkage


class Grid:
    """The best fit for each of `zeros`, m, and each of `bends`. Arrays are (zeros, bends).

    Beyond the deepest reading, every l_t would give the same curve through the data.
    """

    def __init__(
        self, readings: Readings, zeros: Array, bends: Array, *, may_soften: bool = False
    ) -> None:
        travel, load, errors = readings
        depth = travel - zeros[:, None]
        l_t = depth[:, :1] * (depth[:, -1:] / depth[:, :1]) ** bends
        floor = _LEAST_K_MIN * (load / depth).min(axis=1, keepdims=True)
        # The normal equations of: wanted = (k_min - floor) plain + rise ramped.
        plain, wanted = depth / errors, (load - floor * depth) / errors
        ramped = plain[:, None] * stiffening(depth[:, None], l_t[..., None])
        pp, pw, ww = (np.sum(p, axis=1)[:, None] for p in (plain**2, plain * wanted, wanted**2))
        pr, rw = (np.einsum("zln,zn->zl", ramped, other) for other in (plain, wanted))
        rr = np.einsum("zln,zln->zl", ramped, ramped)
        regular = pp * rr - pr**2 > 1e-10 * pp * rr
        determinant = np.where(regular, pp * rr - pr**2, np.inf)

        rise = np.maximum((pp * rw - pr * pw) / determinant, -np.inf if may_soften else 0.0)
        above_floor = (pw - rise * pr) / pp
        rise = np.where(above_floor < 0.0, rw / rr, rise)
        above_floor = np.maximum(above_floor, 0.0)
        self.fits = Curve(*np.broadcast_arrays(floor + above_floor, rise, l_t, zeros[:, None]))
        self.cost = np.maximum(ww - above_floor * pw - rise * rw, 0.0)  # chi-square
        of_k_min = np.where(regular, rr / determinant, 1.0 / pp)
        # Of k_min with itself, with the rise, and of the rise with itself.
        self.covariance = np.stack([of_k_min, -pr / determinant, pp / determinant])
        self.tolerance = cost_tolerance(self.cost.min(), len(load) - (3 if len(zeros) == 1 else 4))

    def at(self, cells: Array | int) -> Curve:
        """Return the fits at those flat indices."""
        return Curve(*(values.flat[cells] for values in self.fits))

    def best(self) -> Curve:
        """Return the fit with the least cost."""
        return self.at(int(self.cost.argmin()))


def cost_tolerance(cost: float, spare_readings: int, confidence: float = 0.975) -> float:
    """Return by how much a fit may exceed the least `cost` before the data reject it."""
    freedom = max(spare_readings, 0) + PRIOR_READINGS
    return float(stdtrit(freedom, confidence) ** 2 * (cost + PRIOR_READINGS) / freedom)


class ConfidenceRegion:
    """The fits that the data allow, on a grid that has zoomed in on them.

    `inflation` is the readings' `variance_inflation`.
    """

    def __init__(self, readings: Readings, zeros: Array, inflation: float = 1.0) -> None:
        bends, limits = BENDS, (zeros[0], zeros[-1])
        for _ in range(_ZOOMS):
            # The two ends show whether a plain spring fits, and whether the stiffening has an end.
            grid = Grid(readings, zeros, np.concatenate([[0.0], bends, [1.0]]))
            cost = grid.cost[:, 1:-1]
            near = cost <= cost.min() + 1.5 * inflation * grid.tolerance
            closer_zeros = _zoomed(zeros, near.any(axis=1), limits)
            closer_bends = _zoomed(bends, near.any(axis=0), (0, 1))
            if closer_zeros is zeros and closer_bends is bends:
                break
            zeros, bends = closer_zeros, closer_bends
        self.grid, self._l_t = grid, grid.fits.l_t
        self._slack = grid.cost.min() + inflation * grid.tolerance - grid.cost
        self._allowed = self._slack >= 0.0
        # With l_t at the first reading, the law is a plain spring.
        self.stiffens = not self._allowed[:, 0].any()
        # A bend just past the first reading would follow that reading's error to a wild k_min.
        past = self._l_t / self._l_t[:, :1]
        self._plausible = self._allowed & (past >= min(2.0, past[self._allowed].max()))

    def central_fit(self, travel: Array) -> Curve:
        """Return the fit that is nearest to the mean of all, each weighted by its likelihood.

        The fit with the least cost would put its bend wherever the noise suggests one.
        """
        grid, cells = self.grid, np.flatnonzero(self._plausible)
        cost = grid.cost.flat[cells]
        variance = cost.min() / max(len(travel) - 3, 1) + 1e-9
        logs = np.log(grid.at(cells[:, None]).force(np.linspace(travel[0], travel[-1], 30)))
        # The scale of l_t is logarithmic, and its last point stands for all that lie beyond.
        widths = np.diff(self._l_t, append=2.0 * self._l_t[:, -1:])
        widths[:, 0] = widths[:, 1]
        weights = widths.flat[cells] * np.exp(0.5 * (cost.min() - cost) / variance) + 1e-30
        distance = np.square(logs - np.average(logs, axis=0, weights=weights)).sum(axis=1)
        best = int(cells[distance <= distance.min() + 1e-12][-1])  # of equals, the latest bend
        row, column = divmod(best, grid.cost.shape[1])
        narrow = self._l_t[row, -1] < 2.0 * self._l_t[row, 0]
        if column == 0 or (narrow and not self.stiffens):  # the data show only a plain spring
            spring = grid.at(best - column)
            return grid.at(best)._replace(k_min=spring.k_min + spring.rise, rise=0.0)
        return grid.at(best)

    def stiffness_bounds(self, depth: Array) -> Array:
        """Return (2, n) N/m: the lowest and the highest stiffness at each of (n,) depths, m."""
        fits = self.grid.at(np.flatnonzero(self._plausible))
        share = stiffening(depth[:, None], fits.l_t)
        of_k_min, of_both, of_rise = self.grid.covariance[:, self._plausible]
        variance = np.abs(of_k_min + share * (2.0 * of_both + share * of_rise))
        middle = fits.k_min + share * fits.rise
        half = np.sqrt(variance * self._slack[self._plausible])
        return np.array([(middle - half).min(axis=1).clip(min=0.0), (middle + half).max(axis=1)])

    def intervals(self) -> dict[str, Interval]:
        """Return those of k_min, k_max and l_t."""
        l_t, allowed = self._l_t, self._allowed
        first, last = self.stiffness_bounds(np.array([0.0, math.inf])).T
        starts_deep = ((l_t[:, :1] > _FIRST_TOUCH * l_t[:, -1:]) & allowed).any()
        early_bend = (allowed & ~self._plausible).any() or not self.stiffens
        top_unseen = early_bend and (self.stiffens or starts_deep)
        endless, bends = allowed[:, -1].any(), l_t[allowed]
        return {
            "k_min": (0.0 if top_unseen else first[0], first[1]),
            "k_max": (last[0], math.inf if endless else last[1]),
            "l_t": (bends.min() if self.stiffens else 0.0, math.inf if endless else bends.max()),
        }


def _zoomed(scale: Array, near: Array, limits: Interval) -> Array:
    """Return a scale that reaches a little beyond the points that are `near`, or else this one."""
    first, last = np.flatnonzero(near)[[0, -1]]
    span = np.ptp(scale)
    low = max(scale[first] - span * (0.5 if near[0] else 0.1), limits[0])
    high = min(scale[last] + span * (0.5 if near[-1] else 0.1), limits[1])
    cut_off = (near[0] and low < scale[0]) or (near[-1] and high > scale[-1])
    return np.linspace(low, high, len(scale)) if cut_off or high - low < 0.5 * span else scale


def widest(*intervals: dict[str, Interval]) -> dict[str, Interval]:
    """Return, for each parameter, the interval that covers all of its intervals."""
    ends = {name: np.array([each[name] for each in intervals]) for name in intervals[0]}
    return {name: (float(values.min()), float(values.max())) for name, values in ends.items()}

"""The best k_min and k_max for every pair of a surface's place and an l_t."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from soft_locomotion.ground.soft_law import stiffening
from soft_locomotion.util.arrays import Array, Numeric

_LEAST_K_MIN = 0.1  # of the lowest stiffness that was measured


class Readings(NamedTuple):
    """In order of travel, m: the loads and their standard errors, N."""

    travel: Array
    load: Array
    errors: Array


@dataclass(frozen=True)
class Curve:
    """The law at rest, against a travel whose `zero`, m, is where the ball touches."""

    k_min: Numeric
    rise: Numeric  # k_max - k_min
    l_t: Numeric
    zero: Numeric

    def force(self, travel: Array) -> Array:
        """Return N at each travel, m."""
        depth = np.maximum(travel - self.zero, 0.0)
        force: Array = (self.k_min + self.rise * stiffening(depth, self.l_t)) * depth
        return force

    def slope(self, travel: Array, across: Numeric) -> Array:
        """Return N/m: the force's mean slope within `across`, m, of each travel."""
        slope: Array = (self.force(travel + across) - self.force(travel - across)) / (2 * across)
        return slope


@dataclass(frozen=True)
class Grid:
    """Least squares fits. All but `zero` have a row for each zero and a column for each l_t."""

    zero: Array  # (zeros,) m
    l_t: Array  # m, from the shallowest reading to the deepest
    k_min: Array
    rise: Array  # k_max - k_min
    cost: Array  # the sum of the squared errors, each over its standard error
    covariance: Array  # (zeros, l_ts, 3): of k_min, of both, and of the rise

    @classmethod
    def solve(
        cls, readings: Readings, zeros: Array, bends: Array, *, may_soften: bool = False
    ) -> "Grid":
        """Fit for `zeros`, m, before the first travel, and for `bends`.

        Those place l_t between the shallowest reading, 0, and the deepest, 1. Beyond the deepest,
        every l_t gives the same curve through the data.
        """
        travel, load, errors = readings
        depth = travel - zeros[:, None]
        l_t = depth[:, :1] * (depth[:, -1:] / depth[:, :1]) ** bends
        floor = _LEAST_K_MIN * (load / depth).min(axis=1, keepdims=True)
        plain, wanted = depth / errors, (load - floor * depth) / errors
        ramped = plain[:, None] * stiffening(depth[:, None], l_t[..., None])
        pp, pw, ww = (
            np.sum(a * b, axis=1, keepdims=True)
            for a, b in ((plain, plain), (plain, wanted), (wanted, wanted))
        )
        pr, rw = (np.einsum("zln,zn->zl", ramped, other) for other in (plain, wanted))
        rr = np.einsum("zln,zln->zl", ramped, ramped)
        determinant = pp * rr - pr**2
        apart = determinant > 1e-10 * pp * rr
        determinant = np.where(apart, determinant, np.inf)

        rise = (pp * rw - pr * pw) / determinant
        rise = rise if may_soften else np.maximum(rise, 0.0)
        above_floor = (pw - rise * pr) / pp
        rise = np.where(above_floor < 0.0, rw / rr, rise)
        above_floor = np.maximum(above_floor, 0.0)
        cost = np.maximum(ww - above_floor * pw - rise * rw, 0.0)
        of_k_min = np.where(apart, rr / determinant, 1.0 / pp)
        covariance = np.stack([of_k_min, -pr / determinant, pp / determinant], axis=-1)
        return cls(zeros, l_t, floor + above_floor, rise, cost, covariance)

    def curve(self, index: int | np.intp) -> Curve:
        """Return the fit at a flat index."""
        values = (float(array.flat[index]) for array in (self.k_min, self.rise, self.l_t))
        k_min, rise, l_t = values
        return Curve(k_min, rise, l_t, float(self.zero[index // self.l_t.shape[1]]))

    def forces(self, indices: Array, travel: Array) -> Array:
        """Return (len(indices), len(travel)) N of the fits at those flat indices."""
        k_min, rise, l_t = (a.flat[indices][:, None] for a in (self.k_min, self.rise, self.l_t))
        return Curve(k_min, rise, l_t, self.zero[indices // self.l_t.shape[1], None]).force(travel)

    def stiffness_range(self, depth: float, among: Array, slack: Array) -> tuple[float, float]:
        """Return the lowest and highest N/m at `depth`, if each cost may grow by its `slack`."""
        share = stiffening(depth, self.l_t[among])
        of_k_min, of_both, of_rise = self.covariance[among].T
        variance = np.abs(of_k_min + share * (2.0 * of_both + share * of_rise))
        middle = self.k_min[among] + share * self.rise[among]
        half = np.sqrt(variance * slack[among])
        return float((middle - half).min()), float((middle + half).max())

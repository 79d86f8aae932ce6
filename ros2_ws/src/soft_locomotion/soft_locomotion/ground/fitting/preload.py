"""Finding a preload at which the force was set to zero.

Past l_t, the law is a straight line through the surface at no load. Readings that get there so show
how much load is missing from them all.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import optimize, special

from soft_locomotion.ground.fitting import residuals
from soft_locomotion.ground.fitting.measurements import Presses
from soft_locomotion.ground.fitting.residuals import Curve
from soft_locomotion.ground.fitting.stiffness_fit import StiffnessFit, fit_stiffness
from soft_locomotion.ground.fitting.stiffness_grid import widest
from soft_locomotion.util.arrays import Array

_FEWEST = 10
_CONFIDENCE = 0.9995
_EXACT = 0.002  # a relative error that is no more than rounding
_SHARES = (0.005, 0.25)  # of the heaviest load: what a preload may be


def fit_with_preload(presses: Presses) -> tuple[Presses, StiffnessFit[Curve]]:
    """Return the loads with any preload added, and a fit whose intervals allow for its error."""
    fit = fit_stiffness(presses)
    if not (found := _hidden_preload(presses, fit)):
        return presses, fit
    preload, margin = found
    note = (
        f"The loads fit far better if the force was set to zero at a preload of {preload:.2g} N. "
        "That is added to each. To be sure, set the force to zero in the air, and measure again."
    )
    whole = replace(presses, load=presses.load + preload, zero=None, earliest=-math.inf)
    fits = [fit_stiffness(replace(whole, load=whole.load + off)) for off in (0.0, -margin, margin)]
    intervals = widest(*(each.intervals for each in fits))
    return replace(whole, notes=(*presses.notes, note)), replace(fits[0], intervals=intervals)


def _hidden_preload(presses: Presses, fit: StiffnessFit[Curve]) -> tuple[float, float] | None:
    """Return the N that every load lacks and its 95% margin, if the readings clearly show it."""
    kept = [row for row in presses.sinkage.argsort() if row != fit.outlier]
    travel, load, plain = presses.sinkage[kept], presses.load[kept], fit.curve
    if presses.approached or len(load) < _FEWEST or fit.misfit < 0.1 * _EXACT:
        return None
    errors = residuals.prior_errors(travel, load, plain)
    k_max, reach = plain.k_min + plain.rise, travel[-1] - plain.zero
    scales = np.array([k_max, k_max, reach, reach, load.max()])

    def misses(row: Array) -> Array:
        """A row is k_min, the rise, l_t, the surface and perhaps the preload, over `scales`."""
        *values, preload = np.r_[row, 0.0][:5] * scales
        curve = Curve(*values)
        found: Array = (curve.force(travel) - preload - load) / errors
        if len(row) == 4 or presses.zero is None:
            return found
        # The table says that it has no load at its zero.
        return np.append(found, (curve.force(np.array([presses.zero])) - preload) / errors.min())

    def solve(*row: float) -> optimize.OptimizeResult:
        lower = [0.0, 0.0, 0.01, -np.inf, 0.0][: len(row)]
        upper = [np.inf, np.inf, np.inf, travel[0] / reach, np.inf][: len(row)]
        start = np.clip(row, lower, upper)
        return optimize.least_squares(misses, start, bounds=(lower, upper), max_nfev=40)

    soft, bend, zero = plain.k_min / k_max, plain.l_t / reach, plain.zero / reach
    without = solve(soft, 1.0 - soft, bend, zero)
    tries = (solve(0.7 * soft, 1.0 - 0.7 * soft, bend + d, zero - d, 0.5 * d) for d in (0.05, 0.2))
    best = min(tries, key=lambda each: each.cost)
    left, freedom = best.fun[: len(load)], len(best.fun) - 5
    variance = 2.0 * best.cost / freedom * residuals.variance_inflation(left)
    gain = 2.0 * (without.cost - best.cost)
    significant = gain >= special.stdtrit(freedom, _CONFIDENCE) ** 2 * variance
    # A ground of another shape than the law's must not be blamed on a preload.
    follows = residuals.autocorrelation(left) < 0.3 or residuals.rms(left * errors / load) < _EXACT
    *_, bend, surface, share = best.x
    shows_bend = travel[0] / reach - surface < 0.6 * bend < 0.54 * (travel[-1] / reach - surface)
    if not (significant and follows and shows_bend and _SHARES[0] < share < _SHARES[1]):
        return None
    error = np.sqrt(variance * np.linalg.pinv(best.jac.T @ best.jac)[4, 4])
    margin = min(special.stdtrit(freedom, 0.975) * error, share)
    return float(share * load.max()), float(margin * load.max())

"""Finding a preload at which the force was set to zero.

Past l_t, the law is a straight line through the surface at no load. Readings that get there so show
how much load is missing from them all.
"""

import numpy as np

from soft_locomotion.ground.fitting.measurements import Presses
from soft_locomotion.ground.fitting.scatter import persistence, redundancy, usual_errors
from soft_locomotion.ground.fitting.stiffness_fit import StiffnessFit
from soft_locomotion.ground.fitting.stiffness_grid import Curve
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.extras import needs_extra

with needs_extra("report"):
    from scipy import optimize, special

_FEWEST = 10
_SURE = 0.9995
_EXACT = 0.002  # a relative error that is no more than rounding
_SHARES = (0.005, 0.25)  # of the heaviest load: what a preload may be


def hidden_preload(presses: Presses, fit: StiffnessFit) -> tuple[float, float] | None:
    """Return the N that every load lacks and its 95% margin, if the readings clearly show it."""
    kept = np.flatnonzero(np.arange(len(presses.load)) != fit.stray)
    kept = kept[presses.sinkage[kept].argsort()]
    travel, load = presses.sinkage[kept], presses.load[kept]
    if presses.approached or len(load) < _FEWEST or fit.misfit < 0.1 * _EXACT:
        return None
    plain = Curve(fit.k_min, fit.k_max - fit.k_min, fit.l_t, fit.zero)
    errors, reach = usual_errors(travel, load, plain), travel[-1] - fit.zero
    scales = np.array([fit.k_max, fit.k_max, reach, reach, load.max()])

    def residuals(row: Array) -> Array:
        """A row is k_min, the rise, l_t, the surface and perhaps the preload, over `scales`."""
        values = np.r_[row, 0.0][:5] * scales
        curve = Curve(*values[:4])
        misses: Array = (curve.force(travel) - values[4] - load) / errors
        if len(row) == 4 or presses.zero is None:
            return misses
        # The table says that it has no load at its zero.
        return np.append(misses, (curve.force(np.array([presses.zero])) - values[4]) / errors.min())

    def solve(*row: float) -> optimize.OptimizeResult:
        lower = [0.0, 0.0, 0.01, -np.inf, 0.0][: len(row)]
        upper = [np.inf, np.inf, np.inf, travel[0] / reach, np.inf][: len(row)]
        return optimize.least_squares(
            residuals, np.clip(row, lower, upper), bounds=(lower, upper), max_nfev=40
        )

    soft, bend, zero = fit.k_min / fit.k_max, fit.l_t / reach, fit.zero / reach
    without = solve(soft, 1.0 - soft, bend, zero)
    tries = (solve(0.7 * soft, 1.0 - 0.7 * soft, bend + d, zero - d, 0.5 * d) for d in (0.05, 0.2))
    best = min(tries, key=lambda each: each.cost)
    misses, freedom = best.fun[: len(load)], len(best.fun) - 5
    variance = 2.0 * best.cost / freedom * redundancy(misses)
    if 2.0 * (without.cost - best.cost) < special.stdtrit(freedom, _SURE) ** 2 * variance:
        return None
    # A ground of another shape than the law's must not be blamed on a preload.
    relative = misses * errors / load
    follows = persistence(misses) < 0.3 or np.sqrt(np.mean(np.square(relative))) < _EXACT
    *_, bend, surface, share = best.x
    shows_bend = travel[0] / reach - surface < 0.6 * bend < 0.54 * (travel[-1] / reach - surface)
    if not (follows and shows_bend and _SHARES[0] < share < _SHARES[1]):
        return None
    error = np.sqrt(variance * np.linalg.pinv(best.jac.T @ best.jac)[4, 4])
    margin = min(special.stdtrit(freedom, 0.975) * error, share)
    return float(share * load.max()), float(margin * load.max())

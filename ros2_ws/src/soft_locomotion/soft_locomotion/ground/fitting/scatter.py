"""How much each reading may be off, and so how much it counts in a fit."""

import math

import numpy as np

from soft_locomotion.ground.fitting.loading import evenly_spaced, ruler_step
from soft_locomotion.ground.fitting.stiffness_grid import Curve
from soft_locomotion.ground.soft_law import stiffening
from soft_locomotion.util.arrays import Array

USUAL_SCATTER = 0.02  # of a reading
# A few readings can agree by luck, so the scatter counts two more with the usual errors.
USUAL_READINGS = 2
_FIXED_SHARES = (0.05, 0.15, 0.5, 5.0)  # of the heaviest load, below which errors stop shrinking
_OTHER_ODDS = 0.01  # of each kind of error but the expected one, before the readings are seen
_FEWEST = 8  # readings from which their scatter shows


def usual_errors(
    travel: Array, load: Array, curve: Curve, of_sinkage: float = 0.5, fixed: float = 0.0
) -> Array:
    """Return standard errors, N, if loads and sinkages are off by a share, and by a ruler's marks.

    Args:
        travel: m.
        load: N.
        curve: A fit to them.
        of_sinkage: The sinkages' part of the variance. Where a ground stiffens, a share of the
            sinkage is up to twice that share of the force.
        fixed: A load, N, by whose share every reading is off as well, as with a load cell's noise.
    """
    depth = np.maximum(travel - curve.zero, 1e-9)
    slope = curve.slope(travel, 0.05 * depth)
    fitted = np.clip(curve.force(travel), 0.8 * load, 1.25 * load)
    squares = (1.0 - of_sinkage) * fitted**2 + of_sinkage * (slope * depth) ** 2 + fixed**2
    # A sinkage that is read too shallow lowers the fitted force, and must not count more for it.
    squares *= (load / fitted) ** of_sinkage
    errors: Array = np.sqrt(USUAL_SCATTER**2 * squares + (slope * ruler_step(travel)) ** 2 / 12.0)
    return errors


def likeliest_errors(travel: Array, load: Array, curve: Curve) -> Array:
    """Return a mean of the kinds of error, each by its restricted likelihood given the misses."""
    usual, misses = usual_errors(travel, load, curve), load - curve.force(travel)
    if len(load) < _FEWEST or persistence(misses / usual) > 0.5:
        return usual
    depth = travel - curve.zero
    ramped = depth * stiffening(depth, curve.l_t)
    changes = [depth, ramped, curve.slope(travel, 0.05 * depth)]  # by k_min, k_max and the zero
    if depth[1] < curve.l_t < depth[-2]:
        changes.append(ramped * (depth < curve.l_t))
    directions = np.stack(changes, axis=1)

    def surprise(errors: Array) -> float:
        basis, sizes, _ = np.linalg.svd(directions / errors[:, None], full_matrices=False)
        scaled = misses / errors
        left = np.sum(np.square(scaled - basis @ (basis.T @ scaled))) + USUAL_READINGS
        logs = np.log(errors).sum() + np.log(np.maximum(sizes, 1e-6 * sizes[0])).sum()
        return float((len(load) - len(sizes)) * math.log(left) + 2.0 * logs)

    # What was set is exact and what was read errs: a machine sets the travel, a person the load.
    read = 0.0 if evenly_spaced(travel) else 1.0
    kinds = [(read, 0.0), (1.0 - read, 0.0)]
    kinds += [(0.5, share * load.max()) for share in _FIXED_SHARES]
    logs = np.log([usual_errors(travel, load, curve, *kind) for kind in kinds])
    logs += np.log(usual).mean() - logs.mean(axis=1, keepdims=True)
    surprises = np.array([surprise(errors) for errors in np.exp(logs)])
    odds = np.array([1.0] + [_OTHER_ODDS] * (len(kinds) - 1))
    odds *= np.exp(0.5 * (surprises.min() - surprises))
    errors: Array = np.exp(np.average(logs, axis=0, weights=odds))
    return errors


def persistence(errors: Array) -> float:
    """Return the correlation of each error with the next: near 0 for noise, near 1 for a shape."""
    return float(errors[1:] @ errors[:-1] / (errors @ errors + 1e-30))


def redundancy(errors: Array) -> float:
    """Return how many readings say as much as one. On a curve of the wrong shape they err alike."""
    alike = persistence(errors)
    return max(min((1 + alike) / (1 - alike), len(errors) / 4), 1.0) if alike > 0.4 else 1.0

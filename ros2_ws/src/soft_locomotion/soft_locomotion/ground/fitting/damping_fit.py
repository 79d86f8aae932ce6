"""Fitting c_down and c_up to the log of a drop, by simulating it as a point mass on the law.

The log's zero and the time and speed of touchdown are fitted too. So is a factor on the stiffness,
since foam is often stiffer under a blow. A drop is refused if the law misses it by over 20% of its
depth, or if its gravity is clearly over 15% off.
"""

import functools
import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.units import STANDARD_GRAVITY
from soft_locomotion.ground.fitting.crush import CrushedLaw
from soft_locomotion.ground.fitting.measurements import Drop
from soft_locomotion.ground.fitting.residuals import rms, variance_inflation
from soft_locomotion.ground.fitting.stiffness_grid import Interval
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.util.arrays import Array

# A row of parameters. The two dampings and the two factors are logarithms.
_C_DOWN, _C_UP, _STIFFNESS_FACTOR, _SPEED, _TOUCHDOWN, _ZERO, _SCALE_FACTOR = range(7)

_STEP = 0.05  # rad of the fastest oscillation
_MOST_STEPS = 2000
_LONGEST = 1.5  # s after touchdown
_DAMPING_RATIO = (1e-3, 8.0)  # of critical damping; the steps are stable up to 10
_MOST_FACTOR = 3.0  # by which a drop may find the ground stiffer or softer than weights did
_FASTEST = 15.0  # m/s
_WORST_MISFIT = 0.2
_CERTAIN = 3.3  # standard errors, before the log's own zero or scale is given up
_GRAVITY_WITHIN = 0.15  # relative, beyond what the noise explains
_LEAST_FALL = 0.02  # m of air, from which gravity can be measured
_PRIOR_WEIGHT = 1e-4  # m of residual that keeps what the log cannot show near a usual value
_CHECK_FILM = "check the film's scale and frame rate, and that the guide runs freely"


@dataclass(frozen=True)
class DampingFit:
    """The fitted dampings, and how well the log determines them."""

    values: dict[str, float]  # c_down and c_up, N s/m
    intervals: dict[str, Interval]
    stiffness_factor: float  # the stiffness in the drop over that under weights
    zero: float  # m: the sinkage, as the log gives it, at which the ball touches
    misfit: float  # root mean square error over the deepest sinkage
    time: Array  # (n,) s
    sinkage: Array  # (n,) m below the surface, of the fitted drop


class _Model:
    """A point mass on the law, simulated for many rows of parameters at once."""

    def __init__(self, law: SoftLaw, drop: Drop, crush_depth: float) -> None:
        self._crush_depth = crush_depth
        self._law, self._mass, reach = law, drop.mass, np.ptp(drop.sinkage)
        frequency = math.sqrt(law.stiffness(reach) / drop.mass)
        self.critical_damping = 2.0 * drop.mass * frequency
        self._step = _STEP / frequency
        # The log's zero may be off, so its way down is timed at a level above its deepest point.
        resting = CrushedLaw(law, crush_depth).resting_depth(drop.mass * STANDARD_GRAVITY)
        self.above_deepest = min(0.5 * reach, max(resting, 0.2 * reach))
        level = drop.sinkage.max() - self.above_deepest
        self.half_way = _first_crossing(drop.time, drop.sinkage, level)
        self.span = min(_LONGEST, _MOST_STEPS * self._step, drop.time[-1] - self.half_way + 0.3)
        self.clock = self._step * np.arange(math.ceil(self.span / self._step) + 1)

    def simulate(self, rows: Array, seconds: float = math.inf) -> Array:
        """Return (len(rows), steps) m of sinkage along `clock`, for `seconds` after touchdown."""
        (c_down, c_up, factor), step = np.exp(rows[:, :_SPEED].T), self._step
        stiffness = {"k_min": factor * self._law.k_min, "k_max": factor * self._law.k_max}
        law: ContactLaw = replace(self._law, c_down=c_down, c_up=c_up, **stiffness)
        if math.isfinite(self._crush_depth):
            law = CrushedLaw(law, self._crush_depth)

        def acceleration(depth: Array, speed: Array) -> Array:
            # The damper's force jumps at touchdown. Giving it only the share of the step that is
            # spent in contact keeps the path smooth in the parameters.
            share = np.minimum(np.maximum(0.5 + depth / (step * np.abs(speed) + 1e-12), 0.0), 1.0)
            force: Array = share * law.normal_force(np.maximum(depth, 1e-12), -speed)
            return STANDARD_GRAVITY - force / self._mass

        steps = min(int(np.searchsorted(self.clock, seconds)) + 1, len(self.clock))
        depths, speed = np.zeros((steps, len(rows))), rows[:, _SPEED]
        rate = acceleration(0.5 * step * speed + 1e-9, speed)
        for depth, following in itertools.pairwise(depths):
            middle = depth + 0.5 * step * speed
            for _ in ("predictor", "corrector"):
                rate = acceleration(middle, speed + 0.5 * step * rate)
            following[:] = depth + step * (speed + 0.5 * step * rate)
            speed = speed + step * rate
        return depths.T

    def sample(self, rows: Array, time: Array, depths: Array | None = None) -> Array:
        """Return (len(rows), len(time)) m, as logged. Before its fall, the ball is held still."""
        if depths is None:
            depths = self.simulate(rows, time[-1] - rows[:, _TOUCHDOWN].min())
        sampled = []
        for (*_, speed, touchdown, zero, scale), depth in zip(rows, depths, strict=True):
            since = np.maximum(time - touchdown, -speed / STANDARD_GRAVITY)
            in_air = since * (speed + 0.5 * STANDARD_GRAVITY * since)
            path = np.where(since < 0.0, in_air, np.interp(since, self.clock[: len(depth)], depth))
            sampled.append(zero + math.exp(scale) * path)
        return np.array(sampled)


class _Solution(NamedTuple):
    row: Array  # (7,)
    spread: Array  # the standard errors of the parameters that were varied
    errors: Array  # m, of each sample


def fit_damping(law: SoftLaw, drop: Drop, k_min_error: float, crush_depth: float) -> DampingFit:
    """Return the dampings with which `law`'s springs come nearest to the logged drop.

    The intervals allow for `k_min_error`, the standard error in N/m that the loads leave. The
    ground bottoms out at `crush_depth`, m, which may be infinite.
    """
    model = _Model(law, drop, crush_depth)
    softer = _Model(replace(law, k_min=law.k_min - k_min_error), drop, crush_depth)
    used = drop.time <= model.half_way + 0.8 * model.span
    time, sinkage = drop.time[used], drop.sinkage[used]
    too_coarse = SoftLocomotionError(
        f"the drop's log is too coarse or too short: it needs six samples in contact within "
        f"{0.8 * model.span:.2g} s of touchdown; check its unit of time, or film it faster"
    )
    if (time > model.half_way).sum() < 6:
        raise too_coarse
    solve = functools.partial(_solve, model, softer, time, sinkage)
    best = free = solve(_first_guess(model, time, sinkage)[:_SCALE_FACTOR])
    if abs(free.row[_ZERO]) <= min(_CERTAIN * free.spread[_ZERO], 0.2 * np.ptp(sinkage)):
        best = solve(free.row[:_ZERO])  # the zero may still be a little off; the intervals say so
    c_down, c_up, factor = np.exp(best.row[:_SPEED]).tolist()
    zero = float(best.row[_ZERO])
    misfit = rms(best.errors) / max(float(sinkage.max()) - zero, 1e-9)
    if misfit > _WORST_MISFIT or abs(math.log(factor)) > 0.99 * math.log(_MOST_FACTOR):
        raise SoftLocomotionError(
            f"no damping explains this drop, even on a ground {_MOST_FACTOR:g} times stiffer "
            "or softer than under the loads; check its mass, its units, and the film's frame rate"
        )
    if (sinkage > zero).sum() < 6:
        raise too_coarse
    _check_free_fall(drop, zero)
    _check_scale(solve(free.row))
    fine = np.linspace(time[0], time[-1], 1000)
    intervals = {"c_down": _interval(_C_DOWN, best, free), "c_up": _interval(_C_UP, best, free)}
    path = model.sample(best.row[None], fine)[0] - zero
    return DampingFit({"c_down": c_down, "c_up": c_up}, intervals, factor, zero, misfit, fine, path)


def _check_free_fall(drop: Drop, surface: float) -> None:
    """Refuse a drop that clearly does not fall by gravity until the sinkage is `surface`, m."""
    if (height := surface - drop.sinkage[0]) < _LEAST_FALL:
        return
    way = (drop.sinkage - drop.sinkage[0]) / height
    end = int(np.argmax(way > 0.9))
    air = slice(int(np.flatnonzero(way[: end + 1] < 0.05)[-1]) + 1, end)
    if len(time := drop.time[air]) < 5:
        return
    terms, covariance = np.polyfit(time - time[0], drop.sinkage[air], 2, cov=True)
    gravity, error = 2.0 * terms[0], 2.0 * math.sqrt(covariance[0, 0])
    allowed = _GRAVITY_WITHIN * STANDARD_GRAVITY + special.stdtrit(len(time) - 3, 0.995) * error
    if abs(gravity - STANDARD_GRAVITY) > allowed:
        raise SoftLocomotionError(
            f"in the air, the dropped ball accelerates at {gravity:.3g} m/s2, and gravity is 9.81; "
            f"{_CHECK_FILM}"
        )


def _check_scale(scaled: _Solution) -> None:
    """Gravity also sets the depth of rest and the bounces, so a whole drop shows its scale.

    A drop that the law does not follow at any scale says nothing of it.
    """
    scale, error = scaled.row[_SCALE_FACTOR], scaled.spread[_SCALE_FACTOR]
    clear = abs(scale) > max(_CERTAIN * error, math.log(1.0 + _GRAVITY_WITHIN))
    if clear and variance_inflation(scaled.errors) < 2.0:
        raise SoftLocomotionError(
            f"the dropped ball moves as if gravity were {math.exp(scale):.2g} times its true "
            f"value; {_CHECK_FILM}"
        )


def _solve(model: _Model, softer: _Model, time: Array, sinkage: Array, guess: Array) -> _Solution:
    """Improve a guess of a row's first parameters; the others stay zero.

    The `softer` model has a law that fits the loads nearly as well.
    """
    count = len(guess)
    steps = 1e-3 * np.array([1.0, 1.0, 1.0, 1.0, 0.01, 0.01, 1.0])[:count]

    @functools.lru_cache(1)
    def residuals_and_jacobian(*row: float) -> tuple[Array, Array]:
        """Eight drops at once take no longer than one."""
        rows = np.pad(np.vstack([row, row + np.diag(steps)]), [(0, 0), (0, 7 - count)])
        priors = [rows[:, _C_UP] - rows[:, _C_DOWN] - math.log(0.5), rows[:, _STIFFNESS_FACTOR]]
        found = np.hstack([model.sample(rows, time) - sinkage, _PRIOR_WEIGHT * np.array(priors).T])
        return found[0], (found[1:] - found[0]).T / steps

    least, most = np.log(model.critical_damping * np.array(_DAMPING_RATIO))
    lower = [least, least, -math.log(_MOST_FACTOR), 0.0, -np.inf, -np.inf, -1.0]
    upper = [most, most, math.log(_MOST_FACTOR), _FASTEST, np.inf, np.inf, 1.0]
    solution = optimize.least_squares(
        lambda row: residuals_and_jacobian(*row)[0],
        guess,
        lambda row: residuals_and_jacobian(*row)[1],
        bounds=(lower[:count], upper[:count]),
        x_scale=[1.0, 1.0, 0.3, 0.3, 0.01, 0.005, 0.3][:count],
        ftol=1e-4,
        gtol=None,
        max_nfev=30,
    )
    errors, slopes = solution.fun[: len(time)], solution.jac[: len(time)]
    variance = errors @ errors / max(len(time) - count, 1) * variance_inflation(errors)
    inverse = np.linalg.inv(slopes.T @ slopes + 1e-14 * np.eye(count))
    row = np.pad(solution.x, (0, 7 - count))
    shift = inverse @ slopes.T @ (softer.sample(row[None], time)[0] - sinkage - errors)
    return _Solution(row, np.sqrt(variance * np.abs(np.diag(inverse)) + shift**2), errors)


def _interval(index: int, *solutions: _Solution) -> Interval:
    """Return the range of a damping that covers each solution's."""
    ends = []
    for row, spread, errors in solutions:
        half = special.stdtrit(max(len(errors) - len(spread), 1), 0.975) * spread[index]
        ends += [row[index] - half, row[index] + half]
    if max(ends) - min(ends) > math.log(1e4):
        return 0.0, math.inf
    return math.exp(min(ends)), math.exp(max(ends))


def _first_guess(model: _Model, time: Array, sinkage: Array) -> Array:
    """Return the best row of a coarse grid, each shifted in time and height to match the log."""
    dampings = np.log(model.critical_damping * np.geomspace(0.01, 4.0, 10))
    heights = np.ptp(sinkage) * np.array([0.0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0, 2.0, 5.0])
    speeds = np.minimum(np.sqrt(2.0 * STANDARD_GRAVITY * heights) + 0.01, 0.9 * _FASTEST)
    rows = np.array(list(itertools.product(dampings, dampings, [0.0], speeds, *[[0.0]] * 3)))
    depths = model.simulate(rows)
    for row, depth in zip(rows, depths, strict=True):
        level, speed = depth.max() - model.above_deepest, max(row[_SPEED], 0.3)
        passing = _first_crossing(model.clock, depth, level) if level > 0.0 else level / speed
        row[_TOUCHDOWN] = model.half_way - passing
    few = slice(None, None, 1 + len(time) // 300)
    errors = sinkage[few] - model.sample(rows, time[few], depths)
    rows[:, _ZERO] = errors.mean(axis=1)
    return np.asarray(rows[errors.var(axis=1).argmin()])


def _first_crossing(time: Array, depth: Array, level: float) -> float:
    """Return when `depth` first reaches `level`, or else its deepest."""
    after = int(np.argmax(depth >= min(level, depth.max())))
    pair = slice(max(after - 1, 0), after + 1)
    return float(np.interp(level, depth[pair], time[pair]))

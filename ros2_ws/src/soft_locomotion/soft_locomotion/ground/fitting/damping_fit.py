"""Fitting c_down and c_up to the log of a drop, by simulating that drop."""

import dataclasses
import itertools
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.units import STANDARD_GRAVITY
from soft_locomotion.ground.fitting.measurements import Drop
from soft_locomotion.ground.fitting.scatter import redundancy
from soft_locomotion.ground.fitting.stiffness_fit import Interval
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.extras import needs_extra

with needs_extra("report"):
    from scipy import optimize, special

_STEP = 0.05  # rad of the fastest oscillation
_MOST_STEPS = 2000
_LONGEST = 1.5  # s after touchdown
_DAMPING_RATIO = (1e-3, 8.0)  # of critical damping; the steps are stable up to 10
_STIFFNESS_FACTOR = 3.0  # by which a drop may find the ground stiffer or softer than weights did
_FASTEST = 15.0  # m/s
_WORST_MISFIT = 0.2
_DIFFERENCE = 1e-3
_SURE = 3.3  # standard errors, before the log's own zero is given up
_SCALE_WITHIN = 1.15  # a factor
_NO_SAY = 1e-4  # m of residual that keeps what the log cannot show near a usual value


@dataclass(frozen=True)
class DampingFit:
    """The fitted dampings, N s/m, and how far the log holds them."""

    c_down: float
    c_up: float
    intervals: dict[str, Interval]
    stiffness_factor: float  # the stiffness in the drop over that under weights
    zero: float  # m: the sinkage, as the log gives it, at which the ball touches
    misfit: float  # root mean square error over the deepest sinkage
    time: Array  # (n,) s
    sinkage: Array  # (n,) m below the surface, of the fitted drop
    scale: float | None = None  # the log's lengths over those that gravity gives, if clearly not 1


class _Model:
    """A point mass on the law. A row of parameters is what `fit_damping` varies.

    That is: log c_down, log c_up, the log of a factor on the stiffness, the speed at touchdown in
    m/s, the time of touchdown in s, the log's zero in m, and the log of its scale.
    """

    def __init__(self, law: SoftLaw, drop: Drop) -> None:
        self._law, self._mass = law, drop.mass
        frequency = math.sqrt(law.stiffness(np.ptp(drop.sinkage)) / drop.mass)
        self.critical_damping = 2.0 * drop.mass * frequency
        self._step = _STEP / frequency
        # The log's zero may be off, so its way down is timed at a level above its deepest point.
        resting = law.resting_depth(drop.mass * STANDARD_GRAVITY)
        self.above_deepest = min(
            0.5 * np.ptp(drop.sinkage), max(resting, 0.2 * np.ptp(drop.sinkage))
        )
        level = drop.sinkage.max() - self.above_deepest
        self.half_way = _first_crossing(drop.time, drop.sinkage, level)
        self.span = min(_LONGEST, _MOST_STEPS * self._step, drop.time[-1] - self.half_way + 0.3)

    def fall(self, rows: Array) -> tuple[Array, Array]:
        """Return (steps,) s since touchdown, and (len(rows), steps) m of sinkage."""
        (c_down, c_up, factor), step = np.exp(rows[:, :3].T), self._step
        stiffness = {name: factor * getattr(self._law, name) for name in ("k_min", "k_max")}
        law = dataclasses.replace(self._law, c_down=c_down, c_up=c_up, **stiffness)

        def acceleration(depth: Array, speed: Array) -> Array:
            # The damper's force jumps at touchdown. Giving it only the share of the step that is
            # spent in contact keeps the path smooth in the parameters.
            share = np.minimum(np.maximum(0.5 + depth / (step * np.abs(speed) + 1e-12), 0.0), 1.0)
            force: Array = share * law.normal_force(np.maximum(depth, 1e-12), -speed)
            return STANDARD_GRAVITY - force / self._mass

        depths, speed = np.zeros((math.ceil(self.span / step) + 1, len(rows))), rows[:, 3]
        rate = acceleration(0.5 * step * speed + 1e-9, speed)
        for depth, following in itertools.pairwise(depths):
            guess = acceleration(depth + 0.5 * step * speed, speed + 0.5 * step * rate)
            rate = acceleration(depth + 0.5 * step * speed, speed + 0.5 * step * guess)
            following[:] = depth + step * (speed + 0.5 * step * rate)
            speed = speed + step * rate
        return step * np.arange(len(depths)), depths.T

    def sample(self, rows: Array, time: Array, paths: tuple[Array, Array] | None = None) -> Array:
        """Return (len(rows), len(time)) m. Before its fall, the ball is held still."""
        clock, depths = paths or self.fall(rows)
        sampled = []
        for (*_, speed, touchdown, zero, scale), depth in zip(rows, depths, strict=True):
            since = np.maximum(time - touchdown, -speed / STANDARD_GRAVITY)
            in_air = since * (speed + 0.5 * STANDARD_GRAVITY * since)
            path = np.where(since < 0.0, in_air, np.interp(since, clock, depth))
            sampled.append(zero + math.exp(scale) * path)
        return np.array(sampled)


def fit_damping(law: SoftLaw, drop: Drop, k_min_error: float = 0.0) -> DampingFit:
    """Return the dampings with which `law`'s springs come nearest to the logged drop.

    The intervals allow for `k_min_error`, the standard error in N/m that the loads leave.
    """
    model = _Model(law, drop)
    other = _Model(dataclasses.replace(law, k_min=law.k_min - k_min_error), drop)
    used = drop.time <= model.half_way + 0.8 * model.span
    time, sinkage = drop.time[used], drop.sinkage[used]
    too_coarse = SoftLocomotionError(
        f"the drop's log is too coarse or too short: it needs six samples in contact within "
        f"{0.8 * model.span:.2g} s of touchdown; check its unit of time, or film it faster"
    )
    if (time > model.half_way).sum() < 6:
        raise too_coarse
    free = _solve(model, other, time, sinkage, _first_guess(model, time, sinkage)[:6])
    solutions = [free]
    if abs(free.row[5]) <= min(_SURE * free.spread[5], 0.2 * np.ptp(sinkage)):
        # The zero may still be a little off, and the intervals say so.
        solutions = [_solve(model, other, time, sinkage, free.row[:5]), free]
    best = solutions[0]
    c_down, c_up, stiffness_factor = np.exp(best.row[:3]).tolist()
    zero = float(best.row[5])
    misfit = best.error / max(float(sinkage.max()) - zero, 1e-9)
    if misfit > _WORST_MISFIT or abs(best.row[2]) > 0.99 * math.log(_STIFFNESS_FACTOR):
        raise SoftLocomotionError(
            f"no damping explains this drop, even on a ground {_STIFFNESS_FACTOR:g} times stiffer "
            "or softer than under the loads; check its mass, its units, and the film's frame rate"
        )
    if (sinkage > zero).sum() < 6:
        raise too_coarse
    fine = np.linspace(time[0], time[-1], 1000)
    return DampingFit(
        c_down=c_down,
        c_up=c_up,
        intervals={"c_down": _interval(solutions, 0), "c_up": _interval(solutions, 1)},
        stiffness_factor=stiffness_factor,
        zero=zero,
        misfit=misfit,
        time=fine,
        sinkage=model.sample(best.row[None], fine)[0] - zero,
        scale=_wrong_scale(_solve(model, other, time, sinkage, free.row)),
    )


@dataclass(frozen=True)
class _Solution:
    row: Array  # (7,) of `_Model`
    spread: Array  # the standard errors of those that were varied
    error: float  # m, root mean square
    freedom: int
    redundancy: float  # near 1 if the errors are only noise


def _wrong_scale(scaled: _Solution) -> float | None:
    """Gravity sets the depth of rest and the bounces too, so a whole drop shows its scale.

    A drop that the law does not follow at any scale says nothing of it.
    """
    clear = abs(scaled.row[6]) > max(_SURE * scaled.spread[6], math.log(_SCALE_WITHIN))
    return math.exp(scaled.row[6]) if clear and scaled.redundancy < 2.0 else None


def _solve(model: _Model, other: _Model, time: Array, sinkage: Array, guess: Array) -> _Solution:
    """Improve a guess. One of five parameters keeps the log's own zero, and one of six its scale.

    The `other` model has a law that fits the loads nearly as well.
    """
    count = len(guess)

    def whole(rows: Array) -> Array:
        return np.pad(rows, [(0, 0), (0, 7 - count)])

    def residuals(rows: Array) -> Array:
        leanings = np.stack([rows[:, 1] - rows[:, 0] - math.log(0.5), rows[:, 2]], axis=1)
        return np.hstack([model.sample(whole(rows), time) - sinkage, _NO_SAY * leanings])

    def jacobian(row: Array) -> Array:
        steps = _DIFFERENCE * np.array([1.0, 1.0, 1.0, 1.0, 0.01, 0.01, 1.0])[:count]
        here, *moved = residuals(np.vstack([row, row + np.diag(steps)]))
        slopes: Array = (np.array(moved) - here).T / steps
        return slopes

    least, most = np.log(model.critical_damping * np.array(_DAMPING_RATIO))
    factor = math.log(_STIFFNESS_FACTOR)
    lower = [least, least, -factor, 0.0, -np.inf, -np.inf, -1.0]
    upper = [most, most, factor, _FASTEST, np.inf, np.inf, 1.0]
    solution = optimize.least_squares(
        lambda row: residuals(row[None])[0],
        guess,
        jacobian,
        bounds=(lower[:count], upper[:count]),
        x_scale=[1.0, 1.0, 0.3, 0.3, 0.01, 0.005, 0.3][:count],
        ftol=1e-4,
        gtol=None,
        max_nfev=30,
    )
    errors, slopes = solution.fun[: len(time)], solution.jac[: len(time)]
    freedom = max(len(time) - count, 1)
    variance = errors @ errors / freedom * redundancy(errors)
    inverse = np.linalg.inv(slopes.T @ slopes + 1e-14 * np.eye(count))
    row = whole(solution.x[None])
    shift = inverse @ slopes.T @ (other.sample(row, time)[0] - sinkage - errors)
    spread = np.sqrt(variance * np.abs(np.diag(inverse)) + shift**2)
    error = float(np.sqrt(np.mean(np.square(errors))))
    return _Solution(row[0], spread, error, freedom, redundancy(errors))


def _interval(solutions: list[_Solution], index: int) -> Interval:
    """Return the range of a damping that covers each solution's."""
    ends = [
        each.row[index] + sign * special.stdtrit(each.freedom, 0.975) * each.spread[index]
        for each in solutions
        for sign in (-1.0, 1.0)
    ]
    if max(ends) - min(ends) > math.log(1e4):
        return 0.0, math.inf
    return math.exp(min(ends)), math.exp(max(ends))


def _first_guess(model: _Model, time: Array, sinkage: Array) -> Array:
    """Return the best of a coarse grid, each drop timed and raised to go down with the log."""
    dampings = np.log(model.critical_damping * np.geomspace(0.01, 4.0, 10))
    heights = np.ptp(sinkage) * np.array([0.0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0, 2.0, 5.0])
    speeds = np.minimum(np.sqrt(2.0 * STANDARD_GRAVITY * heights) + 0.01, 0.9 * _FASTEST)
    rows = np.array(list(itertools.product(dampings, dampings, [0.0], speeds, *[[0.0]] * 3)))
    clock, depths = model.fall(rows)
    for row, depth in zip(rows, depths, strict=True):
        level = depth.max() - model.above_deepest
        passing = _first_crossing(clock, depth, level) if level > 0.0 else level / max(row[3], 0.3)
        row[4] = model.half_way - passing
    few = slice(None, None, 1 + len(time) // 300)
    errors = sinkage[few] - model.sample(rows, time[few], (clock, depths))
    rows[:, 5] = errors.mean(axis=1)
    best: Array = rows[errors.var(axis=1).argmin()]
    return best


def _first_crossing(time: Array, depth: Array, level: float) -> float:
    """Return when `depth` first reaches `level`, or else its deepest."""
    after = int(np.argmax(depth >= min(level, depth.max())))
    pair = slice(max(after - 1, 0), after + 1)
    return float(np.interp(level, depth[pair], time[pair]))

"""Fitting c_down and c_up to the log of a drop, by simulating that drop."""

import dataclasses
import itertools
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.arrays import Array
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.extras import needs_extra
from soft_locomotion.ground.measurements import Drop
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.ground.stiffness_fit import Interval
from soft_locomotion.units import STANDARD_GRAVITY

with needs_extra("report"):
    from scipy import optimize

_STEP = 0.05  # rad of the fastest oscillation
_MOST_STEPS = 2000
_LONGEST = 1.5  # s after touchdown
_DAMPING_RATIO = (1e-3, 8.0)  # of critical damping; the steps are stable up to 10
_STIFFNESS_FACTOR = 3.0  # by which a drop may find the ground stiffer or softer than weights did
_FASTEST = 15.0  # m/s
_WORST_MISFIT = 0.2
_DIFFERENCE = 1e-3
_NO_SAY = 1e-4  # m of residual that keeps what the log cannot show near a usual value


@dataclass(frozen=True)
class DampingFit:
    """The fitted dampings, N s/m, and how far the log holds them."""

    c_down: float
    c_up: float
    intervals: dict[str, Interval]
    stiffness_factor: float  # the stiffness in the drop over that under weights
    misfit: float  # root mean square error over the deepest sinkage
    time: Array  # (n,) s
    sinkage: Array  # (n,) m, of the fitted drop


class _Model:
    """A point mass on the law. A row of parameters is what `fit_damping` varies.

    That is: log c_down, log c_up, the log of a factor on the stiffness, the speed at touchdown in
    m/s, and the time of touchdown in s.
    """

    def __init__(self, law: SoftLaw, drop: Drop) -> None:
        self._law, self._mass = law, drop.mass
        frequency = math.sqrt(law.stiffness(drop.sinkage.max()) / drop.mass)
        self.critical_damping = 2.0 * drop.mass * frequency
        self._step = _STEP / frequency
        self.half_depth = 0.5 * drop.sinkage.max()
        self.half_way = _first_crossing(drop.time, drop.sinkage, self.half_depth)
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
        for (*_, speed, touchdown), depth in zip(rows, depths, strict=True):
            since = np.maximum(time - touchdown, -speed / STANDARD_GRAVITY)
            in_air = since * (speed + 0.5 * STANDARD_GRAVITY * since)
            sampled.append(np.where(since < 0.0, in_air, np.interp(since, clock, depth)))
        return np.array(sampled)


def fit_damping(law: SoftLaw, drop: Drop) -> DampingFit:
    """Return the dampings with which `law`'s springs come nearest to the logged drop."""
    model = _Model(law, drop)
    used = drop.time <= model.half_way + 0.8 * model.span
    time, sinkage = drop.time[used], drop.sinkage[used]
    if (sinkage > 0.0).sum() < 6:
        raise SoftLocomotionError(
            f"the drop's log is too coarse: it needs six samples in contact within "
            f"{0.8 * model.span:.2g} s of touchdown; check its unit of time, or film it faster"
        )

    def residuals(rows: Array) -> Array:
        leanings = np.stack([rows[:, 1] - rows[:, 0] - math.log(0.5), rows[:, 2]], axis=1)
        return np.hstack([model.sample(rows, time) - sinkage, _NO_SAY * leanings])

    def jacobian(row: Array) -> Array:
        steps = _DIFFERENCE * np.array([1.0, 1.0, 1.0, 1.0, 0.01])
        here, *moved = residuals(np.vstack([row, row + np.diag(steps)]))
        slopes: Array = (np.array(moved) - here).T / steps
        return slopes

    least, most = np.log(model.critical_damping * np.array(_DAMPING_RATIO))
    factor = math.log(_STIFFNESS_FACTOR)
    solution = optimize.least_squares(
        lambda row: residuals(row[None])[0],
        _first_guess(model, time, sinkage),
        jacobian,
        bounds=([least, least, -factor, 0.0, -np.inf], [most, most, factor, _FASTEST, np.inf]),
        x_scale=[1.0, 1.0, 0.3, 0.3, 0.01],
        ftol=1e-4,
        gtol=None,
        max_nfev=25,
    )
    errors, slopes = solution.fun[: len(time)], solution.jac[: len(time)]
    misfit = float(np.sqrt(np.mean(np.square(errors))) / sinkage.max())
    if misfit > _WORST_MISFIT:
        raise SoftLocomotionError(
            f"no damping explains this drop: the best misses it by {misfit:.0%} of its depth; "
            "check its mass, its units, and that zero is the surface"
        )
    variance = errors @ errors / max(len(time) - len(solution.x), 1)
    covariance = variance * np.linalg.inv(slopes.T @ slopes + 1e-14 * np.eye(len(solution.x)))
    spread = np.exp(np.minimum(2.0 * np.sqrt(np.abs(np.diag(covariance)[:2])), 20.0)).tolist()
    c_down, c_up, stiffness_factor = np.exp(solution.x[:3]).tolist()
    fine = np.linspace(time[0], time[-1], 1000)
    return DampingFit(
        c_down=c_down,
        c_up=c_up,
        intervals={
            name: (value / by, value * by) if by < 100.0 else (0.0, math.inf)
            for name, value, by in zip(("c_down", "c_up"), (c_down, c_up), spread, strict=True)
        },
        stiffness_factor=stiffness_factor,
        misfit=misfit,
        time=fine,
        sinkage=model.sample(solution.x[None], fine)[0],
    )


def _first_guess(model: _Model, time: Array, sinkage: Array) -> Array:
    """Return the best of a coarse grid, each drop timed to pass half way down with the log."""
    dampings = np.log(model.critical_damping * np.geomspace(0.01, 4.0, 10))
    height = max(-sinkage.min(), 0.0)
    speeds = [math.sqrt(2.0 * STANDARD_GRAVITY * height) + 0.01, 0.3, 0.6, 1.0, 1.5, 2.2, 3.0]
    rows = np.array(list(itertools.product(dampings, dampings, [0.0], speeds, [0.0])))
    clock, depths = model.fall(rows)
    rows[:, 4] = [model.half_way - _first_crossing(clock, d, model.half_depth) for d in depths]
    few = slice(None, None, 1 + len(time) // 1000)
    errors = model.sample(rows, time[few], (clock, depths)) - sinkage[few]
    best: Array = rows[np.square(errors).sum(axis=1).argmin()]
    return best


def _first_crossing(time: Array, depth: Array, level: float) -> float:
    """Return when `depth` first reaches `level`, or else its deepest."""
    after = int(np.argmax(depth >= min(level, depth.max())))
    pair = slice(max(after - 1, 0), after + 1)
    return float(np.interp(level, depth[pair], time[pair]))

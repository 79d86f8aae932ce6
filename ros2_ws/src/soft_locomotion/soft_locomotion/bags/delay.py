"""The dead time between a joint target and its torque, apart from the servo's lag.

While a foot is in the air its joints obey, on average over each interval between two samples,

    target(t - delay) - position = lag x speed + inertias x accelerations + gravity and friction.

All but the delay enters linearly, and is fitted for each candidate delay. Targets are steps, and a
servo answers a step with a jump in acceleration, at an instant that no lag can imitate. That
places the delay far more finely than the samples' spacing.

Accelerations from measured speeds are noisy, which would draw a least-squares fit to the middle
between two samples. So the fit takes past targets and speeds as instrumental variables.
"""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.arrays import Array
from soft_locomotion.bags import tracking
from soft_locomotion.bags.feet import Feet
from soft_locomotion.bags.run import Joints, Run, Series, interpolated

CANDIDATES = np.arange(0.0, 0.1201, 0.0005)  # s
AGREEMENT = 0.003  # s within which half of the joints have to agree
_IN_THE_AIR = 10.0  # N
_FEWEST_INTERVALS, _MOST_INTERVALS = 80, 3000  # for each leg
_STILL = 1e-3  # rad; a target that spreads less tells nothing
_FRICTION_SPEED = 0.3  # rad/s
_PAST_TARGETS = 7
_REWEIGHTINGS = 3
_EXACT = 1e-4  # of the target's spread; closer fits differ only by rounding
_ASIDE, _CONTRAST = 20, 1.5  # that many candidates from the best, the misfit has to be so much more


@dataclass(frozen=True)
class Delay:
    """An estimate, or the reason why the data cannot tell."""

    seconds: float | None = None  # from a target's time in the bag to its torque
    spread: float | None = None  # s, the median distance of a single joint's estimate
    servo_lag: float | None = None  # s; kd / kp for an ideal servo
    misfit: Array | None = None  # at each of the `CANDIDATES`, over the lowest
    doubt: str | None = None


def estimate_delay(run: Run, feet: Feet | None) -> Delay:
    """Return the delay in the parts of `run` in which the policy walked."""
    joints, targets = run.joints, run.targets
    if joints is None or targets is None:
        return Delay(doubt="it needs joint_states and joint_targets")
    if joints.velocity is None:
        return Delay(doubt=run.lacks.get("velocities", "joint_states has no velocities"))
    fits = []
    for leg in range(4):
        rows = _intervals(run, joints, targets, feet, leg)
        if len(rows) >= _FEWEST_INTERVALS:
            fits += _fit_leg(run, joints, targets, rows, slice(3 * leg, 3 * leg + 3))
    if len(fits) < 3:
        return Delay(doubt="the legs move too little; it takes a few seconds of walking")
    costs, lags = (np.array(part) for part in zip(*fits, strict=True))
    misfit = np.exp(np.log(costs).mean(axis=0))
    best = int(misfit.argmin())
    misfit /= misfit[best]
    spread = float(np.median(np.abs(CANDIDATES[costs.argmin(axis=1)] - CANDIDATES[best])))
    aside = np.abs(np.arange(len(CANDIDATES)) - best) >= _ASIDE
    if misfit[aside].min() < _CONTRAST:
        return Delay(
            misfit=misfit, doubt="no delay explains the motion clearly better than another"
        )
    if best == len(CANDIDATES) - 1:
        return Delay(misfit=misfit, doubt=f"it seems to be over {1000 * CANDIDATES[-1]:.0f} ms")
    if spread > AGREEMENT + 1e-9:
        return Delay(misfit=misfit, doubt=f"the joints disagree, by {1000 * spread:.0f} ms")
    return Delay(float(CANDIDATES[best]), spread, float(np.median(lags[:, best])), misfit)


def _intervals(run: Run, joints: Joints, targets: Joints, feet: Feet | None, leg: int) -> Array:
    """Return the samples that begin an interval fit for use, spread over the run."""
    time = joints.time
    if len(time) < _FEWEST_INTERVALS:
        return np.zeros(0, int)
    spacing = np.diff(time)
    usable = np.abs(spacing / np.median(spacing) - 1.0) < 0.5
    usable &= (time[:-1] > targets.time[0] + CANDIDATES[-1]) & (time[1:] <= targets.time[-1])
    usable &= tracking.is_walking(run, time[:-1])
    usable[:2] = False
    if feet:
        free = usable & (np.maximum(feet.load[1:, leg], feet.load[:-1, leg]) < _IN_THE_AIR)
        usable = free if free.sum() >= _FEWEST_INTERVALS else usable
    rows = np.flatnonzero(usable)
    if len(rows) > _MOST_INTERVALS:
        rows = rows[np.linspace(0, len(rows) - 1, _MOST_INTERVALS).astype(int)]
    return rows


def _fit_leg(
    run: Run, joints: Joints, targets: Joints, rows: Array, leg: slice
) -> list[tuple[Array, Array]]:
    """Return the misfit and the servo's lag at each candidate, for each joint that moves."""
    assert joints.velocity is not None
    time, position, velocity = joints.time, joints.position[:, leg], joints.velocity[:, leg]
    start, end = time[rows, None], time[rows + 1, None]
    span = end - start
    speed = (position[rows + 1] - position[rows]) / span
    acceleration = (velocity[rows + 1] - velocity[rows]) / span
    mean_position = 0.5 * (position[rows + 1] + position[rows]) - span**2 / 12 * acceleration
    known = np.hstack([np.ones_like(span), mean_position, *_trunk(run, start[:, 0], end[:, 0])])
    sent, period = Series(targets.time, targets.position[:, leg]), np.median(np.diff(targets.time))
    past = [sent.held(start[:, 0] - age * period) for age in range(_PAST_TARGETS)]
    past += [velocity[rows - 1], position[rows - 1] - position[rows - 2]]
    fits = []
    for joint in np.flatnonzero(past[0].std(axis=0) > _STILL):
        area = np.r_[0.0, np.cumsum(sent.values[:-1, joint] * np.diff(sent.time))]
        before, after = (np.interp(edge - CANDIDATES, sent.time, area) for edge in (start, end))
        error = (after - before) / span - mean_position[:, joint, None]
        friction = np.tanh(speed[:, joint, None] / _FRICTION_SPEED)
        causes = np.hstack([speed[:, joint, None], acceleration, known, friction])
        cost, lag = _fit(error, causes, np.hstack([known, friction, *past]))
        fits.append((cost + (_EXACT * past[0][:, joint].std()) ** 2, lag))
    return fits


def _trunk(run: Run, start: Array, end: Array) -> list[Array]:
    """Return the trunk's mean accelerations, which shake the legs, as far as an IMU gives them."""
    imu, parts = run.imu, []
    if imu and imu.angular_velocity is not None:
        first, last = (interpolated(imu.time, imu.angular_velocity, at) for at in (start, end))
        parts.append((last - first) / (end - start)[:, None])
    if imu and imu.specific_force is not None:
        parts.append(interpolated(imu.time, imu.specific_force, 0.5 * (start + end)))
    return parts


def _fit(errors: Array, causes: Array, instruments: Array) -> tuple[Array, Array]:
    """Two-stage least squares for each column of `errors`, with little weight on outliers."""
    weights = np.ones((len(errors), 1))
    instruments = instruments / np.maximum(np.abs(instruments).max(axis=0), 1e-12)
    for _ in range(_REWEIGHTINGS):
        basis, sizes, _ = np.linalg.svd(instruments * weights, full_matrices=False)
        onto = (basis[:, sizes > 1e-8 * sizes[0]] * weights).T
        factors = np.linalg.lstsq(onto @ causes, onto @ errors, rcond=None)[0]
        cost = np.square(onto @ errors - onto @ causes @ factors).sum(axis=0)
        best = cost.argmin()
        residual = errors[:, best, None] - causes @ factors[:, best, None]
        scale = 2.0 * np.median(np.abs(residual)) + 1e-12
        weights = 1.0 / np.sqrt(1.0 + np.square(residual / scale))
    return cost / len(errors), factors[0]

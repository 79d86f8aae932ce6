"""The dead time between a joint target and its torque, apart from the servo's lag.

While a foot is in the air its joints obey, on average over each interval between two samples,

    target(t - delay) - position = lag x speed + inertias x accelerations + gravity and friction.

All but the delay enters linearly, and is fitted for each candidate delay. Targets are steps, and a
servo answers a step with a jump in acceleration, at an instant that no lag can imitate. That
places the delay far more finely than the samples' spacing.

Accelerations from measured speeds are noisy, which would draw a least-squares fit to less inertia
and more delay. So the fit takes past targets and speeds as instrumental variables. Noise still
leaks through many instruments on few samples. So the four legs, mirrored, share one fit, and the
noise's expected share is taken out of the misfit (limited-information maximum likelihood).

A Go1 filters the speeds that it reports. So every other term goes through the same filter.

There is no estimate without a few seconds of walking, if a delay 10 ms away fits nearly as well,
or if the hips, thighs and calves disagree by over 3 ms.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from soft_locomotion.bags.analysis import speed_filter, tracking
from soft_locomotion.bags.analysis.feet import FRICTION_SPEED, Feet
from soft_locomotion.bags.analysis.run import Joints, Run, Series, interpolated
from soft_locomotion.util.arrays import Array

CANDIDATES = np.arange(0.0, 0.1201, 0.0005)  # s
_AGREEMENT = 0.003  # s within which two of hip, thigh and calf have to agree with the estimate
_IN_THE_AIR = 10.0  # N
_FEWEST_INTERVALS, _MOST_INTERVALS = 80, 3000  # for each leg
_STILL = 1e-3  # rad; a target that spreads less tells nothing
_AGES = np.arange(0.0, 0.1301, 0.01)  # s, of the targets that serve as instruments
_REWEIGHTINGS = 4
_KNOTS = 5  # between two targets, at which their filtered integral is exact
_EXACT = 1e-4  # of the target's spread; closer fits differ only by rounding
_ASIDE, _CONTRAST = 20, 3.5  # that many candidates from the best, the misfit has to be so much more


@dataclass(frozen=True)
class Delay:
    """An estimate, or the reason why the data cannot tell."""

    seconds: float | None = None  # from a target's time in the bag to its torque
    spread: float = 0.0  # s, the median distance of the hips', thighs' and calves' own
    servo_lag: float = 0.0  # s; kd / kp for an ideal servo
    misfit: Array | None = None  # at each of the `CANDIDATES`, over the lowest
    doubt: str | None = None


class _Terms(NamedTuple):
    """The equation's terms, with a row for each interval. A left leg is mirrored."""

    error: Array  # (n, 3, candidates) rad: the mean target, less the mean position
    speed: Array  # (n, 3)
    acceleration: Array  # (n, 3)
    known: Array  # (n, k): causes that have little noise
    past: Array  # (n, m): the instruments, of which the first three are the targets


def estimate_delay(run: Run, feet: Feet | None) -> Delay:
    """Return the delay in the parts of `run` in which the policy walked."""
    joints, targets = run.joints, run.targets
    if joints is None or targets is None:
        return Delay(doubt=run.why_no("joint_targets" if joints else "joint_states"))
    if joints.velocity is None:
        return Delay(doubt=run.lacks.get("velocities", "joint_states has no velocities"))
    smoothing = speed_filter.time_constant(joints.time, joints.position, joints.velocity)
    legs = [
        _leg_terms(run, joints, targets, rows, leg, smoothing)
        for leg in range(4)
        if len(rows := _intervals(run, joints, targets, feet, leg)) >= _FEWEST_INTERVALS
    ]
    terms = _Terms(*map(np.concatenate, zip(*legs, strict=True))) if legs else None
    if terms is None or len(fits := _fit_joints(terms)) < 2:
        return Delay(doubt="the legs move too little; it takes a few seconds of walking")
    costs, lags = (np.array(part) for part in zip(*fits, strict=True))
    misfit = np.exp(np.log(costs).mean(axis=0))
    best = int(misfit.argmin())
    misfit /= misfit[best]
    spread = float(np.median(np.abs(CANDIDATES[costs.argmin(axis=1)] - CANDIDATES[best])))
    aside = np.abs(np.arange(len(CANDIDATES)) - best) >= _ASIDE
    if misfit[aside].min() < _CONTRAST:
        doubt = "no delay explains the motion clearly better than another"
    elif best == len(CANDIDATES) - 1:
        doubt = f"it seems to be over {1000 * CANDIDATES[-1]:.0f} ms"
    elif spread > _AGREEMENT + 1e-9:
        doubt = f"the joints disagree, by {1000 * spread:.0f} ms"
    else:
        return Delay(float(CANDIDATES[best]), spread, float(np.median(lags[:, best])), misfit)
    return Delay(misfit=misfit, doubt=doubt)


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


def _leg_terms(
    run: Run, joints: Joints, targets: Joints, rows: Array, leg: int, smoothing: float
) -> _Terms:
    assert joints.velocity is not None
    columns, side, end_sign = slice(3 * leg, 3 * leg + 3), (-1.0) ** leg, (-1.0) ** (leg // 2)
    position, velocity, wanted = (
        values[:, columns] * (side, 1.0, 1.0)
        for values in (joints.position, joints.velocity, targets.position)
    )
    position = position - smoothing * velocity  # which is the filtered position
    start, end = joints.time[rows, None], joints.time[rows + 1, None]
    span = end - start
    speed = (position[rows + 1] - position[rows]) / span
    acceleration = (velocity[rows + 1] - velocity[rows]) / span
    mean_position = 0.5 * (position[rows + 1] + position[rows]) - span**2 / 12 * acceleration
    twice = speed_filter.filtered(joints.time, velocity, smoothing)
    speed -= smoothing * (twice[rows + 1] - twice[rows]) / span
    known = [np.tile(np.eye(4)[leg], (len(rows), 1)), mean_position]
    # The trunk's accelerations shake the legs.
    if (imu := run.imu) and imu.angular_velocity is not None:
        rates = speed_filter.filtered(imu.time, imu.angular_velocity, smoothing)
        first, last = (interpolated(imu.time, rates, t[:, 0]) for t in (start, end))
        turning = (last - first) / span * (side, 1.0, side)
        known += [turning, end_sign * turning]
    if imu and imu.specific_force is not None:
        force = speed_filter.filtered(imu.time, imu.specific_force, smoothing)
        force = interpolated(imu.time, force, 0.5 * (start + end)[:, 0])
        known.append(force * (1.0, side, 1.0))
    sent = Series(targets.time, wanted)
    past = [sent.held(start[:, 0] - age) for age in _AGES]
    past += [velocity[rows - 1], position[rows - 1] - position[rows - 2]]
    past = [values - values.mean(axis=0) for values in past]
    error = np.empty((len(rows), 3, len(CANDIDATES)))
    knots, area = _filtered_integral(sent.time, wanted, smoothing)
    for joint in range(3):
        before, after = (np.interp(e - CANDIDATES, knots, area[:, joint]) for e in (start, end))
        error[:, joint] = (after - before) / span - mean_position[:, joint, None]
    return _Terms(error, speed, acceleration, np.hstack(known), np.hstack(past))


def _filtered_integral(time: Array, targets: Array, smoothing: float) -> tuple[Array, Array]:
    """Return times, and the integral of the filtered (n, 3) targets at each, to interpolate."""
    spans = np.diff(time)[:, None]
    area = np.cumsum(targets[:-1] * spans, axis=0)
    if not smoothing:
        return time, np.vstack([np.zeros(3), area])
    since = (spans * np.linspace(0.0, 1.0, _KNOTS, endpoint=False))[..., None]
    held, first = targets[:-1, None], speed_filter.filtered(time, targets, smoothing, True)
    output = held + (first[:-1, None] - held) * np.exp(-since / smoothing)
    integral = area[:, None] + held * (since - spans[..., None]) - smoothing * output
    return (time[:-1, None] + since[..., 0]).ravel(), integral.reshape(-1, 3)


def _fit_joints(terms: _Terms) -> list[tuple[Array, Array]]:
    """Return the misfit and the servo's lag at each candidate, for hip, thigh and calf."""
    fits = []
    for joint in np.flatnonzero((spread := terms.past[:, :3].std(axis=0)) > _STILL):
        speed = terms.speed[:, joint, None]
        known = np.hstack([terms.known, np.tanh(speed / FRICTION_SPEED)])
        causes = np.hstack([speed, terms.acceleration, known])
        cost, lag = _fit(terms.error[:, joint], causes, np.hstack([known, terms.past]))
        fits.append((cost + (_EXACT * spread[joint]) ** 2, lag))
    return fits


def _fit(errors: Array, causes: Array, instruments: Array) -> tuple[Array, Array]:
    """Fit each column of `errors`, with little weight on outliers; return misfits and lags."""
    weights, leak = np.ones((len(errors), 1)), 0.0
    sizes = np.maximum(np.abs(causes).max(axis=0), 1e-12)
    instruments = instruments / np.maximum(np.abs(instruments).max(axis=0), 1e-12)
    for _ in range(_REWEIGHTINGS):
        basis, strengths, _ = np.linalg.svd(instruments * weights, full_matrices=False)
        onto = basis[:, strengths > 1e-8 * strengths[0]].T
        x, y = causes / sizes * weights, errors * weights
        seen_x, seen_y = onto @ x, onto @ y
        normal, right = seen_x.T @ seen_x - leak * x.T @ x, seen_x.T @ seen_y - leak * x.T @ y
        factors = np.linalg.lstsq(normal, right, rcond=1e-13)[0]
        seen = np.square(seen_y - seen_x @ factors).sum(axis=0)
        whole = np.square(y - x @ factors).sum(axis=0)
        best = (seen - leak * whole).argmin()
        cost = seen - leak * (whole - whole[best])
        # Pure noise shows in the instruments by no more than their share of the samples.
        leak = min(seen[best] / max(whole[best], 1e-30), len(onto) / len(errors))
        residual = errors[:, best, None] - causes / sizes @ factors[:, best, None]
        scale = 2.0 * np.median(np.abs(residual)) + 1e-12
        weights = 1.0 / np.sqrt(1.0 + np.square(residual / scale))
    return cost / len(errors), factors[0] / sizes[0]

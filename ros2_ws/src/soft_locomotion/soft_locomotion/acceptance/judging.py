"""Holding the measurements to limits. These mark what is safe to try, not what is good."""

import datetime
import math
from collections.abc import Iterator, Mapping

import mujoco
import numpy as np
from tqdm import tqdm

from soft_locomotion.acceptance import trials as protocol
from soft_locomotion.acceptance.measuring import BreakdownError, Measurements, duration, measure
from soft_locomotion.acceptance.trials import Trials
from soft_locomotion.control.check_record import Check, CheckRecord
from soft_locomotion.control.policy import Policy
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.util.arrays import Array

_MISSED_SPEED = 70.0  # percent
_TRACKING_ERROR = 0.30  # at which `evaluate` stops calling it walking
_LEG_STRIKE = 50.0  # N, well under half the robot's weight
_POWER = 150.0  # W
_ROUGHNESS = 3.0  # N m
_DRIFT = 0.05  # m/s


def check_policy(policy: Policy) -> CheckRecord:
    """Run the check. It ends after the first trial if the policy cannot walk at all."""
    metadata = policy.metadata
    first, rest = protocol.first_trial(metadata), protocol.all_trials(metadata)
    checks, shape = [], "Checking in MuJoCo {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    total = duration(first) + duration(rest)
    with tqdm(total=total, bar_format=shape, delay=2.0, leave=False, disable=None) as bar:
        try:
            checks.append(_walking(first, measure(policy, first, bar.update)))
            if checks[0].passed:
                checks += judge(rest, measure(policy, rest, bar.update))
        except BreakdownError as error:
            checks.append(_check("breakdowns", 1, 0, "", str(error)))
    return CheckRecord(
        command_limit=metadata.contract.command_limit,
        delay=protocol.delay_range(metadata),
        checks=tuple(checks),
        simulator=f"MuJoCo {mujoco.__version__}",
        date=datetime.date.today().isoformat(),
    )


def judge(trials: Trials, measured: Measurements) -> Iterator[Check]:
    """Yield each check. All but the first are of the robots that stayed up."""
    guards, up = load_safety_limits(), ~measured.fell
    grounds = {name: trials.ground == name for name in protocol.GROUNDS}
    delays = {f"at {1000 * d:g} ms": trials.delay == d for d in np.unique(trials.delay)}
    # Or a policy that cannot climb would seem to mind the delay.
    level_delays = {name: own & ~grounds[protocol.SLOPED] for name, own in delays.items()}

    def worst_mean(values: Array, groups: Mapping[str, Array]) -> tuple[float, str]:
        means = [(values[own & up].mean(), name) for name, own in groups.items() if any(own & up)]
        return max(means, default=(math.nan, ""))

    def worst_trial(values: Array) -> tuple[float, str]:
        if not up.any():
            return math.nan, ""
        worst = np.flatnonzero(up)[values[up].argmax()]  # or the first that is NaN
        return values[worst], str(trials.ground[worst])

    falls = (
        f"{measured.fell[own].sum()} of {own.sum()} {name}"
        for name, own in (grounds | delays).items()
        if measured.fell[own].any()
    )
    yield _check("falls", measured.fell.sum(), 0, "", ", ".join(falls) or f"in {len(up)} trials")
    for name, (value, where), limit, unit in (
        ("tracking", worst_mean(measured.tracking_error, grounds), _TRACKING_ERROR, ""),
        ("delay", worst_mean(measured.tracking_error, level_delays), _TRACKING_ERROR, ""),
        ("leg strikes", worst_trial(measured.leg_strike), _LEG_STRIKE, "N"),
        ("power", worst_mean(measured.power, grounds), _POWER, "W"),
        ("peak power", worst_trial(measured.peak_power), guards.max_power, "W"),
        (
            "motor load",
            worst_trial(100.0 * measured.peak_torque_share),
            100.0 * guards.max_torque_share,
            "%",
        ),
        ("smoothness", worst_mean(measured.roughness, grounds), _ROUGHNESS, "N m"),
        ("drift", worst_trial(measured.drift), _DRIFT, "m/s"),
        ("standing", worst_trial(measured.standing_joint_speed), guards.still_joint_speed, "rad/s"),
    ):
        yield _check(name, value, limit, unit, where if value else "")


def _walking(trial: Trials, measured: Measurements) -> Check:
    asked, made = float(trial.commands[0, 0, 0]), float(measured.speed_made[0])
    where = f"at {asked:g} m/s {trial.ground[0]}"
    if measured.fell[0]:
        return _check("walking", math.nan, _MISSED_SPEED, "%", f"it fell {where}")
    missed = 100.0 * abs(made - asked) / asked if asked else 0.0
    return _check("walking", missed, _MISSED_SPEED, "%", where)


def _check(name: str, value: float, limit: float, unit: str, where: str) -> Check:
    """A figure that could not be measured fails."""
    figure = float(f"{value:.3g}") if math.isfinite(value) else None
    passed = figure is not None and figure <= limit
    return Check(name=name, value=figure, limit=limit, unit=unit, passed=passed, where=where)

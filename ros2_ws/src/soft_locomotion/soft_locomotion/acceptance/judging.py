"""The check and its limits. These mark what is safe to try, not what is good."""

import datetime
import math
from collections.abc import Iterator, Mapping

import mujoco
import numpy as np

from soft_locomotion.acceptance import get_up
from soft_locomotion.acceptance.measuring import Measurements, duration, measure
from soft_locomotion.acceptance.trials import (
    GROUNDS,
    SLOPED,
    Trials,
    all_trials,
    delay_range,
    first_trial,
)
from soft_locomotion.control.check_record import Check, CheckRecord
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.episodes import BreakdownError
from soft_locomotion.evaluation.metrics import WORKING_ERROR
from soft_locomotion.robot.description import Robot
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.progress import progress_bar

_SPEED_ERROR = 70.0  # percent
_LEG_STRIKE = 50.0  # N, well under half the robot's weight
_POWER = 150.0  # W
_ROUGHNESS = 3.0  # N m
_DRIFT = 0.05  # m/s
_BAR_FORMAT = "{l_bar}{bar}| {elapsed}<{remaining}"


def check_policy(policy: Policy, robot: Robot) -> CheckRecord:
    """Run the check. It ends after the first trial if the policy cannot walk at all."""
    metadata, gets_up = policy.metadata, policy.metadata.contract.task == "getting_up"
    first, rest = first_trial(metadata), all_trials(metadata, robot)
    checks: list[Check] = []
    total = get_up.SECONDS if gets_up else duration(first) + duration(rest)
    with progress_bar("Checking in MuJoCo", total=total, bar_format=_BAR_FORMAT) as bar:
        try:
            if gets_up:
                checks += get_up.judge(policy, robot, delay_range(metadata, robot), bar.update)
            else:
                checks.append(_walking(first, measure(policy, robot, first, bar.update)))
                if checks[0].passed:
                    checks += judge(rest, measure(policy, robot, rest, bar.update))
        except BreakdownError as error:
            checks.append(Check.of("breakdowns", 1, 0, "", str(error)))
    return CheckRecord(
        command_limit=metadata.contract.command_limit,
        delay=delay_range(metadata, robot),
        checks=tuple(checks),
        simulator=f"MuJoCo {mujoco.__version__}",
        date=datetime.date.today().isoformat(),
        robot=robot.file,
    )


def judge(trials: Trials, measured: Measurements) -> Iterator[Check]:
    """Yield each check. All but the first are of the robots that stayed up."""
    guards, up = load_safety_limits(), ~measured.fell
    grounds = {name: trials.ground == name for name in GROUNDS}
    delays = {f"at {1000 * d:g} ms": trials.delay == d for d in np.unique(trials.delay)}
    # Without the slope, so that a policy which cannot climb does not fail on the delay too.
    level_delays = {name: own & ~grounds[SLOPED] for name, own in delays.items()}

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
    yield Check.of("falls", measured.fell.sum(), 0, "", ", ".join(falls) or f"in {len(up)} trials")
    load = 100.0 * measured.peak_torque_share
    for name, (value, where), limit, unit in (
        ("tracking", worst_mean(measured.tracking_error, grounds), WORKING_ERROR, ""),
        ("delay", worst_mean(measured.tracking_error, level_delays), WORKING_ERROR, ""),
        ("leg strikes", worst_trial(measured.leg_strike), _LEG_STRIKE, "N"),
        ("power", worst_mean(measured.power, grounds), _POWER, "W"),
        ("peak power", worst_trial(measured.peak_power), guards.max_power, "W"),
        ("motor load", worst_trial(load), 100.0 * guards.max_torque_share, "%"),
        ("smoothness", worst_mean(measured.roughness, grounds), _ROUGHNESS, "N m"),
        ("drift", worst_trial(measured.drift), _DRIFT, "m/s"),
        ("standing", worst_trial(measured.standing_joint_speed), guards.still_joint_speed, "rad/s"),
    ):
        yield Check.of(name, value, limit, unit, where if value else "")
    tipped = measured.tipped_over & up
    yield Check.of("lying down", tipped.sum(), 0, "", ", ".join(np.unique(trials.ground[tipped])))


def _walking(trial: Trials, measured: Measurements) -> Check:
    asked, made = float(trial.commands[0, 0, 0]), float(measured.forward_speed[0])
    where = f"at {asked:g} m/s {trial.ground[0]}"
    if measured.fell[0]:
        return Check.of("walking", math.nan, _SPEED_ERROR, "%", f"it fell {where}")
    missed = 100.0 * abs(made - asked) / asked if asked else 0.0
    return Check.of("walking", missed, _SPEED_ERROR, "%", where)

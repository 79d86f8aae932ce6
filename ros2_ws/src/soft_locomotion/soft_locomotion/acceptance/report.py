"""A check's result in plain words: what was found, why it matters and what to do."""

import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from soft_locomotion.control.check_record import Check, CheckRecord
from soft_locomotion.reports.text import show
from soft_locomotion.robot.files import robot_summary
from soft_locomotion.safety.policy_check import OUTDATED, check_command


class _Words(NamedTuple):
    figure: str
    fault: str  # completes "it ..."
    advice: str


_RAISE = "Train further with a higher standard_reward.penalties.{} in the recipe."
_LIMP = "The robot would go limp while it walks."
_WORDS = {
    "walking": _Words(
        "speed error",
        "cannot walk ahead on a floor",
        "It has not learned to walk, so the other checks were not run. Train it for longer.",
    ),
    "breakdowns": _Words(
        "count", "makes the simulation break down", "Its actions are wild. Train it again."
    ),
    "falls": _Words(
        "count",
        "falls",
        "A fall can break the robot. Train further with soft ground, slopes and changing "
        "commands, as the finetune recipe has them.",
    ),
    "tracking": _Words(
        "mean error",
        "does not follow its command",
        "You could not steer it away from a wall or a person. Train it for longer on that ground.",
    ),
    "delay": _Words(
        "mean error",
        "cannot cope with the robot's delay",
        "Train further with a robot.delay that covers the whole checked range.",
    ),
    "leg strikes": _Words(
        "hardest",
        "strikes its legs together",
        "Real legs hook each other and trip the robot. " + _RAISE.format("self_contact"),
    ),
    "power": _Words(
        "mean", "takes too much power", f"The motors would soon overheat. {_RAISE.format('power')}"
    ),
    "peak power": _Words(
        "highest", "would trip the power guard", f"{_LIMP} {_RAISE.format('power')}"
    ),
    "motor load": _Words(
        "highest", "would trip the torque guard", f"{_LIMP} {_RAISE.format('torque')}"
    ),
    "smoothness": _Words(
        "torque jitter",
        "shakes its motors",
        f"That wears the gears. {_RAISE.format('target_second_difference')}",
    ),
    "drift": _Words(
        "fastest",
        "wanders off when told to stand",
        "Train further with a higher commands.stand_share in the recipe.",
    ),
    "standing": _Words(
        "joint speed",
        "does not stand still",
        f"It could not lie down gently. {_RAISE.format('standing_joint_speed')}",
    ),
    "lying down": _Words(
        "falls",
        "tips over as it lies down",
        f"It leaves its feet too close together. {_RAISE.format('narrow_stance')}",
    ),
}
_RETRAIN = "Train again from the recipe get_up, with {}."
_COST = _RETRAIN.format("a higher get_up_reward.costs.{}")
_GETTING_UP = {
    "getting up": _Words("failures", "does not get up", _RETRAIN.format("more iterations")),
    "effort": _Words("peak power", "thrashes its legs", _COST.format("high_power")),
    "self-strikes": _Words("hardest", "strikes itself", _COST.format("close_legs")),
    "torque": _Words("highest", "would trip the torque guard", _COST.format("strong_action")),
    "joint stops": _Words("overrun", "forces a joint's stop", _COST.format("fast_joints")),
    "rare faults": _Words(
        "tries over a limit", "too often passes a limit", _RETRAIN.format("more iterations")
    ),
}
_MARGIN = " " * 19


def describe(record: CheckRecord, path: Path) -> str:
    """Return the verdict, a line for each check, and advice on each that failed."""
    lines = [_verdict(record, path)]
    for check in record.checks:
        unit, words = f" {check.unit}".rstrip().replace(" %", "%"), _words(check)
        found = f"{words.figure} {show(check.value)}{unit}"
        found = "not measured" if check.value is None else found
        where = f": {check.where}" if check.where else ""
        mark = "ok" if check.passed else "FAIL"
        lines.append(f"{mark:6}{check.name:13}{found} (limit {show(check.limit)}{unit}){where}")
        if not check.passed:
            lines += [_MARGIN + line for line in textwrap.wrap(words.advice, 80)]
    lines.append(f"Checked in {record.simulator} on {record.date}.")
    if record.robot:
        lines.append(f"The robot was {robot_summary(record.robot)}.")
    return "\n".join(lines)


def values(record: CheckRecord) -> dict[str, Any]:
    """Return what `--json` prints."""
    checks = {
        check.name: check.model_dump(exclude={"name"})
        | {"advice": None if check.passed else _words(check).advice}
        for check in record.checks
    }
    return {
        "passed": record.passed and not record.is_outdated,
        "checks": checks,
        "command_limit": record.command_limit,
        "delay_s": record.delay,
        "simulator": record.simulator,
        "date": record.date,
        "robot": record.robot,
    }


def _verdict(record: CheckRecord, path: Path) -> str:
    gets_up = not any(record.command_limit)
    if record.is_outdated:
        return f"OUTDATED: {path} {OUTDATED}. Run:\n  {check_command(path)}"
    if record.passed:
        (vx, vy, wz), (shortest, longest) = record.command_limit, record.delay
        motion = f"up to {vx:g} m/s ahead, {vy:g} m/s sideways or {wz:g} rad/s of turning"
        return (
            f"PASSED: {path} is safe to try on a robot, as far as simulation can tell.\n"
            f"That covers {'getting up on level ground' if gets_up else motion}, "
            f"and {1000 * shortest:g} to {1000 * longest:g} ms of delay."
        )
    *faults, last = [_words(check).fault for check in record.checks if not check.passed]
    listed = f"{', '.join(faults)} and {last}" if faults else last
    robot, flag = ("this robot", "--robot FILE ") if record.robot else ("a robot", "")
    way = "The shortest way to a policy that passes is to start from the shipped one"
    flags = f"--from go1_soft {flag}--minutes 5"
    if gets_up:
        way, flags = (
            "Write a recipe with 'base: get_up' and the advice below",
            f"{flag}--config FILE",
        )
    return (
        f"FAILED: {path} may not run on {robot}, because it {listed}. "
        "It still runs in simulation.\n"
        f"{way}:\n"
        f"  soft-locomotion train {flags} --out runs/tuned"
    )


def _words(check: Check) -> _Words:
    """A later release may have stored a check that this one does not know."""
    return (_WORDS | _GETTING_UP).get(check.name, _Words("value", f"fails on {check.name}", ""))

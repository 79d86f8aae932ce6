"""An evaluation's verdict: the policy to keep, the next command and the headline figures."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from soft_locomotion.evaluation import goals
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.metrics import ERROR_UNIT
from soft_locomotion.evaluation.protocol import PAPER_TRACKING_ERROR
from soft_locomotion.evaluation.results import FEW_EPISODES, Result
from soft_locomotion.evaluation.statistics import Cell, mean_interval
from soft_locomotion.reports.page import Marked, Tone
from soft_locomotion.reports.verdict import Verdict, command, judged

_TOO_FEW_EPISODES = 16  # fewer cannot even show that under a fifth of the robots fall
_TUNING_MINUTES = 5


def conclude(results: Sequence[Result], flags: Mapping[str, Any]) -> tuple[Verdict, Result | None]:
    """Return the verdict, and the policy to keep if any will do. `flags` are the user's own."""
    kept = _best(results)
    given = (flags["policy"] or [kept.name])[results.index(kept)]
    tone, finding, next_command = _judge(kept, given, flags)
    sentence = f"{kept.name} {finding}."
    usable = not kept.failed_grounds and not any(goal.is_about_falls for goal in kept.missed)
    if others := [result for result in results if result is not kept]:
        choice = f"Keep {kept.name}, which" if usable else f"Keep none: the best, {kept.name},"
        sentence = f"{choice} {finding}; {_why_others_lost(others, kept)}."
    # Each measure stands beside the same one of the other policies.
    figures = {
        f"{label} ({result.name})" if others else label: figure
        for row in zip(*map(_figures, results), strict=True)
        for result, (label, figure) in zip(results, row, strict=True)
    }
    return Verdict(tone, sentence, next_command, figures), kept if usable else None


def _best(results: Sequence[Result]) -> Result:
    """Return the policy with the fewest faults. Between equals, a clearly lower error decides.

    If nothing decides, the earlier policy stays.
    """
    kept, *others = results
    for other in others:
        same_misses = [goal.met for goal in other.goals] == [goal.met for goal in kept.goals]
        if _faults(other) != _faults(kept):
            kept = min(kept, other, key=_faults)
        elif same_misses and _error_gain(other, kept):
            kept = other
    return kept


def _faults(result: Result) -> tuple[float, ...]:
    """Return what counts against a policy, the most serious first; less is better."""
    sweeps_only = () if result.goals else result.cells.values()
    return (
        bool(result.failed_grounds),
        sum(cell.downs + (cell.not_crossed or 0) for cell in result.cells_of(result.own_grounds)),
        sum(goal.is_about_falls for goal in result.missed),
        len(result.missed),
        sum(not goals.works(cell) for cell in sweeps_only),
    )


def _error_gain(one: Result, other: Result) -> tuple[float, float] | None:
    """Return by how much one's error is lower, and the 95% half-width; None if not clearly.

    It is taken on the user's grounds, if there are any. An episode has the same command in every
    condition, so each counts once, with its mean over the conditions in which both stayed up.
    """
    conditions = one.own_grounds or one.listed or list(one.cells)
    count = min(one.cells[condition].episodes for condition in conditions)
    gains, stayed_up = np.zeros((2, count))
    for condition in conditions:
        ours, theirs = (result.outcomes[condition].episodes[:count] for result in (one, other))
        up = ~(ours.fell | theirs.fell)
        gains += np.where(up, theirs.tracking_error - ours.tracking_error, 0.0)
        stayed_up += up
    low, high = mean_interval(gains[stayed_up > 0] / stayed_up[stayed_up > 0])
    return (0.5 * (low + high), 0.5 * (high - low)) if low > 0.0 else None


def _judge(result: Result, given: str, flags: Mapping[str, Any]) -> tuple[Tone, str, str]:
    """Return the tone, what follows the policy's name in the sentence, and the next command."""
    own, robot = result.own_grounds, flags.get("robot")
    if failed := result.failed_grounds:
        return "bad", _failure(result), _fine_tuning_command(given, failed[0], robot)
    walks = f"walks on {', '.join(dict.fromkeys(c.source for c in own))}" if own else ""
    if result.missed:
        finding = f"{walks}, but {_failure(result)}" if own else _failure(result)
        return "bad", finding, _fine_tuning_command(given, own[0] if own else None, robot)
    if not result.goals:
        again = command("evaluate", **{**flags, "parts": ["goals", *flags["parts"]]})
        if useless := [name for name, limit in result.limits.items() if limit.works_to is None]:
            return "bad", f"works at no step of the {useless[0]} sweep", again
        return "warning", "has the limits below, but sweeps alone judge no goal", again

    finding = f"{walks} and " * bool(own) + f"meets all {len(result.goals)} goals that were tested"
    if falls := sum(cell.falls for cell in _judged_cells(result)):
        finding += f", with {falls} falling after a shove, where a few may"
    if trips := sum(
        cell.guard_trips
        for cell in result.cells_of(result.plan.get("climb", ())) + _judged_cells(result)
    ):
        finding += f", though {trips} would trip a guard"
    if partly := [c for c in own if c.crossing_left_out and c.terrain and c.terrain.all_laws]:
        watch = command("walk", ground=partly[0].source, policy=given, robot=robot, view=True)
        left_out = f"on {partly[0].name} {partly[0].crossing_left_out}"
        return "warning", f"{finding}, but {left_out}", watch
    if result.max_episodes < _TOO_FEW_EPISODES:
        again = command("evaluate", **{**flags, "episodes": FEW_EPISODES})
        return "warning", f"{finding}, but too few episodes ran to be sure", again
    return "good", finding, command("policy", "check", given, robot=robot)


def _failure(result: Result) -> str:
    """Return the most serious miss: on the user's ground, or else a fall, or else the first."""
    for condition in result.failed_grounds:
        cell = result.cells[condition]
        if cell.not_crossed:
            what = f"{cell.crossed} of {cell.episodes} robots get across"
            what += " from a start on top" * (cell.got_on is None)
            what += f", and {cell.falls} fall" * bool(cell.falls)
            stages = (f"{count} at {stage}" for stage, count in cell.failed_stages.items())
            what += f" (failures: {', '.join(stages)})"
        elif cell.falls:
            what = f"{cell.falls} of {cell.episodes} robots fall"
        elif cell.guard_trips:
            what = f"{cell.guard_trips} of {cell.episodes} robots would trip a guard, and go limp"
        else:
            what = f"its tracking error is {cell.tracking_error:.3f}, over {PAPER_TRACKING_ERROR}"
        return f"fails on {condition.source}: {what}"
    return f"misses {len(result.missed)} of {len(result.goals)} goals, first {result.missed[0]}"


def _why_others_lost(others: Sequence[Result], kept: Result) -> str:
    if others[2:]:
        failing = sum(bool(other.missed) for other in others)
        return f"{failing} of the {len(others)} others miss a goal"

    def reason(other: Result) -> str:
        if _faults(other) > _faults(kept) and not other.goals:
            return "works at fewer steps"
        if other.missed:
            return _failure(other)
        if gain := _error_gain(kept, other):
            return "has a tracking error that is higher by {:.3f} +-{:.3f}".format(*gain)
        return "is not clearly better"

    return "; ".join(f"{other.name} {reason(other)}" for other in others)


def _fine_tuning_command(policy: str, ground: Condition | None, robot: str | None) -> str:
    if ground and ground.lattice:  # training needs a point law, and this leads to one
        return command("ground", "press", ground.source)
    flags = {"from": policy, "ground": ground.source if ground else None, "robot": robot}
    folders = itertools.chain(["runs/tuned"], (f"runs/tuned_{n}" for n in itertools.count(2)))
    unused = next(folder for folder in folders if not Path(folder).exists())
    return command("train", **flags, minutes=_TUNING_MINUTES, out=unused)


def _judged_cells(result: Result) -> list[Cell]:
    """Return each cell once, less those of the parts that go on until robots fall."""
    to_the_limit = ("sweep-", "climb", "speed")
    parts = (own for part, own in result.parts.items() if not part.startswith(to_the_limit))
    return result.cells_of(dict.fromkeys(itertools.chain(*parts)))


def _figures(result: Result) -> Iterator[tuple[str, object]]:
    """Yield the headline figures. Which there are depends on the plan alone."""
    if cells := result.cells_of(result.own_grounds):
        yield "Falls on your ground", _falls(cells)
        from_floor = [cell for cell in cells if cell.got_on is not None]
        from_top = [cell for cell in cells if cell.got_on is None and cell.crossed is not None]
        for label, crossings, stage in (
            ("Got on", from_floor, "got_on"),
            ("Got across", from_floor, "crossed"),
            ("Got off, from a start on top", from_top, "crossed"),
        ):
            if tried := sum(cell.episodes for cell in crossings):
                passed = sum(getattr(cell, stage) for cell in crossings)
                yield label, judged(f"{passed:,} of {tried:,}", passed == tried)
        walks = [cell for cell in cells if cell.crossed is None]
        yield f"Error on your ground, {ERROR_UNIT}", _errors(walks, PAPER_TRACKING_ERROR)
    if counted := _judged_cells(result):
        yield "Falls in all" if cells else "Falls", _falls(counted)
    delays, inside = result.delay_text, None
    if trained := result.policy.metadata.trained:
        inside = trained.delay[0] <= result.delay[0] and result.delay[1] <= trained.delay[1]
        delays += f", {'as' if inside else 'not as'} trained"
    yield "Simulated latency", judged(delays, inside)
    if grid := result.cells_of(result.plan.get("grid", ())):
        yield f"Error on the grid, {ERROR_UNIT}", _errors(grid, goals.GRID_ERROR)
    if result.goals:
        met = len(result.goals) - len(result.missed)
        yield "Goals met", judged(f"{met} of {len(result.goals)}", not result.missed)


def _falls(cells: Sequence[Cell]) -> Marked:
    falls, episodes = sum(cell.falls for cell in cells), sum(cell.episodes for cell in cells)
    return judged(f"{falls:,} of {episodes:,}", not falls)


def _errors(cells: Sequence[Cell], highest: float) -> Marked:
    errors = [cell.tracking_error for cell in cells]
    if any(map(math.isnan, errors)):
        return judged("none, since all fell", False)
    text = " to ".join(dict.fromkeys(f"{error:.3f}" for error in (min(errors), max(errors))))
    if any(cell.falls for cell in cells):
        return judged(f"{text} without those that fell", False if max(errors) > highest else None)
    return judged(text, max(errors) <= highest)

"""What an evaluation comes to: its verdict, the next command and the headline figures."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from soft_locomotion.evaluation import comparison, goals
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.metrics import ERROR_UNIT
from soft_locomotion.evaluation.protocol import DELAY, PAPER_TRACKING_ERROR
from soft_locomotion.evaluation.results import FEW_EPISODES, Result
from soft_locomotion.evaluation.statistics import Cell
from soft_locomotion.reports.page import Marked, Tone
from soft_locomotion.reports.verdict import Verdict, command, judged

_TOO_FEW_EPISODES = 16  # fewer cannot even show that under a fifth of the robots fall
_TUNING_MINUTES = 5


def conclude(results: Sequence[Result], flags: Mapping[str, Any]) -> tuple[Verdict, Result | None]:
    """Return the verdict, and the policy to keep if any will do. `flags` are the user's own."""
    kept = comparison.best(results)
    given = (flags["policy"] or [kept.name])[results.index(kept)]
    tone, finding, next_command = _judge(kept, given, flags)
    sentence = f"{kept.name} {finding}."
    usable = not kept.missed_on_own_grounds() and not any(
        verdict.is_about_falls and not verdict.met for verdict in kept.verdicts()
    )
    if others := [result for result in results if result is not kept]:
        choice = f"Keep {kept.name}, which" if usable else f"Keep none: the best, {kept.name},"
        sentence = f"{choice} {finding}; {_against(others, kept)}."
    # Each measure stands beside the same one of the other policies.
    figures = {
        f"{label} ({result.name})" if others else label: figure
        for row in zip(*map(_figures, results), strict=True)
        for result, (label, figure) in zip(results, row, strict=True)
    }
    return Verdict(tone, sentence, next_command, figures), kept if usable else None


def _judge(result: Result, given: str, flags: Mapping[str, Any]) -> tuple[Tone, str, str]:
    """Return the tone, what follows the policy's name in the sentence, and the next command."""
    own, verdicts = result.own_grounds(), result.verdicts()
    if failed := result.missed_on_own_grounds():
        return "bad", _failure(result), _tuning(given, failed[0])
    walks = f"walks on {', '.join(dict.fromkeys(c.source for c in own))}" if own else ""
    if not all(verdict.met for verdict in verdicts):
        finding = f"{walks}, but {_failure(result)}" if own else _failure(result)
        return "bad", finding, _tuning(given, own[0] if own else None)
    if not verdicts:
        again = command("evaluate", **{**flags, "parts": ["goals", *flags["parts"]]})
        if useless := [name for name, (last, *_) in result.limits().items() if last is None]:
            return "bad", f"works at no step of the {useless[0]} sweep", again
        return "warning", "has the limits below, but sweeps alone judge no goal", again

    finding = f"{walks} and " * bool(own) + f"meets all {len(verdicts)} goals that were tested"
    if falls := sum(cell.falls for cell in _judged_cells(result)):
        finding += f", with {falls} falling on the slope, where a few may"
    if partly := [c for c in own if c.not_crossed and c.terrain and c.terrain.laws]:
        watch = command("walk", ground=partly[0].source, policy=given, view=True)
        return "warning", f"{finding}, but on {partly[0].name} {partly[0].not_crossed}", watch
    episodes = max(cell.episodes for cell in result.cells.values())
    if episodes < _TOO_FEW_EPISODES:
        again = command("evaluate", **{**flags, "episodes": FEW_EPISODES})
        return "warning", f"{finding}, but too few episodes ran to be sure", again
    return "good", finding, command("policy", "check", given)


def _failure(result: Result) -> str:
    """Return the gravest miss: on the user's ground, or else a fall, or else the first."""
    for condition in result.missed_on_own_grounds():
        cell = result.cells[condition]
        if cell.not_crossed:
            what = f"{cell.crossed} of {cell.episodes} robots get across"
            what += f", and {cell.falls} fall" * bool(cell.falls)
        elif cell.falls:
            what = f"{cell.falls} of {cell.episodes} robots fall"
        else:
            what = f"its tracking error is {cell.tracking_error:.3f}, over {PAPER_TRACKING_ERROR}"
        return f"fails on {condition.source}: {what}"
    verdicts = result.verdicts()
    missed = sorted((v for v in verdicts if not v.met), key=lambda v: not v.is_about_falls)
    return f"misses {len(missed)} of {len(verdicts)} goals, first {missed[0]}"


def _against(others: Sequence[Result], kept: Result) -> str:
    """Return why the other policies lost."""
    if others[2:]:
        failing = sum(not all(verdict.met for verdict in r.verdicts()) for r in others)
        return f"{failing} of the {len(others)} others miss a goal"

    def reason(other: Result) -> str:
        if comparison.shortfall(other) > comparison.shortfall(kept) and not other.verdicts():
            return "works at fewer steps"
        if not all(verdict.met for verdict in other.verdicts()):
            return _failure(other)
        if gain := comparison.error_gain(kept, other):
            return "has a tracking error that is higher by {:.3f} +-{:.3f}".format(*gain)
        return "is not clearly better"

    return "; ".join(f"{other.name} {reason(other)}" for other in others)


def _tuning(policy: str, ground: Condition | None) -> str:
    if ground and ground.lattice:  # training needs a point law, and this leads to one
        return command("ground", "press", ground.source)
    flags = {"from": policy, "ground": ground.source if ground else None}
    folders = itertools.chain(["runs/tuned"], (f"runs/tuned_{n}" for n in itertools.count(2)))
    unused = next(folder for folder in folders if not Path(folder).exists())
    return command("train", **flags, minutes=_TUNING_MINUTES, out=unused)


def _judged_cells(result: Result) -> list[Cell]:
    """Return each cell once, less the sweeps', in which robots are meant to fall."""
    parts = (own for part, own in result.parts.items() if not part.startswith("sweep-"))
    return [result.cells[condition] for condition in dict.fromkeys(itertools.chain(*parts))]


def _figures(result: Result) -> Iterator[tuple[str, object]]:
    """Yield the headline figures. Which there are depends on the plan alone."""
    own, verdicts = result.own_grounds(), result.verdicts()
    cells = [result.cells[condition] for condition in own]
    if own:
        yield "Falls on your ground", _falls(cells)
        if crossings := [cell for cell in cells if cell.crossed is not None]:
            crossed, tried = (
                sum(getattr(c, n) for c in crossings) for n in ("crossed", "episodes")
            )
            yield "Got across", judged(f"{crossed:,} of {tried:,}", crossed == tried)
        walks = [cell for cell in cells if cell.crossed is None]
        yield f"Error on your ground, {ERROR_UNIT}", _errors(walks, PAPER_TRACKING_ERROR)
    if verdicts:
        yield "Falls in all" if own else "Falls", _falls(_judged_cells(result))
    low, high = result.policy.metadata.trained.delay
    delays = f"{1000 * DELAY[0]:g} to {1000 * DELAY[1]:g} ms"
    inside = low <= DELAY[0] and DELAY[1] <= high
    yield "Simulated latency", judged(f"{delays}, {'as' if inside else 'not as'} trained", inside)
    if grid := [result.cells[condition] for condition in result.plan.get("grid", ())]:
        yield f"Error on the grid, {ERROR_UNIT}", _errors(grid, goals.GRID_ERROR)
    if verdicts:
        met = sum(verdict.met for verdict in verdicts)
        yield "Goals met", judged(f"{met} of {len(verdicts)}", met == len(verdicts))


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

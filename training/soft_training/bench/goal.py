"""The time from nothing to the paper's tracking error, on the whole standard grid.

`train` stretches its schedules to its budget, so the figure holds for that budget: a policy that
got there half way through is not what a run of half the length would give.
"""

import math
import statistics
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from soft_locomotion.bench.measuring import Measurement, Options, progress, table
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation import parts, runner
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.goals import WORKING_FALL_RATE
from soft_locomotion.evaluation.protocol import PAPER_TRACKING_ERROR
from soft_locomotion.evaluation.statistics import summarise_cell
from soft_training.bench.throughput import STAGES, time_iterations
from soft_training.checkpoint import POLICY_NAME
from soft_training.recipe import Recipe, load_recipe
from soft_training.run import train

_RECIPE = "fast"
_SNAPSHOTS = 12  # a run
_POLL = 0.1  # s
_SCREEN = 2  # rigid ground and the softest cell, which turn most snapshots away cheaply


@dataclass(frozen=True)
class Snapshot:
    """A policy file, and the s after the start of training by which it had been written."""

    seconds: float
    content: bytes


@dataclass(frozen=True)
class CellResult:
    """A snapshot's episodes on one ground."""

    tracking_error: float | None  # over those that stayed up; None if all fell
    falls: int
    episodes: int


def measure(options: Options) -> Measurement:
    """Train each seed for the budget; then, off the clock, evaluate what it saved on the way."""
    config = options.config or _RECIPE
    recipe = load_recipe(config)
    for done in STAGES.values():
        time_iterations(recipe, done, 1)  # compiles what a run will need
    runs = [
        {"seed": seed, **judge(_train(recipe, options.minutes, seed), options.episodes)}
        for seed in range(options.seeds)
    ]
    median = median_time([run["reached_s"] for run in runs])
    columns = ("seed", "reached_s", "seconds", "samples", "rigid", "worst", "falls", "holds")
    header = ["seed", "first there, s", "ended, s", "samples", "rigid", "worst cell", "falls"]
    verdict = "not reached" if median is None else f"{median:.0f} s"
    return Measurement(
        {
            "tracking_error": PAPER_TRACKING_ERROR,
            "config": config,
            "minutes": options.minutes,
            "episodes": options.episodes,
            "median_reached_s": median,
            "runs": runs,
        },
        f"To {PAPER_TRACKING_ERROR} in every cell, within "
        f"'train --config {config} --minutes {options.minutes:g}'; the median: {verdict}\n"
        + table([*header, "there at the end"], [[run[key] for key in columns] for run in runs])
        + f"\n  Errors and falls are the last policy's, in {options.episodes} episodes a cell.",
    )


def judge(snapshots: Sequence[Snapshot], episodes: int) -> dict[str, Any]:
    """Return when a run's snapshots first met the goal, and how its last one does."""
    grid, last = parts.plan(["grid"])["grid"], snapshots[-1]
    final = _evaluate(last, grid, episodes)
    reached_s, reached = (last.seconds, final) if meets_goal(final) else (None, None)
    for snapshot in progress(snapshots[:-1], "Evaluating"):
        if meets_goal(_evaluate(snapshot, grid[:_SCREEN], episodes)) and meets_goal(
            cells := _evaluate(snapshot, grid, episodes)
        ):
            reached_s, reached = snapshot.seconds, cells
            break
    errors = [cell.tracking_error for cell in final.values()]
    return {
        "reached_s": reached_s,
        "falls_when_reached": reached and sum(cell.falls for cell in reached.values()),
        "seconds": last.seconds,
        "samples": _policy(last).metadata.provenance.samples,
        "rigid": final["rigid"].tracking_error,
        "worst": None if None in errors else max(error or 0.0 for error in errors),
        "falls": sum(cell.falls for cell in final.values()),
        "holds": meets_goal(final),
        "cells": {name: asdict(cell) for name, cell in final.items()},
    }


def meets_goal(cells: dict[str, CellResult]) -> bool:
    """The error leaves out the robots that fell, so it only counts where nearly all stayed up."""
    return all(
        cell.tracking_error is not None
        and cell.tracking_error <= PAPER_TRACKING_ERROR
        and cell.falls <= WORKING_FALL_RATE * cell.episodes
        for cell in cells.values()
    )


def median_time(seconds: Sequence[float | None]) -> float | None:
    """Return the median, in which a run that never got there counts as the slowest."""
    median = statistics.median(math.inf if own is None else own for own in seconds)
    return median if math.isfinite(median) else None


def _train(recipe: Recipe, minutes: float, seed: int) -> list[Snapshot]:
    """Run `train` itself, saving more often than usual and on the clock."""
    snapshots: list[Snapshot] = []
    ended = threading.Event()
    with tempfile.TemporaryDirectory() as folder:
        config, out = Path(folder) / "recipe.yaml", Path(folder) / "run"
        often = {"checkpoint_seconds": 60.0 * minutes / _SNAPSHOTS}
        config.write_text(yaml.safe_dump(recipe.model_dump(mode="json") | often))
        began = time.monotonic()

        def look() -> None:
            if (out / POLICY_NAME).exists():
                content = (out / POLICY_NAME).read_bytes()
                if not snapshots or content != snapshots[-1].content:
                    snapshots.append(Snapshot(time.monotonic() - began, content))

        def watch() -> None:
            while not ended.wait(_POLL):
                look()

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            result = train(out, str(config), minutes=minutes, seed=seed)
        finally:
            ended.set()
            watcher.join()
        look()
    if not result.finished:
        raise KeyboardInterrupt
    return snapshots


def _policy(snapshot: Snapshot) -> Policy:
    return Policy(POLICY_NAME, snapshot.content)


def _evaluate(
    snapshot: Snapshot, conditions: Sequence[Condition], episodes: int
) -> dict[str, CellResult]:
    work = runner.batches(conditions, episodes, "native")
    (outcomes,) = runner.run([_policy(snapshot)], "native", work)
    cells = {c.name: summarise_cell(c, outcome.episodes) for c, outcome in outcomes.items()}
    return {
        name: CellResult(None if c.falls == c.episodes else c.tracking_error, c.falls, c.episodes)
        for name, c in cells.items()
    }

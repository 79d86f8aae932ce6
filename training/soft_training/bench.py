"""The parts of `soft-locomotion bench` that train: samples a second, and the time to the goal.

The goal is the paper's tracking error on the whole standard grid. `train` stretches its schedules
to its time, so a policy that got there half way is not what a run of half the length would give.
"""

import math
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
import yaml

from soft_locomotion.bench.measuring import Measurement, Options, table
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation import parts, runner
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.metrics import WORKING_FALL_RATE
from soft_locomotion.evaluation.protocol import PAPER_TRACKING_ERROR
from soft_locomotion.robot.description import go1
from soft_locomotion.util.progress import progress_bar
from soft_training.checkpoint import POLICY_NAME
from soft_training.recipe import Recipe, load_recipe
from soft_training.request import Request
from soft_training.run import flushing_denormals, train
from soft_training.trainer import Progress, Trainer

# The share of a run that is over. The grounds that come late cost more to simulate.
_STAGES = {"start": 0.0, "end": 0.99}
_SHARES = ("simulation", "acting", "learning")
_ITERATIONS = 3  # in each repeat
_SAVES = 12  # in each run
_FIRST_CELLS = 2  # rigid ground and the softest cell, on which most saves fail already

Save = tuple[float, Policy]  # s after the start of training, and the policy written then


class CellResult(NamedTuple):
    """A policy's episodes on one ground."""

    tracking_error: float | None  # over those that stayed up; None if all fell
    falls: int
    episodes: int


def throughput(options: Options) -> Measurement:
    """Time whole iterations of a new agent, on the first grounds of a run and on the last."""
    recipe, count = load_recipe(options.config or "default"), _ITERATIONS * options.repeats
    values = {stage: _time_iterations(recipe, done, count) for stage, done in _STAGES.items()}
    rows = [
        [f"at a run's {stage}", own["samples_per_s"], *(f"{s:.0%}" for s in own["shares"].values())]
        for stage, own in values.items()
    ]
    threads = torch.get_num_threads()
    return Measurement(
        {"robots": recipe.robots, "threads": threads, **values},
        f"Training {recipe.robots} robots in one rank, on {threads} threads\n"
        + table(["", "samples a second", *_SHARES, "other"], rows),
    )


def time_to_goal(options: Options) -> Measurement:
    """Train each seed for the given minutes. Then evaluate the policies that it saved."""
    config = options.config or "fast"
    recipe = load_recipe(config)
    for done in _STAGES.values():
        _time_iterations(recipe, done, 1)  # compiles what a run will need
    runs = [
        {"seed": seed, **judge(_train(recipe, options.minutes, seed), options.episodes)}
        for seed in range(options.seeds)
    ]
    median = median_time([run["reached_s"] for run in runs])
    columns = ("seed", "reached_s", "seconds", "samples", "rigid", "worst", "falls", "holds")
    header = ["seed", "first met, s", "ended, s", "samples", "rigid", "worst cell", "falls"]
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
        f"Time to an error of {PAPER_TRACKING_ERROR} in every cell, within "
        f"'train --config {config} --minutes {options.minutes:g}'; the median: {verdict}\n"
        + table([*header, "met at the end"], [[run[key] for key in columns] for run in runs])
        + f"\n  Errors and falls are the last policy's, in {options.episodes} episodes a cell.",
    )


def judge(saves: Sequence[Save], episodes: int) -> dict[str, Any]:
    """Return when a run's saves first met the goal, and how its last one does."""
    grid, (seconds, last) = parts.plan(["grid"])["grid"], saves[-1]
    final = _evaluate(last, grid, episodes)
    reached_s, reached = (seconds, final) if meets_goal(final) else (None, None)
    for saved_at, policy in progress_bar("Evaluating saves", saves[:-1]):
        is_promising = meets_goal(_evaluate(policy, grid[:_FIRST_CELLS], episodes))
        if is_promising and meets_goal(cells := _evaluate(policy, grid, episodes)):
            reached_s, reached = saved_at, cells
            break
    errors = [cell.tracking_error for cell in final.values()]
    return {
        "reached_s": reached_s,
        "falls_when_reached": reached and sum(cell.falls for cell in reached.values()),
        "seconds": seconds,
        "samples": last.metadata.provenance and last.metadata.provenance.samples,
        "rigid": final["rigid"].tracking_error,
        "worst": None if None in errors else max(error or 0.0 for error in errors),
        "falls": sum(cell.falls for cell in final.values()),
        "holds": meets_goal(final),
        "cells": {name: cell._asdict() for name, cell in final.items()},
    }


def meets_goal(cells: dict[str, CellResult]) -> bool:
    """The error leaves out the robots that fell, so it only counts where nearly all stayed up."""
    return all(
        error is not None and error <= PAPER_TRACKING_ERROR and falls <= WORKING_FALL_RATE * count
        for error, falls, count in cells.values()
    )


def median_time(seconds: Sequence[float | None]) -> float | None:
    """Return the median, in which a run that never met the goal counts as the slowest."""
    median = statistics.median(math.inf if own is None else own for own in seconds)
    return median if math.isfinite(median) else None


def _time_iterations(recipe: Recipe, done: float, count: int) -> dict[str, Any]:
    """Return the rate and the shares of time, when the share `done` of a run is over."""
    trainer = Trainer(recipe, Progress(0, 1.0, seconds=60.0 * done))
    with flushing_denormals():
        trainer.iterate()  # which may compile
        began, samples = time.perf_counter(), trainer.samples
        logs = [trainer.iterate() for _ in progress_bar("Training", range(count))]
        seconds = time.perf_counter() - began
    shares = {name: sum(log[f"time/{name}"] for log in logs) / seconds for name in _SHARES}
    return {
        "samples_per_s": (trainer.samples - samples) / seconds,
        "shares": shares | {"other": 1.0 - sum(shares.values())},
    }


def _train(recipe: Recipe, minutes: float, seed: int) -> list[Save]:
    """Run `train` itself, saving more often than usual. The saves count toward its time."""
    saves: list[tuple[float, bytes]] = []
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "recipe.yaml"
        often = {"checkpoint_seconds": 60.0 * minutes / _SAVES}
        config.write_text(yaml.safe_dump(recipe.model_dump(mode="json") | often))
        request, began = Request(Path(folder) / "run", str(config), minutes, seed), time.monotonic()
        result = train(request, lambda content: saves.append((time.monotonic() - began, content)))
    if not result.finished:
        raise KeyboardInterrupt
    return [(seconds, Policy(POLICY_NAME, content)) for seconds, content in saves]


def _evaluate(policy: Policy, grounds: Sequence[Condition], episodes: int) -> dict[str, CellResult]:
    work = runner.batches(grounds, episodes, "native")
    (outcomes,) = runner.run([policy], go1(), "native", work)
    cells = {}
    for ground, outcome in outcomes.items():
        errors = outcome.episodes.tracking_error[~outcome.episodes.fell]
        mean = float(errors.mean()) if len(errors) else None
        cells[ground.name] = CellResult(mean, episodes - len(errors), episodes)
    return cells

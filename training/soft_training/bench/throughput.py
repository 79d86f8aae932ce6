"""Samples a second in training, and where the time goes."""

import collections
import time
from typing import Any

import torch

from soft_locomotion.bench.measuring import Measurement, Options, progress, table
from soft_training.recipe import Recipe, load_recipe
from soft_training.trainer import Progress, Trainer

# The share of a run that is over. The grounds that come late cost more to simulate.
STAGES = {"start": 0.0, "end": 0.99}
_SHARES = ("simulation", "acting", "learning")
_ITERATIONS = 3  # a repeat


def measure(options: Options) -> Measurement:
    """Time whole iterations of a new agent, on the first grounds of a run and on the last."""
    recipe = load_recipe(options.config or "default")
    values = {
        stage: time_iterations(recipe, done, _ITERATIONS * options.repeats)
        for stage, done in STAGES.items()
    }
    rows = [
        [f"at a run's {stage}", own["samples_per_s"], *(f"{s:.0%}" for s in own["shares"].values())]
        for stage, own in values.items()
    ]
    threads = torch.get_num_threads()
    return Measurement(
        {"robots": recipe.robots, "threads": threads, **values},
        f"Training {recipe.robots} robots on {threads} threads\n"
        + table(["", "samples a second", *_SHARES, "other"], rows),
    )


def time_iterations(recipe: Recipe, done: float, iterations: int) -> dict[str, Any]:
    """Return the rate and the shares of time, when the share `done` of a run is over."""
    trainer = Trainer(recipe, Progress(0, 1.0, seconds=60.0 * done))
    spent: dict[str, float] = collections.defaultdict(float)
    torch.set_flush_denormal(True)  # as `train` does
    try:
        trainer.iterate()  # which may compile
        began, samples = time.perf_counter(), trainer.samples
        for _ in progress(range(iterations), "Training"):
            figures = trainer.iterate()
            for name in _SHARES:
                spent[name] += figures[f"time/{name}"]
        seconds = time.perf_counter() - began
    finally:
        torch.set_flush_denormal(False)
    spent["other"] = seconds - sum(spent.values())
    return {
        "samples_per_s": (trainer.samples - samples) / seconds,
        "shares": {name: own / seconds for name, own in spent.items()},
    }

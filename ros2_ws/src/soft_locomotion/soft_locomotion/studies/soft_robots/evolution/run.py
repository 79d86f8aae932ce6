"""One run of evolution in its folder: starting or resuming it, saving it, and its results."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.reports import figures
from soft_locomotion.reports.data import csv_text
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.studies.soft_robots.evolution.checkpoint import (
    checkpoint_text,
    load_checkpoint,
)
from soft_locomotion.studies.soft_robots.evolution.search import (
    EVOLUTION,
    METHODS,
    Experiment,
    Setup,
)
from soft_locomotion.studies.soft_robots.tracks import run_tracks
from soft_locomotion.util.interrupts import stop_requests
from soft_locomotion.util.progress import progress_bar

CHECKPOINT, CHAMPION, ZOO = "checkpoint.json", "champion.json", "zoo.json"
CURVES, CURVES_TABLE = "curves.png", "curves.csv"
FILES = (CHECKPOINT, CHAMPION, ZOO, CURVES, CURVES_TABLE)
# m, for a new run. A robot starts in the grid's shape, so some of its springs start loaded.
# Without a ceiling, evolution finds bodies that this throws several metres up.
_CEILING = 0.5
_SAVE_PERIOD = 20.0  # s


def open_experiment(out: Path, given: Mapping[str, Any], resume: bool, threads: int) -> Experiment:
    """Return a new experiment with the `given` fields of `Setup`, or the one saved in `out`."""
    setup = parse_settings(Setup, {"ceiling": _CEILING, **given}, "evolve")
    checkpoint = out / CHECKPOINT
    if not resume:
        if checkpoint.exists():
            raise SoftLocomotionError(f"{out} holds a run; add --resume, or give another --out")
        return Experiment(setup, threads)
    experiment = load_checkpoint(checkpoint, threads)
    for name in given:
        if getattr(setup, name) != getattr(experiment.setup, name):
            raise SoftLocomotionError(f"the run in {out} was started with another --{name}")
    return experiment


def evolve(experiment: Experiment, folder: OutputFolder, progress: Callable[[], float]) -> bool:
    """Go on until `progress` reaches 1 or Ctrl-C, and save. Return whether it reached 1."""
    shape, saved = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]", time.monotonic()
    bar: Any = progress_bar("Evolving", total=1.0, initial=min(progress(), 1.0), bar_format=shape)
    with stop_requests() as stop:
        with bar:
            while not experiment.generations or (progress() < 1.0 and not stop.is_set()):
                experiment.step()
                best = (f"{name} {s.best[-1]:.2f} m" for name, s in experiment.searches.items())
                bar.set_postfix_str(
                    f"generation {experiment.generations}, {', '.join(best)}", False
                )
                bar.update(min(progress(), 1.0) - bar.n)
                if time.monotonic() - saved > _SAVE_PERIOD:
                    _save(experiment, folder)
                    saved = time.monotonic()
        _save(experiment, folder)
    return progress() >= 1.0


def summary(experiment: Experiment) -> dict[str, Any]:
    """Return the results under their JSON keys. A method's distance is its best score."""
    zoo, shares = experiment.zoo(), {"full": 1.0, "half": 0.5, "quarter": 0.25}
    champion = zoo.robots[0].genome
    return {
        "seed": experiment.setup.seed,
        "generations": experiment.generations,
        "evaluations": experiment.generations * experiment.setup.population,
        "first_generation_m": experiment.searches[EVOLUTION].best[0],
        **{f"{method}_m": search.best[-1] for method, search in experiment.searches.items()},
        **{f"{n}_step_m": float(experiment.distances([champion], s)[0]) for n, s in shares.items()},
        "champion_height_m": float(run_tracks(zoo.champion())[0].centre[:, 2].max()),
        "evolution_seconds": experiment.searches[EVOLUTION].seconds,
        "total_seconds": experiment.seconds,
    }


def _save(experiment: Experiment, folder: OutputFolder) -> None:
    zoo, curves = experiment.zoo(), [experiment.searches[method].best for method in METHODS]
    tried = experiment.setup.population * np.arange(1, experiment.generations + 1)
    with figures.drawing(width=7.5, height=4.2) as (figure, axes):
        for method, curve in zip(METHODS, curves, strict=True):
            axes.step(
                tried, curve, ".-", where="post", markevery=[-1], label=method.replace("_", " ")
            )
        axes.set(xlabel="robots tried", ylabel=f"m in {zoo.seconds:g} s", xlim=0, ylim=0)
        axes.set_title(f"The best robot so far, seed {experiment.setup.seed}")
        axes.legend()
    header = ["evaluations", *(f"{method}_m" for method in METHODS)]
    folder.write(
        {
            CHECKPOINT: checkpoint_text(experiment),
            CHAMPION: zoo.champion().to_json(),
            ZOO: zoo.to_json(),
            CURVES: figures.png(figure),
            CURVES_TABLE: csv_text(header, zip(tried, *curves, strict=True)),
        }
    )

"""One run of evolution in its folder: starting or resuming it, saving it, and its results."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.reports import figures
from soft_locomotion.reports.data import csv_text
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.studies.soft_robots.evolution.checkpoint import (
    checkpoint_text,
    load_checkpoint,
)
from soft_locomotion.studies.soft_robots.evolution.search import EVOLUTION, METHODS, Contest, Setup
from soft_locomotion.studies.soft_robots.looks import FRAME_PERIOD
from soft_locomotion.studies.soft_robots.trial import film, world_on
from soft_locomotion.util.interrupts import stop_requests

CHECKPOINT, CHAMPION, ZOO = "checkpoint.json", "champion.json", "zoo.json"
CURVES, CURVES_TABLE = "curves.png", "curves.csv"
FILES = (CHECKPOINT, CHAMPION, ZOO, CURVES, CURVES_TABLE)
_CEILING = 0.5  # m, for a new run; without one, evolution finds bodies that throw themselves
_SAVE_PERIOD = 20.0  # s


def open_contest(out: Path, given: Mapping[str, Any], resume: bool, threads: int) -> Contest:
    """Return a new contest with the `given` fields of `Setup`, or the one saved in `out`."""
    setup, checkpoint = (
        parse_settings(Setup, {"ceiling": _CEILING, **given}, "evolve"),
        out / CHECKPOINT,
    )
    if not resume:
        if checkpoint.exists():
            raise SoftLocomotionError(f"{out} holds a run; add --resume, or give another --out")
        return Contest(setup, threads)
    contest = load_checkpoint(checkpoint, threads)
    for name in given:
        if getattr(setup, name) != getattr(contest.setup, name):
            raise SoftLocomotionError(f"the run in {out} was started with another --{name}")
    return contest


def evolve(contest: Contest, folder: OutputFolder, progress: Callable[[], float]) -> bool:
    """Go on until `progress` reaches 1 or Ctrl-C, and save. Return whether it was the former."""
    shape, saved = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]", time.monotonic()
    options = {
        "desc": "Evolving",
        "bar_format": shape,
        "delay": 2.0,
        "leave": False,
        "disable": None,
    }
    with stop_requests() as stop:
        with tqdm(total=1.0, initial=min(progress(), 1.0), **options) as bar:  # type: ignore[call-overload]
            while not contest.generations or (progress() < 1.0 and not stop.is_set()):
                contest.step()
                best = (f"{name} {s.best[-1]:.2f} m" for name, s in contest.searches.items())
                bar.set_postfix_str(f"generation {contest.generations}, {', '.join(best)}", False)
                bar.update(min(progress(), 1.0) - bar.n)
                if time.monotonic() - saved > _SAVE_PERIOD:
                    _save(contest, folder)
                    saved = time.monotonic()
        _save(contest, folder)
    return progress() >= 1.0


def summary(contest: Contest) -> dict[str, Any]:
    """Return the results under their JSON keys. A method's distance is its best score."""
    zoo, shares = contest.zoo(), {"full": 1.0, "half": 0.5, "quarter": 0.25}
    champion = zoo.robots[0].genome
    seen = film([champion.lattice()], world_on(zoo.ground), zoo.seconds, FRAME_PERIOD)
    return {
        "seed": contest.setup.seed,
        "generations": contest.generations,
        "evaluations": contest.generations * contest.setup.population,
        "first_generation_m": contest.searches[EVOLUTION].best[0],
        **{f"{method}_m": search.best[-1] for method, search in contest.searches.items()},
        **{f"{n}_step_m": float(contest.distances([champion], s)[0]) for n, s in shares.items()},
        "champion_height_m": float(seen.centre[..., 2].max()),
        "evolution_seconds": contest.searches[EVOLUTION].seconds,
        "total_seconds": contest.seconds,
    }


def _save(contest: Contest, folder: OutputFolder) -> None:
    zoo, curves = contest.zoo(), [contest.searches[method].best for method in METHODS]
    tried = contest.setup.population * np.arange(1, contest.generations + 1)
    with figures.drawing(width=7.5, height=4.2) as (figure, axes):
        for method, curve in zip(METHODS, curves, strict=True):
            axes.step(
                tried, curve, ".-", where="post", markevery=[-1], label=method.replace("_", " ")
            )
        axes.set(xlabel="robots tried", ylabel=f"m in {zoo.seconds:g} s", xlim=0, ylim=0)
        axes.set_title(f"The best robot so far, seed {contest.setup.seed}")
        axes.legend()
    header = ["evaluations", *(f"{method}_m" for method in METHODS)]
    folder.write(
        {
            CHECKPOINT: checkpoint_text(contest),
            CHAMPION: replace(zoo, robots=zoo.robots[:1]).to_json(),
            ZOO: zoo.to_json(),
            CURVES: figures.png(figure),
            CURVES_TABLE: csv_text(header, zip(tried, *curves, strict=True)),
        }
    )

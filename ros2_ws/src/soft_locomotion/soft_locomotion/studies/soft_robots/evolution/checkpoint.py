"""An experiment as JSON, from which it goes on exactly as if it had not stopped."""

import json
from pathlib import Path

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import NonNegative, Settings, parse_settings
from soft_locomotion.studies.soft_robots.evolution.search import (
    EVOLUTION,
    METHODS,
    Experiment,
    RunLength,
    Search,
    Setup,
)
from soft_locomotion.studies.soft_robots.robot_file import (
    StoredRobot,
    read_versioned_json,
    robot_values,
)

_FORMAT_VERSION = 2
_SIZE_LIMIT = 1 << 25


class _StoredSearch(Settings):
    robots: tuple[StoredRobot, ...]
    best_m: tuple[NonNegative, ...]
    seconds: NonNegative


class _StoredSearches(Settings):
    evolution: _StoredSearch
    hill_climber: _StoredSearch
    random_search: _StoredSearch


class _StoredExperiment(Settings):
    setup: Setup
    length: RunLength = RunLength()  # format 1 has none
    searches: _StoredSearches


def checkpoint_text(experiment: Experiment) -> str:
    """Return the file's content."""
    searches = {
        method: {
            "robots": list(map(robot_values, s.robots)),
            "best_m": s.best,
            "seconds": s.seconds,
        }
        for method, s in experiment.searches.items()
    }
    setup, length = (part.model_dump(mode="json") for part in (experiment.setup, experiment.length))
    values = {"setup": setup, "length": length, "searches": searches}
    return json.dumps({"format_version": _FORMAT_VERSION, **values})


def load_checkpoint(path: Path, threads: int = 1) -> Experiment:
    """Undo `checkpoint_text`."""
    values = read_versioned_json(path, "checkpoint", _SIZE_LIMIT, _FORMAT_VERSION)
    stored = parse_settings(_StoredExperiment, values, path)
    sizes = {method: len(search.robots) for method, search in stored.searches}
    generations = {len(search.best_m) for _, search in stored.searches}
    expected = {**dict.fromkeys(METHODS, 1), EVOLUTION: stored.setup.population}
    if sizes != expected or len(generations) > 1 or 0 in generations:
        raise SoftLocomotionError(f"{path}: the checkpoint's searches do not fit its setup")
    experiment = Experiment(stored.setup, threads)
    experiment.length = stored.length
    for method, search in stored.searches:
        robots = [robot.individual() for robot in search.robots]
        experiment.searches[method] = Search(robots, list(search.best_m), search.seconds)
    return experiment

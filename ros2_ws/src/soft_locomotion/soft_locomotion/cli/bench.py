"""Measure the engine, training and the controller, each beside its baseline."""

import argparse
import importlib.util
import pkgutil
import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

from soft_locomotion.bench.measuring import Measurement, Options
from soft_locomotion.cli.common import Report, finite_number
from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.util.extras import needs_extra


@dataclass(frozen=True)
class _Part:
    function: str  # module:name
    extras: tuple[str, ...]
    summary: str
    quick: bool = True


_HERE, _TRAINING = "soft_locomotion.bench", "soft_training.bench"
_PARTS = {
    "engine": _Part(f"{_HERE}.engine:measure", ("sim", "mujoco"), "against MuJoCo, at equal step"),
    "accuracy": _Part(
        f"{_HERE}.accuracy:measure", ("sim", "mujoco"), "against MuJoCo, at equal error"
    ),
    "scaling": _Part(f"{_HERE}.scaling:measure", ("sim",), "a robot's cost, from 400 to 40,000"),
    "controller": _Part(f"{_HERE}.controller:measure", (), "Controller.step and its ONNX call"),
    "training": _Part(f"{_TRAINING}:throughput", ("train",), "samples a second, and their split"),
    "startup": _Part(
        f"{_HERE}.startup:measure", ("sim", "ros"), "from 'launch sim' to walking", False
    ),
    "goal": _Part(f"{_TRAINING}:time_to_goal", ("train",), "from nothing to 0.2259", False),
}
_GROUPS = {"quick": [name for name, part in _PARTS.items() if part.quick], "all": list(_PARTS)}
# What shows that an extra is there, without running any of it.
_MARKS = {"sim": "numba", "mujoco": "mujoco", "train": "torch", "ros": "rclpy"}
_LIMITS = {"repeats": 100, "seeds": 100, "episodes": 100_000}
_MAX_MINUTES = 1440

EXAMPLE = "\n".join(
    [
        "--parts engine controller\n\nparts, and the extras that they need:",
        *(f"  {n:12}{p.summary:38}{', '.join(p.extras)}".rstrip() for n, p in _PARTS.items()),
        "  quick: engine to training, in about a minute;  all: everything",
    ]
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add, usual = parser.add_argument, "(default: %(default)s)"
    add("--parts", nargs="+", action="extend", metavar="PART", help="see below (default: quick)")
    add("--repeats", type=int, metavar="N", help=f"of each timed run {usual}")
    add("--policy", metavar="F", help="for controller and startup (default: the shipped one)")
    add("--config", metavar="F", help="the recipe (default: default for training, fast for goal)")
    add("--minutes", type=finite_number, metavar="M", help=f"of each of goal's runs {usual}")
    add("--seeds", type=int, metavar="N", help=f"goal's runs {usual}")
    add("--episodes", type=int, metavar="N", help=f"in each of goal's cells {usual}")
    parser.set_defaults(**vars(Options()))


def run(arguments: argparse.Namespace) -> Report:
    """Check everything, then measure the parts one after another."""
    from soft_locomotion.evaluation.runner import cores
    from soft_locomotion.reports.data import jsonable

    options, measures, skipped = _options(arguments), {}, {}
    for name in _chosen(arguments.parts or ["quick"]):
        try:
            measures[name] = _load(_PARTS[name])
        except SoftLocomotionError as error:
            if arguments.parts:
                raise SoftLocomotionError(f"{name}: {error}") from None
            skipped[name] = str(error)
    _check_files(options, list(measures))
    results = {}
    for number, (name, measure) in enumerate(measures.items(), 1):
        print(f"Measuring {name} ({number} of {len(measures)})", file=sys.stderr, flush=True)
        results[name] = measure(options)
    values = {name: result.values for name, result in results.items()}
    machine = {"architecture": platform.machine(), "cores": cores()}
    texts = [result.text for result in results.values()]
    texts += [f"Skipped {name}: {cause}" for name, cause in skipped.items()]
    return Report(jsonable({**machine, **values, "skipped": skipped}), "\n\n".join(texts))


def _options(arguments: argparse.Namespace) -> Options:
    for name, most in _LIMITS.items():
        if not 1 <= getattr(arguments, name) <= most:
            raise SoftLocomotionError(f"--{name} should be from 1 to {most}")
    if not 0.0 < arguments.minutes <= _MAX_MINUTES:
        raise SoftLocomotionError(f"--minutes should be above 0 and at most {_MAX_MINUTES}")
    return Options(**{field.name: getattr(arguments, field.name) for field in fields(Options)})


def _chosen(given: Sequence[str]) -> list[str]:
    chosen = set()
    for name in ",".join(given).lower().replace(",", " ").split() or [""]:
        if name not in (*_PARTS, *_GROUPS):
            hint = suggest(name, (*_PARTS, *_GROUPS))
            raise SoftLocomotionError(f"unknown part '{name}'; {hint}")
        chosen |= set(_GROUPS.get(name, [name]))
    return [name for name in _PARTS if name in chosen]


def _load(part: _Part) -> Callable[[Options], Measurement]:
    with needs_extra(",".join(part.extras)):
        for module in (_MARKS[extra] for extra in part.extras):
            if importlib.util.find_spec(module) is None:
                raise ModuleNotFoundError(name=module)
        measure: Callable[[Options], Measurement] = pkgutil.resolve_name(part.function)
    return measure


def _check_files(options: Options, names: Sequence[str]) -> None:
    """A bad file is refused now, and not after minutes of measuring."""
    from soft_locomotion.control.policy import Policy

    Policy(options.policy)
    if options.config and any(_PARTS[name].function.startswith(_TRAINING) for name in names):
        from soft_training.recipe import load_recipe
        from soft_training.tasks import find_task

        find_task(load_recipe(options.config))

"""Measure the engine, training and the controller, each beside its baseline."""

import argparse
import importlib.util
import pkgutil
import platform
import sys
from collections.abc import Callable
from typing import NamedTuple

from soft_locomotion.bench.measuring import Measurement, Options
from soft_locomotion.cli.common import Report, count_up_to, number_up_to
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.util.extras import needs_extra

_Measure = Callable[[Options], Measurement]


class _Part(NamedTuple):
    function: str  # module:name, in `soft_locomotion.bench` or else in `soft_training`
    extras: tuple[str, ...]
    summary: str


_PARTS = {
    "engine": _Part("engine:measure", ("sim", "mujoco"), "engine and MuJoCo at equal time step"),
    "accuracy": _Part("accuracy:measure", ("sim", "mujoco"), "engine and MuJoCo at equal error"),
    "scaling": _Part("course:scaling", ("sim",), "time per robot, 400 to 40,000 robots"),
    "controller": _Part("controller:measure", (), "Controller.step and its ONNX call"),
    "training": _Part("bench:throughput", ("train",), "samples a second, and time per stage"),
    "startup": _Part("startup:measure", ("sim", "ros"), "time from 'launch sim' to walking"),
    "goal": _Part("bench:time_to_goal", ("train",), "time to learn the paper's error 0.2259"),
}
_GROUPS = {"quick": ("engine", "accuracy", "scaling", "controller", "training"), "all": (*_PARTS,)}
# The module that shows whether an extra is installed.
_MODULES = {"sim": "numba", "mujoco": "mujoco", "train": "torch", "ros": "rclpy"}

EXAMPLE = "\n".join(
    [
        "--parts engine controller\n\nparts, and the extras that they need:",
        *(f"  {n:12}{p.summary:40}{', '.join(p.extras)}".rstrip() for n, p in _PARTS.items()),
        "  quick: the first five, in about a minute;  all: everything",
    ]
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add = parser.add_argument
    add("--parts", nargs="+", action="extend", metavar="PART", help="see below (default: quick)")
    add("--repeats", type=count_up_to(100), metavar="N", help="how often to repeat each timing")
    add("--policy", metavar="F", help="for controller and startup (default: the shipped one)")
    add("--config", metavar="F", help="the recipe (default: 'default'; for goal, 'fast')")
    add("--minutes", type=number_up_to(1440), metavar="M", help="for goal: the length of a run")
    add("--seeds", type=count_up_to(100), metavar="N", help="for goal: the number of runs")
    add("--episodes", type=count_up_to(100_000), metavar="N", help="for goal: in each grid cell")
    parser.set_defaults(**Options()._asdict())


def run(arguments: argparse.Namespace) -> Report:
    """Check everything, then measure the parts one after another."""
    from soft_locomotion.control.policy import Policy
    from soft_locomotion.evaluation.parts import expand_parts
    from soft_locomotion.evaluation.runner import cores

    options = Options(*(getattr(arguments, name) for name in Options._fields))
    names = " ".join(arguments.parts or ["quick"]).replace(",", " ").split() or [""]
    measures, skipped = {}, {}
    for name in expand_parts(names, list(_PARTS), _GROUPS):
        try:
            measures[name] = _load(_PARTS[name])
        except SoftLocomotionError as error:
            if arguments.parts:
                raise SoftLocomotionError(f"{name}: {error}") from None
            skipped[name] = str(error)
    # A bad file is refused now, and not after minutes of measuring.
    Policy(options.policy)
    if options.config and any("train" in _PARTS[name].extras for name in measures):
        from soft_training.recipe import load_recipe
        from soft_training.tasks import find_task

        find_task(load_recipe(options.config))
    results = {}
    for number, (name, measure) in enumerate(measures.items(), 1):
        print(f"Measuring {name} ({number} of {len(measures)})", file=sys.stderr, flush=True)
        results[name] = measure(options)
    values = {name: result.values for name, result in results.items()}
    machine = {"architecture": platform.machine(), "cores": cores()}
    texts = [result.text for result in results.values()]
    texts += [f"Skipped {name}: {cause}" for name, cause in skipped.items()]
    return Report({**machine, **values, "skipped": skipped}, "\n\n".join(texts))


def _load(part: _Part) -> _Measure:
    package = "soft_training" if "train" in part.extras else "soft_locomotion.bench"
    with needs_extra(",".join(part.extras)):
        for module in (_MODULES[extra] for extra in part.extras):
            if importlib.util.find_spec(module) is None:
                raise ModuleNotFoundError(name=module)
        measure: _Measure = pkgutil.resolve_name(f"{package}.{part.function}")
    return measure

"""Score policies on the standard grid of grounds, or on more, and write a report."""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from soft_locomotion.cli.common import Report
from soft_locomotion.errors import SoftLocomotionError

EXAMPLE = """--out runs/grid
  soft-locomotion evaluate --policy runs/first/policy.onnx go1_soft --parts goals --episodes 200

parts:
  grid      rigid ground and 25 soft ones: the default, unless --ground is given
  slope     a 51% slope
  unseen    uneven, bouncy and slippery ground, a payload, a long delay, bad sensors
  stand     zero command: drift, and whether the feet stay down
  slow      commands of 0.1 m/s and 0.1 rad/s
  gait      foot lift, power and smoothness, with a gait diagram and torque traces
  soils     the soil presets
  terrain   the presets with bumps or patches
  sweep-slope, sweep-delay, sweep-friction, sweep-payload, sweep-push
            one thing made harder until the policy stops working
  goals     grid to soils;  sweeps: all five;  all: everything"""

_JSON, _CSV = "report.json", "cells.csv"
_NATIVE_EPISODES, _LATTICE_EPISODES, _OTHER_EPISODES = 1000, 32, 4
_MAX_EPISODES = 100_000
_MAX_POLICIES = 32


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""

    def add_list(flag: str, metavar: str, text: str) -> None:
        parser.add_argument(flag, nargs="+", action="extend", metavar=metavar, help=text)

    add = parser.add_argument
    add_list("--policy", "F", "files or shipped names; several are compared (default: go1_soft)")
    add("--backend", default="native", metavar="B", help="the simulator (default: %(default)s)")
    add(
        "--episodes",
        type=int,
        metavar="N",
        help=f"for each condition (default: {_NATIVE_EPISODES} native, "
        f"{_LATTICE_EPISODES} with a lattice, {_OTHER_EPISODES} otherwise)",
    )
    add("--out", type=Path, default="runs/evaluation", metavar="DIR", help="default: %(default)s")
    add_list("--parts", "PART", "what to run; see below")
    add_list("--ground", "NAME|FILE", "your grounds, judged first; sweeps run on the first")
    add("--seed", type=int, default=0, metavar="N", help="random seed (default: %(default)s)")


def run(arguments: argparse.Namespace) -> Report:
    """Check everything, run the episodes, and write the report."""
    from soft_locomotion.control.policy import Policy
    from soft_locomotion.evaluation import conclusion, parts, report, results, runner
    from soft_locomotion.ground.files import LatticeGround, load_ground
    from soft_locomotion.reports.data import json_text, jsonable
    from soft_locomotion.reports.folder import OutputFolder
    from soft_locomotion.sim.backends import check_backend

    backend, seed, episodes = arguments.backend, arguments.seed, arguments.episodes
    check_backend(backend)
    grounds = [(name, load_ground(name)) for name in dict.fromkeys(arguments.ground or ())]
    has_lattice = any(isinstance(ground, LatticeGround) for _, ground in grounds)
    if has_lattice and backend != "native":
        raise SoftLocomotionError(f"{backend} cannot simulate a lattice; choose native")
    if episodes is None:
        native = _LATTICE_EPISODES if has_lattice else _NATIVE_EPISODES
        episodes = native if backend == "native" else _OTHER_EPISODES
    if not 1 <= episodes <= _MAX_EPISODES:
        raise SoftLocomotionError(f"--episodes should be from 1 to {_MAX_EPISODES}")
    if seed < 0:
        raise SoftLocomotionError("--seed should be 0 or more")
    if len(arguments.policy or ()) > _MAX_POLICIES:
        raise SoftLocomotionError(f"--policy takes at most {_MAX_POLICIES} policies")
    policies = [Policy(name) for name in arguments.policy or [None]]
    named = [name for given in arguments.parts or () for name in given.split(",") if name]
    plan = parts.plan(named or ([] if grounds else ["grid"]), grounds)
    shaped = [
        c.name for c in itertools.chain(*plan.values()) if c.terrain and c.terrain.height.any()
    ]
    if shaped and backend == "raisim":
        raise SoftLocomotionError(f"raisim takes no bumps or steps, which {shaped[0]} has")
    folder = OutputFolder(arguments.out, [report.PAGE, *report.PICTURES, _JSON, _CSV])

    work = runner.batches(itertools.chain(*plan.values()), episodes, backend)
    total = len(policies) * sum(map(runner.size, work))
    shape = "{l_bar}{bar}| {n:.0f}/{total} episodes [{elapsed}<{remaining}]"
    with tqdm(
        total=total, desc="Evaluating", bar_format=shape, delay=2.0, leave=False, disable=None
    ) as bar:
        outcomes = runner.run(
            policies, backend, work, seed, lambda done: bar.update(min(done, total - bar.n))
        )
    names = _distinct_names([policy.path for policy in policies])
    scored = [
        results.Result(name, policy, plan, outcome)
        for name, policy, outcome in zip(names, policies, outcomes, strict=True)
    ]

    flags = {name: getattr(arguments, name) for name in ("policy", "ground", "episodes", "out")}
    flags |= {"parts": named, "backend": backend != "native" and backend, "seed": seed or None}
    verdict, kept = conclusion.conclude(scored, flags)
    values = results.as_values(scored, backend, episodes, seed)
    values = jsonable({**values, "verdict": verdict.values(), "keep": kept.name if kept else None})
    files = report.render(scored, verdict, backend, seed)
    folder.write({_JSON: json_text(values), _CSV: results.as_csv(scored), **files})
    folder.remove(set(report.PICTURES) - set(files))
    page = jsonable(folder.path / report.PAGE)
    text = f"{verdict.text()}\n\n{results.as_text(scored)}\n\nWrote {page}"
    return Report({**values, "report": page}, text)


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """Name each policy by its file, or by its folder if `train` named the file."""
    names = [
        (path.absolute().parent.name if path.stem == "policy" else path.stem) for path in paths
    ]
    return [
        f"{name[:40]} ({number})" if names.count(name) > 1 or len(name) > 40 else name
        for number, name in enumerate(names, 1)
    ]

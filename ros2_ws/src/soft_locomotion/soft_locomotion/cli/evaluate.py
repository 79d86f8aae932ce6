"""Score policies on the standard grid of grounds, or on more, and write a report."""

import argparse
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from soft_locomotion.cli.common import (
    Report,
    add_backend_flag,
    add_robot_flag,
    count_up_to,
    finite_number,
)
from soft_locomotion.errors import SoftLocomotionError

if TYPE_CHECKING:
    from soft_locomotion.ground.files import Ground
    from soft_locomotion.robot.description import Robot

EXAMPLE = """--out runs/grid
  soft-locomotion evaluate --policy runs/first/policy.onnx go1_soft --parts goals --episodes 200

parts:
  grid      rigid ground and 25 soft ones: the default, unless --ground is given
  slope     a 51% slope
  unseen    uneven, bouncy and slippery ground, a payload, a long delay, bad sensors
  stand     zero command: drift, and whether the feet stay down
  slow      commands of 0.1 m/s and 0.1 rad/s
  gait      foot lift, power and smoothness, with a gait diagram and torque traces
  calm      peak joint speed and swing height on a level floor
  soils     the soil presets
  sand      the sand presets
  climb     on, across and off mattresses of 15 to 35 cm, the sofa and a rigid box
  speed     the fastest forward speed that is held, on rigid ground, a mattress and sand
  shove     a shove of 2.5 m/s on a mattress
  motors    worn motors, and the same with one weak knee
  lifted    held in the air at zero command: how soon the legs are at rest
  terrain   the presets with bumps or blocks: getting on, crossing and getting off
  sweep-slope, sweep-delay, sweep-friction, sweep-payload, sweep-push
            one thing made harder until the policy stops working
  goals     all parts from grid to lifted;  sweeps: all five sweeps;  all: everything above
  get-up    alone, and for a policy that gets up (default: go1_get_up): from random falls, on
            rigid ground, a mattress and sand, or else on your --ground"""

_JSON, _CSV = "report.json", "cells.csv"
_NATIVE_EPISODES, _LATTICE_EPISODES, _OTHER_EPISODES = 1000, 32, 4
_MAX_EPISODES = 100_000
_MAX_POLICIES = 32
_GET_UP = "get-up"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add = parser.add_argument
    add_list = functools.partial(add, nargs="+", action="extend")
    add_list("--policy", metavar="F", help="files or shipped names to compare (default: go1_soft)")
    add_list("--parts", metavar="PART", help="what to run; see below")
    add_list("--ground", metavar="NAME|FILE", help="your own grounds; sweeps run on the first")
    add_robot_flag(parser)
    add_backend_flag(parser)
    text = "of the physics, 0.2 to 1 (default: 2.5 native, else 0.2); MuJoCo is far quicker at 1"
    add("--time-step", type=finite_number, metavar="MS", help=text)
    usual = f"{_NATIVE_EPISODES} native, {_LATTICE_EPISODES} on a lattice, else {_OTHER_EPISODES}"
    text = f"for each condition (default: {usual})"
    add("--episodes", type=count_up_to(_MAX_EPISODES), metavar="N", help=text)
    add("--out", type=Path, default="runs/evaluation", metavar="DIR", help="the report's folder")
    add("--seed", type=int, default=0, metavar="N", help="the random seed")


def run(arguments: argparse.Namespace) -> Report:
    """Check everything, run the episodes, and write the report."""
    from soft_locomotion.control.policy import Policy
    from soft_locomotion.evaluation import conclusion, parts, protocol, report, results, runner
    from soft_locomotion.ground.files import LatticeGround, load_ground
    from soft_locomotion.reports.data import json_text
    from soft_locomotion.reports.folder import OutputFolder
    from soft_locomotion.robot.files import load_robot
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
    if seed < 0:
        raise SoftLocomotionError("--seed should be 0 or more")
    if arguments.time_step is not None and not 0.2 <= arguments.time_step <= 1.0:
        raise SoftLocomotionError("--time-step should be from 0.2 to 1 ms")
    time_step = arguments.time_step and arguments.time_step / 1000.0
    if len(arguments.policy or ()) > _MAX_POLICIES:
        raise SoftLocomotionError(f"--policy takes at most {_MAX_POLICIES} policies")
    robot = load_robot(arguments.robot)
    named = [name for given in arguments.parts or () for name in given.split(",") if name]
    first = Policy(arguments.policy[0], task=None) if arguments.policy and not named else None
    if _GET_UP in named or (first and first.metadata.contract.task == "getting_up"):
        if len(set(named)) > 1 or len(arguments.policy or ()) > 1:
            raise SoftLocomotionError("getting up is judged for one policy, with no other part")
        return _judge_getting_up(arguments, robot, dict(grounds), episodes, time_step)
    policies = [Policy(name) for name in arguments.policy or [None]]
    delay = protocol.delays_of(robot)
    plan = parts.plan(named or ([] if grounds else ["grid"]), grounds, delay)
    conditions = list(itertools.chain(*plan.values()))
    shaped = [c.name for c in conditions if c.terrain and c.terrain.height.any()]
    if shaped and backend == "raisim":
        raise SoftLocomotionError(f"raisim takes no bumps or steps, which {shaped[0]} has")
    folder = OutputFolder(arguments.out, [report.PAGE, *report.PICTURES, _JSON, _CSV])

    work = runner.batches(conditions, episodes, backend)
    outcomes = runner.run(policies, robot, backend, work, seed, time_step)
    names = _distinct_names([policy.path for policy in policies])
    scored = [
        results.Result(name, policy, plan, outcome, delay)
        for name, policy, outcome in zip(names, policies, outcomes, strict=True)
    ]

    flags = {name: getattr(arguments, name) for name in ("policy", "ground", "episodes", "out")}
    flags |= {"parts": named, "backend": backend != "native" and backend, "seed": seed or None}
    flags |= {"time_step": arguments.time_step, "robot": robot.file and arguments.robot}
    verdict, kept = conclusion.conclude(scored, flags)
    values = results.as_values(scored, backend, episodes, seed)
    values |= {"time_step_s": time_step, "robot": robot.file, "delay_s": delay}
    values |= {"verdict": verdict.values(), "keep": kept.name if kept else None}
    files = report.render(scored, verdict, backend, seed, robot)
    folder.write({_JSON: json_text(values), _CSV: results.as_csv(scored), **files})
    folder.remove(set(report.PICTURES) - set(files))
    page = folder.path / report.PAGE
    text = f"{verdict.text()}\n\n{results.as_text(scored)}\n\nWrote {page}"
    return Report({**values, "report": page}, text)


def _judge_getting_up(
    arguments: argparse.Namespace,
    robot: "Robot",
    grounds: "dict[str, Ground]",
    tries: int,
    time_step: float | None,
) -> Report:
    from soft_locomotion.control.policy import Policy
    from soft_locomotion.evaluation import get_up_report, report, results
    from soft_locomotion.reports.data import json_text
    from soft_locomotion.reports.folder import OutputFolder

    policy = Policy(arguments.policy[0] if arguments.policy else "go1_get_up", task="getting_up")
    folder = OutputFolder(arguments.out, [report.PAGE, _JSON, _CSV])
    backend, seed = arguments.backend, arguments.seed
    rows = get_up_report.measure(policy, robot, backend, grounds, tries, seed, time_step)
    verdict = get_up_report.conclude(rows, policy)
    values = {
        "format_version": results.FORMAT_VERSION,
        "policy": policy.path,
        "sha256": policy.sha256,
        **{"backend": backend, "time_step_s": time_step, "seed": seed, "robot": robot.file},
        "getting_up": rows,
        "verdict": verdict.values(),
    }
    subtitle = f"{policy.path.name} on {robot.name}, {backend} simulator, seed {seed}"
    page = get_up_report.as_page(rows, verdict, subtitle)
    folder.write({_JSON: json_text(values), _CSV: get_up_report.as_csv(rows), report.PAGE: page})
    folder.remove(report.PICTURES)
    path = folder.path / report.PAGE
    text = f"{verdict.text()}\n\n{get_up_report.as_text(rows)}\n\nWrote {path}"
    return Report({**values, "report": path}, text)


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """Name each policy by its file, or by its folder if `train` named the file."""
    names = [p.absolute().parent.name if p.stem == "policy" else p.stem for p in paths]
    return [
        f"{name[:40]} ({number})" if names.count(name) > 1 or len(name) > 40 else name
        for number, name in enumerate(names, 1)
    ]

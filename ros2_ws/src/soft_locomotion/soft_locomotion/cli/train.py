"""Train a policy, write it to DIR/policy.onnx, and check it for the robot."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from soft_locomotion.cli.common import INTERRUPTED, Report, add_robot_flag, finite_number
from soft_locomotion.cli.policy import check_file
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.util.extras import needs_extra

if TYPE_CHECKING:
    from soft_training.run import Result

EXAMPLE = """--minutes 10 --out runs/first

The recipes are default, fast, paper and finetune. Your file changes one of them.
A run without --minutes repeats exactly from its seed, on the same machine and ranks.
With --ground, 60% of the episodes are on that ground. Its stiffness, damping and friction vary
by up to 1.4 times. mujoco and raisim train without the recipe's blocks and bumps.
The exit status is 0 even if the policy fails its check."""
_RANKS = "processes that share the work (default: one a core, with at least 1000 robots each)"
_OUT = "the folder for policy.onnx, checkpoint.pt and tensorboard/; a run is never overwritten"
_CONFIG = "a recipe's name or file (default: 'default'; with --from, 'finetune')"
_MINUTES = "the whole run's length; schedules stretch to fit (default: the recipe's iterations)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help=_OUT)
    add("--config", metavar="F", help=_CONFIG)
    add("--minutes", type=finite_number, metavar="M", help=_MINUTES)
    add("--from", dest="parent", metavar="POLICY", help="fine-tune a file, a run's DIR or go1_soft")
    add("--ground", metavar="NAME|FILE", help="put most episodes on this ground or ones like it")
    add_robot_flag(parser, "go1, or with --from that policy's")
    add("--plugin", metavar="FILE.py", help="run your file of reward terms and observations first")
    add("--backend", metavar="B", help="native (default), or the far slower mujoco or raisim")
    add("--device", default="cpu", help="where the networks run: cpu (default), cuda or cuda:N")
    add("--seed", type=int, metavar="N", help="random seed (default: 0); see below")
    add("--resume", action="store_true", help="continue the run in DIR, with its recipe and seed")
    add("--ranks", type=int, metavar="N", help=_RANKS)
    add(
        "--no-check",
        action="store_true",
        help="skip the tests at the end: 'policy check', and with --from the comparison",
    )


def run(arguments: argparse.Namespace) -> Report:
    """Train until done or interrupted."""
    with needs_extra("train"):
        from soft_training.ranks import group_from_environment
        from soft_training.request import Request
        from soft_training.run import train

    if arguments.ranks is None and not _is_plain_command():
        arguments.ranks = 1  # other ranks would lack what the caller has added to this process
    arguments.out = user_path(arguments.out)
    result = train(Request(**{f.name: getattr(arguments, f.name) for f in fields(Request)}))
    if not group_from_environment().is_leader:
        arguments.json = False  # only rank 0 prints a report
        return Report({}, "", 0 if result.finished else INTERRUPTED)
    values = {**vars(result), "check": None, "comparison": None}
    del values["parent"], values["focus"]
    spent = f"{result.samples / 1e6:.1f}M samples in {result.minutes:.1f} minutes"
    if warmup := result.iterations - result.actor_iterations:
        spent += f" ({warmup} of the {result.iterations} iterations trained only the critics)"
    if not result.finished:
        return Report(values, f"Stopped after {spent} and saved; --resume continues.", INTERRUPTED)
    trained = Report(values, f"Wrote {result.policy} after {spent}.")
    return _with_check(trained, result, arguments.no_check)


def _is_plain_command() -> bool:
    """Return whether this process is `soft-locomotion` itself, and no script that calls it."""
    module = getattr(sys.modules["__main__"].__spec__, "name", None)
    return module == "soft_locomotion.__main__" or Path(sys.argv[0]).name == "soft-locomotion"


def _with_comparison(trained: Report, result: "Result") -> Report:
    from soft_locomotion.control.policy import Policy
    from soft_training import comparison

    if result.parent is None or result.parent.metadata.contract.task != "walking":
        return trained
    changes = comparison.compare(result.parent, Policy(result.policy.absolute()), result.focus)
    values = {"better": comparison.is_better(changes), "conditions": list(map(vars, changes))}
    text = f"{trained.text}\n{comparison.describe(changes)}"
    return Report(trained.values | {"comparison": values}, text)


def _with_check(trained: Report, result: "Result", skip: bool) -> Report:
    """The run is saved by now, and has succeeded whatever the check finds."""
    from soft_locomotion.safety.policy_check import check_command

    policy, cause, status = trained.values["policy"], "--no-check", 0
    if not skip:
        print(f"Saved {policy}. Checking it for the robot; Ctrl-C skips that.")
        try:
            trained = _with_comparison(trained, result)
            check = check_file(policy.absolute())
            return Report(trained.values | {"check": check.values}, f"{trained.text}\n{check.text}")
        except SoftLocomotionError as error:
            cause = str(error)
        except KeyboardInterrupt:
            cause, status = "interrupted", INTERRUPTED
    later = f"Before it goes onto a robot, run:\n  {check_command(policy)}"
    return Report(trained.values, f"{trained.text}\nNot checked: {cause}. {later}", status)

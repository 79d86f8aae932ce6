"""Train a policy, write it to DIR/policy.onnx, and check it for the robot."""

import argparse
from pathlib import Path
from typing import Any

from soft_locomotion.cli.common import INTERRUPTED, Report, finite_number
from soft_locomotion.cli.policy import check_file
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.util.extras import needs_extra

EXAMPLE = "--minutes 10 --out runs/first"
_MOST_RANKS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="folder for policy, checkpoint, log")
    add(
        "--config",
        metavar="F",
        help="default, fast, paper, finetune, polish, refine, or a file of changes to one of them",
    )
    add(
        "--minutes",
        type=finite_number,
        metavar="M",
        help="length of the whole run (default: the recipe's iterations)",
    )
    add(
        "--from",
        dest="parent",
        metavar="POLICY",
        help="fine-tune a file, a run's folder, or go1_soft",
    )
    add("--ground", metavar="NAME|FILE", help="train mostly on this ground, and ones near it")
    add("--backend", metavar="B", help="the simulator (default: native, by far the fastest)")
    add("--device", default="cpu", help="for the networks: cpu (default), cuda or cuda:N")
    add("--seed", type=int, metavar="N", help="random seed (default: 0)")
    add("--resume", action="store_true", help="go on from the checkpoint in DIR")
    add("--ranks", type=int, default=1, metavar="N", help="processes on this machine (default: 1)")
    add("--no-check", action="store_true", help="do not end with 'policy check'")


def run(arguments: argparse.Namespace) -> Report:
    """Train until done or interrupted."""
    if arguments.ranks != 1:
        return _as_ranks(arguments)
    with needs_extra("train"):
        from soft_training.run import train
        from soft_training.team import team_of_environment

    out = user_path(arguments.out)
    result = train(
        out,
        arguments.config,
        arguments.minutes,
        arguments.seed,
        arguments.resume,
        parent=arguments.parent,
        ground=arguments.ground,
        backend=arguments.backend,
        device=arguments.device,
    )
    if not team_of_environment().leads:
        arguments.json = False  # rank 0 speaks for the run
        return Report({}, "", 0 if result.finished else INTERRUPTED)
    values: dict[str, Any] = {**vars(result), "policy": str(result.policy), "check": None}
    spent = f"{result.samples / 1e6:.1f}M samples in {result.minutes:.1f} minutes"
    if warmup := result.iterations - result.actor_iterations:
        spent += f" ({warmup} of the {result.iterations} iterations taught only the critics)"
    if not result.finished:
        return Report(values, f"Stopped after {spent} and saved; --resume goes on.", INTERRUPTED)
    return _with_check(Report(values, f"Wrote {result.policy} after {spent}."), arguments.no_check)


def _with_check(trained: Report, skip: bool) -> Report:
    """The run is saved by now, and has succeeded whatever the check finds."""
    from soft_locomotion.safety.policy_check import check_command

    policy, cause, status = Path(trained.values["policy"]), "--no-check", 0
    if not skip:
        print(f"Saved {policy}. Checking it for the robot; Ctrl-C skips that.")
        try:
            check = check_file(policy.absolute())
            return Report(trained.values | {"check": check.values}, f"{trained.text}\n{check.text}")
        except SoftLocomotionError as error:
            cause = str(error)
        except KeyboardInterrupt:
            cause, status = "interrupted", INTERRUPTED
    later = f"Before it goes onto a robot, run:\n  {check_command(policy)}"
    return Report(trained.values, f"{trained.text}\nNot checked: {cause}. {later}", status)


def _as_ranks(arguments: argparse.Namespace) -> Report:
    """Run this same command in several processes, of which rank 0 prints the report."""
    if not 1 <= arguments.ranks <= _MOST_RANKS:
        raise SoftLocomotionError(f"--ranks should be from 1 to {_MOST_RANKS}")
    with needs_extra("train"):
        from soft_training.local_ranks import run_ranks
        from soft_training.team import team_of_environment

    if team_of_environment().size > 1:
        raise SoftLocomotionError("torchrun has started the ranks already; leave out --ranks")
    flags = []
    for name, value in vars(arguments).items():
        if name not in ("run", "ranks") and value is not None and value is not False:
            flag = "--from" if name == "parent" else f"--{name.replace('_', '-')}"
            flags.append(flag if value is True else f"{flag}={value}")
    arguments.json = False
    return Report({}, "", run_ranks(arguments.ranks, ["train", *flags]))

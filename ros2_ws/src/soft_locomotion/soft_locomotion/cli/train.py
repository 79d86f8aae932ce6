"""Train a policy and write it to DIR/policy.onnx."""

import argparse
from pathlib import Path

from soft_locomotion.cli.common import INTERRUPTED, Report, finite_number
from soft_locomotion.extras import needs_extra
from soft_locomotion.paths import user_path

EXAMPLE = """--minutes 10 --out runs/first
  torchrun --standalone --nproc-per-node 8 -m soft_locomotion train --out runs/first"""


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


def run(arguments: argparse.Namespace) -> Report:
    """Train until done or interrupted."""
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
    values = {**vars(result), "policy": str(result.policy)}
    spent = f"{result.samples / 1e6:.1f}M samples in {result.minutes:.1f} minutes"
    if result.finished:
        return Report(values, f"Wrote {result.policy} after {spent}.")
    return Report(values, f"Stopped after {spent} and saved; --resume goes on.", INTERRUPTED)

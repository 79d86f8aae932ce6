"""Train a policy and write it to DIR/policy.onnx."""

import argparse
from pathlib import Path

from soft_locomotion.cli.common import INTERRUPTED, Report, finite_number
from soft_locomotion.extras import needs_extra

EXAMPLE = "--minutes 10 --out runs/first"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="folder for policy, checkpoint, log")
    add(
        "--config",
        metavar="F",
        help="default, paper, finetune, polish, or a file of changes to one of them",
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
    add("--seed", type=int, metavar="N", help="random seed (default: 0)")
    add("--resume", action="store_true", help="go on from the checkpoint in DIR")


def run(arguments: argparse.Namespace) -> Report:
    """Train until done or interrupted."""
    with needs_extra("train"):
        from soft_training.run import train

    out = arguments.out.expanduser()
    result = train(
        out,
        arguments.config,
        arguments.minutes,
        arguments.seed,
        arguments.resume,
        parent=arguments.parent,
        ground=arguments.ground,
        backend=arguments.backend,
    )
    values = {**vars(result), "policy": str(result.policy)}
    spent = f"{result.samples / 1e6:.1f}M samples in {result.minutes:.1f} minutes"
    if result.finished:
        return Report(values, f"Wrote {result.policy} after {spent}.")
    return Report(values, f"Stopped after {spent} and saved; --resume goes on.", INTERRUPTED)

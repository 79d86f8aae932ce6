"""Compare the samples a second of default training with those of another checkout.

Each checkout runs its own default recipe in a process of its own. The two take turns, iteration by
iteration, so that a change in the computer's speed meets both alike. The agents are new, and the
grounds are those of a run's start and of its end.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

STAGES = {"start": 0.0, "end": 0.99}  # the share of a run that is over
SOURCES = ("ros2_ws/src/soft_locomotion", "training")


def serve(done: float, threads: int) -> None:
    """For each line of input, train for one iteration and print its samples a second."""
    import torch

    from soft_training.recipe import load_recipe
    from soft_training.trainer import Progress, Trainer

    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    trainer = Trainer(load_recipe("default"), Progress(0, 1.0, seconds=60.0 * done))
    for _ in sys.stdin:
        began, samples = time.perf_counter(), trainer.samples
        trainer.iterate()
        print((trainer.samples - samples) / (time.perf_counter() - began), flush=True)


def start(checkout: Path, done: float, threads: int) -> subprocess.Popen[str]:
    """Return a process that serves with that checkout's code."""
    paths = (str(checkout.resolve() / folder) for folder in SOURCES)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    code = f"import runpy; runpy.run_path({__file__!r})['serve']({done}, {threads})"
    pipe, command = subprocess.PIPE, [sys.executable, "-c", code]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)


def next_rate(process: subprocess.Popen[str]) -> float:
    """Return the samples a second of its next iteration."""
    assert process.stdin is not None
    assert process.stdout is not None
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline() or sys.exit("a checkout failed to train"))


def main() -> None:
    """Print both rates, and their ratio."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the folder of the other checkout")
    parser.add_argument("--iterations", type=int, default=20, help="of each checkout and stage")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    if not all((arguments.other / folder).is_dir() for folder in SOURCES):
        parser.error(f"{arguments.other} is not a checkout of this project")
    if arguments.iterations < 2 or arguments.threads < 1:
        parser.error("this needs at least two iterations and one thread")
    for stage, done in STAGES.items():
        with (
            start(Path(__file__).resolve().parents[1], done, arguments.threads) as this,
            start(arguments.other, done, arguments.threads) as other,
        ):
            # The first iteration may compile.
            _, *rates = [
                (next_rate(this), next_rate(other)) for _ in range(1 + arguments.iterations)
            ]
        ours, theirs = map(statistics.median, zip(*rates, strict=True))
        low, median, high = statistics.quantiles(own / its for own, its in rates)
        print(
            f"At a run's {stage}: {ours:,.0f} samples a second here, {theirs:,.0f} there; "
            f"ratio {median:.2f} (quartiles {low:.2f} to {high:.2f})"
        )


if __name__ == "__main__":
    main()

"""Whether evolution beats random search, triples its first generation, and survives a finer step.

By default each of five seeds gets ten minutes of evolution on two cores. The hill climber and
random search then have tried as many robots, on top of that time, so it takes about two hours.
Run it again with the same --out to go on after Ctrl-C. It exits with 1 if a seed misses a goal.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from soft_locomotion.cli.common import INTERRUPTED
from soft_locomotion.reports.folder import OutputFolder
from soft_training.evolution import run
from soft_training.evolution.search import EVOLUTION

SEEDS, MINUTES, THREADS = 5, 10.0, 2


def one_seed(seed: int, arguments: argparse.Namespace) -> dict[str, Any]:
    """Run or finish that seed, and return its results."""
    out = arguments.out / f"seed_{seed}"
    contest = run.open_contest(out, {"seed": seed}, (out / run.CHECKPOINT).exists(), THREADS)

    def progress() -> float:
        if arguments.generations:
            return contest.generations / arguments.generations
        return contest.searches[EVOLUTION].seconds / 60.0 / arguments.minutes

    if not run.evolve(contest, OutputFolder(out, run.FILES), progress):
        sys.exit(INTERRUPTED)
    return run.summary(contest)


def main() -> int:
    """Print a line for each seed, and how many met each goal."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=SEEDS, help="how many")
    parser.add_argument("--minutes", type=float, default=MINUTES, help="of evolution for each")
    parser.add_argument("--generations", type=int, help="instead of minutes")
    parser.add_argument("--out", type=Path, default=Path("runs/evolution_benchmark"))
    arguments = parser.parse_args()
    if arguments.seeds < 1 or not arguments.minutes > 0.0:
        parser.error("--seeds and --minutes should be above 0")

    results = []
    for seed in range(arguments.seeds):
        results.append(found := one_seed(seed, arguments))
        print(
            "seed {seed}: {evaluations} robots each, {evolution_seconds:.0f} s of evolution. First "
            "generation {first_generation_m:.2f} m, evolution {evolution_m:.2f}, hill climber "
            "{hill_climber_m:.2f}, random search {random_search_m:.2f}. The champion at a full, a "
            "half and a quarter step: {full_step_m:.2f}, {half_step_m:.2f}, "
            "{quarter_step_m:.2f}".format(**found),
            flush=True,
        )
    goals = {
        "beats random search": lambda r: r["evolution_m"] > r["random_search_m"],
        "three times the first generation": lambda r: (
            r["evolution_m"] >= 3 * r["first_generation_m"]
        ),
        "keeps 80% at half the step": lambda r: r["half_step_m"] >= 0.8 * r["full_step_m"],
        # Selection has seen half the step, but never this one.
        "keeps 80% at a quarter": lambda r: r["quarter_step_m"] >= 0.8 * r["full_step_m"],
    }
    met = {name: sum(map(goal, results)) for name, goal in goals.items()}
    for name, count in met.items():
        print(f"{name}: {count} of {len(results)} seeds")
    if len(results) < SEEDS or min(r["evolution_seconds"] for r in results) < 60.0 * MINUTES:
        print("This was shorter than the full protocol.")
    return int(min(met.values()) < len(results))


if __name__ == "__main__":
    sys.exit(main())

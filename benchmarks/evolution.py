"""Whether evolution beats random search, triples its first generation, and survives a finer step.

By default each of five seeds gets ten minutes of evolution on two cores. The hill climber and
random search then have tried as many robots, on top of that time, so it takes about two hours.
With --shared the minutes count all three methods, as those of `soft-locomotion evolve` do.
Run it again with the same --out to go on after Ctrl-C, or without --shared to lengthen such a run.
It exits with 1 if a seed misses a goal.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from soft_locomotion.cli.common import INTERRUPTED
from soft_locomotion.errors import BAD_INPUT, SoftLocomotionError
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.studies.soft_robots.evolution import run
from soft_locomotion.studies.soft_robots.evolution.search import EVOLUTION

SEEDS, MINUTES, THREADS = 5, 10.0, 2


def one_seed(seed: int, arguments: argparse.Namespace) -> dict[str, Any]:
    """Run or finish that seed, and return its results."""
    out = arguments.out / f"seed_{seed}"
    given = {"seed": seed} | ({} if arguments.ceiling is None else {"ceiling": arguments.ceiling})
    experiment = run.open_experiment(out, given, (out / run.CHECKPOINT).exists(), THREADS)

    def progress() -> float:
        if arguments.generations:
            return experiment.generations / arguments.generations
        seconds = experiment.seconds if arguments.shared else experiment.searches[EVOLUTION].seconds
        return seconds / 60.0 / arguments.minutes

    if not run.evolve(experiment, OutputFolder(out, run.FILES), progress):
        sys.exit(INTERRUPTED)
    return run.summary(experiment)


def main() -> int:
    """Print a line for each seed, and how many met each goal."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=SEEDS, help="how many")
    parser.add_argument("--minutes", type=float, default=MINUTES, help="of evolution for each")
    length = parser.add_mutually_exclusive_group().add_argument
    length("--shared", action="store_true", help="count the minutes of all three methods")
    length("--generations", type=int, help="instead of minutes")
    parser.add_argument("--ceiling", type=float, help="m, as for `evolve`")
    parser.add_argument("--out", type=Path, default=Path("runs/evolution_benchmark"))
    arguments = parser.parse_args()
    counts = (arguments.seeds, arguments.minutes, arguments.generations)
    if not all(count is None or count > 0 for count in counts):
        parser.error("--seeds, --minutes and --generations should be above 0")
    counted = "shared by the three methods" if arguments.shared else "of evolution alone"
    asked = f"{arguments.minutes:g} minutes {counted}"
    if arguments.generations:
        asked = f"{arguments.generations} generations"
    print(f"Each seed gets {asked}, with {THREADS} threads.", flush=True)

    results = []
    for seed in range(arguments.seeds):
        results.append(found := one_seed(seed, arguments))
        print(
            "seed {seed}: {evaluations} robots each, {evolution_seconds:.0f} s of evolution in "
            "{total_seconds:.0f} s. First generation {first_generation_m:.2f} m, evolution "
            "{evolution_m:.2f}, hill climber {hill_climber_m:.2f}, random search "
            "{random_search_m:.2f}. The champion at a full, a half and a quarter step: "
            "{full_step_m:.2f}, {half_step_m:.2f}, {quarter_step_m:.2f}. Its centre rises "
            "to {champion_height_m:.2f} m.".format(**found),
            flush=True,
        )
    goals = {
        "beats random search": lambda r: r["evolution_m"] > r["random_search_m"],
        "three times the first generation": lambda r: (
            r["evolution_m"] >= 3 * r["first_generation_m"]
        ),
        "keeps 80% at half the step": lambda r: r["half_step_m"] >= 0.8 * r["full_step_m"],
        # Selection has seen a half and a third of the step, but never this one.
        "keeps 80% at a quarter": lambda r: r["quarter_step_m"] >= 0.8 * r["full_step_m"],
    }
    met = {name: sum(map(goal, results)) for name, goal in goals.items()}
    for name, count in met.items():
        print(f"{name}: {count} of {len(results)} seeds")
    ahead = sum(r["evolution_m"] > r["hill_climber_m"] for r in results)
    print(f"beats the hill climber, which is not a goal: {ahead} of {len(results)} seeds")
    if len(results) < SEEDS or min(r["evolution_seconds"] for r in results) < 60.0 * MINUTES:
        print(f"This was less than {SEEDS} seeds with {MINUTES:g} minutes of evolution alone.")
    return int(min(met.values()) < len(results))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SoftLocomotionError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)

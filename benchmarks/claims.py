"""The paper's three claims, each tested by leaving one thing out, at equal budget over three seeds.

Finished runs in the folder are kept and unfinished ones resumed, so this can be stopped at will.
"""

import argparse
import copy
import itertools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from soft_training.recipe import load_recipe

SEEDS = (0, 1, 2)
SHORT_LAGS = (0.01, 0.02, 0.03, 0.04)
COMMAND = [sys.executable, "-m", "soft_locomotion"]


def recipes() -> dict[str, dict[str, Any]]:
    """Return the whole recipe, and the same with each of the three things left out."""
    full = load_recipe(Path(__file__).with_suffix(".yaml")).model_dump(mode="json")
    rigid, no_history, no_delay = (copy.deepcopy(full) for _ in range(3))
    rigid["ground"]["soft_share"] = [[0, 0.0]]
    for term in no_history["control"]["observation"]:
        if term["signal"] != "joint_target":  # the last two targets are in the paper's baseline
            term["lags"] = [lag for lag in term["lags"] if lag not in SHORT_LAGS]
    no_delay["robot"]["delay"] = [0.0, 0.0]
    return {"full": full, "rigid": rigid, "no_history": no_history, "no_delay": no_delay}


def train(recipe: Path, seed: int) -> str:
    """Train on one thread, and return the policy's path."""
    out = recipe.with_name(f"{recipe.stem}_{seed}")
    arguments = ["--config", str(recipe), "--seed", str(seed), "--out", str(out), "--no-check"]
    arguments += ["--resume"] * (out / "checkpoint.pt").exists()
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    subprocess.run([*COMMAND, "train", *arguments], env=environment, check=True, stdout=sys.stderr)
    return str(out / "policy.onnx")


def evaluate(policies: list[str], episodes: int, out: Path) -> list[dict[str, Any]]:
    """Return each policy's results, on the same episodes."""
    arguments = ["--parts", "grid", "slope", "sweep-delay", "--episodes", str(episodes)]
    command = [*COMMAND, "evaluate", "--json", "--out", str(out), *arguments, "--policy", *policies]
    first = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return [first, *first["compared"]]


def columns(result: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """Return the cells that make up each column of the table."""
    delays = {cell["delay_ms"]: cell for cell in result["sweeps"]["delay"]["cells"]}
    return {
        "Rigid": [result["rigid"]],
        "Grid": result["grid"],
        "1,000 N/m": [cell for cell in result["grid"] if cell["k_min"] == 1000],
        "51% slope": result["slope"],
        **{f"{ms} ms": [delays[ms]] for ms in (0, 30, 50)},
    }


def summary(seeds: list[list[dict[str, Any]]]) -> str:
    """Return the mean error, its deviation over the seeds, and the share of falls."""
    errors = [[c["tracking_error"] for c in cells if c["falls"] < c["episodes"]] for cells in seeds]
    means, cells = [np.mean(own) for own in errors if own], list(itertools.chain(*seeds))
    falls = sum(cell["falls"] for cell in cells) / sum(cell["episodes"] for cell in cells)
    error = f"{np.mean(means):.3f} ({np.std(means, ddof=1):.3f})" if len(means) > 1 else "-"
    return error + (f", {falls:.1%}" if falls else "")


def main() -> None:
    """Train the twelve policies, score them, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/claims"))
    parser.add_argument("--episodes", type=int, default=100, help="a cell, for each policy")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    files = []
    for name, recipe in recipes().items():
        files.append(arguments.out / f"{name}.yaml")
        files[-1].write_text(yaml.safe_dump({"format_version": 1, **recipe}))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        policies = list(pool.map(lambda run: train(*run), itertools.product(files, SEEDS)))
    results = list(map(columns, evaluate(policies, arguments.episodes, arguments.out / "report")))
    print("|", " | ".join(["Training", *results[0]]), "|")
    for index, file in enumerate(files):
        seeds = results[index * len(SEEDS) : (index + 1) * len(SEEDS)]
        cells = (summary([seed[name] for seed in seeds]) for name in seeds[0])
        print("|", " | ".join([file.stem, *cells]), "|")


if __name__ == "__main__":
    main()

"""The paper's three claims, each tested by leaving one thing out of the default recipe.

All twelve runs take over two hours on two cores. Finished runs in the folder are kept and
unfinished ones resumed, so this can be stopped at will.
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

VARIANTS = ("rigid", "no_history", "no_delay")
PARTS = ("grid", "slope", "sweep-delay", "sand", "climb", "shove", "motors")
SHORT_LAGS = (0.01, 0.02, 0.03, 0.04)
COMMAND = [sys.executable, "-m", "soft_locomotion"]


def recipes() -> dict[str, dict[str, Any]]:
    """Return the whole recipe, and the same with each of the three things left out."""
    full = load_recipe("default").model_dump(mode="json")
    rigid, no_history, no_delay = (copy.deepcopy(full) for _ in range(3))
    rigid["ground"] |= {"soft_share": [[0, 0.0]], "soil_share": 0.0, "terrain_share": [[0, 0.0]]}
    rigid["climbing"]["soft_share"] = 0.0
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
    arguments = ["--parts", *PARTS, "--episodes", str(episodes)]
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
        "Sand": result["sand"],
        "Shoved": result["shove"],
        "Worn motors": result["motors"],
        "51% slope": result["slope"],
        **{f"{ms} ms": [delays[ms]] for ms in (30, 50)},
        **{
            f"Crosses {cm} cm": [c for c in result["climb"] if c.get("thickness_m") == cm / 100]
            for cm in (25, 30)
        },
    }


def figure(cells: list[dict[str, Any]]) -> str:
    """Return the share of robots that crossed, or else the mean error and the share of falls."""
    episodes, falls = (sum(cell[key] for cell in cells) for key in ("episodes", "falls"))
    if "crossed" in cells[0]:
        return f"{sum(cell['crossed'] for cell in cells) / episodes:.0%}"
    errors = [cell["tracking_error"] for cell in cells if cell["falls"] < cell["episodes"]]
    error = f"{np.mean(errors):.3f}" if errors else "-"
    return error + (f" ({falls / episodes:.1%})" if falls else "")


def main() -> None:
    """Train the policies, score them, and print a row for each."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/claims"))
    parser.add_argument("--episodes", type=int, default=100, help="a cell, for each policy")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    files = [arguments.out / f"{name}.yaml" for name in ("full", *arguments.variants)]
    for file in files:
        file.write_text(yaml.safe_dump({"format_version": 1, **recipes()[file.stem]}))
    runs = list(itertools.product(files, arguments.seeds))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        policies = list(pool.map(lambda run: train(*run), runs))
    results = list(map(columns, evaluate(policies, arguments.episodes, arguments.out / "report")))
    print("|", " | ".join(["Training", "Seed", *results[0]]), "|")
    for (file, seed), result in zip(runs, results, strict=True):
        print("|", " | ".join([file.stem, str(seed), *map(figure, result.values())]), "|")


if __name__ == "__main__":
    main()

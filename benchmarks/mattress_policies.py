"""How policies do on the lattice mattress, and on the point law that is fitted to it.

It runs the commands that a user would: `ground press`, `ground fit`, and `evaluate` on both grounds
with the same episodes. The folder keeps the tables, the fitted ground and the report.
"""

import argparse
import sys
from pathlib import Path

from soft_locomotion.cli.main import main as command
from soft_locomotion.ground.files import load_ground
from soft_locomotion.lattice.press import DROP_MASS

LATTICE = "mattress_lattice"


def main() -> int:
    """Print what each command prints."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", nargs="+", default=["go1_soft", "go1_rigid"], metavar="F")
    parser.add_argument("--episodes", type=int, default=48, help="for each policy and ground")
    parser.add_argument("--out", type=Path, default=Path("runs/mattress_policies"))
    arguments = parser.parse_args()
    out, fitted = arguments.out, arguments.out / "fitted.yaml"
    drop = ["--drop", out / "drop.csv", "--drop-mass", DROP_MASS]
    friction = ["--friction", load_ground(LATTICE).mu_k]
    compared = ["--policy", *arguments.policy, "--ground", LATTICE, fitted]
    for words in (
        ["ground", "press", LATTICE, "--out", out],
        ["ground", "fit", out / "loads.csv", *drop, *friction, "--out", fitted],
        ["evaluate", *compared, "--episodes", arguments.episodes, "--out", out],
    ):
        if status := command([str(word) for word in words]):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())

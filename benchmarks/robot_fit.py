"""How well `robot fit` finds robots that are hidden in MuJoCo, with motors of their own.

Each hangs on a rope for `identify` and then walks, with 2 kg on its back. Those of the odd seeds
have a knee at 70%. The last column is the native engine's error on jumps of the targets, before
the fit over after it.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from soft_locomotion.bags.analysis.roles import Choices
from soft_locomotion.bags.pages.fit_report import write_fit
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.files import load_robot

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import hidden_robot  # type: ignore[import-not-found]


def main() -> None:
    """Print a line for each seed, and fail if one misses a goal."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(2, 6))
    parser.add_argument("--only", choices=["hang", "walk"], help="fit to one of the two bags")
    arguments, failed = parser.parse_args(), False
    print("seed, worst errors (shares, s, kg), intervals that hold, outliers, CPU s, error ratio")
    for seed in arguments.seeds:
        hidden = hidden_robot.Hidden.draw(seed, tired=0.7 * (seed % 2))
        with tempfile.TemporaryDirectory() as folder:
            kinds = [arguments.only] if arguments.only else ["hang", "walk"]
            bags = [hidden_robot.write_bag(Path(folder, k), getattr(hidden, k)()) for k in kinds]
            began, out = time.process_time(), Path(folder, "robot.yaml")
            fit, _ = write_fit(bags, [], go1(), out, Choices(), None)
            seconds, robot = time.process_time() - began, load_robot(out)
        jumps = hidden.hang(hidden_robot.steps, 4.0, held=True)
        before, after = (
            hidden_robot.engine_error(r, fit["delay_s"], jumps) for r in (go1(), robot)
        )
        errors, inside = (
            hidden_robot.misses(hidden, fit),
            hidden_robot.within_intervals(hidden, fit),
        )
        named = [each["joint"] for each in fit["outliers"]]
        worst = ", ".join(f"{name} {error:.2g}" for name, error in errors.items())
        held = f"{sum(inside)} of {len(inside)}"
        print(f"{seed}: {worst}; {held}; {named}; {seconds:.0f}; {before / after:.1f}")
        failed |= any(errors[name] > goal for name, goal in hidden_robot.GOALS.items())
        failed |= named != ["FR_calf_joint"] * (seed % 2) or before < 3 * after
    sys.exit(int(failed and not arguments.only))


if __name__ == "__main__":
    main()

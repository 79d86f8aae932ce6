"""Our policy beside three public ones, in MuJoCo, each at its own gains and rate.

Give the paths of the public files, which docs/benchmarks.md names. A peer without a path is left
out. All policies meet the same episodes, with the whole body colliding.
"""

import argparse
import math
import sys
from collections.abc import Callable
from pathlib import Path

from soft_locomotion import SoftLocomotionError
from soft_locomotion.cli.common import count_up_to
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation import climbing, parts, runner
from soft_locomotion.evaluation.conditions import Condition, Share
from soft_locomotion.evaluation.episodes import Episodes
from soft_locomotion.evaluation.results import error_text
from soft_locomotion.evaluation.statistics import Cell, summarise_cell
from soft_locomotion.importing.convert import Foreign
from soft_locomotion.robot.description import go1

TIME_STEP = 0.001  # s; it costs a fraction of the usual 0.2 ms, and moves an error by about 0.001
# By flag: the column's title, and the file's layout.
PEERS = {
    "playground": ("Playground", "playground"),
    "himloco": ("HIMLoco", "himloco"),
    "cts": ("CTS (for a Go2)", "go2_rl_gym"),
}


def error(cell: Cell) -> str:
    """Return the tracking error of the robots that stayed up, and how many did not."""
    some_fell = 0 < cell.falls < cell.episodes
    return (
        error_text(cell, "\N{PLUS-MINUS SIGN}")
        + f" ({cell.falls} of {cell.episodes} fell)" * some_fell
    )


def crossed(cell: Cell) -> str:
    """Return how many robots got on, across and off."""
    return f"{cell.crossed} of {cell.episodes}"


def stayed_up(cell: Cell) -> str:
    """Return how many robots did not fall."""
    return f"{cell.episodes - cell.falls} of {cell.episodes}"


def power(cell: Cell) -> str:
    """Return the mean power of the robots that stayed up."""
    return "all fell" if cell.falls == cell.episodes else f"{cell.mean_power_w:.0f}"


def rows() -> dict[str, tuple[list[Condition], Callable[[Cell], str]]]:
    """Return each row's conditions and figure, by title."""
    plan = parts.plan(["grid", "slope", "sand", "shove"])
    rigid, *grid = plan["grid"]
    return {
        "Error on rigid ground": ([rigid], error),
        "Error on the standard grid": (grid, error),
        "Error on a 51% slope": (plan["slope"], error),
        **{f"Error on `{sand.name}`": ([sand], error) for sand in plan["sand"]},
        **{
            f"Cross a {cm} cm mattress": (climbing.over_mattresses(cm), crossed)
            for cm in (10, 15, 20, 25, 30)
        },
        "Cross a rigid box of 20 cm": ([climbing.over_box()], crossed),
        "Stay up after a shove": (plan["shove"], stayed_up),
        "Power on the grid, W": (grid, power),
    }


def table(policies: dict[str, Policy], backend: str, episodes: int) -> str:
    """Return the table as Markdown. A row's `episodes` are spread evenly over its conditions."""
    wanted, shares = rows(), {}
    for conditions, _ in wanted.values():
        each = math.ceil(episodes / len(conditions))
        shares |= {c: Share(c, number * each, each) for number, c in enumerate(conditions)}
    work = runner.packed(shares.values(), backend)
    time_step = TIME_STEP if backend == "mujoco" else None
    columns = runner.run(list(policies.values()), go1(), backend, work, time_step=time_step)
    lines = [["", *policies], ["---"] * (1 + len(policies))]
    for title, (conditions, figure) in wanted.items():
        joined = (Episodes.joined([own[c].episodes for c in conditions]) for own in columns)
        lines.append([title, *(figure(summarise_cell(conditions[0], own)) for own in joined)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    """Import the peers, run every policy, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    text = "our files or shipped names; give none to run only peers (default: go1_soft)"
    parser.add_argument("--policy", nargs="*", default=["go1_soft"], metavar="F", help=text)
    parser.add_argument("--playground", type=Path, metavar="F", help="go1_policy.onnx")
    parser.add_argument("--himloco", type=Path, metavar="F", help="himloco.onnx")
    text = "go2_cts_150k.pt; this is TorchScript, so loading it runs its code"
    parser.add_argument("--cts", type=Path, metavar="F", help=text)
    parser.add_argument("--episodes", type=count_up_to(10_000), default=36, help="for each row")
    text = "the simulator; native is far quicker (default: mujoco)"
    parser.add_argument("--backend", choices=["mujoco", "native"], default="mujoco", help=text)
    arguments = parser.parse_args()
    try:
        policies = {name: Policy(name) for name in arguments.policy}
        for flag, (title, layout) in PEERS.items():
            if path := getattr(arguments, flag):
                foreign = Foreign.load(path, layout, trust_torchscript=flag == "cts")
                policies[title] = foreign.policy()
        if not policies:
            parser.error("name at least one policy")
        print(table(policies, arguments.backend, arguments.episodes))
    except SoftLocomotionError as problem:
        sys.exit(f"error: {problem}")


if __name__ == "__main__":
    main()

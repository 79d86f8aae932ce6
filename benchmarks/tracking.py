"""A policy's tracking error and falls on rigid ground and every cell of the standard grid."""

import argparse

from soft_locomotion import Controller
from soft_locomotion.evaluation import protocol
from soft_locomotion.sim.native.simulator import NativeSimulator


def main() -> None:
    """Print one line a ground, and a last one for a steep slope."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", help="default: the shipped one")
    parser.add_argument("--episodes", type=int, default=1000, help="a cell")
    arguments = parser.parse_args()
    controller = Controller.load(arguments.policy)
    simulator = NativeSimulator(arguments.episodes, controller.period)
    cells = {name: (law, 0.0) for name, law in protocol.standard_grid().items()}
    cells["51% slope, 3000, 100"] = (protocol.grid_law(3000.0, 100.0), 0.51)
    for seed, (name, (law, slope)) in enumerate(cells.items()):
        result = protocol.run_cell(controller, simulator, law, slope, seed)
        error = "none" if result.tracking_error is None else f"{result.tracking_error:.4f}"
        print(f"{name:26} error {error}  falls {result.falls} of {result.episodes}", flush=True)
    print(f"The paper, on rigid ground: {protocol.PAPER_TRACKING_ERROR}")


if __name__ == "__main__":
    main()

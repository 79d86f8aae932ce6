"""Run the same episodes in two backends, and compare their tracking errors and their cost."""

import argparse
import time

import numpy as np

from soft_locomotion import Controller
from soft_locomotion.evaluation import protocol
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.mixed_law import MixedLaw
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start

GROUNDS = {
    "rigid": (load_ground("rigid").contact_law(), 0.0),
    "k_min 1000, c_down 20": (protocol.grid_law(1000.0, 20.0), 0.0),
    "k_min 1000, c_down 400": (protocol.grid_law(1000.0, 400.0), 0.0),
    "k_min 5000, c_down 100": (protocol.grid_law(5000.0, 100.0), 0.0),
    "k_min 20000, c_down 20": (protocol.grid_law(20000.0, 20.0), 0.0),
    "51% slope": (protocol.grid_law(3000.0, 100.0), 0.51),
    "soil_concrete": (load_ground("soil_concrete").contact_law(), 0.0),
    "soil_peat": (load_ground("soil_peat").contact_law(), 0.0),
}


def main() -> None:
    """Print a table for each backend."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", default=["native", "mujoco"])
    parser.add_argument("--episodes", type=int, default=12, help="on each ground")
    parser.add_argument("--policy")
    arguments = parser.parse_args()
    each, random = arguments.episodes, np.random.default_rng(0)
    laws, slopes = zip(*GROUNDS.values(), strict=True)
    law = MixedLaw(laws, np.repeat(range(len(laws)), each))
    delays, headings, commands = (
        np.concatenate([random.uniform(*bounds, shape)] * len(GROUNDS))
        for bounds, shape in ((protocol.DELAY, each), ((-np.pi, np.pi), each), ((-1, 1), (each, 3)))
    )
    scene, controller = (
        Scene(law, np.repeat(slopes, each), delays),
        Controller.load(arguments.policy),
    )
    for backend in arguments.backends:
        simulator = make_simulator(backend, len(delays), controller.period)
        simulator.place(scene, Start.resting(controller.stand_pose))
        simulator.read()  # the native engine compiles here, off the clock
        began = time.process_time()
        scores = protocol.run_episodes(controller, simulator, scene, commands, headings)
        print(f"{backend}: {(time.process_time() - began) / len(delays):.4f} core-s an episode")
        errors, fell = scores.tracking_error.reshape(-1, each), scores.fell.reshape(-1, each)
        for name, error, down in zip(GROUNDS, errors, fell, strict=True):
            mean = np.nan if down.all() else error[~down].mean()
            print(f"  {name:24} tracking error {mean:.3f}, {down.sum()} of {each} fell")


if __name__ == "__main__":
    main()

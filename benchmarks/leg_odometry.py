"""How far the velocity that imported policies are given is from the simulator's truth.

Each policy walks on its own estimate, in MuJoCo, with the noisy sensors of `policy check` and 15 ms
of delay. The estimator's constants were fitted in the native engine, with other commands.
"""

import argparse

import numpy as np

from soft_locomotion.acceptance.trials import SENSORS
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.episodes import SimulatedController
from soft_locomotion.evaluation.metrics import has_fallen
from soft_locomotion.evaluation.protocol import EPISODE, LEAD_IN, episode_steps
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.sim.sensor_errors import Sensors


def measure(policy: Policy, ground: str, backend: str, count: int) -> str:
    """Return the RMS errors of the robots that stayed up, as a table's cell."""
    random = np.random.default_rng(1)
    controller = SimulatedController(policy, go1(), count, Sensors(SENSORS, random, count))
    simulator = make_simulator(backend, count, controller.period, robot=go1())
    simulator.place(Scene.on(load_ground(ground), 0.0, 0.015), Start.resting(controller.stand_pose))
    *_, seen = episode_steps(controller, simulator, np.zeros(3), LEAD_IN)
    errors, fell = [], np.zeros(count, bool)
    for later in episode_steps(controller, simulator, random.uniform(-1, 1, (count, 3)), EPISODE):
        errors.append(controller.estimated_velocity - seen.linear_velocity)
        fell, seen = fell | has_fallen(later), later
    x, y, z = np.square(errors)[:, ~fell].mean(axis=(0, 1))
    return f"{np.sqrt(x + y):.2f} level, {np.sqrt(z):.2f} vertical, {fell.sum()} fell"


def main() -> None:
    """Print a line for each policy and ground, in m/s."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="+", metavar="FILE", help="imported policies")
    parser.add_argument("--ground", nargs="+", default=["rigid", "mattress", "sand"])
    parser.add_argument("--backend", default="mujoco")
    parser.add_argument("--episodes", type=int, default=8)
    arguments = parser.parse_args()
    for name in arguments.policies:
        for ground in arguments.ground:
            cell = measure(Policy(name), ground, arguments.backend, arguments.episodes)
            print(f"{name} on {ground}: {cell}", flush=True)


if __name__ == "__main__":
    main()

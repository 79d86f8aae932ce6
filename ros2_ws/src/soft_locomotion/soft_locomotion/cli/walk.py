"""Walk one simulated robot at one command, without ROS, and score it."""

import argparse
import sys

import numpy as np
from tqdm import tqdm

from soft_locomotion.cli.common import Report, finite_number
from soft_locomotion.control.controller import Controller
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation import protocol
from soft_locomotion.evaluation.metrics import summarise
from soft_locomotion.ground.files import load_ground
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene

EXAMPLE = "--ground foam --slope 20 --velocity 0.6 0 0.3"
_MAX_SECONDS = 86400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add, number = parser.add_argument, finite_number
    add("--ground", default="mattress", metavar="NAME|FILE", help="default: %(default)s")
    add("--slope", type=number, default=0.0, metavar="PERCENT", help="uphill ahead (default: 0)")
    add("--backend", default="native", metavar="B", help="the simulator (default: %(default)s)")
    add("--policy", metavar="F", help="a policy file (default: the shipped one)")
    add(
        "--velocity",
        type=number,
        nargs=3,
        default=[0.5, 0.0, 0.0],
        metavar=("VX", "VY", "WZ"),
        help="m/s forward, m/s left, rad/s left (default: 0.5 0 0)",
    )
    add(
        "--seconds",
        type=number,
        default=protocol.EPISODE,
        metavar="S",
        help="time at that command, after a second of standing (default: %(default)g)",
    )


def run(arguments: argparse.Namespace) -> Report:
    """Run one episode of the tracking protocol, at the middle of its range of delays."""
    if not 0.0 < arguments.seconds <= _MAX_SECONDS:
        raise SoftLocomotionError(f"--seconds should be above 0 and at most {_MAX_SECONDS}")
    ground = load_ground(arguments.ground)
    scene = Scene.on(ground, arguments.slope / 100.0, sum(protocol.DELAY) / 2)
    controller = Controller.load(arguments.policy)
    command = controller.clamp_velocity(arguments.velocity)
    if not np.array_equal(command, arguments.velocity):
        print(f"Clamped the command to the policy's range: {command.tolist()}", file=sys.stderr)
    simulator = make_simulator(arguments.backend, 1, controller.period)
    steps = round(arguments.seconds / controller.period)
    with tqdm(total=steps, desc="Walking", unit="step", delay=2.0, leave=False) as bar:
        scores = protocol.run_episodes(
            controller, simulator, scene, command, seconds=arguments.seconds, on_step=bar.update
        )
    values, text = summarise(scores, arguments.seconds)
    return Report({**values, "velocity": command.tolist()}, text)

"""Walk one simulated robot at one command, without ROS, and score it."""

import argparse
import sys

import numpy as np
from tqdm import tqdm

from soft_locomotion.arrays import Array
from soft_locomotion.cli.common import Report, finite_number
from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation import protocol
from soft_locomotion.evaluation.metrics import summarise
from soft_locomotion.ground.files import load_ground
from soft_locomotion.interrupts import stop_requests
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene
from soft_locomotion.viewer.opening import add_port_flag, open_view

EXAMPLE = "--ground foam --slope 20 --velocity 0.6 0 0.3"
_MAX_SECONDS = 86400
_DELAY = sum(protocol.DELAY) / 2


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
        metavar="S",
        help="time at that command, after a second of standing "
        f"(default: {protocol.EPISODE:g}; with --view, until Ctrl-C)",
    )
    add("--view", action="store_true", help="in real time, with a view and controls in the browser")
    add_port_flag(parser)


def run(arguments: argparse.Namespace) -> Report:
    """Run one episode of the tracking protocol, at the middle of its range of delays."""
    seconds = protocol.EPISODE if arguments.seconds is None else arguments.seconds
    if not 0.0 < seconds <= _MAX_SECONDS:
        raise SoftLocomotionError(f"--seconds should be above 0 and at most {_MAX_SECONDS}")
    ground = load_ground(arguments.ground)
    scene = Scene.on(ground, arguments.slope / 100.0, _DELAY)
    controller = Controller.load(arguments.policy)
    command = controller.clamp_velocity(arguments.velocity)
    if not np.array_equal(command, arguments.velocity):
        print(f"Clamped the command to the policy's range: {command.tolist()}", file=sys.stderr)
    if arguments.view:
        return _walk_in_view(arguments, command)
    simulator = make_simulator(arguments.backend, 1, controller.period)
    steps = round(seconds / controller.period)
    with tqdm(total=steps, desc="Walking", unit="step", delay=2.0, leave=False) as bar:
        scores = protocol.run_episodes(
            controller, simulator, scene, command, seconds=seconds, on_step=bar.update
        )
    values, text = summarise(scores, seconds)
    return Report({**values, "velocity": command.tolist()}, text)


def _walk_in_view(arguments: argparse.Namespace, command: Array) -> Report:
    """The robot gets up under the mode machine, and only the time that it walks is scored."""
    from soft_locomotion.viewer.live import LiveWalk
    from soft_locomotion.viewer.setting import Setting
    from soft_locomotion.viewer.stage import Stage

    policy, setting = Policy(arguments.policy), Setting.load(arguments.ground, arguments.slope)
    stage = Stage(arguments.backend, policy.metadata.contract, setting, _DELAY)
    with stop_requests() as stop, open_view(arguments.port, "Simulated Go1") as view:
        if arguments.seconds is None:
            print("The robot starts when the page is opened. Ctrl-C ends the run.", flush=True)
        LiveWalk(view, stage, policy, command).run(arguments.seconds, stop)
    values, text = stage.summary()
    return Report({**values, "velocity": command.tolist()}, text)

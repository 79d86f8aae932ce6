"""Walk one simulated robot at one command, without ROS, and score it."""

import argparse
import sys
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from soft_locomotion.cli.common import Report, finite_number
from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation import protocol
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.training_range import outside_training
from soft_locomotion.evaluation.walk import Walk
from soft_locomotion.ground.files import load_ground
from soft_locomotion.reports.data import jsonable
from soft_locomotion.reports.verdict import Verdict
from soft_locomotion.reports.verdict import command as suggested
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Snapshot, Start
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.interrupts import stop_requests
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
    policy = Policy(arguments.policy)
    controller = Controller(policy)
    command = controller.clamp_velocity(arguments.velocity)
    if not np.array_equal(command, arguments.velocity):
        print(f"Clamped the command to the policy's range: {command.tolist()}", file=sys.stderr)
    if arguments.view:
        return _walk_in_view(arguments, command)
    simulator = make_simulator(arguments.backend, 1, controller.period)
    simulator.place(scene, Start.resting(controller.stand_pose))
    walk, met_patch = Walk(controller.period), False
    for snapshot in protocol.episode_steps(controller, simulator, np.zeros(3), protocol.LEAD_IN):
        walk.watch(snapshot)
    steps = protocol.episode_steps(controller, simulator, command, seconds)
    count = round(seconds / controller.period)
    for snapshot in tqdm(steps, "Walking", count, False, unit="step", delay=2.0, disable=None):
        walk.score(snapshot, command)
        met_patch = met_patch or _is_over_a_patch(scene, snapshot)

    tone, sentence = walk.verdict()
    if tone == "good" and ground.patches and not met_patch:
        tone, sentence = "warning", f"It never got onto a patch of this ground. {sentence}"
    # The slope's sign is only the robot's heading.
    condition = replace(Condition.on(arguments.ground, ground), slope=abs(arguments.slope) / 100.0)
    outside = outside_training(policy.metadata, condition)
    figures = {"Outside its training": "; ".join(outside)} if outside else {}
    verdict = Verdict(tone, sentence, _next_command(arguments, tone), figures)
    values = {**walk.values(), "velocity": command.tolist(), "outside_training": outside}
    return Report(jsonable({**values, "verdict": verdict.values()}), verdict.text())


def _is_over_a_patch(scene: Scene, snapshot: Snapshot) -> bool:
    x, y, z = snapshot.position[0]
    uphill = (x + scene.slope * z) / np.hypot(1.0, scene.slope)
    return scene.terrain is not None and bool(scene.terrain.patch_at(uphill, y))


def _next_command(arguments: argparse.Namespace, tone: str) -> str:
    """A walk that failed is worth watching. Any other is one episode, which proves little."""
    backend = None if arguments.backend == "native" else arguments.backend
    flags = {"ground": arguments.ground, "policy": arguments.policy, "backend": backend}
    if tone != "bad":
        return suggested("evaluate", **flags, parts="sweep-slope" if arguments.slope else None)
    slope = arguments.slope or None
    return suggested("walk", **flags, slope=slope, velocity=arguments.velocity, view=True)


def _walk_in_view(arguments: argparse.Namespace, command: Array) -> Report:
    """The robot gets up under the mode machine, and only the time that it walks is scored."""
    from soft_locomotion.live.ground_setting import GroundSetting
    from soft_locomotion.live.simulation import Simulation
    from soft_locomotion.viewer.live_walk import LiveWalk

    policy, setting = (
        Policy(arguments.policy),
        GroundSetting.load(arguments.ground, arguments.slope),
    )
    with open_view(arguments.port, "Simulated Go1", go1()) as view:
        view.status.show_compiling()
        simulation = Simulation(
            arguments.backend, policy.metadata.contract, setting, _DELAY, view.robot
        )
        with stop_requests() as stop:
            if arguments.seconds is None:
                print("The robot starts when the page is opened. Ctrl-C ends the run.", flush=True)
            LiveWalk(view, simulation, policy, command).run(arguments.seconds, stop)
    values, text = simulation.summary()
    return Report({**values, "velocity": command.tolist()}, text)

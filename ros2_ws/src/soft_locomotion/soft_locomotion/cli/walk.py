"""Walk one simulated robot at a constant velocity, without ROS, and score it."""

import argparse
from dataclasses import replace

import numpy as np

from soft_locomotion.cli.common import (
    Report,
    add_backend_flag,
    add_ground_flags,
    add_robot_flag,
    finite_number,
    number_up_to,
)
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation import protocol
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.episodes import SimulatedController
from soft_locomotion.evaluation.metrics import fall_test
from soft_locomotion.evaluation.training_range import outside_training
from soft_locomotion.evaluation.walk import Walk
from soft_locomotion.ground.files import load_ground
from soft_locomotion.reports.verdict import Verdict, command
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.files import load_robot
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Snapshot, Start
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.interrupts import stop_requests
from soft_locomotion.util.progress import progress_bar
from soft_locomotion.viewer.opening import add_port_flag, open_view

EXAMPLE = "--ground foam --slope 20 --velocity 0.6 0 0.3"
_VERDICTS = """The verdict is BAD if the robot fell, ended stuck or did not follow the velocity.
It is UNSURE if the robot was stuck for a while, walked under 1 s or reached no patch or block.

"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.epilog, add = f"{_VERDICTS}{parser.epilog}", parser.add_argument
    add_ground_flags(parser)
    add_robot_flag(parser)
    add_backend_flag(parser)
    add("--policy", metavar="F", help="a policy file (default: go1_soft, the shipped policy)")
    add(
        "--velocity",
        type=finite_number,
        nargs=3,
        default=[0.5, 0.0, 0.0],
        metavar=("VX", "VY", "WZ"),
        help="m/s forward, m/s to the left, and rad/s turning left (default: 0.5 0 0)",
    )
    text = f"how long to walk (default: {protocol.EPISODE:g}; with --view, until Ctrl-C)"
    add("--seconds", type=number_up_to(86400), metavar="S", help=text)
    add("--view", action="store_true", help="run in real time, with controls in the browser")
    add_port_flag(parser)


def run(arguments: argparse.Namespace) -> Report:
    """Run one episode of the tracking protocol, at the robot's usual delay."""
    ground, seconds = load_ground(arguments.ground), arguments.seconds or protocol.EPISODE
    policy, robot = Policy(arguments.policy), load_robot(arguments.robot)
    scene = Scene.on(ground, arguments.slope / 100.0, robot.usual_delay)
    sensors = Sensors(robot.sensors, np.random.default_rng(0), 1) if robot.sensors else None
    controller = SimulatedController(policy, robot, 1, sensors)
    velocity = controller.clamp_velocity(arguments.velocity)
    if not np.array_equal(velocity, arguments.velocity):
        print(f"Clamped the command to the policy's range: {velocity.tolist()}")
    if arguments.view:
        return _walk_in_view(arguments, policy, robot, velocity)
    simulator = make_simulator(arguments.backend, 1, controller.period, robot=robot)
    simulator.place(scene, Start.resting(controller.stand_pose))
    walk, met_patch = Walk(controller.period, fall_test(robot, scene.terrain)), False
    for snapshot in protocol.episode_steps(controller, simulator, np.zeros(3), protocol.LEAD_IN):
        walk.watch(snapshot)
    steps = protocol.episode_steps(controller, simulator, velocity, seconds)
    for snapshot in progress_bar("Walking", steps, total=round(seconds / controller.period)):
        walk.score(snapshot, velocity)
        met_patch = met_patch or _is_over_a_patch(scene, snapshot)

    tone, sentence = walk.verdict()
    if tone == "good" and (ground.patches or ground.blocks) and not met_patch:
        tone, sentence = "warning", f"It never got onto a patch or block of this ground. {sentence}"
    # The slope's sign is only the robot's heading.
    condition = replace(Condition.on(arguments.ground, ground), slope=abs(arguments.slope) / 100.0)
    outside = outside_training(policy.metadata, condition)
    figures = {"Outside its training": "; ".join(outside)} if outside else {}
    verdict = Verdict(tone, sentence, _next_command(arguments, tone), figures)
    values = {**walk.values(), "velocity": velocity.tolist(), "outside_training": outside}
    return Report({**values, "robot": robot.file, "verdict": verdict.values()}, verdict.text())


def _is_over_a_patch(scene: Scene, snapshot: Snapshot) -> bool:
    x, y, z = snapshot.position[0]
    uphill = (x + scene.slope * z) / np.hypot(1.0, scene.slope)
    terrain = scene.terrain
    return terrain is not None and bool(
        terrain.patch_at(uphill, y) or terrain.top(uphill, y)[1] >= 0
    )


def _next_command(arguments: argparse.Namespace, tone: str) -> str:
    """A walk that failed is worth watching. Any other is one episode, which proves little."""
    backend = None if arguments.backend == "native" else arguments.backend
    flags = {"ground": arguments.ground, "policy": arguments.policy, "backend": backend}
    flags["robot"] = None if arguments.robot == "go1" else arguments.robot
    if tone != "bad":
        return command("evaluate", **flags, parts="sweep-slope" if arguments.slope else None)
    slope = arguments.slope or None
    return command("walk", **flags, slope=slope, velocity=arguments.velocity, view=True)


def _walk_in_view(
    arguments: argparse.Namespace, policy: Policy, robot: Robot, velocity: Array
) -> Report:
    """The robot gets up under the mode machine, and only the time that it walks is scored."""
    from soft_locomotion.live.ground_setting import GroundSetting
    from soft_locomotion.live.simulation import Simulation
    from soft_locomotion.safety.switch import load_get_up
    from soft_locomotion.viewer.live_walk import LiveWalk

    setting = GroundSetting.load(arguments.ground, arguments.slope)
    with open_view(arguments.port, "Simulated Go1", robot) as view:
        view.status.show_compiling()
        contract, delay = policy.metadata.contract, robot.usual_delay
        simulation = Simulation(arguments.backend, contract, setting, delay, robot, load_get_up())
        with stop_requests() as stop:
            if arguments.seconds is None:
                print("The robot starts when the page is opened. Ctrl-C ends the run.", flush=True)
            LiveWalk(view, simulation, policy, velocity).run(arguments.seconds, stop)
    values, text = simulation.summary()
    return Report({**values, "velocity": velocity.tolist(), "robot": robot.file}, text)

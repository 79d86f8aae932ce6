"""The motions that the simulators' accuracy is judged on, and the native engine doing them.

A motion is joint targets, (periods, 12) rad, for a Go1 under PD control, whose feet alone touch a
rigid plane.
"""

import math

import numpy as np

from soft_locomotion.bench.measuring import Workload
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot.description import symmetric_pose
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Simulator, Start, Variation
from soft_locomotion.util.arrays import Array, Numeric

PERIOD = 0.01  # s for which a target is held
TIME_STEP = 0.0025  # s, as in training
DELAY = (0.005, 0.035)  # s, likewise
KP, KD = 40.0, 1.0
FRICTION = 0.7
POSE = symmetric_pose((0.0, 0.8, -1.5))
START = Start.resting(POSE)

_LOWEST_UPRIGHT = 0.2  # m


def sway(seconds: float, hertz: float = 2.0) -> Array:
    """Return a rocking on all four feet, which keeps every solver busy."""
    targets: Array = POSE + np.sin(_phase(seconds, hertz)) * np.tile([0.03, 0.1, -0.1], 4)
    return targets


def trot(seconds: float, hertz: float = 2.8) -> Array:
    """Return a trot on the spot, in which feet lift and land."""
    diagonals = np.repeat([1.0, -1.0, -1.0, 1.0], 3)
    lift = np.maximum(np.sin(_phase(seconds, hertz)) * diagonals, 0.0)
    targets: Array = POSE + lift * np.tile([0.0, 0.25, -0.5], 4)
    return targets


def check_upright(heights: Array, simulator: str) -> None:
    """Refuse to give a figure for robots that have fallen, since those cost a different time."""
    if not heights.min() > _LOWEST_UPRIGHT:
        raise RuntimeError(f"a robot fell in {simulator}, so its timing means nothing")


def native_workload(targets: Array, robots: int, time_step: float = TIME_STEP) -> Workload:
    """Return `robots` robots going through a motion, in units of one robot's simulated second.

    The engine is driven as training drives it: `step` and `read` from Python every period, with
    targets and a delay for each robot.
    """
    simulator = _placed(robots, time_step, np.linspace(*DELAY, robots))
    commands = [_command(np.broadcast_to(target, (robots, 12))) for target in targets]

    def run() -> None:
        for command in commands:
            simulator.step(command)
            snapshot = simulator.read()
        check_upright(snapshot.height, "the native engine")

    return Workload(run, robots * len(targets) * PERIOD)


def native_poses(motions: Array, time_step: float) -> Array:
    """Return (motions, periods, 19): position, quaternion and joint angles after each period."""
    simulator, poses = _placed(len(motions), time_step, 0.0), []
    for targets in motions.swapaxes(0, 1):
        simulator.step(_command(targets))
        now = simulator.read()
        poses.append(np.hstack([now.position, now.state.quaternion, now.state.joint_position]))
    return np.stack(poses, axis=1, dtype=float)


def _phase(seconds: float, hertz: float) -> Array:
    return math.tau * hertz * PERIOD * np.arange(round(seconds / PERIOD))[:, None]


def _command(targets: Array) -> JointCommand:
    return JointCommand(targets, np.full(12, KP), np.full(12, KD))


def _placed(robots: int, time_step: float, delay: Numeric) -> Simulator:
    simulator = make_simulator("native", robots, PERIOD, time_step=time_step, body_contact=False)
    ideal = Variation(motors=simulator.robot.motors.ideal())  # as MuJoCo's are; it saves no work
    simulator.place(Scene(RigidLaw(FRICTION), delay=delay, variation=ideal), START)
    return simulator

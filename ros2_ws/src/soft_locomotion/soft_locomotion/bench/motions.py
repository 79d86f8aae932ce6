"""The motions that the simulators are timed and judged on, and the native engine doing them.

A motion is joint targets, (periods, 12) rad, for a Go1 on rigid ground under PD control.
"""

import math

import numpy as np

from soft_locomotion.bench.measuring import Measurement, Options, Workload, table, time_in_turns
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot.description import symmetric_pose
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Simulator, Start
from soft_locomotion.util.arrays import Array, Numeric

PERIOD = 0.01  # s for which a target is held
TIME_STEP = 0.0025  # s, as in training
KP, KD = 40.0, 1.0
FRICTION = 0.7
POSE = symmetric_pose((0.0, 0.8, -1.5))
START = Start.resting(POSE)

_LOWEST_UPRIGHT = 0.2  # m
_SCALING_ROBOTS = (400, 1000, 4000, 10_000, 40_000)
_DELAY = (0.005, 0.035)  # s, as in training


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


def native_workload(
    targets: Array,
    robots: int,
    time_step: float = TIME_STEP,
    threads: int = 1,
    body_contact: bool = False,
) -> Workload:
    """Return `robots` robots going through a motion, in units of one robot's simulated second.

    The engine is driven as training drives it: `step` and `read` from Python every period, with
    targets and a delay for each robot.
    """
    simulator = _placed(robots, time_step, np.linspace(*_DELAY, robots), threads, body_contact)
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


def scaling(options: Options) -> Measurement:
    """Time a robot-step at each size of batch, on one core."""
    motion = sway(0.5)  # one whole cycle, so that a run goes on where the last one ended
    workloads = {robots: native_workload(motion, robots) for robots in _SCALING_ROBOTS}
    costs = time_in_turns(workloads, options.repeats, "Scaling")
    least = min(costs.values())
    rows = [
        {"robots": robots, "us_per_robot_step": 1e6 * TIME_STEP * cost, "times_least": cost / least}
        for robots, cost in costs.items()
    ]
    header = ["robots", "us a robot-step", "times the least"]
    return Measurement(
        {"rows": rows, "spread": max(costs.values()) / least},
        "The engine by size of batch, on one core\n"
        + table(header, [list(row.values()) for row in rows]),
    )


def _phase(seconds: float, hertz: float) -> Array:
    return math.tau * hertz * PERIOD * np.arange(round(seconds / PERIOD))[:, None]


def _command(targets: Array) -> JointCommand:
    return JointCommand(targets, np.full(12, KP), np.full(12, KD))


def _placed(
    robots: int, time_step: float, delay: Numeric, threads: int = 1, body_contact: bool = False
) -> Simulator:
    simulator = make_simulator(
        "native", robots, PERIOD, time_step=time_step, body_contact=body_contact, threads=threads
    )
    simulator.place(Scene(RigidLaw(FRICTION), delay=delay), START)
    return simulator

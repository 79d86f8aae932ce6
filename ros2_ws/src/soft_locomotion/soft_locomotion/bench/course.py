"""The shipped policy walking among blocks, which is the kind of work that training gives.

Robots start on four low blocks, step down, and meet the blocks around them. Of those, every other
one is too high for the policy, so it stubs its feet and shins there. A walk is recorded once and
then played back, so that the policy's own time does not count.
"""

import dataclasses
import itertools
import math

import numpy as np

from soft_locomotion.bench.measuring import Measurement, Options, Workload, table, time_in_turns
from soft_locomotion.bench.motions import DELAY, FRICTION, PERIOD, TIME_STEP
from soft_locomotion.control.controller import Controller
from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Simulator, Snapshot, Start
from soft_locomotion.util.arrays import Array

SECONDS = 2.0
VELOCITY = (0.7, 0.0, 0.0)  # m/s and rad/s
MIXED_GROUNDS = ("mattress", "sand", "soil_peat", "foam", "rigid")

_PITCH, _SIDE = 1.4, 1.0  # m between the blocks' centres, and of each
_LOW, _HIGH = 0.04, 0.2  # m
_EDGE_RADIUS = 0.01  # m
_RECORDED_ROBOTS = 512  # more than this repeat the same walks
_SCALING_ROBOTS = (400, 1000, 4000, 10_000, 40_000)
_SCALING_SECONDS = 0.25  # of the walk in each timed run
_FAR_BLOCKS = 2500


def course(grounds: tuple[str, ...] = (), far_blocks: int = 0) -> Terrain:
    """Return 16 blocks, rigid or of those grounds in turn, and others that are out of reach."""
    laws = itertools.cycle([load_ground(n).contact_law() for n in grounds] or [RigidLaw(FRICTION)])

    def block(row: float, column: float, height: float, law: ContactLaw) -> Block:
        return Block((_PITCH * row, _PITCH * column), (_SIDE, _SIDE, height), law, 0, _EDGE_RADIUS)

    blocks = []
    for row, column in np.ndindex(4, 4):
        high = bool({row, column} & {0, 3}) and (row + column) % 2 == 1
        blocks.append(block(row - 1.5, column - 1.5, _HIGH if high else _LOW, next(laws)))
    for row, column in np.ndindex(*[math.isqrt(far_blocks)] * 2):
        blocks.append(block(row + 5, column + 5, _HIGH, next(laws)))
    return Terrain.of_blocks(blocks)


def starts(robots: int, pose: Array) -> Start:
    """Return starts near the middles of the four inner blocks, facing anywhere."""
    side, aside, heading = np.moveaxis(
        np.random.default_rng(0).uniform(-1, 1, (robots, 3, 2)), 1, 0
    )
    position = 0.5 * _PITCH * np.sign(side) + 0.1 * aside
    return dataclasses.replace(Start.resting(pose, math.pi * heading[:, 0]), position=position)


class NativeWalk:
    """A recorded walk in the native engine, with the whole body colliding.

    Attributes:
        body_contact: the share of the time for which a robot touched with more than its feet.
        last_position: (robots, 3) m at the end of the recording.
    """

    def __init__(self, grounds: tuple[str, ...] = ()) -> None:
        controller, self._grounds = Controller.load(), grounds
        self._start = starts(_RECORDED_ROBOTS, controller.stand_pose)
        simulator = make_simulator("native", _RECORDED_ROBOTS, PERIOD, time_step=TIME_STEP)
        self._place(simulator, course(grounds))
        self._commands, touching = [], []
        for _ in range(round(SECONDS / PERIOD)):
            snapshot = simulator.read()
            self._commands.append(controller.step(snapshot.state, VELOCITY))
            simulator.step(self._commands[-1])
            touching.append(np.asarray(snapshot.shape_load)[:, 4:].any(axis=1))
        self.body_contact = float(np.mean(touching))
        self.last_position = simulator.read().position

    def workload(
        self, robots: int, threads: int = 1, seconds: float = math.inf, far_blocks: int = 0
    ) -> Workload:
        """Return the walk, or its next `seconds`, in units of one robot's simulated second.

        The engine is driven as training drives it: `step` and `read` from Python every period,
        with targets and a delay for each robot.
        """
        simulator = make_simulator("native", robots, PERIOD, time_step=TIME_STEP, threads=threads)
        terrain, walks = course(self._grounds, far_blocks), np.arange(robots) % _RECORDED_ROBOTS
        periods, remaining = round(min(seconds, SECONDS) / PERIOD), list[JointCommand]()

        def prepare() -> None:
            if len(remaining) < periods:
                remaining[:] = self._commands
                self._place(simulator, terrain)

        def run() -> Snapshot:
            for _ in range(periods):
                command = remaining.pop(0)
                simulator.step(
                    JointCommand(command.position.take(walks, 0), command.kp[0], command.kd[0])
                )
                snapshot = simulator.read()
            return snapshot

        return Workload(run, robots * periods * PERIOD, prepare)

    def _place(self, simulator: Simulator, terrain: Terrain) -> None:
        walks, start = np.arange(simulator.count) % _RECORDED_ROBOTS, self._start
        delay = np.linspace(*DELAY, _RECORDED_ROBOTS)[walks]
        own = {"quaternion": start.quaternion[walks], "position": np.asarray(start.position)[walks]}
        scene = Scene(RigidLaw(FRICTION), delay=delay, terrain=terrain)
        simulator.place(scene, dataclasses.replace(start, **own))


def scaling(options: Options) -> Measurement:
    """Time a robot-step at each number of robots, and with many more blocks, on one core."""
    walk = NativeWalk()
    cases = [*((robots, 0) for robots in _SCALING_ROBOTS), (_SCALING_ROBOTS[1], _FAR_BLOCKS)]
    workloads = {(n, far): walk.workload(n, 1, _SCALING_SECONDS, far) for n, far in cases}
    costs = time_in_turns(workloads, options.repeats, "Scaling")
    least = min(costs.values())
    rows = [
        {
            "robots": robots,
            "blocks_out_of_reach": far,
            "us_per_robot_step": 1e6 * TIME_STEP * cost,
            "times_least": cost / least,
        }
        for (robots, far), cost in costs.items()
    ]
    header = ["robots", "blocks out of reach", "us a robot-step", "times the least"]
    return Measurement(
        {"rows": rows, "spread": max(costs.values()) / least},
        "The engine by number of robots, walking among blocks on one core\n"
        + table(header, [list(row.values()) for row in rows]),
    )

"""The trials of the check. They are fixed, and do not depend on the policy's recipe."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.control.check_record import within_limit
from soft_locomotion.control.contract import Metadata
from soft_locomotion.evaluation.imperfect import imperfect
from soft_locomotion.evaluation.protocol import grid_law
from soft_locomotion.ground.mixed_law import MixedLaw
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot.description import Robot
from soft_locomotion.sim.interface import MAX_DELAY, Scene
from soft_locomotion.util.arrays import Array

# A Go1 answers in 10 to 20 ms, and the computer's loop adds up to about 10.
DELAY, _LOOP = (0.005, 0.035), 0.01  # s
SLOPE = 0.25  # rise over run
RIGID, SOFT, SLOPED = GROUNDS = ("on rigid ground", "on soft ground", f"on a {SLOPE:.0%} slope")

_FLOOR, _SOFTEST, _MATTRESS = RigidLaw(0.7), grid_law(1000.0, 20.0), grid_law(2000.0, 100.0)
_LAWS = {RIGID: (_FLOOR, _FLOOR), SOFT: (_SOFTEST, _MATTRESS), SLOPED: (_FLOOR, _MATTRESS)}
# As shares of the policy's limits: the edge of the covered commands in 16 directions, and two slow.
_CORNERS = itertools.product((-1, 1), repeat=3)
_DIRECTIONS = (*np.eye(3), *-np.eye(3), *_CORNERS, (1, 1, 0), (1, -1, 0))
_COMMANDS = np.array(
    [*(within_limit(way, (1, 1, 1)) for way in _DIRECTIONS), (0.2, 0.0, 0.3), (-0.1, 0.2, 0.0)]
)
_COMMANDS_A_TRIAL = 3


@dataclass(frozen=True)
class Trials:
    """Robots that each stand, follow some commands in turn, stand again, and lie down."""

    ground: Array  # (n,) one of `GROUNDS` for each
    scene: Scene
    heading: Array  # (n,) rad
    commands: Array  # (n, commands, 3) vx, vy in m/s and wz in rad/s
    still_seconds: float  # how long their last standing is watched

    @property
    def delay(self) -> Array:
        """(n,) s."""
        return np.broadcast_to(self.scene.delay, self.ground.shape)


def delay_range(metadata: Metadata, robot: Robot) -> tuple[float, float]:
    """Return the delays to check, s: a Go1's, and any longer ones of the policy or the robot."""
    longest = metadata.trained.delay[1] if metadata.trained else 0.0
    return DELAY[0], min(max(DELAY[1], longest, robot.usual_delay + _LOOP), MAX_DELAY)


def first_trial(metadata: Metadata) -> Trials:
    """Return one easy trial, after which a policy that cannot walk needs no other."""
    ahead = np.array([[[metadata.contract.command_limit[0] / 2.0, 0.0, 0.0]]])
    return Trials(np.array([RIGID]), Scene(_FLOOR, delay=0.02), np.zeros(1), ahead, 0.0)


def all_trials(metadata: Metadata, robot: Robot, seed: int = 0) -> Trials:
    """Return trials that give every command on every ground at a short, middle and long delay."""
    random, delays = np.random.default_rng(seed), np.linspace(*delay_range(metadata, robot), 3)
    robots = len(_COMMANDS) // _COMMANDS_A_TRIAL
    ground, delay, number = zip(*itertools.product(GROUNDS, delays, range(robots)), strict=True)
    count = len(ground)
    laws = [_LAWS[name][i % 2] for name, i in zip(ground, number, strict=True)]
    law = MixedLaw(laws, np.arange(count))
    variation = imperfect(robot, random, count)
    slope = SLOPE * (np.array(ground) == SLOPED)
    shares = np.array([random.permutation(_COMMANDS) for _ in range(count // robots)])
    return Trials(
        np.array(ground),
        Scene(law, slope, np.array(delay), variation),
        heading=math.tau * (np.array(number) + random.random(count)) / robots,
        commands=shares.reshape(count, _COMMANDS_A_TRIAL, 3) * metadata.contract.command_limit,
        still_seconds=1.5,
    )

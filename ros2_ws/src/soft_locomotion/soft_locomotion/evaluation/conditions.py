"""A condition under which the tracking protocol is run, and the episodes drawn for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from soft_locomotion.evaluation.crossing import Route, turned
from soft_locomotion.evaluation.protocol import DELAY, EPISODE
from soft_locomotion.ground.files import Ground, LatticeGround
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.mixed_law import MixedLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import rotations
from soft_locomotion.robot.actuator import Motors
from soft_locomotion.sim.interface import Scene, Variation
from soft_locomotion.sim.sensor_errors import SensorErrors
from soft_locomotion.util.arrays import Array

Range = tuple[float, float]  # drawn uniformly for each episode

PUSH_TIME = (1.0, 3.0)  # s after the command starts
_BETWEEN_LANES = 8.0  # m of floor between the blocks of conditions that share a simulator


@dataclass(frozen=True, eq=False)
class Condition:
    """A ground, and what differs from the protocol's episode."""

    name: str
    law: ContactLaw
    labels: dict[str, float] = field(default_factory=dict)  # its k_min, say, under the JSON key
    terrain: Terrain | None = None
    slope: float = 0.0  # rise over run
    delay: Range = DELAY  # s
    payload: float = 0.0  # kg
    push: float = 0.0  # m/s, one sudden change of velocity in a drawn direction along the ground
    sensors: SensorErrors | None = None
    motors: Motors | None = None  # in place of the robot's own
    knee_strength: float = 1.0  # multiplies that of one knee of `motors`: each leg's in turn
    lifted: bool = False  # after the lead-in, the trunk is held in the air at a drawn tilt
    command: tuple[Range, Range, Range] = ((-1.0, 1.0), (-1.0, 1.0), (-1.0, 1.0))  # vx, vy, wz
    heading: Range = (-math.pi, math.pi)  # rad
    start: tuple[Range, Range] = ((0.0, 0.0), (0.0, 0.0))  # m, in the ground's or route's frame
    run_up: float = 0.0  # s after the lead-in in which the command rises; they are not scored
    route: Route | None = None  # robots are steered along it, in place of the command's wz
    crossing_left_out: str = ""  # which edges of this ground no route tests, and why
    max_episodes: int | None = None  # for episodes that differ in little but their delay
    lattice: LatticeGround | None = None  # a mattress that covers `law`
    source: str = ""  # the ground's file or preset, as the user named it
    bumps: float = 0.0  # m, the height of the terrain's random bumps, from trough to crest

    @classmethod
    def on(cls, name: str, ground: Ground) -> "Condition":
        """Return the protocol on a ground file, starting at its origin."""
        scene, bumps = Scene.on(ground), ground.bumps.height if ground.bumps else 0.0
        return cls(
            name, scene.law, terrain=scene.terrain, lattice=scene.lattice, source=name, bumps=bumps
        )

    def along(self, name: str, route: Route, speed: Range) -> "Condition":
        """Return a walk along a route on this ground, at a `speed` in m/s."""
        ahead = (speed, (0.0, 0.0), (0.0, 0.0))
        return replace(
            self, name=name, command=ahead, heading=route.heading, start=route.start, route=route
        )

    @property
    def is_one_lane(self) -> bool:
        """Whether it is a route over one block on a plane, so that others fit beside it."""
        terrain = self.terrain
        is_plane = terrain and terrain.is_level and not terrain.laws
        return bool(self.route and terrain and is_plane and len(terrain.blocks) == 1)

    @property
    def seconds(self) -> float:
        """How long an episode is scored, after the lead-in and the run-up."""
        return max(EPISODE, self.route.seconds) if self.route else EPISODE

    @property
    def fixed_command(self) -> Array | None:
        """The (3,) command, if it is the same in every episode."""
        low, high = np.array(self.command).T
        return low if np.array_equal(low, high) else None


@dataclass(frozen=True)
class Share:
    """The episodes of a condition from number `first` on."""

    condition: Condition
    first: int
    count: int


@dataclass(frozen=True)
class Draws:
    """The episodes of several shares, side by side. The first axis is the episode."""

    scene: Scene
    command: Array  # (n, 3)
    heading: Array  # (n,) rad
    position: Array  # (n, 2) m
    push_time: Array  # (n,) s
    push: Array  # (n, 3) m/s
    tilt: Array  # (n, 4) the quaternion of a trunk that is lifted: from level to upside down
    lane_shift: Array  # (n,) m by which its block and its start were moved, sideways of the route


def draw(shares: Sequence[Share], seed: int) -> Draws:
    """Draw shares that have one terrain or lattice, or that are each one lane of the same route.

    Episode i has the same random numbers in every condition, for every policy and backend, and
    however many episodes are run. So any two results can be compared episode by episode.
    """
    values = np.concatenate([_draw_share(share, seed) for share in shares])
    delay, heading, push_time, direction = values[:, :4].T
    conditions, counts = [share.condition for share in shares], [share.count for share in shares]
    fixed = [(c.slope, c.payload, c.push) for c in conditions]
    slope, payload, push = np.repeat(fixed, counts, axis=0).T
    law = MixedLaw([c.law for c in conditions], np.repeat(range(len(counts)), counts))
    common, position = conditions[0], values[:, 7:]
    terrain, shift = common.terrain, np.zeros(len(values))
    if common.route and common.is_one_lane:
        terrain, shifts = _side_by_side(conditions, common.route)
        shift = np.repeat(shifts, counts)
        position = position + np.outer(shift, common.route.sideways)
    # A lifted robot is not pushed, so it can have those numbers, and the others stay as they are.
    angle = np.interp(push_time, PUSH_TIME, (0.0, math.pi))
    tilt = rotations.multiply(rotations.about_axis(0, angle), rotations.about_axis(2, direction))
    variation = Variation(payload=payload, motors=_motors(shares))
    return Draws(
        Scene(law, slope, delay, variation, terrain, common.lattice),
        command=values[:, 4:7],
        heading=heading,
        position=position,
        push_time=push_time,
        push=(push * [np.cos(direction), np.sin(direction), np.zeros_like(push)]).T,
        tilt=tilt,
        lane_shift=shift,
    )


def _motors(shares: Sequence[Share]) -> Motors | None:
    """Return the motors of shares of one condition, with a row of strengths for each episode."""
    common = shares[0].condition
    if common.motors is None:
        return None
    episodes = np.concatenate([share.first + np.arange(share.count) for share in shares])
    is_weak = np.arange(12) == 3 * (episodes[:, None] % 4) + 2
    strength = common.motors.strength * np.where(is_weak, common.knee_strength, 1.0)
    return replace(common.motors, strength=strength)


def _side_by_side(conditions: Sequence[Condition], route: Route) -> tuple[Terrain, Array]:
    """Return a floor with each condition's block, and the m by which each was moved sideways."""
    blocks = [block for each in conditions if each.terrain for block in each.terrain.blocks]
    shifts = (2.0 * route.half_width + _BETWEEN_LANES) * np.arange(len(blocks))
    moved = [
        replace(block, centre=tuple((block.centre + shift * route.sideways).tolist()))
        for block, shift in zip(blocks, shifts, strict=True)
    ]
    return Terrain.of_blocks(moved), shifts


def _draw_share(share: Share, seed: int) -> Array:
    given = share.condition
    ranges = (given.delay, given.heading, PUSH_TIME, (0.0, math.tau), *given.command, *given.start)
    low, high = np.array(ranges).T
    bits = np.random.PCG64(seed).advance(share.first * len(ranges))
    values: Array = low + (high - low) * np.random.Generator(bits).random((share.count, len(low)))
    if given.route:
        values[:, -2:] = turned(values[:, -2:], given.route.yaw)
    return values

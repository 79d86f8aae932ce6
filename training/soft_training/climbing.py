"""The climbing course: a field of blocks, robots that are steered over them, and its curriculum.

Every robot crosses its block along x, so an edge is one number. The actor learns nothing of this.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import rotations
from soft_locomotion.sim.interface import Snapshot, Start
from soft_locomotion.util.arrays import Array
from soft_training.recipe import ClimbingRecipe

_ROWS = 16  # of blocks, along x and along y
BLOCKS = _ROWS**2
PRIVILEGED_SIZE = 16
_PITCH = np.array([4.5, 3.5])  # m from block to block
_LENGTH, _WIDTH = (0.9, 2.0), 3.0  # m
_EDGE_RADIUS = 0.04  # m, the roundest
_SOFA_SHARE = 0.2  # of the blocks; a sofa is cushions with gaps on a rigid frame
_CUSHION, _GAP = (0.08, 0.15), (0.01, 0.05)  # m, its thickness and its distance from the next
_SEAT, _SEAM = 0.6, 0.25  # m: its length, and from the middle line to the farthest gap along x
_RUN_UP = (0.45, 0.8)  # m from the trunk's origin to the near edge
_AT_EDGE = 0.4  # m from the trunk's origin, within which a foot may meet an edge
_LANE = (1.0, 1.1)  # m from the block's ends and from its middle line, beyond which an episode ends
_FOOTHOLD = (0.05, 0.13)  # m past the edge; a foot that is less far may be pressed into the side
_FOOT_REACH = (0.05, 0.2)  # m before the edge, within which lifting a foot counts
_LIFT_CREDIT = 0.8  # for a foot at the height of the top, where one that stands on it has 1
_STUCK, _PATIENCE = 1.4, 4.0  # s at the near edge: a good climb, and until the attempt has failed
_STEERING_GAIN, _FASTEST_TURN = 1.5, 0.5  # 1/s, rad/s
_SIDEWAYS = 0.15  # m/s, the most of a steered robot's command
_HARDEST_SHARE, _HARDEST = 0.6, 0.7  # of attempts; they have at least this share of the frontier
_FRONTIER_STEP = 2e-4  # m by which one attempt moves the frontier


@dataclass(frozen=True)
class Edges:
    """How n robots stand to their blocks. All is zero for one that is not on the course."""

    near: Array  # (n,) whether it is at an edge, where its knees may touch
    crossing: Array  # (n,) whether it is steered over that edge
    speed: Array  # (n,) m/s across the edge
    heading_error: Array  # (n,) rad
    feet_up: Array  # (n, 4) from 0 on the floor to 1 on the block or beyond it
    step_ahead: Array  # (n, 4) m, the height of a side that a foot is about to touch
    privileged: Array  # (PRIVILEGED_SIZE, n) for the critics


class Course:
    """The blocks, and the attempt of each of `count` robots.

    Attributes:
        terrain: the given one, with the course added past its lowest corner.
        frontier: m, the highest block in use. It moves so that the recipe's share of the hardest
            attempts succeed.
        steered: (count,) whether the course gives a robot its commands.
    """

    def __init__(
        self,
        recipe: ClimbingRecipe,
        terrain: Terrain | None,
        laws: Sequence[ContactLaw],
        layout: np.random.Generator,
        random: np.random.Generator,
        count: int,
    ) -> None:
        """`laws` has one for each of the `BLOCKS`, and `layout` draws their shapes."""
        self._recipe, self._random = recipe, random
        terrain = terrain or Terrain.of_blocks(())
        corner, self._floor = terrain.extent[0] - _PITCH, float(terrain.height[0, 0])
        self._heights = np.linspace(*recipe.height, BLOCKS)
        self._centres = corner - _PITCH * np.array(list(np.ndindex(_ROWS, _ROWS)))
        self._lengths = layout.uniform(*_LENGTH, BLOCKS)
        self._stiffness = np.log([float(law.nominal()[0]) for law in laws])
        blocks = [part for i, law in enumerate(laws) for part in self._furniture(i, law, layout)]
        self.terrain = dataclasses.replace(terrain, blocks=(*terrain.blocks, *blocks))
        self.frontier = recipe.first_height
        self.steered, self._on_course, self._got_on, self._counts = np.zeros((4, count), bool)
        self._block = np.zeros(count, int)
        self._aim, self._waited = np.zeros((2, count))

    def begin(self, robots: Array, climbing: Array, start: Start) -> Start:
        """Start an episode of `robots`, and move those that are `climbing` to a block each."""
        self._move_frontier(robots)
        recipe, random, count = self._recipe, self._random, len(robots)
        hardest = random.random(count) < _HARDEST_SHARE
        lowest = np.where(hardest, _HARDEST * self.frontier, 0.0).clip(min=recipe.height[0])
        height = lowest + (self.frontier - lowest) * random.random(count)
        block = np.minimum(self._heights.searchsorted(height), BLOCKS - 1)
        steered = climbing & (random.random(count) < recipe.steered_share)
        self._block[robots], self._on_course[robots], self.steered[robots] = (
            block,
            climbing,
            steered,
        )
        self._counts[robots], self._got_on[robots], self._waited[robots] = hardest & steered, 0, 0
        heading = random.uniform(-1.0, 1.0, count) * np.where(steered, recipe.askew, math.pi)
        self._aim[robots] = heading * random.random(count)
        place = self._centres[block]
        place[:, 0] -= 0.5 * self._lengths[block] + random.uniform(*_RUN_UP, count)
        turn = np.where(climbing, heading - _heading(start.quaternion), 0.0)
        return dataclasses.replace(
            start,
            position=np.where(climbing[:, None], place, start.position),
            quaternion=rotations.multiply(rotations.about_axis(2, turn), start.quaternion),
        )

    def commands(self, count: int) -> Array:
        """Return (count, 3) commands for steered robots; `turn_rates` gives their wz."""
        commands = np.zeros((count, 3))
        commands[:, 0] = self._random.uniform(*self._recipe.speed, count)
        commands[:, 1] = _SIDEWAYS * self._random.uniform(-1.0, 1.0, count) ** 3
        return commands

    def turn_rates(self, edges: Edges) -> Array:
        """Return (count,) rad/s that hold each robot's heading, as a driver would."""
        rates: Array = np.clip(-_STEERING_GAIN * edges.heading_error, -_FASTEST_TURN, _FASTEST_TURN)
        return rates

    @property
    def stuck(self) -> Array:
        """(count,) whether each robot has been at its near edge for longer than a climb takes."""
        stuck: Array = (self._waited > _STUCK) & ~self._got_on & self.steered
        return stuck

    def release(self, robots: Array) -> None:
        """Stop steering those robots."""
        self.steered[robots] = self._counts[robots] = False

    def advance(self, snapshot: Snapshot, edges: Edges, period: float) -> Array:
        """Count one step of `period` s; return (count,) whether each attempt is over."""
        self._got_on |= edges.feet_up.min(axis=1) >= 1.0
        self._waited += period * (edges.crossing & ~self._got_on)
        along, aside = np.abs(snapshot.position[:, :2] - self._centres[self._block]).T
        left = (along > 0.5 * self._lengths[self._block] + _LANE[0]) | (aside > _LANE[1])
        over: Array = self._on_course & (left | (self._waited > _PATIENCE))
        return over

    def edges(self, snapshot: Snapshot, feet: Array) -> Edges:
        """Return how the robots stand; `feet` is (count, 12) m in the trunk's frame."""
        block, on_course = self._block, self._on_course
        rotation = rotations.matrix(snapshot.state.quaternion.T)
        length, height = self._lengths[block], self._heights[block]
        past = snapshot.position[:, 0] - self._centres[block, 0] + 0.5 * length
        above = snapshot.position[:, 2] - self._floor
        legs = feet.T.reshape(4, 3, -1)
        feet_past = past + (rotation[0] * legs).sum(axis=1)
        feet_above = above + (rotation[2] * legs).sum(axis=1)
        lifted = _ramp(-feet_past, *_FOOT_REACH[::-1]) * _ramp(feet_above, 0.02, height + 0.04)
        feet_up = np.maximum(_LIFT_CREDIT * lifted, _ramp(feet_past, *_FOOTHOLD)) * on_course
        # Backing away does not end an attempt, or a robot would gain by it.
        getting_on = ~self._got_on & ((past > -_AT_EDGE) | (self._waited > 0.0))
        at_far_edge = np.abs(past - length) < _AT_EDGE
        near = on_course & (getting_on | at_far_edge | (np.abs(past) < _AT_EDGE))
        crossing = self.steered & (getting_on | at_far_edge)
        error = np.arctan2(rotation[1, 0], rotation[0, 0]) - self._aim
        touching = on_course & (feet_past < 0.0) & (feet_past > -_FOOT_REACH[0])
        distances = np.clip([past, past - length, *feet_past], -0.6, 0.6)
        described = [self.steered, crossing, height, above, self._stiffness[block] - 8.0]
        privileged = np.array([*described, *distances, *feet_up, error * self.steered], np.float32)
        return Edges(
            near=near,
            crossing=crossing,
            speed=(rotation[0] * snapshot.linear_velocity.T).sum(axis=0) * on_course,
            heading_error=error * self.steered,
            feet_up=feet_up.T,
            step_ahead=(height * touching).T,
            privileged=privileged * on_course,
        )

    def _move_frontier(self, robots: Array) -> None:
        # An attempt that ran out of time before it was decided says nothing.
        tried = robots[self._counts[robots] & (self._waited[robots] > 0.0)]
        surplus = (self._got_on[tried] - self._recipe.success_share).sum()
        lowest, highest = self._recipe.first_height, self._recipe.height[1]
        self.frontier = min(max(self.frontier + _FRONTIER_STEP * surplus, lowest), highest)

    def _furniture(self, index: int, law: ContactLaw, random: np.random.Generator) -> list[Block]:
        (x, y), length, height = self._centres[index], self._lengths[index], self._heights[index]
        cushion, gap = random.uniform(*_CUSHION), random.uniform(*_GAP)
        radius = random.uniform(0.0, min(_EDGE_RADIUS, 0.5 * height))
        if random.random() >= _SOFA_SHARE or height < cushion + 0.03:
            size = (length, _WIDTH, height)
            return [Block((x, y), size, law, edge_radius=radius, base=self._floor)]
        frame = Block((x, y), (length, _WIDTH, height - cushion), RigidLaw(0.7), base=self._floor)
        rows = round(length / _SEAT)
        pitch, seam = (length + gap) / rows, y + random.uniform(-_SEAM, _SEAM)
        size, aside = (
            (pitch - gap, 0.5 * _WIDTH - _SEAM, cushion),
            0.25 * _WIDTH + 0.5 * (gap - _SEAM),
        )
        centres = itertools.product(
            x + pitch * (np.arange(rows) - 0.5 * (rows - 1)), (seam - aside, seam + aside)
        )
        return [frame, *(Block(each, size, law, 0.0, radius, frame.top) for each in centres)]


def _heading(quaternion: Array) -> Array:
    forward = rotations.matrix(quaternion.T)[:, 0]
    heading: Array = np.arctan2(forward[1], forward[0])
    return heading


def _ramp(values: Array, start: float, end: Array | float) -> Array:
    """Return 0 at `start` and 1 at `end`, linear between them and constant beyond."""
    share: Array = np.clip((values - start) / (end - start), 0.0, 1.0)
    return share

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
_PATIENCE = 4.0  # s at the near edge, after which the attempt has failed
_HIPS = np.array([[0.19], [0.19], [-0.19], [-0.19]])  # m ahead of the trunk's origin
_TOE, _NOSE, _CHIN = 0.025, 0.276, 0.05  # m: a foot's radius; the face, ahead and below
_SHORT_SHARE, _WELL_ON = 0.7, 0.55  # of attempts, which end this many m past the edge
_STEERING_GAIN, _FASTEST_TURN = 1.5, 0.5  # 1/s, rad/s
_SIDEWAYS = 0.15  # m/s, the most of a steered robot's command
_HARDEST_SHARE, _HARDEST = 0.6, 0.7  # of attempts; they have at least this share of the frontier
_BEYOND_SHARE = 0.05  # of attempts; they are above the frontier, and teach it to fail upright
_WITHIN_REACH = 0.04  # m above the frontier
_FRONTIER_STEP = 2e-4  # m by which one attempt moves the frontier


@dataclass(frozen=True)
class Edges:
    """How n robots stand to their blocks. Off the course, none is near one or has a foot up."""

    near: Array  # (n,) whether it is at an edge, where its knees may touch
    crossing: Array  # (n,) whether it is steered over that edge
    speed: Array  # (n,) m/s across the edge
    heading_error: Array  # (n,) rad
    feet_up: Array  # (n, 4) from 0 on the floor to 1 on the block or beyond it
    step_ahead: Array  # (n, 4) m, the height of a side that a foot is about to touch
    at_side: Array  # (n,) whether a foot or the head has come up to the near side
    climbing: Array  # (n,) whether it is steered, has touched that side, and is not yet on
    within_reach: Array  # (n,) whether its block is about as high as the frontier, or lower
    feet: Array  # (2, 4, n) m past the near edge, and above the top
    hips: Array  # (2, 4, n) likewise
    attitude: Array  # (2, 2, n) the trunk's rotation matrix, without y
    privileged: Array  # (PRIVILEGED_SIZE, n) for the critics


class Course:
    """The blocks, and the attempt of each of `count` robots.

    Attributes:
        terrain: the given one, with the course added past its lowest corner.
        frontier: m, the highest block of all but a few attempts. It moves so that the recipe's
            share of the hardest attempts succeed.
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
        self._heights = block_heights(recipe)
        self._centres = corner - _PITCH * np.array(list(np.ndindex(_ROWS, _ROWS)))
        self._lengths = layout.uniform(*_LENGTH, BLOCKS)
        self._stiffness = np.log([float(law.nominal()[0]) for law in laws])
        blocks = [part for i, law in enumerate(laws) for part in self._furniture(i, law, layout)]
        self.terrain = dataclasses.replace(terrain, blocks=(*terrain.blocks, *blocks))
        self.frontier = recipe.first_height
        self.steered, self._on_course, self._got_on, self._counts = np.zeros((4, count), bool)
        self._met, self._is_short = np.zeros((2, count), bool)
        self._block = np.zeros(count, int)
        self._aim, self._waited = np.zeros((2, count))

    def begin(self, robots: Array, climbing: Array, start: Start) -> Start:
        """Start an episode of `robots`, and move those that are `climbing` to a block each."""
        self._move_frontier(robots)
        recipe, random, count = self._recipe, self._random, len(robots)
        kind, frontier = random.random(count), self.frontier
        hardest, beyond = kind < _HARDEST_SHARE, kind > 1.0 - _BEYOND_SHARE
        lowest = np.select([hardest, beyond], [_HARDEST * frontier, frontier])
        highest = np.where(beyond, recipe.height[1], frontier)
        height = lowest.clip(min=recipe.height[0])
        height += (highest - height) * random.random(count)
        block = np.minimum(self._heights.searchsorted(height), BLOCKS - 1)
        steered = climbing & (random.random(count) < recipe.steered_share)
        self._block[robots], self._on_course[robots], self.steered[robots] = (
            block,
            climbing,
            steered,
        )
        self._counts[robots], self._got_on[robots], self._waited[robots] = hardest & steered, 0, 0
        self._met[robots], self._is_short[robots] = False, random.random(count) < _SHORT_SHARE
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

    def release(self, robots: Array) -> None:
        """Stop steering those robots."""
        self.steered[robots] = self._counts[robots] = False

    def advance(self, snapshot: Snapshot, edges: Edges, period: float) -> Array:
        """Count one step of `period` s; return (count,) whether each attempt is over."""
        self._got_on |= edges.feet_up.min(axis=1) >= 1.0
        self._met |= edges.at_side
        self._waited += period * (edges.crossing & ~self._got_on)
        along, aside = (snapshot.position[:, :2] - self._centres[self._block]).T
        half = 0.5 * self._lengths[self._block]
        left = (np.abs(along) > half + _LANE[0]) | (np.abs(aside) > _LANE[1])
        left |= self._is_short & self._got_on & (along + half > _WELL_ON)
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
        nose_hits = (past > -_NOSE) & (above - _CHIN < height)
        hips = [past + _HIPS * rotation[0, 0], above - height + _HIPS * rotation[2, 0]]
        return Edges(
            near=near,
            crossing=crossing,
            speed=(rotation[0] * snapshot.linear_velocity.T).sum(axis=0) * on_course,
            heading_error=error * self.steered,
            feet_up=feet_up.T,
            step_ahead=(height * touching).T,
            at_side=on_course & (nose_hits | (feet_past.max(axis=0) > -_TOE)),
            climbing=self._met & self.steered & ~self._got_on,
            within_reach=height < self.frontier + _WITHIN_REACH,
            feet=np.array([feet_past, feet_above - height]),
            hips=np.array(hips),
            attitude=rotation[::2, ::2],
            privileged=privileged * on_course,
        )

    def _move_frontier(self, robots: Array) -> None:
        # An attempt that ran out of time before it was decided says nothing.
        tried = robots[self._counts[robots] & (self._waited[robots] > 0.0)]
        surplus = (self._got_on[tried] - self._recipe.success_share).sum()
        lowest, highest = (
            self._recipe.first_height,
            min(self._recipe.last_height, self._heights[-1]),
        )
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


def block_heights(recipe: ClimbingRecipe) -> Array:
    """Return (BLOCKS,) m, from the lowest to the highest."""
    return np.linspace(*recipe.height, BLOCKS)


def _heading(quaternion: Array) -> Array:
    forward = rotations.matrix(quaternion.T)[:, 0]
    heading: Array = np.arctan2(forward[1], forward[0])
    return heading


def _ramp(values: Array, start: float, end: Array | float) -> Array:
    """Return 0 at `start` and 1 at `end`, linear between them and constant beyond."""
    share: Array = np.clip((values - start) / (end - start), 0.0, 1.0)
    return share

"""The task of getting up: roll over gently from any fallen pose, stand, and keep still."""

import functools
import math
from collections.abc import Callable, Mapping

import numpy as np

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.evaluation.fallen import dropped, let_fall, touching_height
from soft_locomotion.evaluation.metrics import joint_power
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot import collision
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.util.arrays import Array
from soft_training.recipe import GetUpRecipe, Recipe, value_at
from soft_training.tasks.interface import Step
from soft_training.tasks.rewards import REWARD_TERMS

_FALLS_A_ROBOT, _FALLS = 16, (2048, 32768)  # in the pool of starts, and its bounds
_UPRIGHT_KEPT = 0.4  # of those that end on the belly, which are soon learned
_FALLING = 0.18  # of the falls are also kept as they touch down, since few come to rest on a side
_RISING = 0.09  # starts between lying and standing, for each fall
_TANGLED, _TANGLED_COPIES = 0.02, 4  # m between two legs; such starts are rare, and the hardest
_DROP = 0.06  # m, at most; as a fall does, it drives the legs into sand
_UPRIGHT_FROM = 0.5  # the cosine of the tilt at which standing begins to pay
_REACH = 0.4  # m
_STRAY, _PLANTED = (0.06, 0.12), 40.0  # m from a foot's place, and N on it
_FAR_TARGET = 0.8  # rad
_SETTLING = (0.25, 0.55)  # rad from the stand pose
_LEG_MARGIN = 0.06  # m
_SOON, _BRAKING = 0.005, 0.15  # s: for the speed of a gap, and in which it may at most close
_SOFT_TOUCH, _CLOSING_WEIGHT = 0.15, 12.0  # m/s, and s/m
_CAREFUL_JOINT_SPEED, _HASTE_WEIGHT = 1.5, 2.0  # rad/s near another leg, and per share beyond it
_CALM_ACTION = 1.2
_CALM_POWER = 100.0  # W
_CALM_JOINT_SPEED = 4.5  # rad/s
_CALM_SPIN = 2.5  # rad/s, of the trunk
_CALM_FALL = 0.5  # m/s, of the trunk
_HARD_STRIKE = 100.0  # N; a harder one costs no more, since impacts would swamp the other terms


def _cosine_of_tilt(step: Step) -> Array:
    return step.snapshot.ground_normal[:, 2]


def _uprightness(step: Step) -> Array:
    """Return (n,): 0 until the robot has rolled over, and 1 when it is level."""
    share: Array = np.maximum(_cosine_of_tilt(step) - _UPRIGHT_FROM, 0.0) / (1.0 - _UPRIGHT_FROM)
    return share


def _foot_distances(step: Step) -> Array:
    """Return (4, n) m from where each foot stands, at any height."""
    offsets = (step.feet - step.stand_feet).T
    distance: Array = np.sqrt(np.square(offsets[0::3]) + np.square(offsets[1::3]))
    return distance


def _tucked(step: Step) -> Array:
    """Return (n,), from 0 to 1: how nearly the feet are in their places."""
    nearness = 1.0 - np.minimum(_foot_distances(step) / _REACH, 1.0)
    share: Array = _uprightness(step) * nearness.mean(axis=0)
    return share


def _stray_foot(step: Step) -> Array:
    """Return (n,), from 0 to 1: how firmly the robot stands on a foot that is out of its place.

    Every bonus falls while a foot is lifted, so without this a policy never finds the step.
    """
    astray = np.interp(_foot_distances(step), _STRAY, (0.0, 1.0))
    planted = np.minimum(step.snapshot.foot_load.T / _PLANTED, 1.0)
    share: Array = _uprightness(step) * (astray * planted).max(axis=0)
    return share


def _rise(step: Step) -> Array:
    """Return (n,), from 0 to 1: how far the feet are below the trunk, also where they have sunk.

    It pays only on tucked feet. A robot that rose on splayed legs could not draw them in.
    """
    x, y, z = step.snapshot.ground_normal.T
    feet = step.feet.T
    levels = feet[0::3] * x + feet[1::3] * y + feet[2::3] * z
    share: Array = np.clip(levels / step.stand_feet[2], 0.0, 1.0).mean(axis=0)
    return np.square(_tucked(step)) * share


def _in_pose(step: Step) -> Array:
    """Return (n,), from 0 to 1. It has a slope far from the stand pose too."""
    share: Array = _uprightness(step) * np.exp(-0.7 * np.sqrt(_squared(step.joint_offset)))
    return share


def _worst_joint(step: Step) -> Array:
    """Return (n,), from 0 to 1. It makes a foot that is stuck in sand worth a step."""
    worst = np.abs(step.joint_offset).max(axis=1)
    share: Array = _uprightness(step) * np.maximum(1.0 - worst / _FAR_TARGET, 0.0)
    return share


def _settled(step: Step) -> Array:
    """Return (n,), from 0 to 1. It rises where the last joint comes near enough to hand over."""
    worst = np.abs(step.joint_offset).max(axis=1)
    share: Array = _uprightness(step) * np.interp(worst, _SETTLING, (1.0, 0.0))
    return share


def _roll(step: Step) -> Array:
    """Return (n,), from 0 to 1. Lifting the nose on the back leads nowhere, and earns none."""
    _, sideways, upward = step.snapshot.ground_normal.T
    share: Array = 1.0 - np.abs(np.arctan2(sideways, upward)) / math.pi
    return share


def _stillness(step: Step) -> Array:
    speed = np.sqrt(_squared(step.snapshot.joint_velocity))
    share: Array = _in_pose(step) * np.exp(-0.25 * speed) * step.feet_down.mean(1, np.float32)
    return share


def _excess(values: Array, most: float) -> Array:
    """Return the (n,) sum of the squared shares by which (n, k) magnitudes are over `most`."""
    return _squared(np.maximum(np.abs(values) * (1.0 / most) - 1.0, 0.0))


def _squared(values: Array) -> Array:
    total: Array = np.square(values).sum(axis=1)
    return total


def _power(step: Step) -> Array:
    return joint_power(step.snapshot.joint_torque, step.snapshot.joint_velocity)


def _action(step: Step) -> Array:
    assert step.action is not None
    return step.action


def _closeness(step: Step) -> Array:
    """Return (n,) how far legs reach into a margin around each other, and how fast they close in.

    A strike is over too soon for most steps to see its force. Haste counts too, since a leg that
    slips off another strikes the next.
    """
    angles, pairs = step.snapshot.joint_position, _leg_pairs(step.robot)
    gaps = collision.gaps(angles, step.robot, pairs)
    soon = collision.gaps(angles + _SOON * step.snapshot.joint_velocity, step.robot, pairs)
    too_fast = (gaps - soon) / _SOON - _SOFT_TOUCH - gaps / _BRAKING
    closing: Array = _CLOSING_WEIGHT * too_fast.clip(0.0, 1.0).sum(axis=1)
    near = np.clip(1.0 - gaps / _LEG_MARGIN, 0.0, 1.0)
    haste = np.sqrt(_excess(step.snapshot.joint_velocity, _CAREFUL_JOINT_SPEED))
    total: Array = _squared(near) + closing + _HASTE_WEIGHT * np.square(near.max(axis=1)) * haste
    return total


@functools.cache
def _leg_pairs(robot: Robot) -> Array:
    """Return the shapes that can meet. A foot is left out, since its calf ends in it."""
    return np.array([pair for pair in collision.pairs_that_can_meet(robot) if min(pair) >= 4])


# `config/recipes/get_up.yaml` explains each. A recipe may also name those of `REWARD_TERMS`.
_TERMS: dict[str, Callable[[Step], Array]] = {
    # In the angle, because its cosine has no slope for a robot that lies on its back.
    "rolled_over": lambda step: 1.0 - np.arccos(_cosine_of_tilt(step).clip(-1.0, 1.0)) / math.pi,
    "tucked": _tucked,
    "risen": _rise,
    "in_pose": _in_pose,
    "roll": _roll,
    "worst_joint": _worst_joint,
    "settled": _settled,
    "still": _stillness,
    "splay": lambda step: _uprightness(step) * _squared(step.joint_offset[:, 0::3]),
    "stray_foot": _stray_foot,
    "high_power": lambda step: _excess(_power(step)[:, None], _CALM_POWER),
    "fast_joints": lambda step: _excess(step.snapshot.joint_velocity, _CALM_JOINT_SPEED),
    "fast_spin": lambda step: _excess(step.snapshot.state.angular_velocity, _CALM_SPIN),
    "fast_trunk": lambda step: _excess(step.snapshot.linear_velocity, _CALM_FALL),
    "action": lambda step: _squared(_action(step)),
    "strong_action": lambda step: _excess(_action(step), _CALM_ACTION),
    "close_legs": _closeness,
    "self_strike": lambda step: np.square(np.minimum(step.snapshot.self_load / _HARD_STRIKE, 1.0)),
}


def _terms(recipe: Recipe) -> dict[str, Callable[[Step], Array]]:
    """Return all terms. Two are of the targets before any limit, where actions still differ."""
    scale = np.array(recipe.control.action_scale, np.float32)

    def wanted(step: Step) -> Array:
        target: Array = step.snapshot.joint_position + scale * _action(step)
        return target

    def aim(step: Step) -> Array:
        miss = np.abs(wanted(step) - step.stand_pose).mean(axis=1)
        share: Array = np.square(_tucked(step)) * (1.0 - miss / _FAR_TARGET)
        return share

    def in_range(step: Step) -> Array:
        target = wanted(step)
        share: Array = 1.0 - np.abs(target - clamp_targets(target, step.robot)).sum(axis=1)
        return share

    return REWARD_TERMS | _TERMS | {"aim": aim, "in_range": in_range}


def checked_reward(recipe: Recipe) -> GetUpRecipe:
    """Return the recipe's reward for getting up. Refuse none, or a term that no table has."""
    reward, known = recipe.get_up_reward, _terms(recipe)
    if reward is None:
        raise SoftLocomotionError("the task get_up needs a get_up_reward; use 'base: get_up'")
    for name in (*reward.bonuses, *reward.costs, *reward.hints):
        if name not in known:
            hint = suggest(name, known)
            raise SoftLocomotionError(f"unknown term '{name}' under get_up_reward; {hint}")
    return reward


class GetUp:
    """A `Task`. It has no commands, and only the time limit ends an episode."""

    body_contact = True

    def __init__(self, recipe: Recipe, robot: Robot) -> None:
        self.robot, self._reward, self._terms = robot, checked_reward(recipe), _terms(recipe)
        self._stand_pose, self._count = np.array(recipe.contract().stand_pose), recipe.robots

    def starts(self, random: np.random.Generator, count: int) -> Start:
        """Return robots as they came to rest after a fall, from a little higher up."""
        heights, turns, angles = self._pool
        chosen = random.integers(len(heights), size=count)
        return Start(
            heights[chosen] + random.uniform(0.0, _DROP, count), turns[chosen], angles[chosen]
        )

    def commands(self, random: np.random.Generator, count: int, first: bool) -> Array:
        """Return zeros."""
        return np.zeros((count, 3))

    def terminated(self, step: Step) -> Array:
        """Return that no episode ends, so that no cost can make giving up pay."""
        return np.zeros(len(step.command), bool)

    def rewards(self, step: Step, terminated: Array) -> tuple[Array, Array]:
        """Return the bonuses and hints less the costs, and no barrier reward."""
        reward = self._reward
        scale = value_at(reward.cost_scale, step.iteration)
        total = self._sum(reward.bonuses, step) - scale * self._sum(reward.costs, step)
        if scale < 1.0:
            total += (1.0 - scale) * self._sum(reward.hints, step)
        return total, np.zeros_like(total)

    def _sum(self, weights: Mapping[str, float], step: Step) -> Array:
        terms = (
            weights[name] * self._terms[name](step) for name in sorted(weights) if weights[name]
        )
        return sum(terms, np.zeros(len(step.command), np.float32))

    @functools.cached_property
    def _pool(self) -> tuple[Array, Array, Array]:
        """Heights, quaternions and joint angles. They are made once, since falling takes time."""
        random, robot = np.random.default_rng(0), self.robot
        falls = int(np.clip(_FALLS_A_ROBOT * self._count, *_FALLS))
        falling, risers = round(_FALLING * falls), round(_RISING * falls)
        start = dropped(random, falls, robot, self._stand_pose)
        simulator = make_simulator("native", falls, 0.05, robot=robot)
        let_fall(simulator, Scene(RigidLaw(0.7)), start)
        rest = simulator.read()
        once = (rest.ground_normal[:, 2] < _UPRIGHT_FROM) | (random.random(falls) < _UPRIGHT_KEPT)
        gaps = collision.gaps(rest.joint_position, robot, _leg_pairs(robot)).min(axis=1)
        kept = np.arange(falls).repeat(np.where(gaps < _TANGLED, _TANGLED_COPIES, once))
        # On the way up, from which a new policy learns what standing is worth.
        share = random.uniform(0.0, 1.3, (risers, 1)).clip(max=1.0)
        rising = robot.folded_pose + share * (self._stand_pose - robot.folded_pose)
        rising = clamp_targets(rising + random.uniform(-0.2, 0.2, rising.shape), robot)
        level = np.tile([1.0, 0.0, 0.0, 0.0], (risers, 1))
        turns = np.concatenate([rest.state.quaternion[kept], start.quaternion[:falling], level])
        angles = np.concatenate([rest.joint_position[kept], start.joint_position[:falling], rising])
        return touching_height(turns, angles, robot), turns, angles

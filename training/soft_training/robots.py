"""Drawing the robots of training: each episode's delay, masses and motors."""

import dataclasses

import numpy as np

from soft_locomotion.evaluation.protocol import delays_of
from soft_locomotion.robot.actuator import Motors
from soft_locomotion.robot.description import Robot
from soft_locomotion.sim.interface import Variation
from soft_locomotion.util.arrays import Array
from soft_training.recipe import Recipe, RobotRecipe

_WHOLE_ROBOT = [each.name for each in dataclasses.fields(Variation) if type(each.default) is float]
_WEAK_CHANCES = np.tile([1.0, 1.0, 4.0], 4) / 24.0  # the knees work hardest, and tire first


def draw_robots(
    recipe: RobotRecipe, robot: Robot, random: np.random.Generator, count: int
) -> tuple[Array, Variation]:
    """Return the (count,) delays, s, and the masses and motors of that many episodes."""
    delay = random.uniform(*recipe.delay, count)
    low, high = np.array([getattr(recipe, name) for name in _WHOLE_ROBOT]).T
    scalars = dict(zip(_WHOLE_ROBOT, random.uniform(low, high, (count, len(low))).T, strict=True))
    shift = random.uniform(-recipe.trunk_shift, recipe.trunk_shift, (count, 3))
    motors = _draw_motors(recipe, robot.motors, random, count)
    return delay, Variation(trunk_shift=shift, motors=motors, **scalars)


def widened_to_robot(recipe: Recipe, robot: Robot) -> Recipe:
    """Return `recipe` with ranges that cover the delay and the sensor errors of a robot's file."""
    if robot.delay is not None:
        delays = (*recipe.robot.delay, *delays_of(robot))
        ranges = recipe.robot.model_copy(update={"delay": (min(delays), max(delays))})
        recipe = recipe.model_copy(update={"robot": ranges})
    return recipe.model_copy(update={"sensors": recipe.sensors.at_least(robot.sensors)})


def _draw_motors(
    recipe: RobotRecipe, own: Motors, random: np.random.Generator, count: int
) -> Motors:
    """The motors of one robot are of one make and age, so they share most of each draw."""

    def within(bounds: tuple[float, float]) -> Array:
        share = (0.8 + 0.2 * random.random((count, 12))) * random.random((count, 1))
        return bounds[0] + (bounds[1] - bounds[0]) * share

    strength = 1.0 + recipe.strength_spread * random.uniform(-1.0, 1.0, (count, 12))
    weak = np.flatnonzero(random.random(count) < recipe.weak_share)
    joints = random.choice(12, len(weak), p=_WEAK_CHANCES)
    strength[weak, joints] = random.uniform(*recipe.weak_strength, len(weak))
    return dataclasses.replace(
        own,
        strength=own.strength * strength,
        torque_lag=own.torque_lag + within(recipe.torque_lag),
        speed_filter=own.speed_filter * random.uniform(*recipe.speed_filter_scale, (count, 1)),
        backlash=own.backlash + within(recipe.backlash),
        friction_per_torque=own.friction_per_torque + within(recipe.friction_per_torque),
    )

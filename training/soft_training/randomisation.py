"""Drawing each episode's ground, robot, start and commands."""

import dataclasses
import math

import numpy as np

from soft_locomotion.arrays import Array
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.sim.interface import Scene, Start, Variation
from soft_training.recipe import CommandRecipe, GroundRecipe, Recipe, RobotRecipe, value_at


def draw_scene(recipe: Recipe, random: np.random.Generator, count: int, iteration: float) -> Scene:
    """Return `count` scenes for that point of the curriculum."""
    ground = recipe.ground
    kind = random.random(count)
    slope = np.where(kind < 1.0 - ground.steepest_share, random.random(count), 1.0)
    slope *= (kind >= ground.level_share) * value_at(ground.max_slope, iteration)
    soft = random.random(count) < value_at(ground.soft_share, iteration)
    return Scene(
        _draw_law(ground, random, slope, soft),
        slope,
        random.uniform(*recipe.robot.delay, count),
        _draw_variation(recipe.robot, random, count),
    )


def draw_start(robot: RobotRecipe, random: np.random.Generator, count: int, pose: Array) -> Start:
    """Return `count` starts around `pose`, from undisturbed to the recipe's worst."""
    severity = random.random((count, 1))

    def spread(half_width: float, width: int) -> Array:
        return severity * random.uniform(-half_width, half_width, (count, width))

    resting = Start.resting(
        clamp_targets(pose + spread(robot.start_joint_offset, 12)),
        random.uniform(-math.pi, math.pi, count),
    )
    roll, pitch = spread(robot.start_tilt, 2).T
    tilt = rotations.multiply(rotations.about_axis(0, roll), rotations.about_axis(1, pitch))
    # Tilting lowers a foot by about its distance from the middle times the angle.
    lift = 0.13 * np.abs(roll) + 0.2 * np.abs(pitch)
    return Start(
        resting.height + lift,
        rotations.multiply(resting.quaternion, tilt),
        resting.joint_position,
        linear_velocity=spread(robot.start_speed, 3),
        angular_velocity=spread(robot.start_speed, 3),
    )


def draw_commands(
    commands: CommandRecipe, random: np.random.Generator, count: int, first: bool = False
) -> Array:
    """Return (count, 3) vx, vy, wz; `first` if they begin an episode."""
    drawn: Array = random.uniform(-1.0, 1.0, (count, 3)) * commands.limit
    drawn *= random.random((count, 3)) >= commands.axis_off_chance
    slow = random.random((count, 1)) < commands.slow_share
    drawn *= np.where(slow, random.uniform(0.05, 0.5, (count, 1)), 1.0)
    drawn *= random.random((count, 1)) >= (
        commands.first_stand_share if first else commands.stand_share
    )
    return drawn


def _draw_law(
    ground: GroundRecipe, random: np.random.Generator, slope: Array, soft: Array
) -> SoftLaw:
    def uniform(bounds: tuple[float, float]) -> Array:
        return random.uniform(*bounds, len(soft))

    def log_uniform(bounds: tuple[float, float]) -> Array:
        return np.exp(uniform((math.log(bounds[0]), math.log(bounds[1]))))

    k_min, c_down = log_uniform(ground.k_min), log_uniform(ground.c_down)
    # No gait holds a slope steeper than the friction coefficient.
    mu_k = np.maximum(uniform(ground.mu_k), slope + ground.grip_margin)
    yielding = SoftLaw(
        k_min=k_min,
        k_max=k_min * uniform(ground.k_max_ratio),
        l_t=uniform(ground.l_t),
        c_down=c_down,
        c_up=c_down * uniform(ground.c_up_ratio),
        mu_k=mu_k,
        mu_s=mu_k * uniform(ground.mu_s_ratio),
        v_coulomb=uniform(ground.v_coulomb),
        v_stribeck=uniform(ground.v_stribeck),
    )
    pairs = zip(vars(yielding).values(), vars(SoftLaw.rigid(mu_k)).values(), strict=True)
    return SoftLaw(*(np.where(soft, *pair) for pair in pairs))


def _draw_variation(robot: RobotRecipe, random: np.random.Generator, count: int) -> Variation:
    names = [field.name for field in dataclasses.fields(Variation) if field.name != "trunk_shift"]
    low, high = np.array([getattr(robot, name) for name in names]).T
    scalars = random.uniform(low, high, (count, len(names))).T
    shift = random.uniform(-robot.trunk_shift, robot.trunk_shift, (count, 3))
    return Variation(trunk_shift=shift, **dict(zip(names, scalars, strict=True)))

"""Drawing each episode's scene, robot, start and commands."""

import dataclasses
import math

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1, symmetric_pose
from soft_locomotion.robot.kinematics import resting_height
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.sim.interface import Scene, Start, Variation
from soft_locomotion.util.arrays import Array
from soft_training.grounds import Grounds
from soft_training.recipe import CommandRecipe, Recipe, RobotRecipe


def draw_episodes(
    recipe: Recipe, grounds: Grounds, random: np.random.Generator, count: int, iteration: float
) -> tuple[Scene, Start]:
    """Return the scenes and starts of `count` episodes at that point of the curriculum."""
    robot, (law, slope, place) = recipe.robot, grounds.draw(count, iteration)
    delay, variation = random.uniform(*robot.delay, count), _draw_variation(robot, random, count)
    pose = symmetric_pose(recipe.control.stand_pose).astype(np.float32)
    start = dataclasses.replace(_draw_start(robot, random, count, pose), position=place)
    return Scene(law, slope, delay, variation, grounds.terrain), start


def _draw_start(robot: RobotRecipe, random: np.random.Generator, count: int, pose: Array) -> Start:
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
        resting_height(resting.joint_position, go1()) + lift,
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


def _draw_variation(robot: RobotRecipe, random: np.random.Generator, count: int) -> Variation:
    names = [field.name for field in dataclasses.fields(Variation) if field.name != "trunk_shift"]
    low, high = np.array([getattr(robot, name) for name in names]).T
    scalars = random.uniform(low, high, (count, len(names))).T
    shift = random.uniform(-robot.trunk_shift, robot.trunk_shift, (count, 3))
    return Variation(trunk_shift=shift, **dict(zip(names, scalars, strict=True)))

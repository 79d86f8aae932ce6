"""The walking task: follow velocity commands in a trot, and do not fall."""

import math

import numpy as np

from soft_locomotion.evaluation.metrics import has_fallen
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import resting_height
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.sim.interface import Start
from soft_locomotion.util.arrays import Array
from soft_training.recipe import Recipe
from soft_training.tasks.interface import Step
from soft_training.tasks.rewards import (
    barrier_reward,
    climbing_reward,
    penalty_factor,
    recovery_reward,
    resting_reward,
    tracking_reward,
)


class Walking:
    """A `Task`. To change one part of it, make a subclass and add that to `TASKS`."""

    body_contact = True

    def __init__(self, recipe: Recipe, robot: Robot) -> None:
        self.recipe, self.robot = recipe, robot
        self.stand_pose = np.array(recipe.contract().stand_pose, np.float32)

    def starts(self, random: np.random.Generator, count: int) -> Start:
        """Return starts near the stand pose, from undisturbed to the recipe's worst."""
        limits, severity = self.recipe.robot, random.random((count, 1))

        def spread(half_width: float, width: int) -> Array:
            return severity * random.uniform(-half_width, half_width, (count, width))

        pose = clamp_targets(self.stand_pose + spread(limits.start_joint_offset, 12), self.robot)
        heading = rotations.about_axis(2, random.uniform(-math.pi, math.pi, count))
        roll, pitch = spread(limits.start_tilt, 2).T
        tilt = rotations.multiply(rotations.about_axis(0, roll), rotations.about_axis(1, pitch))
        # Tilting lowers a foot by about its distance from the middle times the angle.
        lift = 0.13 * np.abs(roll) + 0.2 * np.abs(pitch)
        return Start(
            resting_height(pose, self.robot) + lift,
            rotations.multiply(heading, tilt),
            pose,
            linear_velocity=spread(limits.start_speed, 3),
            angular_velocity=spread(limits.start_speed, 3),
        )

    def commands(self, random: np.random.Generator, count: int, first: bool) -> Array:
        """Return commands within the recipe's limit. Some are slow or zero."""
        recipe = self.recipe.commands
        drawn: Array = random.uniform(-1.0, 1.0, (count, 3)) * recipe.limit
        drawn *= random.random((count, 3)) >= recipe.axis_off_chance
        slow = random.random((count, 1)) < recipe.slow_share
        drawn *= np.where(slow, random.uniform(0.05, 0.5, (count, 1)), 1.0)
        stand_share = recipe.first_stand_share if first else recipe.stand_share
        drawn *= random.random((count, 1)) >= stand_share
        return drawn

    def terminated(self, step: Step) -> Array:
        """Return which robots have fallen, gone down on a knee, or struck one leg with another."""
        limits, at_edge = self.recipe.robot, step.edges.near if step.edges else False
        kneeling = _exceeds(step.knee_load, limits.max_knee_load)
        struck = _exceeds(step.snapshot.self_load, limits.max_self_load)
        clumsy = (kneeling | struck & np.logical_not(step.staggering)) & np.logical_not(at_edge)
        ended: Array = (has_fallen(step.snapshot) | clumsy) & np.logical_not(step.held)
        return ended

    def rewards(self, step: Step, terminated: Array) -> tuple[Array, Array]:
        """Return the recipe's two rewards. A fall replaces the standard one."""
        recipe, climbing = self.recipe, self.recipe.climbing
        # A runner's errors and motions are judged in proportion to its speed.
        pace = np.maximum(step.command[:, 0] / np.float32(recipe.commands.limit[0]), 1.0)
        earned = tracking_reward(recipe.standard_reward, step, pace)
        barrier, style = barrier_reward(recipe.barrier_reward, step, pace), pace**-2
        if edges := step.edges:
            # No trot gets over an edge, so there only the progress counts.
            progress = climbing_reward(edges, step.command[:, 0], climbing.progress_share)
            earned = np.where(edges.crossing, climbing.standard_reward * progress, earned)
            barrier = np.where(edges.crossing, climbing.barrier_reward * progress, barrier)
            style = np.where(edges.near, climbing.style_share, style)
        if np.any(step.staggering):
            # Any step that catches the robot is right, in time with the clock or not.
            recovery = recovery_reward(step)
            earned = np.where(step.staggering, climbing.standard_reward * recovery, earned)
            barrier = np.where(step.staggering, climbing.barrier_reward * recovery, barrier)
            style = np.where(step.staggering, climbing.style_share, style)
        if np.any(step.held):
            rest = resting_reward(step)
            earned = np.where(step.held, climbing.standard_reward * rest, earned)
            barrier, style = np.where(step.held, rest, barrier), np.where(step.held, 0.0, style)
        standard = earned * penalty_factor(recipe.standard_reward, step, style)
        return np.where(terminated, recipe.standard_reward.fall, standard), barrier


def _exceeds(load: Array, most: float | None) -> Array:
    return load > (math.inf if most is None else most)

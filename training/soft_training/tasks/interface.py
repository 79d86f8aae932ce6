"""What a task is: its starts, commands, rewards and endings.

`Environment` does the rest for every task: grounds, differences between robots, sensor errors,
pushes, observations and the time limit of an episode.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from soft_locomotion.evaluation.metrics import CONTACT_LOAD
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.sim.interface import Snapshot, Start
from soft_locomotion.util.arrays import Array
from soft_training.climbing import Edges


@dataclass(frozen=True)
class Step:
    """One control step of n robots."""

    robot: Robot
    snapshot: Snapshot  # the true state after the step
    command: Array  # (n, 3) vx, vy in m/s and wz in rad/s; zero in stand mode
    standing: Array  # (n,) whether in stand mode
    phase: Array  # (n,) rad of the gait clock
    target: Array  # (n, 12) rad, the joint targets of this step
    past_targets: tuple[Array, Array]  # the same, one and two steps earlier
    stand_pose: Array  # (12,) rad
    iteration: float = 0.0  # the run's place in the recipe's schedules
    edges: Edges | None = None  # how each robot stands to its block; None without a course
    held: Array | bool = False  # (n,) whether a hand holds the trunk in the air
    staggering: Array | bool = False  # (n,) whether it was shoved a moment ago
    action: Array | None = None  # (n, 12) as the policy gave it, before any limit

    @cached_property
    def feet_down(self) -> Array:
        """(n, 4) whether each foot bears load."""
        return self.snapshot.foot_load > CONTACT_LOAD

    @cached_property
    def knee_load(self) -> Array:
        """(n,) N of the ground on the knees and the thighs together."""
        thighs = [index for index, shape in enumerate(self.robot.shapes) if shape.link == 1]
        on_thighs = self.snapshot.shape_load[:, thighs].sum(axis=1)
        load: Array = np.maximum(on_thighs - self.snapshot.self_load, 0.0)
        return load

    @cached_property
    def feet(self) -> Array:
        """(n, 12) m: x, y and z of each foot in the trunk's frame."""
        return foot_positions(self.snapshot.state.joint_position, self.robot)

    @cached_property
    def stand_feet(self) -> Array:
        """(12,) m: the same in the stand pose."""
        return foot_positions(self.stand_pose, self.robot)

    @cached_property
    def foot_offsets(self) -> tuple[Array, Array]:
        """The feet's offsets from the stand pose, m: each one's own (n, 12), and a shared (n, 3).

        On a slope all four feet have to move downhill together, so the shared part is no fault.
        """
        offsets = (self.feet - self.stand_feet).T.reshape(4, 3, -1)
        shared = 0.25 * offsets.sum(axis=0)
        return (offsets - shared).reshape(12, -1).T, shared.T

    @cached_property
    def joint_offset(self) -> Array:
        """(n, 12) rad from the stand pose."""
        offset: Array = self.snapshot.state.joint_position - self.stand_pose
        return offset


class Task(Protocol):
    """What the robots learn. Draw only from `random`, so that a seed fixes the run."""

    body_contact: bool  # False lets only the feet touch the ground, which is faster

    def starts(self, random: np.random.Generator, count: int) -> Start:
        """Return the first state of `count` episodes. The environment chooses their x and y."""

    def commands(self, random: np.random.Generator, count: int, first: bool) -> Array:
        """Return (count, 3) vx, vy in m/s and wz in rad/s; `first` if they begin an episode."""

    def terminated(self, step: Step) -> Array:
        """Return (n,) whether this step ends the episode, as a fall does."""

    def rewards(self, step: Step, terminated: Array) -> tuple[Array, Array]:
        """Return the standard and the barrier reward, each (n,). Each has its own critic."""

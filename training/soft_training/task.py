"""The walking task: many robots, each restarted when it falls or its episode ends."""

import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.control.observation import ObservationBuilder
from soft_locomotion.evaluation.metrics import has_fallen, tracking_error
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.sim.interface import Simulator, Snapshot
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array
from soft_training import privileged, randomisation, rewards
from soft_training.grounds import Grounds
from soft_training.recipe import Recipe

# Training simulates only the feet's contact, so a robot this low counts as down on its knees.
_LOWEST_TRUNK_CLEARANCE = 0.06  # m


@dataclass(frozen=True)
class Feedback:
    """What one step gave each robot."""

    rewards: Array  # (n, 2): standard, barrier
    fell: Array  # (n,)
    timed_out: Array  # (n,)
    tracking_error: Array  # (n,)


class Task:
    """Steps the robots and keeps their observations.

    Attributes:
        iteration: the point of the curriculum that new episodes are drawn for.
        commands: (n, 3) vx, vy, wz.
        measured: the sensor sample that `observation` was built from.
        observation: (n, size) for the actor and the estimator.
        critic_observation: (n, size) without noise.
        privileged: (n, size) true values.
    """

    def __init__(
        self,
        recipe: Recipe,
        simulator: Simulator,
        random: np.random.Generator,
        iteration: float = 0.0,
    ) -> None:
        self._recipe, self._simulator, self._random = recipe, simulator, random
        self._contract = contract = recipe.contract()
        count = simulator.count
        self._pose = np.array(contract.stand_pose, np.float32)
        self._gains = np.full(12, contract.kp), np.full(12, contract.kd)
        self._grounds = Grounds(recipe.ground, random)
        self._sensors = Sensors(recipe.sensors, random, count)
        self._actor_view, self._critic_view = (
            ObservationBuilder(terms, contract.gait, contract.period, count)
            for terms in (contract.observation, recipe.learner.critic_observation)
        )
        self._target, self._previous_target = np.zeros((2, 12, count), np.float32).transpose(
            0, 2, 1
        )
        self._scene_values = np.zeros((privileged.SCENE_SIZE, count), np.float32)
        self._episode_steps = max(1, round(recipe.episode_seconds / contract.period))
        self._steps_left = np.zeros(count, int)
        self.iteration = iteration
        self.commands = np.zeros((3, count), np.float32).T
        self._restart(np.arange(count))
        # Episodes that all ended together would make successive batches unlike each other.
        self._steps_left = random.integers(1, self._episode_steps + 1, count)
        self._observe(simulator.read())

    def step(self, action: Array) -> Feedback:
        """Apply (n, 12) actions for one control period."""
        target = self._contract.targets(np.asfortranarray(action))
        self._simulator.step(JointCommand(target - self._sensors.joint_zero, *self._gains))
        snapshot = self._simulator.read()
        feedback = self._judge(snapshot, target)
        self._previous_target, self._target = self._target, target
        self._disturb()
        ended = np.flatnonzero(feedback.fell | feedback.timed_out)
        if len(ended):
            self._restart(ended)
        self._observe(self._simulator.read())
        return feedback

    def _judge(self, snapshot: Snapshot, target: Array) -> Feedback:
        recipe, view = self._recipe, self._actor_view
        command = self.commands * ~view.standing[:, None]
        outcome = rewards.Outcome(
            snapshot,
            command,
            view.standing,
            view.phase + math.tau * self._contract.period / self._contract.gait.period,
            (target, self._target, self._previous_target),
            self._pose,
        )
        fell = has_fallen(snapshot) | (snapshot.trunk_clearance < _LOWEST_TRUNK_CLEARANCE)
        if recipe.robot.least_foot_gap is not None:
            gaps = rewards.foot_gaps(foot_positions(snapshot.state.joint_position))
            fell |= gaps.min(axis=1) < recipe.robot.least_foot_gap
        standard = rewards.standard_reward(recipe.standard_reward, outcome)
        standard = np.where(fell, recipe.standard_reward.fall, standard)
        self._steps_left -= 1
        return Feedback(
            np.stack([standard, rewards.barrier_reward(recipe.barrier_reward, outcome)], axis=1),
            fell,
            (self._steps_left <= 0) & ~fell,
            tracking_error(command, snapshot.planar_velocity),
        )

    def _disturb(self) -> None:
        """Push a few robots and give a few a new command."""
        robot, commands = self._recipe.robot, self._recipe.commands
        if len(pushed := self._pick(robot.pushes_per_second)):
            push = self._random.uniform(-robot.push_speed, robot.push_speed, (len(pushed), 3))
            self._simulator.push(pushed, push * (1.0, 1.0, 0.0))
        if len(chosen := self._pick(commands.changes_per_second)):
            self.commands[chosen] = randomisation.draw_commands(commands, self._random, len(chosen))

    def _pick(self, times_per_second: float) -> Array:
        chance = times_per_second * self._contract.period
        return np.flatnonzero(self._random.random(self._simulator.count) < chance)

    def _restart(self, robots: Array) -> None:
        recipe, random, count = self._recipe, self._random, len(robots)
        scene, start = randomisation.draw_episodes(
            recipe, self._grounds, random, count, self.iteration
        )
        self._simulator.place(scene, start, robots)
        self._sensors.recalibrate(robots)
        self._scene_values[:, robots] = privileged.scene_values(scene)
        self.commands[robots] = randomisation.draw_commands(recipe.commands, random, count, True)
        self._target[robots] = self._previous_target[robots] = self._pose
        self._steps_left[robots] = self._episode_steps
        phase = math.pi * random.integers(0, 2, count)
        self._actor_view.restart(robots, phase)
        self._critic_view.restart(robots, phase)

    def _observe(self, snapshot: Snapshot) -> None:
        self.measured: RobotState = self._sensors.measure(snapshot.state)
        self.observation = self._actor_view.observe(self.measured, self._target, self.commands)
        true_target = self._target - self._sensors.joint_zero
        self.critic_observation = self._critic_view.observe(
            snapshot.state, true_target, self.commands
        )
        self.privileged = privileged.privileged_values(snapshot, self._scene_values)

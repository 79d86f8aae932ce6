"""Many robots doing a task. Each starts a new episode as soon as its last one ends."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.control.observation import ObservationBuilder
from soft_locomotion.evaluation.metrics import CONTACT_LOAD, tracking_error
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Snapshot, Variation
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array
from soft_training.grounds import Grounds
from soft_training.recipe import Recipe, RobotRecipe
from soft_training.tasks import find_task
from soft_training.tasks.interface import Step

_MIN_DAMPING = 1.0  # N s/m; a ground file may have none, which has no logarithm
_MAX_FOOT_LOAD = 200.0  # N; impacts on rigid ground would swamp the normaliser's scale
_EARLY_END = 0.02  # of an episode's time, by which it may be cut short


@dataclass(frozen=True)
class Feedback:
    """What one step gave each robot."""

    rewards: Array  # (n, 2): standard, barrier
    terminated: Array  # (n,) whether the task ended the episode, as after a fall
    truncated: Array  # (n,) whether the episode's time ran out
    tracking_error: Array  # (n,)


class Environment:
    """Steps `count` robots in the recipe's task, and keeps their observations.

    Attributes:
        iteration: the point of the curriculum that new episodes are drawn for.
        commands: (n, 3) vx, vy, wz.
        measured: the sensor sample that `observation` was built from.
        observation: (n, size) for the actor and the estimator.
        critic_input: (n, size) the privileged values, then an observation without sensor errors.
    """

    def __init__(
        self,
        recipe: Recipe,
        robot: Robot,
        count: int,
        random: np.random.Generator,
        iteration: float = 0.0,
        backend: str = "native",
        threads: int = 1,
    ) -> None:
        self._recipe, self._robot, self._random = recipe, robot, random
        self._task = find_task(recipe)(recipe, robot)
        self._contract = contract = recipe.contract()
        self.simulator = make_simulator(
            backend,
            count,
            contract.period,
            time_step=recipe.time_step,
            body_contact=self._task.body_contact,
            threads=threads,
            robot=robot,
        )
        self._pose = np.array(contract.stand_pose, np.float32)
        self._gains = np.full(12, contract.kp), np.full(12, contract.kd)
        self._grounds = Grounds(recipe.ground, random, count)
        self._sensors = Sensors(recipe.sensors, random, count)
        self._actor_view, self._critic_view = (
            ObservationBuilder(terms, contract.gait, contract.period, count, robot)
            for terms in (contract.observation, recipe.learner.critic_observation)
        )
        # Like the engine's arrays, these keep the robots next to each other in memory.
        self._target = np.zeros((count, 12), np.float32, order="F")
        self._previous_target = np.zeros_like(self._target)
        self.commands = np.zeros((count, 3), np.float32, order="F")
        self._scene_values = np.zeros((5, count), np.float32)
        self._episode_steps = max(1, round(recipe.episode_seconds / contract.period))
        self._steps_left = np.zeros(count, int)
        self.iteration = iteration
        self._restart(np.arange(count))
        # Episodes that all ended together would make successive batches unlike each other.
        self._steps_left = random.integers(1, self._episode_steps + 1, count)
        self._observe(self.simulator.read())

    def step(self, action: Array) -> Feedback:
        """Apply (n, 12) actions for one control period, and restart the episodes that end."""
        contract, view = self._contract, self._actor_view
        target = contract.targets(np.asfortranarray(action), self._robot)
        self._push()
        self.simulator.step(JointCommand(target - self._sensors.joint_zero, *self._gains))
        step = Step(
            robot=self._robot,
            snapshot=self.simulator.read(),
            command=self.commands * ~view.standing[:, None],
            standing=view.standing,
            phase=view.phase + math.tau * contract.period / contract.gait.period,
            target=target,
            past_targets=(self._target, self._previous_target),
            stand_pose=self._pose,
            iteration=self.iteration,
        )
        self._steps_left -= 1
        terminated = self._task.terminated(step)
        # Restarting many robots costs little more than one, so those that are nearly due join in.
        restarting = terminated.any() or self._steps_left.min() <= 0
        nearly_due = self._steps_left <= _EARLY_END * self._episode_steps
        truncated = nearly_due & ~terminated & restarting
        rewards = np.stack(self._task.rewards(step, terminated), axis=1, dtype=np.float32)
        error = tracking_error(step.command, step.snapshot.planar_velocity)
        self._previous_target, self._target = self._target, target
        if len(chosen := self._pick(self._recipe.commands.changes_per_second)):
            self.commands[chosen] = self._task.commands(self._random, len(chosen), first=False)
        if restarting:
            self._restart(np.flatnonzero(terminated | truncated))
        self._observe(self.simulator.read() if restarting else step.snapshot)
        return Feedback(rewards, terminated, truncated, error)

    def _push(self) -> None:
        robot = self._recipe.robot
        if len(pushed := self._pick(robot.pushes_per_second)):
            push = self._random.uniform(-robot.push_speed, robot.push_speed, (len(pushed), 3))
            self.simulator.push(pushed, push * (1.0, 1.0, 0.0))

    def _pick(self, times_per_second: float) -> Array:
        chance = times_per_second * self._contract.period
        return np.flatnonzero(self._random.random(self.simulator.count) < chance)

    def _restart(self, robots: Array) -> None:
        random, count = self._random, len(robots)
        law, slope, position = self._grounds.draw(robots, self.iteration)
        delay, variation = draw_robots(self._recipe.robot, random, count)
        scene = Scene(law, slope, delay, variation, self._grounds.terrain)
        start = dataclasses.replace(self._task.starts(random, count), position=position)
        self.simulator.place(scene, start.moved_clear(self._robot, scene.terrain, count), robots)
        self._sensors.recalibrate(robots)
        self._scene_values[:, robots] = _scene_values(scene)
        self.commands[robots] = self._task.commands(random, count, first=True)
        self._target[robots] = self._previous_target[robots] = self._pose
        self._steps_left[robots] = self._episode_steps
        phase = math.pi * random.integers(0, 2, count)
        self._actor_view.restart(robots, phase)
        self._critic_view.restart(robots, phase)

    def _observe(self, snapshot: Snapshot) -> None:
        self.measured: RobotState = self._sensors.measure(snapshot.state)
        self.observation = self._actor_view.observe(self.measured, self._target, self.commands)
        true_target = self._target - self._sensors.joint_zero
        # The estimator learns the first three. `symmetry.PRIVILEGED` lists all in this order.
        privileged = [
            snapshot.linear_velocity.T,
            snapshot.foot_clearance.T,
            snapshot.foot_load.T > CONTACT_LOAD,
            np.minimum(snapshot.foot_load.T, _MAX_FOOT_LOAD),
            snapshot.ground_normal.T,
            snapshot.height[None],
            self._scene_values,
        ]
        exact = self._critic_view.observe(snapshot.state, true_target, self.commands)
        self.critic_input = np.concatenate([*privileged, exact.T], dtype=np.float32).T


def draw_robots(
    recipe: RobotRecipe, random: np.random.Generator, count: int
) -> tuple[Array, Variation]:
    """Return the (count,) delays, s, and the masses and motors of that many episodes."""
    delay = random.uniform(*recipe.delay, count)
    names = [field.name for field in dataclasses.fields(Variation) if type(field.default) is float]
    low, high = np.array([getattr(recipe, name) for name in names]).T
    scalars = random.uniform(low, high, (count, len(names))).T
    shift = random.uniform(-recipe.trunk_shift, recipe.trunk_shift, (count, 3))
    return delay, Variation(trunk_shift=shift, **dict(zip(names, scalars, strict=True)))


def _scene_values(scene: Scene) -> Array:
    """Return the (5, n) privileged values that stay the same through an episode."""
    stiffness, damping, friction = scene.law.nominal()
    damping = np.maximum(damping, _MIN_DAMPING)
    return np.array(
        [np.log(stiffness), np.log(damping), friction, scene.delay, scene.variation.payload]
    )

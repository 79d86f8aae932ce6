"""Many robots doing a task. Each starts a new episode as soon as its last one ends."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.control.observation import ObservationBuilder
from soft_locomotion.control.upright import has_got_up
from soft_locomotion.evaluation.metrics import CONTACT_LOAD, tracking_error
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Snapshot, Start
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array
from soft_training.climbing import PRIVILEGED_SIZE, Edges
from soft_training.grounds import Grounds
from soft_training.hardening import (
    NOT_HARDENED,
    nearly_struck,
    with_extreme_commands,
    with_extreme_delays,
)
from soft_training.hints import Hints
from soft_training.recipe import Recipe, value_at
from soft_training.robots import draw_robots
from soft_training.tasks import find_task
from soft_training.tasks.interface import Step

_MIN_DAMPING = 1.0  # N s/m; a ground file may have none, which has no logarithm
_MAX_FOOT_LOAD = 200.0  # N; impacts on rigid ground would swamp the normaliser's scale
_MAX_CLEARANCE = 0.2  # m; likewise, for a robot in the air
_HELD_HEIGHT = 0.6  # m, at which no foot reaches the ground
_EARLY_END = 0.02  # of an episode's time, by which it may be cut short
_CROWD, _LONGEST_WAIT = 256, 5  # robots for each step between restarts, and the most steps
SITUATIONS = 7  # walking; after a shove; at an edge; held; running; on a steep slope; standing
AT_EDGE = 2
_STAGGERING, _STEEP = 0.8, 0.3  # s after a shove, and rise over run
_STAYING_UP = 0.7  # s, on average, for which an episode goes on once the robot has got up
_RELEASE_SHARE = 0.1  # of the changes of command that also reach a robot on its way over a block
_RUNNING_SLOPE = 0.1  # rise over run; on a steeper one no robot runs or is shoved
_WHILE_RUNNING = (0.0, 0.2, 0.5)  # the shares of vx, vy and wz that stay in a running command


@dataclass(frozen=True)
class Feedback:
    """What one step gave each robot."""

    rewards: Array  # (n, 2): standard, barrier
    terminated: Array  # (n,) whether the task ended the episode, as after a fall
    truncated: Array  # (n,) whether the episode's time ran out
    tracking_error: Array  # (n,)
    disturbed: Array  # (n,) whether a push or a new command followed the step
    situation: Array  # (n,) whole numbers under `SITUATIONS`: what the robot was busy with


class Environment:
    """Steps `count` robots in the recipe's task, and keeps their observations.

    Attributes:
        course: the climbing course, if the recipe has one.
        focused: (n,) whether each robot's episodes are on the recipe's focus.
        iteration: the point of the curriculum that new episodes are drawn for.
        hardening: what makes the task harder from now on.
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
        self._kd = np.full(12, contract.kd)
        self._grounds = Grounds(recipe, random, count)
        self.course, self.focused = self._grounds.course, self._grounds.focused
        self._may_run, self._held, self._ending, self._is_steep = np.zeros((4, count), bool)
        self._staggers_until, self._first_step = np.zeros((2, count))
        self._steps, self._event_steps = 0, min(1 + count // _CROWD, _LONGEST_WAIT)
        self._sensors = Sensors(recipe.sensors, random, count)
        self._actor_view, self._critic_view = (
            ObservationBuilder(terms, contract.gait, contract.period, count, robot)
            for terms in (contract.observation, recipe.learner.critic_observation)
        )
        # Like the engine's arrays, these keep the robots next to each other in memory.
        self._target = np.zeros((count, 12), np.float32, order="F")
        self._previous_target = np.zeros_like(self._target)
        self.commands = np.zeros((count, 3), np.float32, order="F")
        self._details = np.zeros((PRIVILEGED_SIZE + 14, count), np.float32)  # `symmetry.DETAILS`
        self._scene_values = np.zeros((5, count), np.float32)
        self._episode_steps = max(1, round(recipe.episode_seconds / contract.period))
        self._early_end = int(_EARLY_END * self._episode_steps)
        self._steps_left = np.zeros(count, int)
        self.iteration, self.hardening = iteration, NOT_HARDENED
        self._restart(np.arange(count))
        # Episodes that all ended together would make successive batches unlike each other.
        self._steps_left = random.integers(1, self._episode_steps + 1, count)
        snapshot = self.simulator.read()
        self._observe(snapshot, self._edges(snapshot))

    def hints(self) -> Hints:
        """Return the hints for the next action."""
        hints, edges = Hints.to_rest(self._held), self._observed_edges
        if edges:
            weight = value_at(self._recipe.climbing.hint_weight, self.iteration)
            phase, angles = self._actor_view.phase, self.measured.joint_position
            hints.add_climbing(edges, phase, angles, weight, self._contract, self._robot)
        return hints

    def step(self, action: Array) -> Feedback:
        """Apply (n, 12) actions for one control period, and restart the episodes that end."""
        contract, view = self._contract, self._actor_view
        action, angles = np.asfortranarray(action), self.measured.joint_position
        target = contract.targets(action, self._robot, angles)
        elapsed = contract.period * (self._steps - self._first_step)[:, None]
        gains = contract.stiffness(target, angles, elapsed), self._kd
        self.simulator.step(JointCommand(target - self._sensors.joint_zero, *gains))
        snapshot = self.simulator.read()
        edges = self._edges(snapshot)
        step = Step(
            robot=self._robot,
            snapshot=snapshot,
            command=self.commands * ~view.standing[:, None],
            standing=view.standing,
            phase=view.phase + math.tau * contract.period / contract.gait.period,
            target=target,
            past_targets=(self._target, self._previous_target),
            stand_pose=self._pose,
            iteration=self.iteration,
            edges=edges,
            held=self._held,
            staggering=self._steps < self._staggers_until,
            action=action,
        )
        self._steps_left -= 1
        over = self._nothing_left_to_learn(snapshot, edges)
        self._steps_left[over] = np.minimum(self._steps_left[over], self._early_end)
        # Restarting many robots costs little more than one. So in a crowd, endings, pushes and new
        # commands come only every few steps, and those that are nearly due join in.
        self._ending |= self._task.terminated(step)
        if gap := self.hardening.min_foot_gap:
            self._ending |= nearly_struck(step, gap)
        self._steps += 1
        has_events = self._steps % self._event_steps == 0
        restarting = has_events and (self._ending.any() or self._steps_left.min() <= 0)
        terminated = self._ending & restarting
        nearly_due = self._steps_left <= self._early_end
        truncated = nearly_due & ~terminated & restarting
        rewards = np.stack(self._task.rewards(step, terminated), axis=1, dtype=np.float32)
        rewards[terminated, 0] *= self.hardening.fall_scale
        error = tracking_error(step.command, step.snapshot.planar_velocity)
        self._previous_target, self._target = self._target, target
        situation, disturbed = self._situations(step), np.zeros_like(terminated)
        if has_events:
            disturbed[self._push()] = disturbed[self._change_commands()] = True
        if len(restarted := self._to_restart(terminated | truncated)):
            self._restart(restarted)
        if len(restarted) or disturbed.any():
            snapshot = self.simulator.read()
            edges = self._edges(snapshot)
        self._observe(snapshot, edges)
        return Feedback(rewards, terminated, truncated, error, disturbed, situation)

    def _nothing_left_to_learn(self, snapshot: Snapshot, edges: Edges | None) -> Array:
        """Return (n,) whose episode may as well be cut short: a climb is over, or a robot is up."""
        period, over = self._contract.period, np.zeros_like(self._held)
        if self.course and edges:
            over |= self.course.advance(snapshot, edges, period)
        if self._contract.task == "getting_up":
            is_up = has_got_up(snapshot.state, self._pose)
            over |= is_up & (self._random.random(len(over)) < period / _STAYING_UP)
        return over

    def _to_restart(self, ended: Array) -> Array:
        """Return the robots that start anew in this step, given (n,) whose episode has ended."""
        return np.flatnonzero(ended)

    def _situations(self, step: Step) -> Array:
        busy = [
            step.staggering,
            step.edges.near if step.edges else False,
            step.held,
            step.command[:, 0] > self._recipe.commands.limit[0],
            self._is_steep,
            step.standing,
        ]
        return np.select(np.broadcast_arrays(*busy), range(1, SITUATIONS))

    def _push(self) -> Array:
        """Push and shove some robots, and return which."""
        robot, scale = self._recipe.robot, self.hardening.push_scale
        if len(pushed := self._pick(scale * robot.pushes_per_second)):
            push = self._random.uniform(-robot.push_speed, robot.push_speed, (len(pushed), 3))
            self.simulator.push(pushed, push * (scale, scale, 0.0))
        shoved = self._pick(robot.shoves_per_second)
        if len(shoved := shoved[self._may_run[shoved]]):
            angle, size = self._random.random((2, len(shoved))) * [[math.tau], [0.6]]
            push = np.array([np.cos(angle), np.sin(angle), 0.0 * angle]) * (1.0 - size)
            self.simulator.push(shoved, push.T * value_at(robot.shove_speed, self.iteration))
            self._staggers_until[shoved] = self._steps + _STAGGERING / self._contract.period
        return np.concatenate([pushed, shoved])

    def _change_commands(self) -> Array:
        scale = self.hardening.change_scale
        chosen = self._pick(scale * self._recipe.commands.changes_per_second)
        if course := self.course:
            is_kept = scale * self._random.random(len(chosen)) > _RELEASE_SHARE
            kept = course.steered[chosen] & is_kept
            course.release(chosen := chosen[~kept])
        if len(chosen):
            self._give_commands(chosen, first=False)
        return chosen

    def _give_commands(self, robots: Array, first: bool) -> None:
        recipe, random, count = self._recipe.commands, self._random, len(robots)
        commands = self._task.commands(random, count, first=first)
        share = self.hardening.extreme_commands
        commands = with_extreme_commands(commands, recipe.limit, share, random)
        running = self._may_run[robots] & (random.random(count) < recipe.run_share)
        if running.any():
            fastest = max(value_at(recipe.run_speed, self.iteration), recipe.limit[0])
            commands[running] *= _WHILE_RUNNING
            commands[running, 0] = random.uniform(recipe.limit[0], fastest, running.sum())
        if course := self.course:
            commands = np.where(course.steered[robots, None], course.commands(count), commands)
        self.commands[robots] = commands * ~self._held[robots, None]

    def _edges(self, snapshot: Snapshot) -> Edges | None:
        if self.course is None:
            return None
        feet = foot_positions(snapshot.state.joint_position, self._robot)
        return self.course.edges(snapshot, feet)

    def _pick(self, times_per_second: float) -> Array:
        chance = times_per_second * self._contract.period * self._event_steps
        return np.flatnonzero(self._random.random(self.simulator.count) < chance)

    def _restart(self, robots: Array) -> None:
        random, count = self._random, len(robots)
        ground = self._grounds.draw(robots, self.iteration, self.hardening.middle_slopes)
        delay, variation = draw_robots(self._recipe.robot, self._robot, random, count)
        delay = with_extreme_delays(delay, self._recipe.robot.delay, self.hardening, random)
        held = ground.on_plane & (random.random(count) < self._recipe.robot.held_share)
        scene = Scene(ground.law, ground.slope, delay, variation, self._grounds.terrain, held=held)
        start = dataclasses.replace(self._task.starts(random, count), position=ground.position)
        start = start.moved_clear(self._robot, self._grounds.scattered, count)
        if self.course:
            start = self.course.begin(robots, ground.climbing, start)
        self.simulator.place(scene, _lifted(start, held, random) if held.any() else start, robots)
        self._held[robots], self._ending[robots] = held, False
        assert variation.motors is not None
        strengths = np.transpose(variation.motors.strength) * variation.motor_strength
        self._details[-14:-2, robots], self._details[-2, robots] = strengths, held
        self._is_steep[robots], self._staggers_until[robots] = ground.slope > _STEEP, 0.0
        self._may_run[robots] = ~held & ground.on_plane & (ground.slope < _RUNNING_SLOPE)
        self._first_step[robots] = self._steps
        self._sensors.recalibrate(robots)
        self._scene_values[:, robots] = _scene_values(scene)
        self._give_commands(robots, first=True)
        self._target[robots] = self._previous_target[robots] = self._pose
        self._steps_left[robots] = np.where(held, 1 + self._episode_steps // 3, self._episode_steps)
        phase = math.pi * random.integers(0, 2, count)
        self._actor_view.restart(robots, phase)
        self._critic_view.restart(robots, phase)

    def _observe(self, snapshot: Snapshot, edges: Edges | None) -> None:
        clearance, self._observed_edges = snapshot.foot_clearance, edges
        if self.course and edges:
            steered = self.course.steered
            self.commands[steered, 2] = self.course.turn_rates(edges)[steered]
            # A foot against a side is below the top, and so the estimator learns to notice it.
            clearance = clearance - edges.step_ahead
            self._details[:PRIVILEGED_SIZE] = edges.privileged
        self.measured: RobotState = self._sensors.measure(snapshot.state)
        self.observation = self._actor_view.observe(self.measured, self._target, self.commands)
        true_target = self._target - self._sensors.joint_zero
        # The estimator learns the first three. `symmetry.PRIVILEGED` lists all in this order.
        privileged = [
            snapshot.linear_velocity.T,
            np.minimum(clearance.T, _MAX_CLEARANCE),
            snapshot.foot_load.T > CONTACT_LOAD,
            np.minimum(snapshot.foot_load.T, _MAX_FOOT_LOAD),
            snapshot.ground_normal.T,
            snapshot.height[None],
            self._scene_values,
        ]
        exact = self._critic_view.observe(snapshot.state, true_target, self.commands)
        self._details[-1] = np.maximum(self._staggers_until - self._steps, 0.0)
        details = [self._details] if self._recipe.learner.critic_details else []
        self.critic_input = np.concatenate([*privileged, exact.T, *details], dtype=np.float32).T


def _lifted(start: Start, held: Array, random: np.random.Generator) -> Start:
    """Return `start` with the `held` robots in the air, at any tilt, and with swinging legs."""
    assert start.height is not None, "a task whose robots are held has to give their height"
    count, each = len(held), held[:, None]
    turn = start.quaternion + random.normal(size=(count, 4)) * random.random((count, 1)) * each
    return dataclasses.replace(
        start,
        height=np.where(held, _HELD_HEIGHT, start.height),
        quaternion=turn / np.linalg.norm(turn, axis=1, keepdims=True),
        joint_velocity=start.joint_velocity + random.normal(0.0, 3.0, (count, 12)) * each,
    )


def _scene_values(scene: Scene) -> Array:
    """Return the (5, n) privileged values that stay the same through an episode."""
    stiffness, damping, friction = scene.law.nominal()
    damping = np.maximum(damping, _MIN_DAMPING)
    return np.array(
        [np.log(stiffness), np.log(damping), friction, scene.delay, scene.variation.payload]
    )

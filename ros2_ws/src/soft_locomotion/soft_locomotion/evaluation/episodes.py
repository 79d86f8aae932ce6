"""Running a batch of episodes and measuring each."""

import dataclasses
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation.conditions import Share, draw
from soft_locomotion.evaluation.crossing import Crossing
from soft_locomotion.evaluation.guard_load import GuardLoad
from soft_locomotion.evaluation.metrics import FootLift, Roughness, Scorer, Scores, fall_test
from soft_locomotion.evaluation.protocol import LEAD_IN, episode_steps, sample_period
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Start
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array

_SETTING_UP = threading.Lock()  # so that only one thread compiles or loads an engine
_LIFT_HEIGHT = 1.0  # m
_AT_REST = 0.3  # rad/s


class BreakdownError(SoftLocomotionError):
    """An action, or the motion after it, is not finite. No other error is the policy's fault."""


@dataclass(frozen=True)
class Episodes(Scores):
    """What was measured after the lead-in; a fall counts in the lead-in too. Each is (n, ...)."""

    velocity: Array  # (n, 3) mean vx, vy, wz
    displacement: Array  # m, of the trunk from first to last
    lifted_a_foot: Array
    foot_lift: Array  # (n, 4) m
    roughness: Array  # rad
    stages: Array  # how many of a route's stages were passed
    crossing_time: (
        Array  # s until the last of those stages; it means nothing if that was not passed
    )
    peak_joint_speed: Array  # rad/s, of any joint at any sample
    rest_time: Array  # s after which every joint stays at rest
    guard_load: Array  # of the limit of the power or the torque guard; over 1, it would trip

    @classmethod
    def joined(cls, parts: Sequence["Episodes"]) -> "Episodes":
        """Return all of them, one after another."""
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def __getitem__(self, which: slice | Array) -> "Episodes":
        return Episodes(*(values[which] for values in vars(self).values()))


class Outcome(NamedTuple):
    """The episodes of one policy in one condition, and a trace of the first."""

    episodes: Episodes
    # At each sample after the lead-in: (steps, 4) foot loads in N, (steps, 4) foot
    # clearances in m, and (steps, 12) joint torques in N m.
    trace: tuple[Array, ...]


class SimulatedController(Controller):
    """Controls `count` simulated robots through their `sensors`, and measures its roughness.

    Attributes:
        target: (count, 12) rad, the last that the policy gave.
    """

    def __init__(self, policy: Policy, robot: Robot, count: int, sensors: Sensors | None) -> None:
        super().__init__(policy, robot)
        self._sensors, self.roughness = sensors, Roughness(count, self.stand_pose)
        if sensors:
            sensors.recalibrate(np.arange(count))

    def step(self, state: RobotState, velocity: ArrayLike) -> JointCommand:
        """Take the true state, and return the command as the true joints will follow it."""
        sensors = self._sensors
        try:
            command = super().step(sensors.measure(state) if sensors else state, velocity)
        except SoftLocomotionError as error:
            raise BreakdownError(str(error)) from None
        self.target = command.position
        self.roughness.add(command.position)
        zero = sensors.joint_zero if sensors else 0.0
        return dataclasses.replace(command, position=command.position - zero)


def run_batch(
    policy: Policy,
    robot: Robot,
    backend: str,
    shares: Sequence[Share],
    seed: int,
    on_step: Callable[[], object] = lambda: None,
    time_step: float | None = None,
) -> list[Outcome]:
    """Run shares that `runner.batches` has put together in one simulator; return each one's."""
    draws, common = draw(shares, seed), shares[0].condition
    count, edges = len(draws.command), np.cumsum([0, *(share.count for share in shares)])
    random = np.random.default_rng([seed, 1, shares[0].first])
    errors = common.sensors.at_least(robot.sensors) if common.sensors else robot.sensors
    sensors = Sensors(errors, random, count) if errors else None
    controller = SimulatedController(policy, robot, count, sensors)
    start = Start.resting(controller.stand_pose, draws.heading)
    start = dataclasses.replace(start, position=draws.position)
    period = sample_period(controller.period)
    with _SETTING_UP:
        simulator = make_simulator(backend, count, period, robot=robot, time_step=time_step)
        simulator.place(draws.scene, start.moved_clear(robot, draws.scene.terrain, count))

    is_down = fall_test(robot, common.terrain)
    scorer = Scorer(count, is_down)
    for snapshot in episode_steps(controller, simulator, np.zeros(3), LEAD_IN):
        scorer.watch(snapshot)
        on_step()

    for share in np.linspace(0.0, 1.0, round(common.run_up / controller.period)):
        rising = share * draws.command
        for snapshot in episode_steps(controller, simulator, rising, controller.period):
            scorer.watch(snapshot)
            on_step()

    fell_before = scorer.scores().fell
    if common.lifted:
        in_the_air = Start(_LIFT_HEIGHT, draws.tilt, snapshot.joint_position)
        simulator.place(dataclasses.replace(draws.scene, held=True), in_the_air)

    controller.roughness.restart()
    origin, velocity, traced = snapshot.position, np.zeros((count, 3)), []
    route = common.route
    crossing = Crossing(route, robot, count, draws.lane_shift, is_down) if route else None
    lift, (peak_speed, rest_time) = FootLift(count, period), np.zeros((2, count))
    guards = GuardLoad(robot, draws.scene, count, period)
    push_step = np.where(draws.push.any(axis=1), np.round(draws.push_time / period), -1)
    for snapshot in episode_steps(controller, simulator, draws.command, common.seconds):
        scorer.score(snapshot, draws.command)
        lift.add(snapshot.foot_load, snapshot.foot_clearance)
        guards.add(snapshot)
        velocity += snapshot.planar_velocity
        joint_speed = np.abs(snapshot.joint_velocity).max(axis=1)
        peak_speed = np.maximum(peak_speed, joint_speed)
        rest_time[joint_speed > _AT_REST] = scorer.steps * period
        signals = (snapshot.foot_load, snapshot.foot_clearance, snapshot.joint_torque)
        traced.append([signal[edges[:-1]] for signal in signals])
        if crossing:
            crossing.add(snapshot)
            draws.command[:, 2] = crossing.turn_rate(snapshot)  # which the next step reads
        if len(pushed := np.flatnonzero(push_step == scorer.steps)):
            simulator.push(pushed, draws.push[pushed])
        on_step()

    episodes = Episodes(
        **vars(scorer.scores()),
        velocity=velocity / scorer.steps,
        displacement=np.linalg.norm(snapshot.position - origin, axis=1),
        lifted_a_foot=lift.ever_lifted,
        foot_lift=lift.mean(),
        roughness=controller.roughness.rms(),
        stages=crossing.stages if crossing else np.zeros(count, int),
        crossing_time=crossing.steps * period if crossing else np.zeros(count),
        peak_joint_speed=peak_speed,
        rest_time=rest_time,
        guard_load=guards.peak,
    )
    if common.lifted:  # a tilt in the air is no fall
        episodes = dataclasses.replace(episodes, fell=fell_before)
    traces = zip(*(np.stack(signal, axis=1) for signal in zip(*traced, strict=True)), strict=True)
    return [Outcome(episodes[edges[i] : edges[i + 1]], trace) for i, trace in enumerate(traces)]

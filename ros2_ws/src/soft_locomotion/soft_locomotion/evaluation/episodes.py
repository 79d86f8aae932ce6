"""Running a batch of episodes and measuring each."""

import collections
import dataclasses
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.conditions import Share, draw
from soft_locomotion.evaluation.crossing import Crossing
from soft_locomotion.evaluation.gait import FootLift, Roughness
from soft_locomotion.evaluation.metrics import Scorer
from soft_locomotion.evaluation.protocol import LEAD_IN, episode_steps
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Start
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array

_SETTING_UP = threading.Lock()  # so that only one thread compiles or loads an engine


@dataclass(frozen=True)
class Episodes:
    """What was measured after the lead-in. The first axis is the episode."""

    tracking_error: Array
    fell: Array  # in the lead-in too
    sinkage: Array  # m
    power: Array  # W
    velocity: Array  # (n, 3) mean vx, vy, wz
    displacement: Array  # m, of the trunk from first to last
    lifted_a_foot: Array
    foot_lift: Array  # (n, 4) m
    roughness: Array  # rad
    crossed: Array

    @classmethod
    def joined(cls, parts: Sequence["Episodes"]) -> "Episodes":
        """Return all of them, one after another."""
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def __getitem__(self, which: slice | Array) -> "Episodes":
        return Episodes(*(values[which] for values in vars(self).values()))


@dataclass(frozen=True)
class Trace:
    """One episode, at each control step after the lead-in."""

    time: Array  # (steps,) s
    foot_load: Array  # (steps, 4) N
    foot_clearance: Array  # (steps, 4) m
    joint_torque: Array  # (steps, 12) N m


class _Instrumented(Controller):
    """Sees through imperfect sensors, and keeps its last two targets."""

    def __init__(self, policy: Policy, sensors: Sensors | None) -> None:
        super().__init__(policy)
        self._sensors = sensors
        self.targets: collections.deque[Array] = collections.deque(maxlen=2)

    def step(self, state: RobotState, velocity: ArrayLike) -> JointCommand:
        sensors = self._sensors
        command = super().step(sensors.measure(state) if sensors else state, velocity)
        self.targets.append(command.position)
        if sensors is None:
            return command
        return dataclasses.replace(command, position=command.position - sensors.joint_zero)


def run_batch(
    policy: Policy,
    backend: str,
    shares: Sequence[Share],
    seed: int,
    on_step: Callable[[], object] = lambda: None,
) -> list[tuple[Episodes, Trace]]:
    """Run shares in one simulator. Return each one's episodes, and the trace of its first.

    The shares have the same terrain, sensors and route.
    """
    draws, common = draw(shares, seed), shares[0].condition
    count, edges = len(draws.command), np.cumsum([0, *(share.count for share in shares)])
    sensors = None
    if common.sensors:
        sensors = Sensors(common.sensors, np.random.default_rng([seed, 1, shares[0].first]), count)
        sensors.recalibrate(np.arange(count))
    controller = _Instrumented(policy, sensors)
    start = Start.resting(controller.stand_pose, draws.heading)
    with _SETTING_UP:
        simulator = make_simulator(backend, count, controller.period)
        simulator.place(draws.scene, dataclasses.replace(start, position=draws.position))

    scorer = Scorer(count)
    for snapshot in episode_steps(controller, simulator, np.zeros(3), LEAD_IN):
        scorer.watch(snapshot)
        on_step()

    origin, velocity = snapshot.position, np.zeros((count, 3))
    crossing = Crossing(common.route, count) if common.route else None
    lift, roughness = FootLift(count, controller.period), Roughness(*controller.targets)
    push_step = np.where(draws.push.any(axis=1), np.round(draws.push_time / controller.period), -1)
    traced = []
    for snapshot in episode_steps(controller, simulator, draws.command, common.seconds):
        scorer.score(snapshot, draws.command)
        lift.add(snapshot.foot_load, snapshot.foot_clearance)
        roughness.add(controller.targets[-1])
        velocity += snapshot.planar_velocity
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
        roughness=roughness.rms(),
        crossed=crossing.crossed if crossing else np.zeros(count, bool),
    )
    time = controller.period * np.arange(1, scorer.steps + 1)
    by_share = zip(*(np.stack(signal, 1) for signal in zip(*traced, strict=True)), strict=True)
    return [
        (episodes[first:end], Trace(time, *signals))
        for first, end, signals in zip(edges[:-1], edges[1:], by_share, strict=True)
    ]

"""Tries at getting up: each robot falls, comes to rest, and is then run by the policy."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from soft_locomotion.control.policy import Policy
from soft_locomotion.control.upright import has_got_up
from soft_locomotion.evaluation.episodes import SimulatedController
from soft_locomotion.evaluation.fallen import dropped, let_fall
from soft_locomotion.evaluation.guard_load import GuardLoad
from soft_locomotion.evaluation.imperfect import SENSORS, imperfect
from soft_locomotion.evaluation.metrics import CONTACT_LOAD, joint_power
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Snapshot, steps_in
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array

GROUNDS = ("rigid", "mattress", "sand")
TIME_LIMIT = 5.0  # s by which a robot has to be up
HOLD = 1.0  # s for which it then has to stay up
SUCCESS_RATE = 0.98
MAX_POWER = 400.0  # W
MAX_SELF_STRIKE = 150.0  # N, a little over the robot's weight
DELAY = (0.005, 0.035)  # s
_ON_THE_BACK = (0.0, 0.0, 0.08)  # m
_FAST_PERIOD = 0.01  # s
_SAMPLE_PERIOD = 0.0025  # s; a strike or a peak of power is over within one step of the policy


@dataclass(frozen=True)
class Tries:
    """Each is (n,), with a value for each try."""

    start_tilt: Array  # rad between the trunk's z axis and the ground's normal
    seconds: Array  # from which it stood still on its feet alone; infinite if it never did
    peak_power: Array  # W, the sum of |torque x speed| over the joints, not filtered
    peak_joint_speed: Array  # rad/s
    self_strike: Array  # N, the greatest sum of the forces between its own parts
    beyond_stops: Array  # rad, the most by which a joint has passed its stop
    peak_torque_share: Array  # of a motor's limit, averaged as the guard does

    @property
    def stood(self) -> Array:
        """Whether it got up in time."""
        return self.seconds <= TIME_LIMIT


class Bench:
    """`count` tries side by side, on imperfect robots that carry a payload on their backs.

    On a robot the policy answers every sample that the walking policy would. So in every second
    try it runs at 100 Hz, and in the others at its own period.
    """

    def __init__(
        self, policy: Policy, robot: Robot, backend: str, count: int, time_step: float | None = None
    ) -> None:
        own_period = policy.metadata.contract.period
        self._policy, self._samples = policy, steps_in(own_period, _SAMPLE_PERIOD)
        period = own_period / self._samples
        self._simulator = make_simulator(backend, count, period, robot=robot, time_step=time_step)

    def run(
        self,
        scene: Scene,
        random: np.random.Generator,
        on_step: Callable[[float], object] = lambda _: None,
    ) -> Tries:
        """Run until all are up, or the time is. `on_step` gets each step's simulated seconds."""
        simulator = self._simulator
        robot, count, period = simulator.robot, simulator.count, simulator.period
        pose = np.array(self._policy.metadata.contract.stand_pose)
        variation = replace(imperfect(robot, random, count), payload_centre=_ON_THE_BACK)
        start = dropped(random, count, robot, pose).moved_clear(robot, scene.terrain, count)
        scene = replace(scene, variation=variation)
        let_fall(simulator, scene, start)
        start_tilt = np.arccos(simulator.read().ground_normal[:, 2].clip(-1.0, 1.0))
        guards = GuardLoad(robot, scene, count, period)
        up_since, peaks = np.full(count, math.inf), np.zeros((4, count))
        loads = np.zeros((count, 4))  # a period's mean; MuJoCo's contact of a still foot flickers
        for step, seen in enumerate(self._steps(random), 1):
            angle, speed = seen.joint_position, seen.joint_velocity
            beyond = np.maximum(robot.lower_stop - angle, angle - robot.upper_stop).max(axis=1)
            guards.add(seen)
            power, fastest = joint_power(seen.joint_torque, speed), np.abs(speed).max(axis=1)
            peaks = np.maximum(peaks, [power, fastest, seen.self_load, beyond])
            loads += seen.foot_load / self._samples
            on_step(period)
            if step % self._samples == 0:
                is_up = has_got_up(seen.state, pose) & (loads > CONTACT_LOAD).all(axis=1)
                is_up &= seen.trunk_clearance > 0.0
                loads[:] = 0.0
                up_since = np.where(is_up, np.minimum(up_since, step * period), math.inf)
                if up_since.max() <= step * period - HOLD:
                    break
        seconds = np.where(up_since <= TIME_LIMIT, up_since, math.inf)
        power, fastest, strike, beyond = peaks
        return Tries(start_tilt, seconds, power, fastest, strike, beyond, guards.peak_torque_share)

    def _steps(self, random: np.random.Generator) -> Iterator[Snapshot]:
        simulator, policy = self._simulator, self._policy
        robot, count, period = simulator.robot, simulator.count, simulator.period
        errors, is_fast = SENSORS.at_least(robot.sensors), np.arange(count)[:, None] % 2 == 1
        own, fast = (
            SimulatedController(policy, robot, count, Sensors(errors, random, count))
            for _ in range(2)
        )
        seen = simulator.read()
        for step in range(round((TIME_LIMIT + HOLD) / period)):
            if step % self._samples == 0:
                slow_command = own.step(seen.state, np.zeros(3))
            if step % round(_FAST_PERIOD / period) == 0:
                fast_command = fast.step(seen.state, np.zeros(3))
            both = zip(vars(fast_command).values(), vars(slow_command).values(), strict=True)
            simulator.step(JointCommand(*(np.where(is_fast, *values) for values in both)))
            yield (seen := simulator.read())

"""Running the check's trials in MuJoCo, and measuring each."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from soft_locomotion.acceptance.trials import SENSORS, Trials
from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation.gait import Roughness
from soft_locomotion.evaluation.metrics import has_fallen, joint_power, tracking_error
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.mjcf import full_mjcf
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.sim.explicit.simulator import ExplicitSimulator
from soft_locomotion.sim.interface import Snapshot, Start
from soft_locomotion.sim.mujoco_engine import MujocoEngine
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array

# All in s. A command comes as a step, as from a keyboard.
_LEAD_IN, _SPEEDING_UP, _AT_SPEED, _STOPPING = 0.5, 0.5, 1.0, 1.0


class BreakdownError(SoftLocomotionError):
    """An action, or the motion after it, is not finite. No other error is the policy's fault."""


@dataclass(frozen=True)
class Measurements:
    """Each is (n,), a value for each trial. Those of a robot that fell mean nothing."""

    fell: Array
    tracking_error: Array  # the mean, once the robot has had time to speed up
    speed_made: Array  # m/s, the mean forward speed over that time
    power: Array  # W, the mean over that time
    roughness: Array  # N m, kp times the RMS second difference of the targets, until the stop
    leg_strike: Array  # N, the greatest force of a leg on another leg or on the trunk
    peak_power: Array  # W, filtered as the robot's guard filters it
    peak_torque_share: Array  # of a motor's limit, likewise
    drift: Array  # m/s of the trunk, from first to last, while told to stand
    standing_joint_speed: Array  # rad/s, the RMS over that time, of the joint that moves most


def duration(trials: Trials) -> float:
    """Return how long the trials last, in simulated seconds."""
    standing = trials.still_seconds and _STOPPING + trials.still_seconds
    return float(_LEAD_IN + trials.commands.shape[1] * (_SPEEDING_UP + _AT_SPEED) + standing)


def measure(policy: Policy, trials: Trials, on_step: Callable[[float], object]) -> Measurements:
    """Run the trials side by side. `on_step` gets the simulated seconds of each step."""
    robots, stand = _Robots(policy, trials, on_step), np.zeros(3)
    robots.run(stand, _LEAD_IN)

    scored = []
    for command in trials.commands.swapaxes(0, 1):
        robots.run(command, _SPEEDING_UP)
        for seen in robots.steps(command, _AT_SPEED):
            power = joint_power(seen.joint_torque, seen.state.joint_velocity)
            error = tracking_error(command, seen.planar_velocity)
            scored.append((error, seen.linear_velocity[:, 0], power))
    error, speed_made, power = np.mean(scored, axis=0)
    roughness = robots.roughness.rms() * policy.metadata.contract.kp

    drift, joint_speed = np.zeros((2, len(trials.ground)))
    if trials.still_seconds:
        robots.run(stand, _STOPPING)
        still = list(robots.steps(stand, trials.still_seconds))
        drift = (
            np.linalg.norm(still[-1].position - still[0].position, axis=1) / trials.still_seconds
        )
        squares = np.square([seen.state.joint_velocity for seen in still])
        joint_speed = np.sqrt(squares.mean(axis=0)).max(axis=1)
    return Measurements(
        robots.fell,
        error,
        speed_made,
        power,
        roughness,
        robots.leg_strike,
        robots.peak_power,
        robots.peak_torque_share,
        drift,
        joint_speed,
    )


class _Robots:
    """The policy on simulated robots with imperfect sensors, and what is watched all the time."""

    def __init__(self, policy: Policy, trials: Trials, on_step: Callable[[float], object]) -> None:
        count = len(trials.ground)
        self._controller, self._on_step = Controller(policy), on_step

        def make_engine(time_step: float) -> MujocoEngine:
            self._engine = MujocoEngine(
                full_mjcf(go1(), time_step), count, senses_self_contact=True
            )
            return self._engine

        self._simulator = ExplicitSimulator(go1(), make_engine, self._controller.period)
        start = Start.resting(self._controller.stand_pose, trials.heading)
        self._simulator.place(trials.scene, start)
        random = np.random.default_rng(0)
        # A stop can topple a robot at one point of its stride and not at another.
        self._controller.reset(random.uniform(0.0, policy.metadata.contract.gait.period, count))
        self._sensors = Sensors(SENSORS, random, count)
        self._sensors.recalibrate(np.arange(count))
        self._limits = load_safety_limits()
        self._power, self._torque = np.zeros(count), np.zeros((count, 12))
        self._seen = self._simulator.read()
        self.roughness = Roughness(*np.broadcast_to(self._controller.stand_pose, (2, count, 12)))
        self.fell = np.zeros(count, bool)
        self.peak_power, self.peak_torque_share = np.zeros((2, count))

    @property
    def leg_strike(self) -> Array:
        return self._engine.peak_self_contact

    def run(self, command: Array, seconds: float) -> None:
        for _ in self.steps(command, seconds):
            pass

    def steps(self, command: Array, seconds: float) -> Iterator[Snapshot]:
        period = self._controller.period
        for _ in range(round(seconds / period)):
            try:
                answer = self._controller.step(self._sensors.measure(self._seen.state), command)
            except SoftLocomotionError as error:
                raise BreakdownError(str(error)) from None
            true_target = answer.position - self._sensors.joint_zero
            self._simulator.step(dataclasses.replace(answer, position=true_target))
            self._seen = self._simulator.read()
            self.roughness.add(answer.position)
            self._watch(self._seen, period)
            self._on_step(period)
            yield self._seen

    def _watch(self, seen: Snapshot, period: float) -> None:
        limits, torque = self._limits, seen.joint_torque
        self.fell |= has_fallen(seen)
        power = joint_power(torque, seen.state.joint_velocity)
        self._power += (power - self._power) * -math.expm1(-period / limits.power_time_constant)
        share = -math.expm1(-period / limits.torque_time_constant)
        self._torque += (np.abs(torque) - self._torque) * share
        self.peak_power = np.maximum(self.peak_power, self._power)
        torque_share = (self._torque / go1().max_torque).max(axis=1)
        self.peak_torque_share = np.maximum(self.peak_torque_share, torque_share)

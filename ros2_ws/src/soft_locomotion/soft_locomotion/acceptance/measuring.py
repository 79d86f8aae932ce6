"""Running the check's trials in MuJoCo, and measuring each."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from soft_locomotion.acceptance.trials import Trials
from soft_locomotion.control.contract import Contract
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.episodes import SimulatedController
from soft_locomotion.evaluation.guard_load import GuardLoad
from soft_locomotion.evaluation.imperfect import SENSORS
from soft_locomotion.evaluation.metrics import FALL_TILT, has_fallen, joint_power, tracking_error
from soft_locomotion.evaluation.protocol import episode_steps
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.mjcf import full_mjcf
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.safety.limits import SafetyLimits, load_safety_limits
from soft_locomotion.safety.moves import Postures, Script
from soft_locomotion.sim.explicit.simulator import ExplicitSimulator
from soft_locomotion.sim.interface import Simulator, Snapshot, Start
from soft_locomotion.sim.mujoco_engine import MujocoEngine
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array

# All in s. A command comes as a step, as from a keyboard.
_LEAD_IN, _SPEEDING_UP, _AT_SPEED, _STOPPING = 0.5, 0.5, 1.0, 1.0


@dataclass(frozen=True)
class Measurements:
    """Each is (n,), a value for each trial. Those of a robot that fell mean nothing."""

    fell: Array
    tracking_error: Array  # the mean, once the robot has had time to speed up
    forward_speed: Array  # m/s, the mean over that time
    power: Array  # W, the mean over that time
    roughness: Array  # N m, kp times the RMS second difference of the targets, until the stop
    leg_strike: Array  # N, the greatest force of a leg on another leg or on the trunk
    peak_power: Array  # W, filtered as the robot's guard filters it
    peak_torque_share: Array  # of a motor's limit, likewise
    drift: Array  # m/s of the trunk, from first to last, while told to stand
    standing_joint_speed: Array  # rad/s, the RMS over that time, of the joint that moves most
    tipped_over: Array  # whether it did when it lay down at the end


def duration(trials: Trials) -> float:
    """Return how long the trials last, in simulated seconds."""
    limits = load_safety_limits()
    ending = _STOPPING + trials.still_seconds + limits.lower_seconds + limits.release_seconds
    standing = trials.still_seconds and ending
    return float(_LEAD_IN + trials.commands.shape[1] * (_SPEEDING_UP + _AT_SPEED) + standing)


def measure(
    policy: Policy, robot: Robot, trials: Trials, on_step: Callable[[float], object]
) -> Measurements:
    """Run the trials side by side. `on_step` gets the simulated seconds of each step."""
    contract, limits, count = policy.metadata.contract, load_safety_limits(), len(trials.ground)
    random, period, engines = np.random.default_rng(0), contract.period, []
    history: list[Snapshot] = []

    def make_engine(time_step: float) -> MujocoEngine:
        engines.append(MujocoEngine(full_mjcf(robot, time_step), count, senses_self_contact=True))
        return engines[0]

    def run(command: Array, seconds: float) -> list[Snapshot]:
        first = len(history)
        for snapshot in episode_steps(controller, simulator, command, seconds):
            history.append(snapshot)
            on_step(period)
        return history[first:]

    # A stop can topple a robot at one point of its stride and not at another.
    clock_start = random.uniform(0.0, contract.gait.period, count)
    sensors = Sensors(SENSORS.at_least(robot.sensors), random, count)
    controller = SimulatedController(policy, robot, count, sensors)
    controller.reset(clock_start)
    simulator = ExplicitSimulator(robot, make_engine, period)
    simulator.place(trials.scene, Start.resting(controller.stand_pose, trials.heading))

    run(np.zeros(3), _LEAD_IN)
    scored = []
    for command in trials.commands.swapaxes(0, 1):
        run(command, _SPEEDING_UP)
        for seen in run(command, _AT_SPEED):
            error = tracking_error(command, seen.planar_velocity)
            power = joint_power(seen.joint_torque, seen.joint_velocity)
            scored.append((error, seen.linear_velocity[:, 0], power))
    error, forward_speed, power = np.mean(scored, axis=0)
    roughness = controller.roughness.rms() * np.max(contract.kp)

    (drift, joint_speed), tipped_over = np.zeros((2, count)), np.zeros(count, bool)
    if seconds := trials.still_seconds:
        run(np.zeros(3), _STOPPING)
        still = run(np.zeros(3), seconds)
        drift = np.linalg.norm(still[-1].position - still[0].position, axis=1) / seconds
        squares = np.square([seen.joint_velocity for seen in still])
        joint_speed = np.sqrt(squares.mean(axis=0)).max(axis=1)
    leg_strike = engines[0].peak_self_contact.copy()
    if seconds:
        tipped_over = _lie_down(contract, controller.target, simulator, sensors, limits, on_step)

    guards = GuardLoad(robot, trials.scene, count, period)
    for seen in history:
        guards.add(seen)
    return Measurements(
        fell=np.any([has_fallen(seen) for seen in history], axis=0),
        tracking_error=error,
        forward_speed=forward_speed,
        power=power,
        roughness=roughness,
        leg_strike=leg_strike,
        peak_power=guards.peak_power,
        peak_torque_share=guards.peak_torque_share,
        drift=drift,
        standing_joint_speed=joint_speed,
        tipped_over=tipped_over,
    )


def _lie_down(
    contract: Contract,
    targets: Array,
    simulator: Simulator,
    sensors: Sensors,
    limits: SafetyLimits,
    on_step: Callable[[float], object],
) -> Array:
    """Lower the robots from their (n, 12) targets as the mode machine does; return which tip over.

    That move does not balance, so it topples a robot whose policy has left its feet badly placed.
    """
    seen, postures, scripts = simulator.read(), [], []
    gains = np.full(12, contract.kp), np.full(12, contract.kd)
    for target in targets:
        postures.append(own := Postures(np.array(contract.stand_pose), simulator.robot, limits))
        scripts.append(Script(own.lying_down(), JointCommand(target, *gains), seen.state.time))
    while not scripts[0].finished:
        state = sensors.measure(seen.state)
        for index, own in enumerate(postures):
            own.sense(state.of_robot(index))
        commands = [vars(script.command(state.time)).values() for script in scripts]
        position, kp, kd = map(np.array, zip(*commands, strict=True))
        simulator.step(JointCommand(position - sensors.joint_zero, kp, kd))
        seen = simulator.read()
        on_step(simulator.period)
    return seen.ground_normal[:, 2] < math.cos(FALL_TILT)

"""Running a policy on a ground from Python, for notebooks and plots."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation import metrics, protocol
from soft_locomotion.evaluation.episodes import SimulatedController
from soft_locomotion.ground.files import load_ground, parse_ground
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.files import load_robot
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Snapshot, Start
from soft_locomotion.sim.sensor_errors import Sensors
from soft_locomotion.util.arrays import Array

_MAX_SECONDS = 3600.0


@dataclass(frozen=True, eq=False)
class Trajectory:
    """What one simulated robot truly did, whatever its sensors said. The first axis is time.

    Joints are legs FR, FL, RR, RL by hip, thigh, calf, and feet are in that order of legs.

    Attributes:
        time: (t,) s since the command began.
        command: (t, 3) vx, vy in m/s and wz in rad/s, as the controller clamped it.
        velocity: (t, 3) the same three as the trunk moved, in its own frame.
        position: (t, 3) m of the trunk in the world.
        quaternion: (t, 4) w, x, y, z; turns the trunk's frame into the world's.
        joint_target: (t, 12) rad, as sent; it acts after the delay.
        joint_position: (t, 12) rad.
        joint_velocity: (t, 12) rad/s.
        joint_torque: (t, 12) N m.
        foot_force: (t, 4, 3) N of the ground on each foot, in the world.
        foot_clearance: (t, 4) m above the undisturbed surface; negative when sunk.
        fallen: (t,) true from the first fall on.
    """

    time: Array
    command: Array
    velocity: Array
    position: Array
    quaternion: Array
    joint_target: Array
    joint_position: Array
    joint_velocity: Array
    joint_torque: Array
    foot_force: Array
    foot_clearance: Array
    fallen: Array

    @property
    def tracking_error(self) -> Array:
        """(t,) the norm of `command` less `velocity`."""
        return metrics.tracking_error(self.command, self.velocity)

    @property
    def power(self) -> Array:
        """(t,) W, the sum of |torque x speed| over the joints."""
        return metrics.joint_power(self.joint_torque, self.joint_velocity)


def simulate(
    policy: str | Path | None = None,
    *,
    ground: str | Path | Mapping[str, Any] = "mattress",
    velocity: ArrayLike | Callable[[float], ArrayLike] = (0.5, 0.0, 0.0),
    seconds: float = protocol.EPISODE,
    slope: float = 0.0,
    delay: float | None = None,
    robot: str | Path | Robot = "go1",
    backend: str = "native",
    seed: int = 0,
) -> Trajectory:
    """Stand a robot at the origin for 1 s, facing along x, and then record how it walks.

    Args:
        policy: a policy file, or a shipped policy's name; by default `go1_soft`.
        ground: a preset's name, a ground file, or that file's keys and values.
        velocity: vx, vy in m/s and wz in rad/s, or a function that gives them for a time in s.
        seconds: how long to record, up to an hour. A fall does not end it.
        slope: rise over run along x, so 0.2 is 20% uphill.
        delay: s from a sensor sample to its torque; by default the robot file's, or else 0.015.
        robot: a preset's name, a robot file, or what `load_robot` returns.
        backend: `native`, `mujoco` or `raisim`.
        seed: of the sensor errors, if the robot has any.

    Raises:
        SoftLocomotionError: for an argument or a file that cannot be used.
    """
    for name, value in {"seconds": seconds, "slope": slope, "delay": delay or 0.0}.items():
        if not isinstance(value, Real):
            raise SoftLocomotionError(f"{name} should be a number, not {value!r}")
    if not 0.0 < seconds <= _MAX_SECONDS:
        raise SoftLocomotionError(f"seconds should be above 0 and at most {_MAX_SECONDS:g}")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise SoftLocomotionError("seed should be a whole number, 0 or more")
    body = robot if isinstance(robot, Robot) else load_robot(robot)
    if delay is None:
        delay = sum(protocol.DELAY) / 2 if body.delay is None else body.delay
    if isinstance(ground, Mapping):
        scene = Scene.on(parse_ground(dict(ground), "ground"), slope, delay)
    else:
        scene = Scene.on(load_ground(ground), slope, delay)
    sensors = Sensors(body.sensors, np.random.default_rng(seed), 1) if body.sensors else None
    controller = SimulatedController(Policy(policy), body, 1, sensors)

    times = controller.period * np.arange(max(1, round(seconds / controller.period)))
    asked = [velocity(time) if callable(velocity) else velocity for time in times.tolist()]
    commands = np.array([_one_command(controller, each) for each in asked])
    if not np.array_equal(commands, np.array(asked, float)):
        warnings.warn("the velocity was clamped to the policy's range", stacklevel=2)

    period = protocol.sample_period(controller.period)
    simulator = make_simulator(backend, 1, period, robot=body)
    simulator.place(scene, Start.resting(controller.stand_pose))
    lead_in = protocol.episode_steps(controller, simulator, np.zeros(3), protocol.LEAD_IN)
    is_down = metrics.fall_test(body, scene.terrain)
    fell_at_once = np.any([is_down(snapshot) for snapshot in lead_in])
    rows = [
        _row(snapshot, command, controller.target, is_down(snapshot))
        for command in commands
        for snapshot in protocol.episode_steps(controller, simulator, command, controller.period)
    ]
    *columns, fallen = (np.array(column, float) for column in zip(*rows, strict=True))
    time = period * np.arange(1, len(rows) + 1)
    columns.append(np.logical_or.accumulate(fallen > 0.0) | fell_at_once)
    return Trajectory(time, *columns)


def _one_command(controller: SimulatedController, velocity: ArrayLike) -> Array:
    command = controller.clamp_velocity(velocity)
    if command.ndim > 1:
        raise SoftLocomotionError("velocity should be three numbers, or a function of the time")
    return command


def _row(seen: Snapshot, command: Array, target: Array, down: Array) -> tuple[Array, ...]:
    """Return one sample of a `Trajectory`'s fields after the time. Copies let the snapshot go."""
    trunk = (seen.planar_velocity, seen.position, seen.state.quaternion)
    joints = (target, seen.joint_position, seen.joint_velocity, seen.joint_torque)
    rest = (seen.foot_force, seen.foot_clearance, down)
    return command, *(values[0].copy() for values in (*trunk, *joints, *rest))

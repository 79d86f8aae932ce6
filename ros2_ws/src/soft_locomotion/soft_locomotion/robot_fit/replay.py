"""Many candidate robots replay the recorded commands at once, without a model of the ground.

The motors are the simulators' own lines. What the robot touches is taken from the recording: a
trunk that hangs moves as its IMU says, and a foot that bears a load moves as it did. All else is
simulated, so a robot with the right values repeats the recording on a rope, a floor or a mattress.
The state is the departure from the recording, and the bodies' equations are linear in it.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from soft_locomotion.robot.actuator import Joint, JointSpecs, Motors
from soft_locomotion.robot.description import Part
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.robot_fit.dynamics import Dynamics, spatial_inertia
from soft_locomotion.robot_fit.windows import STEPS, TIME_STEP, WARM_UP
from soft_locomotion.util.arrays import Array

EVERY = 4  # steps between two errors
_LOADED = 10.0  # N
_LOAD_STEPS, _TOUCH_STEPS = 7, 17  # over which a load is averaged, and by which it is lengthened
_SLIDING = 0.3  # rad/s
_IMMOVABLE = 1e5  # kg
_AS_COLUMN: Any = np.s_[:, None]  # the index that turns a (12,) array to fit ours
_VALUES_AT_ONCE = 2500  # windows times candidates, whose arrays then fit the processor's cache


@dataclass(frozen=True)
class Candidate:
    """One guess at the robot."""

    motors: Motors  # each (12,)
    payload: Part  # beyond what the described robot carries
    delays: Array  # s from a command to its torque, in each recording
    imu: Array  # (4,) its lag, s, and its place in the trunk, m


def _foot_forces(dynamics: Dynamics, robot: Candidate) -> Array:
    """Return roughly the (windows, steps, 4, 3) N of the ground on the feet."""
    windows, motors = dynamics.windows, robot.motors
    command = JointCommand(windows.targets(robot.delays), windows.kp, windows.kd)
    speed, acceleration = windows.speed, windows.acceleration
    asked = command.torque(windows.angle, speed - motors.speed_filter * acceleration)
    torque = motors.strength * np.clip(asked, -motors.max_torque, motors.max_torque)
    dry = (motors.friction + motors.friction_per_torque * np.abs(torque)) * np.tanh(
        speed / _SLIDING
    )
    forces = dynamics.foot_forces(
        torque - dry - motors.damping * speed - motors.armature * acceleration
    )
    smooth: Array = uniform_filter1d(forces, _LOAD_STEPS, axis=1)
    return smooth


class Replay:
    """Simulates candidates near `robot`, by which it finds the contacts and the mass matrix."""

    def __init__(self, dynamics: Dynamics, robot: Candidate) -> None:
        self._dynamics, hangs = dynamics, dynamics.windows.hangs
        self._mass = dynamics.mass.copy()
        self._mass[..., :6, :6] += spatial_inertia(robot.payload)
        self._mass[..., 6:, 6:] += np.diag(robot.motors.armature)
        # To hold a free foot only wastes data, while to free a loaded one would be wrong.
        loaded = np.linalg.norm(_foot_forces(dynamics, robot), axis=-1) > _LOADED
        held = maximum_filter1d(loaded, _TOUCH_STEPS, axis=1) & ~hangs[:, None, None]
        soles = (dynamics.soles * held[..., None, None]).reshape(*held.shape[:2], 12, 18)
        soles = soles.astype(float)
        burden = soles.swapaxes(-1, -2) @ soles
        burden[hangs, :, :6, :6] = np.eye(6)
        self._mobility = np.linalg.inv(self._mass + _IMMOVABLE * burden).astype(np.float32)
        self._yielding = TIME_STEP * np.abs(self._mobility[..., 6:, 6:]).sum(axis=-1, keepdims=True)

    def errors(self, candidates: Sequence[Candidate]) -> Array:
        """Return (windows, 12, times, candidates) rad: simulated less recorded encoder readings."""
        count = len(self._dynamics.windows)
        size = max(_VALUES_AT_ONCE // len(candidates), 1)
        payloads = _columns([spatial_inertia(each.payload).ravel() for each in candidates])
        chunks = (slice(first, first + size) for first in range(0, count, size))
        parts = (self._simulate(rows, candidates, payloads) for rows in chunks)
        with np.errstate(all="ignore"):  # a candidate far from the truth may go unstable
            errors = np.concatenate(list(parts))
        bounded: Array = np.clip(np.nan_to_num(errors, copy=False, nan=1.0), -1.0, 1.0, out=errors)
        return bounded

    def _simulate(self, rows: slice, candidates: Sequence[Candidate], payloads: Array) -> Array:
        """Arrays are (windows, values, candidates). Speeds lie half a step before the angles."""
        dynamics, windows = self._dynamics, self._dynamics.windows.take(rows)
        actuator, specs = dynamics.robot.actuator, _single_precision(dynamics.robot)
        each_motor = (vars(each.motors).values() for each in candidates)
        motors = Motors(*map(_columns, zip(*each_motor, strict=True)))
        # Under a load an offset also moves the foot's lever, which is not linear here.
        offset = np.where(
            windows.hangs[:, None, None], motors.encoder_offset, dynamics.encoder_offset[:, None]
        )
        motors = dataclasses.replace(motors, encoder_offset=offset)
        imus = _columns([each.imu for each in candidates])
        delays, which = np.unique([each.delays for each in candidates], axis=0, return_inverse=True)
        targets = np.stack([windows.targets(delay) for delay in delays], axis=-1)
        onward = (0.5 - windows.lead / TIME_STEP).astype(np.float32)[:, None, None]

        zeros: Any = np.zeros((len(windows), 12, len(candidates)), np.float32)
        angle_change = torque = friction = zeros
        speed_change = np.zeros((len(windows), 18, len(candidates)), np.float32)
        state: Sequence[Array | float] = [zeros] * actuator.state_size
        reported = last = zeros + windows.arriving_speed[:, 0, :, None]
        errors = []
        for step in range(WARM_UP + STEPS):
            now, here = (slice(None), step, slice(None), None), (rows, step)
            recorded_angle, acceleration = (
                dynamics.angle[here][..., None],
                windows.acceleration[now],
            )
            arriving = windows.arriving_speed[now] + speed_change[:, 6:]
            speed, last = arriving + onward * (arriving - last), arriving
            joint = Joint(specs, motors, recorded_angle + angle_change, speed, state, _AS_COLUMN)
            reported = actuator.reported_speed(motors, speed, reported, TIME_STEP)
            target = targets[:, step].take(which.ravel(), axis=-1)
            command = JointCommand(target, windows.kp[now], windows.kd[now])
            request, misreading = actuator.ask(joint, command, reported)
            torque, state = actuator.give(joint, request, torque, TIME_STEP)
            drag = actuator.drag(joint, torque)
            misreading = misreading + (recorded_angle - windows.angle[now])
            if step < WARM_UP:
                angle_change, friction = zeros - misreading, -drag * speed
                continue
            if (step + 1) % EVERY == 0:
                errors.append(angle_change + misreading)

            speed_change[:, :6] -= (TIME_STEP * dynamics.per_imu_error[here]) @ imus
            force = np.empty_like(speed_change)
            force[:, :6] = -dynamics.per_inertia[here] @ payloads
            force[:, 6:] = torque + friction - motors.armature * acceleration
            force[:, 6:] -= dynamics.stiffness[here] @ angle_change
            impulse = TIME_STEP * (force - dynamics.needed[here][..., None])
            speed_change = self._mobility[here] @ (self._mass[here] @ speed_change + impulse)
            # Friction turns implicit as it gets stiff. It starts from that of the last step.
            leaving = (windows.arriving_speed[now] + TIME_STEP * acceleration) + speed_change[:, 6:]
            stiffness = drag * self._yielding[here]
            against = leaving + (speed - leaving) / (1.0 + stiffness)
            more = (drag * against + friction) / (-1.0 - stiffness)
            speed_change += (TIME_STEP * self._mobility[here][..., 6:]) @ more
            friction, angle_change = friction + more, angle_change + TIME_STEP * speed_change[:, 6:]
        return np.stack(errors, axis=2)


def _columns(values: Sequence[Array]) -> Array:
    return np.ascontiguousarray(np.transpose(values), np.float32)


def _single_precision(specs: JointSpecs) -> JointSpecs:
    limits = {name: getattr(specs, name).astype(np.float32) for name in ("max_torque", "max_speed")}
    return dataclasses.replace(specs, **limits)

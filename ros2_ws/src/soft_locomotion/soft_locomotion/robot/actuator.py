"""What drives a joint: a command and the joint's state in, torque out.

Every backend and the limiter call these same lines. The native engine compiles them, so they use
only arithmetic and the NumPy functions that `util.lanes` lists, and `np.where` in place of `if`.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import ClassVar

import numpy as np

from soft_locomotion.files.settings import Settings
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.util.arrays import Array, Numeric

_STICTION_SPEED = 0.05  # rad/s below which dry friction is treated as viscous


@dataclass(frozen=True, eq=False)
class Motors:
    """The values in which real motors differ, as seen at their joints.

    A robot's are (12,). In a `Variation`, each may be anything that broadcasts to (robots, 12).
    """

    strength: Numeric  # the torque given, over the torque that the motor means to give and reports
    torque_lag: Numeric  # s, the time constant with which the torque follows
    speed_filter: Numeric  # s, likewise for the speed that the motor reports, and damps with
    max_torque: Numeric  # N m, at full strength
    max_speed: Numeric  # rad/s, at which no driving torque is left
    backlash: Numeric  # rad, the whole play between motor and link
    friction: Numeric  # N m, dry, without a load
    friction_per_torque: Numeric  # N m more of it for each N m that the gears carry
    damping: Numeric  # N m s/rad, viscous
    armature: Numeric  # kg m2
    encoder_offset: Numeric  # rad that the encoder reads too high

    def ideal(self) -> "Motors":
        """Return these as exact PD servos. They keep their limits, rotors and plain friction."""
        flaws = ("torque_lag", "speed_filter", "backlash", "friction_per_torque", "encoder_offset")
        return replace(self, strength=np.ones(12), **dict.fromkeys(flaws, np.zeros(12)))


@dataclass(frozen=True, eq=False)
class JointSpecs:
    """What the maker says of a robot's joints. The limiter keeps to these. Arrays are (12,)."""

    lower_stop: Array  # rad
    upper_stop: Array
    lowest_target: Array  # rad
    highest_target: Array
    max_torque: Array  # N m
    max_speed: Array  # rad/s
    full_torque_speed_fraction: float  # of `max_speed`, up to which a motor gives `max_torque`

    @functools.cached_property
    def torque_per_speed(self) -> Array:
        """N m s/rad, the slope at which a motor's driving torque falls above that speed."""
        return self.max_torque / (self.max_speed * (1.0 - self.full_torque_speed_fraction))


@dataclass
class Joint:
    """What an actuator is told. Each number is for one joint, or a (..., 12) array for all."""

    specs: JointSpecs
    motor: Motors
    angle: Numeric  # rad
    speed: Numeric  # rad/s
    state: Sequence[Numeric] = ()  # what `Actuator.step` returned last; zeros in a new episode
    index: int | EllipsisType = ...  # picks this joint's value out of the `specs`


class Actuator(Settings):
    """A PD servo with the flaws of `Motors`, and the base of other actuators.

    In each time step a simulator calls `ask`, `give` and `drag`, moves the robot, and then calls
    `reported_speed`. A subclass declares its parameters as fields, and overrides `request`, `step`,
    `limit` or `drag`.

    Attributes:
        state_size: how many numbers it remembers for each joint.
    """

    state_size: ClassVar[int] = 0

    def ask(
        self, joint: Joint, command: JointCommand, reported_speed: Numeric
    ) -> tuple[Numeric, Numeric]:
        """Return the `request`, N m, as the motor senses its joint, and its encoder's error, rad.

        The encoder is on the motor's side of the play. Within the play, a motor reaches its target
        without the link.
        """
        motor = joint.motor
        error = motor.encoder_offset
        if not _absent(motor.backlash):
            half, wanted = 0.5 * motor.backlash, command.position - joint.angle - error
            play = np.minimum(np.maximum(wanted, -half), half)
            error = error + np.where(command.kp > 0.0, play, 0.0)
        angle = joint.angle + error
        sensed = Joint(joint.specs, motor, angle, reported_speed, joint.state, joint.index)
        return self.request(sensed, command), error

    def give(
        self, joint: Joint, request: Numeric, last_torque: Numeric, time_step: Numeric
    ) -> tuple[Numeric, Sequence[Numeric]]:
        """Return what `step` does, with the motor's strength and lag applied to the torque."""
        torque, state = self.step(joint, request, time_step)
        torque = torque * joint.motor.strength
        return _lagged(torque, last_torque, joint.motor.torque_lag, time_step), state

    def reported_speed(
        self, motor: Motors, speed: Numeric, last_reported: Numeric, time_step: Numeric
    ) -> Numeric:
        """Return the speed, rad/s, that a motor reports after a step that ended at `speed`."""
        return _lagged(speed, last_reported, motor.speed_filter, time_step)

    def request(self, joint: Joint, command: JointCommand) -> Numeric:
        """Return the torque, N m, that the motor's controller asks for."""
        return command.torque(joint.angle, joint.speed)

    def step(
        self, joint: Joint, request: Numeric, time_step: Numeric
    ) -> tuple[Numeric, Sequence[Numeric]]:
        """Return the torque, N m, during the next `time_step` s, and the state after it."""
        return self.limit(joint, request), joint.state

    def limit(self, joint: Joint, torque: Numeric) -> Numeric:
        """Return as much of `torque`, N m, as the motor can give. The limiter passes no state.

        A motor brakes with its full torque at any speed. Its driving torque falls linearly to
        zero at its speed limit.
        """
        max_torque, max_speed = joint.motor.max_torque, joint.motor.max_speed
        slope = joint.specs.torque_per_speed[joint.index]
        forward = np.minimum(np.maximum(slope * (max_speed - joint.speed), 0.0), max_torque)
        backward = np.minimum(np.maximum(slope * (max_speed + joint.speed), 0.0), max_torque)
        return np.minimum(np.maximum(torque, -backward), forward)

    def drag(self, joint: Joint, torque: Numeric) -> Numeric:
        """Return the torque of friction over the speed, N m s/rad, under the motor's `torque`."""
        motor = joint.motor
        dry = motor.friction
        if not _absent(motor.friction_per_torque):
            dry = dry + motor.friction_per_torque * np.abs(torque)
        return dry / np.maximum(np.abs(joint.speed), _STICTION_SPEED) + motor.damping


def _lagged(now: Numeric, last: Numeric, time_constant: Numeric, time_step: Numeric) -> Numeric:
    """Step a first-order lag. In this form its mean delay is its time constant, at any step."""
    if _absent(time_constant):
        return now
    return now + (last - now) * (time_constant / (time_constant + time_step))


def _absent(value: Numeric) -> bool:
    """A plain 0.0 saves a simulator in NumPy the work on a flaw that none of its robots has."""
    return isinstance(value, float) and value == 0.0


# The models that a robot file can name.
ACTUATORS: dict[str, type[Actuator]] = {"servo": Actuator}

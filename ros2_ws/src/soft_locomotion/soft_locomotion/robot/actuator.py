"""What drives a joint: a command and the joint's state in, torque out.

Every backend and the limiter call these same lines. The native engine compiles them, so they use
only arithmetic and the NumPy functions that `util.lanes` lists, and `np.where` in place of `if`.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import ClassVar

import numpy as np

from soft_locomotion.files.settings import Settings
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.util.arrays import Array, Numeric

_STICTION_SPEED = 0.05  # rad/s below which dry friction is treated as viscous


@dataclass(frozen=True, eq=False)
class JointSpecs:
    """The part of a robot's description that is about its joints. Arrays are (12,)."""

    lower_stop: Array  # rad
    upper_stop: Array
    lowest_target: Array  # rad
    highest_target: Array
    max_torque: Array  # N m
    max_speed: Array  # rad/s
    rotor_inertia: Array  # kg m2, as seen at the joint
    joint_friction: float  # N m
    joint_damping: float  # N m s/rad
    full_torque_speed_fraction: float  # of `max_speed`, up to which a motor gives `max_torque`

    @functools.cached_property
    def torque_per_speed(self) -> Array:
        """N m s/rad, the slope at which a motor's driving torque falls above that speed."""
        return self.max_torque / (self.max_speed * (1.0 - self.full_torque_speed_fraction))


@dataclass
class Joint:
    """What an actuator is told. Each number is for one joint, or a (..., 12) array for all."""

    specs: JointSpecs
    angle: Numeric  # rad
    speed: Numeric  # rad/s
    state: Sequence[Numeric] = ()  # what `Actuator.step` returned last; zeros in a new episode
    index: int | EllipsisType = ...  # picks this joint's value out of any (12,) array


class Actuator(Settings):
    """An ideal PD servo with a speed-torque limit and friction, and the base of other actuators.

    A subclass declares its parameters as fields, and overrides the methods that differ.

    Attributes:
        state_size: how many numbers it remembers for each joint.
    """

    state_size: ClassVar[int] = 0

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
        specs, index = joint.specs, joint.index
        max_torque, max_speed = specs.max_torque[index], specs.max_speed[index]
        slope = specs.torque_per_speed[index]
        forward = np.minimum(np.maximum(slope * (max_speed - joint.speed), 0.0), max_torque)
        backward = np.minimum(np.maximum(slope * (max_speed + joint.speed), 0.0), max_torque)
        return np.minimum(np.maximum(torque, -backward), forward)

    def drag(
        self, joint: Joint, friction_scale: Numeric = 1.0, damping_scale: Numeric = 1.0
    ) -> Numeric:
        """Return the torque of dry and viscous friction divided by the speed, N m s/rad."""
        dry = joint.specs.joint_friction * friction_scale
        viscous = joint.specs.joint_damping * damping_scale
        return dry / np.maximum(np.abs(joint.speed), _STICTION_SPEED) + viscous


# The models that a robot file can name.
ACTUATORS: dict[str, type[Actuator]] = {"servo": Actuator}

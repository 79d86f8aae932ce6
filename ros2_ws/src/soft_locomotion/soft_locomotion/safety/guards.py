"""Checks of a single moment. Each returns the cause of its fault, or None if all is well."""

import math

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import JOINT_NAMES, go1
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.safety.modes import Target
from soft_locomotion.util.arrays import Array


def check_tilt(state: RobotState, limits: SafetyLimits) -> str | None:
    """The robot has to be the right way up."""
    tilt = math.acos(max(-1.0, min(rotations.up_in_body(state.quaternion)[2], 1.0)))
    if tilt > limits.max_tilt:
        return f"tilt of {math.degrees(tilt):.0f} degrees, over {math.degrees(limits.max_tilt):.0f}"
    return None


def check_joint_range(state: RobotState, limits: SafetyLimits) -> str | None:
    """No joint can truly be far beyond its stops."""
    angles, robot = state.joint_position, go1()
    beyond = np.maximum(robot.lower_stop - angles, angles - robot.upper_stop)
    worst = int(beyond.argmax())
    if beyond[worst] > limits.joint_range_margin:
        return f"{JOINT_NAMES[worst]} reads {angles[worst]:.2f} rad, outside its range"
    return None


def check_target(
    target: Target | None, now: float, excused_until: float, limits: SafetyLimits
) -> str | None:
    """The controller has to be answering recent samples with finite targets."""
    if target is None:
        return "no joint targets have come from the controller"
    if not all(map(math.isfinite, target.position.tolist())):
        return "the joint targets are not finite"
    if now - max(target.time, excused_until) > limits.max_target_age:
        return f"stale joint targets: none for {1000 * limits.max_target_age:.0f} ms"
    return None


def check_start(state: RobotState, limits: SafetyLimits) -> str | None:
    """A thigh can be turned by hand far past any angle that it may be sent to."""
    excess = np.abs(state.joint_position - clamp_targets(state.joint_position))
    if excess.max() > 0.5 * limits.max_rising_error:
        return f"{JOINT_NAMES[excess.argmax()]} is turned too far; fold the leg by hand"
    return None


def check_rising(state: RobotState, target: Array, limits: SafetyLimits) -> str | None:
    """While the robot stands up, its joints have to follow their targets."""
    error = np.abs(target - state.joint_position)
    worst = int(error.argmax())
    if error[worst] > limits.max_rising_error:
        return (
            f"{JOINT_NAMES[worst]} is {error[worst]:.1f} rad from its target while standing up: "
            "the leg may be caught, or too weak at this gain_scale"
        )
    return None

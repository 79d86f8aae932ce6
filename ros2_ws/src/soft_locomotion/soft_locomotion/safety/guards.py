"""Checks that end in an emergency stop. Each returns its cause, or None if all is well."""

import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.arrays import Array
from soft_locomotion.robot import rotations
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.limits import SafetyLimits


@dataclass(frozen=True)
class Target:
    """The controller's answer to the sample taken at `time`, s."""

    time: float
    position: Array  # (12,) rad


def check_state(state: RobotState, limits: SafetyLimits) -> str | None:
    """The sample has to be a measurement, of a robot that is the right way up."""
    if defect := state.defect():
        return f"bad sensor sample: {defect}"
    tilt = math.acos(np.clip(rotations.up_in_body(state.quaternion)[2], -1.0, 1.0))
    if tilt > limits.max_tilt:
        return f"tilt of {math.degrees(tilt):.0f} degrees, over {math.degrees(limits.max_tilt):.0f}"
    return None


def check_target(target: Target | None, now: float, limits: SafetyLimits) -> str | None:
    """The controller has to be answering recent samples with finite targets."""
    if target is None:
        return "no joint targets have come from the controller"
    if not np.isfinite(target.position).all():
        return "the joint targets are not finite"
    if not abs(now - target.time) <= limits.max_target_age:
        return f"stale joint targets: they answer a sample {now - target.time:.2f} s old"
    return None

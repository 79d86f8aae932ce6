"""The one rule about policies: a robot runs only one that has passed `policy check`."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from soft_locomotion.control.check_record import within_limit
from soft_locomotion.control.contract import Metadata
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError


@dataclass(frozen=True)
class Checked:
    """The ranges within which a policy has passed."""

    command_limit: tuple[float, float, float]  # the most vx, vy (m/s) or wz (rad/s) alone
    delay: tuple[float, float]  # the lowest and highest s from a sensor sample to its torque

    def clamp(self, velocity: Sequence[float]) -> tuple[float, float, float]:
        """Return a finite vx, vy, wz, slowed in its own direction to what the check covered."""
        return within_limit(velocity, self.command_limit)


def require_checked(policy: Policy) -> Checked:
    """Return what the policy's check covered, or refuse the policy. This needs no simulator."""
    cure = f"on a computer with MuJoCo, run: {check_command(policy.path)}"
    try:
        record = policy.check_record()
    except SoftLocomotionError as error:
        raise SoftLocomotionError(f"{error}, so it may not run on a robot; {cure}") from None
    if record is None:
        raise SoftLocomotionError(
            f"{policy.path} has not been checked, so it may not run on a robot; {cure}"
        )
    if not record.passed:
        failed = ", ".join(check.name for check in record.checks if not check.passed)
        raise SoftLocomotionError(
            f"{policy.path} has failed its check ({failed}), so it may not run on a robot; "
            f"to see why and what to do, {cure}"
        )
    return Checked(record.command_limit, record.delay)


def check_command(path: Path) -> str:
    """Return the shell command that checks a policy file, from any folder."""
    return shlex.join(["soft-locomotion", "policy", "check", str(path.absolute())])


def policy_warning(metadata: Metadata) -> str | None:
    """Return what its last training left out, if anything. None does not prove it sound."""
    robot = metadata.provenance.recipe.get("robot")
    keeps_legs_apart = isinstance(robot, dict) and robot.get("least_foot_gap")
    lessons = {
        "to keep its legs apart": keeps_legs_apart,
        "on soft ground": metadata.trained.k_min,
        "on slopes": any(metadata.trained.slope),
    }
    if missed := [lesson for lesson, taught in lessons.items() if not taught]:
        return (
            f"this policy was not trained {', nor '.join(missed)}, so the robot may fall; "
            "docs/training.md says how to make one for the robot"
        )
    return None

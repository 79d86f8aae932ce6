"""The one rule about policies: a robot runs only one that has passed `policy check`."""

import shlex
from pathlib import Path

from soft_locomotion.control.check_record import CheckRecord
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError

OUTDATED = (
    "has passed only an older check, whose motors were too good, so it may not run on a robot"
)


def require_checked(policy: Policy) -> CheckRecord:
    """Return the passed check, with its speeds and delays, or refuse. This needs no simulator."""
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
    if record.is_outdated:
        raise SoftLocomotionError(f"{policy.path} {OUTDATED}; {cure}")
    return record


def check_command(path: Path) -> str:
    """Return the shell command that checks a policy file, from any folder."""
    return shlex.join(["soft-locomotion", "policy", "check", str(path.absolute())])

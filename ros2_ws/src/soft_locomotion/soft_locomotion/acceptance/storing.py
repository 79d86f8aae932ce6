"""Putting a check's result into a policy file, without ever losing a policy.

A fail always replaces an earlier pass on the same robot. `--out` never replaces another policy. A
shipped or read-only file that holds the same verdict, or one on another robot, is left as it is.
"""

import contextlib
import os
from pathlib import Path

from soft_locomotion.control.check_record import CheckRecord
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import share_directory, write_atomically
from soft_locomotion.reports.verdict import command


def require_writable(policy: Policy, out: Path | None) -> None:
    """Refuse, before the work, a check whose result could not be stored."""
    if out is not None:
        if out.exists() and not _is_file_of(out, policy):
            raise SoftLocomotionError(f"{out} exists and is not this policy; choose another --out")
        if not _writable(out):
            raise SoftLocomotionError(f"cannot write {out}: its folder is missing or read-only")
    elif not _writable(policy.path) and _stored_record(policy) is None:
        copy = command("policy", "check", policy.path, out=f"{policy.path.stem}_checked.onnx")
        raise SoftLocomotionError(f"{policy.path} is read-only; to get a checked copy, run: {copy}")


def store(policy: Policy, record: CheckRecord, out: Path | None) -> list[str]:
    """Store the result in `out`, or else in the policy's own file; return notes for the user."""
    old, done = _stored_record(policy), []
    if old and old.robot != record.robot and (out or _is_protected(policy.path)):
        done.append(f"{policy.path} keeps its result on another robot.")
        done += ["To get a copy with this result, pass --out."] * (out is None)
    elif old is not None and old.passed and not record.passed:
        try:
            _write(policy.path, policy, record)
            done.append(f"The earlier pass in {policy.path} no longer counts.")
        except SoftLocomotionError as error:
            done.append(f"DO NOT put this policy on a robot. It still holds its pass: {error}.")
    elif out is None and old and _same_verdict(old, record) and _is_protected(policy.path):
        done.append(f"{policy.path} already says so, and is unchanged.")
    elif out is None:
        out = policy.path
    if out is not None:
        _write(out, policy, record)
        done.append(f"The result is stored in {out}.")
    return done


def _write(path: Path, policy: Policy, record: CheckRecord) -> None:
    # A training run, for one, may have replaced the file in the meantime.
    if path.exists() and not _is_file_of(path, policy):
        raise SoftLocomotionError(f"{path} was replaced during the check; check it again")
    write_atomically(path, policy.content_with(record))


def _is_file_of(path: Path, policy: Policy) -> bool:
    with contextlib.suppress(SoftLocomotionError):
        return path.is_file() and Policy(path.absolute(), task=None).sha256 == policy.sha256
    return False


def _stored_record(policy: Policy) -> CheckRecord | None:
    with contextlib.suppress(SoftLocomotionError):
        return policy.check_record()
    return None


def _same_verdict(old: CheckRecord, new: CheckRecord) -> bool:
    same_ranges = (old.command_limit, old.delay) == (new.command_limit, new.delay)
    return same_ranges and old.passed == new.passed and not old.is_outdated


def _is_protected(path: Path) -> bool:
    """A shipped or read-only file is not rewritten for a new date alone."""
    shipped = (share_directory() / "policies").resolve() == path.resolve().parent
    return shipped or not _writable(path)


def _writable(path: Path) -> bool:
    """The file is replaced as a whole, which takes a writable folder."""
    folder = path.resolve().parent
    in_folder = folder.is_dir() and os.access(folder, os.W_OK)
    return in_folder and (not path.exists() or os.access(path, os.W_OK))

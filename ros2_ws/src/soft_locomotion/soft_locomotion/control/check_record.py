"""The result of `policy check`, as a policy file stores it.

It is a metadata entry of its own at the end of the file. Without it the file is, byte for byte,
the one that was checked.
"""

import hashlib
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import (
    NonNegative,
    NonNegativeInterval,
    Number,
    Settings,
    check_format_version,
    parse_settings,
)

FORMAT_VERSION = 2  # the check of format 1 had motors without lag, filter, play or loaded friction
METADATA_KEY = "soft_locomotion_check"
# Field numbers in onnx.proto: ModelProto.metadata_props, and an entry's key and value.
_METADATA_PROPS, _KEY, _VALUE = 14, 1, 2
_LENGTH_DELIMITED = 2


class Check(Settings):
    """One measured figure, and the most that it may be."""

    name: str
    value: Number | None  # None if no robot stayed up to be measured
    limit: Number
    unit: str
    passed: bool
    where: str = ""  # the conditions that gave the figure

    @classmethod
    def of(cls, name: str, value: float, limit: float, unit: str, where: str) -> "Check":
        """Return the check of a figure, to three digits. One that is not finite fails."""
        figure = float(f"{value:.3g}") if math.isfinite(value) else None
        passed = figure is not None and figure <= limit
        return cls(name=name, value=figure, limit=limit, unit=unit, passed=passed, where=where)


class CheckRecord(Settings):
    """What was checked, and how it went."""

    command_limit: tuple[NonNegative, NonNegative, NonNegative]  # see `within_limit`
    delay: NonNegativeInterval  # s from a sensor sample to its torque
    checks: Annotated[tuple[Check, ...], Field(min_length=1)]
    simulator: str
    date: str
    robot: dict[str, Any] | None = None  # the `Robot.file` that it was checked on; None for the Go1
    format_version: int = FORMAT_VERSION

    @property
    def passed(self) -> bool:
        """Whether every check did."""
        return all(check.passed for check in self.checks)

    @property
    def is_outdated(self) -> bool:
        """Whether it is the pass of an older, easier check, which no longer counts."""
        return self.passed and self.format_version < FORMAT_VERSION


def within_limit(velocity: Sequence[float], limit: Sequence[float]) -> tuple[float, float, float]:
    """Return a finite vx, vy (m/s) and wz (rad/s), slowed to what a check with that limit covers.

    That is the ellipsoid with those half-axes: each part may reach its limit alone, but not all at
    once. The command keeps its direction, and so the curve that the robot walks.
    """
    allowed = [part if most else 0.0 for part, most in zip(velocity, limit, strict=True)]
    size = math.hypot(*(part / most for part, most in zip(allowed, limit, strict=True) if most))
    vx, vy, wz = (part / max(size, 1.0) for part in allowed)
    return vx, vy, wz


def encode_record(record: CheckRecord, policy_sha256: str) -> str:
    """Return the entry's text, which holds for that policy only."""
    content = record.model_dump(mode="json", exclude=None if record.robot else {"robot"})
    values = {"format_version": record.format_version, **content}
    return json.dumps({**values, "digest": _digest(values, policy_sha256)})


def decode_record(text: str, policy_sha256: str, path: Path) -> CheckRecord:
    """Return the record in an entry's text; refuse one that was not written for this policy."""
    try:
        values = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise SoftLocomotionError(f"{path}: the result of its check is damaged") from None
    source = f"{path}: the result of its check"
    check_format_version(values.get("format_version"), FORMAT_VERSION, source)
    if values.pop("digest", None) != _digest(values, policy_sha256):
        raise SoftLocomotionError(f"{path} has been changed since it was checked")
    return parse_settings(CheckRecord, values, source)


def metadata_entry(text: str) -> bytes:
    """Return the bytes which, added to an ONNX file, give it the entry. This needs no `onnx`."""
    entry = _field(_KEY, METADATA_KEY.encode()) + _field(_VALUE, text.encode())
    return _field(_METADATA_PROPS, entry)


def _digest(values: dict[str, Any], policy_sha256: str) -> str:
    return hashlib.sha256(json.dumps([policy_sha256, values], sort_keys=True).encode()).hexdigest()


def _field(number: int, payload: bytes) -> bytes:
    """Protocol Buffers' wire format: a tag, then the length in groups of 7 bits, lowest first."""
    head, length = [number << 3 | _LENGTH_DELIMITED], len(payload)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + payload

"""A gait from the user's table of hip and knee angles."""

import dataclasses
from pathlib import Path

import numpy as np

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.files import units
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.tables import Column, Table, read_table
from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.studies.gait_lab.config import GAIT_NAMES, LabConfig, Stride
from soft_locomotion.studies.gait_lab.gaits import Gait, in_pattern, named_gait
from soft_locomotion.util.arrays import Array

_JOINTS = (("hip", "thigh"), ("knee", "calf"))
_TIME, _PHASE = ("time", "t"), ("phase", "cycle")
_ENDS = {"front": "F", "fore": "F", "rear": "R", "hind": "R", "back": "R"}
_SIDES = {"right": "R", "left": "L"}
_SPELLINGS = {"FR": "fr rf", "FL": "fl lf", "RR": "rr rh hr br rb", "RL": "rl lr lh hl bl lb"}
_SHORT_LEGS = {word: leg for leg, words in _SPELLINGS.items() for word in words.split()}
_LEAST_ROWS = 3
_PERIODS = (0.05, 30.0)  # s


def load_gait(config: LabConfig, leg_lengths: tuple[float, float]) -> Gait:
    """Return the configuration's gait, which is a name or a table's path."""
    name = config.gait.lower()
    if name in GAIT_NAMES:
        height = config.chosen_robot.stance_height
        return named_gait(name, getattr(config.gaits, name), height, leg_lengths)
    path = user_path(config.gait)
    if not (path.suffix or len(path.parts) > 1 or path.is_file()):
        raise SoftLocomotionError(f"unknown gait '{config.gait}'; {suggest(name, GAIT_NAMES)}")
    return read_gait_table(path, getattr(config.gaits, config.pattern))


def read_gait_table(path: Path, pattern: Stride) -> Gait:
    """Read one cycle: a time or a phase, and a hip and a knee for all legs or for each.

    A last row that repeats the first ends the cycle. If one pair of columns serves all legs, they
    take `pattern`'s offsets. A table with phases in place of times takes its period.
    """
    table = read_table(path, "gait", [*_JOINTS[0], *_JOINTS[1], *_TIME, *_PHASE])
    if len(table.lines) < _LEAST_ROWS:
        raise SoftLocomotionError(f"{path}: a gait needs at least {_LEAST_ROWS} rows")
    legs = {_leg_of(column) for names in _JOINTS for column in table.find(names)}
    if len(legs) <= 1:
        angles = _leg_angles(table)
    else:
        angles = np.array([_leg_angles(_of_leg(table, leg)) for leg in LEG_NAMES])
    closed = np.allclose(angles[..., 0], angles[..., -1], atol=1e-6)
    phase, period = _by_time(table, closed) if table.find(_TIME) else _by_phase(table, pattern)
    if phase[-1] - phase[0] > 1.0 - 1e-9:  # the last row is the next cycle's first
        if np.abs(angles[..., 0] - angles[..., -1]).max() > np.radians(1.0):
            raise SoftLocomotionError(
                f"{path}, line {table.lines[-1]}: one cycle later, the angles should be those of "
                "the first row; repeat them, or leave this row out"
            )
        phase, angles = phase[:-1], angles[..., :-1]
    if len(legs) <= 1:
        return in_pattern(path.name, period, phase, angles, pattern)
    return Gait(path.name, period, np.array([phase] * len(LEG_NAMES)), angles)


def _by_time(table: Table, closed: bool) -> tuple[Array, float]:
    """If the last row differs from the first, the cycle lasts one more interval."""
    time = _rising(table, table.column(_TIME), units.TIME)
    period = float(time[-1] - time[0] + (0.0 if closed else np.median(np.diff(time))))
    if not _PERIODS[0] <= period <= _PERIODS[1]:
        raise SoftLocomotionError(
            f"{table.path}: the cycle lasts {period:g} s; it should be {_PERIODS[0]} to "
            f"{_PERIODS[1]:g} s"
        )
    return (time - time[0]) / period, period


def _by_phase(table: Table, pattern: Stride) -> tuple[Array, float]:
    column = table.column([*_PHASE, *_TIME])
    turn = {name: size / (2.0 * np.pi) for name, size in units.ANGLE.items()}
    # In a header such as "gait cycle", that word is not a unit.
    shares = {name: size for name, size in units.SHARE.items() if not name.startswith("cycle")}
    phase = _rising(table, column, shares | turn)
    if phase[-1] - phase[0] > 1.0 + 1e-3:
        raise SoftLocomotionError(f"{table.path}: '{column.header:.60}' covers more than one cycle")
    return phase, pattern.period


def _rising(table: Table, column: Column, known: units.Units) -> Array:
    values = table.numbers(column, known)
    if (flat := np.flatnonzero(np.diff(values) <= 0.0)).size:
        raise SoftLocomotionError(
            f"{table.path}, line {table.lines[flat[0] + 1]}: '{column.header:.60}' should rise "
            "from row to row"
        )
    return values


def _leg_angles(table: Table) -> Array:
    return np.array([table.numbers(table.column(names), units.ANGLE) for names in _JOINTS])


def _of_leg(table: Table, leg: str) -> Table:
    columns = tuple(column for column in table.columns if _leg_of(column) == leg)
    own = dataclasses.replace(table, columns=columns)
    for names in _JOINTS:
        if not own.find(names):
            raise SoftLocomotionError(
                f"{table.path}: there is no '{leg} {names[0]}' column; give a hip and a knee for "
                f"each of {', '.join(LEG_NAMES)}, or one pair for all"
            )
    return own


def _leg_of(column: Column) -> str | None:
    """Return the leg that a header names as FR, RF, `front right` and the like."""
    words = column.words
    spelt = "".join(names[word] for names in (_ENDS, _SIDES) for word in words if word in names)
    short = next((_SHORT_LEGS[word] for word in words if word in _SHORT_LEGS), None)
    return spelt if spelt in LEG_NAMES else short

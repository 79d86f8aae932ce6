"""What a user measured on their own ground: a table of loads, and perhaps the log of a drop.

A testing machine's log is cleaned, and a note says what was done. Negative loads or travel are
turned round. A single row that leaps away and back is left out, and so are unloading, pauses and
repeated cycles. Over 100 rows are averaged. The log ends where the ground gives way. The level load
of an approach through the air is the tare. With a preload or any other origin, the fit finds the
surface.
"""

import contextlib
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.tables import Table, read_table
from soft_locomotion.files.units import FORCE, LENGTH, STANDARD_GRAVITY
from soft_locomotion.ground.fitting import columns, loading
from soft_locomotion.ground.fitting.columns import CLOCK, LOAD, SINKAGE
from soft_locomotion.util.arrays import Array

_SHALLOWEST, _DEEPEST = 1e-5, 1.0  # m
_STIFFNESS = (10.0, 1e9)  # N/m; beyond these, a unit is wrong
_FEWEST_DROP_SAMPLES = 8
_GRAVITY_WITHIN = 1.35  # a factor
_DOES_NOT_GROW = "the sinkage does not grow with the load"


@dataclass(frozen=True)
class Presses:
    """Loads, N, all above zero, and the sinkage under each, m; and what reading them involved."""

    load: Array
    sinkage: Array
    notes: tuple[str, ...] = ()
    zero: float | None = 0.0  # the sinkage at the surface; None if only a fit can tell
    earliest: float = -math.inf  # a sinkage at which the ball was still in the air
    origin: float = 0.0  # m that were subtracted from the table's figures
    direction: float = 1.0  # -1 if the table's figures fall as the ball sinks
    approached: bool = False  # whether the log shows the load in the air

    def as_written(self, sinkage: float) -> float:
        """Return the m that the table's own column has at this sinkage."""
        return self.direction * (self.origin + sinkage)


@dataclass(frozen=True)
class Drop:
    """A weighted ball falling onto the ground."""

    time: Array  # s, rising
    sinkage: Array  # m, negative in the air, from a zero that may be off
    mass: float  # kg
    notes: tuple[str, ...] = ()
    direction: float = 1.0  # -1 if the log has heights


@dataclass(frozen=True)
class _Rows:
    """Rows of a table of loads. Each selection from them has to be enough for a fit."""

    path: Path
    travel: Array  # m
    load: Array  # N
    lines: Array

    def __post_init__(self) -> None:
        if len(np.unique(self.load)) < 3:
            raise self.refusal("a fit needs at least three different loads that make the ball sink")

    def __getitem__(self, which: Array | slice) -> "_Rows":
        return _Rows(self.path, self.travel[which], self.load[which], self.lines[which])

    def __len__(self) -> int:
        return len(self.load)

    def refusal(self, reason: str, row: int | None = None) -> SoftLocomotionError:
        line = "" if row is None else f", line {self.lines[row]}"
        return SoftLocomotionError(f"{self.path}{line}: {reason}")


def read_presses(path: str | Path) -> Presses:
    """Read a table with a column of loads and one of sinkages, and keep its first loading."""
    notes: list[str] = []
    table = read_table(path, "measurement", ("load", *SINKAGE.words, *LOAD.words))
    _, load = columns.read(table, LOAD, notes)
    column, travel = columns.read(table, SINKAGE, notes)
    # A testing machine counts downward as negative.
    rows = _Rows(table.path, travel, -load if load.sum() < 0.0 else load, np.array(table.lines))
    time = _time(table)
    by_machine = time is not None or len(rows) > loading.DENSE
    if time is not None and len(np.unique(time)) == len(time):
        rows = rows[time.argsort()]
    if by_machine:
        rows = rows[_without_glitches(rows.travel, rows.lines, notes)]
        rows = rows[loading.last_reset(rows.travel, rows.load) :]
    from_surface = not by_machine and bool(set(SINKAGE.ranks[0].split()) & set(column.words))
    direction = _direction(rows, from_surface)
    rows = replace(rows, travel=direction * rows.travel)
    rows, dense = _first_loading(rows, time is not None, notes)

    start = loading.approach(rows.travel, rows.load, by_machine)
    if start.tare:
        notes.append(f"Before the ball touches, the load is {start.tare:.3g} N. That is taken off.")
    first, last_in_air = rows.travel[0], rows.travel[max(start.count - 1, 0)]
    zero_unknown = dense or start.moved
    origin = float(last_in_air) if start.count and not zero_unknown else 0.0
    rows = replace(rows, travel=rows.travel - origin, load=rows.load - start.tare)
    pulls = np.flatnonzero(rows.load < -max(start.margin, 0.01 * rows.load.max()))
    if pulls.size and not by_machine:
        raise rows.refusal("the load has the opposite sign to the others", pulls[0])
    slope, rows = loading.first_slope(rows.travel, rows.load), rows[start.count :]
    blur = 3.0 * start.margin / slope  # m of travel over which the noise hides the first touch
    earliest = float(last_in_air - blur) if start.count and zero_unknown else -math.inf
    unloaded = rows.load <= start.margin
    if (dents := rows.lines[unloaded & (rows.travel != 0.0)]).size and not by_machine:
        notes.append(f"Line {dents[0]} has a sinkage at no load, and is left out.")
    rows = rows[~unloaded]

    # Within a ruler's mark, a light load may seem not to sink. A heavier one is a preload.
    flat = np.abs(rows.travel) < _SHALLOWEST
    preloaded = (rows.load[flat] > 1.5 * slope * loading.ruler_step(rows.travel)).any()
    zero = None if zero_unknown or preloaded or (rows.travel[~flat] < 0.0).any() else 0.0
    if zero is not None and origin:
        notes.append(f"The reading at no load, {1000 * direction * origin:g} mm, is taken as zero.")
    if zero is not None and flat.any():
        notes.append(f"Left out {flat.sum()} of the loads, under which nothing sank.")
        rows = rows[~flat]
    rows = rows[rows.lines.argsort()]
    _check_units(rows, zero is not None)
    approached = bool(last_in_air - first > blur)
    return Presses(rows.load, rows.travel, (*notes,), zero, earliest, origin, direction, approached)


def _time(table: Table) -> Array | None:
    """Return the clock, if the table has one that runs. It only tells the order of the rows."""
    clocks = [column for column in table.columns if column.unit(CLOCK.units)]
    for column in (*columns.candidates(table, CLOCK), *clocks):
        with contextlib.suppress(SoftLocomotionError):
            time = columns.unitless(table, column)
            if len(np.unique(time)) > 0.5 * len(time):
                return time
    return None


def _without_glitches(length: Array, lines: Array, notes: list[str]) -> Array:
    """Return which rows to keep: an encoder may misread, and a tracker may lose the ball."""
    if (wrong := loading.glitches(length)).any():
        notes.append(
            f"Left out {wrong.sum()} of the rows, first line {lines[wrong][0]}, in which the ball "
            "leaps away and back."
        )
    return ~wrong


def _direction(rows: _Rows, from_surface: bool) -> float:
    """Return -1 if the travel falls as the load grows, and else 1."""
    travel, load, correlation = rows.travel, rows.load, 0.0
    if np.ptp(travel) > 0.0:
        ranks = [np.unique(values, return_inverse=True)[1] for values in (travel, load)]
        pearson, spearman = np.corrcoef(travel, load)[0, 1], np.corrcoef(ranks[0], ranks[1])[0, 1]
        correlation = max(pearson, spearman, key=abs)
    # A long approach or a break weakens the correlation of a log that is sound.
    grows = abs(correlation) >= (0.05 if loading.in_order(travel) else 0.3)
    if from_surface and (np.abs(load) > 0.003 * load.max()).all():
        # A zero that is off gives the other sign to the lightest loads, and only to them.
        usual = 1.0 if np.sign(travel).sum() >= 0 else -1.0
        odd = np.flatnonzero(usual * travel < 0.0)
        if odd.size and load[odd].max() > load[usual * travel > 0.0].min(initial=math.inf):
            row = odd[load[odd].argmax()]
            raise rows.refusal("the sinkage has the opposite sign to the others", row)
        grows = grows and correlation * usual > 0.0
    if not grows:
        advice = "; measure it down from the undisturbed surface" if from_surface else ""
        raise rows.refusal(_DOES_NOT_GROW + advice)
    return float(np.sign(correlation))


def _first_loading(rows: _Rows, timed: bool, notes: list[str]) -> tuple[_Rows, bool]:
    """Return the readings of a growing load, and whether they are averages of a dense log."""
    total, ordered = len(rows), loading.in_order(rows.travel)
    descends = (rows.travel - np.minimum.accumulate(rows.travel)).max() >= 0.1 * np.ptp(rows.travel)
    if ordered and timed and not descends:
        raise rows.refusal(
            "the load only falls with time, and a ground is softer on the way back; log the "
            "way down"
        )
    rises = descends and loading.both_rise(rows.travel, rows.load)
    if not rises and rows.load[0] > rows.load[-1]:  # listed heaviest first
        rows, rises = rows[::-1], True
    unloads = loading.both_rise(-rows.travel, -rows.load)
    is_log = ordered and rises and (total > loading.DENSE or unloads)
    if is_log:
        rows = rows[loading.ever_deeper(rows.travel)]
    elif ordered and timed:  # while the ball stands still, foam relaxes
        still = np.diff(rows.travel, prepend=np.nan) == 0.0
        rows = rows[~(still & (rows.load < np.maximum.accumulate(rows.load)))]
    if len(rows) < total:
        notes.append(
            f"The fit takes the first loading: {len(rows)} of the {total} rows. In the others the "
            "ball goes back, waits, or comes again."
        )
    if dense := len(rows) > loading.DENSE:
        rows = rows[rows.travel.argsort()]
        travel, load = loading.averaged(rows.travel, rows.load)
        notes.append(f"The {len(rows)} rows are averaged into {len(load)} readings.")
        rows = _Rows(rows.path, travel, load, rows.lines[np.searchsorted(rows.travel[:-1], travel)])
    if is_log:
        top = int(np.argmax(rows.load >= 0.995 * rows.load.max()))
        if (further := rows.travel[-1] - rows.travel[top]) > 0.1 * np.ptp(rows.travel):
            notes.append(
                f"At {rows.load[top]:.0f} N the ground gives way: the ball sinks another "
                f"{1000 * further:.3g} mm under no more load. The fit ends there."
            )
        rows = rows[: top + 1]
    return rows, dense


def _check_units(rows: _Rows, from_zero: bool) -> None:
    travel, load = np.ptp(rows.travel), np.ptp(rows.load)
    if travel == 0.0:
        raise rows.refusal(_DOES_NOT_GROW)
    if travel > _DEEPEST or not _STIFFNESS[0] <= load / travel <= _STIFFNESS[1]:
        sinks, row = f"{travel:g} m more under {load:g} N more", None
        if from_zero:
            sinks, row = f"{rows.travel[0]:g} m under {rows.load[0]:g} N", 0
        raise rows.refusal(f"no ground sinks {sinks}; check the units in the header", row)


def read_drop(path: str | Path, mass: float | None = None) -> Drop:
    """Read a log of time and sinkage, or height. The `mass`, kg, may be a column instead."""
    notes: list[str] = []
    names = ("time", "height", *SINKAGE.words, *CLOCK.words, *columns.AXES, *LOAD.words)
    table = read_table(path, "drop", names)
    column, direction = columns.vertical(table)
    table, column = table.without_gaps(column)  # the frames in which a tracker lost the ball
    path, header, clock = table.path, f"'{column.header:.40}'", columns.candidates(table, CLOCK)
    if len(table.lines) < _FEWEST_DROP_SAMPLES:
        raise SoftLocomotionError(f"{path}: a drop needs {_FEWEST_DROP_SAMPLES} samples or more")
    # The program Tracker writes no units.
    bare = {" ".join(c.words) for c in clock} == {"t"} and " ".join(column.words) in columns.AXES
    bare = bare and not column.cells[0][-1].isalpha()
    time = columns.unitless(table, clock[0]) if bare else columns.read(table, CLOCK, notes)[1]
    level = columns.unitless(table, column) if bare else table.numbers(column, LENGTH)
    lines = np.array(table.lines)
    if (back := lines[1:][time[1:] <= time[:-1]]).size:
        raise SoftLocomotionError(f"{path}, line {back[0]}: the time does not advance")
    kept = _without_glitches(level, lines, notes)
    time, sinkage, reach = time[kept], direction * level[kept], np.ptp(level[kept])
    starts_lowest = sinkage[0] >= sinkage.max() - 0.1 * reach > sinkage[-1] + 0.2 * reach
    if starts_lowest and _longest_fall(sinkage)[1] > 0.05 * reach:
        direction, sinkage = -direction, -sinkage
        way = "down" if direction > 0.0 else "up"
        notes.append(f"The ball starts at the top, so {header} is taken to count {way}.")
    top, fall = _longest_fall(sinkage)
    time, sinkage = time[top:] - time[top], sinkage[top:]
    if fall <= 0.3 * reach or len(time) < _FEWEST_DROP_SAMPLES:
        raise SoftLocomotionError(
            f"{path}: a drop needs the way down, and {_FEWEST_DROP_SAMPLES} or more samples from "
            f"there on, which {header} does not show; sinkage counts down, and height counts up"
        )
    if bare:
        unit = _unit_of_free_fall(path, time, sinkage)
        sinkage = sinkage * LENGTH[unit]
        notes.append(f"The drop has no units. It is read in s and {unit}, which fit a free fall.")
    if np.ptp(sinkage) > 10 * _DEEPEST or time[-1] > 1e10:
        raise SoftLocomotionError(f"{path}: the numbers are too large for a drop; check the units")
    return Drop(time, sinkage, _mass(table, mass), tuple(notes), direction)


def _longest_fall(sinkage: Array) -> tuple[int, float]:
    """Return the row from which the ball falls furthest, and how far that is."""
    fallen = sinkage - np.minimum.accumulate(sinkage)
    return int(sinkage[: fallen.argmax() + 1].argmin()), float(fallen.max())


def _unit_of_free_fall(path: Path, time: Array, sinkage: Array) -> str:
    """Return the unit of length in which the first half of the way down is a free fall."""
    way = (sinkage - sinkage[0]) / np.ptp(sinkage)
    end = int(np.argmax(way > 0.6))
    start = int(np.flatnonzero(way[: end + 1] < 0.02)[-1])
    if end - start >= 3:
        gravity = 2.0 * np.polyfit(time[start:end] - time[start], sinkage[start:end], 2)[0]
        for unit in ("m", "cm", "mm"):
            if 1.0 / _GRAVITY_WITHIN < gravity * LENGTH[unit] / STANDARD_GRAVITY < _GRAVITY_WITHIN:
                return unit
    raise SoftLocomotionError(
        f"{path}: the columns have no units, and the log shows no free fall in s and m, cm or mm; "
        "check the film's scale and frame rate, and write the units, as in 't (s)', 'y (m)'"
    )


def _mass(table: Table, mass: float | None) -> float:
    if mass is None:
        if not table.find(["mass", "weight"]):
            raise SoftLocomotionError(f"{table.path}: give the mass that fell, with --drop-mass KG")
        weights = table.numbers(table.column(["mass", "weight"]), FORCE)
        mass = float(np.median(weights)) / STANDARD_GRAVITY
    if not 0.01 <= mass <= 100.0:
        raise SoftLocomotionError("the mass that fell should be 0.01 to 100 kg")
    return mass

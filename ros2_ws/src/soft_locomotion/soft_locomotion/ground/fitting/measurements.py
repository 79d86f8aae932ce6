"""What a user measured on their own ground: a table of loads, and perhaps the log of a drop."""

import contextlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import stdtrit

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.tables import Table, read_table
from soft_locomotion.files.units import FORCE, LENGTH, STANDARD_GRAVITY
from soft_locomotion.ground.fitting import columns, loading
from soft_locomotion.ground.fitting.columns import CLOCK, LOAD, SINKAGE
from soft_locomotion.util.arrays import Array

_SHALLOWEST, _DEEPEST = 1e-5, 1.0  # m
_STIFFNESS = (10.0, 1e9)  # N/m; beyond these, a unit is wrong
_WEAKEST_CORRELATION = 0.3
_DROP_MASS = (0.01, 100.0)  # kg
_FEWEST_DROP_SAMPLES = 8
_LEAST_FALL = 0.02  # m of air, from which gravity can be measured
_FALL_WITHIN = 0.15  # of gravity, beyond what the noise explains
_GRAVITY_WITHIN = 1.35  # a factor


@dataclass(frozen=True)
class Presses:
    """Loads, N, all above zero, and the sinkage under each, m; and what reading them involved."""

    load: Array
    sinkage: Array
    notes: tuple[str, ...] = ()
    zero: float | None = 0.0  # the sinkage at the surface; None if only a fit can tell
    earliest: float = -math.inf  # a sinkage at which the ball was still in the air
    origin: float = 0.0  # m that the table has for no sinkage
    direction: float = 1.0  # -1 if the table's figures fall as the ball sinks
    approached: bool = False  # whether the log shows the load in the air

    def as_written(self, sinkage: float) -> float:
        """Return the m that the table's own column has at this sinkage."""
        return self.origin + self.direction * sinkage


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
    path: Path
    travel: Array  # m
    load: Array  # N
    lines: Array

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
    _check_enough(rows)
    if by_machine:
        rows = rows[_without_glitches(rows.travel, rows.lines, notes)]
        rows = rows[loading.last_reset(rows.travel, rows.load) :]
    from_surface = not by_machine and bool(set(SINKAGE.ranks[0].split()) & set(column.words))
    direction = _direction(rows, from_surface)
    rows = _Rows(rows.path, direction * rows.travel, rows.load, rows.lines)
    rows, dense = _loading(rows, time is not None, notes)

    start = loading.approach(rows.travel, rows.load, by_machine)
    if abs(start.tare) > 0.0:
        notes.append(f"Before the ball touches, the load is {start.tare:.3g} N. That is taken off.")
    last_in_air = rows.travel[start.count - 1] if start.count else 0.0
    origin = 0.0 if start.moved or dense else float(last_in_air)
    rows = _Rows(rows.path, rows.travel - origin, rows.load - start.tare, rows.lines)
    pulls = np.flatnonzero(rows.load < -max(start.margin, 0.01 * rows.load.max()))
    if pulls.size and not by_machine:
        raise rows.refusal("the load has the opposite sign to the others", pulls[0])
    in_air = last_in_air - origin - rows.travel[0] if start.count else 0.0
    slope, rows = loading.first_slope(rows.travel, rows.load), rows[start.count :]
    approached = bool(in_air * slope > 3.0 * start.margin)
    unloaded = rows.load <= start.margin
    if (dents := rows.lines[unloaded & (rows.travel != 0.0)]).size and not by_machine:
        notes.append(f"Line {dents[0]} has a sinkage at no load, and is left out.")
    rows = rows[~unloaded]
    _check_enough(rows)

    # Within a ruler's mark, a light load may seem not to sink. A heavier one is a preload.
    flat = np.abs(rows.travel) < _SHALLOWEST
    preloaded = (rows.load[flat] > 1.5 * slope * loading.ruler_step(rows.travel)).any()
    stated = not (dense or start.moved or preloaded or (rows.travel[~flat] < 0.0).any())
    if stated and origin:
        notes.append(f"The reading at no load, {1000 * direction * origin:g} mm, is taken as zero.")
    if stated and flat.any():
        notes.append(f"Left out {flat.sum()} of the loads, under which nothing sank.")
        rows = rows[~flat]
        _check_enough(rows)
    rows = rows[rows.lines.argsort()]
    _check_units(rows, stated)
    bounded = start.count and (dense or start.moved)
    earliest = float(last_in_air - 3.0 * start.margin / slope) if bounded else -math.inf
    zero = 0.0 if stated else None
    origin *= direction
    return Presses(
        rows.load, rows.travel, tuple(notes), zero, earliest, origin, direction, approached
    )


def read_drop(path: str | Path, mass: float | None = None) -> Drop:
    """Read a log of time and sinkage, or height. The `mass`, kg, may be a column instead."""
    notes: list[str] = []
    names = ("time", "height", *SINKAGE.words, *CLOCK.words, *columns.AXES, *LOAD.words)
    table = read_table(path, "drop", names)
    column, direction = columns.vertical(table)
    table = table.without_gaps(
        column
    )  # a tracker leaves the frames empty in which it lost the ball
    (column, _), clock = columns.vertical(table), columns.candidates(table, CLOCK)
    if len(table.lines) < _FEWEST_DROP_SAMPLES:
        raise SoftLocomotionError(
            f"{table.path}: a drop needs {_FEWEST_DROP_SAMPLES} samples or more"
        )
    # The program Tracker writes no units.
    bare = len(column.words) == 1 and all(c.words == ["t"] for c in clock) and bool(clock)
    bare = bare and column.words[0] in columns.AXES and not column.cells[0][-1].isalpha()
    time = columns.unitless(table, clock[0]) if bare else columns.read(table, CLOCK, notes)[1]
    level = columns.unitless(table, column) if bare else table.numbers(column, LENGTH)
    if (back := np.flatnonzero(time[1:] <= time[:-1])).size:
        raise SoftLocomotionError(
            f"{table.path}, line {table.lines[back[0] + 1]}: the time does not advance"
        )
    kept = _without_glitches(level, np.array(table.lines), notes)
    time, level = time[kept], level[kept]
    sinkage, reach = direction * level, np.ptp(level)
    starts_lowest = sinkage[0] >= sinkage.max() - 0.1 * reach > sinkage[-1] + 0.2 * reach
    if starts_lowest and _fall(sinkage)[1] > 0.05 * reach:
        direction, sinkage = -direction, -sinkage
        way = "down" if direction > 0.0 else "up"
        notes.append(
            f"The ball starts at the top, so '{column.header:.40}' is taken to count {way}."
        )
    top, drop = _fall(sinkage)
    time, sinkage = time[top:] - time[top], sinkage[top:]
    if drop <= 0.3 * reach or len(time) < _FEWEST_DROP_SAMPLES:
        raise SoftLocomotionError(
            f"{table.path}: a drop needs the way down, and {_FEWEST_DROP_SAMPLES} or more samples "
            f"from there on, which '{column.header:.40}' does not show; sinkage counts down, and "
            "height counts up"
        )
    if bare:
        unit = _unit_of_free_fall(table, time, sinkage)
        sinkage = sinkage * LENGTH[unit]
        notes.append(f"The drop has no units. In s and {unit}, the ball falls as gravity makes it.")
    if np.ptp(sinkage) > 10 * _DEEPEST or time[-1] > 1e10:
        raise SoftLocomotionError(f"{table.path}: these are no drop's figures; check the units")
    return Drop(time, sinkage, _mass(table, mass), tuple(notes), direction)


def check_free_fall(drop: Drop, surface: float) -> None:
    """Refuse a drop that clearly does not fall by gravity until the sinkage is `surface`, m."""
    if (height := surface - drop.sinkage[0]) < _LEAST_FALL:
        return
    way = (drop.sinkage - drop.sinkage[0]) / height
    end = int(np.argmax(way > 0.9))
    air = slice(int(np.flatnonzero(way[: end + 1] < 0.05)[-1]) + 1, end)
    if (count := len(time := drop.time[air])) < 5:
        return
    terms, covariance = np.polyfit(time - time[0], drop.sinkage[air], 2, cov=True)
    acceleration, error = 2.0 * terms[0], 2.0 * math.sqrt(covariance[0, 0])
    allowed = _FALL_WITHIN * STANDARD_GRAVITY + stdtrit(count - 3, 0.995) * error
    if abs(acceleration - STANDARD_GRAVITY) > allowed:
        raise SoftLocomotionError(
            f"in the air, the dropped ball gains {acceleration:.3g} m/s in a second, and gravity "
            "gives 9.81; check the film's scale and frame rate, and that the guide runs freely"
        )


def _without_glitches(length: Array, lines: Array, notes: list[str]) -> Array:
    """Return which rows to keep: an encoder may misread, and a tracker may lose the ball."""
    if (wrong := loading.glitches(length)).any():
        notes.append(
            f"Left out {wrong.sum()} of the rows, first line {lines[wrong][0]}, in which the ball "
            "leaps away and back."
        )
    return ~wrong


def _fall(sinkage: Array) -> tuple[int, float]:
    """Return the row from which the ball falls furthest, and how far that is."""
    fallen = sinkage - np.minimum.accumulate(sinkage)
    return int(sinkage[: fallen.argmax() + 1].argmin()), float(fallen.max())


def _unit_of_free_fall(table: Table, time: Array, sinkage: Array) -> str:
    """Return the unit of length in which the first half of the way down is a free fall."""
    way = (sinkage - sinkage[0]) / np.ptp(sinkage)
    end = int(np.argmax(way > 0.6))
    start = int(np.flatnonzero(way[: end + 1] < 0.02)[-1])
    if end - start >= 3:
        acceleration = 2.0 * np.polyfit(time[start:end] - time[start], sinkage[start:end], 2)[0]
        for unit in ("m", "cm", "mm"):
            share = acceleration * LENGTH[unit] / STANDARD_GRAVITY
            if 1.0 / _GRAVITY_WITHIN < share < _GRAVITY_WITHIN:
                return unit
    raise SoftLocomotionError(
        f"{table.path}: the columns have no units, and the log shows no free fall in s and m, cm "
        "or mm; check the film's scale and frame rate, and write the units, as in 't (s)', 'y (m)'"
    )


def _mass(table: Table, given: float | None) -> float:
    mass = given
    if mass is None:
        if not table.find(["mass", "weight"]):
            raise SoftLocomotionError(f"{table.path}: give the mass that fell, with --drop-mass KG")
        weights = table.numbers(table.column(["mass", "weight"]), FORCE)
        mass = float(np.median(weights)) / STANDARD_GRAVITY
    if not _DROP_MASS[0] <= mass <= _DROP_MASS[1]:
        raise SoftLocomotionError(
            "the mass that fell should be {:g} to {:g} kg".format(*_DROP_MASS)
        )
    return mass


def _time(table: Table) -> Array | None:
    """Return the clock, if the table has one that runs. It only tells the order of the rows."""
    clocks = [column for column in table.columns if column.unit(CLOCK.units)]
    for column in (*columns.candidates(table, CLOCK), *clocks):
        with contextlib.suppress(SoftLocomotionError):
            time = columns.unitless(table, column)
            if len(np.unique(time)) > 0.5 * len(time):
                return time
    return None


def _direction(rows: _Rows, from_surface: bool) -> float:
    """Return -1 if the travel falls as the load grows, and else 1."""
    travel, load = rows.travel, rows.load
    unloaded = np.abs(load) <= 0.003 * load.max()
    usual = 1.0 if np.sign(travel).sum() >= 0 else -1.0
    if from_surface and not unloaded.any():
        # A zero that is off gives the other sign to the lightest loads, and only to them.
        odd = usual * travel < 0.0
        if odd.any() and load[odd].max() > load[usual * travel > 0.0].min(initial=math.inf):
            row = int(np.flatnonzero(odd)[load[odd].argmax()])
            raise rows.refusal("the sinkage has the opposite sign to the others", row)
    ranks = [np.unique(values, return_inverse=True)[1] for values in (travel, load)]
    correlation = 0.0
    if np.ptp(travel) > 0.0:
        correlation = max(
            np.corrcoef(travel, load)[0, 1], np.corrcoef(ranks[0], ranks[1])[0, 1], key=abs
        )
    backward = from_surface and not unloaded.any() and correlation * usual < 0.0
    # A long approach or a break weakens the correlation of a log that is sound.
    weakest = 0.05 if loading.in_order(travel) else _WEAKEST_CORRELATION
    if abs(correlation) < weakest or backward:
        advice = "; measure it down from the undisturbed surface" if from_surface else ""
        raise rows.refusal(f"the sinkage does not grow with the load{advice}")
    return float(np.sign(correlation))


def _loading(rows: _Rows, timed: bool, notes: list[str]) -> tuple[_Rows, bool]:
    """Return the readings of a growing load, and whether they are averages of a dense log."""
    total, ordered = len(rows), loading.in_order(rows.travel)
    reach = rows.travel - np.minimum.accumulate(rows.travel)
    if ordered and reach.max() < 0.1 * np.ptp(rows.travel) and timed:
        raise rows.refusal(
            "the load only falls with time, and a ground is softer on the way back; log the "
            "way down"
        )
    rises = loading.goes(1, rows.travel, rows.load) and reach.max() >= 0.1 * np.ptp(rows.travel)
    if not rises and rows.load[0] > rows.load[-1]:  # listed heaviest first
        rows, rises = rows[::-1], True
    unloads = loading.goes(-1, rows.travel, rows.load)
    is_log = ordered and rises and (total > loading.DENSE or unloads)
    if is_log:
        rows = rows[loading.first_loading(rows.travel)]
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
        _check_enough(rows)
    return rows, dense


def _check_enough(rows: _Rows) -> None:
    if len(np.unique(rows.load)) < 3:
        raise rows.refusal("a fit needs at least three different loads that make the ball sink")


def _check_units(rows: _Rows, from_zero: bool) -> None:
    travel, load = np.ptp(rows.travel), np.ptp(rows.load)
    if travel == 0.0:
        raise rows.refusal("the sinkage does not grow with the load")
    if travel > _DEEPEST or not _STIFFNESS[0] <= load / travel <= _STIFFNESS[1]:
        more, row = ("", 0) if from_zero else (" more", None)
        if from_zero:
            travel, load = rows.travel[0], rows.load[0]
        raise rows.refusal(
            f"no ground sinks {travel:g} m{more} under {load:g} N{more}; check the units in the "
            "header",
            row,
        )

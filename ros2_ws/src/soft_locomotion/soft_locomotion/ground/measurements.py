"""What a user measured on their own ground: a table of loads, and perhaps the log of a drop."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from soft_locomotion.arrays import Array
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.tables import read_table
from soft_locomotion.units import FORCE, LENGTH, STANDARD_GRAVITY, TIME

_LOAD = ("load", "force", "weight", "mass", "loads", "weights")
_SINKAGE = (
    *("sinkage", "depth", "indentation", "deflection", "displacement", "penetration"),
    *("compression", "sink"),
)
_TIME = ("time", "t", "timestamp")
_HEIGHT = ("height", "z")

_SHALLOWEST, _DEEPEST = 1e-5, 1.0  # m
_STIFFNESS = (10.0, 1e9)  # N/m; beyond these, a unit is wrong
_DROP_MASS = (0.01, 100.0)  # kg
_FEWEST_DROP_SAMPLES = 8


@dataclass(frozen=True)
class Presses:
    """Loads, N, and the sinkage under each, m, all above zero; and what reading them involved."""

    load: Array
    sinkage: Array
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Drop:
    """A weighted ball falling onto the ground."""

    time: Array  # s, rising
    sinkage: Array  # m, negative in the air
    mass: float  # kg


def read_presses(path: str | Path) -> Presses:
    """Read a table with a column of loads and one of sinkages."""
    table, notes = read_table(path, "measurement", (_LOAD[0], *_SINKAGE, *_LOAD)), []
    load = table.numbers(table.column(_LOAD), FORCE)
    sinkage = table.numbers(table.column(_SINKAGE), LENGTH)
    unloaded = load == 0.0
    # Readings may be listed heaviest first. At the end of a rising list, no load shows a dent.
    first = -1 if abs(load[0]) == np.abs(load).max() else 0
    if unloaded[first] and (zero := sinkage[first]):
        notes.append(f"The reading at no load, {1000 * zero:g} mm, is taken as zero.")
        sinkage = sinkage - zero
    elif not unloaded[first] and (doubtful := np.flatnonzero(unloaded & (sinkage != 0.0))).size:
        notes.append(
            f"Line {table.lines[doubtful[0]]} has a sinkage at no load, and is left out. If that "
            "is the ruler's zero, make it the first row."
        )
    for name, values in (("load", load), ("sinkage", sinkage)):
        if np.sign(values).sum() < 0:  # a testing machine counts downward as negative
            values *= -1.0
        if (wrong := np.flatnonzero((values < 0.0) & ~unloaded)).size:
            raise SoftLocomotionError(
                f"{table.path}, line {table.lines[wrong[0]]}: the {name} has the opposite sign "
                "to the others"
            )
    used = ~unloaded & (sinkage >= _SHALLOWEST)
    if flat := int((~unloaded & ~used).sum()):
        notes.append(f"Left out {flat} of the loads, under which nothing sank.")
    load, sinkage = load[used], sinkage[used]
    if len(np.unique(load)) < 3:
        raise SoftLocomotionError(
            f"{table.path}: a fit needs at least three different loads that make the ball sink"
        )
    soft, stiff = load < _STIFFNESS[0] * sinkage, load / _STIFFNESS[1] > sinkage
    if (wrong := np.flatnonzero(soft | stiff | (sinkage > _DEEPEST))).size:
        raise SoftLocomotionError(
            f"{table.path}, line {np.array(table.lines)[used][wrong[0]]}: no ground sinks "
            f"{sinkage[wrong[0]]:g} m under {load[wrong[0]]:g} N; check the units in the header"
        )
    if np.ptp(sinkage) == 0.0 or np.cov(np.log(load), np.log(sinkage))[0, 1] <= 0.0:
        raise SoftLocomotionError(
            f"{table.path}: the sinkage does not grow with the load; measure it down from the "
            "undisturbed surface"
        )
    return Presses(load, sinkage, tuple(notes))


def read_drop(path: str | Path, mass: float | None = None) -> Drop:
    """Read a log of time and sinkage, or height. The `mass`, kg, may be a column instead."""
    table = read_table(path, "drop", (_TIME[0], _HEIGHT[0], *_SINKAGE, *_TIME, *_HEIGHT, *_LOAD))
    time = table.numbers(table.column(_TIME), TIME)
    upward = table.find(_HEIGHT) and not table.find(_SINKAGE)
    sinkage = table.numbers(table.column(_HEIGHT if upward else _SINKAGE), LENGTH)
    sinkage *= -1.0 if upward else 1.0
    if mass is None:
        if not table.find(["mass", "weight"]):
            raise SoftLocomotionError(f"{table.path}: give the mass that fell, with --drop-mass KG")
        weights = table.numbers(table.column(["mass", "weight"]), FORCE)
        mass = float(np.median(weights)) / STANDARD_GRAVITY
    if not _DROP_MASS[0] <= mass <= _DROP_MASS[1]:
        raise SoftLocomotionError(
            "the mass that fell should be {:g} to {:g} kg".format(*_DROP_MASS)
        )
    if (back := np.flatnonzero(time[1:] <= time[:-1])).size:
        raise SoftLocomotionError(
            f"{table.path}, line {table.lines[back[0] + 1]}: the time does not advance"
        )
    if np.abs(sinkage).max() > 10 * _DEEPEST or np.abs(time).max() > 1e10:
        raise SoftLocomotionError(f"{table.path}: these are no drop's figures; check the units")
    if (sinkage > 0.0).sum() < _FEWEST_DROP_SAMPLES or sinkage.argmax() == 0:
        raise SoftLocomotionError(
            f"{table.path}: a drop needs the way down, and {_FEWEST_DROP_SAMPLES} or more samples "
            "below the surface; sinkage counts down from the surface, and height counts up"
        )
    return Drop(time - time[0], sinkage, mass)

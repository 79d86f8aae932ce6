"""Which column of a table holds the load, the sinkage, the time or the height."""

from dataclasses import dataclass, replace

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.tables import Column, Table
from soft_locomotion.files.units import FORCE, LENGTH, TIME, Units
from soft_locomotion.util.arrays import Array


@dataclass(frozen=True)
class Quantity:
    """The words of its headers, in ranks. A column of an earlier rank is preferred."""

    ranks: tuple[str, ...]
    units: Units
    has_own_zero: bool = False  # so two columns that differ by a constant say the same

    @property
    def words(self) -> list[str]:
        """All of them, the usual name first."""
        return " ".join(self.ranks).split()


LOAD = Quantity(("load force weight mass loads weights kraft standardkraft",), FORCE)
SINKAGE = Quantity(
    (
        "sinkage depth indentation deflection penetration compression sink",
        "displacement extension stroke travel deformation weg standardweg verformung stauchung",
        "position crosshead distance traversenweg traverse",
    ),
    LENGTH,
    has_own_zero=True,
)
CLOCK = Quantity(("time t timestamp zeit prüfzeit",), TIME, has_own_zero=True)
AXES = ("y", "z", "x")  # of video tracking and motion capture

_NOT_MEASURED = {"command", "cmd", "setpoint", "target", "error", "sollwert", "rate", "strain"}


def candidates(table: Table, quantity: Quantity) -> list[Column]:
    """Return the columns of the best rank, with the right kind of unit if any have it."""
    ranks = [table.find(rank.split()) for rank in quantity.ranks]
    measured = [[c for c in rank if not _NOT_MEASURED & set(c.words)] for rank in ranks]
    in_unit = [[c for c in rank if c.unit(quantity.units)] for rank in measured]
    # A column of sinkages without a unit must not give way to a position on the mattress.
    bare = [c for c in measured[0] if not c.has_unit]
    return next(filter(None, [in_unit[0], bare, *in_unit[1:], *measured, *ranks]), [])


def read(table: Table, quantity: Quantity, notes: list[str]) -> tuple[Column, Array]:
    """Return the quantity's column and its values in SI units, and note a choice that was made."""
    found, name = candidates(table, quantity), quantity.words[0]
    named = bool(found)
    if not named and any(column.unit(TIME) for column in table.columns):
        # A machine's log in another language.
        found = [column for column in table.columns if column.unit(quantity.units)]
    found = found or [table.column(quantity.words[:10])]  # which says that there is none
    columns = sorted(found, key=lambda column: -len(set(column.cells)))  # the finest first
    values, *others = (table.numbers(column, quantity.units) for column in columns)
    if not all(_same(values, other, quantity) for other in others):
        headers = ", ".join(f"'{column.header:.40}'" for column in found[:12])
        raise SoftLocomotionError(
            f"{table.path}: {headers} could each be the {name} column, and they differ; keep one"
        )
    if not named:
        notes.append(f"'{columns[0].header:.40}' is taken for the {name}, because of its unit.")
    return columns[0], values


def vertical(table: Table) -> tuple[Column, float]:
    """Return the column that follows a falling ball, and 1 if it counts down or -1 if up."""
    axes = [c for c in table.find(AXES) if c.unit(LENGTH) or len(c.words) == 1]
    for rank, direction in ((SINKAGE.ranks[0], 1.0), ("height", -1.0)):
        if found := candidates(table, Quantity((rank,), LENGTH)):
            return replace(table, columns=tuple(found)).column(rank.split()), direction
    if found := axes or candidates(table, SINKAGE):
        # A camera may be turned any way, so it is the axis along which the ball moves most.
        return max(found, key=lambda column: _range(table, column)), -1.0
    return table.column(["height", "y", "z", *SINKAGE.ranks[0].split()[:2]]), -1.0


def _range(table: Table, column: Column) -> float:
    values = unitless(*table.without_gaps(column))
    return float(np.ptp(values)) * (column.unit(LENGTH) or 1.0) if values.size else 0.0


def unitless(table: Table, column: Column) -> Array:
    """Return a column's numbers as they are written, whatever their unit."""
    return table.numbers(column, dict.fromkeys([*LENGTH, *TIME], 1.0), assumed=1.0)


def _same(values: Array, other: Array, quantity: Quantity) -> bool:
    """Whether a machine wrote one channel twice, in another unit or with the other sign."""
    if quantity.has_own_zero:
        values, other = values - values[0], other - other[0]
    gap = min(np.abs(values - other).max(), np.abs(values + other).max())
    return bool(gap <= 0.02 * np.ptp(values))

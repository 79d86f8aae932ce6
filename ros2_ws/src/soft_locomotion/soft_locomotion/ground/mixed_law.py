"""Different laws side by side, for many robots or many touch points."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.laws import (
    MAX_PARAMETERS,
    MAX_STATE_SIZE,
    ContactLaw,
    Normal,
    Tangential,
)
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.util.arrays import Array, Numeric

Kinds = Sequence[type[ContactLaw]]
LAW_ROWS = 1 + MAX_PARAMETERS  # of a `LawTable`


@dataclass(frozen=True, eq=False)
class MixedLaw(ContactLaw):
    """Robot i follows `laws[choice[i]]`. To change its parameters, change those laws."""

    laws: Sequence[ContactLaw]
    choice: Numeric

    def normal(self, depth: Numeric, velocity: Numeric, state: Array) -> Normal:
        """See `ContactLaw`."""
        parts = (law.normal(depth, velocity, state[: law.STATE_SIZE]) for law in self.laws)
        return Normal(*map(self._choose, *parts))

    def tangential(self, load: Numeric, slip_speed: Numeric, state: Array) -> Tangential:
        """See `ContactLaw`."""
        parts = (law.tangential(load, slip_speed, state[: law.STATE_SIZE]) for law in self.laws)
        return Tangential(*map(self._choose, *parts))

    def next_state(
        self, state: Array, depth: Numeric, velocity: Array, load: Numeric, time_step: Numeric
    ) -> Array:
        """Each law has the first rows of the state, and leaves the others as they are."""
        parts = [state.copy() for _ in self.laws]
        for law, part in zip(self.laws, parts, strict=True):
            own = part[: law.STATE_SIZE]
            own[:] = law.next_state(own, depth, velocity, load, time_step)
        return np.asarray(self._choose(*parts))

    def for_radius(self, radius: Numeric) -> "MixedLaw":
        """See `ContactLaw`."""
        return MixedLaw([law.for_radius(radius) for law in self.laws], self.choice)

    @property
    def STATE_SIZE(self) -> int:  # type: ignore[override]  # noqa: N802
        """The largest of its laws'."""
        return max(law.STATE_SIZE for law in self.laws)

    @property
    def is_rigid(self) -> Numeric:
        """See `ContactLaw`."""
        return self._choose(*(law.is_rigid for law in self.laws))

    def nominal(self) -> tuple[Numeric, ...]:
        """See `ContactLaw`."""
        return tuple(map(self._choose, *(law.nominal() for law in self.laws)))

    def capped(self, stiffness: Numeric = math.inf) -> "MixedLaw":
        """See `ContactLaw`."""
        return MixedLaw([law.capped(stiffness) for law in self.laws], self.choice)

    def _with(self, changes: dict[str, Numeric]) -> ContactLaw:
        raise TypeError("a mixture has no parameters of its own")

    def _choose(self, chosen: Numeric, *others: Numeric) -> Numeric:
        for index, value in enumerate(others):
            chosen = np.where(self.choice > index + 0.5, value, chosen)
        return chosen


def kinds_in(law: ContactLaw) -> set[type[ContactLaw]]:
    """Return the classes whose equations `law` needs."""
    return set().union(*map(kinds_in, law.laws)) if isinstance(law, MixedLaw) else {law.kind}


def parameter_names(kind: type[ContactLaw]) -> tuple[str, ...]:
    """Return the fields of a law's class, and refuse a class that the engines cannot hold."""
    names = tuple(field.name for field in dataclasses.fields(kind))
    for group in ("STIFFNESSES", "DAMPINGS", "FRICTIONS"):
        if not set() < set(getattr(kind, group)) <= set(names):
            raise SoftLocomotionError(
                f"{kind.__name__}.{group} should be a tuple of one or more of its dataclass fields"
            )
    if len(names) > MAX_PARAMETERS or kind.STATE_SIZE > MAX_STATE_SIZE:
        raise SoftLocomotionError(
            f"{kind.__name__} should have at most {MAX_PARAMETERS} parameters, "
            f"and a STATE_SIZE of at most {MAX_STATE_SIZE}"
        )
    return names


def law_from_rows(kinds: Kinds, choice: Numeric, parameters: Array) -> ContactLaw:
    """Return the law whose column i is `kinds[choice[i]]` with that column of `parameters`."""
    if len(kinds) == 1:
        return kinds[0](*parameters[: len(parameter_names(kinds[0]))])
    # Every law is worked out in every column. Another law's numbers could make it overflow.
    laws = [
        kind(*np.where(np.abs(choice - index) < 0.5, parameters[: len(parameter_names(kind))], 1.0))
        for index, kind in enumerate(kinds)
    ]
    return MixedLaw(laws, choice)


class LawTable:
    """Laws as columns of numbers: the index of the law's class in `kinds`, then its parameters.

    Attributes:
        kinds: the classes that have been met so far.
        terrain: what the robots are on, or None for the plane.
    """

    def __init__(self, of_robots: Array, kinds: Kinds = ()) -> None:
        """Keep each robot's own law in `of_robots`, (LAW_ROWS, robots)."""
        self._of_robots, self._of_patches = of_robots, np.zeros((LAW_ROWS, 1))
        self.kinds = list(kinds)
        self.terrain: Terrain | None = None

    def assign(self, robots: Array, law: ContactLaw, terrain: Terrain | None) -> None:
        """Give these robots their law, and all robots the terrain."""
        self._of_robots[:, robots] = self.columns(law, len(robots))
        if terrain is not None and terrain is not self.terrain:
            patches = (self.columns(of_patch, 1) for of_patch in terrain.all_laws)
            self._of_patches = np.hstack([np.zeros((LAW_ROWS, 1)), *patches])
        self.terrain = terrain

    def at(self, robots: Array, patches: Array) -> Array:
        """Return the (LAW_ROWS, m) under m points, each given by its robot and its patch."""
        columns, patched = self._of_robots.take(robots, 1), patches > 0
        columns[:, patched] = self._of_patches[:, patches[patched]]
        return columns

    def law_of(self, columns: Array) -> ContactLaw:
        """Return (LAW_ROWS, m) as one law for m points, or (LAW_ROWS,) as that of one."""
        present, choice = np.unique(columns[0], return_inverse=True)
        return law_from_rows([self.kinds[int(index)] for index in present], choice, columns[1:])

    def columns(self, law: ContactLaw, count: int) -> Array:
        """Return (LAW_ROWS, count) for a law with one value a parameter, or `count` of them."""
        if isinstance(law, MixedLaw):
            parts = np.array([self.columns(part, count) for part in law.laws])
            return parts[np.asarray(law.choice, int), :, np.arange(count)].T
        values = [getattr(law, name) for name in parameter_names(law.kind)]
        if law.kind not in self.kinds:
            self.kinds.append(law.kind)
        columns = np.zeros((LAW_ROWS, count))
        for row, value in zip(columns, (self.kinds.index(law.kind), *values), strict=False):
            row[:] = value
        return columns


def split(law: ContactLaw, count: int) -> list[ContactLaw]:
    """Return the law of each of `count` robots, with one value for each parameter."""
    table = LawTable(columns := np.empty((LAW_ROWS, count)))
    table.assign(np.arange(count), law, None)
    return list(map(table.law_of, columns.T))

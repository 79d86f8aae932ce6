"""What all parts share: their options, their result, and timing side by side."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from soft_locomotion.reports.text import show
from soft_locomotion.util.progress import progress_bar

Item = TypeVar("Item")


class Options(NamedTuple):
    """How much to measure, and on what."""

    repeats: int = 5  # of each timed run
    policy: str | None = None  # for the controller and the start-up
    config: str | None = None  # the training recipe
    minutes: float = 2.0  # of each training run
    seeds: int = 3
    episodes: int = 100  # in each cell of the grid


class Measurement(NamedTuple):
    """A part's figures under their JSON keys, and as text."""

    values: dict[str, Any]
    text: str


class Workload(NamedTuple):
    """Something to time, and how many units of work one call does."""

    run: Callable[[], object]
    units: float
    prepare: Callable[[], object] = lambda: None  # before each run; it is not timed


def time_in_turns(
    workloads: Mapping[Item, Workload], repeats: int, title: str
) -> dict[Item, float]:
    """Return each workload's median wall seconds a unit.

    They take turns, so that a machine whose speed drifts slows them all alike. The first turn
    warms the caches and does not count.
    """
    costs: dict[Item, list[float]] = {name: [] for name in workloads}
    for _ in progress_bar(title, range(repeats + 1)):
        for name, workload in workloads.items():
            workload.prepare()
            began = time.perf_counter()
            workload.run()
            costs[name].append((time.perf_counter() - began) / workload.units)
    return {name: statistics.median(samples[1:]) for name, samples in costs.items()}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return indented, aligned columns: the first to the left, and figures to the right."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join(["", line[0].ljust(first), *map(str.rjust, line[1:], others)]) for line in lines
    )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100.0 else f"{value:.3g}"
    return show(value)

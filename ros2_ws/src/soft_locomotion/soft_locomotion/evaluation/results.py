"""One policy's evaluation: its figures, its verdicts, and both as JSON, CSV and text."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation import goals
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.parts import SWEEPS, Plan
from soft_locomotion.evaluation.runner import Outcome
from soft_locomotion.evaluation.statistics import Cell, paired_difference, summarise_cell
from soft_locomotion.evaluation.training_range import outside_training
from soft_locomotion.reports.data import csv_text
from soft_locomotion.reports.text import show

FORMAT_VERSION = 1
FEW_EPISODES = 100
_LISTED_PARTS = ("grounds", "grid", "slope", "unseen", "gait", "soils", "terrain")


@dataclass(frozen=True)
class Result:
    """What a policy did in each condition of a plan."""

    name: str
    policy: Policy
    plan: Plan
    outcomes: dict[Condition, Outcome]

    @functools.cached_property
    def cells(self) -> dict[Condition, Cell]:
        """Each condition's figures."""
        return {c: summarise_cell(c, outcome.episodes) for c, outcome in self.outcomes.items()}

    @property
    def parts(self) -> Plan:
        """The plan, less the episodes that are only there to be looked at."""
        return {part: conditions for part, conditions in self.plan.items() if part != "traces"}

    def listed(self) -> list[Condition]:
        """Return, once each, the conditions of the parts that are read by their tracking error."""
        return list(dict.fromkeys(c for part in _LISTED_PARTS for c in self.plan.get(part, [])))

    def verdicts(self) -> list[goals.Verdict]:
        """Return whether it meets the goals of the parts that were run."""
        parts = {part: [(c.name, self.cells[c]) for c in own] for part, own in self.parts.items()}
        return list(goals.judge(parts, self.policy.metadata.contract))

    def outside(self, condition: Condition) -> list[str]:
        """Return how the condition goes beyond this policy's training."""
        return outside_training(self.policy.metadata, condition)

    def limits(self) -> dict[str, tuple[float | None, float | None, float | None]]:
        """Return, of each sweep's first stretch that works, its end, the next value, its start."""
        limits: dict[str, tuple[float | None, float | None, float | None]] = {}
        for name, sweep in SWEEPS.items():
            if conditions := self.plan.get(f"sweep-{name}"):
                working = [goals.works(self.cells[condition]) for condition in conditions]
                if not any(working):
                    limits[name] = (None, sweep.values[0], None)
                    continue
                start, values = working.index(True), [*sweep.values, None]
                end = [*working, False].index(False, start)
                limits[name] = (values[end - 1], values[end], values[start])
        return limits

    def values(self, reference: "Result") -> dict[str, Any]:
        """Return the JSON object. Cells get their difference from `reference`, if it is another."""
        parts = {
            part: [self._cell_values(condition, reference) for condition in conditions]
            for part, conditions in self.parts.items()
        }
        rigid = next((parts[p][0] for p in ("grid", "grounds", "gait") if p in parts), None)
        sweeps = {
            name: {
                "works_from": first,
                "works_to": last,
                "fails_at": failed,
                "cells": parts.pop(f"sweep-{name}"),
            }
            for name, (last, failed, first) in self.limits().items()
        }
        metadata = self.policy.metadata
        return {
            "policy": {
                "name": self.name,
                "sha256": self.policy.sha256,
                "kp": metadata.contract.kp,
                "kd": metadata.contract.kd,
                "samples": metadata.provenance.samples,
            },
            "rigid": rigid,
            "grid": parts.pop("grid", [])[1:],
            **parts,
            "sweeps": sweeps,
            "goals": [vars(verdict) for verdict in self.verdicts()],
        }

    def difference(self, other: "Result", condition: Condition) -> tuple[float, Sequence[float]]:
        """Return this policy's tracking error less the other's, and the interval of that."""
        return paired_difference(*(own.outcomes[condition].episodes for own in (self, other)))

    def _cell_values(self, condition: Condition, reference: "Result") -> dict[str, Any]:
        figures = {k: v for k, v in vars(self.cells[condition]).items() if v is not None}
        values = {"name": condition.name, **condition.labels, **figures}
        if reference is not self:
            values["difference"], values["difference_ci95"] = self.difference(reference, condition)
        return {**values, "outside_training": self.outside(condition)}


def as_values(results: Sequence[Result], backend: str, episodes: int, seed: int) -> dict[str, Any]:
    """Return the JSON object: the first policy's figures, with the others' under `compared`."""
    first, *others = (result.values(results[0]) for result in results)
    run = {"format_version": FORMAT_VERSION, "backend": backend, "episodes": episodes, "seed": seed}
    return {**run, **first, "compared": others}


def as_csv(results: Sequence[Result]) -> str:
    """Return a row for each policy and condition."""
    header = ["policy", "part", "condition"]
    for name in (field.name for field in dataclasses.fields(Cell)):
        header += [f"{name}_low", f"{name}_high"] if name.endswith("ci95") else [name]
    rows = (
        [result.name, part, condition.name, *_flat(result.cells[condition])]
        for result in results
        for part, conditions in result.parts.items()
        for condition in conditions
    )
    return csv_text(header, rows)


def as_text(results: Sequence[Result]) -> str:
    """Return the main figures, for a terminal."""
    return "\n\n".join("\n".join([show(result.name), *_lines(result)]) for result in results)


def error_text(cell: Cell) -> str:
    """Return the tracking error, with the half-width of its interval."""
    if math.isnan(cell.tracking_error):
        return "all fell"
    half = cell.tracking_error_ci95[1] - cell.tracking_error
    return f"{cell.tracking_error:.3f}" + ("" if math.isnan(half) else f" +-{half:.3f}")


def limit_text(name: str, last: float | None, failed: float | None, first: float | None) -> str:
    """Return where a sweep stops working."""
    unit = f" {SWEEPS[name].unit}".rstrip().replace(" %", "%")
    if last is None:
        return "works at no step"
    end = ", the last step" if failed is None else f", fails at {failed:g}{unit}"
    start = "" if first == SWEEPS[name].values[0] else f" only from {first:g}"
    return f"works{start} to {last:g}{unit}{end}"


def _flat(cell: Cell) -> Iterator[object]:
    values = vars(cell).values()
    return itertools.chain.from_iterable(v if isinstance(v, tuple) else [v] for v in values)


def _lines(result: Result) -> Iterator[str]:
    for condition in result.listed():
        cell = result.cells[condition]
        crossed = "" if cell.crossed is None else f", {cell.crossed} crossed"
        yield (
            f"  {show(condition.name):26} error {error_text(cell):14} "
            f"falls {cell.falls} of {cell.episodes}{crossed}"
        )
    for name, limit in result.limits().items():
        yield f"  {name + ' sweep':26} {limit_text(name, *limit)}"
    for verdict in result.verdicts():
        where = f" on {verdict.worst}" if verdict.worst else ""
        yield (
            f"  {'met' if verdict.met else 'MISSED':7}{verdict.part}: {verdict.measure} "
            f"{show(verdict.value)}{where} (goal: {verdict.goal})"
        )
    if (
        result.verdicts()
        and (most := max(c.episodes for c in result.cells.values())) < FEW_EPISODES
    ):
        yield f"  With {most} episodes a condition these are rough; rare falls go unseen."

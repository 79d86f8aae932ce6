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
from soft_locomotion.reports.text import printable

FORMAT_VERSION = 1
FEW_EPISODES = 100
_LISTED_PARTS = ("grounds", "grid", "slope", "unseen", "gait", "soils", "terrain")


@dataclass(frozen=True, eq=False)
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

    def own_grounds(self) -> list[Condition]:
        """Return the conditions on the user's grounds, without the rigid reference."""
        return self.plan.get("grounds", [])[1:]

    def listed(self) -> list[Condition]:
        """Return, once each, the conditions that are read by their error; the user's come first."""
        listed = (c for part in _LISTED_PARTS for c in self.plan.get(part, []))
        return list(dict.fromkeys([*self.own_grounds(), *listed]))

    def verdicts(self) -> list[goals.Verdict]:
        """Return whether it meets the goals on the user's grounds, and then those of the parts."""
        parts = {part: [(c.name, self.cells[c]) for c in own] for part, own in self.parts.items()}
        if grounds := parts.get("grounds"):
            parts["grounds"] = [*grounds[1:], grounds[0]]
        return list(goals.judge(parts, self.policy.metadata.contract))

    def missed_on_own_grounds(self) -> list[Condition]:
        """Return the user's conditions in which it misses a goal, the worst first."""
        missed = {
            condition: cell.not_crossed or cell.falls
            for condition in self.own_grounds()
            for cell in [self.cells[condition]]
            if not all(verdict.met for verdict in goals.judge_ground("grounds", "", cell))
        }
        return sorted(missed, key=lambda condition: -missed[condition])

    def remarks(self) -> list[str]:
        """Return what lies outside its training on the user's grounds, and what was not tested."""
        remarks = []
        for ground in (condition for condition in self.own_grounds() if not condition.route):
            if reasons := self.outside(ground):
                remarks.append(
                    f"{ground.name} is outside the training of {self.name}: {'; '.join(reasons)}."
                )
            if ground.not_crossed:
                remarks.append(f"{ground.name}: {ground.not_crossed}.")
        if (most := max(cell.episodes for cell in self.cells.values())) < FEW_EPISODES:
            remarks.append(
                f"With {most} episodes a condition the figures are rough, and rare falls go unseen."
            )
        return remarks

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
        if condition.not_crossed:
            values["crossing_left_out"] = condition.not_crossed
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
    blocks = [[f"Note: {remark}" for remark in all_remarks(results)]]
    blocks += [[result.name, *_lines(result)] for result in results]
    return printable("\n\n".join("\n".join(block) for block in blocks if block))


def all_remarks(results: Sequence[Result]) -> list[str]:
    """Return the policies' remarks, once each."""
    rows = itertools.zip_longest(*(result.remarks() for result in results))
    return list(dict.fromkeys(remark for row in rows for remark in row if remark))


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
            f"  {condition.name:26} error {error_text(cell):14} "
            f"falls {cell.falls} of {cell.episodes}{crossed}"
        )
    for name, limit in result.limits().items():
        yield f"  {name + ' sweep':26} {limit_text(name, *limit)}"
    for verdict in result.verdicts():
        yield f"  {'met' if verdict.met else 'MISSED':7}{verdict}"

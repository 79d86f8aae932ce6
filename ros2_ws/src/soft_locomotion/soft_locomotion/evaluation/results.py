"""One policy's evaluation: its figures and goals, and both as JSON, CSV and text."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation import goals
from soft_locomotion.evaluation.conditions import Condition, Range
from soft_locomotion.evaluation.episodes import Outcome
from soft_locomotion.evaluation.parts import SWEEPS, Plan
from soft_locomotion.evaluation.protocol import DELAY
from soft_locomotion.evaluation.statistics import Cell, paired_difference, summarise_cell
from soft_locomotion.evaluation.training_range import outside_training
from soft_locomotion.reports.data import csv_text

FORMAT_VERSION = 1
FEW_EPISODES = 100
_LISTED_PARTS = (
    *("grounds", "grid", "slope", "unseen", "gait", "soils"),
    *("sand", "shove", "motors", "terrain"),
)

# What is printed for the parts in which the tracking error says little.
_OTHER_FIGURES: dict[str, Callable[[Cell], str]] = {
    "calm": lambda cell: (
        f"joints peak at {cell.peak_joint_speed_rad_s:.1f} rad/s, "
        f"swing {100 * cell.swing_height_m:.1f} cm,"
    ),
    "climb": lambda cell: f"takes {cell.crossing_time_s:.1f} s" if cell.crossed else "none across",
    "speed": lambda cell: (
        f"holds {cell.forward_speed_m_s:.2f} m/s" if cell.falls < cell.episodes else "all fell"
    ),
}


class SweepLimit(NamedTuple):
    """The first stretch of a sweep that works, under its JSON keys. None if there is none."""

    works_from: float | None
    works_to: float | None
    fails_at: float | None


class Result:
    """What a policy did in each condition of a plan.

    Attributes:
        parts: the plan, less the episodes that are only there to be drawn.
        delay: the range, s, of the conditions that have no delay of their own.
        own_grounds: the conditions on the user's grounds, without the rigid reference.
        listed: the conditions whose error is printed, once each; the user's come first.
        goals: those on the user's grounds, and then those of the parts.
        missed: the goals that are not met; those about falls come first.
        failed_grounds: the user's conditions in which a goal is missed, the worst first.
    """

    def __init__(
        self,
        name: str,
        policy: Policy,
        plan: Plan,
        outcomes: dict[Condition, Outcome],
        delay: Range = DELAY,
    ) -> None:
        self.name, self.policy, self.plan, self.outcomes = name, policy, plan, outcomes
        self.delay = delay
        self.cells = cells = {c: summarise_cell(c, own.episodes) for c, own in outcomes.items()}
        self.parts = {part: conditions for part, conditions in plan.items() if part != "traces"}
        self.own_grounds = plan.get("grounds", [])[1:]
        listed = (condition for part in _LISTED_PARTS for condition in plan.get(part, []))
        self.listed = list(dict.fromkeys([*self.own_grounds, *listed]))

        named = {part: [(c.name, cells[c]) for c in own] for part, own in self.parts.items()}
        if grounds := named.get("grounds"):
            named["grounds"] = [*grounds[1:], grounds[0]]
        self.goals = list(goals.judge(named, policy.metadata.contract))
        missed = (goal for goal in self.goals if not goal.met)
        self.missed = sorted(missed, key=lambda goal: not goal.is_about_falls)
        failed = {
            c: cells[c].not_crossed or cells[c].downs
            for c in self.own_grounds
            if not all(goal.met for goal in goals.judge_ground("grounds", "", cells[c]))
        }
        self.failed_grounds = sorted(failed, key=lambda condition: -failed[condition])
        self.max_episodes = max(cell.episodes for cell in cells.values())
        self.limits = {name: self._limit(name) for name in SWEEPS if f"sweep-{name}" in plan}

    @property
    def delay_text(self) -> str:
        """The `delay` in words."""
        return f"{1000 * self.delay[0]:.3g} to {1000 * self.delay[1]:.3g} ms"

    def cells_of(self, conditions: Iterable[Condition]) -> list[Cell]:
        """Return the figures of those conditions."""
        return [self.cells[condition] for condition in conditions]

    def outside(self, condition: Condition) -> list[str]:
        """Return how the condition goes beyond this policy's training."""
        return outside_training(self.policy.metadata, condition)

    def difference(self, other: "Result", condition: Condition) -> tuple[float, Sequence[float]]:
        """Return this policy's tracking error less the other's, and the interval of that."""
        return paired_difference(*(own.outcomes[condition].episodes for own in (self, other)))

    def remarks(self) -> Iterator[str]:
        """Yield what lies outside its training on the user's grounds, and what was not tested."""
        for ground in (condition for condition in self.own_grounds if not condition.route):
            if reasons := "; ".join(self.outside(ground)):
                yield f"{ground.name} is outside the training of {self.name}: {reasons}."
            if ground.crossing_left_out:
                yield f"{ground.name}: {ground.crossing_left_out}."
        if (most := self.max_episodes) < FEW_EPISODES:
            yield f"With {most} episodes a condition the figures are rough, and miss rare falls."

    def values(self, reference: "Result") -> dict[str, Any]:
        """Return the JSON object. Cells get their difference from `reference`, if it is another."""
        parts = {
            part: [self._cell_values(condition, reference) for condition in conditions]
            for part, conditions in self.parts.items()
        }
        rigid = next((parts[p][0] for p in ("grid", "grounds", "gait") if p in parts), None)
        sweeps = {
            name: {**limit._asdict(), "cells": parts.pop(f"sweep-{name}")}
            for name, limit in self.limits.items()
        }
        contract, provenance = self.policy.metadata.contract, self.policy.metadata.provenance
        facts = {"kp": contract.kp, "kd": contract.kd, "samples": provenance and provenance.samples}
        return {
            "policy": {"name": self.name, "sha256": self.policy.sha256, **facts},
            "rigid": rigid,
            "grid": parts.pop("grid", [])[1:],
            **parts,
            "sweeps": sweeps,
            "goals": [vars(goal) for goal in self.goals],
        }

    def _cell_values(self, condition: Condition, reference: "Result") -> dict[str, Any]:
        figures = {k: v for k, v in vars(self.cells[condition]).items() if v is not None}
        values = {"name": condition.name, **condition.labels, **figures}
        if condition.crossing_left_out:
            values["crossing_left_out"] = condition.crossing_left_out
        if reference is not self:
            values["difference"], values["difference_ci95"] = self.difference(reference, condition)
        return {**values, "outside_training": self.outside(condition)}

    def _limit(self, sweep: str) -> SweepLimit:
        working = list(map(goals.works, self.cells_of(self.plan[f"sweep-{sweep}"])))
        values = [*SWEEPS[sweep].values, None]
        if not any(working):
            return SweepLimit(None, None, values[0])
        start = working.index(True)
        end = [*working, False].index(False, start)
        return SweepLimit(values[start], values[end - 1], values[end])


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
    return "\n\n".join("\n".join(block) for block in blocks if block)


def all_remarks(results: Sequence[Result]) -> list[str]:
    """Return the policies' remarks, once each."""
    rows = itertools.zip_longest(*(result.remarks() for result in results))
    return list(dict.fromkeys(remark for row in rows for remark in row if remark))


def error_text(cell: Cell, plus_minus: str = "+-") -> str:
    """Return the tracking error, with the half-width of its interval."""
    if math.isnan(cell.tracking_error):
        return "all fell"
    half = cell.tracking_error_ci95[1] - cell.tracking_error
    return f"{cell.tracking_error:.3f}" + ("" if math.isnan(half) else f" {plus_minus}{half:.3f}")


def limit_text(sweep: str, limit: SweepLimit) -> str:
    """Return where a sweep stops working."""
    unit = f" {SWEEPS[sweep].unit}".rstrip().replace(" %", "%")
    if limit.works_to is None:
        return "works at no step"
    end = ", the last step" if limit.fails_at is None else f", fails at {limit.fails_at:g}{unit}"
    start = f" only from {limit.works_from:g}" * (limit.works_from != SWEEPS[sweep].values[0])
    return f"works{start} to {limit.works_to:g}{unit}{end}"


def _flat(cell: Cell) -> Iterator[object]:
    for value in vars(cell).values():
        yield from value if isinstance(value, tuple) else [value]


def _lines(result: Result) -> Iterator[str]:
    figures = {c: f"error {error_text(result.cells[c])}" for c in result.listed}
    for part, figure in _OTHER_FIGURES.items():
        figures |= {c: figure(result.cells[c]) for c in result.plan.get(part, ())}
    width = max([26, *(len(condition.name) for condition in figures)])
    for condition, text in figures.items():
        cell = result.cells[condition]
        stages = {"on": cell.got_on, "to the far edge": cell.reached_far_edge, "off": cell.crossed}
        passed = ", ".join(f"{n} got {where}" for where, n in stages.items() if n is not None)
        falls = f"falls {cell.falls} of {cell.episodes}" + f"; {passed}" * bool(passed)
        trips = f"; {cell.guard_trips} would trip a guard" * bool(cell.guard_trips)
        yield f"  {condition.name:{width}} {text:20} {falls}{trips}"
    for name, limit in result.limits.items():
        yield f"  {name + ' sweep':{width}} {limit_text(name, limit)}"
    for goal in result.goals:
        yield f"  {'met' if goal.met else 'MISSED':7}{goal}"

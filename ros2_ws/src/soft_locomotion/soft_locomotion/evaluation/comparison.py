"""Which of several policies to keep."""

from collections.abc import Sequence

import numpy as np

from soft_locomotion.evaluation import goals
from soft_locomotion.evaluation.results import Result
from soft_locomotion.evaluation.statistics import mean_interval


def best(results: Sequence[Result]) -> Result:
    """Return the policy to keep. A later one has to be clearly better than an earlier one."""
    kept, *others = results
    for other in others:
        if shortfall(other) != shortfall(kept):
            kept = min(kept, other, key=shortfall)
        elif _missed(other) == _missed(kept) and error_gain(other, kept):
            kept = other
    return kept


def shortfall(result: Result) -> tuple[float, ...]:
    """Return what counts against a policy, the gravest first; less is better."""
    cells = [result.cells[condition] for condition in result.own_grounds()]
    missed = [verdict for verdict in result.verdicts() if not verdict.met]
    sweeps_only = () if result.verdicts() else result.cells.values()
    return (
        bool(result.missed_on_own_grounds()),
        sum(cell.falls + (cell.not_crossed or 0) for cell in cells),
        sum(verdict.is_about_falls for verdict in missed),
        len(missed),
        sum(not goals.works(cell) for cell in sweeps_only),
    )


def error_gain(one: Result, other: Result) -> tuple[float, float] | None:
    """Return by how much one's error is lower, and the 95% half-width; None if not clearly.

    It is taken on the user's grounds, if there are any. An episode has the same command in every
    condition, so each counts once, with its mean over the conditions in which both stayed up.
    """
    conditions = one.own_grounds() or one.listed() or list(one.cells)
    count = min(one.cells[condition].episodes for condition in conditions)
    gains, stayed_up = np.zeros((2, count))
    for condition in conditions:
        ours, theirs = (result.outcomes[condition].episodes[:count] for result in (one, other))
        up = ~(ours.fell | theirs.fell)
        gains += np.where(up, theirs.tracking_error - ours.tracking_error, 0.0)
        stayed_up += up
    low, high = mean_interval(gains[stayed_up > 0] / stayed_up[stayed_up > 0])
    return (0.5 * (low + high), 0.5 * (high - low)) if low > 0.0 else None


def _missed(result: Result) -> list[bool]:
    return [not verdict.met for verdict in result.verdicts()]

"""Feeding a run's sensors through a controller again.

The recorded robot never obeyed the replayed targets. So each step is given the target that was
really sent before it, and a difference is the policy's own at that step, not one that has grown.
"""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from soft_locomotion.bags.analysis.run import SAME_TIME, Run
from soft_locomotion.bags.analysis.steps import Steps, controller_steps
from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.util.arrays import Array

TOLERANCE = 1e-5  # rad
_CLOCK_STEPS = 5  # from which a gait clock that the bag does not give is worked out
_CLOCK_GRID = 16
_CLOCK_HALVINGS = 22


@dataclass(frozen=True)
class Replay:
    """The recorded and the replayed targets, each (n, 12) rad, at (n,) s into the run."""

    time: Array
    recorded: Array  # NaN where the bag has none
    replayed: Array
    in_charge: Array  # (n,) whether the policy gave the target
    compared: Array  # (n,) whether the bag has the target and all that went into it
    notes: list[str]

    def difference(self) -> Array:
        """Return (n, 12) rad, replayed less recorded; NaN where they are not compared."""
        return np.where(self.compared[:, None], self.replayed - self.recorded, np.nan)


def choose_policy(run: Run) -> Policy:
    """Return the policy in the bag; or else the shipped one, unless the bag names another."""
    if run.policy_content:
        return Policy(f"the policy in {run.name}", run.policy_content)
    shipped = Policy()
    if run.policy_sha256 not in (None, shipped.sha256):
        raise SoftLocomotionError(
            f"{run.name} was recorded with the policy {run.policy_sha256[:12]!r}, which is neither "
            "in the bag nor the shipped one; name one with --policy"
        )
    return shipped


def replay(run: Run, policy: Policy) -> Replay:
    """Return what `policy` makes of each of the run's samples."""
    steps = controller_steps(run)
    notes: list[str] = []
    if np.isnan(steps.began).all():
        steps, notes = _with_gait_clock(run, steps, policy)
    rows = range(len(steps.time))
    progress = tqdm(
        _targets(steps, policy, rows), "Replaying", len(rows), False, delay=2.0, disable=None
    )
    replayed = np.fromiter(progress, np.dtype((float, 12)), len(rows))
    compared = _is_complete(steps, policy) & np.isfinite(steps.target[:, 0])
    if run.policy_sha256 not in (None, policy.sha256):
        compared &= steps.in_charge  # the other steps only echo the motors, through the gains
    if steps.in_charge.any() and not (compared & steps.in_charge).any():
        compared[:] = False  # those others alone would pass for a policy that was reproduced
        notes.append("the bag has lost too much for any step of the policy to be compared")
    return Replay(steps.time - run.start, steps.target, replayed, steps.in_charge, compared, notes)


def _targets(steps: Steps, policy: Policy, rows: range) -> Iterator[Array]:
    controller, began = Controller(policy), None
    for row in rows:
        if steps.began[row] != began:
            began = steps.began[row]
            controller.reset(began)
        if not steps.in_charge[row]:
            yield controller.follow(steps.state(row), steps.torque[row]).position
            continue
        if np.isfinite(steps.last_target[row, 0]):
            controller.overrule(steps.last_target[row])
        yield controller.step(steps.state(row), steps.command[row]).position


def _memory(policy: Policy) -> float:
    """Return how far back, s, the policy looks."""
    return max(lag for term in policy.metadata.contract.observation for lag in term.lags)


def _is_complete(steps: Steps, policy: Policy) -> Array:
    """Return whether each step's whole history is in the bag."""
    time, rows = steps.time, np.arange(len(steps.time))
    is_first = np.abs(time - steps.began) <= SAME_TIME
    # A row's own values are in doubt, or only those between it and the row before.
    unsure = steps.is_doubtful | (steps.in_charge & np.isnan(steps.last_target[:, 0]) & ~is_first)
    after_gap = (steps.follows_loss | (rows == 0)) & ~is_first
    oldest = np.searchsorted(time, time - _memory(policy) + 0.5 * SAME_TIME, side="right") - 1
    last_unsure = np.maximum.accumulate(np.where(unsure, rows, -2))
    last_gap = np.maximum.accumulate(np.where(after_gap, rows, -2))
    whole: Array = (last_unsure < oldest) & (last_gap <= oldest)
    return whole | ~steps.in_charge


def _with_gait_clock(run: Run, steps: Steps, policy: Policy) -> tuple[Steps, list[str]]:
    """Without `controller/step`, nothing says when the controller began. Its targets show it."""

    def beginning(at: float) -> Steps:
        return dataclasses.replace(steps, began=np.full(len(steps.time), at))

    own, first = policy, float(steps.time[0])
    if run.policy_content and run.policy_sha256 != policy.sha256:
        own = choose_policy(run)
    gait = own.metadata.contract.gait
    walks = steps.in_charge & (np.linalg.norm(steps.command, axis=1) > gait.stand_below)
    usable = walks & _is_complete(beginning(-np.inf), own) & np.isfinite(steps.target[:, 0])
    if not len(judged := np.flatnonzero(usable)[:_CLOCK_STEPS]):
        return beginning(first), []
    oldest = np.searchsorted(steps.time, steps.time[judged[0]] - _memory(own)) - 1
    rows = range(max(int(oldest), 0), judged[-1] + 1)

    def misfit(at: float) -> float:
        targets = np.array(list(_targets(beginning(at), own, rows)))
        return float(np.abs(targets[judged - rows.start] - steps.target[judged]).mean())

    if misfit(first) < 0.1 * TOLERANCE:
        return beginning(first), []
    best = _minimise(misfit, first - 2 * gait.period, gait.period)
    if misfit(best) < TOLERANCE:
        return beginning(best), ["the gait clock is not in the bag, and was fitted to its targets"]
    return beginning(first), [
        "the gait clock is not in the bag, and none explains its targets; it starts at the first "
        "step, which alone can make the targets differ"
    ]


def _minimise(function: Callable[[float], float], start: float, period: float) -> float:
    """Return the lowest place of a periodic function that has one broad valley."""
    spacing = period / _CLOCK_GRID
    best = min((start + index * spacing for index in range(_CLOCK_GRID)), key=function)
    for _ in range(_CLOCK_HALVINGS):
        spacing /= 2
        best = min((best, best - spacing, best + spacing), key=function)
    return best

"""Whether fine-tuning helped: a policy beside its parent, in the same episodes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation import parts, runner
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.crossing import STAGES
from soft_locomotion.evaluation.episodes import Episodes
from soft_locomotion.evaluation.protocol import delays_of
from soft_locomotion.evaluation.statistics import paired_difference
from soft_locomotion.ground.files import Ground, load_ground
from soft_locomotion.robot.files import robot_from

EPISODES = 128  # in each condition
_TOLERANCE = 0.005  # of the tracking error, by which it may grow where nothing was to change
_LEAST_GAIN = 0.001
_SIGNIFICANT = 2.0  # standard deviations


@dataclass(frozen=True)
class Change:
    """The parent's figure and then the new policy's, in one condition.

    Attributes:
        is_new: whether the run was for this ground or robot.
        tracking_error: over the episodes in which neither fell; NaN on a route.
        failures: the episodes that fell, or did not finish their route.
        better, worse: by more than chance, in failures or else in the tracking error.
    """

    condition: str
    is_new: bool
    tracking_error: tuple[float, float]
    failures: tuple[int, int]
    better: bool
    worse: bool

    def __str__(self) -> str:
        error = "tracking error {:.3f} to {:.3f}, ".format(*self.tracking_error)
        failures = "{} to {} failures".format(*self.failures)
        return f"{self.condition}: {'' if math.isnan(self.tracking_error[0]) else error}{failures}"


def compare(parent: Policy, policy: Policy, focus: Ground | None) -> list[Change]:
    """Run both on what is new, and on rigid ground and `mattress` with the parent's robot."""
    mattress = [("mattress", load_ground("mattress"))]
    same_robot = policy.metadata.robot == parent.metadata.robot
    if focus is None and same_robot:
        return _changes(parent, policy, policy, mattress, is_new=True)
    grounds = mattress if focus is None else [("the new ground", focus)]
    new = _changes(parent, policy, policy, grounds, is_new=True, rigid=focus is None)
    if not same_robot:
        new = [replace(each, condition=f"the new robot on {each.condition}") for each in new]
    is_mattress = same_robot and focus == mattress[0][1]
    old = _changes(parent, policy, parent, mattress, is_new=False)
    return new + old[: 1 if is_mattress else None]


def describe(changes: list[Change]) -> str:
    """Return the figures, and what follows from them."""
    lines = [f"From its parent to this policy, in {EPISODES} episodes each:"]
    lines += [f"  {change}" for change in changes]
    if not is_better(changes):
        lines.append("It is NO BETTER than its parent. Keep the parent, or train for longer.")
    if worse := [change.condition for change in changes if change.worse]:
        lines.append(f"It is WORSE than its parent on: {'; '.join(worse)}.")
    elif is_better(changes):
        lines.append("It is better than its parent, and no worse in these other conditions.")
    return "\n".join(lines)


def is_better(changes: list[Change]) -> bool:
    """Return whether it gained on what it was trained for, and lost on none of that."""
    new = [change for change in changes if change.is_new]
    return any(change.better for change in new) and not any(change.worse for change in new)


def change_between(condition: Condition, is_new: bool, before: Episodes, after: Episodes) -> Change:
    """Judge two policies' results in the same episodes."""
    stages = len(STAGES) if condition.route else 0
    failed, fails = (each.fell | (each.stages < stages) for each in (before, after))
    # McNemar's test: only the episodes that differ count.
    saved = (int(failed.sum()) - int(fails.sum())) / math.sqrt(max(1, (failed != fails).sum()))
    better, worse, errors = saved > _SIGNIFICANT, saved < -_SIGNIFICANT, (math.nan, math.nan)
    if not condition.route and (up := ~(before.fell | after.fell)).any():
        errors = (float(before.tracking_error[up].mean()), float(after.tracking_error[up].mean()))
        if not (better or worse):
            growth, (low, high) = paired_difference(after, before)
            better, worse = high < 0.0 and growth < -_LEAST_GAIN, low > 0.0 and growth > _TOLERANCE
    counts = (int(np.sum(failed)), int(np.sum(fails)))
    return Change(condition.name, is_new, errors, counts, bool(better), bool(worse))


def _changes(
    parent: Policy,
    policy: Policy,
    body_of: Policy,
    grounds: list[tuple[str, Ground]],
    is_new: bool,
    rigid: bool = True,
) -> list[Change]:
    robot = robot_from(body_of.metadata.robot, body_of.path)
    conditions = parts.plan((), grounds, delays_of(robot))["grounds"][0 if rigid else 1 :]
    work = runner.batches(conditions, EPISODES, "native")
    before, after = runner.run([parent, policy], robot, "native", work)
    return [change_between(c, is_new, before[c].episodes, after[c].episodes) for c in conditions]

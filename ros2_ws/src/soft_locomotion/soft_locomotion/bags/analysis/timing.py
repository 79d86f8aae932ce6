"""Rates, gaps and the controller's response time, from a bag's stamps and clocks."""

import numpy as np

from soft_locomotion.bags.analysis.run import Run, matching
from soft_locomotion.util.arrays import Array

_GAP = 1.5  # usual intervals, beyond which a message is missing


def loop_figures(time: Array) -> dict[str, float] | None:
    """Return the rate, jitter and gaps of messages at (n,) s; None if there are too few."""
    if len(time) < 3:
        return None
    intervals = np.diff(time)
    usual = float(np.median(intervals))
    regular = intervals[intervals <= _GAP * usual]
    return {
        "messages": len(time),
        "rate_hz": round(float(1.0 / regular.mean()), 3),
        "jitter_ms": round(float(1000 * regular.std()), 3),
        "gaps": len(intervals) - len(regular),
        "longest_interval_ms": round(float(1000 * intervals.max()), 3),
    }


def answered_samples(run: Run) -> tuple[Array, Array] | None:
    """Return the rows of targets and of the samples that they answer, if stamps pair them."""
    joints, targets = run.joints, run.targets
    if joints is None or targets is None or not (joints.stamped and targets.stamped):
        return None
    samples = matching(joints.time, targets.time)
    paired = samples >= 0
    return (np.flatnonzero(paired), samples[paired]) if paired.mean() > 0.5 else None


def state_to_target(run: Run) -> Array | None:
    """Return the s from each sample's publication to its answer's; None if the bag cannot tell."""
    if not (run.joints and run.targets and (rows := answered_samples(run))):
        return None
    seconds: Array = (run.targets.published[rows[0]] - run.joints.published[rows[1]]) / 1e9
    # On a simulated clock no time passes while the controller works.
    return seconds if np.median(seconds) > 0.0 else None


def target_age(run: Run) -> float:
    """Return how old, s, a target's stamp usually is when it goes out; simulated time waits."""
    targets = run.targets
    if targets is None or not (run.in_real_time and targets.stamped):
        return 0.0
    return max(float(np.median(targets.published / 1e9 - run.start - targets.time)), 0.0)

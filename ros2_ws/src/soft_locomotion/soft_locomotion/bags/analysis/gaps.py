"""Counting the messages that a run has lost, and placing the gaps in its time.

The recorder writes down what it knows it has lost, and reading finds damage. Any recorder's other
losses show against `controller/step`, which numbers the steps: each step needs a `joint_states`, an
`imu/data` and a `joint_targets`. The count is a lower bound.
"""

import collections
from collections.abc import Iterator

import numpy as np

from soft_locomotion.bags.analysis.clock import Clock
from soft_locomotion.bags.analysis.roles import Roles
from soft_locomotion.bags.analysis.run import SAME_TIME, Run, matching
from soft_locomotion.bags.analysis.streams import Stream
from soft_locomotion.bags.storage.losses import LOSSES_TOPIC, NEVER, Loss
from soft_locomotion.bags.storage.messages import STRING
from soft_locomotion.util.arrays import Array

_Span = tuple[float, float]
_SLACK = 0.05  # s by which the gaps that one cause leaves in different topics may differ
_SENSORS = ("joint_states", "imu")
_ONE_A_STEP = (*_SENSORS, "joint_targets", "step")


def count_losses(run: Run, damage: list[Loss], roles: Roles, clock: Clock) -> None:
    """Fill in `lost_messages` and `lost_spans`, with notes. The damage has its own."""
    written = _written_losses(roles.all, run.name)
    for loss in written:
        run.doubt(loss.sentence())
    losses = damage + written
    spans = [_placed(span, run, clock) for loss in losses for span in loss.spans]
    explained = _merged(spans)
    counted = sum(loss.messages for loss in losses if loss.spans)
    elsewhere = sum(loss.messages for loss in losses if not loss.spans)
    inside, outside = 0, {}
    for role, starts, ends, counts in _shortfalls(run, roles.streams):
        is_explained = _overlap(starts, ends, explained)
        inside += int(counts[is_explained].sum())
        if count := int(counts[~is_explained].sum()):
            outside[roles.streams[role].name] = count
            if role in _SENSORS:
                spans += zip(starts[~is_explained], ends[~is_explained], strict=True)
    if outside:
        topics = ", ".join(f"{count} on {name}" for name, count in outside.items())
        cause = f"the controller counted more steps than the bag has messages ({topics})"
        run.doubt(Loss(cause, sum(outside.values()), []).sentence())
    run.lost_messages = max(counted, inside) + elsewhere + sum(outside.values())
    run.lost_spans = _merged(spans)


def _written_losses(streams: list[Stream], source: str) -> list[Loss]:
    """Return what `recorder/losses` tells, added up by cause."""
    by_cause = collections.defaultdict(list)
    for stream in streams:
        if stream.type == STRING and stream.name.endswith(f"/{LOSSES_TOPIC}"):
            for message in stream.deserialised().values():
                if loss := Loss.parse(message.data, f"{source}, {stream.name}"):
                    by_cause[loss.cause].append(loss)
    return [
        Loss(cause, sum(loss.messages for loss in same), [s for loss in same for s in loss.spans])
        for cause, same in by_cause.items()
    ]


def _placed(span: tuple[int, int], run: Run, clock: Clock) -> _Span:
    start, end = np.clip(clock.at(np.array(span)) - run.start, 0.0, run.duration).tolist()
    return start, np.inf if span[1] == NEVER else end


def _shortfalls(run: Run, streams: dict[str, Stream]) -> Iterator[tuple[str, Array, Array, Array]]:
    """Yield a role, the starts and ends of the stretches that lack its messages, and how many."""
    if not len(run.steps):
        return
    time, began, number = run.steps[:, 1:4].T
    edges, due = time - run.start, np.where(np.diff(began) == 0, np.diff(number), 1)
    # Only a recorder that was launched with its graph was there from the first step to the last.
    if run.graph:
        edges, due = np.r_[began[0] - run.start - 2 * SAME_TIME, edges], np.r_[number[0] + 1, due]
        targets = run.targets.time if run.targets else np.zeros(0)
        if len(later := targets[targets > edges[-1] + SAME_TIME]):
            edges, due = np.r_[edges, later[-1]], np.r_[due, len(later)]
    for role in (role for role in _ONE_A_STEP if role in streams):
        stamps = time if role == "step" else np.sort(streams[role].stamp)
        # A topic under other stamps is not the one that the controller answered.
        if (matching(stamps, time) >= 0).any():
            lacking = due - np.diff(np.searchsorted(stamps - run.start, edges + SAME_TIME))
            rows, in_run = np.flatnonzero(lacking > 0), np.maximum(edges, 0.0)
            yield role, in_run[rows], in_run[rows + 1], lacking[rows]


def _overlap(starts: Array, ends: Array, spans: list[_Span]) -> Array:
    """Return which stretches touch one of the spans, which are apart and in order."""
    firsts, lasts = np.array([*spans, (np.inf, np.inf)]).T
    return np.asarray(firsts[np.searchsorted(lasts, starts - _SLACK)] <= ends + _SLACK)


def _merged(spans: list[_Span]) -> list[_Span]:
    merged: list[_Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((float(start), float(end)))
    return merged

"""Spreading an evaluation's episodes over batches, and the batches over the cores."""

import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from itertools import chain

from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.conditions import Condition, Share
from soft_locomotion.evaluation.episodes import Episodes, Outcome, run_batch
from soft_locomotion.evaluation.protocol import LEAD_IN, sample_period
from soft_locomotion.robot.description import Robot
from soft_locomotion.util.progress import progress_bar

# The most robots in one simulator. The other backends gain nothing from more, and lose a core.
_NATIVE_BATCH, _OTHER_BATCH = 1000, 64
_LATTICE_BATCH = 8  # each robot has a mattress, which is most of its cost
_BAR_FORMAT = "{l_bar}{bar}| {n:.0f}/{total} episodes [{elapsed}<{remaining}]"
_MAX_THREADS = 4  # more would only wait for the interpreter's lock

Batch = list[Share]  # the episodes of one simulator


def batches(conditions: Iterable[Condition], episodes: int, backend: str) -> list[Batch]:
    """Return the work of running the first `episodes` of each condition once."""
    unique = dict.fromkeys(conditions)
    return packed([Share(c, 0, min(episodes, c.max_episodes or episodes)) for c in unique], backend)


def packed(shares: Iterable[Share], backend: str) -> list[Batch]:
    """Split large shares and pack small ones, since much of a step's cost is per simulator."""
    usual = _NATIVE_BATCH if backend == "native" else _OTHER_BATCH
    work: list[Batch] = []
    filling: dict[object, Batch] = {}
    for whole in shares:
        condition, end = whole.condition, whole.first + whole.count
        most = _LATTICE_BATCH if condition.lattice else usual
        # Sensor noise is drawn for a whole batch, so other conditions would change it.
        alone = condition if condition.sensors or condition.motors else None
        terrain = None if condition.is_one_lane else condition.terrain
        course = (condition.route, condition.run_up, condition.lifted)
        kind = (terrain, condition.lattice, condition.law.kind, course, alone)
        for first in range(whole.first, end, most):
            share = Share(condition, first, min(most, end - first))
            if kind not in filling or size(filling[kind]) + share.count > most:
                filling[kind] = []
                work.append(filling[kind])
            filling[kind].append(share)
    return work


def size(batch: Batch) -> int:
    """Return the number of episodes."""
    return sum(share.count for share in batch)


def run(
    policies: Sequence[Policy],
    robot: Robot,
    backend: str,
    work: Sequence[Batch],
    seed: int = 0,
    time_step: float | None = None,
) -> list[dict[Condition, Outcome]]:
    """Run every batch with every policy, behind a progress bar; return each policy's outcomes."""
    stop, reporting = threading.Event(), threading.Lock()
    total = len(policies) * sum(map(size, work))

    def run_one(policy: Policy, batch: Batch) -> list[Outcome]:
        common, period = batch[0].condition, sample_period(policy.metadata.contract.period)
        steps = (LEAD_IN + common.run_up + common.seconds) / period

        def on_step() -> None:
            if stop.is_set():
                raise CancelledError
            with reporting:
                bar.update(min(size(batch) / steps, total - bar.n))

        return run_batch(policy, robot, backend, batch, seed, on_step, time_step)

    pool = ThreadPoolExecutor(min(cores(), _MAX_THREADS))
    with progress_bar("Evaluating", total=total, bar_format=_BAR_FORMAT) as bar:
        try:
            rows = [[pool.submit(run_one, policy, batch) for batch in work] for policy in policies]
            for future in as_completed(chain(*rows)):
                future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return [_joined(chain(*work), chain(*(future.result() for future in row))) for row in rows]


def _joined(shares: Iterable[Share], outcomes: Iterable[Outcome]) -> dict[Condition, Outcome]:
    pieces: dict[Condition, list[Outcome]] = {}
    for share, outcome in zip(shares, outcomes, strict=True):
        pieces.setdefault(share.condition, []).append(outcome)
    return {
        condition: Outcome(Episodes.joined([piece.episodes for piece in own]), own[0].trace)
        for condition, own in pieces.items()
    }


def cores() -> int:
    """Return how many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

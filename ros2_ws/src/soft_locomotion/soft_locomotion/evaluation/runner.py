"""Spreading an evaluation's episodes over batches, and the batches over the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass

from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.conditions import Condition, Share
from soft_locomotion.evaluation.episodes import Episodes, Trace, run_batch
from soft_locomotion.evaluation.protocol import LEAD_IN

# The most robots in one simulator. The other backends gain nothing from more, and lose a core.
_NATIVE_BATCH, _OTHER_BATCH = 1000, 64
_LATTICE_BATCH = 8  # each robot has a mattress, which is most of its cost
_MAX_THREADS = 4  # more would only wait for the interpreter's lock


@dataclass(frozen=True)
class Outcome:
    """All episodes of one policy in one condition, and the trace of the first."""

    episodes: Episodes
    trace: Trace


def batches(conditions: Iterable[Condition], episodes: int, backend: str) -> list[list[Share]]:
    """Split large conditions and pack small ones, since much of a step's cost is per simulator."""
    usual = _NATIVE_BATCH if backend == "native" else _OTHER_BATCH
    packed: list[list[Share]] = []
    filling: dict[object, list[Share]] = {}
    for condition in dict.fromkeys(conditions):
        most = _LATTICE_BATCH if condition.lattice else usual
        wanted = min(episodes, condition.most_episodes or episodes)
        # Sensor noise is drawn for a whole batch, so company would change it.
        alone = condition if condition.sensors or condition.route else None
        kind = (condition.terrain, condition.lattice, condition.law.kind, alone)
        for first in range(0, wanted, most):
            share = Share(condition, first, min(most, wanted - first))
            if kind not in filling or size(filling[kind]) + share.count > most:
                filling[kind] = []
                packed.append(filling[kind])
            filling[kind].append(share)
    return packed


def size(batch: Iterable[Share]) -> int:
    """Return the number of episodes."""
    return sum(share.count for share in batch)


def run(
    policies: Sequence[Policy],
    backend: str,
    work: Sequence[Sequence[Share]],
    seed: int = 0,
    on_progress: Callable[[float], object] = lambda _: None,
) -> list[dict[Condition, Outcome]]:
    """Run every batch with every policy. `on_progress` gets episodes' worth of finished work."""
    stop, reporting = threading.Event(), threading.Lock()

    def run_one(policy: Policy, batch: Sequence[Share]) -> list[tuple[Episodes, Trace]]:
        seconds = LEAD_IN + batch[0].condition.seconds
        step = size(batch) * policy.metadata.contract.period / seconds

        def on_step() -> None:
            if stop.is_set():
                raise CancelledError
            with reporting:
                on_progress(step)

        return run_batch(policy, backend, batch, seed, on_step)

    pool = ThreadPoolExecutor(min(cores(), _MAX_THREADS))
    try:
        futures = [[pool.submit(run_one, policy, batch) for batch in work] for policy in policies]
        for future in as_completed(future for row in futures for future in row):
            future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return [_gather(work, [future.result() for future in row]) for row in futures]


def _gather(
    work: Sequence[Sequence[Share]], results: Sequence[Sequence[tuple[Episodes, Trace]]]
) -> dict[Condition, Outcome]:
    pieces: dict[Condition, list[tuple[Episodes, Trace]]] = {}
    for batch, result in zip(work, results, strict=True):
        for share, piece in zip(batch, result, strict=True):
            pieces.setdefault(share.condition, []).append(piece)
    return {
        condition: Outcome(Episodes.joined([episodes for episodes, _ in own]), own[0][1])
        for condition, own in pieces.items()
    }


def cores() -> int:
    """Return how many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

"""A training run in its folder: the loop, the log, checkpoints, interruption and resuming."""

import collections
import contextlib
import fcntl
import hashlib
import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import write_atomically
from soft_locomotion.util.interrupts import StopFlag, stop_requests
from soft_training.checkpoint import CHECKPOINT_NAME, POLICY_NAME, save_checkpoint
from soft_training.devices import choose_device
from soft_training.export import is_export_of
from soft_training.recipe import Recipe
from soft_training.request import read_request
from soft_training.team import RankLostError, joined_team
from soft_training.trainer import Progress, Trainer

_BAR_FORMAT = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


@dataclass(frozen=True)
class Result:
    """Where a run stands."""

    policy: Path
    finished: bool
    iterations: int
    samples: int
    minutes: float
    actor_iterations: int  # those after the critics' warm-up


def train(
    out: Path,
    config: str | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    resume: bool = False,
    *,
    parent: str | None = None,
    ground: str | None = None,
    backend: str | None = None,
    device: str = "cpu",
) -> Result:
    """Train until the budget is spent or a signal asks to stop; either way, save.

    Under `torchrun` every rank calls this, and rank 0 alone writes.

    Args:
        out: the run's folder.
        config: a recipe's name or file; by default the default recipe.
        minutes: the whole run's budget, in place of the recipe's iterations.
        seed: by default 0.
        resume: go on from the folder's checkpoint, with its recipe and seed.
        parent: a policy or a run's folder to start from; the recipe is then `finetune` by default.
        ground: a ground's name or file, on which most episodes are to be.
        backend: the simulator; by default the native engine.
        device: where the networks compute: cpu, cuda or cuda:N.
    """
    started = time.monotonic()
    trainer: Trainer | None = None

    def lead() -> dict[str, Any]:
        nonlocal trainer
        request = read_request(config, minutes, seed, resume, parent, ground, backend)
        if resume and not (out / CHECKPOINT_NAME).exists():
            raise SoftLocomotionError(f"nothing to resume: {out} has no {CHECKPOINT_NAME}")
        held.enter_context(_exclusive(out))
        arguments = request.resume(out) if resume else request.begin(out)
        trainer = Trainer(*arguments, team=team, device=place)
        return trainer.checkpoint()

    place = choose_device(device)
    with joined_team() as team, contextlib.ExitStack() as held, stop_requests() as stop:
        # The other ranks read no file, so machines need not share a disk.
        state = team.decided_by_leader(lead)
        if trainer is None:
            recipe, progress = Recipe(**state["recipe"]), Progress(**state["progress"])
            trainer = Trainer(recipe, progress, state, team=team, device=place)
        iterations = _iterations(trainer, stop, started - trainer.progress.seconds)
        if team.leads:
            _record(trainer, iterations, out)
        else:
            collections.deque(iterations, maxlen=0)
    return Result(
        out / POLICY_NAME,
        trainer.finished,
        trainer.progress.iterations,
        trainer.samples,
        trainer.progress.seconds / 60.0,
        trainer.actor_iterations,
    )


def _iterations(trainer: Trainer, stop: StopFlag, origin: float) -> Iterator[dict[str, float]]:
    """Iterate until the leader's clock says so or any rank is asked to stop; yield the figures.

    `origin` is the monotonic time at which an unbroken run would have begun.
    """
    team, stopping = trainer.team, False
    torch.set_flush_denormal(True)
    try:
        while not trainer.finished and not stopping:
            figures = trainer.iterate()
            own = [(time.monotonic() - origin) * team.leads, stop.is_set()]
            agreed = team.sum(torch.tensor(own, dtype=torch.float64))
            trainer.progress.seconds, stopping = float(agreed[0]), bool(agreed[1])
            yield figures
    finally:
        torch.set_flush_denormal(False)


def _record(trainer: Trainer, iterations: Iterator[dict[str, float]], out: Path) -> None:
    """Show, log and save the run as it goes."""
    progress, path = trainer.progress, out / POLICY_NAME
    nothing_to_do = trainer.finished and path.exists()
    if nothing_to_do and is_export_of(Policy(path), trainer.recipe, trainer.checkpoint()["agent"]):
        return  # the file stays the one that was checked and recorded with
    # Nobody can save for a leader that is killed, so a team saves after its first iteration.
    saved_at = time.monotonic() if trainer.team.size == 1 else -math.inf
    # Events after the checkpoint belong to iterations that a kill has undone.
    log = SummaryWriter(str(out / "tensorboard"), purge_step=progress.iterations + 1)
    done = trainer.fraction_done
    bar = tqdm(total=1.0, initial=done, bar_format=_BAR_FORMAT, mininterval=1.0, disable=None)
    with log, bar:
        try:
            for figures in iterations:
                for name, value in figures.items():
                    log.add_scalar(name, value, progress.iterations)
                samples, error = trainer.samples / 1e6, figures["task/tracking_error"]
                before, done = done, trainer.fraction_done
                state = f"{samples:.1f}M samples, error {error:.2f}"
                bar.set_postfix_str(state, False)
                bar.update(done - bar.n)
                if bar.disable and int(10 * done) > int(10 * before):  # a log gets ten lines
                    print(f"Training {done:.0%}: {state}", file=sys.stderr)
                if time.monotonic() - saved_at >= trainer.recipe.checkpoint_seconds:
                    _save(trainer, out)
                    saved_at = time.monotonic()
        except RankLostError as lost:
            _save(
                trainer, out
            )  # an exchange comes before the step that uses it, so none is half done
            raise SoftLocomotionError(f"{lost}; {out} is saved, and --resume goes on") from None
        _save(trainer, out)


def _save(trainer: Trainer, out: Path) -> None:
    save_checkpoint(out / CHECKPOINT_NAME, trainer.checkpoint())
    content = trainer.policy_file()
    write_atomically(out / POLICY_NAME, content)
    trainer.progress.policy_sha256 = hashlib.sha256(content).hexdigest()


@contextlib.contextmanager
def _exclusive(out: Path) -> Iterator[None]:
    """Make the folder, and keep a second run out of it."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = (out / ".lock").open("w")
    except OSError as error:
        raise SoftLocomotionError(f"cannot write into {out}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SoftLocomotionError(f"another run is training in {out}") from None
        yield

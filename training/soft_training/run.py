"""A training run in its folder: the loop, the log, checkpoints, interruption and resuming."""

import contextlib
import fcntl
import hashlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import write_atomically
from soft_locomotion.ground.files import Ground
from soft_locomotion.util.interrupts import StopFlag, stop_requests
from soft_training.checkpoint import CHECKPOINT_NAME, POLICY_NAME, save_checkpoint
from soft_training.export import is_export_of
from soft_training.plugins import run_plugin
from soft_training.ranks import (
    ProcessGroup,
    RankLostError,
    choose_device,
    group_from_environment,
    joined_group,
    sharing_threads,
    started_ranks,
    usual_size,
)
from soft_training.recipe import Recipe
from soft_training.request import Request
from soft_training.trainer import Progress, Trainer
from soft_training.warm_start import Parent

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
    parent: Policy | None = None  # that it began from
    focus: Ground | None = None


def train(request: Request, on_save: Callable[[bytes], object] = lambda _: None) -> Result:
    """Train until the run is over or a signal asks it to stop. Either way, save it.

    Every rank calls this, and only rank 0 writes. `on_save` gets the content of
    each policy file that is written.
    """
    started, device = time.monotonic(), choose_device(request.device)
    plugin = None if request.plugin is None else run_plugin(request.plugin)
    with contextlib.ExitStack() as held:
        if group_from_environment().size > 1:
            trainer = _join_run(request, plugin, device, held)
            stop = held.enter_context(stop_requests())
        else:
            stop = held.enter_context(stop_requests())
            trainer = _lead_run(request, plugin, device, held, stop)
        iterations = _iterations(trainer, stop, started - trainer.progress.seconds)
        if trainer.ranks.is_leader:
            _record(trainer, iterations, request.out, on_save)
        else:
            for _ in iterations:
                pass
    return Result(
        request.out / POLICY_NAME,
        trainer.finished,
        trainer.progress.iterations,
        trainer.samples,
        trainer.progress.seconds / 60.0,
        trainer.actor_iterations,
        trainer.parent_policy,
        trainer.recipe.ground.focus_ground(),
    )


def _lead_run(
    request: Request,
    plugin: dict[str, str] | None,
    device: torch.device,
    held: contextlib.ExitStack,
    stop: StopFlag,
) -> Trainer:
    """Return the trainer of rank 0, once the other ranks that it has started have its state."""
    start = _open_folder(request, plugin, held)
    ranks = ProcessGroup(0, request.ranks or usual_size(start[0].robots, device))
    held.enter_context(sharing_threads(ranks.size))
    trainer = Trainer(*start, ranks=ranks, device=device)
    if ranks.size > 1 and not trainer.finished:
        flags = {"out": request.out, "device": request.device, "plugin": request.plugin}
        arguments = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        held.enter_context(started_ranks(ranks, ["train", *arguments], stop))
        ranks.run_on_leader(trainer.checkpoint)
    return trainer


def _join_run(
    request: Request,
    plugin: dict[str, str] | None,
    device: torch.device,
    held: contextlib.ExitStack,
) -> Trainer:
    """Return this rank's trainer. Only the leader reads files, so machines need no shared disk."""
    if request.ranks not in (None, 1):
        raise SoftLocomotionError("torchrun has started the ranks already; leave out --ranks")
    ranks = held.enter_context(joined_group())
    trainer: Trainer | None = None

    def first_state() -> dict[str, Any]:
        nonlocal trainer
        trainer = Trainer(*_open_folder(request, plugin, held), ranks=ranks, device=device)
        return trainer.checkpoint()

    state = ranks.run_on_leader(first_state)
    recipe, progress = Recipe(**state["recipe"]), Progress(**state["progress"])
    return trainer or Trainer(recipe, progress, state, ranks=ranks, device=device)


def _open_folder(
    request: Request, plugin: dict[str, str] | None, held: contextlib.ExitStack
) -> tuple[Recipe, Progress, dict[str, Any] | None, Parent | None]:
    """Lock the run's folder, and return what its trainer starts from."""
    recipe, parent = request.read_inputs()
    held.enter_context(_exclusive(request.out))
    if request.resume:
        return *request.saved_run(recipe, parent, plugin), None
    assert recipe is not None
    return recipe, request.new_run(parent, plugin), None, parent


def _iterations(trainer: Trainer, stop: StopFlag, origin: float) -> Iterator[dict[str, float]]:
    """Iterate until the leader's clock says so or any rank is asked to stop; yield the figures.

    `origin` is the monotonic time at which an unbroken run would have begun.
    """
    ranks, stopping = trainer.ranks, False
    with flushing_denormals():
        while not trainer.finished and not stopping:
            figures = trainer.iterate()
            own = [(time.monotonic() - origin) * ranks.is_leader, stop.is_set()]
            agreed = ranks.sum(torch.tensor(own, dtype=torch.float64))
            trainer.progress.seconds, stopping = float(agreed[0]), bool(agreed[1])
            yield figures


@contextlib.contextmanager
def flushing_denormals() -> Iterator[None]:
    """Treat the tiniest floats as zero, since processors are very slow on them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _record(
    trainer: Trainer,
    iterations: Iterator[dict[str, float]],
    out: Path,
    on_save: Callable[[bytes], object],
) -> None:
    """Show, log and save the run as it goes."""
    progress, path = trainer.progress, out / POLICY_NAME
    nothing_to_do = trainer.finished and path.exists()
    if nothing_to_do and is_export_of(
        Policy(path, task=None), trainer.recipe, trainer.checkpoint()["agent"]
    ):
        return  # a new file would have a new hash, and lose its check
    # No other rank can save if the leader is killed, so it saves after the first iteration.
    saved_at = time.monotonic() if trainer.ranks.size == 1 else -math.inf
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
                    on_save(_save(trainer, out))
                    saved_at = time.monotonic()
        except RankLostError as lost:
            # An exchange comes before the step that uses it, so no step is half done.
            on_save(_save(trainer, out))
            raise RankLostError(f"{lost}; {out} is saved, and --resume continues") from None
        on_save(_save(trainer, out))


def _save(trainer: Trainer, out: Path) -> bytes:
    """Write the checkpoint and the policy file, and return the content of the second."""
    save_checkpoint(out / CHECKPOINT_NAME, trainer.checkpoint())
    content = trainer.policy_file()
    write_atomically(out / POLICY_NAME, content)
    trainer.progress.policy_sha256 = hashlib.sha256(content).hexdigest()
    return content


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

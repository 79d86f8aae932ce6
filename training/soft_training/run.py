"""A training run in its folder: the loop, the log, checkpoints, interruption and resuming."""

import contextlib
import fcntl
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.files import load_ground
from soft_locomotion.interrupts import StopFlag, stop_requests
from soft_locomotion.settings import parse_settings
from soft_locomotion.sim.backends import check_backend
from soft_training.checkpoint import (
    CHECKPOINT_NAME,
    POLICY_NAME,
    load_checkpoint,
    save_checkpoint,
    write_atomically,
)
from soft_training.grounds import reaching_focus
from soft_training.recipe import Recipe, load_recipe
from soft_training.trainer import Progress, Trainer
from soft_training.warm_start import Parent, fit_recipe

_BAR_FORMAT = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


@dataclass(frozen=True)
class Result:
    """Where a run stands."""

    policy: Path
    finished: bool
    iterations: int
    samples: int
    minutes: float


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
) -> Result:
    """Train until the budget is spent or a signal asks to stop; either way, save.

    Args:
        out: the run's folder.
        config: a recipe's name or file; by default the default recipe.
        minutes: the whole run's budget, in place of the recipe's iterations.
        seed: by default 0.
        resume: go on from the folder's checkpoint, with its recipe and seed.
        parent: a policy or a run's folder to start from; the recipe is then `finetune` by default.
        ground: a ground's name or file, on which most episodes are to be.
        backend: the simulator; by default the native engine.
    """
    started = time.monotonic()
    if minutes is not None and not 0.0 < minutes < math.inf:
        raise SoftLocomotionError(f"--minutes should be a positive number, not {minutes}")
    if seed is not None and not 0 <= seed < 2**63:
        raise SoftLocomotionError(f"--seed should be a whole number from 0, not {seed}")
    check_backend(backend or "native")
    origin = None if parent is None else Parent.load(parent)
    policy = origin.policy if origin else None
    chosen = any(flag is not None for flag in (config, parent, ground))
    recipe = _choose_recipe(config, policy, ground, backend) if chosen or not resume else None
    if resume and not (out / CHECKPOINT_NAME).exists():
        raise SoftLocomotionError(f"nothing to resume: {out} has no {CHECKPOINT_NAME}")
    with _exclusive(out), stop_requests() as stop:
        if resume:
            trainer = _resume(out / CHECKPOINT_NAME, recipe, minutes, seed, backend)
            if (
                policy
                and policy.metadata.provenance.model_dump(mode="json") != trainer.progress.parent
            ):
                raise SoftLocomotionError(f"{out} did not begin from {parent}; leave out --from")
        else:
            _refuse_to_overwrite(out)
            assert recipe is not None
            progress = Progress(seed or 0, minutes, backend=backend or "native")
            trainer = Trainer(recipe, progress, parent=origin)
        _loop(trainer, out, stop, started - trainer.progress.seconds)
    return Result(
        out / POLICY_NAME,
        trainer.fraction_done >= 1.0,
        trainer.progress.iterations,
        trainer.samples,
        trainer.progress.seconds / 60.0,
    )


def _choose_recipe(
    config: str | None, parent: Policy | None, ground: str | None, backend: str | None
) -> Recipe:
    base = "default" if parent is None else "finetune"
    recipe = load_recipe(config or base, base)
    changes: dict[str, object] = {}
    if ground is not None:
        focus = load_ground(ground)
        focus.contact_law()  # a ground without one is refused before the run's folder is made
        changes["focus"] = focus.model_dump(mode="json", exclude_none=True)
    if backend not in (None, "native") and any(share for _, share in recipe.ground.terrain_share):
        print("Training without the recipe's steps and bumps, which need the native engine.")
        changes["terrain_share"] = ((0.0, 0.0),)
    grounds = reaching_focus(recipe.ground.model_copy(update=changes))
    recipe = recipe.model_copy(update={"ground": grounds})
    return recipe if parent is None else fit_recipe(recipe, parent)


def _refuse_to_overwrite(out: Path) -> None:
    for name in (CHECKPOINT_NAME, POLICY_NAME):
        if (out / name).exists():
            raise SoftLocomotionError(
                f"{out} already has a {name}; pass --resume to go on, or choose another --out"
            )


def _resume(
    path: Path, recipe: Recipe | None, minutes: float | None, seed: int | None, backend: str | None
) -> Trainer:
    saved = load_checkpoint(path)
    saved_recipe = parse_settings(Recipe, saved["recipe"], path)
    progress = Progress(**saved["progress"])
    if recipe not in (None, saved_recipe):
        raise SoftLocomotionError(
            f"{path} was made with another recipe; leave out --config, --from and --ground"
        )
    if seed not in (None, progress.seed):
        raise SoftLocomotionError(f"{path} was made with seed {progress.seed}; leave out --seed")
    if backend not in (None, progress.backend):
        raise SoftLocomotionError(f"{path} was made in {progress.backend}; leave out --backend")
    progress.minutes = minutes or progress.minutes
    return Trainer(saved_recipe, progress, saved)


def _loop(trainer: Trainer, out: Path, stop: StopFlag, origin: float) -> None:
    """Iterate; `origin` is the monotonic time at which an unbroken run would have begun."""
    torch.set_flush_denormal(True)
    progress, saved_at = trainer.progress, time.monotonic()
    # Events after the checkpoint belong to iterations that a kill has undone.
    log = SummaryWriter(str(out / "tensorboard"), purge_step=progress.iterations + 1)
    bar = tqdm(total=1.0, initial=trainer.fraction_done, bar_format=_BAR_FORMAT, mininterval=1.0)
    with log, bar:
        while trainer.fraction_done < 1.0 and not stop.is_set():
            figures = trainer.iterate()
            progress.seconds = time.monotonic() - origin
            for name, value in figures.items():
                log.add_scalar(name, value, progress.iterations)
            error = figures["task/tracking_error"]
            bar.set_postfix_str(f"{trainer.samples / 1e6:.1f}M samples, error {error:.2f}", False)
            bar.update(trainer.fraction_done - bar.n)
            if time.monotonic() - saved_at >= trainer.recipe.checkpoint_seconds:
                _save(trainer, out)
                saved_at = time.monotonic()
        _save(trainer, out)
    torch.set_flush_denormal(False)


def _save(trainer: Trainer, out: Path) -> None:
    save_checkpoint(out / CHECKPOINT_NAME, trainer.checkpoint())
    write_atomically(out / POLICY_NAME, trainer.policy_file())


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

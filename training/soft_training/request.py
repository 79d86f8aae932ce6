"""What the user asked `train` for, checked against itself and against the run's folder."""

import contextlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.ground.files import load_ground
from soft_locomotion.sim.backends import check_backend
from soft_training.checkpoint import CHECKPOINT_NAME, POLICY_NAME, load_checkpoint
from soft_training.export import is_export_of
from soft_training.grounds import reaching_focus
from soft_training.recipe import Recipe, load_recipe
from soft_training.trainer import Progress
from soft_training.warm_start import Parent, fit_recipe, refuse_unmet_keys


@dataclass(frozen=True)
class Request:
    """The arguments of `train`, with their files read. None stands for one that was not given."""

    recipe: Recipe | None
    minutes: float | None
    seed: int | None
    backend: str | None
    parent: Parent | None

    def begin(self, out: Path) -> tuple[Recipe, Progress, None, Parent | None]:
        """Return the arguments of a `Trainer` for a new run in `out`."""
        for name in (CHECKPOINT_NAME, POLICY_NAME):
            if (out / name).exists():
                raise SoftLocomotionError(
                    f"{out} already has a {name}; pass --resume to go on, or choose another --out"
                )
        assert self.recipe is not None
        progress = Progress(self.seed or 0, self.minutes, backend=self.backend or "native")
        return self.recipe, progress, None, self.parent

    def resume(self, out: Path) -> tuple[Recipe, Progress, dict[str, Any], None]:
        """Return the arguments of a `Trainer` that goes on with the run in `out`."""
        path = out / CHECKPOINT_NAME
        saved = load_checkpoint(path)
        recipe = parse_settings(Recipe, saved["recipe"], path)
        progress = Progress(**saved["progress"])
        if self.recipe not in (None, recipe):
            raise SoftLocomotionError(
                f"{path} was made with another recipe; leave out --config, --from and --ground"
            )
        if self.seed not in (None, progress.seed):
            raise SoftLocomotionError(
                f"{path} was made with seed {progress.seed}; leave out --seed"
            )
        if self.backend not in (None, progress.backend):
            raise SoftLocomotionError(f"{path} was made in {progress.backend}; leave out --backend")
        policy = self.parent and self.parent.policy
        if policy and policy.metadata.provenance.model_dump(mode="json") != progress.parent:
            raise SoftLocomotionError(f"{out} did not begin from {policy.path}; leave out --from")
        if (out / POLICY_NAME).exists():
            progress.policy_sha256 = _own_policy(out / POLICY_NAME, recipe, saved, progress).sha256
        progress.minutes = self.minutes or progress.minutes
        return recipe, progress, saved, None


def _own_policy(path: Path, recipe: Recipe, saved: dict[str, Any], progress: Progress) -> Policy:
    """Return the policy that a resumed run is about to replace, if that run wrote it."""
    with contextlib.suppress(SoftLocomotionError):
        policy = Policy(path)
        # A kill between the two files of a save leaves the policy of the save before.
        if policy.sha256 == progress.policy_sha256 or is_export_of(policy, recipe, saved["agent"]):
            return policy
    raise SoftLocomotionError(
        f"{path} is not the file that this run wrote, and --resume would replace it; "
        "move it elsewhere first"
    )


def read_request(
    config: str | None,
    minutes: float | None,
    seed: int | None,
    resume: bool,
    parent: str | None,
    ground: str | None,
    backend: str | None,
) -> Request:
    """Check the arguments of `train` and read the files that they name."""
    if minutes is not None and not 0.0 < minutes < math.inf:
        raise SoftLocomotionError(f"--minutes should be a positive number, not {minutes}")
    if seed is not None and not 0 <= seed < 2**63:
        raise SoftLocomotionError(f"--seed should be a whole number from 0, not {seed}")
    check_backend(backend or "native")
    origin = None if parent is None else Parent.load(parent)
    recipe = None
    if not resume or any(flag is not None for flag in (config, parent, ground)):
        recipe = _choose_recipe(config, origin, ground, backend)
    return Request(recipe, minutes, seed, backend, origin)


def _choose_recipe(
    config: str | None, parent: Parent | None, ground: str | None, backend: str | None
) -> Recipe:
    base = "default" if parent is None else "finetune"
    recipe = load_recipe(config or base, base)
    if parent is not None:
        refuse_unmet_keys(config or base, base, parent)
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
    return recipe if parent is None else fit_recipe(recipe, parent.policy)

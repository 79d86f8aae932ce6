"""What the user asked `train` for, checked against itself and against the run's folder."""

import contextlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.robot.files import load_robot, robot_from
from soft_locomotion.sim.backends import check_backend
from soft_training.checkpoint import CHECKPOINT_NAME, POLICY_NAME, load_checkpoint
from soft_training.export import is_export_of, require_exportable
from soft_training.grounds import focused_on, widened_to_focus
from soft_training.plugins import unused_additions
from soft_training.recipe import Recipe, load_recipe
from soft_training.robots import widened_to_robot
from soft_training.symmetry import input_mirror
from soft_training.tasks import find_task
from soft_training.trainer import Progress
from soft_training.warm_start import Parent, recipe_for

_MAX_RANKS = 256


@dataclass(frozen=True)
class Request:
    """The flags of `soft-locomotion train`, which its --help explains. None means not given."""

    out: Path
    config: str | None = None
    minutes: float | None = None
    seed: int | None = None
    resume: bool = False
    parent: str | None = None  # --from
    ground: str | None = None
    backend: str | None = None
    device: str = "cpu"
    robot: str | None = None
    plugin: str | None = None
    ranks: int | None = 1  # None: as many as suit this machine

    def read_inputs(self) -> tuple[Recipe | None, Parent | None]:
        """Check the flags and read the files that they name. A plain resume names no recipe."""
        if self.minutes is not None and not 0.0 < self.minutes < math.inf:
            raise SoftLocomotionError(f"--minutes should be a positive number, not {self.minutes}")
        if self.seed is not None and not 0 <= self.seed < 2**63:
            raise SoftLocomotionError(f"--seed should be a whole number from 0, not {self.seed}")
        if self.ranks is not None and not 1 <= self.ranks <= _MAX_RANKS:
            raise SoftLocomotionError(f"--ranks should be from 1 to {_MAX_RANKS}")
        check_backend(self.backend or "native")
        load_robot(self.robot or "go1")
        if self.resume and not (self.out / CHECKPOINT_NAME).exists():
            raise SoftLocomotionError(f"nothing to resume: {self.out} has no {CHECKPOINT_NAME}")
        if self.resume and (self.config, self.parent, self.ground) == (None, None, None):
            return None, None
        if self.parent is None:
            parent, recipe = None, load_recipe(self.config or "default")
        else:
            parent = Parent.load(self.parent)
            recipe = recipe_for(parent, self.config or "finetune", "finetune")
        # These three refuse a bad recipe before the run's folder is made.
        find_task(recipe)
        require_exportable(recipe.network_input())
        input_mirror(recipe.network_input(), recipe.learner.mirror_symmetry)
        if self.plugin is not None:
            for sentence in unused_additions(recipe):
                print(sentence)
        changes: dict[str, object] = {}
        if self.ground is not None:
            changes["focus"] = focused_on(recipe.ground, self.ground).focus
        has_blocks = recipe.ground.has_terrain or recipe.climbing.is_used
        if self.backend not in (None, "native") and has_blocks:
            print("Training without the recipe's blocks and bumps, which need the native engine.")
            changes["terrain_share"] = never = ((0.0, 0.0),)
            climbing = recipe.climbing.model_copy(update={"share": never})
            recipe = recipe.model_copy(update={"climbing": climbing})
        grounds = widened_to_focus(recipe.ground.model_copy(update=changes))
        return recipe.model_copy(update={"ground": grounds}), parent

    def new_run(self, parent: Parent | None, plugin: dict[str, str] | None) -> Progress:
        """Return the progress of a run that starts now. Refuse a folder that holds another."""
        for name in (CHECKPOINT_NAME, POLICY_NAME):
            if (self.out / name).exists():
                raise SoftLocomotionError(
                    f"{self.out} already has a {name}; pass --resume to continue that run, "
                    "or choose another --out"
                )
        inherited = parent.policy.metadata.robot if parent else None
        robot = inherited if self.robot is None else load_robot(self.robot).file
        backend = self.backend or "native"
        return Progress(self.seed or 0, self.minutes, backend=backend, robot=robot, plugin=plugin)

    def saved_run(
        self, asked: Recipe | None, parent: Parent | None, plugin: dict[str, str] | None
    ) -> tuple[Recipe, Progress, dict[str, Any]]:
        """Return the folder's recipe, progress and checkpoint, if the flags agree with them."""
        path = self.out / CHECKPOINT_NAME
        saved = load_checkpoint(path)
        recipe = parse_settings(Recipe, saved["recipe"], path)
        progress = Progress(**saved["progress"])
        _require_same_plugin(plugin, progress.plugin, self.out)
        if self.robot is not None and load_robot(self.robot).file != progress.robot:
            raise SoftLocomotionError(f"{path} was made with another robot; leave out --robot")
        asked = asked and widened_to_robot(asked, robot_from(progress.robot, path))
        for given, stored, difference, flags in (
            (asked, recipe, "with another recipe", "--config, --from and --ground"),
            (self.seed, progress.seed, f"with seed {progress.seed}", "--seed"),
            (self.backend, progress.backend, f"in {progress.backend}", "--backend"),
        ):
            if given not in (None, stored):
                raise SoftLocomotionError(f"{path} was made {difference}; leave out {flags}")
        if parent and parent.provenance.model_dump(mode="json") != progress.parent:
            raise SoftLocomotionError(
                f"{self.out} did not begin from {parent.policy.path}; leave out --from"
            )
        if (self.out / POLICY_NAME).exists():
            progress.policy_sha256 = _own_policy(self.out / POLICY_NAME, recipe, saved).sha256
        progress.minutes = self.minutes or progress.minutes
        return recipe, progress, saved


def _require_same_plugin(
    given: dict[str, str] | None, own: dict[str, str] | None, out: Path
) -> None:
    if own and not given:
        raise SoftLocomotionError(
            f"{out} was trained with the plugin {own['name']!r}; give --plugin that file, if you "
            "trust it: it is a program"
        )
    if own and given and given["sha256"] != own["sha256"]:
        raise SoftLocomotionError(
            f"{given['name']} is not the plugin that {out} was trained with, or it has changed; "
            f"to go on with it, start a new run --from {out}"
        )


def _own_policy(path: Path, recipe: Recipe, saved: dict[str, Any]) -> Policy:
    """Return the policy that a resumed run is about to replace, if that run wrote it."""
    with contextlib.suppress(SoftLocomotionError):
        policy = Policy(path, task=None)
        # A kill between the two files of a save leaves the policy of the save before.
        from_last_save = policy.sha256 == saved["progress"].get("policy_sha256")
        if from_last_save or is_export_of(policy, recipe, saved["agent"]):
            return policy
    raise SoftLocomotionError(
        f"{path} is not the file that this run wrote, and --resume would replace it; "
        "move it elsewhere first"
    )

"""A user's own Python file of reward terms, observations and tasks: `train --plugin`.

Only that flag runs a file. Recipes, checkpoints and policies hold names, and never a path to run.
"""

import hashlib
import runpy
import sys
from collections.abc import Callable

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import read_file
from soft_locomotion.util.arrays import Array
from soft_training.observations import OBSERVATIONS
from soft_training.recipe import Recipe
from soft_training.tasks.interface import Step
from soft_training.tasks.rewards import REWARD_TERMS
from soft_training.user_code import faults_in

_SIZE_LIMIT = 1 << 20
_SHIPPED_TERMS = frozenset(REWARD_TERMS)


def reward_term(function: Callable[[Step], Array]) -> Callable[[Step], Array]:
    """Let a recipe weigh this function, by its name, under `standard_reward`.

    It gets one control step of n robots, and returns (n,) finite numbers.
    """
    name, file = function.__name__, function.__code__.co_filename
    if name in _SHIPPED_TERMS:
        raise SoftLocomotionError(f"there is a reward term '{name}' already; rename yours")

    def checked(step: Step) -> Array:
        with faults_in(file, f"the reward term '{name}' failed"):
            values, shape = np.asarray(function(step), np.float32), (len(step.command),)
            if values.shape != shape:
                raise SoftLocomotionError(
                    f"it should give one number for each robot, {shape}, not {values.shape}"
                )
            if not np.isfinite(values).all():
                raise SoftLocomotionError("it gave a number that is not finite")
        return values

    REWARD_TERMS[name] = checked
    return function


def run_plugin(name: str) -> dict[str, str]:
    """Run the Python file; return its `name` and `sha256`, for a run to remember."""
    path = user_path(name).absolute()
    content = read_file(path, "plugin", _SIZE_LIMIT)
    if (folder := str(path.parent)) not in sys.path:
        sys.path.append(folder)  # for the modules beside it; last, so that they hide no others
    with faults_in(str(path), f"the plugin {name} failed"):
        runpy.run_path(str(path))
    return {"name": path.name, "sha256": hashlib.sha256(content).hexdigest()}


def unused_additions(recipe: Recipe) -> list[str]:
    """Return a sentence for each term or observation that was added and has no effect."""
    reward, observed = recipe.standard_reward, recipe.learner.added_observations
    named = {*_SHIPPED_TERMS, *reward.bonuses, *reward.penalties}
    places = [(name, "standard_reward") for name in REWARD_TERMS if name not in named]
    places += [
        (name, "learner.added_observations") for name in OBSERVATIONS if name not in observed
    ]
    return [
        f"'{name}' is not used: the recipe does not name it under {key}." for name, key in places
    ]

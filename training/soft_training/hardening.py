"""The end of a short run, which practises the rare cases in which its policy would still fall.

A long run meets them often enough. From the start, they would cost a third more tracking error.
"""

import numpy as np

from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.util.arrays import Array
from soft_training.recipe import HardeningRecipe, Recipe

NOT_HARDENED = HardeningRecipe(
    last_share=0.0,
    most_samples=0.0,
    extreme_commands=0.0,
    extreme_delays=0.0,
    middle_slopes=0.0,
    change_scale=1.0,
    push_scale=1.0,
    fall_scale=1.0,
)
_AXES = (0.55, 1.0, 0.45)  # the chance that vx, vy and wz stay; side steps go wrong most
_COMMAND = (1.0, 1.2)  # times the limit
_DELAY = (0.9, 1.15)  # times the end of the range


def hardening_at(recipe: Recipe, done: float, samples: int) -> HardeningRecipe:
    """Return what holds once the share `done` of a new policy's run has taken that many samples.

    A user's own task gets none, since its endings need not be falls.
    """
    own = recipe.hardening if recipe.task == "walking" else None
    if own and done >= 1.0 - own.last_share and samples < done * own.most_samples:
        return own
    return NOT_HARDENED


def with_extreme_commands(
    commands: Array, limit: tuple[float, ...], share: float, random: np.random.Generator
) -> Array:
    """Return (n, 3) commands, that share of them at the limit or a little beyond. Zeros stay."""
    if not share:
        return commands
    count = len(commands)
    way = np.sign(commands) * np.abs(random.normal(size=(count, 3)))
    way *= random.random((count, 3)) < _AXES
    size = np.linalg.norm(way, axis=1, keepdims=True)
    extreme = way / np.maximum(size, 1e-9) * limit * random.uniform(*_COMMAND, (count, 1))
    extreme[:, 0] = np.minimum(extreme[:, 0], limit[0])  # more would count as running
    return np.where((random.random((count, 1)) < share) & (size > 0.0), extreme, commands)


def with_extreme_delays(
    delays: Array, longest: float, share: float, random: np.random.Generator
) -> Array:
    """Return (n,) delays, s, that share of them near `longest` or a little beyond."""
    if not share:
        return delays
    extreme = np.minimum(longest * random.uniform(*_DELAY, len(delays)), MAX_DELAY)
    return np.where(random.random(len(delays)) < share, extreme, delays)

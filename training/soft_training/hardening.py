"""The end of a short run, which practises the rare cases in which its policy would still fall.

A long run meets them often enough. From the start, they would cost a third more tracking error.
"""

import numpy as np

from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.util.arrays import Array
from soft_training.recipe import HardeningRecipe, Recipe
from soft_training.tasks.interface import Step

NOT_HARDENED = HardeningRecipe(
    last_share=0.0,
    most_samples=0.0,
    extreme_commands=0.0,
    long_delays=0.0,
    short_delays=0.0,
    middle_slopes=0.0,
    change_scale=1.0,
    push_scale=1.0,
    fall_scale=1.0,
    min_foot_gap=0.0,
)
_AXES = (0.55, 1.0, 0.45)  # the chance that vx, vy and wz stay; side steps go wrong most
_COMMAND = (1.0, 1.2)  # times the limit
_SHORT_DELAY, _LONG_DELAY = (0.0, 1.2), (0.9, 1.15)  # times that end of the range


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
    delays: Array, usual: tuple[float, float], own: HardeningRecipe, random: np.random.Generator
) -> Array:
    """Return (n,) delays, s, some of them near an end of the `usual` range or beyond it.

    With long ones alone, a policy's rare falls can gather at the shortest delay.
    """
    for share, end, scales in zip(
        (own.short_delays, own.long_delays), usual, (_SHORT_DELAY, _LONG_DELAY), strict=True
    ):
        if share:
            extreme = np.minimum(end * random.uniform(*scales, len(delays)), MAX_DELAY)
            delays = np.where(random.random(len(delays)) < share, extreme, delays)
    return delays


def nearly_struck(step: Step, gap: float) -> Array:
    """Return (n,) whose neighbouring feet are within `gap`, m, in plain walking or standing.

    Strikes themselves are too rare to learn from. Near misses are several times as common.
    """
    feet = step.feet.T.reshape(4, 3, -1)
    apart = np.concatenate([feet[1::2] - feet[0::2], feet[:2] - feet[2:]])
    excused = step.staggering | step.held | (step.edges.near if step.edges else False)
    close: Array = (np.square(apart).sum(axis=1).min(axis=0) < gap**2) & np.logical_not(excused)
    return close

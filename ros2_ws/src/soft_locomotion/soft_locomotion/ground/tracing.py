"""Telling laws apart by their equations, so that a changed law never runs in a stale kernel."""

import functools

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.laws import MAX_PARAMETERS, MAX_STATE_SIZE, ContactLaw
from soft_locomotion.ground.mixed_law import law_from_rows, parameter_names
from soft_locomotion.util import lanes
from soft_locomotion.util.arrays import Array


def equations(kind: type[ContactLaw]) -> str:
    """Return a text for a kernel's cache key, which also covers the files of `ground`.

    A user's law may use any file or constant, so its text is the instructions that it turns into.
    """
    parameter_names(kind)
    if kind.__module__.startswith("soft_locomotion.ground."):
        return kind.__name__
    try:
        return lanes.listing(functools.partial(_run, kind), 8 + MAX_STATE_SIZE + MAX_PARAMETERS)
    except (TypeError, ValueError) as error:
        raise SoftLocomotionError(
            f"{kind.__name__} cannot be compiled: {error}. A law may use arithmetic, comparisons "
            f"and NumPy's where, {', '.join(function.__name__ for function in lanes.FUNCTIONS)}"
        ) from error


def _run(kind: type[ContactLaw], inputs: Array) -> list[object]:
    (depth, load, speed, step, radius), velocity, state, rows = np.split(
        inputs, [5, 8, 8 + kind.STATE_SIZE]
    )
    law = law_from_rows([kind], 0, rows).for_radius(radius)
    springs = law.normal(depth, velocity[2], state), law.tangential(load, speed, state)
    return [*springs[0], *springs[1], law.next_state(state, depth, velocity, load, step)]

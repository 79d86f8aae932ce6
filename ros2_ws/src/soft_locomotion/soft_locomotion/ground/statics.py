"""How deep a load sinks, at rest."""

import math

from soft_locomotion.ground.laws import ContactLaw

_DEEPEST = 100.0  # m


def resting_depth(law: ContactLaw, load: float) -> float:
    """Return the depth, m, at which the ground bears `load`, N; infinite if it never does."""
    low, high = 0.0, _DEEPEST
    if law.normal_force(high, 0.0) < load:
        return math.inf
    for _ in range(60):
        middle = 0.5 * (low + high)
        low, high = (middle, high) if law.normal_force(middle, 0.0) < load else (low, middle)
    return high

"""A Go1 reports its joints' speeds through a low-pass filter. Its angles show how slow that is."""

import numpy as np

from soft_locomotion.util.arrays import Array

# s. A simulator's own steps look like a filter of up to 1.25 ms.
_SHORTEST, _LONGEST = 0.002, 0.03
_MEMORY = 8.0  # time constants, after which a filter has forgotten


def time_constant(time: Array, position: Array, velocity: Array) -> float:
    """Return the filter's, s, or 0 if the (n, 12) speeds show none.

    Behind a first-order filter, the angle changes by the integral of the reported speed, plus the
    time constant times the change of that speed.
    """
    span = np.diff(time)[:, None]
    if len(span) < 2:
        return 0.0
    regular = span[:, 0] < 1.5 * np.median(span)
    change = np.diff(velocity, axis=0)[regular]
    excess = (np.diff(position, axis=0) - 0.5 * (velocity[1:] + velocity[:-1]) * span)[regular]
    found = float(np.nansum(excess * change) / max(np.nansum(change * change), 1e-12))
    return found if _SHORTEST <= found <= _LONGEST else 0.0


def unfiltered(time: Array, position: Array, velocity: Array) -> Array:
    """Return the (n, 12) true speeds, rad/s, as far as the samples' spacing allows."""
    if lag := time_constant(time, position, velocity):
        return np.asarray(velocity + lag * np.gradient(velocity, time, axis=0))
    return velocity


def filtered(time: Array, values: Array, lag: float, held: bool = False) -> Array:
    """Return (n, k) `values` behind such a filter. They are `held` between samples, or ramp."""
    if not lag:
        return values
    span = np.maximum(np.diff(time), 1e-9)[:, None] / lag
    # What each change of the values still lacks when its interval ends, and then at later samples.
    lacking = np.diff(values, axis=0) * (1.0 if held else -np.expm1(-span) / span)
    result = np.array(values, float)
    for age in range(min(int(_MEMORY / np.median(span)) + 1, len(lacking), 200)):
        since = time[1 + age :] - time[1 : len(time) - age]
        result[1 + age :] -= lacking[: len(lacking) - age] * np.exp(-since / lag)[:, None]
    return result

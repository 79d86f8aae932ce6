"""Finding the first loading, and where its load begins, in the rows of a test.

Travel is in m and load in N. Both grow as the ball is pressed in.
"""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.util.arrays import Array

DENSE = 100  # readings, beyond which they come from a machine and are averaged
_RULER_STEPS = (0.005, 0.001, 0.0005, 0.0001)  # m
_LIGHT = 0.15  # of the range of loads: the part that shows the first touch
_NEXT_TO_NOTHING = (0.003, 0.25)  # of the heaviest load, and N: the lesser is no load
_FLAT = 0.1  # of the slope after the first touch


@dataclass(frozen=True)
class Approach:
    """The first rows, before the ball touches."""

    count: int
    tare: float  # N that the scale shows with no load
    margin: float  # N above the tare that still pass for no load
    moved: bool  # False if they only show where the ruler's zero is


def in_order(travel: Array) -> bool:
    """Whether the rows follow a test's course, and are not listed at random."""
    steps = np.diff(travel)
    if len(travel) > DENSE and np.median(np.abs(steps)) < 0.1 * np.ptp(travel):
        return True
    return bool(np.count_nonzero(np.diff(np.sign(steps[steps != 0.0]))) <= len(travel) / 4)


def both_rise(travel: Array, load: Array) -> bool:
    """Whether both rise over three rows somewhere."""
    rising = (np.diff(travel) > 0.0) & (np.diff(load) > 0.0)
    return bool((rising[1:] & rising[:-1]).any())


def glitches(values: Array) -> Array:
    """Return which single rows of a log leap far away from both neighbours, which agree."""
    out, back = np.diff(values)[:-1], -np.diff(values)[1:]
    leap = np.minimum(np.abs(out), np.abs(back))
    far = leap > max(5.0 * np.percentile(np.abs(out), 90), 0.1 * np.ptp(values))
    # A bounce is as sharp, but the ball comes into it at speed.
    far &= leap > 3.0 * np.maximum(np.abs(np.r_[0.0, out[:-1]]), np.abs(np.r_[back[1:], 0.0]))
    found: Array = np.r_[False, far & (np.abs(out - back) < 0.5 * leap), False]
    return found


def last_reset(travel: Array, load: Array) -> int:
    """Return the row at which a machine set its travel to zero at a preload, or else 0."""
    early = max(int(np.argmax(load > 0.3 * load.max())), 1)
    size, step = np.abs(travel[:early]), np.median(np.abs(np.diff(travel)))
    jumps = (size[:-1] > 1.5 * step) & (size[1:] <= 0.05 * size[:-1]) & (size[1:] <= step)
    jumps &= (size[:-1] > 0.01 * np.ptp(travel)) & (np.diff(load[:early]) > -0.02 * load.max())
    return int(np.flatnonzero(jumps)[-1]) + 1 if jumps.any() else 0


def ever_deeper(travel: Array) -> Array:
    """Return the rows in which the ball goes deeper than ever before.

    That leaves out unloading, pauses and repeated cycles, and joins up cycles that grow.
    """
    turn = 0.1 * np.ptp(travel)
    under_way = int(np.argmax(travel - np.minimum.accumulate(travel) > turn))
    start = under_way - int(travel[under_way::-1].argmin())
    deepest = np.maximum.accumulate(travel[start:])
    rows = start + np.flatnonzero(np.diff(deepest, prepend=-np.inf) > 0.0)
    cycle = np.cumsum(deepest - travel[start:] > turn)[rows - start]
    first, *later = np.split(rows, np.flatnonzero(np.diff(cycle)) + 1)
    # A later cycle often ends slightly deeper than the first, because the ground has fatigued.
    gains = (leg for leg in later if travel[leg[-1]] - deepest[leg[0] - start - 1] > 0.3 * turn)
    return np.concatenate([first, *gains])


def averaged(travel: Array, load: Array) -> tuple[Array, Array]:
    """Return the means over `DENSE` equal stretches of a rising travel, without a long approach."""

    def means(start: float) -> tuple[Array, Array]:
        edges = np.searchsorted(travel, np.linspace(start, travel[-1], DENSE, endpoint=False))
        pieces = np.split(np.stack([travel, load], axis=1), np.unique(edges))[1:]
        # Leaving out the extremes keeps a spike from counting.
        kept = (np.sort(p, axis=0)[(cut := (len(p) + 7) // 10) : len(p) - cut] for p in pieces)
        mean_travel, mean_load = np.transpose([piece.mean(axis=0) for piece in kept])
        return mean_travel, mean_load

    coarse, loads = means(travel[0])
    touch = coarse[max(_light_count(loads) - 2, 0)]
    return means(max(travel[0], touch - (travel[-1] - touch)))


def approach(travel: Array, load: Array, by_machine: bool) -> Approach:
    """Find the rows at the start in which the load stays level, or is next to nothing."""
    light, slope = _light_count(load), first_slope(travel, load)
    noise = _noise(travel[: max(light, 8)], load[: max(light, 8)]) if by_machine else 0.0
    least = min(_NEXT_TO_NOTHING[0] * load.max(), _NEXT_TO_NOTHING[1])
    # A weight that is read twice sinks a little further, and is no approach.
    repeats = len(np.unique(load[light:])) < 0.7 * len(load[light:]) and not by_machine
    tare = min(float(np.median(load[:3])), 0.0) if by_machine else 0.0
    for count in range(0 if repeats else light - 1, 1, -1):
        span, level = travel[count - 1] - travel[0], float(np.median(load[:count]))
        long_enough = slope * span > 0.5 * level or span > 0.05 * np.ptp(travel)
        if slope * span > 8.0 * noise and long_enough:
            drift = np.polyfit(travel[:count] - travel[0], load[:count], 1)[0] * span
            if abs(drift) <= _FLAT * slope * span + 2.0 * noise:
                tare = level
                noise = max(noise, 1.48 * float(np.median(np.abs(load[:count] - level))))
                if abs(level) < 2.0 * noise / np.sqrt(count):
                    tare = 0.0
                break
    margin = max(4.0 * noise, least)
    unloaded = np.flatnonzero(load[:light] - tare <= margin)
    count = int(unloaded[-1]) + 1 if unloaded.size else 0
    moved = count > 0 and (np.ptp(travel[:count]) > 0.0 or abs(load[count - 1] - tare) > least)
    return Approach(count, tare, margin, bool(moved))


def first_slope(travel: Array, load: Array) -> float:
    """Return the N/m by which the load grows soon after the first touch."""
    order = np.lexsort((load, travel))
    travel, load = travel[order], load[order]
    end = _light_count(load) - 1
    low = np.flatnonzero(load[:end] <= load.min() + 0.2 * _LIGHT * np.ptp(load))
    start = int(low[-1]) if low.size else 0
    if travel[end] <= travel[start] or load[end] <= load[start]:
        return float(np.ptp(load) / np.ptp(travel))
    return float((load[end] - load[start]) / (travel[end] - travel[start]))


def evenly_spaced(travel: Array) -> bool:
    """Whether the travel goes in equal steps, as when it is set and not read."""
    gaps = np.diff(np.unique(travel))
    return bool(len(gaps) > 4 and np.ptp(gaps) < 1e-3 * gaps.mean())


def ruler_step(travel: Array) -> float:
    """Return the step, m, to which all readings are rounded, or else 0."""
    gaps = np.diff(np.unique(travel))
    steps = (s for s in _RULER_STEPS if np.allclose(gaps / s, np.round(gaps / s), 0, 1e-6))
    return 0.0 if evenly_spaced(travel) else next(steps, 0.0)


def _light_count(load: Array) -> int:
    """Return the number of rows up to and with the first that is clearly loaded."""
    return int(np.argmax(load >= load.min() + _LIGHT * np.ptp(load))) + 1


def _noise(travel: Array, load: Array) -> float:
    """Return the standard deviation of the loads about the line through their neighbours."""
    if len(load) < 8 or (np.diff(travel) <= 0.0).any():
        return 0.0
    share = (travel[1:-1] - travel[:-2]) / (travel[2:] - travel[:-2])
    misses = load[1:-1] - load[:-2] - share * (load[2:] - load[:-2])
    return float(np.percentile(np.abs(misses), 68) / np.sqrt(1.5))

"""One time step of a contact law, as every backend takes it.

A stiff damper would reverse a light point's velocity if it were evaluated before the step. So each
force is solved together with the velocity that it causes, `free + mobility * force`. Here `free` is
the m/s that the point would reach without the force, and `mobility` the m/s that one newton adds.
"""

import numpy as np

from soft_locomotion.ground.laws import ContactLaw, Normal, Tangential
from soft_locomotion.util.arrays import Array, Numeric

_TINY = 1e-12
_DENSEST = 0.95  # the strain from which a crushed block stiffens no further


def length(vector: Array) -> Numeric:
    """Return that of the part along the surface. It is never quite zero, so it can divide."""
    size: Numeric = np.hypot(vector[0], vector[1]) + _TINY
    return size


def crush_gain(depth: Numeric, crush_depth: Numeric) -> Numeric:
    """Return the factor on any law's force, `depth` m into a block that bottoms out at that m.

    It is 1 / (1 - strain^4): 1.07 at half the depth, and 2.9 at 90%, where a foam's cells close.
    """
    return 1.0 / (1.0 - _strain(depth, crush_depth) ** 4)


def _strain(depth: Numeric, crush_depth: Numeric) -> Numeric:
    return np.minimum(np.maximum(depth * (1.0 / crush_depth), 0.0), _DENSEST)


def crushed(normal: Normal, depth: Numeric, crush_depth: Numeric, travel: Numeric = 0.0) -> Normal:
    """Return `normal` with its `crush_gain`, for a point that is about to sink `travel` m more.

    The last of the block is a spring that no law's limit weakens. What is returned is the tangent
    to the force's curve, so that an implicit step gains no energy.
    """
    strain, gain = _strain(depth, crush_depth), crush_gain(depth, crush_depth)
    beyond = np.maximum(depth - _DENSEST * crush_depth, 0.0)
    compression = normal.compression - beyond
    pressed = np.maximum(compression, 0.0)
    steepening = 1.0 + 4.0 * strain**3 * gain * pressed / crush_depth
    stiffness = normal.stiffness * gain * steepening
    return Normal(
        np.where(beyond > 0.0, pressed, compression) / steepening + beyond,
        stiffness,
        normal.sinking_damping * gain,
        normal.rising_damping * gain,
        normal.limit * gain + stiffness * np.maximum(depth + travel - _DENSEST * crush_depth, 0.0),
    )


class Step:
    """One touch point through one time step: ask for its `load`, `friction` and `next_state`."""

    def __init__(
        self,
        law: ContactLaw,
        state: Array,
        depth: Numeric,
        velocity: Numeric,
        time_step: Numeric,
        implicit: bool = True,
        crush_depth: Numeric | None = None,
    ) -> None:
        """Begin `depth` m below the undisturbed surface, rising at `velocity`, m/s.

        If `implicit`, the springs too are taken at the end of the step. Any stiffness is then
        stable, but long steps add damping. A block gives its `crush_depth`, m; where only some of
        the points are in one, the others give `math.inf`.
        """
        self.law, self._state, self._depth = law, state, depth
        self._time_step, self._implicit = time_step, implicit
        self._ahead = time_step if implicit else 0.0
        self._normal = law.normal(depth, velocity, state)
        if crush_depth is not None:
            travel = np.maximum(-velocity, 0.0) * self._ahead
            self._normal = crushed(self._normal, depth, crush_depth, travel)

    def sprung(self, free: Numeric, mobility: Numeric) -> Numeric:
        """Return the m/s along the normal under the spring alone, which chooses the damper."""
        return free + mobility * self._normal.stiffness * np.maximum(self._normal.compression, 0.0)

    def load_line(self, free: Numeric, mobility: Numeric, rising: Numeric) -> tuple[Numeric, ...]:
        """Return the load, N, before it is `limited`, and the N that each m/s of `free` takes off.

        The sign of `rising` chooses the damper.
        """
        compression, stiffness, *dampings, _ = self._normal
        slope = np.where(rising < 0.0, *dampings)
        at_rest = stiffness * compression
        if self._implicit:
            # Only travel below the surface is damped, so a landing within the step counts in part.
            at_rest = at_rest + slope * (np.minimum(compression, 0.0) * (1.0 / self._time_step))
            slope = slope + self._time_step * stiffness
        share = 1.0 / (1.0 + slope * mobility)
        return (at_rest - slope * free) * share, slope * share

    def limited(self, load: Numeric) -> Numeric:
        """Return as much of `load`, N, as the ground can give."""
        load = np.minimum(np.maximum(load, 0.0), self._normal.limit)
        return load if self._implicit else np.where(self._normal.compression > 0.0, load, 0.0)

    def load(self, free: Numeric, mobility: Numeric, rising: Numeric) -> Numeric:
        """Return the N along the normal; see `load_line`."""
        return self.limited(self.load_line(free, mobility, rising)[0])

    def tangential(self, load: Numeric, slip: Array) -> Tangential:
        """Return what resists `slip`, m/s. The damping includes the spring's growth in the step."""
        damping, limit, stiffness, stretch = self.law.tangential(load, length(slip), self._state)
        return Tangential(damping + self._ahead * stiffness, limit, stiffness, stretch)

    def friction(self, load: Numeric, slip: Array, free: Array, mobility: Numeric) -> Array:
        """Return the (2, ...) N on a point that is equally mobile along both tangents."""
        damping, limit, stiffness, stretch = self.tangential(load, slip)
        pull: Array = free[:2] * damping + stretch * stiffness
        return pull * -np.minimum(1.0 / (1.0 + damping * mobility), limit / length(pull))

    def next_state(self, velocity: Array, load: Numeric) -> Array:
        """Return the law's state after a step at that (3, ...) m/s under `load`, N."""
        depth = self._depth - velocity[2] * self._ahead
        return self.law.next_state(self._state, depth, velocity, load, self._time_step)

"""The contact laws, kept from chattering under explicit steps.

Near sticking, friction is a damper of thousands of N s/m on a foot of a few hundred grams, and so
is a soil's dashpot. Evaluated at the present velocity, it reverses that velocity at every step.

Here the law is evaluated at the velocity that its own change would leave the point with:

    v* = v + (v - v_before) / 2 + mobility * time_step * (F(v*) - F_before)

The second term undoes the half step by which the integrator's velocities lag. Both added terms
vanish in steady motion, so sinkage, creep and sliding are exactly the law's, and otherwise they
shrink with the step. The scheme is stable while the point's true mobility, the inverse of its
apparent mass, is under twice the assumed one.

Vectors are (3, points) in the surface's frame: two tangents, then the normal.
"""

import dataclasses

import numpy as np

from soft_locomotion.ground.laws import MixedLaw
from soft_locomotion.util.arrays import Array, Numeric

# Rows of what a point remembers from one step to the next.
VELOCITY, FORCE, STRETCH = slice(0, 3), slice(3, 6), slice(6, 8)
MEMORY_ROWS = 8

_LEAST_SLIP = 1e-9  # m/s


def stiffness_cap(mobility: Numeric, time_step: float) -> Numeric:
    """Return the stiffest spring, N/m, that steps of this length bear, with a margin of two."""
    return 0.5 / (mobility * time_step**2)


class SteadyLaw:
    """Forces on points that each have a law of their own."""

    def __init__(self, law: MixedLaw, mobility: Numeric, time_step: float) -> None:
        """Take the points' law, and a bound on their acceleration per unit of force, 1/kg."""
        cap = stiffness_cap(mobility, time_step)
        self._soft = dataclasses.replace(
            law.soft, k_min=np.minimum(law.soft.k_min, cap), k_max=np.minimum(law.soft.k_max, cap)
        )
        self._soil = law.soil.capped(cap)
        self._is_soil = np.asarray(law.is_soil) > 0.5
        self._any_soil, self._all_soil = bool(self._is_soil.any()), bool(self._is_soil.all())
        self._time_step = time_step
        self._give = mobility * time_step  # m/s that 1 N adds in a step

    def force(self, depth: Array, velocity: Array, memory: Array) -> Array:
        """Return (3, points) N for the coming step, and update `memory`.

        Args:
            depth: (points,) m below the undisturbed surface.
            velocity: (3, points) m/s.
            memory: (MEMORY_ROWS, points); at first the velocity, and zeros.
        """
        present = 1.5 * velocity - 0.5 * memory[VELOCITY]
        unforced = present - self._give * memory[FORCE]
        if self._all_soil:
            force = self._soil_force(depth, velocity, unforced, memory[STRETCH])
        else:
            force = self._soft_force(depth, present, unforced)
            if self._any_soil:
                of_soil = self._soil_force(depth, velocity, unforced, memory[STRETCH])
                force = np.where(self._is_soil, of_soil, force)
        memory[VELOCITY], memory[FORCE] = velocity, force
        return force

    def _soft_force(self, depth: Array, present: Array, unforced: Array) -> Array:
        law, give, force = self._soft, self._give, np.empty_like(unforced)
        sprung = unforced[2] + give * law.stiffness(depth) * depth
        force[2] = load = law.normal_force(depth, sprung / (1.0 + give * law.damping(sprung)))
        # Friction is the damper that equals the law at the present speed of slip.
        speed = np.maximum(_length(present), _LEAST_SLIP)
        drag = load * law.friction_coefficient(speed) / speed
        peak = law.mu_s * load / np.maximum(_length(unforced), _LEAST_SLIP)
        force[:2] = unforced[:2] * -np.minimum(drag / (1.0 + give * drag), peak)
        return force

    def _soil_force(self, depth: Array, velocity: Array, unforced: Array, stretch: Array) -> Array:
        law, give, force = self._soil, self._give, np.empty_like(unforced)
        rising = (unforced[2] + give * law.k_normal * depth) / (1.0 + give * law.damping(depth))
        force[2] = load = law.normal_force(depth, rising)
        stretch[...] = law.drag_anchor(stretch + velocity[:2] * self._time_step, load)
        slip = (unforced[:2] - give * law.k_tangent * stretch) / (1.0 + give * law.b_tangent)
        force[:2] = law.tangential_force(stretch, slip, load)
        return force


def _length(vector: Array) -> Array:
    """Return that of the part along the surface."""
    length: Array = np.sqrt(vector[0] * vector[0] + vector[1] * vector[1])
    return length

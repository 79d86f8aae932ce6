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

import numpy as np

from soft_locomotion.ground.laws import MAX_STATE_SIZE, ContactLaw
from soft_locomotion.ground.step import Step
from soft_locomotion.util.arrays import Array, Numeric

# Rows of what a point remembers from one step to the next.
MEMORY_ROWS = 6 + MAX_STATE_SIZE
VELOCITY, FORCE, STATE = slice(0, 3), slice(3, 6), slice(6, MEMORY_ROWS)


def stiffness_cap(mobility: Numeric, time_step: float) -> Numeric:
    """Return the stiffest spring, N/m, that is stable at this time step, with a margin of two.

    For a Go1 it is 2e6 N/m. On stiffer ground, a foot under 150 N sinks up to 0.075 mm too far, and
    the force peak of a touchdown is lower and longer than it should be.
    """
    return 0.5 / (mobility * time_step**2)


class SteadyLaw:
    """Forces on points that each have a law of their own."""

    def __init__(self, law: ContactLaw, mobility: Numeric, time_step: float) -> None:
        """Take the points' law, and a bound on their acceleration per unit of force, 1/kg."""
        self._law, self._time_step = law.capped(stiffness_cap(mobility, time_step)), time_step
        self._mobility = mobility * time_step  # m/s that 1 N adds in a step

    def force(
        self, depth: Array, velocity: Array, memory: Array, crush_depth: Array | None = None
    ) -> Array:
        """Return (3, points) N for the coming step, and update `memory`.

        Args:
            depth: (points,) m below the undisturbed surface.
            velocity: (3, points) m/s.
            memory: (MEMORY_ROWS, points); at first the velocity, and zeros.
            crush_depth: (points,) m, as `Step` takes it.
        """
        mobility, state = self._mobility, memory[STATE][: self._law.STATE_SIZE]
        present = 1.5 * velocity - 0.5 * memory[VELOCITY]
        free, force = present - mobility * memory[FORCE], np.empty_like(present)
        step = Step(self._law, state, depth, present[2], self._time_step, False, crush_depth)
        force[2] = load = step.load(free[2], mobility, step.sprung(free[2], mobility))
        state[:] = step.next_state(velocity, load)  # by the step that the engine has just taken
        force[:2] = step.friction(load, present, free, mobility)
        memory[VELOCITY], memory[FORCE] = velocity, force
        return force

"""The lattice's equations, for one spring and for one mass.

They are NumPy arithmetic on `Lanes`, and so compile into SIMD instructions. Vectors are (3,).
"""

from typing import NamedTuple

import numpy as np

from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.step import Step
from soft_locomotion.lattice.model import Floor
from soft_locomotion.util.arrays import Array, Numeric

_TINY = 1e-18


class Mass(NamedTuple):
    """A mass in a step, before the ground has acted on it."""

    height: Numeric  # m above the ground
    before: Array  # m/s during the last step
    free: Array  # m/s that the other forces alone would give
    mobility: Numeric  # m/s that one newton adds in a step
    state: Array  # what the ground remembers of it


def tension_per_length(
    span: Array, parting: Array, rest: Numeric, k: Numeric, dashpot: Numeric
) -> Numeric:
    """Return a spring's N/m, given its second end's position and velocity relative to the first."""
    squared = sum(span * span, _TINY)
    scaled: Numeric = k * (squared - rest * np.sqrt(squared)) + dashpot * (span @ parting)
    return scaled / squared


def on_floor(floor: Floor, mass: Mass, step: Numeric) -> tuple[Array, Array]:
    """Return a mass's velocity, m/s, and the ground's state, after a step of that many s.

    The reaction is the change of the floor's energy over the change of depth, from the last step to
    the next. So a bounce neither gains nor loses, although it lasts only three steps.
    """
    height, before, free, mobility, state = mass
    last, unhindered = before[2] * step - height, -height - free[2] * step
    ratio, total = 0.5 * floor.stiffness * mobility * step, last + unhindered
    staying = (unhindered - ratio * last) / (1.0 + ratio)
    gap = unhindered - last
    leaving = 0.5 * (total - np.sqrt(gap * gap + 4.0 * ratio * last * last))
    root = np.sqrt(np.maximum(total * total - 4.0 * (1.0 + ratio) * last * unhindered, 0.0))
    entering = np.where(unhindered > 0.0, (total + root) / (2.0 + 2.0 * ratio), unhindered)
    depth = np.where(last > 0.0, np.where(staying > 0.0, staying, leaving), entering)
    lift = np.maximum(unhindered - depth, 0.0) / step

    friction = np.where(before[:2] @ before[:2] > _TINY, floor.mu_k, floor.mu_s)
    speed = np.sqrt(free[:2] @ free[:2] + _TINY)
    kept = np.where(speed > friction * lift, 1.0 - floor.mu_k * lift / speed, 0.0)
    return np.array([*(free[:2] * kept), free[2] + lift]), state


def on_law(law: ContactLaw, mass: Mass, step: Numeric) -> tuple[Array, Array]:
    """Like `on_floor`, for a contact law."""
    height, before, free, mobility, state = mass
    contact = Step(law, state, -height, before[2], step)
    load = contact.load(free[2], mobility, rising=free[2])
    velocity = free + np.array([*contact.friction(load, before, free, mobility), load]) * mobility
    return velocity, contact.next_state(velocity, load)

"""The lattice's equations, for one spring and for one mass.

They are NumPy arithmetic on `Lanes`, and so compile into SIMD instructions. Vectors are (3,).
"""

import numpy as np

from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.lattice.model import Floor
from soft_locomotion.util.arrays import Array, Numeric

_TINY = 1e-18


def tension_per_length(
    span: Array, parting: Array, rest: Numeric, k: Numeric, dashpot: Numeric
) -> Numeric:
    """Return a spring's N/m, given its second end's position and velocity relative to the first."""
    squared = sum(span * span, _TINY)
    return (k * (squared - rest * np.sqrt(squared)) + dashpot * (span @ parting)) / squared


def on_floor(
    floor: Floor, height: Numeric, before: Array, free: Array, mobility: Numeric, step: Numeric
) -> Array:
    """Return a mass's velocity after a step.

    The reaction is the change of the floor's energy over the change of depth, from the last step to
    the next. So a bounce neither gains nor loses, although it lasts only three steps.

    Args:
        floor: the ground.
        height: m above it.
        before: m/s during the last step.
        free: m/s that the other forces alone would give.
        mobility: m/s that one newton adds in a step.
        step: s.
    """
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
    return np.array([*(free[:2] * kept), free[2] + lift])


def on_soft_ground(
    law: SoftLaw, height: Numeric, before: Array, free: Array, mobility: Numeric, step: Numeric
) -> Array:
    """Like `on_floor`. The law is taken at the end of the step, so any stiffness is stable."""
    load = _load(law.stiffness(-height), law.damping(free[2]), -height, free[2], mobility, step)
    speed = np.maximum(np.sqrt(before[:2] @ before[:2]), 0.01 * law.v_coulomb)
    drag = load * law.friction_coefficient(speed) / speed
    # A damper alone would hold a mass that has just come to rest against any force.
    most = law.mu_s * load * mobility / np.sqrt(free[:2] @ free[:2] + _TINY)
    kept = np.maximum(1.0 / (1.0 + drag * mobility), 1.0 - most)
    return np.array([*(free[:2] * kept), free[2] + load * mobility])


def on_soil(
    law: SoilLaw, height: Numeric, stretch: Array, free: Array, mobility: Numeric, step: Numeric
) -> tuple[Array, Array]:
    """Likewise, with the (2,) m from the soil's anchor before the step and after it."""
    load = _load(law.k_normal, law.damping(-height), -height, free[2], mobility, step)
    load = np.minimum(load, law.max_normal)
    share = 1.0 / (1.0 + (law.b_tangent + step * law.k_tangent) * mobility)
    force = law.tangential_force((stretch + free[:2] * step) * share, free[:2] * share, load)
    velocity = free + np.array([*force, load]) * mobility
    return velocity, law.drag_anchor(stretch + velocity[:2] * step, load)


def _load(
    k: Numeric, damping: Numeric, depth: Numeric, rising: Numeric, mobility: Numeric, step: Numeric
) -> Numeric:
    """Return the N of a spring and a damper that act below the surface only."""
    slope = damping + step * k
    at_rest = k * depth + damping * np.minimum(depth, 0.0) / step
    return np.maximum((at_rest - slope * rising) / (1.0 + slope * mobility), 0.0)

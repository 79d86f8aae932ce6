"""The soil contact law of Alarazah et al. (J. Advanced Research Design, 2025), Eq. 2 and 3.

Like the soft law, it is plain NumPy arithmetic that also compiles into the native engine.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.util.arrays import Array, Numeric

# The paper gives no m. Depths are under a millimetre, so near 1 the dashpot would vanish and a
# foot would bounce for ever; at 0 the force would jump at touchdown.
EXPONENT = 0.2
FRICTION = 0.5
# Single precision resolves the 3 micrometres that a standing Go1 sinks at this stiffness.
MAX_STIFFNESS = 1e7  # N/m

# The columns of the paper's Table 1 stand in these ratios in every row.
_NORMAL_STIFFNESS_PER_MODULUS = 0.11367994  # m
_TANGENT_STIFFNESS_PER_MODULUS = 0.08681014  # m
_DAMPING_PER_ROOT_STIFFNESS = 3.0  # sqrt(kg)
_TINY = 1e-24


@dataclass(frozen=True)
class SoilLaw:
    """The law's parameters, each one number or one per robot."""

    k_normal: Numeric  # N/m
    b_normal: Numeric  # N s/m at a depth of 1 m
    k_tangent: Numeric  # N/m
    b_tangent: Numeric  # N s/m
    exponent: Numeric = EXPONENT
    friction: Numeric = FRICTION
    max_normal: Numeric = math.inf  # N
    max_tangent: Numeric = math.inf  # N

    @classmethod
    def of_modulus(cls, young_modulus: Numeric) -> "SoilLaw":
        """Return the soil that Table 1 would list for that modulus, Pa."""
        k_normal = _NORMAL_STIFFNESS_PER_MODULUS * young_modulus
        k_tangent = _TANGENT_STIFFNESS_PER_MODULUS * young_modulus
        b_normal, b_tangent = (_DAMPING_PER_ROOT_STIFFNESS * k**0.5 for k in (k_normal, k_tangent))
        return cls(k_normal, b_normal, k_tangent, b_tangent)

    def capped(self, stiffness: float = MAX_STIFFNESS) -> "SoilLaw":
        """Return this soil with no spring over `stiffness`, N/m, and its damping ratios kept."""
        normal = np.minimum(stiffness / self.k_normal, 1.0)
        tangent = np.minimum(stiffness / self.k_tangent, 1.0)
        return dataclasses.replace(
            self,
            k_normal=self.k_normal * normal,
            b_normal=self.b_normal * np.sqrt(normal),
            k_tangent=self.k_tangent * tangent,
            b_tangent=self.b_tangent * np.sqrt(tangent),
        )

    def damping(self, depth: Numeric) -> Numeric:
        """Eq. 3: N s/m along the normal at `depth`, m below the surface."""
        return self.b_normal * np.power(np.maximum(depth, _TINY), self.exponent)

    def normal_force(self, depth: Numeric, normal_velocity: Numeric) -> Numeric:
        """Eq. 3 and its saturation: N, at a velocity in m/s that is positive upward."""
        force = self.k_normal * depth - self.damping(depth) * normal_velocity
        return np.where(depth > 0.0, np.minimum(np.maximum(force, 0.0), self.max_normal), 0.0)

    def grip(self, load: Numeric) -> Numeric:
        """Return the largest tangential force, N, under a normal force of `load`."""
        return np.minimum(self.friction * load, self.max_tangent)

    def tangential_force(self, stretch: Array, slip: Array, load: Numeric) -> Array:
        """Eq. 2 and its limits: (k, ...) N, from the offset from the anchor, m, and the slip, m/s.

        Vectors have their components along the first axis.
        """
        return _shortened(-stretch * self.k_tangent - slip * self.b_tangent, self.grip(load))

    def drag_anchor(self, stretch: Array, load: Numeric) -> Array:
        """Return the (k, ...) offset, m, once the anchor has followed a point that slips.

        Without load the anchor is under the point, so it starts from every touchdown.
        """
        return _shortened(stretch, self.grip(load) / self.k_tangent)


def _shortened(vector: Array, length: Numeric) -> Array:
    size = np.sqrt((vector * vector).sum(axis=0) + _TINY)
    shortened: Array = vector * np.minimum(length / size, 1.0)
    return shortened

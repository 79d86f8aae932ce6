"""The soil contact law of Alarazah et al. (J. Advanced Research Design, 2025), Eq. 2 and 3."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.laws import ContactLaw, Normal, Tangential
from soft_locomotion.ground.step import length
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
class SoilLaw(ContactLaw):
    """Linear springs that saturate. The state is the offset, m, from the tangential anchor."""

    k_normal: Numeric  # N/m
    b_normal: Numeric  # N s/m at a depth of 1 m
    k_tangent: Numeric  # N/m
    b_tangent: Numeric  # N s/m
    exponent: Numeric = EXPONENT
    friction: Numeric = FRICTION
    max_normal: Numeric = math.inf  # N
    max_tangent: Numeric = math.inf  # N

    STIFFNESSES, DAMPINGS = ("k_normal", "k_tangent"), ("b_normal", "b_tangent")
    FRICTIONS, STATE_SIZE = ("friction",), 2

    @classmethod
    def of_modulus(cls, young_modulus: Numeric) -> "SoilLaw":
        """Return the soil that Table 1 would list for that modulus, Pa."""
        k_normal = _NORMAL_STIFFNESS_PER_MODULUS * young_modulus
        k_tangent = _TANGENT_STIFFNESS_PER_MODULUS * young_modulus
        b_normal, b_tangent = (_DAMPING_PER_ROOT_STIFFNESS * k**0.5 for k in (k_normal, k_tangent))
        return cls(k_normal, b_normal, k_tangent, b_tangent)

    def capped(self, stiffness: Numeric = MAX_STIFFNESS) -> "SoilLaw":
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

    def normal(self, depth: Numeric, velocity: Numeric, state: Array) -> Normal:
        """Eq. 3 and its saturation."""
        damping = self.b_normal * np.power(np.maximum(depth, _TINY), self.exponent)
        return Normal(depth, self.k_normal, damping, damping, self.max_normal)

    def tangential(self, load: Numeric, slip_speed: Numeric, state: Array) -> Tangential:
        """Eq. 2 and its limits."""
        return Tangential(self.b_tangent, self._grip(load), self.k_tangent, state)

    def next_state(
        self, state: Array, depth: Numeric, velocity: Array, load: Numeric, time_step: Numeric
    ) -> Array:
        """The anchor follows a point that slips. Without load it stays under the point."""
        stretch: Array = state + velocity[:2] * time_step
        return stretch * np.minimum(self._grip(load) / (self.k_tangent * length(stretch)), 1.0)

    def _grip(self, load: Numeric) -> Numeric:
        return np.minimum(self.friction * load, self.max_tangent)

"""The soft contact law of Lee et al. (ICRA 2025 workshop), Eq. 1 to 5.

It is plain NumPy arithmetic, so the same lines serve arrays and compile into the native engine.
"""

import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.util.arrays import Array, Numeric

_STIFFENING_EXPONENT = 1.2
_STRIBECK_PEAK_SCALE = math.sqrt(2.0 * math.e)


@dataclass(frozen=True)
class SoftLaw:
    """The law's parameters, each one number or one per robot."""

    k_min: Numeric  # N/m
    k_max: Numeric  # N/m
    l_t: Numeric  # m
    c_down: Numeric  # N s/m
    c_up: Numeric  # N s/m
    mu_k: Numeric
    mu_s: Numeric
    v_coulomb: Numeric  # m/s
    v_stribeck: Numeric  # m/s

    @classmethod
    def rigid(cls, friction: Numeric) -> "SoftLaw":
        """Return the limit that stands for rigid ground: a standing Go1 sinks 0.03 mm."""
        return cls(1e6, 1e6, 1.0, 4000.0, 4000.0, friction, friction, 0.002, 0.1)

    def stiffness(self, depth: Numeric) -> Numeric:
        """Eq. 2: N/m at `depth`, m below the undisturbed surface."""
        progress = np.minimum(np.maximum(depth, 0.0) / self.l_t, 1.0)
        return self.k_min + (self.k_max - self.k_min) * np.power(progress, _STIFFENING_EXPONENT)

    def damping(self, normal_velocity: Numeric) -> Numeric:
        """Eq. 3: N s/m at `normal_velocity`, m/s, positive away from the ground."""
        return np.where(normal_velocity < 0.0, self.c_down, self.c_up)

    def normal_force(self, depth: Numeric, normal_velocity: Numeric) -> Numeric:
        """Eq. 1: N along the normal. It never pulls, and is zero above the surface."""
        force = self.stiffness(depth) * depth - self.damping(normal_velocity) * normal_velocity
        return np.where(depth > 0.0, np.maximum(force, 0.0), 0.0)

    def friction_coefficient(self, slip_speed: Numeric) -> Numeric:
        """Eq. 4: friction per unit of normal force at `slip_speed`, m/s."""
        ratio = slip_speed * (1.0 / self.v_stribeck)
        hump = _STRIBECK_PEAK_SCALE * ratio * np.exp(-ratio * ratio)
        coulomb = np.tanh(slip_speed * (1.0 / self.v_coulomb))
        return self.mu_k * coulomb + (self.mu_s - self.mu_k) * hump

    def force(self, depth: Numeric, velocity: Array, normal: Array) -> Array:
        """Eq. 1 and 5: (..., 3) N on a point, in the frame of `velocity` and the unit `normal`."""
        normal_velocity = np.sum(velocity * normal, axis=-1)
        slip = velocity - normal_velocity[..., None] * normal
        slip_speed = np.maximum(np.linalg.norm(slip, axis=-1), 1e-12)
        load = self.normal_force(depth, normal_velocity)
        drag = load * self.friction_coefficient(slip_speed) / slip_speed
        force: Array = load[..., None] * normal - drag[..., None] * slip
        return force

"""The soft contact law of Lee et al. (ICRA 2025 workshop), Eq. 1 to 5, and its rigid limit."""

import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.laws import ContactLaw, Normal, Tangential
from soft_locomotion.util.arrays import Array, Numeric

_STIFFENING_EXPONENT = 1.2
_STRIBECK_PEAK_SCALE = math.sqrt(2.0 * math.e)


def stiffening(depth: Numeric, l_t: Numeric) -> Numeric:
    """Return the share of the way from k_min to k_max that the law has gone at `depth`, m."""
    return np.power(np.minimum(np.maximum(depth, 0.0) / l_t, 1.0), _STIFFENING_EXPONENT)


@dataclass(frozen=True)
class SoftLaw(ContactLaw):
    """A spring that stiffens with depth, a damper, and friction that depends on the slip speed."""

    k_min: Numeric  # N/m
    k_max: Numeric  # N/m
    l_t: Numeric  # m
    c_down: Numeric  # N s/m
    c_up: Numeric  # N s/m
    mu_k: Numeric
    mu_s: Numeric
    v_coulomb: Numeric  # m/s
    v_stribeck: Numeric  # m/s

    STIFFNESSES, DAMPINGS, FRICTIONS = ("k_min", "k_max"), ("c_down", "c_up"), ("mu_k", "mu_s")

    def stiffness(self, depth: Numeric) -> Numeric:
        """Eq. 2: N/m at `depth`, m below the undisturbed surface."""
        return self.k_min + (self.k_max - self.k_min) * stiffening(depth, self.l_t)

    def normal(self, depth: Numeric, velocity: Numeric, state: Array) -> Normal:
        """Eq. 1 and 3."""
        return Normal(depth, self.stiffness(depth), self.c_down, self.c_up)

    def friction_coefficient(self, slip_speed: Numeric) -> Numeric:
        """Eq. 4."""
        ratio = slip_speed * (1.0 / self.v_stribeck)
        hump = _STRIBECK_PEAK_SCALE * ratio * np.exp(-ratio * ratio)
        coulomb = np.tanh(slip_speed * (1.0 / self.v_coulomb))
        return self.mu_k * coulomb + (self.mu_s - self.mu_k) * hump

    def tangential(self, load: Numeric, slip_speed: Numeric, state: Array) -> Tangential:
        """Eq. 5. Near rest it is linear, and single precision would not resolve a lower speed."""
        speed = np.maximum(slip_speed, 0.01 * self.v_coulomb)
        return Tangential(self.friction_coefficient(speed) * (load / speed), self.mu_s * load)


class RigidLaw(SoftLaw):
    """Ground that does not yield. Where a backend needs a spring, a standing Go1 sinks 0.03 mm."""

    kind, is_rigid = SoftLaw, True

    def __init__(self, friction: Numeric) -> None:
        super().__init__(1e6, 1e6, 1.0, 4000.0, 4000.0, friction, friction, 0.002, 0.1)

    def with_friction(self, friction: float) -> "RigidLaw":
        """Return rigid ground with that friction."""
        return RigidLaw(friction)

"""Loose ground: the law of Choi et al. (Science Robotics, 2023), with a footprint and ploughing.

Choi's law follows Aguilar and Goldman (Nature Physics, 2016). A cone of jammed grains grows under
a sinking disc, until no flat area A is left. With I the integral of A over the depth z:

    F = sigma_flat I + sigma_cone (pi R^2 z - I) / cos(angle) + c_drag m' z'^2 + m z''

The added mass m is proportional to I, and m' is its growth per metre. This force acts only while
the point goes deeper than it has been. A smaller load is borne by the floor of the footprint.

The footprint and the ploughing are not Choi's. Ploughing is the stress on an upright face in the
resistive force theory of Li, Zhang and Goldman (Science, 2013), plus the momentum of swept grains.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.laws import CREEP_SPEED, ContactLaw, Normal, Tangential
from soft_locomotion.ground.step import length
from soft_locomotion.util.arrays import Array, Numeric

# Choi's constants, which were measured on poppy seeds.
BULK_DENSITY = 570.0  # kg/m3: grains of 1000 kg/m3 that fill 57% of the volume
C_DRAG = 17.2
_C_MASS = 2.7
_RECRUITMENT = 2.0  # how fast the cone gains grains
_CONE_ANGLE = math.radians(60.0)

FRICTION = 0.53  # tan(28 degrees), of Wong's dry sand
# The stress on an upright face that moves sideways, over that on a level face that sinks.
_PLOUGH_RATIO = 0.37
_RELAXATION = 0.005  # s; the floor's damping over its stiffness, enough to stop a bounce

# Rows of the state.
_FLOOR, _OFFSET, _DEPTH, _SINKING, _INERTIAL = 0, slice(1, 3), 3, 4, 5


@dataclass(frozen=True)
class GranularLaw(ContactLaw):
    """Ground that yields and does not spring back.

    A point remembers the depth of its footprint and its offset from the footprint's centre, m. From
    the last step it keeps its depth, its sinking speed and the inertial force.
    """

    sigma_flat: Numeric  # N/m3, the pressure per depth under the flat area
    sigma_cone: Numeric  # N/m3, likewise on the cone
    friction: Numeric = FRICTION
    bulk_density: Numeric = BULK_DENSITY  # kg/m3
    c_drag: Numeric = C_DRAG
    # These two are not in a ground file.
    radius: Numeric = 0.02  # m, of what touches: a Go1's foot, until `for_radius` says otherwise
    k_floor: Numeric = 3e5  # N/m; a standing Go1's footprint springs back by 0.1 mm

    STIFFNESSES, DAMPINGS = ("sigma_cone", "sigma_flat"), ("bulk_density",)
    FRICTIONS, STATE_SIZE = ("friction",), 6

    def bearing_force(self, depth: Numeric) -> Numeric:
        """Return the N at which the ground yields to a slow point, `depth` m below the surface."""
        flat = self._flat_volume(depth)
        cone = self._area * np.maximum(depth, 0.0) - flat
        return self.sigma_flat * flat + self._deep_resistance * cone

    def added_mass(self, depth: Numeric) -> Numeric:
        """Return the kg of grains that move with a point that has sunk `depth` m."""
        return _C_MASS * _RECRUITMENT * self.bulk_density * self._flat_volume(depth)

    def normal(self, depth: Numeric, velocity: Numeric, state: Array) -> Normal:
        """A stiff floor that gives way. The inertial terms only move its limit, so never push."""
        limit = np.maximum(self.bearing_force(depth) + state[_INERTIAL], 0.0)
        damping = self.k_floor * _RELAXATION
        return Normal(depth - state[_FLOOR], self.k_floor, damping, damping, limit)

    def tangential(self, load: Numeric, slip_speed: Numeric, state: Array) -> Tangential:
        """Coulomb friction on the static load, and ploughing, which needs no load."""
        depth = state[_DEPTH]
        buried = np.minimum(depth, 2.0 * self.radius)
        above = depth - buried
        # The sphere is a rectangle with the area of its outline. It carries a limb half as wide,
        # such as a shin, which has no contact of its own while its end is deeper.
        face, limb = 0.5 * math.pi * self.radius * buried, self.radius * above
        moment = face * (above + 0.5 * buried) + limb * (0.5 * above)  # m3: area times mean depth
        ploughing = _PLOUGH_RATIO * self._deep_resistance * moment
        ploughing = ploughing + (face + limb) * self.bulk_density * slip_speed * slip_speed
        force = self.friction * np.minimum(load, self.bearing_force(depth)) + ploughing
        return Tangential(force / np.maximum(slip_speed, CREEP_SPEED), force)

    def next_state(
        self, state: Array, depth: Numeric, velocity: Array, load: Numeric, time_step: Numeric
    ) -> Array:
        """Deepen the footprint, or fill it, and work out the inertial force of the next step."""
        depth, sinking = np.maximum(depth, 0.0), -velocity[2]
        # A point that goes more than its radius sideways takes the footprint along, whose floor
        # then rises at 45 degrees. It rises only up to the point: lifting that would add energy.
        offset: Array = state[_OFFSET] + velocity[:2] * time_step
        distance = length(offset)
        beyond = np.maximum(distance - self.radius, 0.0)
        filled = np.minimum(state[_FLOOR], np.maximum(state[_FLOOR] - beyond, depth))
        filled = np.where(depth > 0.0, filled, 0.0)
        # For the same reason, the floor's spring holds no more than a load has pressed into it.
        softness = 1.0 / self.k_floor
        pressed = np.maximum(state[_DEPTH] - state[_FLOOR], load * softness)
        elastic = np.minimum(pressed, self.bearing_force(depth) * softness)
        floor = np.maximum(filled, depth - elastic)
        offset = offset * np.where(floor > filled, 0.0, 1.0 - beyond / distance)
        # The cone forms within a step or two of a fast foot. So its growth over the whole step is
        # used, and the drag's impulse does not depend on where the steps happen to fall.
        mass = self.added_mass(floor)
        impulse = self.c_drag * (mass - self.added_mass(filled)) * sinking
        impulse = impulse + mass * (sinking - state[_SINKING])
        inertial = np.where(floor > filled, impulse * (1.0 / time_step), 0.0)
        return np.array([floor, *offset, depth, sinking, inertial])

    def for_radius(self, radius: Numeric) -> "GranularLaw":
        """Sand resists by area, so a shin feels less of it than a foot, and a belly more."""
        return dataclasses.replace(self, radius=radius)

    def nominal(self) -> tuple[Numeric, ...]:
        """Return the N/m under the full cone, the N s/m of a touch at 1 m/s, and the friction."""
        drag = self.c_drag * _C_MASS * _RECRUITMENT * self.bulk_density * self._area
        return self._deep_resistance * self._area, drag, self.friction

    def capped(self, stiffness: Numeric = math.inf) -> "GranularLaw":
        """Only the footprint's floor is a spring."""
        return dataclasses.replace(self, k_floor=np.minimum(self.k_floor, stiffness))

    @property
    def _area(self) -> Numeric:
        return math.pi * self.radius * self.radius

    @property
    def _deep_resistance(self) -> Numeric:
        """The pressure per depth, N/m3, once the cone is full."""
        return self.sigma_cone * (1.0 / math.cos(_CONE_ANGLE))

    def _flat_volume(self, depth: Numeric) -> Numeric:
        """Return I, m3. It is written so that single precision holds at small depths too."""
        full_depth = self.radius * (math.tan(_CONE_ANGLE) / _RECRUITMENT)
        within = np.minimum(np.maximum(depth, 0.0), full_depth)
        share = within * (1.0 / full_depth)
        return self._area * within * (1.0 - share + share * share * (1.0 / 3.0))

"""A contact whose ground is soft for some robots of a block and soil for the others."""

from typing import Any

import numpy as np

from soft_locomotion.ground.laws import MixedLaw
from soft_locomotion.sim.native.contact import Contact, TouchPoint, damper_impulse
from soft_locomotion.sim.native.dynamics import VelocityChange
from soft_locomotion.util.arrays import Array, Numeric

_TINY = 1e-18


def surface_frame(normal: Array) -> Array:
    """Return the (3, 3) rotation from the ground's frame to that of a surface with this normal."""
    x, y, z = normal
    scale = 1.0 / np.sqrt(x * x + z * z)
    return np.array(
        [[z * scale, 0.0, -x * scale], [-x * y * scale, 1.0 / scale, -y * z * scale], [x, y, z]]
    )


class MixedContact(Contact):
    """Works out both laws' terms, and keeps in each lane those of its own."""

    def __init__(
        self, point: TouchPoint, law: MixedLaw, change: VelocityChange, stretch: Array, **state: Any
    ) -> None:
        """`stretch` is (2,) m from the soil's anchor; for the rest see `Contact`."""
        self._soil, self._is_soil, self._stretch = law.soil, law.is_soil > 0.5, stretch
        self._soil_damping = law.soil.damping(state["depth"])
        super().__init__(point, law.soft, change, **state)

    def next_stretch(self, impulse: Array) -> Array:
        """Return `stretch` at the end of the step, once every contact has been solved."""
        step = self._time_step
        moved = self._stretch + self.velocity()[:2] * step
        return self._soil.drag_anchor(moved, self._either(impulse[2] / step, 0.0))

    def _either(self, of_soil: Numeric, of_soft: Numeric) -> Numeric:
        return np.where(self._is_soil, of_soil, of_soft)

    def _stiffness_at(self, depth: Numeric) -> Numeric:
        return self._either(self._soil.k_normal, super()._stiffness_at(depth))

    def _damping(self, normal_velocity: Numeric) -> Numeric:
        return self._either(self._soil_damping, super()._damping(normal_velocity))

    def _bounded(self, normal_impulse: Numeric) -> Numeric:
        pushing = super()._bounded(normal_impulse)
        return self._either(np.minimum(pushing, self._soil.max_normal * self._time_step), pushing)

    def _grip(self, normal_impulse: Numeric) -> Numeric:
        of_soil = self._soil.grip(normal_impulse / self._time_step) * self._time_step
        return self._either(of_soil, super()._grip(normal_impulse))

    def _friction_impulse(
        self, unloaded: Array, mobility: Array, slip: Array, load: Numeric
    ) -> Array:
        """Over one implicit step the soil's spring is a damper too, about a shifted velocity."""
        soil, step, grip = self._soil, self._time_step, self._grip(load)
        damping = soil.b_tangent + step * soil.k_tangent
        shift = self._stretch * (soil.k_tangent / damping)
        stuck = damper_impulse(step * damping, unloaded + shift, mobility)
        holds = stuck @ stuck < grip * grip
        speed = np.sqrt((slip + shift) @ (slip + shift) + _TINY)
        drag = np.minimum(grip / speed, step * damping)
        sliding = damper_impulse(drag, unloaded + shift, mobility)
        soft = super()._friction_impulse(unloaded, mobility, slip, load)
        return np.array(
            [self._either(np.where(holds, stuck[i], sliding[i]), soft[i]) for i in range(2)]
        )

"""Either contact law, and a mixture of the two for many robots or many touch points."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.util.arrays import Array, Numeric

_SOFT_SIZE = len(dataclasses.fields(SoftLaw))
PARAMETER_COUNT = _SOFT_SIZE + len(dataclasses.fields(SoilLaw)) + 1


@dataclass(frozen=True)
class MixedLaw:
    """Follows `soil` where `is_soil` is 1, and `soft` where it is 0."""

    soft: SoftLaw
    soil: SoilLaw
    is_soil: Numeric

    @classmethod
    def of(cls, law: "ContactLaw") -> "MixedLaw":
        """Return any law in this form; the part that is not followed gets harmless values."""
        if isinstance(law, SoftLaw):
            return cls(law, SoilLaw.of_modulus(1e6), 0.0)
        if isinstance(law, SoilLaw):
            return cls(SoftLaw.rigid(law.friction), law, 1.0)
        return law

    @classmethod
    def from_parameters(cls, parameters: Array) -> "MixedLaw":
        """Undo `parameters`."""
        soft, soil = parameters[:_SOFT_SIZE], parameters[_SOFT_SIZE:-1]
        return cls(SoftLaw(*soft), SoilLaw(*soil), parameters[-1])

    def parameters(self, count: int) -> Array:
        """Return (PARAMETER_COUNT, count): one column for each of `count` robots."""
        table = np.empty((PARAMETER_COUNT, count))
        values = (*vars(self.soft).values(), *vars(self.soil).values(), self.is_soil)
        for row, value in zip(table, values, strict=True):
            row[:] = value
        return table

    def normal_force(self, depth: Numeric, normal_velocity: Numeric) -> Numeric:
        """Return N along the normal, at `depth`, m, and a velocity, m/s, positive upward."""
        soil, soft = (law.normal_force(depth, normal_velocity) for law in (self.soil, self.soft))
        return np.where(self.is_soil > 0.5, soil, soft)

    def force(
        self, depth: Numeric, velocity: Array, normal: Array, stretch: Array, time_step: float
    ) -> tuple[Array, Array]:
        """Return the force on a point, N, and its offset from its anchor after an explicit step.

        Args:
            depth: (...) m below the undisturbed surface.
            velocity: (..., 3) m/s.
            normal: (..., 3) or (3,), of unit length, in the same frame.
            stretch: (..., 3) m from the soil's anchor, as last returned; zero at first.
            time_step: s for which the force will act.
        """
        normal_velocity = np.sum(velocity * normal, axis=-1)
        slip = np.moveaxis(velocity - normal_velocity[..., None] * normal, -1, 0)
        load, offset = self.soil.normal_force(depth, normal_velocity), np.moveaxis(stretch, -1, 0)
        tangential = np.moveaxis(self.soil.tangential_force(offset, slip, load), 0, -1)
        force = np.where(
            np.asarray(self.is_soil)[..., None] > 0.5,
            load[..., None] * normal + tangential,
            self.soft.force(depth, velocity, normal),
        )
        return force, np.moveaxis(self.soil.drag_anchor(offset + slip * time_step, load), 0, -1)


ContactLaw = SoftLaw | SoilLaw | MixedLaw

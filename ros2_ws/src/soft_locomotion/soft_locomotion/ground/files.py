"""Ground files: the presets in `config/grounds` and the user's own."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.resources import find_preset_or_file
from soft_locomotion.settings import NonNegative, Positive, Settings, parse_settings, read_yaml

# The limits keep the engine's single-precision arithmetic finite.
_Stiffness = Annotated[Positive, Field(le=1e10)]
_Damping = Annotated[NonNegative, Field(le=1e8)]
_Friction = Annotated[NonNegative, Field(le=10)]
_Scale = Annotated[Positive, Field(ge=1e-5, le=100)]


class _Ground(Settings):
    description: str | None = None
    origin: Literal["measured", "chosen"] = "chosen"


class RigidGround(_Ground):
    """Ground that does not yield."""

    law: Literal["rigid"] = "rigid"
    friction: _Friction

    def contact_law(self) -> SoftLaw:
        """Return the parameters that stand for this ground."""
        return SoftLaw.rigid(self.friction)


class SoftGround(_Ground):
    """Ground that follows `SoftLaw`, with its names and units."""

    law: Literal["soft"] = "soft"
    k_min: _Stiffness
    k_max: _Stiffness
    l_t: _Scale
    c_down: _Damping
    c_up: _Damping
    mu_k: _Friction
    mu_s: _Friction
    v_coulomb: _Scale = 0.02
    v_stribeck: _Scale = 0.1

    @model_validator(mode="after")
    def _check_order(self) -> "SoftGround":
        if self.k_max < self.k_min:
            raise ValueError(f"k_max ({self.k_max:g}) should be at least k_min ({self.k_min:g})")
        if self.mu_s < self.mu_k:
            raise ValueError(f"mu_s ({self.mu_s:g}) should be at least mu_k ({self.mu_k:g})")
        return self

    def contact_law(self) -> SoftLaw:
        """Return this ground's parameters."""
        return SoftLaw(*(getattr(self, field.name) for field in dataclasses.fields(SoftLaw)))


Ground = RigidGround | SoftGround
_LAWS: dict[str, type[Ground]] = {"soft": SoftGround, "rigid": RigidGround}


def load_ground(name_or_path: str | Path) -> Ground:
    """Return the preset of that name, or the ground in that file."""
    path = find_preset_or_file(name_or_path, "grounds", "ground")
    values = read_yaml(path, "ground")
    values |= {
        key: values[key].lower() for key in ("law", "origin") if isinstance(values.get(key), str)
    }
    law = values.get("law", "soft")
    if not isinstance(law, str) or law not in _LAWS:
        name = law if isinstance(law, str) else type(law).__name__
        raise SoftLocomotionError(f"{path}: unknown law '{name}'; {suggest(name, _LAWS)}")
    return parse_settings(_LAWS[law], values, path)

"""Ground files: the presets in `config/grounds` and the user's own."""

import dataclasses
import math
import typing
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NoReturn

from pydantic import Field, create_model, model_validator

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import find_preset_or_file, preset_names
from soft_locomotion.files.settings import (
    Count,
    NonNegative,
    Number,
    Positive,
    Settings,
    parse_settings,
    read_yaml,
)
from soft_locomotion.ground import granular_law, soil_law
from soft_locomotion.ground.granular_law import GranularLaw
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.mixed_law import parameter_names
from soft_locomotion.ground.shapes import Bumps, HeightField, Patch, build_terrain
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.ground.stacking import MAX_BLOCKS, BlockEntry, solid_patches, stacked
from soft_locomotion.ground.terrain import Terrain

MAX_PATCHES = 1000
MAX_LATTICE_MASSES = 50_000

# The limits keep the engine's single-precision arithmetic finite.
_Stiffness = Annotated[Positive, Field(le=1e10)]
_Damping = Annotated[NonNegative, Field(le=1e8)]
_Friction = Annotated[NonNegative, Field(le=10)]
_Scale = Annotated[Positive, Field(ge=1e-5, le=100)]


class UnknownLawError(SoftLocomotionError):
    """A ground names a law that is not in the package, and that `add_law` has not added."""


class Ground(Settings):
    """A ground file. Each law has a subclass, which adds the law's parameters."""

    description: str | None = None
    origin: Literal["measured", "published", "chosen"] = "chosen"
    height_field: HeightField | None = None
    bumps: Bumps | None = None
    patches: Annotated[tuple[Patch, ...], Field(max_length=MAX_PATCHES)] = ()
    blocks: Annotated[tuple[BlockEntry, ...], Field(max_length=MAX_BLOCKS)] = ()

    law: str
    kind: ClassVar[type[ContactLaw]]

    def contact_law(self) -> ContactLaw:
        """Return its law, with its parameters."""
        return self.kind(**self.model_dump(include=set(parameter_names(self.kind))))

    @property
    def is_uniform(self) -> bool:
        """Whether it is a plane that is the same everywhere."""
        return not (self.height_field or self.bumps or self.patches or self.blocks)

    def terrain(self) -> Terrain | None:
        """Return its shape, its patches and its blocks, or None if it is uniform."""
        if self.is_uniform:
            return None
        fields = [field for field in (self.height_field, self.bumps) if field]
        # On uneven ground a patch follows the relief, which a block cannot.
        solid = [None] * len(self.patches) if fields else solid_patches(self.patches)
        flush = [patch for patch, block in zip(self.patches, solid, strict=True) if not block]
        return stacked(
            build_terrain(fields, flush, list(map(_law_of, flush))),
            self.contact_law(),
            [(block, _law_of(block)) for block in solid if block],
            [(block, _law_of(block)) for block in self.blocks],
        )

    def all_laws(self) -> list[ContactLaw]:
        """Return its own law, and those of its patches and of its blocks as they are stacked."""
        terrain = self.terrain() if self.blocks else None
        blocks = terrain.blocks[-len(self.blocks) :] if terrain else ()
        return [self.contact_law(), *map(_law_of, self.patches), *(each.law for each in blocks)]

    def _require_order(self, lower: str, upper: str) -> None:
        if (high := getattr(self, upper)) < (low := getattr(self, lower)):
            raise ValueError(f"{upper} ({high:g}) should be at least {lower} ({low:g})")


class RigidGround(Ground):
    """Ground that does not yield."""

    law: Literal["rigid"] = "rigid"
    friction: _Friction

    def contact_law(self) -> RigidLaw:
        """Return its law."""
        return RigidLaw(self.friction)


class SoftGround(Ground):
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
        self._require_order("k_min", "k_max")
        self._require_order("mu_k", "mu_s")
        return self

    def contact_law(self) -> SoftLaw:
        """Return this ground's parameters."""
        return SoftLaw(**self.model_dump(include=set(parameter_names(SoftLaw))))


class SoilGround(Ground):
    """Ground that follows `SoilLaw`. The modulus supplies any spring or damper not given."""

    law: Literal["soil"] = "soil"
    young_modulus: Annotated[Number, Field(ge=1e3, le=1e12)] | None = None  # Pa
    k_normal: _Stiffness | None = None
    b_normal: _Damping | None = None
    k_tangent: _Stiffness | None = None
    b_tangent: _Damping | None = None
    exponent: Annotated[NonNegative, Field(le=2)] = soil_law.EXPONENT
    friction: _Friction = soil_law.FRICTION
    max_normal: Positive | None = None
    max_tangent: Positive | None = None

    @model_validator(mode="after")
    def _check_complete(self) -> "SoilGround":
        needed = ("k_normal", "b_normal", "k_tangent", "b_tangent")
        missing = [name for name in needed if getattr(self, name) is None]
        if missing and self.young_modulus is None:
            raise ValueError(f"'{missing[0]}' is missing; give it, or young_modulus in Pa")
        return self

    def contact_law(self) -> SoilLaw:
        """Return this ground's parameters, with stiffness capped at `MAX_STIFFNESS`."""
        implied = SoilLaw.of_modulus(self.young_modulus or math.nan)
        given = self.model_dump(include=set(parameter_names(SoilLaw)), exclude_none=True)
        return dataclasses.replace(implied, **given).capped()


class GranularGround(Ground):
    """Ground that follows `GranularLaw`, with its names and units."""

    law: Literal["granular"] = "granular"
    sigma_flat: _Stiffness
    sigma_cone: _Stiffness
    friction: _Friction = granular_law.FRICTION
    bulk_density: Annotated[Number, Field(ge=1, le=5000)] = granular_law.BULK_DENSITY
    c_drag: Annotated[Positive, Field(le=100)] = granular_law.C_DRAG

    kind = GranularLaw


class LatticeGround(Ground):
    """A mattress of masses and springs, which only the native engine's robots can walk on."""

    law: Literal["lattice"] = "lattice"
    length: Annotated[Number, Field(ge=1.2, le=10)]  # m; the least that a fallen Go1 stays on
    width: Annotated[Number, Field(ge=1.2, le=10)]
    thickness: Annotated[Number, Field(ge=0.03, le=1)]
    spacing: Annotated[Number, Field(ge=0.02, le=0.15)] = 0.05  # m between neighbours in a layer
    layers: Annotated[Count, Field(le=20)] = 3
    density: Annotated[Number, Field(ge=5, le=2000)]  # kg/m3
    firmness: Annotated[Number, Field(ge=100, le=1e8)]  # Pa of even pressure per unit of strain
    viscosity: Annotated[NonNegative, Field(le=1e5)]  # Pa s, likewise per rate of strain
    cover: Annotated[NonNegative, Field(le=1e7)] = 0.0  # N/m added to each spring along the top
    mu_k: _Friction
    mu_s: _Friction

    @property
    def shape(self) -> tuple[int, int, int]:
        """How many masses lie along z, x and y. The lowest layer is fixed to the floor."""
        along_x, along_y = (round(side / self.spacing) + 1 for side in (self.length, self.width))
        return self.layers + 1, along_x, along_y

    @model_validator(mode="after")
    def _check(self) -> "LatticeGround":
        if not self.is_uniform:
            raise ValueError("a lattice takes no height_field, bumps, patches or blocks")
        self._require_order("mu_k", "mu_s")
        if math.prod(self.shape) > MAX_LATTICE_MASSES:
            raise ValueError(
                f"that is {math.prod(self.shape)} masses, and the limit is {MAX_LATTICE_MASSES}; "
                "make it smaller, or its spacing wider"
            )
        return self

    def floor(self) -> RigidLaw:
        """Return what lies under it, which nothing touches."""
        return RigidLaw(self.mu_k)

    def contact_law(self) -> NoReturn:
        """Refuse, so that nothing takes a lattice for a law of one point."""
        raise SoftLocomotionError(
            "this needs a ground with a contact law, and a lattice has none; "
            "to get one, run 'ground press' on the lattice and then 'ground fit'"
        )


_LAWS: dict[str, type[Ground]] = {
    "soft": SoftGround,
    "rigid": RigidGround,
    "soil": SoilGround,
    "granular": GranularGround,
    "lattice": LatticeGround,
}


def add_law(name: str, kind: type[ContactLaw]) -> None:
    """Let ground files say `law: name`, and give the fields of `kind` as their keys.

    To limit a parameter, annotate its field: `Annotated[Numeric, pydantic.Field(gt=0)]`.
    """
    limits = dict.fromkeys(parameter_names(kind), Number)
    limits |= dict.fromkeys(kind.STIFFNESSES, _Stiffness) | dict.fromkeys(kind.DAMPINGS, _Damping)
    limits |= dict.fromkeys(kind.FRICTIONS, _Friction)
    if name in _LAWS or name != name.lower() or limits.keys() & Ground.model_fields:
        raise SoftLocomotionError(
            f"the law '{name}' needs a new name in lower case, and no parameter that is called "
            + ", ".join(Ground.model_fields)
        )
    hints = typing.get_type_hints(kind, include_extras=True)
    keys: dict[str, Any] = {}
    for field in dataclasses.fields(kind):
        annotation = (limits[field.name], *getattr(hints[field.name], "__metadata__", [None]))
        default = ... if field.default is dataclasses.MISSING else field.default
        keys[field.name] = Annotated[annotation], default
    _LAWS[name] = create_model(f"{kind.__name__}Ground", __base__=Ground, **keys)
    _LAWS[name].kind = kind


def load_ground(name_or_path: str | Path) -> Ground:
    """Return the preset of that name, or the ground in that file."""
    path = find_preset_or_file(name_or_path, "grounds", "ground")
    values = read_yaml(path, "ground")
    for key, what, most in (("patches", "patch", MAX_PATCHES), ("blocks", "block", MAX_BLOCKS)):
        if isinstance(parts := values.get(key), list):
            if len(parts) > most:
                raise SoftLocomotionError(
                    f"{path}: '{key}' should have at most {most} entries, not {len(parts)}"
                )
            values[key] = [_with_its_ground(part, what, path) for part in parts]
    ground = parse_ground(values, path)
    if ground.blocks:
        try:
            ground.terrain()
        except SoftLocomotionError as error:
            raise SoftLocomotionError(f"{path}: {error}") from None
    return ground


def parse_ground(values: dict[str, Any], source: str | Path) -> Ground:
    """Validate a ground file's keys and values; an error names `source`."""
    values = values | {
        key: values[key].lower() for key in ("law", "origin") if isinstance(values.get(key), str)
    }
    law = values.get("law", "soft")
    if not isinstance(law, str) or law not in _LAWS:
        name = law if isinstance(law, str) else type(law).__name__
        raise UnknownLawError(f"{source}: unknown law '{name}'; {suggest(name, _LAWS)}")
    return parse_settings(_LAWS[law], values, source)


def _law_of(part: Patch | BlockEntry) -> ContactLaw:
    return parse_ground(part.ground, "a patch or a block").contact_law()


def _with_its_ground(part: Any, what: str, path: Path) -> Any:
    """Put a part's ground in place of its name, so that a loaded ground needs no other file."""
    if not isinstance(part, dict) or "ground" not in part:
        return part
    values, source = part["ground"], path
    if not isinstance(values, dict):
        name, presets = str(values), preset_names("grounds")
        source = path.parent / user_path(name)
        if name.lower() in presets:
            source = find_preset_or_file(name, "grounds", "ground")
        elif not (source.suffix or source.is_file()):
            hint = suggest(name, presets)
            raise SoftLocomotionError(f"{path}: a {what} has the unknown ground '{name}'; {hint}")
        values = read_yaml(source, "ground")
    if any(values.get(shape) for shape in ("height_field", "bumps", "patches", "blocks")):
        raise SoftLocomotionError(f"{source}: a ground with shapes of its own cannot be a {what}")
    ground = parse_ground(values, source)
    if isinstance(ground, LatticeGround):
        raise SoftLocomotionError(f"{path}: a lattice cannot be a {what}")
    return {**part, "ground": ground.model_dump(mode="json", exclude_none=True)}

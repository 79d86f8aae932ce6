"""The ground of a simulation as an operator sets it, and as viewers and bags receive it."""

import dataclasses
import functools
import json
import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import Number, Settings, check_format_version, parse_settings
from soft_locomotion.ground.files import Ground, LatticeGround, load_ground, parse_ground
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import rotations
from soft_locomotion.sim.interface import MAX_SLOPE, Scene
from soft_locomotion.util.arrays import Array

Stiffness = Annotated[Number, Field(ge=0.01, le=100.0)]
_FORMAT_VERSION = 1
_SIZE_LIMIT = 1 << 23  # characters
_SOURCE = "the scene"


class _Values(Settings):
    name: str
    ground: dict[str, Any]
    slope: Annotated[Number, Field(ge=-100.0 * MAX_SLOPE, le=100.0 * MAX_SLOPE)]
    stiffness: Stiffness


@dataclass(frozen=True)
class GroundSetting:
    """A ground with a slope and a factor on its stiffness."""

    name: str  # of the preset or the file
    ground: Ground
    slope: float  # percent
    stiffness: float  # times the ground's own; rigid ground stays rigid

    @classmethod
    def load(cls, ground: str, slope: float = 0.0, stiffness: float = 1.0) -> "GroundSetting":
        """Return the setting for a preset's or a file's name."""
        return cls(ground, load_ground(ground), 0.0, 1.0).changed(slope=slope, stiffness=stiffness)

    @classmethod
    def from_json(cls, text: str) -> "GroundSetting":
        """Undo `to_json`."""
        try:
            found = json.loads(text) if len(text) <= _SIZE_LIMIT else None
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            raise SoftLocomotionError(f"{_SOURCE} is not a JSON object of up to 8 MiB")
        check_format_version(found.pop("format_version", None), _FORMAT_VERSION, _SOURCE)
        values = parse_settings(_Values, found, _SOURCE)
        ground = parse_ground(values.ground, _SOURCE)
        _terrain(ground.model_dump_json())  # its shapes are checked only when they are built
        return cls(values.name, ground, values.slope, values.stiffness)

    def to_json(self) -> str:
        """Return the setting with the whole ground, so that no file is needed to draw it."""
        ground = self.ground.model_dump(mode="json", exclude_none=True)
        values = {"name": self.name, "slope": self.slope, "stiffness": self.stiffness}
        return json.dumps({"format_version": _FORMAT_VERSION, **values, "ground": ground})

    def changed(self, ground: str | None = None, **numbers: float) -> "GroundSetting":
        """Return a checked copy with another ground, `slope` or `stiffness`."""
        given = {"slope": self.slope, "stiffness": self.stiffness, **numbers}
        name = self.name if ground is None else ground
        values = parse_settings(_Values, {"name": name, "ground": {}, **given}, _SOURCE)
        loaded = self.ground if ground is None else load_ground(values.name)
        return GroundSetting(values.name, loaded, values.slope, values.stiffness)

    @functools.cached_property
    def terrain(self) -> Terrain | None:
        """The ground's shape, patches and blocks, or None if it is uniform."""
        terrain = _terrain(self.ground.model_dump_json())
        if terrain is None:
            return None
        blocks = tuple(dataclasses.replace(b, law=self._scaled(b.law)) for b in terrain.blocks)
        return dataclasses.replace(
            terrain, laws=tuple(map(self._scaled, terrain.laws)), blocks=blocks
        )

    @property
    def laws(self) -> tuple[ContactLaw, ...]:
        """The ground's own law, and then `Terrain.all_laws`. Under a lattice, the floor's."""
        if isinstance(self.ground, LatticeGround):
            return (self.ground.floor(),)
        others = self.terrain.all_laws if self.terrain else ()
        return (self._scaled(self.ground.contact_law()), *others)

    @property
    def lattice(self) -> LatticeGround | None:
        """The mattress, if the ground is one."""
        if not isinstance(self.ground, LatticeGround):
            return None
        springs = {"firmness": self.ground.firmness, "cover": self.ground.cover}
        return self.ground.model_copy(update={n: self.stiffness * k for n, k in springs.items()})

    @property
    def quaternion(self) -> Array:
        """(4,): turns the ground's frame into the world's."""
        return rotations.about_axis(1, -math.atan(self.slope / 100.0))

    def scene(self, delay: float) -> Scene:
        """Return what a simulator takes."""
        return Scene(
            self.laws[0], self.slope / 100.0, delay, terrain=self.terrain, lattice=self.lattice
        )

    def _scaled(self, law: ContactLaw) -> ContactLaw:
        return law if law.is_rigid else law.scaled(stiffness=self.stiffness).capped()


@functools.lru_cache(maxsize=2)
def _terrain(ground: str) -> Terrain | None:
    """A slider changes the slope many times a second, and a large terrain is slow to build."""
    return parse_ground(json.loads(ground), _SOURCE).terrain()

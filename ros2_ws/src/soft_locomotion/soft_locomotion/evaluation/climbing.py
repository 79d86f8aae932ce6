"""The climbs of an evaluation: mattresses with vertical sides, the sofa and a rigid box."""

from dataclasses import replace

from soft_locomotion.evaluation import crossing
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.ground.files import Ground, load_ground

_SPEED = 0.5  # m/s
_SURE_SPEED = 0.25  # m/s; this allows 12 s for a mattress, of which the walking takes 6
_HEADING_ERROR = 0.3  # rad
_THICKNESSES = (15, 20, 25, 30, 35)  # cm
_K_MIN = (700.0, 1500.0, 3000.0)  # N/m


def climbs() -> list[Condition]:
    """Return the mattresses from thin to thick, the sofa, and the box."""
    mattresses = [each for cm in _THICKNESSES for each in over_mattresses(cm)]
    return [*mattresses, _over("sofa", load_ground("sofa")), over_box()]


def over_mattresses(centimetres: int) -> list[Condition]:
    """Return the climbs over `mattress_20cm` with that thickness: soft, medium and firm."""
    return [_over_mattress(centimetres, k_min) for k_min in _K_MIN]


def _over_mattress(centimetres: int, k_min: float) -> Condition:
    cover = load_ground("mattress").model_copy(update={"k_min": k_min, "k_max": 2.0 * k_min})
    condition = _over(f"mattress {centimetres} cm, k_min {k_min:g}", _block(cover, centimetres))
    return replace(condition, labels={"thickness_m": centimetres / 100, "k_min": k_min})


def over_box() -> Condition:
    """Return the climb over a rigid box of 20 cm, as long and as wide as a mattress."""
    return _over("rigid box 20 cm", _block(load_ground("rigid"), 20, edge_radius=0.0))


def _block(material: Ground, centimetres: int, **changes: float) -> Ground:
    room = load_ground("mattress_20cm")
    (block,) = room.blocks
    ground, size = material.model_dump(exclude_none=True), (*block.size[:2], centimetres / 100)
    block = block.model_copy(update={"ground": ground, "size": size, **changes})
    return room.model_copy(update={"blocks": (block,)})


def _over(name: str, ground: Ground) -> Condition:
    plain = Condition.on(name, ground)
    assert plain.terrain
    # The lowest shape comes last. That of the sofa is its frame, whose middle has a seam on it.
    *_, route = crossing.routes(ground, plain.terrain).values()
    route = replace(route, heading_error=_HEADING_ERROR, sure_speed=_SURE_SPEED)
    return plain.along(name, route, (_SPEED, _SPEED))

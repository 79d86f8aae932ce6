"""What MuJoCo's own contacts meet, and the sensors that report them."""

import itertools
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import SubElement, fromstring, tostring

import numpy as np

from soft_locomotion.ground.blocks import Block
from soft_locomotion.robot.mjcf import numbers

EVERY_SHAPE = 2**31 - 1
# The sensors report this many contacts: first with the ground, then the hardest within the robot.
GROUND_CONTACTS, SELF_CONTACTS = 32, 8
_SELF_FRICTION = 0.5  # as in the native engine


def with_world(mjcf: str, blocks: Sequence[Block]) -> str:
    """Add a plane and rigid blocks to a robot's model, and make its constraints nearly rigid."""
    model = fromstring(mjcf)
    SubElement(model, "size", memory=f"{256 * (1 + min(len(blocks), 64))}K")
    option = SubElement(model, "option", cone="elliptic", impratio="100")
    # A run that diverges has to show, and not start over. A plane alone needs no hierarchy.
    midphase = "enable" if blocks else "disable"
    SubElement(option, "flag", autoreset="disable", midphase=midphase, island="disable")
    default = SubElement(model, "default")
    SubElement(default, "geom", solref="0.002 1", friction=repr(_SELF_FRICTION))
    SubElement(default, "joint", solreflimit="0.004 1")
    world = SubElement(model, "worldbody")
    solid = {"contype": "0", "conaffinity": str(EVERY_SHAPE), "priority": "1"}
    SubElement(world, "geom", solid, name="floor", type="plane", size="0 0 1")
    for block in blocks:
        place = {"pos": numbers([*block.centre, block.top]), "euler": numbers([0, 0, block.yaw])}
        frame = SubElement(world, "frame", place)
        for piece in _pieces(block):
            SubElement(frame, "geom", solid | piece, friction=numbers(block.law.nominal()[2]))
    sensors = SubElement(model, "sensor")
    sensed = {"subtree2": "trunk", "data": "force pos normal tangent", "reduce": "maxforce"}
    SubElement(sensors, "contact", sensed, body1="world", num=str(GROUND_CONTACTS))
    SubElement(sensors, "contact", sensed, subtree1="trunk", num=str(SELF_CONTACTS))
    return tostring(model, encoding="unicode")


def _pieces(block: Block) -> Iterator[dict[str, str]]:
    """Yield the geoms of a block, from the middle of its top. MuJoCo has no rounded box.

    Three boxes make its faces, and capsules its edges. Its sides go on downwards, as a `Box`'s do.
    """
    radius, drop = block.edge_radius, max(block.top, 0.0) + 1.0
    x, y = (max(0.5 * side - radius, 1e-6) for side in block.size[:2])
    for longer, wider, higher in radius * np.eye(3) if radius else np.zeros((1, 3)):
        size, middle = [x + longer, y + wider, 0.5 * drop], higher - radius - 0.5 * drop
        yield {"type": "box", "size": numbers(size), "pos": numbers([0, 0, middle])}
    corners = np.array([[x, y, -radius], [-x, y, -radius], [-x, -y, -radius], [x, -y, -radius]])
    for corner, following in itertools.pairwise([*corners, corners[0]]) if radius > 1e-4 else ():
        for end in (following, corner - (0.0, 0.0, drop)):
            yield {"type": "capsule", "size": repr(radius), "fromto": numbers([corner, end])}

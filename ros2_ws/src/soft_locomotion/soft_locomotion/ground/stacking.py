"""The blocks of a ground file, each laid on what is under it."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import NonNegative, Number, Settings
from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.shapes import MAX_SIDE, SPACING, Patch
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.ground.step import crush_gain
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.util.arrays import Array

MAX_BLOCKS = 200

_EDGE_RADIUS = 0.02  # m
_TOLERANCE = 0.001  # m
_FOOT_LOAD, _HEAVY_LOAD = 64.0, 300.0  # N on one foot: in a trot, and in a landing

_Place = Annotated[Number, Field(ge=-MAX_SIDE, le=MAX_SIDE)]


class BlockEntry(Settings):
    """A block as a file gives it. Its height follows from the blocks before it."""

    ground: dict[str, Any]  # as a patch's
    centre: tuple[_Place, _Place]
    size: tuple[Number, ...]  # m: length, width and thickness
    yaw: Number = 0.0  # rad
    edge_radius: NonNegative | None = None  # m; by default 0.02, or what its size allows

    @model_validator(mode="after")
    def _check(self) -> "BlockEntry":
        if abs(self.yaw) > 2.0 * np.pi:
            raise ValueError(f"yaw should be in radians, and {self.yaw:g} is over a full turn")
        if len(self.size) != 3:
            raise ValueError("size should be [length, width, thickness] in m")
        limits = ("length", 0.04, MAX_SIDE), ("width", 0.04, MAX_SIDE), ("thickness", 0.005, 10.0)
        for value, (name, least, most) in zip(self.size, limits, strict=True):
            if not least <= value <= most:
                raise ValueError(f"the {name} should be from {least} to {most:g} m, not {value:g}")
        if 2.0 * (self.edge_radius or 0.0) > min(self.size):
            raise ValueError(f"edge_radius should be at most {0.5 * min(self.size):g} m")
        return self


def solid_patches(patches: Sequence[Patch]) -> list[BlockEntry | None]:
    """Return the block that each patch stands for, or None for one that is part of the floor.

    A raised patch is a block. If a later patch cuts into one, or there are more than `MAX_BLOCKS`,
    they describe a relief instead, and all stay part of the floor.
    """
    raised = [index for index, patch in enumerate(patches) if patch.height > 0.0]
    if len(raised) > MAX_BLOCKS or any(
        later.height <= patch.height and later.overlaps(patch)
        for index, patch in ((index, patches[index]) for index in raised)
        for later in patches[index + 1 :]
    ):
        raised = []
    return [_as_block(patch) if index in raised else None for index, patch in enumerate(patches)]


def stacked(
    floor: Terrain,
    floor_law: ContactLaw,
    patches: Sequence[tuple[BlockEntry, ContactLaw]],
    entries: Sequence[tuple[BlockEntry, ContactLaw]],
) -> Terrain:
    """Return `floor` with blocks: `patches` straight on the plane, and then `entries` in turn."""
    blocks: list[Block] = []
    for index, (entry, law) in enumerate((*patches, *entries), -len(patches)):
        radius = min(_EDGE_RADIUS, 0.5 * min(entry.size))
        radius = radius if entry.edge_radius is None else entry.edge_radius
        length, width, thickness = entry.size
        block = Block(entry.centre, (length, width, thickness), law, entry.yaw, radius)
        if index >= 0 and (below := _supports(block, blocks, f"blocks.{index}")):
            base = below[0].top
            give = max(min(_give(each.law), each.crush_depth) for each in below)
            block = _in_series(block, give, max(map(_sinkage, below)))
        else:
            base = _highest_floor(floor, block) if index >= 0 else 0.0
            give = _give(floor.law_at(*entry.centre, floor_law))
        blocks.append(dataclasses.replace(block, base=base, give_below=give))
    return dataclasses.replace(floor, blocks=tuple(blocks))


def _highest_floor(floor: Terrain, block: Block) -> float:
    """Return the m at which a block lies on an uneven floor. It bridges the hollows."""
    first, along, _, across = block.corners(-SPACING)
    u, v = (np.linspace(0.0, 1.0, min(int(side / SPACING) + 1, 100)) for side in block.size[:2])
    points = first + u[:, None, None] * (along - first) + v[:, None] * (across - first)
    return float(floor.surface(points[..., 0], points[..., 1])[0].max())


def _give(law: ContactLaw) -> float:
    """Return the m by which a support of that law lets a block on it be pressed in."""
    return 0.0 if law.is_rigid else min(law.resting_depth(_HEAVY_LOAD), MAX_SIDE)


def _in_series(block: Block, give: float, sinkage_below: float) -> Block:
    """Return a soft block whose law is scaled so that a foot sinks by `sinkage_below`, m, more."""
    if not isinstance(block.law, SoftLaw) or block.law.is_rigid or not sinkage_below:
        return block
    crush_depth = dataclasses.replace(block, give_below=give).crush_depth
    depth = min(_sinkage(block) + sinkage_below, crush_depth)
    scale = float(
        _FOOT_LOAD / (block.law.normal_force(depth, 0.0) * crush_gain(depth, crush_depth))
    )
    return dataclasses.replace(block, law=block.law.scaled(scale, min(scale, 1.0)))


def _sinkage(block: Block) -> float:
    """Return the m by which a trotting robot's foot sinks into a block; zero if it is rigid."""
    depths = np.linspace(0.0, block.crush_depth, 500)
    loads = block.law.normal_force(depths, 0.0 * depths) * crush_gain(depths, block.crush_depth)
    return 0.0 if block.law.is_rigid else float(np.interp(_FOOT_LOAD, loads, depths))


def _as_block(patch: Patch) -> BlockEntry:
    """A patch may be thinner or farther out than a file's block may, so nothing is checked."""
    (x, y), (length, width) = np.mean(patch.box(), 1).tolist(), np.ptp(patch.box(), 1).tolist()
    size = length, width, patch.height
    return BlockEntry.model_construct(ground=patch.ground, centre=(x, y), size=size)


def _supports(block: Block, earlier: Sequence[Block], name: str) -> list[Block]:
    """Return the highest of the blocks under this one. They have to bear its corners and middle."""
    outline = block.corners(-_TOLERANCE)
    under = [other for other in earlier if _overlap(outline, other)]
    level = max((other.top for other in under), default=0.0)
    highest = [other for other in under if other.top > level - _TOLERANCE]
    for point in (*outline, np.array(block.centre)) if highest else ():
        if not any(_overlap(point[None], other) for other in highest):
            x, y = highest[0].centre
            raise SoftLocomotionError(
                f"'{name}' lies only partly on the block at [{x:g}, {y:g}], and hangs in the air "
                f"at [{point[0]:.2f}, {point[1]:.2f}]; put it wholly on top, or beside it"
            )
    return highest


def _overlap(outline: Array, block: Block) -> bool:
    """Two rectangles are apart only if that shows along a side of one. A point counts as one."""
    if (
        np.hypot(*(outline[0] - block.centre))
        > np.hypot(*block.size[:2]) + np.ptp(outline, 0).sum()
    ):
        return False
    corners = block.corners()
    sides = np.vstack([np.diff(corners[:3], axis=0), np.diff(outline[:3], axis=0)])
    one, other = outline @ sides.T, corners @ sides.T
    return bool(((one.min(0) <= other.max(0)) & (other.min(0) <= one.max(0))).all())

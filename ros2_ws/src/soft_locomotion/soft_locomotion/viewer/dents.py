"""The dents that the robot makes in the ground, and the footprints that it leaves in sand.

A contact law knows only how far a point has sunk. That depth is drawn true to scale, and the width
is only an illustration. So are old footprints: the simulator forgets one when the foot leaves it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.touches import Touch

_REACH = 2.5  # widths, beyond which a dent has faded
_MOST_FOOTPRINTS = 80
_SAME_FOOTPRINT = 0.02  # m


class Dent(NamedTuple):
    """A bell-shaped hollow in the ground's frame. It ends at the edge of its patch or block."""

    x: float  # m
    y: float
    depth: float
    width: float  # m from its middle to where 1/e of the depth is left
    region: int  # an index into `GroundSetting.laws`

    @classmethod
    def under(cls, touch: Touch, region: int, is_loose: bool) -> "Dent":
        """Return that under a part. Foam is drawn down around it, and sand is not."""
        spread = 0.015 if is_loose else min(0.01 + 1.6 * touch.depth, 0.09)
        return cls(touch.place[0], touch.place[1], touch.depth, touch.radius + spread, region)


def depth_of(dents: Sequence[Dent], x: Array, y: Array, region: Array | int) -> Array:
    """Return the m by which the deepest of `dents` lowers each point of that region."""
    depth = np.zeros(x.shape)
    for dent in dents:
        spread = (np.square(x - dent.x) + np.square(y - dent.y)) / dent.width**2
        near = (spread < _REACH**2) & (region == dent.region)
        depth[near] = np.maximum(depth[near], dent.depth * np.exp(-spread[near]))
    return depth


def with_footprint(footprints: Sequence[Dent], dent: Dent) -> list[Dent]:
    """Return the latest footprints, once `dent` has deepened one of them or become a new one."""
    for index, old in enumerate(footprints):
        if math.hypot(old.x - dent.x, old.y - dent.y) < _SAME_FOOTPRINT:
            deepened = old._replace(depth=max(old.depth, dent.depth))
            return [*footprints[:index], *footprints[index + 1 :], deepened]
    return [*footprints[1 - _MOST_FOOTPRINTS :], dent]

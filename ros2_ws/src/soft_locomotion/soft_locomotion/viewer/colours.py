"""The colours that mean something, which the scene and the readouts share. They are sRGB."""

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.util.arrays import Array

Colour = tuple[int, int, int]

FORCE: Colour = (20, 175, 60)
COMMAND: Colour = (25, 95, 245)
ACTUAL: Colour = (235, 110, 20)
TOUCH: Colour = (230, 30, 45)
SINKAGE: Colour = (105, 62, 20)


def linear(colour: ArrayLike) -> Array:
    """Return (..., 3) colours as viser takes them for lines and arrows, unlike for meshes."""
    values: Array = 255.0 * (np.asarray(colour) / 255.0) ** 2.2
    return values.astype(np.uint8)

"""Array types shared by every layer."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# One number, or one for each robot or point. A kernel's `Lanes` passes for such an array.
Numeric: TypeAlias = float | Array

"""Array types shared by every layer."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# A float, an array, or the native engine's SIMD value: anything NumPy's arithmetic accepts.
Numeric: TypeAlias = Any

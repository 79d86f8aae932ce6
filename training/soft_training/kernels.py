"""The steps between the matrix products of `folded.py`, each in one pass over the memory.

Values are (features, samples), in float32 or bfloat16. Torch would take three to six passes; it
serves the GPU.
"""

from typing import Any, TypeVar

import numpy as np
import torch
from numba import njit, types
from numba.extending import overload
from torch import Tensor
from torch.nn import functional

from soft_locomotion.util.arrays import Array
from soft_training.networks import LEAK, NORMALISED_LIMIT

Halves = tuple[Tensor, Tensor]  # the even and the odd part of some features

_Kernel = TypeVar("_Kernel")
_LEAK, _LIMIT, _HALF, _ZERO = map(np.float32, (LEAK, NORMALISED_LIMIT, 0.5, 0.0))


def _compiled(function: _Kernel) -> _Kernel:
    """Sums may be reordered, so that they are vectorised. A NaN stays a NaN."""
    kernel: _Kernel = njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})(function)
    return kernel


def as_array(values: Tensor) -> Array:
    """Return the same memory. NumPy has no bfloat16, so those numbers are given as their bits."""
    return (values.view(torch.uint16) if values.dtype == torch.bfloat16 else values).numpy()


def _get(row: Array, index: int) -> np.float32:
    """Return a number of a row that `as_array` gave. This and `_put` exist only in kernels."""
    raise NotImplementedError


def _put(row: Array, index: int, value: np.float32) -> None:
    raise NotImplementedError


@overload(_get, strict=False)  # type: ignore[untyped-decorator]
def _get_by_type(row: Any, index: Any) -> Any:
    if row.dtype == types.float32:
        return lambda row, index: row[index]
    return lambda row, index: np.uint32(np.uint32(row[index]) << 16).view(np.float32)


@overload(_put, strict=False)  # type: ignore[untyped-decorator]
def _put_by_type(row: Any, index: Any, value: Any) -> Any:
    def plain(row: Any, index: Any, value: Any) -> None:
        row[index] = value

    def rounded(row: Any, index: Any, value: Any) -> None:
        row[index] = np.uint32(np.float32(value).view(np.uint32) + 0x8000) >> 16

    return plain if row.dtype == types.float32 else rounded


def activate_(values: Halves, bias: Tensor) -> None:
    """Add the bias to a hidden layer, and apply the leaky ReLU to both units of each pair.

    The two units are the sum and the difference of an even and an odd row. Even rows beyond the
    odd ones are single units.
    """
    even, odd = values
    if even.is_cpu:
        _activate(as_array(even), as_array(odd), bias.numpy())
    else:
        even += bias[:, None]
        _refold_(values, functional.leaky_relu_(_units(values), LEAK))


def backpropagate_(gradient: Halves, values: Halves, bias_gradient: Tensor) -> None:
    """Take `gradient` back through the `activate_` that gave `values`, and add to the bias's."""
    if bias_gradient.is_cpu:
        _backpropagate(*map(as_array, (*gradient, *values, bias_gradient)))
    else:
        units = _units(gradient)
        _refold_(gradient, torch.where(_units(values) > 0.0, units, LEAK * units))
        bias_gradient += gradient[0].sum(dim=1)


def _units(values: Halves) -> Tensor:
    even, odd = values
    return torch.cat([even[: len(odd)] + odd, even[: len(odd)] - odd, even[len(odd) :]])


def _refold_(values: Halves, units: Tensor) -> None:
    (even, odd), pairs = values, len(values[1])
    torch.lerp(units[:pairs], units[pairs : 2 * pairs], 0.5, out=even[:pairs])
    torch.sub(units[:pairs], even[:pairs], out=odd)
    even[pairs:] = units[2 * pairs :]


@_compiled
def _activate(even: Array, odd: Array, bias: Array) -> None:
    for row in range(len(odd)):
        evens, odds, pair_bias = even[row], odd[row], bias[row]
        for i in range(len(evens)):
            mean, spread = _get(evens, i) + pair_bias, _get(odds, i)
            one, other = mean + spread, mean - spread
            one *= _HALF if one > _ZERO else _HALF * _LEAK
            other *= _HALF if other > _ZERO else _HALF * _LEAK
            _put(evens, i, one + other)
            _put(odds, i, one - other)
    for row in range(len(odd), len(even)):
        units, unit_bias = even[row], bias[row]
        for i in range(len(units)):
            unit = _get(units, i) + unit_bias
            _put(units, i, unit if unit > _ZERO else _LEAK * unit)


@_compiled
def _backpropagate(by_even: Array, by_odd: Array, even: Array, odd: Array, by_bias: Array) -> None:
    for row in range(len(odd)):
        by_evens, by_odds, evens, odds = by_even[row], by_odd[row], even[row], odd[row]
        total = _ZERO
        for i in range(len(evens)):
            by_mean, by_spread = _get(by_evens, i), _get(by_odds, i)
            mean, spread = _get(evens, i), _get(odds, i)
            one = (by_mean + by_spread) * (_HALF if mean > -spread else _HALF * _LEAK)
            other = (by_mean - by_spread) * (_HALF if mean > spread else _HALF * _LEAK)
            _put(by_evens, i, one + other)
            _put(by_odds, i, one - other)
            total += one + other
        by_bias[row] += total
    for row in range(len(odd), len(even)):
        by_units, units, total = by_even[row], even[row], _ZERO
        for i in range(len(units)):
            by_unit = _get(by_units, i)
            by_unit = by_unit if _get(units, i) > _ZERO else _LEAK * by_unit
            _put(by_units, i, by_unit)
            total += by_unit
        by_bias[row] += total


@_compiled
def normalise_and_fold(
    values: Array, first: int, offset: Array, scale: Array, pairs: Array, signs: Array, out: Array
) -> None:
    """Fill `out` from the samples that begin at `first`, normalised as `Normaliser` does.

    Its row k is the mean of feature `pairs[k, 0]` and of `signs[k]` times feature `pairs[k, 1]`.
    """
    end = first + out.shape[1]
    for row in range(len(out)):
        (a, b), sign, result = pairs[row], signs[row], out[row]
        ones, others = values[a, first:end], values[b, first:end]
        offset_a, offset_b, scale_a, scale_b = offset[a], offset[b], scale[a], sign * scale[b]
        for i in range(len(result)):
            one, other = (ones[i] - offset_a) * scale_a, (others[i] - offset_b) * scale_b
            _put(result, i, _HALF * (_clipped(one) + _clipped(other)))


@_compiled
def _clipped(value: np.float32) -> np.float32:
    value = _LIMIT if value > _LIMIT else value  # `min` would drop a NaN
    return -_LIMIT if value < -_LIMIT else value

"""The steps between the matrix products of `folded.py`, each in one pass over the memory.

Values are (features, samples). Torch would take three to six passes; it serves the GPU.
"""

from typing import TypeVar

import numpy as np
import torch
from numba import njit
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


def activate_(values: Halves, bias: Tensor) -> None:
    """Add the bias to a hidden layer, and apply the leaky ReLU to both units of each pair.

    The two units are the sum and the difference of an even and an odd row. Even rows beyond the
    odd ones are single units.
    """
    even, odd = values
    if even.is_cpu:
        _activate(even.numpy(), odd.numpy(), bias.numpy())
    else:
        even += bias[:, None]
        _refold_(values, functional.leaky_relu_(_units(values), LEAK))


def backpropagate_(gradient: Halves, values: Halves, bias_gradient: Tensor) -> None:
    """Take `gradient` back through the `activate_` that gave `values`, and add to the bias's."""
    if bias_gradient.is_cpu:
        _backpropagate(*(each.numpy() for each in (*gradient, *values, bias_gradient)))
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
            mean = evens[i] + pair_bias
            one, other = mean + odds[i], mean - odds[i]
            one *= _HALF if one > _ZERO else _HALF * _LEAK
            other *= _HALF if other > _ZERO else _HALF * _LEAK
            evens[i], odds[i] = one + other, one - other
    for row in range(len(odd), len(even)):
        units, unit_bias = even[row], bias[row]
        for i in range(len(units)):
            unit = units[i] + unit_bias
            units[i] = unit if unit > _ZERO else _LEAK * unit


@_compiled
def _backpropagate(by_even: Array, by_odd: Array, even: Array, odd: Array, by_bias: Array) -> None:
    for row in range(len(odd)):
        by_evens, by_odds, evens, odds = by_even[row], by_odd[row], even[row], odd[row]
        total = _ZERO
        for i in range(len(evens)):
            one, other = by_evens[i] + by_odds[i], by_evens[i] - by_odds[i]
            one *= _HALF if evens[i] > -odds[i] else _HALF * _LEAK
            other *= _HALF if evens[i] > odds[i] else _HALF * _LEAK
            by_evens[i], by_odds[i] = one + other, one - other
            total += one + other
        by_bias[row] += total
    for row in range(len(odd), len(even)):
        by_units, units, total = by_even[row], even[row], _ZERO
        for i in range(len(units)):
            by_unit = by_units[i] if units[i] > _ZERO else _LEAK * by_units[i]
            by_units[i] = by_unit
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
            result[i] = _HALF * (_clipped(one) + _clipped(other))


@_compiled
def _clipped(value: np.float32) -> np.float32:
    value = _LIMIT if value > _LIMIT else value  # `min` would drop a NaN
    return -_LIMIT if value < -_LIMIT else value

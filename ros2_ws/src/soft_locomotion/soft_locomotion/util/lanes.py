"""A number that stands for one SIMD register, one robot in each lane.

Arithmetic on `Lanes` computes nothing: it appends instructions to the kernel that numba is
compiling. So the physics is ordinary Python and NumPy, run once at compile time, and the result is
always vectorised. Products with 0 and 1 are dropped on the way, which makes sparse matrices free.
"""

import functools
import hashlib
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config

from soft_locomotion.util.arrays import Numeric

# Fused multiply-adds only: no reordering, and a NaN stays a NaN.
_FLAGS = ("contract",)
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127


@functools.cache
def native_width() -> int:
    """Return how many float32 this processor's SIMD registers hold, as numba compiles for it."""
    chosen = config.CPU_FEATURES
    features = (codegen.get_host_cpu_features() if chosen is None else chosen).split(",")
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


def fingerprint(sources: Iterable[Path]) -> int:
    """Hash all that goes into a kernel; numba itself notices changes to the kernel's file only."""
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()
    return int.from_bytes(digest[:7], "big")


class Lanes:
    """One float32, or one truth value, per robot."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    @classmethod
    def broadcast(cls, builder: ir.IRBuilder, scalar: ir.Value, width: int) -> "Lanes":
        """Return a float32 of the kernel in every lane."""
        vector = ir.VectorType(ir.FloatType(), width)
        single = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
        everywhere = ir.VectorType(ir.IntType(32), width)(None)
        return cls(builder, builder.shuffle_vector(single, single, everywhere))

    def widen(self, number: Numeric) -> ir.Value:
        """Return `number` as a float vector of this width."""
        if isinstance(number, Lanes):
            return number.value
        width = self.value.type.count
        return ir.VectorType(ir.FloatType(), width)([float(number)] * width)

    def __add__(self, other: Numeric) -> Numeric:
        return self if _equals(other, 0.0) else _arithmetic("fadd", self, other)

    def __sub__(self, other: Numeric) -> Numeric:
        return self if _equals(other, 0.0) else _arithmetic("fsub", self, other)

    def __rsub__(self, other: Numeric) -> Numeric:
        return -self if _equals(other, 0.0) else _arithmetic("fsub", other, self)

    def __mul__(self, other: Numeric) -> Numeric:
        if _equals(other, 0.0):
            return 0.0
        return self if _equals(other, 1.0) else _arithmetic("fmul", self, other)

    def __truediv__(self, other: Numeric) -> Numeric:
        return _arithmetic("fdiv", self, other)

    def __rtruediv__(self, other: Numeric) -> Numeric:
        return _arithmetic("fdiv", other, self)

    def __neg__(self) -> "Lanes":
        return Lanes(self.builder, self.builder.fneg(self.value))

    def __lt__(self, other: Numeric) -> "Lanes":
        return Lanes(self.builder, self.builder.fcmp_ordered("<", self.value, self.widen(other)))

    def __gt__(self, other: Numeric) -> "Lanes":
        return Lanes(self.builder, self.builder.fcmp_ordered(">", self.value, self.widen(other)))

    def __bool__(self) -> bool:
        raise TypeError("lanes differ by robot, so a kernel cannot branch on them; use np.where")

    __radd__ = __add__
    __rmul__ = __mul__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Numeric) -> Numeric:
        if method != "__call__" or ufunc not in _UFUNCS:
            return NotImplemented
        boxed = (np.asarray(value, dtype=object) for value in inputs)
        operation = _UFUNCS[ufunc]
        return np.frompyfunc(lambda *items: operation(*map(_plain, items)), len(inputs), 1)(*boxed)

    def __array_function__(
        self, function: object, types: object, args: Sequence[Numeric], kwargs: object
    ) -> Numeric:
        return _select(*args) if function is np.where else NotImplemented


def _plain(number: Numeric) -> Numeric:
    """NumPy's own scalars would hand an operation straight back to `__array_ufunc__`."""
    return float(number) if isinstance(number, np.generic) else number


def _equals(number: Numeric, constant: float) -> bool:
    return isinstance(number, int | float) and number == constant


def _arithmetic(instruction: str, left: Numeric, right: Numeric) -> Numeric:
    if isinstance(right, np.ndarray):
        return NotImplemented  # NumPy then calls back once for each element
    lanes = left if isinstance(left, Lanes) else right
    emit = getattr(lanes.builder, instruction)
    return Lanes(lanes.builder, emit(lanes.widen(left), lanes.widen(right), flags=_FLAGS))


def _select(condition: Lanes, if_true: Numeric, if_false: Numeric) -> Lanes:
    choices = condition.widen(if_true), condition.widen(if_false)
    return Lanes(condition.builder, condition.builder.select(condition.value, *choices))


def _intrinsic(name: str, x: Lanes) -> Lanes:
    vector = x.value.type
    function = cgutils.get_or_insert_function(
        x.builder.module, ir.FunctionType(vector, [vector]), f"llvm.{name}.v{vector.count}f32"
    )
    return Lanes(x.builder, x.builder.call(function, [x.value]))


def _integers(x: Lanes, value: int) -> ir.Constant:
    width = x.value.type.count
    return ir.VectorType(ir.IntType(32), width)([value] * width)


def _polynomial(x: Lanes, coefficients: Sequence[float]) -> Numeric:
    total: Numeric = 0.0
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def _exp(x: Numeric) -> Numeric:
    """Split off a power of two, whose bits are written directly; a series does the rest."""
    x = np.minimum(np.maximum(x, -40.0), 40.0)  # keeps later products clear of slow denormals
    octaves = _intrinsic("floor", x * (1.0 / math.log(2.0)) + 0.5)
    builder, shift = x.builder, _integers(x, _MANTISSA_BITS)
    biased = builder.fptosi((octaves + _EXPONENT_BIAS).value, shift.type)
    power_of_two = Lanes(builder, builder.bitcast(builder.shl(biased, shift), x.value.type))
    series = [1.0 / math.factorial(order) for order in range(7)]
    return power_of_two * _polynomial(x - octaves * math.log(2.0), series)


def _log(x: Lanes) -> Numeric:
    """Read the power of two from the bits; an inverse-tanh series does the mantissa."""
    builder, shift = x.builder, _integers(x, _MANTISSA_BITS)
    bits = builder.bitcast(x.value, shift.type)
    biased = Lanes(builder, builder.sitofp(builder.lshr(bits, shift), x.value.type))
    fraction = builder.and_(bits, _integers(x, (1 << _MANTISSA_BITS) - 1))
    one_to_two = builder.or_(fraction, _integers(x, _EXPONENT_BIAS << _MANTISSA_BITS))
    mantissa = Lanes(builder, builder.bitcast(one_to_two, x.value.type))
    ratio = (mantissa - math.sqrt(2.0)) / (mantissa + math.sqrt(2.0))
    series = ratio * _polynomial(ratio * ratio, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0])
    return (biased - (_EXPONENT_BIAS - 0.5)) * math.log(2.0) + series


def _tanh(x: Lanes) -> Numeric:
    decay = _exp(x * -2.0)
    return (1.0 - decay) / (1.0 + decay)


def _half_angle(x: Lanes) -> tuple[Numeric, Numeric]:
    """Return the sine and cosine of half of `x`, once whole turns are taken off it."""
    turns = _intrinsic("floor", x * (1.0 / math.tau) + 0.5)
    half = x * 0.5 - turns * math.pi
    terms = [(-1.0) ** (order // 2) / math.factorial(order) for order in range(13)]
    return half * _polynomial(half * half, terms[1::2]), _polynomial(half * half, terms[0::2])


def _sin(x: Lanes) -> Numeric:
    sine, cosine = _half_angle(x)
    return 2.0 * sine * cosine


def _cos(x: Lanes) -> Numeric:
    sine, _ = _half_angle(x)
    return 1.0 - 2.0 * sine * sine


_UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.less: operator.lt,
    np.greater: operator.gt,
    np.minimum: lambda left, right: _select(right < left, right, left),
    np.maximum: lambda left, right: _select(right > left, right, left),
    np.absolute: lambda x: _intrinsic("fabs", x),
    np.sqrt: lambda x: _intrinsic("sqrt", x),
    np.exp: _exp,
    np.power: lambda base, exponent: _exp(_log(base) * exponent),
    np.tanh: _tanh,
    np.sin: _sin,
    np.cos: _cos,
}

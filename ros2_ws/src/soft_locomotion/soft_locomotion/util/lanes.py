"""A number that stands for one SIMD register, one robot in each lane.

Arithmetic on `Lanes` computes nothing: it appends instructions to the kernel that numba is
compiling. So the physics is ordinary Python and NumPy, run once at compile time, and the result is
always vectorised. Products with 0 and 1 are dropped on the way, which makes sparse matrices free.
"""

import functools
import hashlib
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import njit
from numba.core import cgutils, codegen, config

from soft_locomotion.util.arrays import Array

# `Lanes`, a constant that they have folded into, or an array of either. NumPy's stubs know nothing
# of `Lanes`, so the physics is checked as if they were arrays, and they enter it under this name.
Traced: TypeAlias = Any

# Fused multiply-adds only: no reordering, and a NaN stays a NaN.
_FLAGS = ("contract",)
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127
_PACKAGE = Path(__file__).parents[1]
# After an edit, a running program still has the old code. Its kernels must not pass for new ones.
_CODE_AT_IMPORT = {path: path.read_bytes() for path in _PACKAGE.rglob("*.py")}


@functools.cache
def native_width() -> int:
    """Return how many float32 this processor's SIMD registers hold, as numba compiles for it."""
    chosen = config.CPU_FEATURES
    features = (codegen.get_host_cpu_features() if chosen is None else chosen).split(",")
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


def fingerprint(sources: Iterable[str], *texts: object) -> int:
    """Hash all that goes into a kernel; numba itself notices changes to the kernel's file only.

    `sources` are patterns for files of the package.
    """
    paths = sorted(path for pattern in sources for path in _PACKAGE.glob(pattern))
    code = [_CODE_AT_IMPORT.get(path, b"") + path.read_bytes() for path in paths]
    digest = hashlib.sha256(b"".join([*code, repr(texts).encode()])).digest()
    return int.from_bytes(digest[:7], "big")


def compiled(kernel: Callable[..., None], signature: str, key: int) -> Callable[..., None]:
    """Compile `kernel`, or load it from the disk by its `fingerprint`. It releases the GIL."""
    # numba names its files after the function. If kernels shared a name, processes that compile
    # at the same time could write to the same file, and one kernel be loaded for another.
    kernel.__qualname__ = f"kernel_{key:x}"
    result: Callable[..., None] = njit(signature, nogil=True, cache=True)(kernel)
    return result


class Lanes:
    """One float32, or one truth value, per robot."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    @classmethod
    def broadcast(cls, builder: ir.IRBuilder, scalar: ir.Value, width: int) -> Traced:
        """Return a float32 of the kernel in every lane."""
        vector = ir.VectorType(ir.FloatType(), width)
        single = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
        everywhere = ir.VectorType(ir.IntType(32), width)(None)
        return cls(builder, builder.shuffle_vector(single, single, everywhere))

    def widen(self, number: Traced) -> ir.Value:
        """Return `number` as a float vector of this width."""
        if isinstance(number, Lanes):
            return number.value
        width = self.value.type.count
        return ir.VectorType(ir.FloatType(), width)([float(number)] * width)

    def __add__(self, other: Traced) -> Traced:
        return self if _equals(other, 0.0) else _arithmetic("fadd", self, other)

    def __sub__(self, other: Traced) -> Traced:
        if other is self:
            return 0.0
        return self if _equals(other, 0.0) else _arithmetic("fsub", self, other)

    def __rsub__(self, other: Traced) -> Traced:
        return -self if _equals(other, 0.0) else _arithmetic("fsub", other, self)

    def __mul__(self, other: Traced) -> Traced:
        if _equals(other, 0.0):
            return 0.0
        return self if _equals(other, 1.0) else _arithmetic("fmul", self, other)

    def __truediv__(self, other: Traced) -> Traced:
        return _arithmetic("fdiv", self, other)

    def __rtruediv__(self, other: Traced) -> Traced:
        return _arithmetic("fdiv", other, self)

    def __neg__(self) -> "Lanes":
        return Lanes(self.builder, self.builder.fneg(self.value))

    def __abs__(self) -> "Lanes":
        return llvm_call("fabs", self)

    def __pow__(self, exponent: Traced) -> Traced:
        """The base has to be positive, unless the exponent is a constant from 1, 2, ... 8."""
        if isinstance(exponent, int | float) and exponent in range(1, 9):
            return functools.reduce(operator.mul, [self] * int(exponent))
        return _exp(_log(self) * exponent)

    def _compare(self, relation: str, other: Traced) -> "Lanes":
        truth = self.builder.fcmp_ordered(relation, self.value, self.widen(other))
        return Lanes(self.builder, truth)

    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(  # type: ignore[assignment]
        functools.partialmethod, [_compare] * 6, ("<", "<=", ">", ">=", "==", "!=")
    )

    def __and__(self, other: "Lanes") -> "Lanes":
        return Lanes(self.builder, self.builder.and_(self.value, other.value))

    def __or__(self, other: "Lanes") -> "Lanes":
        return Lanes(self.builder, self.builder.or_(self.value, other.value))

    def __invert__(self) -> "Lanes":
        return Lanes(self.builder, self.builder.not_(self.value))

    def __deepcopy__(self, memo: dict[Any, Any]) -> Traced:
        """`copy.deepcopy(thing, {Lanes: function})` maps a function over all lanes in a thing."""
        return memo[Lanes](self)

    def __bool__(self) -> bool:
        raise TypeError("lanes differ by robot, so a kernel cannot branch on them; use np.where")

    __radd__ = __add__
    __rmul__ = __mul__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Traced) -> Traced:
        if method != "__call__" or ufunc not in _UFUNCS:
            return NotImplemented
        return _for_each(_UFUNCS[ufunc], inputs)

    def __array_function__(
        self, function: object, types: object, args: Sequence[Traced], kwargs: object
    ) -> Traced:
        return _for_each(_select, args) if function is np.where else NotImplemented


class Columns:
    """One register's worth of a table's columns, as a kernel sees them while it is compiled."""

    def __init__(
        self, builder: ir.IRBuilder, first: ir.Value, stride: ir.Value, width: int
    ) -> None:
        """`first` points into the table's first row, and rows are `stride` floats apart."""
        self._builder, self._first, self._stride = builder, first, stride
        self._zero = Lanes(builder, ir.VectorType(ir.FloatType(), width)(None))

    def read(self, first: int, count: int = 3) -> Array:
        """Return `count` rows as an array of `Lanes`."""
        values = (self._builder.load(self._row(first + row), align=4) for row in range(count))
        return np.array([Lanes(self._builder, value) for value in values], object)

    def write(self, first: int, values: Traced) -> None:
        """Overwrite rows, from `first` on."""
        for row, value in enumerate(np.asarray(values, object).flat, first):
            self._builder.store(self._zero.widen(value), self._row(row), align=4)

    def _row(self, row: int) -> ir.Value:
        offset = self._builder.mul(self._stride, self._stride.type(row))
        address = self._builder.gep(self._first, [offset])
        return self._builder.bitcast(address, self._zero.value.type.as_pointer())


def greatest(values: Iterable[Traced]) -> Traced:
    """Return each robot's greatest of some lanes."""
    return functools.reduce(np.maximum, values)


def least(values: Iterable[Traced]) -> Traced:
    """Return each robot's least of some lanes."""
    return functools.reduce(np.minimum, values)


def listing(function: Callable[[Array], Iterable[object]], inputs: int) -> str:
    """Return the instructions that `function` turns into, when it is given that many `Lanes`."""
    kind = ir.FunctionType(ir.VoidType(), [ir.VectorType(ir.FloatType(), 1)] * inputs)
    code = ir.Function(ir.Module(), kind, "listing")
    builder = ir.IRBuilder(code.append_basic_block())
    arguments = np.array([Lanes(builder, argument) for argument in code.args])
    results = [
        [arguments[0].widen(number).get_reference() for number in np.asarray(result, object).flat]
        for result in function(arguments)
    ]
    return f"{code} {results}"


def _for_each(operation: Callable[..., Traced], inputs: Sequence[Traced]) -> Traced:
    """Broadcast as NumPy does. Its own scalars would hand the operation straight back to it."""

    def apply(*items: Traced) -> Traced:
        return operation(*(float(item) if isinstance(item, np.generic) else item for item in items))

    return np.frompyfunc(apply, len(inputs), 1)(*(np.asarray(value, object) for value in inputs))


def _equals(number: Traced, constant: float) -> bool:
    return isinstance(number, int | float) and number == constant


def _arithmetic(instruction: str, left: Traced, right: Traced) -> Traced:
    if isinstance(right, np.ndarray):
        return NotImplemented  # NumPy then calls back once for each element
    lanes = left if isinstance(left, Lanes) else right
    emit = getattr(lanes.builder, instruction)
    return Lanes(lanes.builder, emit(lanes.widen(left), lanes.widen(right), flags=_FLAGS))


def _select(condition: Traced, if_true: Traced, if_false: Traced) -> Traced:
    if not isinstance(condition, Lanes):
        return if_true if condition else if_false
    choices = condition.widen(if_true), condition.widen(if_false)
    return Lanes(condition.builder, condition.builder.select(condition.value, *choices))


def llvm_call(name: str, x: Lanes, *others: Lanes) -> Lanes:
    """Return the result of one of LLVM's own functions, such as "floor"."""
    vector, values = x.value.type, [lanes.value for lanes in (x, *others)]
    kind, symbol = (
        ir.FunctionType(vector, [vector] * len(values)),
        f"llvm.{name}.v{vector.count}f32",
    )
    function = cgutils.get_or_insert_function(x.builder.module, kind, symbol)
    return Lanes(x.builder, x.builder.call(function, values))


def _integers(x: Lanes, value: int) -> ir.Constant:
    width = x.value.type.count
    return ir.VectorType(ir.IntType(32), width)([value] * width)


def _polynomial(x: Traced, coefficients: Sequence[float]) -> Traced:
    """Estrin's scheme, whose steps wait less for each other than Horner's."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = itertools.zip_longest(coefficients[0::2], coefficients[1::2], fillvalue=0.0)
    return _polynomial(x * x, [x * odd + even for even, odd in pairs])


def _exp(x: Traced) -> Traced:
    """Split off a power of two, whose bits are written directly; a series does the rest."""
    x = np.minimum(np.maximum(x, -40.0), 40.0)  # keeps later products clear of slow denormals
    octaves = llvm_call("floor", x * (1.0 / math.log(2.0)) + 0.5)
    builder, shift = x.builder, _integers(x, _MANTISSA_BITS)
    biased = builder.fptosi((octaves + _EXPONENT_BIAS).value, shift.type)
    power_of_two = Lanes(builder, builder.bitcast(builder.shl(biased, shift), x.value.type))
    series = [1.0 / math.factorial(order) for order in range(7)]
    return power_of_two * _polynomial(x - octaves * math.log(2.0), series)


def _log(x: Lanes) -> Traced:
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


def _tanh(x: Lanes) -> Traced:
    decay = _exp(x * -2.0)
    return (1.0 - decay) / (1.0 + decay)


def _half_angle(x: Lanes) -> tuple[Traced, Traced]:
    """Return the sine and cosine of half of `x`, once whole turns are taken off it."""
    turns = llvm_call("floor", x * (1.0 / math.tau) + 0.5)
    half = x * 0.5 - turns * math.pi
    terms = [(-1.0) ** (order // 2) / math.factorial(order) for order in range(13)]
    return half * _polynomial(half * half, terms[1::2]), _polynomial(half * half, terms[0::2])


def _sin(x: Lanes) -> Traced:
    sine, cosine = _half_angle(x)
    return 2.0 * sine * cosine


def _cos(x: Lanes) -> Traced:
    sine, _ = _half_angle(x)
    return 1.0 - 2.0 * sine * sine


FUNCTIONS: dict[np.ufunc, Callable[..., Any]] = {
    np.minimum: lambda a, b: a if _equals(b, math.inf) else _select(b < a, b, a),
    np.maximum: lambda a, b: _select(b > a, b, a),
    np.absolute: abs,
    np.floor: functools.partial(llvm_call, "floor"),
    np.sqrt: functools.partial(llvm_call, "sqrt"),
    np.hypot: lambda a, b: np.sqrt(a * a + b * b),
    np.exp: _exp,
    np.log: _log,
    np.power: operator.pow,
    np.tanh: _tanh,
    np.sin: _sin,
    np.cos: _cos,
}
_UFUNCS = FUNCTIONS | {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.less: operator.lt,
    np.greater: operator.gt,
}

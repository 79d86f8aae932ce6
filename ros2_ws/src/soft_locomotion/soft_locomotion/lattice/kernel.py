"""Compiling the lattice's physics into numba kernels, and keeping them on disk.

A step is one sweep over the masses. Springs lead only to later masses, so once a run has pulled on
its own it has all its forces and is needed no more: it is moved while it is still in the cache.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.lattice import physics
from soft_locomotion.lattice.cover import crush, touch
from soft_locomotion.lattice.model import Floor
from soft_locomotion.lattice.tables import (
    FORCE,
    GROUNDS,
    INVERSE_MASS,
    POSITION,
    SPRING_ROWS,
    STRETCH,
    VELOCITY,
)
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Lanes, fingerprint

_KERNEL_SOURCES = (
    *("util/lanes.py", "ground/soft_law.py", "ground/soil_law.py"),
    *(f"lattice/{name}.py" for name in ("model", "physics", "tables", "cover")),
)
_BUNDLES = "int32[:, ::1], float32[:, :, ::1]"


class _Columns:
    """One register's worth of a table's columns, while a kernel is compiled."""

    def __init__(self, builder: ir.IRBuilder, table: Any, offset: ir.Value, width: int) -> None:
        self._builder, self._first = builder, builder.gep(table.data, [offset])
        self._stride = builder.extract_value(table.shape, table.shape.type.count - 1)
        self._vector = ir.VectorType(ir.FloatType(), width)

    def load(self, first: int, count: int = 3) -> Array:
        values = (self._builder.load(self._row(first + row), align=4) for row in range(count))
        return np.array([Lanes(self._builder, value) for value in values])

    def store(self, first: int, values: Any) -> None:
        for row, value in enumerate(values, first):
            vector = value.value if isinstance(value, Lanes) else self._vector(None)
            self._builder.store(vector, self._row(row), align=4)

    def _row(self, row: int) -> ir.Value:
        offset = self._builder.mul(self._stride, self._stride.type(row))
        address = self._builder.gep(self._first, [offset])
        return self._builder.bitcast(address, self._vector.as_pointer())


def _unpacked(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value)
        if isinstance(kind, numba.types.Array)
        else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _multiply_add(left: Lanes, right: Lanes, addend: ir.Value) -> ir.Value:
    """Left to itself, the compiler would not fuse a product that is needed twice."""
    vector, builder = addend.type, left.builder
    name, kind = f"llvm.fmuladd.v{vector.count}f32", ir.FunctionType(vector, [vector] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [left.value, right.value, addend])


def _type_pull(
    _context: Any,
    masses: Any,
    indices: Any,
    springs: Any,
    begin: Any,
    sine: Any,
    cosine: Any,
    width: Any,
) -> Any:
    """Add the forces of the bundles that share a first run, which stays in registers meanwhile."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, links, rows, first, *clock, _ = _unpacked(context, builder, signature, arguments)
        lanes, whole = width.literal_value, first.type

        def index(bundle: ir.Value, column: int) -> ir.Value:
            offset = builder.add(builder.mul(bundle, whole(3)), whole(column))
            return builder.sext(builder.load(builder.gep(links.data, [offset])), whole)

        sin, cos = (Lanes.broadcast(builder, value, lanes) for value in clock)
        one = _Columns(builder, table, index(first, 0), lanes)
        position, velocity = one.load(POSITION), one.load(VELOCITY)
        sums = [cgutils.alloca_once_value(builder, sin.widen(0.0)) for _ in range(3)]
        with cgutils.for_range_slice(builder, first, index(first, 2), whole(1)) as (bundle, _):
            other = _Columns(builder, table, index(bundle, 1), lanes)
            own = _Columns(builder, rows, builder.mul(bundle, whole(SPRING_ROWS * lanes)), lanes)
            a, with_sine, with_cosine, k, dashpot = own.load(0, SPRING_ROWS)
            span, parting = other.load(POSITION) - position, other.load(VELOCITY) - velocity
            rest = a + with_sine * sin + with_cosine * cos
            pull = physics.tension_per_length(span, parting, rest, k, dashpot)
            other.store(FORCE, other.load(FORCE) - span * pull)
            for total, part in zip(sums, span, strict=True):
                builder.store(_multiply_add(part, pull, builder.load(total)), total)
        totals = np.array([Lanes(builder, builder.load(total)) for total in sums])
        one.store(FORCE, one.load(FORCE) + totals)  # loaded only now: the runs may overlap

    single = numba.float32
    return numba.void(masses, indices, springs, numba.intp, single, single, width), emit


def _type_move(
    _context: Any, masses: Any, column: Any, constants: Any, width: Any, ground: Any
) -> Any:
    """Take one semi-implicit Euler step of a run of masses, and clear their forces."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, start, given, *_ = _unpacked(context, builder, signature, arguments)
        kind: Any = GROUNDS[ground.literal_value]
        size = 3 + (len(dataclasses.fields(kind)) if ground.literal_value else 0)
        scalars = (builder.load(builder.gep(given.data, [start.type(i)])) for i in range(size))
        step, gravity, kept, *law = (
            Lanes.broadcast(builder, scalar, width.literal_value) for scalar in scalars
        )
        run = _Columns(builder, table, start, width.literal_value)
        position, before = run.load(POSITION), run.load(VELOCITY)
        mobility = run.load(INVERSE_MASS, 1)[0] * step
        velocity = before * kept + run.load(FORCE) * mobility
        velocity[2] = velocity[2] - np.where(mobility > 0.0, gravity * step, 0.0)
        if kind is SoilLaw:
            stretch = run.load(STRETCH, 2)
            velocity, stretch = physics.on_soil(
                kind(*law), position[2], stretch, velocity, mobility, step
            )
            run.store(STRETCH, stretch)
        elif kind in (Floor, SoftLaw):
            react: Any = physics.on_floor if kind is Floor else physics.on_soft_ground
            run.store(VELOCITY, velocity)
            # Most runs are in the air, where the ground would change nothing.
            lowest = position[2] + np.minimum(np.minimum(velocity[2], -before[2]), 0.0) * step
            bits = builder.bitcast((lowest < 0.0).value, ir.IntType(width.literal_value))
            with builder.if_then(builder.icmp_unsigned("!=", bits, bits.type(0))):
                touched = react(kind(*law), position[2], before, velocity, mobility, step)
                run.store(VELOCITY, map(np.where, [lowest < 0.0] * 3, touched, velocity))
            velocity = run.load(VELOCITY)
        run.store(POSITION, [*(position + velocity * step), *velocity, 0.0, 0.0, 0.0])

    return numba.void(masses, numba.intp, constants, width, ground), emit


_pull = intrinsic(prefer_literal=True)(_type_pull)
_move = intrinsic(prefer_literal=True)(_type_move)


def _fingerprint() -> int:
    return fingerprint(Path(__file__).parents[1] / name for name in _KERNEL_SOURCES)


@functools.cache
def free_kernel(width: int, ground: int) -> Callable[..., None]:
    """Return what steps a lattice on that one of `GROUNDS`. It releases the GIL."""
    sources = _fingerprint()

    def run(
        masses: Array,
        indices: Array,
        springs: Array,
        columns: int,
        given: Array,
        begin: int,
        end: int,
        turn: float,
    ) -> None:
        _ = sources  # closure variables are part of numba's cache key
        for step in range(begin, end):
            sine, cosine = math.sin(step * turn), math.cos(step * turn)
            bundle = 0
            for column in range(0, columns, width):
                if bundle < len(indices) and indices[bundle, 0] == column:
                    _pull(masses, indices, springs, bundle, sine, cosine, width)
                    bundle = indices[bundle, 2]
                _move(masses, column, given, width, ground)

    signature = f"void(float32[:, ::1], {_BUNDLES}, intp, float32[::1], intp, intp, float64)"
    kernel: Callable[..., None] = numba.njit(signature, nogil=True, cache=True)(run)
    return kernel


@functools.cache
def mattress_kernel(width: int) -> Callable[..., None]:
    """Return what steps mattresses under moving points; see `cover.touch`."""
    sources = _fingerprint()

    def run(
        tables: Array,
        indices: Array,
        springs: Array,
        given: Array,
        grid: Array,
        points: Array,
        steps: int,
    ) -> None:
        _ = sources
        for index in range(len(tables)):
            masses, own = tables[index], points[index]
            for _step in range(steps):
                touch(masses, grid, own, given[0])
                crush(masses, grid)
                bundle = 0
                for column in range(0, masses.shape[1], width):
                    if bundle < len(indices) and indices[bundle, 0] == column:
                        _pull(masses, indices, springs, bundle, 0.0, 0.0, width)
                        bundle = indices[bundle, 2]
                    _move(masses, column, given, width, 0)

    stack = "float32[:, :, ::1]"
    signature = f"void({stack}, {_BUNDLES}, float32[::1], float64[::1], float64[:, :, ::1], intp)"
    kernel: Callable[..., None] = numba.njit(signature, nogil=True, cache=True)(run)
    return kernel

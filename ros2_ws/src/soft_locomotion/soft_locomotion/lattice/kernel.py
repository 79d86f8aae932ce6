"""Compiling the lattice's physics into numba kernels, and keeping them on disk.

A step is one sweep over the masses. Springs lead only to later masses, so once a run has pulled on
its own it has all its forces and is needed no more: it is moved while it is still in the cache.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.tracing import equations
from soft_locomotion.lattice import physics, tables
from soft_locomotion.lattice.cover import crush, touch
from soft_locomotion.lattice.model import Floor
from soft_locomotion.lattice.tables import FORCE, POSITION, SPRING_ROWS, VELOCITY
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Columns, Lanes, compiled, fingerprint, llvm_call

_SOURCES = ("util/lanes.py", "ground/*.py", "lattice/*.py")
_BUNDLES = "int32[:, ::1], float32[:, :, ::1]"
_grounds: dict[int, Any] = {}  # classes by kernels' keys, since numba passes on numbers only


def _columns(builder: ir.IRBuilder, table: Any, offset: ir.Value, width: int) -> Columns:
    stride = builder.extract_value(table.shape, table.shape.type.count - 1)
    return Columns(builder, builder.gep(table.data, [offset]), stride, width)


def _unpacked(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value)
        if isinstance(kind, numba.types.Array)
        else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _type_pull(
    _context: Any, masses: Any, indices: Any, springs: Any, begin: Any, clock: Any, width: Any
) -> Any:
    """Add the forces of the bundles that share a first run, which stays in registers meanwhile.

    `clock` is the sine and the cosine of the muscles' phase.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, links, rows, first, pair, _ = _unpacked(context, builder, signature, arguments)
        lanes, whole = width.literal_value, first.type

        def index(bundle: ir.Value, column: int) -> ir.Value:
            offset = builder.add(builder.mul(bundle, whole(3)), whole(column))
            return builder.sext(builder.load(builder.gep(links.data, [offset])), whole)

        sin, cos = (Lanes.broadcast(builder, builder.extract_value(pair, i), lanes) for i in (0, 1))
        one = _columns(builder, table, index(first, 0), lanes)
        position, velocity = one.read(POSITION), one.read(VELOCITY)
        sums = [cgutils.alloca_once_value(builder, sin.widen(0.0)) for _ in range(3)]
        with cgutils.for_range_slice(builder, first, index(first, 2), whole(1)) as (bundle, _):
            other = _columns(builder, table, index(bundle, 1), lanes)
            own = _columns(builder, rows, builder.mul(bundle, whole(SPRING_ROWS * lanes)), lanes)
            a, with_sine, with_cosine, k, dashpot = own.read(0, SPRING_ROWS)
            span, parting = other.read(POSITION) - position, other.read(VELOCITY) - velocity
            rest = a + with_sine * sin + with_cosine * cos
            pull: Any = physics.tension_per_length(span, parting, rest, k, dashpot)
            other.write(FORCE, other.read(FORCE) - span * pull)
            for total, part in zip(sums, span, strict=True):
                # Left to itself, the compiler would not fuse a product that is needed twice.
                added = llvm_call("fmuladd", part, pull, Lanes(builder, builder.load(total)))
                builder.store(added.value, total)
        totals = np.array([Lanes(builder, builder.load(total)) for total in sums])
        one.write(FORCE, one.read(FORCE) + totals)  # loaded only now: the runs may overlap

    two_floats = numba.types.UniTuple(numba.float32, 2)
    return numba.void(masses, indices, springs, numba.intp, two_floats, width), emit


def _type_move(
    _context: Any, masses: Any, column: Any, constants: Any, width: Any, key: Any
) -> Any:
    """Take one semi-implicit Euler step of a run of masses, and clear their forces."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, start, given, *_ = _unpacked(context, builder, signature, arguments)
        kind, lanes = _grounds.get(key.literal_value), width.literal_value
        size = 3 + (len(dataclasses.fields(kind)) if kind else 0)
        scalars = (builder.load(builder.gep(given.data, [start.type(i)])) for i in range(size))
        step, gravity, kept, *parameters = (Lanes.broadcast(builder, x, lanes) for x in scalars)
        run = _columns(builder, table, start, lanes)
        position, before = run.read(POSITION), run.read(VELOCITY)
        mobility = run.read(tables.INVERSE_MASS, 1)[0] * step
        velocity = before * kept + run.read(FORCE) * mobility
        velocity[2] = velocity[2] - np.where(mobility > 0.0, gravity * step, 0.0)
        if kind:
            ground, state = kind(*parameters), run.read(tables.LAW_STATE, kind.STATE_SIZE)
            react: Any = physics.on_floor if kind is Floor else physics.on_law
            mass = physics.Mass(position[2], before, velocity, mobility, state)
            if len(state):
                velocity, state = react(ground, mass, step)
                run.write(tables.LAW_STATE, state)
            else:
                # Most runs are in the air, where a ground without a state would change nothing.
                run.write(VELOCITY, velocity)
                sinking = np.minimum(np.minimum(velocity[2], -before[2]), 0.0)
                low = position[2] + sinking * step < 0.0
                bits = builder.bitcast(low.value, ir.IntType(lanes))
                with builder.if_then(builder.icmp_unsigned("!=", bits, bits.type(0))):
                    run.write(VELOCITY, np.where(low, react(ground, mass, step)[0], velocity))
                velocity = run.read(VELOCITY)
        run.write(POSITION, [*(position + velocity * step), *velocity, 0.0, 0.0, 0.0])

    return numba.void(masses, numba.intp, constants, width, key), emit


_pull = intrinsic(prefer_literal=True)(_type_pull)
_move = intrinsic(prefer_literal=True)(_type_move)


def free_kernel(width: int, ground: Floor | ContactLaw | None) -> Callable[..., None]:
    """Return what steps a lattice on that kind of ground."""
    if isinstance(ground, ContactLaw):
        kind: type = ground.kind
        return _free_kernel(width, kind, equations(ground.kind))
    return _free_kernel(width, Floor if ground else None)


@functools.cache
def _free_kernel(width: int, kind: type | None, law: str = "") -> Callable[..., None]:
    key = fingerprint(_SOURCES, width, law or kind)
    _grounds[key] = kind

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
        for step in range(begin, end):
            clock, bundle = (math.sin(step * turn), math.cos(step * turn)), 0
            for column in range(0, columns, width):
                if bundle < len(indices) and indices[bundle, 0] == column:
                    _pull(masses, indices, springs, bundle, clock, width)
                    bundle = indices[bundle, 2]
                _move(masses, column, given, width, key)

    signature = f"void(float32[:, ::1], {_BUNDLES}, intp, float32[::1], intp, intp, float64)"
    return compiled(run, signature, key)


@functools.cache
def mattress_kernel(width: int) -> Callable[..., None]:
    """Return what steps mattresses under moving points; see `cover.touch`."""

    def run(
        mattresses: Array,
        indices: Array,
        springs: Array,
        given: Array,
        grid: Array,
        points: Array,
        steps: int,
    ) -> None:
        for index in range(len(mattresses)):
            masses, own = mattresses[index], points[index]
            for _step in range(steps):
                touch(masses, grid, own, given[0])
                crush(masses, grid)
                bundle = 0
                for column in range(0, masses.shape[1], width):
                    if bundle < len(indices) and indices[bundle, 0] == column:
                        _pull(masses, indices, springs, bundle, (0.0, 0.0), width)
                        bundle = indices[bundle, 2]
                    _move(masses, column, given, width, 0)

    stack = "float32[:, :, ::1]"
    signature = f"void({stack}, {_BUNDLES}, float32[::1], float64[::1], float64[:, :, ::1], intp)"
    return compiled(run, signature, fingerprint(_SOURCES, width, "mattress"))

"""Compiling the physics into a numba kernel, and keeping it on disk."""

import dataclasses
import functools
import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.actuator import Actuator
from soft_locomotion.sim.native import table
from soft_locomotion.sim.native.fetching import deliver, prefetch, prefetch_commands
from soft_locomotion.sim.native.joints import joint_terms
from soft_locomotion.sim.native.readout import read_out
from soft_locomotion.sim.native.stepping import advance
from soft_locomotion.sim.native.table import Batch, Inputs, Model
from soft_locomotion.util.arrays import Array, Numeric
from soft_locomotion.util.flow import Flow, Lookup
from soft_locomotion.util.lanes import compiled, fingerprint

# (the batches' tables, the readout, the `Inputs`, a `DelayLine`'s sent, per_robot and due, how
# many of a command's fields may have changed, the batches to step, first step of the period, end
# step, time step in s). With no steps, it only writes the readout.
Kernel = Callable[
    [Array, Array, tuple[Array, ...], Array, Array, Array, int, Array, int, int, float], None
]

_INPUT_COUNT = len(dataclasses.fields(Inputs))
_KERNEL_SOURCES = (
    "robot/*.py",
    "ground/*.py",
    "sim/native/*.py",
    "sim/interface.py",
    "util/lanes.py",
    "util/flow.py",
)
_COMPILING = (
    "Compiling the physics engine for this processor, which takes some seconds. "
    "It is kept for next time."
)
_log = logging.getLogger(__name__)
_models: dict[int, Model] = {}  # by their keys, since numba can pass on a number but no object


def _batch(context: Any, builder: Any, signature: Any, arguments: Any) -> Batch:
    """Return the batch named by an intrinsic's first arguments: model's key, table and inputs."""
    key, table_type, input_types, *_ = signature.args
    model = _models[key.literal_value]
    # Thousands of registers lie on the stack, and unaligned each would straddle two cache lines.
    builder.function.attributes.alignstack = 4 * model.width
    builder.function.attributes.add("noinline")  # llvmlite drops an alignment that stands alone
    flow, view = Flow(builder, model.width), context.make_array(input_types.dtype)
    arrays = (view(context, builder, each) for each in cgutils.unpack_tuple(builder, arguments[2]))
    inputs = Inputs(*(Lookup(flow, array.data, array.nitems) for array in arrays))
    rows = context.make_array(table_type)(context, builder, arguments[1])
    return Batch(flow, model, rows.data, inputs)


def _type_advance(_context: Any, key: Any, rows: Any, inputs: Any, step: Any, elapsed: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _log.warning(_COMPILING)
        batch = _batch(context, builder, signature, arguments)
        advance(batch, *map(batch.flow.broadcast, arguments[3:]))

    return numba.void(key, rows, inputs, numba.float32, numba.float32), emit


def _type_read_out(_context: Any, key: Any, rows: Any, inputs: Any, out: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        batch = _batch(context, builder, signature, arguments)
        array = context.make_array(signature.args[3])(context, builder, arguments[3])
        first, stride = (
            builder.gep(array.data, [arguments[4]]),
            builder.extract_value(array.shape, 1),
        )
        shapes = table.READOUT | table.LATTICE_READOUT
        read_out(batch, table.quantities(batch.flow, shapes, first, stride))

    return numba.void(key, rows, inputs, out, column), emit


_advance = intrinsic(prefer_literal=True)(_type_advance)
_read_out = intrinsic(prefer_literal=True)(_type_read_out)


def trace(model: Model, part: Callable[[Batch, Numeric, Numeric], object]) -> ir.Module:
    """Return the instructions of `stepping.advance`, or of a part that takes the same arguments."""
    pointer = ir.FloatType().as_pointer()
    arguments = (pointer, pointer, cgutils.intp_t, ir.FloatType(), ir.FloatType())
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), arguments), "step")
    flow = Flow(ir.IRBuilder(function.append_basic_block()), model.width)
    rows, numbers, size, *times = function.args
    inputs = Inputs(*[Lookup(flow, numbers, size)] * _INPUT_COUNT)
    part(Batch(flow, model, rows, inputs), *map(flow.broadcast, times))
    flow.builder.ret_void()
    return function.module


def cache_key(model: Model) -> int:
    """Hash all that goes into a kernel: the package's code, the model's values and its equations.

    A user's actuator may use any file or constant, so it is known by its instructions.
    """
    kind = type(model.robot.actuator)
    try:
        actuator = None if kind is Actuator else trace(model, joint_terms)
    except (TypeError, ValueError) as error:
        raise SoftLocomotionError(f"{kind.__name__} cannot be compiled: {error}") from error
    with np.printoptions(floatmode="unique", legacy=False):
        return fingerprint(_KERNEL_SOURCES, str(model), str(actuator))


@functools.cache
def compile_kernel(model: Model) -> Kernel:
    """Return the model's kernel. It releases the GIL, so threads can share the tables."""
    key, width = cache_key(model), model.width
    _models[key] = model

    # What walking robots use of a table: all before the slots, and the first slot of each leg.
    slots, slot_rows = table.ROWS["slots"].start, table.STATE.stop
    firsts = (slots + slot_rows * first for first in table.FIRST_SLOTS[:4])
    usual = np.concatenate([np.arange(slots), *(first + np.arange(slot_rows) for first in firsts)])
    ahead = usual[:: Lookup.ROW // width] * width

    def run(
        tables: Array,
        out: Array,
        inputs: tuple[Array, ...],
        sent: Array,
        per_robot: Array,
        due: Array,
        fields: int,
        batches: Array,
        begin: int,
        stop: int,
        time_step: float,
    ) -> None:
        for batch in batches:
            rows, robot = tables[batch], batch * width
            if begin == 0 < stop:
                deliver(rows, sent, per_robot, due, fields, robot, width)
                prefetch_commands(sent, per_robot, due, robot + width, width)
            for step in range(begin, stop):
                for index in range(step - begin, len(ahead), stop - begin):
                    prefetch(rows, rows.size + ahead[index])
                for row in range(step - begin, len(out), stop - begin):
                    prefetch(out, row * out.shape[1] + robot + width)
                _advance(key, rows, inputs, time_step, np.float32(step * time_step))
            _read_out(key, rows, inputs, out, robot)

    arrays = f"f4[:, :, ::1], f4[:, ::1], UniTuple(f4[::1], {_INPUT_COUNT})"
    commands = "f4[:, :, :, ::1], uintp[:, ::1], intp[:, ::1]"
    return compiled(run, f"void({arrays}, {commands}, intp, intp[::1], intp, intp, f4)", key)

"""Compiling the physics into a numba kernel, and keeping it on disk."""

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
from soft_locomotion.sim.native import joints, stepping
from soft_locomotion.sim.native.block import USUAL_ROW_COUNT, Block, Model
from soft_locomotion.sim.native.fetching import deliver, prefetch, prefetch_commands
from soft_locomotion.util.arrays import Array, Numeric
from soft_locomotion.util.lanes import compiled, fingerprint

# (table, a `DelayLine`'s sent, per_robot and due, first block, end block, first step of the
# period, end step, time step in s). With no steps, it only refreshes the readout.
Kernel = Callable[[Array, Array, Array, Array, int, int, int, int, float], None]

_KERNEL_SOURCES = (
    "robot/*.py",
    "ground/*.py",
    "sim/native/*.py",
    "sim/interface.py",
    "util/lanes.py",
)
_COMPILING = (
    "Compiling the physics engine for this processor, which takes some seconds. "
    "It is kept for next time."
)
_log = logging.getLogger(__name__)
_models: dict[int, Model] = {}  # by their keys, since numba can pass on a number but no object


def _block(context: Any, builder: Any, signature: Any, arguments: Any) -> Block:
    """Return the block named by an intrinsic's first arguments: table, column and model's key."""
    model = _models[signature.args[2].literal_value]
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    # Thousands of registers spill to the stack, and unaligned each would straddle two cache lines.
    builder.function.attributes.alignstack = 4 * model.width
    builder.function.attributes.add("noinline")  # llvmlite drops an alignment that stands alone
    stride = builder.extract_value(table.shape, 1)
    return Block(builder, builder.gep(table.data, [arguments[1]]), stride, model)


def _type_advance(_context: Any, table: Any, column: Any, key: Any, step: Any, elapsed: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _log.warning(_COMPILING)
        block = _block(context, builder, signature, arguments)
        stepping.advance(block, block.broadcast(arguments[3]), block.broadcast(arguments[4]))

    return numba.void(table, column, key, numba.float32, numba.float32), emit


def _type_read_out(_context: Any, table: Any, column: Any, key: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stepping.read_out(_block(context, builder, signature, arguments))

    return numba.void(table, column, key), emit


_advance = intrinsic(prefer_literal=True)(_type_advance)
_read_out = intrinsic(prefer_literal=True)(_type_read_out)


def trace(model: Model, part: Callable[[Block, Numeric, Numeric], object]) -> ir.Module:
    """Return the instructions of `stepping.advance`, or of a part that takes the same arguments."""
    arguments = (ir.FloatType().as_pointer(), cgutils.intp_t, ir.FloatType(), ir.FloatType())
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), arguments), "step")
    builder, (table, stride, *times) = ir.IRBuilder(function.append_basic_block()), function.args
    block = Block(builder, table, stride, model)
    part(block, *map(block.broadcast, times))
    builder.ret_void()
    return function.module


def cache_key(model: Model) -> int:
    """Hash all that goes into a kernel: the package's code, the model's values and its equations.

    A user's actuator may use any file or constant, so it is known by its instructions.
    """
    kind = type(model.robot.actuator)
    try:
        actuator = None if kind is Actuator else trace(model, joints.joint_terms)
    except (TypeError, ValueError) as error:
        raise SoftLocomotionError(f"{kind.__name__} cannot be compiled: {error}") from error
    with np.printoptions(floatmode="unique", legacy=False):
        return fingerprint(_KERNEL_SOURCES, str(model), str(actuator))


@functools.cache
def compile_kernel(model: Model) -> Kernel:
    """Return the model's kernel. It releases the GIL, so threads can share a table."""
    key, width = cache_key(model), model.width
    _models[key] = model

    def run(
        table: Array,
        sent: Array,
        per_robot: Array,
        due: Array,
        first: int,
        end: int,
        begin: int,
        stop: int,
        time_step: float,
    ) -> None:
        for block in range(first, end):
            if begin == 0 < stop:
                deliver(table, sent, per_robot, due, block * width, width)
                prefetch_commands(sent, per_robot, due, (block + 1) * width, width)
            for step in range(begin, stop):
                for row in range(step - begin, USUAL_ROW_COUNT, stop - begin):
                    prefetch(table, row * table.shape[1] + (block + 1) * width)
                elapsed = np.float32(step * time_step)
                _advance(table, block * width, key, time_step, elapsed)
            _read_out(table, block * width, key)

    arrays = "f4[:, ::1], f4[:, :, :, ::1], uintp[:, ::1], intp[:, ::1]"
    return compiled(run, f"void({arrays}, intp, intp, intp, intp, f4)", key)

"""Compiling the physics into a numba kernel, and keeping it on disk."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from soft_locomotion.files.resources import share_directory
from soft_locomotion.sim.native import stepping
from soft_locomotion.sim.native.block import USUAL_ROW_COUNT, Block
from soft_locomotion.sim.native.commands import deliver, prefetch_commands
from soft_locomotion.sim.native.prefetch import prefetch
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import fingerprint

# (table, a `CommandFeed`'s sent, each_own and due, first block, end block, first step of the
# period, end step, time step in s). With no steps, it only refreshes the readout.
Kernel = Callable[[Array, Array, Array, Array, int, int, int, int, float], None]

_KERNEL_SOURCES = (
    *("robot/description.py", "robot/limits.py", "robot/rotations.py"),
    *("ground/*law*.py", "sim/interface.py", "sim/native/*.py", "util/lanes.py"),
)
_COMPILING = (
    "Compiling the physics engine for this processor, which takes some seconds. "
    "It is kept for next time."
)
_log = logging.getLogger(__name__)


def _block(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Block:
    """Return the block named by an intrinsic's first two arguments, the table and a column."""
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    # Thousands of registers spill to the stack, and unaligned each would straddle two cache lines.
    builder.function.attributes.alignstack = 4 * width
    builder.function.attributes.add("noinline")  # llvmlite drops an alignment that stands alone
    stride = builder.extract_value(table.shape, 1)
    return Block(builder, builder.gep(table.data, [arguments[1]]), stride, width)


def _type_advance(
    _context: Any,
    table: Any,
    column: Any,
    time_step: Any,
    elapsed: Any,
    width: Any,
    body: Any,
    ground: Any,
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _log.warning(_COMPILING)
        block = _block(context, builder, signature, arguments, width.literal_value)
        step, into_period = block.broadcast(arguments[2]), block.broadcast(arguments[3])
        stepping.advance(block, step, into_period, body.literal_value, ground.literal_value)

    return numba.void(table, column, numba.float32, numba.float32, width, body, ground), emit


def _type_read_out(
    _context: Any, table: Any, column: Any, width: Any, body: Any, ground: Any
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block = _block(context, builder, signature, arguments, width.literal_value)
        stepping.read_out(block, body.literal_value, ground.literal_value)

    return numba.void(table, column, width, body, ground), emit


_advance = intrinsic(prefer_literal=True)(_type_advance)
_read_out = intrinsic(prefer_literal=True)(_type_read_out)


def _sources() -> list[Path]:
    package = Path(__file__).parents[2]
    code = sorted(path for pattern in _KERNEL_SOURCES for path in package.glob(pattern))
    return [*code, share_directory() / "config" / "go1.yaml"]


@functools.cache
def compile_kernel(width: int, body_contact: bool, ground: int = stepping.PLANE) -> Kernel:
    """Return the kernel for that SIMD width. It releases the GIL, so threads can share a table."""
    version = fingerprint(_sources())

    def run(
        table: Array,
        sent: Array,
        each_own: Array,
        due: Array,
        first: int,
        end: int,
        begin: int,
        stop: int,
        time_step: float,
    ) -> None:
        _ = version  # closure variables are part of numba's cache key
        for block in range(first, end):
            if begin == 0 < stop:
                deliver(table, sent, each_own, due, block * width, width)
                prefetch_commands(sent, each_own, due, (block + 1) * width, width)
            for step in range(begin, stop):
                for row in range(step - begin, USUAL_ROW_COUNT, stop - begin):
                    prefetch(table, row * table.shape[1] + (block + 1) * width)
                elapsed = np.float32(step * time_step)
                _advance(table, block * width, time_step, elapsed, width, body_contact, ground)
            _read_out(table, block * width, width, body_contact, ground)

    arrays = "f4[:, ::1], f4[:, :, :, ::1], uintp[:, ::1], f4[:, ::1]"
    signature = f"void({arrays}, intp, intp, intp, intp, f4)"
    kernel: Kernel = numba.njit(signature, nogil=True, cache=True)(run)
    return kernel

"""Compiling the physics into a numba kernel, and keeping it on disk."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from soft_locomotion.arrays import Array
from soft_locomotion.resources import share_directory
from soft_locomotion.sim.native import stepping
from soft_locomotion.sim.native.block import Block

# (table, first block, end block, first step of the period, end step, time step in s).
# With no steps, it only refreshes the readout.
Kernel = Callable[[Array, int, int, int, int, float], None]

_KERNEL_SOURCES = (
    *("robot/description.py", "robot/limits.py", "robot/rotations.py"),
    *("ground/*law*.py", "sim/interface.py", "sim/native/*.py", "lanes.py"),
)
_log = logging.getLogger(__name__)


def _block(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Block:
    """Return the block named by an intrinsic's first two arguments, the table and a column."""
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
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
        _log.warning("Compiling the physics engine for this processor; it is kept for next time.")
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


def _fingerprint() -> int:
    """Hash all that goes into the kernel; numba itself notices changes to this file only."""
    package = Path(__file__).parents[2]
    sources = [path for pattern in _KERNEL_SOURCES for path in package.glob(pattern)]
    digest = hashlib.sha256()
    for path in (*sorted(sources), share_directory() / "config" / "go1.yaml"):
        digest.update(path.read_bytes())
    return int.from_bytes(digest.digest()[:7], "big")


@functools.cache
def compile_kernel(width: int, body_contact: bool, ground: int = stepping.PLANE) -> Kernel:
    """Return the kernel for that SIMD width. It releases the GIL, so threads can share a table."""
    fingerprint = _fingerprint()

    def run(table: Array, first: int, end: int, begin: int, stop: int, time_step: float) -> None:
        _ = fingerprint  # closure variables are part of numba's cache key
        for block in range(first, end):
            for step in range(begin, stop):
                elapsed = np.float32(step * time_step)
                _advance(table, block * width, time_step, elapsed, width, body_contact, ground)
            _read_out(table, block * width, width, body_contact, ground)

    signature = "void(float32[:, ::1], intp, intp, intp, intp, float32)"
    kernel: Kernel = numba.njit(signature, nogil=True, cache=True)(run)
    return kernel

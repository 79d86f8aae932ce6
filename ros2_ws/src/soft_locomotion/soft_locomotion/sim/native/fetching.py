"""How a kernel fetches a batch's commands, and asks for the next batch's memory ahead of time.

Commands stay in the `DelayLine` until the kernel comes to their batch. NumPy would gather and
transpose them all on one thread, which is slow once they outgrow the cache. A batch's readout and
commands also lie too far apart for the processor to foresee them, so it is given hints.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from soft_locomotion.sim.native.table import ROWS
from soft_locomotion.util.arrays import Array

_FIRST_ROW = ROWS["commands"].start
_HINTS = (0, 2, 1)  # of llvm.prefetch: for reading, into the second cache, as data


def _type_prefetch(_context: Any, array: Any, _index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        operands = [address, *map(cgutils.int32_t, _HINTS)]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch")
        builder.call(function, operands)

    return numba.void(array, numba.intp), emit


# prefetch(array, flat index), in a kernel. It is only a hint, and safe beyond the array's end.
prefetch = intrinsic(_type_prefetch)


@register_jitable  # type: ignore[untyped-decorator]
def deliver(
    table: Array, sent: Array, per_robot: Array, due: Array, fields: int, first: int, width: int
) -> None:
    """Copy the first `fields` of the commands that are due into a batch's (rows, width) table."""
    for robot in range(np.uintp(first), np.uintp(min(first + width, due.shape[1]))):
        for side in range(2):
            slot = np.uintp(due[side, robot])
            for field in range(fields):
                owner = robot * per_robot[slot, field]
                for joint in range(12):
                    row = np.uintp(_FIRST_ROW + 36 * side + 12 * field + joint)
                    table[row, robot - np.uintp(first)] = sent[slot, field, owner, joint]


@register_jitable  # type: ignore[untyped-decorator]
def prefetch_commands(sent: Array, per_robot: Array, due: Array, first: int, width: int) -> None:
    """Ask for what `deliver` will read for a batch."""
    count = due.shape[1]
    for robot in range(first, min(first + width, count)):
        for side in range(2):
            slot = due[side, robot]
            for field in range(3):
                if per_robot[slot, field]:
                    start = 12 * ((3 * slot + field) * count + robot)
                    prefetch(sent, start)
                    prefetch(sent, start + 11)

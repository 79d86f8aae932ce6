"""Asking for a block's memory while the block before it is computed.

Its rows and commands lie too far apart for the processor to foresee them. Without this, a batch
that has outgrown the cache waits for each.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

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

"""Branches, loops and memory for a kernel that is written on `Lanes`.

The body of a `with` is traced once, and the kernel runs it as often as it needs. So lanes that are
made inside can leave it only through a `Memory`. A bound of a loop and an index into memory are
*uniform*: a constant, or `Lanes` that hold the same whole number for every robot.
"""

import contextlib
import copy
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import ArrayLike

from soft_locomotion.util.arrays import Array
from soft_locomotion.util.lanes import Lanes, Traced

Item = TypeVar("Item")
Record = TypeVar("Record")
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_PURE = ("readnone", "nounwind")


class _Shared:
    """Part of the kernel itself, which a record refers to and does not hold."""

    def __deepcopy__(self, memo: object) -> "_Shared":
        return self


class Flow(_Shared):
    """Emits the control flow of one kernel, whose registers hold `width` robots."""

    def __init__(self, builder: ir.IRBuilder, width: int) -> None:
        self.builder, self.width = builder, width
        self.vector, self._tags = ir.VectorType(_FLOAT, width), itertools.count()
        self._loops: list[tuple[ir.Block, ir.Block]] = []  # where each goes on, and where it ends

    def broadcast(self, scalar: ir.Value) -> Traced:
        """Return a float32 of the kernel in every lane."""
        return Lanes.broadcast(self.builder, scalar, self.width)

    def widen(self, number: Traced) -> ir.Value:
        """Return lanes or a constant as a vector."""
        return Lanes(self.builder, self.vector(None)).widen(number)

    def whole(self, uniform: Traced) -> ir.Value:
        """Return a uniform number as an integer of the kernel."""
        if isinstance(uniform, _Index):
            return uniform.whole
        first = self.builder.extract_element(self.widen(uniform), _INT(0))
        return self.builder.fptosi(first, cgutils.intp_t)

    @contextlib.contextmanager
    def when(self, condition: Traced) -> Iterator[None]:
        """Run the body, for all robots, only if `condition` holds for any."""
        with self.builder.if_then(self._any(condition)):
            yield

    @contextlib.contextmanager
    def unless(self, condition: Traced) -> Iterator[None]:
        """Run the body only if `condition` holds for no robot."""
        with self.builder.if_then(self.builder.not_(self._any(condition))):
            yield

    @contextlib.contextmanager
    def loop(self, stop: Traced = 2**31, start: Traced = 0) -> Iterator[Traced]:
        """Run the body with each uniform number from `start` up to `stop`."""
        builder, end = self.builder, self.whole(stop)
        with self._turns(self.whole(start), lambda i: builder.add(i, i.type(1))) as index:
            self._go_on_if(builder.icmp_signed("<", index, end), self._loops[-1][1])
            yield _Index(self, index)

    @contextlib.contextmanager
    def each(self, conditions: Iterable[Traced]) -> Iterator[Traced]:
        """Run the body with the index of each of up to 31 conditions that holds for any robot.

        This costs less than a branch for each, which the processor would often guess wrong.
        """
        builder, kind = self.builder, _INT
        first = kind(0)
        for index, condition in enumerate(conditions):
            if condition is not False:
                bit = builder.shl(builder.zext(self._any(condition), kind), kind(index))
                first = self.disguised(builder.or_(first, bit))  # so that it is worked out here
        with self._turns(first, lambda i: builder.and_(i, builder.sub(i, kind(1)))) as left:
            self._go_on_if(builder.icmp_unsigned("!=", left, kind(0)), self._loops[-1][1])
            yield _Index(self, builder.zext(builder.cttz(left, cgutils.true_bit), cgutils.intp_t))

    def interleaved(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield the items of a Python loop, and then mix the instructions of its turns.

        The turns may neither branch nor depend on each other. A processor looks only some dozens
        of instructions ahead, so it would otherwise wait through one turn after another.
        """
        code = self.builder.block.instructions
        edges = [len(code)]
        for item in items:
            yield item
            edges.append(len(code))
        turns = itertools.zip_longest(*(code[a:b] for a, b in itertools.pairwise(edges)))
        code[edges[0] :] = [each for mixed in turns for each in mixed if each is not None]

    def continue_unless(self, condition: Traced) -> None:
        """Skip the rest of this turn of the loop, unless `condition` holds for any robot."""
        self._go_on_if(self._any(condition), self._loops[-1][0])

    def continue_if(self, condition: Traced) -> None:
        """Skip the rest of this turn of the loop, if `condition` holds for any robot."""
        self._go_on_if(self.builder.not_(self._any(condition)), self._loops[-1][0])

    def break_unless(self, condition: Traced) -> None:
        """Leave the loop, unless `condition` holds for any robot."""
        self._go_on_if(self._any(condition), self._loops[-1][1])

    def disguised(self, value: ir.Value) -> ir.Value:
        """Pass an integer or a pointer through an empty instruction, which LLVM cannot see into."""
        code = ir.InlineAsm(ir.FunctionType(value.type, [value.type, _INT]), "", "=r,0,i")
        return self.builder.call(code, [value, _INT(next(self._tags))], attrs=_PURE)

    def memory(self, shape: tuple[int, ...], values: Traced = None) -> "Memory":
        """Return room on the kernel's stack, filled with `values` if there are any."""
        with self.builder.goto_entry_block():
            room = self.builder.alloca(ir.ArrayType(self.vector, math.prod(shape)))
            memory = Memory(self, self.builder.bitcast(room, _FLOAT.as_pointer()), shape)
        if values is not None:
            memory[...] = values
        return memory

    def pick(self, choices: ArrayLike, index: Traced) -> Traced:
        """Return constant `choices` at a uniform index. What all of them share stays constant."""
        builder, table = self.builder, np.asarray(choices, float)
        kind = ir.ArrayType(_FLOAT, table.size)
        name = builder.module.get_unique_name("choices")
        stored = cgutils.global_constant(builder.module, name, kind(table.ravel().tolist()))
        row = builder.mul(self.whole(index), cgutils.intp_t(table[0].size))
        first = builder.gep(stored, [cgutils.intp_t(0), row])
        picked = table[:1].astype(object)
        for place in np.flatnonzero(np.ptp(table, axis=0)).tolist():
            picked.flat[place] = self.broadcast(builder.load(builder.gep(first, [_INT(place)])))
        return picked[0]

    @contextlib.contextmanager
    def _turns(self, first: ir.Value, after: Callable[[ir.Value], ir.Value]) -> Iterator[ir.Value]:
        """Repeat the body with an integer of the kernel, until it leaves."""
        builder = self.builder
        counter = cgutils.alloca_once_value(builder, first)
        head, end = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(head)
        builder.position_at_end(head)
        self._loops.append((head, end))
        now = builder.load(counter)
        builder.store(after(now), counter)
        yield now
        builder.branch(self._loops.pop()[0])
        builder.position_at_end(end)

    def _any(self, condition: Lanes) -> ir.Value:
        bits = self.builder.bitcast(condition.value, ir.IntType(self.width))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def _go_on_if(self, truth: ir.Value, otherwise: ir.Block) -> None:
        rest = self.builder.append_basic_block()
        self.builder.cbranch(truth, rest, otherwise)
        self.builder.position_at_end(rest)


class _Index(Lanes):
    """A loop's index, which is at hand as an integer too."""

    def __init__(self, flow: Flow, whole: ir.Value) -> None:
        super().__init__(flow.builder, flow.broadcast(flow.builder.sitofp(whole, _FLOAT)).value)
        self.whole = whole


class _VolatileStore(ir.StoreInstr):  # type: ignore[misc]
    """LLVM would turn some stores into masked ones, which are very slow on AMD's processors."""

    def descr(self, buf: list[str]) -> None:
        super().descr(buf)
        buf[-1] = buf[-1].replace("store", "store volatile", 1)


class Memory(_Shared):
    """An array of registers. It is indexed as NumPy's are, and also by uniform `Lanes`."""

    def __init__(
        self, flow: Flow, first: ir.Value, shape: tuple[int, ...], stride: ir.Value | None = None
    ) -> None:
        """`first` points to a float. Registers follow each other, or are `stride` floats apart."""
        self._flow, self._first, self._stride = flow, first, stride
        self._places = np.arange(math.prod(shape)).reshape(shape)

    def __getitem__(self, key: Any) -> Traced:
        builder = self._flow.builder
        load = np.frompyfunc(lambda address: Lanes(builder, builder.load(address, align=4)), 1, 1)
        return load(self._addresses(key))

    def __setitem__(self, key: Any, values: Traced) -> None:
        flow = self._flow
        for address, value in np.broadcast(self._addresses(key), np.asarray(values, object)):
            store = flow.builder.store(flow.widen(value), address, align=4)
            if any(isinstance(part, Lanes) for part in np.asarray(key, object).flat):
                store.__class__ = _VolatileStore

    def afresh(self, key: Any = ...) -> Traced:
        """Return lanes that are loaded where they are used, so they follow later writes.

        LLVM would keep what an earlier line has loaded or stored. Once the registers are full,
        it copies that to the stack and loads it from there, which only adds work.
        """
        addresses = self._addresses(key, disguised=True)
        return np.frompyfunc(lambda address: _Field(self._flow.builder, address), 1, 1)(addresses)

    def _addresses(self, key: Any, disguised: bool = False) -> Array:
        """Return the kernel's pointers to those registers."""
        flow, builder = self._flow, self._flow.builder
        stride = cgutils.intp_t(flow.width) if self._stride is None else self._stride
        first, fixed = self._first, []
        for axis, part in enumerate(key if isinstance(key, tuple) else (key,)):
            if isinstance(part, Lanes | float):
                size = cgutils.intp_t(math.prod(self._places.shape[axis + 1 :]))
                first = builder.gep(
                    first, [builder.mul(flow.whole(part), builder.mul(size, stride))]
                )
            fixed.append(0 if isinstance(part, Lanes | float) else part)
        first = flow.disguised(first) if disguised else first
        places = np.asarray(self._places[tuple(fixed)])
        addresses = np.empty(places.shape, object)
        for index, place in enumerate(places.ravel().tolist()):
            if self._stride is None:
                offset = cgutils.intp_t(place * flow.width)
            else:
                offset = builder.mul(stride, cgutils.intp_t(place))
            address = builder.gep(first, [offset])
            addresses.flat[index] = builder.bitcast(address, flow.vector.as_pointer())
        return addresses


class Records(_Shared, Generic[Record]):
    """Room for `count` objects that hold lanes. They are all written by one line of the kernel."""

    def __init__(self, flow: Flow, count: int) -> None:
        self._flow, self._count = flow, count

    def __setitem__(self, index: Traced, record: Record) -> None:
        fields: list[Lanes] = []
        copy.deepcopy(record, {Lanes: fields.append})  # type: ignore[dict-item]
        self._template, self._memory = record, self._flow.memory((self._count, len(fields)))
        self._memory[index] = fields

    def __getitem__(self, index: Traced) -> Record:
        fields = iter(self._memory.afresh(index))
        return copy.deepcopy(self._template, {Lanes: lambda _: next(fields)})  # type: ignore[dict-item]


class _Field(Lanes):
    """Lanes that are loaded where they are used. All at once, they would overflow the registers."""

    def __init__(self, builder: ir.IRBuilder, address: ir.Value) -> None:
        self.builder, self._address = builder, address

    @property
    def value(self) -> ir.Value:
        return self.builder.load(self._address, align=4)


class Lookup(_Shared):
    """A flat float32 array, in which each robot looks up a place of its own.

    An index that is out of range, or not a number, reads the nearest end.
    """

    ROW = 16  # floats in a row: one cache line, and a whole number of registers

    def __init__(self, flow: Flow, first: ir.Value, size: ir.Value) -> None:
        self._flow, self._first = flow, first
        self._size = flow.broadcast(flow.builder.sitofp(size, _FLOAT))

    def uniform(self, index: int) -> Traced:
        """Return one number, for all robots."""
        builder = self._flow.builder
        return self._flow.broadcast(builder.load(builder.gep(self._first, [_INT(index)])))

    def __getitem__(self, index: Traced) -> Traced:
        builder, gathered = self._flow.builder, self._flow.vector(None)
        for lane, address in enumerate(self._addresses(index, 1)):
            gathered = builder.insert_element(gathered, builder.load(address), _INT(lane))
        return Lanes(builder, gathered)

    def row(self, index: Traced) -> Array:
        """Return the (ROW,) lanes of each robot's row. It is loaded whole, and then transposed."""
        builder, vector, width = self._flow.builder, self._flow.vector, self._flow.width
        rows = [builder.bitcast(a, vector.as_pointer()) for a in self._addresses(index, self.ROW)]
        squares = [
            [builder.load(builder.gep(row, [_INT(part)]), align=4) for row in rows]
            for part in range(self.ROW // width)
        ]
        columns = itertools.chain.from_iterable(map(self._transposed, squares))
        return np.array([Lanes(builder, column) for column in columns])

    def _addresses(self, index: Traced, size: int) -> list[ir.Value]:
        builder, width = self._flow.builder, self._flow.width
        last = self._size * (1.0 / size) - 1.0
        within: Traced = np.where(index > 0.0, np.minimum(index, last), 0.0)
        whole = builder.fptosi(within.value, ir.VectorType(_INT, width))
        each = (builder.extract_element(whole, _INT(lane)) for lane in range(width))
        offsets = (builder.mul(builder.zext(i, cgutils.intp_t), cgutils.intp_t(size)) for i in each)
        return [builder.gep(self._first, [offset]) for offset in offsets]

    def _transposed(self, square: list[ir.Value]) -> list[ir.Value]:
        """Swap the two quarters off the diagonal, then likewise within each quarter, and so on."""
        builder, width = self._flow.builder, self._flow.width
        order, half = ir.VectorType(_INT, width), width // 2
        while half:
            upper = order([i + width - half if i & half else i for i in range(width)])
            lower = order([i + width if i & half else i + half for i in range(width)])
            square = [
                builder.shuffle_vector(
                    square[i & ~half], square[i | half], lower if i & half else upper
                )
                for i in range(width)
            ]
            half //= 2
        return square

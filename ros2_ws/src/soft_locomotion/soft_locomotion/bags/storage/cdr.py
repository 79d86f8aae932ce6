"""Decoding and encoding many messages at once.

A topic's messages nearly always have the same strings and lengths, so their numbers lie at the
same places. One walk through the type finds those, and NumPy cuts them out of all the messages.
For joint states, IMU and odometry that is 11 to 20 times as fast as `rosbags`' `deserialize_cdr`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from rosbags.interfaces import Nodetype

from soft_locomotion.bags.storage.messages import standard_types
from soft_locomotion.util.arrays import Array

STAMP = ("header.stamp.sec", "header.stamp.nanosec")
_HEADER = 4  # bytes, whose second gives the byte order; alignment counts from their end
_ONE_BYTE = ("bool", "byte", "char")
# Each type's constants and fields, as `rosbags` parses them.
Definitions: TypeAlias = Mapping[str, tuple[Any, list[tuple[str, Any]]]]


class Layout:
    """Where one message keeps its fields, by dotted name."""

    def __init__(self, kind: str, data: bytes, definitions: Definitions) -> None:
        if data[:2] not in (b"\0\0", b"\0\1"):
            raise ValueError("not CDR")
        self.data, self._at = data, _HEADER
        self._order: Any = "little" if data[1] else "big"
        # Offset, type and count; several of each for a field of the messages in a sequence.
        self.numbers: dict[str, list[tuple[int, np.dtype[Any], int]]] = defaultdict(list)
        self.texts: dict[str, list[str]] = defaultdict(list)
        self.structure = [0, 1]  # the offsets of all bytes that are no field's number
        self._definitions = definitions
        self._walk("", (Nodetype.NAME, kind), 1)
        self.is_exact = len(data) - self._at < 4  # whether only padding is left over

    def _walk(self, name: str, description: tuple[Nodetype, Any], count: int) -> None:
        node, detail = description
        if count > len(self.data):
            raise ValueError("longer than the message")
        if node == Nodetype.ARRAY:
            self._walk(name, *detail)
        elif node == Nodetype.SEQUENCE:
            self._walk(name, detail[0], self._length())
        elif node == Nodetype.NAME:
            for field, inner in self._definitions[detail][1] * count:
                self._walk(f"{name}.{field}".lstrip("."), inner, 1)
        elif detail[0] == "string":
            for _ in range(count):
                length = self._length()
                start = self._take(length, 1)
                self.structure += range(start, self._at)
                self.texts[name].append(self.data[start : self._at - 1].decode(errors="replace"))
        else:
            kind = np.dtype("u1" if detail[0] in _ONE_BYTE else detail[0])
            start = self._take(count * kind.itemsize, kind.itemsize if count else 1)
            self.numbers[name].append((start, kind.newbyteorder(self._order), count))

    def _length(self) -> int:
        start = self._take(4, 4)
        self.structure += range(start, self._at)
        return int.from_bytes(self.data[start : self._at], self._order)

    def _take(self, size: int, alignment: int) -> int:
        start = self._at + (_HEADER - self._at) % alignment
        self._at = start + size
        if self._at > len(self.data):
            raise ValueError("cut short")
        return start


@dataclass(frozen=True)
class Block:
    """Messages with one layout. They share their strings, which are in `layout.texts`."""

    rows: Array  # (n,) their places in the list that was decoded
    content: Array  # (n, length) bytes
    layout: Layout

    def numbers(self, *names: str) -> Array:
        """Return those fields side by side, as (n, k) doubles. An unknown one has no column."""
        columns = [
            self.content[:, start : start + count * kind.itemsize].copy().view(kind)
            for name in names
            for start, kind, count in self.layout.numbers.get(name, [(0, np.dtype(float), 0)])
        ]
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return np.concatenate(columns, axis=1, dtype=float)


def decode(
    kind: str, messages: Sequence[bytes], definitions: Definitions | None = None
) -> Iterator[Block]:
    """Yield the messages in blocks. Those that are not of the type `kind` are in none."""
    definitions = definitions or standard_types().fielddefs
    lengths = np.fromiter(map(len, messages), int, len(messages))
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        joined = b"".join([messages[row] for row in rows.tolist()])
        content = np.frombuffer(joined, np.uint8).reshape(len(rows), length)
        left = np.arange(len(rows))
        while len(left):
            try:
                layout = Layout(kind, messages[rows[left[0]]], definitions)
            except (ValueError, KeyError, TypeError, RecursionError):  # or the definitions are bad
                left = left[1:]
                continue
            rest = content if len(left) == len(rows) else content[left]
            structure = rest[:, layout.structure]
            alike = (structure == structure[0]).all(axis=1)
            yield Block(rows[left[alike]], rest if alike.all() else rest[alike], layout)
            left = left[~alike]


def encode(template: Layout, names: Sequence[str], values: Array) -> list[bytes]:
    """Return a message like `template` for each row of `values`, the reverse of `Block.numbers`."""
    content, column = np.tile(np.frombuffer(template.data, np.uint8), (len(values), 1)), 0
    for start, kind, count in (place for name in names for place in template.numbers[name]):
        numbers = np.ascontiguousarray(values[:, column : column + count], kind)
        content[:, start : start + count * kind.itemsize] = numbers.view(np.uint8)
        column += count
    return [row.tobytes() for row in content]

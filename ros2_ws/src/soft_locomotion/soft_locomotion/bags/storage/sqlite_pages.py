"""The rows of a damaged SQLite file, taken from its pages one by one.

SQLite reaches a table's rows through a tree of pages, and gives up at the first that is damaged.
Each leaf can be read by itself. The layout is that of sqlite.org/fileformat2.html.
"""

import struct
from collections.abc import Iterator
from typing import IO, Any

Row = tuple[int, list[Any]]  # the row's id, and its columns
_LEAF, _TREE_PAGES = 13, (2, 5, 10, 13)
_USUAL_PAGE_SIZE = 4096
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FLOAT = 7


class Pages:
    """The leaves of all tables in `file`."""

    def __init__(self, file: IO[bytes]) -> None:
        size, stated = struct.unpack(">16xH10xI", file.read(32).ljust(32, b"\0"))
        size = 65536 if size == 1 else size
        self._size = size if size >= 512 and size.bit_count() == 1 else _USUAL_PAGE_SIZE
        self._count, rest = divmod(file.seek(0, 2), self._size)
        self._file, self._is_cut = file, bool(rest) or (size == self._size and stated > self._count)
        self._overflow: set[int] = set()

    def leaves(self) -> Iterator[tuple[int, list[Row]]]:
        """Yield the number and the rows of each leaf that is sound."""
        for number in range(2, self._count + 1):
            if rows := self._rows(number):
                yield number, [row for _, row in rows]

    def sure_rows(self, number: int) -> list[Row]:
        """Return a leaf's rows, less one whose end may be damaged. Call `leaves` first."""
        followed = number == self._count or self._begins_soundly(number + 1)
        rows = self._rows(number)
        last = max(place for place, _ in rows)
        return [row for place, row in rows if followed or place != last]

    def is_sound_after(self, number: int) -> bool:
        """Return whether no leaf can have been lost beyond that page. Call `leaves` first."""
        return not self._is_cut and all(
            self._begins_soundly(later) and (self._page(later)[0] != _LEAF or self._rows(later))
            for later in range(number + 1, self._count + 1)
        )

    def _begins_soundly(self, number: int) -> bool:
        return number in self._overflow or self._page(number)[0] in _TREE_PAGES

    def _page(self, number: int) -> bytes:
        self._file.seek((number - 1) * self._size)
        return self._file.read(self._size)

    def _rows(self, number: int) -> list[tuple[int, Row]]:
        """Return each row with its place in the page; none if any cell's head is damaged."""
        page, rows = self._page(number), list[tuple[int, Row]]()
        if page[0] != _LEAF:
            return []
        try:
            (count,) = struct.unpack_from(">H", page, 3)
            for place in struct.unpack_from(f">{count}H", page, 8):
                size, at = _varint(page, place)
                key, at = _varint(page, at)
                if place < 8 + 2 * count or not size or (rows and key <= rows[-1][1][0]):
                    return []
                if payload := self._payload(page, at, size):
                    rows.append((place, (key, _columns(payload))))
        except (ValueError, IndexError, struct.error):
            return []
        return rows

    def _payload(self, page: bytes, at: int, size: int) -> bytes | None:
        """A long row goes on in a chain of other pages; return None if that is broken."""
        most, least = self._size - 35, (self._size - 12) * 32 // 255 - 23
        if size <= most:
            return page[at : at + size]
        local = least + (size - least) % (self._size - 4)
        local = local if local <= most else least
        payload, link = bytearray(page[at : at + local]), page[at + local : at + local + 4]
        seen = set()
        while len(payload) < size:
            number = int.from_bytes(link, "big")
            if number in seen or not 0 < number <= self._count:
                return None
            seen.add(number)
            following = self._page(number)
            link = following[:4]
            payload += following[4:]
        self._overflow |= seen
        return bytes(payload[:size]) if not any(link) and any(following) else None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for byte in data[at : at + 8]:
        value, at = value << 7 | byte & 0x7F, at + 1
        if byte < 0x80:
            return value, at
    return value << 8 | data[at], at + 1


def _columns(payload: bytes) -> list[Any]:
    start, at = _varint(payload, 0)
    body = start
    columns: list[Any] = []
    while at < start:
        kind, at = _varint(payload, at)
        size = _INTEGER_SIZES.get(kind, 8 if kind == _FLOAT else max(kind - 12, 0) // 2)
        field, body = payload[body : body + size], body + size
        if kind in _INTEGER_SIZES:
            columns.append(int.from_bytes(field, "big", signed=True))
        elif kind >= 12:
            columns.append(field.decode(errors="replace") if kind % 2 else field)
        else:
            columns.append(_CONSTANTS.get(kind))
    if body != len(payload):
        raise ValueError
    return columns

"""Reading all that is whole of a rosbag2 database of any ROS 2 release.

SQLite reads a sound file. It stops at the first damaged page, which for one page of a table's tree
can mean no row at all. So a damaged file is read page by page (sqlite.org/fileformat2.html). Damage
then costs the pages that it touches, or everything if that is the page with the topics' names.
"""

import contextlib
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from soft_locomotion.bags.storage.losses import Damage
from soft_locomotion.bags.storage.messages import Message, Topic

MAGIC = b"SQLite f"
_BATCH = 64
_LEAF, _TREE_PAGES = 13, (2, 5, 10, 13)  # a page's first byte
_USUAL_PAGE_SIZE = 4096
_NUMBER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 7: 8}  # bytes, by a column's serial type
_CONSTANTS = {0: None, 8: 0, 9: 1}  # likewise
# Those of the table `topics`, after its id.
_COLUMNS = ("name", "type", "serialization_format", "offered_qos_profiles", "type_description_hash")
_Row = tuple[int, list[Any]]  # the row's id, and its columns


def read_database(path: Path, name: str, damage: Damage) -> Iterator[list[Message]]:
    """Yield batches of messages, leaving the file as it is; note damage to it under `name`."""
    with contextlib.ExitStack() as cleanup:
        address, log = f"{path.resolve().as_uri()}?immutable=1", Path(f"{path}-wal")
        if log.is_file() and log.stat().st_size:
            # A killed recorder's last messages are in this log, and opening it merges the two.
            scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            shutil.copyfile(log, scratch / "bag-wal")
            path = shutil.copyfile(path, scratch / "bag")
            address = path.as_uri()
        database = cleanup.enter_context(contextlib.closing(sqlite3.connect(address, uri=True)))
        database.text_factory = lambda text: text.decode(errors="replace")
        database.row_factory = sqlite3.Row
        if (topics := _topics_if_sound(database, path)) is None:
            database.close()
            yield from salvage(path, name, damage)
            return
        rows = database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
        while batch := rows.fetchmany(_BATCH):
            yield _messages(batch, topics)


def _topics_if_sound(database: sqlite3.Connection, path: Path) -> dict[int, Topic] | None:
    with contextlib.suppress(sqlite3.Error, KeyError, UnicodeError):
        (page_size,) = database.execute("PRAGMA page_size").fetchone()
        (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        database.execute("SELECT id, topic_id, timestamp, data FROM messages LIMIT 0")
        if verdict == "ok" and path.stat().st_size % page_size == 0:
            definitions = {}
            with contextlib.suppress(sqlite3.OperationalError):  # Humble has no such table
                columns = "topic_type, encoded_message_definition, encoding"
                rows = database.execute(f"SELECT {columns} FROM message_definitions")
                definitions = {kind: (text, encoding) for kind, text, encoding in rows}
            rows = database.execute("SELECT * FROM topics")
            return {row["id"]: _topic(dict(row), definitions) for row in rows}
    return None


def salvage(path: Path, name: str, damage: Damage) -> Iterator[list[Message]]:
    """Likewise for a damaged file. The types of a row's columns tell which table it is in."""
    with path.open("rb") as file:
        pages, leaves, named, definitions = _Pages(file), [], {}, {}
        for number in range(2, pages.count + 1):
            for key, columns in pages.rows(number).values():
                match columns:
                    case [None, int(), int(), bytes()]:
                        leaves.append((key, number))
                        break
                    case [None, str(kind), "ros2msg" | "ros2idl" | "unknown", str(text), *_]:
                        definitions[kind] = (text, columns[2])
                    case [None, str(), str(), str(), *_]:
                        named[key] = dict(zip(_COLUMNS, columns[1:], strict=False))
        topics = {key: _topic(row, definitions) for key, row in named.items()}
        last = missing = 0
        for _, number in sorted(leaves):
            for key, columns in pages.sure_rows(number):
                if key > last and len(columns) == 4 and (found := _messages([columns[1:]], topics)):
                    if key > last + 1:
                        damage.begin_gap()
                    missing, last = missing + key - last - 1, key
                    yield found
        has_its_end = leaves and pages.is_sound_after(max(leaves)[1])
    damage.missing += missing
    if leaves and not topics:
        damage.notes.append(f"{name} is damaged where it names its topics, so none can be read")
    elif missing or has_its_end:
        cost = f"which cost {missing} messages"
        damage.notes.append(f"{name} is damaged, {cost}; all the rest has been read")
    if not has_its_end:
        damage.begin_gap()
        damage.notes.append(f"{name} is cut short or damaged at its end; all before has been read")


def _messages(rows: Iterable[Any], topics: dict[int, Topic]) -> list[Message]:
    return [
        (topics[number], max(time, 0), max(time, 0), data)
        for number, time, data in rows
        if number in topics and isinstance(time, int) and isinstance(data, bytes)
    ]


def _topic(row: dict[str, Any], definitions: dict[str, tuple[str, str]]) -> Topic:
    name, kind, serialisation, qos, type_hash = (str(row.get(key, "")) for key in _COLUMNS)
    text, encoding = map(str, definitions.get(kind, ("", "")))
    return Topic(name, kind, text.encode(), encoding, type_hash, qos, serialisation)


class _Pages:
    """The pages of `file`. Call `rows` for all of them first, to find the overflow pages."""

    def __init__(self, file: IO[bytes]) -> None:
        size, stated = struct.unpack(">16xH10xI", file.read(32).ljust(32, b"\0"))
        size = 65536 if size == 1 else size
        self._size = size if size >= 512 and size.bit_count() == 1 else _USUAL_PAGE_SIZE
        self.count, rest = divmod(file.seek(0, 2), self._size)
        self._file, self._is_cut = file, bool(rest) or (size == self._size and stated > self.count)
        self._overflow: set[int] = set()

    def sure_rows(self, number: int) -> list[_Row]:
        """Return a leaf's rows, less one whose end may be damaged."""
        followed = number == self.count or self._begins_soundly(number + 1)
        rows = self.rows(number)
        last = max(rows)
        return [row for place, row in rows.items() if followed or place != last]

    def is_sound_after(self, number: int) -> bool:
        """Return whether no leaf can have been lost beyond that page."""
        return not self._is_cut and all(
            self._begins_soundly(later) and (self._page(later)[0] != _LEAF or self.rows(later))
            for later in range(number + 1, self.count + 1)
        )

    def _begins_soundly(self, number: int) -> bool:
        return number in self._overflow or self._page(number)[0] in _TREE_PAGES

    def _page(self, number: int) -> bytes:
        self._file.seek((number - 1) * self._size)
        return self._file.read(self._size)

    def rows(self, number: int) -> dict[int, _Row]:
        """Return a leaf's rows by their place in the page; none if any cell's head is damaged."""
        page, rows, last_key = self._page(number), {}, -1
        if page[0] != _LEAF:
            return {}
        try:
            (count,) = struct.unpack_from(">H", page, 3)
            for place in struct.unpack_from(f">{count}H", page, 8):
                size, at = _varint(page, place)
                key, at = _varint(page, at)
                if place < 8 + 2 * count or not size or key <= last_key:
                    return {}
                if payload := self._payload(page, at, size):
                    rows[place], last_key = (key, _columns(payload)), key
        except (ValueError, IndexError, struct.error):
            return {}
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
            if number in seen or not 0 < number <= self.count:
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
        size = _NUMBER_SIZES.get(kind, max(kind - 12, 0) // 2)
        field, body = payload[body : body + size], body + size
        if 1 <= kind <= 6:  # an integer
            columns.append(int.from_bytes(field, "big", signed=True))
        elif kind >= 12:
            columns.append(field.decode(errors="replace") if kind % 2 else field)
        else:
            columns.append(_CONSTANTS.get(kind))
    if body != len(payload):
        raise ValueError
    return columns

"""Reading all that is whole of a rosbag2 database of any ROS 2 release."""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from soft_locomotion.bags.storage.damage import Damage
from soft_locomotion.bags.storage.messages import Message, Topic
from soft_locomotion.bags.storage.sqlite_pages import Pages

MAGIC = b"SQLite f"
_BATCH = 64
_TOPIC_COLUMNS = (
    *("id", "name", "type", "serialization_format"),
    *("offered_qos_profiles", "type_description_hash"),
)
_DEFINITION_COLUMNS = ("id", "topic_type", "encoding", "encoded_message_definition")
_Table = list[dict[str, Any]]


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
        verdict = database.execute("PRAGMA quick_check(1)").fetchone()
        database.execute("SELECT id, topic_id, timestamp, data FROM messages LIMIT 0")
        if verdict == ("ok",) and path.stat().st_size % page_size == 0:
            definitions = []
            with contextlib.suppress(sqlite3.OperationalError):  # Humble has no such table
                definitions = _table(database, "message_definitions")
            return _topics(_table(database, "topics"), definitions)
    return None


def salvage(path: Path, name: str, damage: Damage) -> Iterator[list[Message]]:
    """Likewise for a damaged file. A row's table is told by the types of its columns."""
    with path.open("rb") as file:
        pages, leaves = Pages(file), []
        named: _Table = []
        definitions: _Table = []
        for number, rows in pages.leaves():
            for key, columns in rows:
                match columns:
                    case [None, int(), int(), bytes()]:
                        leaves.append((key, number))
                        break
                    case [None, str(), "ros2msg" | "ros2idl" | "unknown", str(), *_]:
                        definitions.append(dict(zip(_DEFINITION_COLUMNS, columns, strict=False)))
                    case [None, str(), str(), str(), *_]:
                        named.append(dict(zip(_TOPIC_COLUMNS, columns, strict=False), id=key))
        topics, last, missing = _topics(named, definitions), 0, 0
        for _, number in sorted(leaves):
            for key, columns in pages.sure_rows(number):
                if key > last and len(columns) == 4 and (found := _messages([columns[1:]], topics)):
                    if key > last + 1:
                        damage.gap()
                    missing, last = missing + key - last - 1, key
                    yield found
        has_its_end = leaves and pages.is_sound_after(max(leaves)[1])
    damage.missing += missing
    if leaves and not topics:
        damage.notes.append(f"{name} is damaged where it names its topics, so none can be read")
    elif missing or has_its_end:
        damage.notes.append(
            f"{name} is damaged, which cost {missing} messages; all the rest has been read"
        )
    if not has_its_end:
        damage.gap()
        damage.notes.append(f"{name} is cut short or damaged at its end; all before has been read")


def _messages(rows: Iterable[Any], topics: dict[int, Topic]) -> list[Message]:
    return [
        (topics[number], max(time, 0), max(time, 0), data)
        for number, time, data in rows
        if number in topics and isinstance(time, int) and isinstance(data, bytes)
    ]


def _topics(topics: _Table, definitions: _Table) -> dict[int, Topic]:
    by_type = {row["topic_type"]: row for row in definitions}
    return {
        row["id"]: Topic(
            str(row["name"]),
            str(row["type"]),
            str(by_type.get(row["type"], {}).get("encoded_message_definition", "")).encode(),
            str(by_type.get(row["type"], {}).get("encoding", "")),
            str(row.get("type_description_hash", "")),
            str(row.get("offered_qos_profiles", "")),
            str(row["serialization_format"]),
        )
        for row in topics
    }


def _table(database: sqlite3.Connection, name: str) -> _Table:
    rows = database.execute(f"SELECT * FROM {name}")
    return [dict(zip((column[0] for column in rows.description), row, strict=True)) for row in rows]

"""Reading a rosbag2 database of any ROS 2 release, for as far as it is whole."""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from soft_locomotion.bags.messages import Message, Topic

MAGIC = b"SQLite f"
_BATCH = 64


def read_database(path: Path, name: str, note: Callable[[str], None]) -> Iterator[list[Message]]:
    """Yield batches of messages, leaving the file as it is; note damage to it under `name`."""
    batch: list[Message] = []
    with contextlib.ExitStack() as cleanup:
        address, log = f"{path.resolve().as_uri()}?immutable=1", Path(f"{path}-wal")
        if log.is_file() and log.stat().st_size:
            # A killed recorder's last messages are in this log, and opening it merges the two.
            scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            shutil.copyfile(log, scratch / "bag-wal")
            address = shutil.copyfile(path, scratch / "bag").as_uri()
        try:
            database = sqlite3.connect(address, uri=True)
            cleanup.callback(database.close)
            database.text_factory = lambda text: text.decode(errors="replace")
            # Only so does SQLite open a file that is shorter than its header says.
            database.execute("PRAGMA writable_schema = ON")
            topics = _topics(database)
            rows = database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
            for number, time, data in rows:
                if number in topics and isinstance(time, int) and isinstance(data, bytes):
                    batch.append((topics[number], max(time, 0), max(time, 0), data))
                if len(batch) == _BATCH:
                    yield batch
                    batch = []
            (page_size,) = database.execute("PRAGMA page_size").fetchone()
            whole = path.stat().st_size % page_size == 0
        except (sqlite3.Error, KeyError, UnicodeError):
            whole = False
        yield batch
        if not whole:
            note(f"{name} is cut short or damaged; all before that place has been read")


def _topics(database: sqlite3.Connection) -> dict[int, Topic]:
    definitions = {}
    with contextlib.suppress(sqlite3.Error, KeyError, UnicodeError):  # Humble has no such table
        definitions = {row["topic_type"]: row for row in _table(database, "message_definitions")}
    return {
        row["id"]: Topic(
            str(row["name"]),
            str(row["type"]),
            str(definitions.get(row["type"], {}).get("encoded_message_definition", "")).encode(),
            str(definitions.get(row["type"], {}).get("encoding", "")),
            str(row.get("type_description_hash", "")),
            str(row.get("offered_qos_profiles", "")),
            str(row["serialization_format"]),
        )
        for row in _table(database, "topics")
    }


def _table(database: sqlite3.Connection, name: str) -> list[dict[str, Any]]:
    rows = database.execute(f"SELECT * FROM {name}")
    return [dict(zip((column[0] for column in rows.description), row, strict=True)) for row in rows]

"""Writing a rosbag2 whose files can be read up to the last flush, whatever happens after it.

The `mcap` library writes the files. The writer of `rosbags` has no way to flush.
"""

import contextlib
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml
from mcap.data_stream import RecordBuilder
from mcap.records import Channel, Schema
from mcap.writer import Writer

from soft_locomotion.bags.storage.folders import METADATA_FILE
from soft_locomotion.bags.storage.messages import Topic

_ROSBAG2_VERSION = 8  # the last whose QoS profiles Humble can read
# A file's index stays in memory until the file is finished, and each flush adds an entry.
_FLUSHES_A_FILE = 15_000
_FLUSHES_TO_A_REPEAT = 25
_FOREVER = {"sec": 9223372036, "nsec": 854775807}


def qos_text(latched: bool) -> str:
    """Return the profile with which `ros2 bag play` is to offer a topic: reliable, as ours are."""
    profile = {"history": 1, "depth": 10, "reliability": 1, "durability": 1 if latched else 2}
    unlimited = ("deadline", "lifespan", "liveliness_lease_duration")
    rest = {"liveliness": 1, "avoid_ros_namespace_conventions": False}
    return yaml.safe_dump([profile | {name: dict(_FOREVER) for name in unlimited} | rest]).strip()


class _File:
    """One MCAP file, in zstd chunks."""

    def __init__(self, path: Path) -> None:
        self.path, self.stream = path, path.open("xb")
        self.count = self.flushes = self.last = 0
        self.first = 2**63 - 1
        self._schemas: dict[tuple[str, bytes], int] = {}
        self._channels: dict[Topic, int] = {}
        self._to_repeat: list[tuple[int, Schema | Channel]] = []  # each with the flush to follow
        self._writer: Any = Writer(self.stream)
        self._writer.start("ros2")
        # From this record rosbag2 learns the format's version, and so how the profiles are spelt.
        blank = yaml.safe_dump(_metadata([self], Counter()))
        self._writer.add_metadata("rosbag2", {"serialized_metadata": blank})

    def write(self, topic: Topic, received: int, sent: int, data: bytes) -> None:
        channel = self._channels.get(topic) or self._register(topic)
        self._writer.add_message(channel, received, data, sent)
        self.count += 1
        self.first, self.last = min(self.first, received), max(self.last, received)

    def flush(self) -> None:
        self._writer.flush()
        self.flushes += 1
        # Until the file is finished, one damaged chunk could take a topic's only definition.
        while self._to_repeat and self._to_repeat[0][0] <= self.flushes:
            builder: Any = RecordBuilder()
            self._to_repeat.pop(0)[1].write(builder)
            self.stream.write(builder.end())

    def finish(self) -> None:
        with self.stream:
            self._writer.finish()
        self._writer = None

    def _register(self, topic: Topic) -> int:
        kind, later = (topic.type, topic.definition), self.flushes + _FLUSHES_TO_A_REPEAT
        if kind not in self._schemas:
            encoding = topic.definition_encoding or "ros2msg"
            fields: dict[str, Any] = {"name": kind[0], "encoding": encoding, "data": kind[1]}
            self._schemas[kind] = self._writer.register_schema(**fields)
            self._to_repeat.append((later, Schema(id=self._schemas[kind], **fields)))
        fields = {
            "topic": topic.name,
            "message_encoding": topic.serialisation,
            "schema_id": self._schemas[kind],
            "metadata": {"offered_qos_profiles": topic.qos, "topic_type_hash": topic.type_hash},
        }
        self._channels[topic] = self._writer.register_channel(**fields)
        self._to_repeat.append((later, Channel(id=self._channels[topic], **fields)))
        return self._channels[topic]


class BagWriter:
    """Writes a new bag into `folder`. Any method may raise `OSError`; `abandon` follows that."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._files: list[_File] = []
        self._counts: Counter[Topic] = Counter()
        self._finisher = ThreadPoolExecutor(1)
        self._finishing: list[Future[None]] = []
        self._begin_file()

    def write(self, topic: Topic, received: int, sent: int, data: bytes) -> None:
        """Add a message, with the ns at which it was received and sent."""
        self._files[-1].write(topic, received, sent, data)
        self._counts[topic] += 1

    def flush(self) -> None:
        """Hand all messages to the system, where the end of this process cannot lose them."""
        file = self._files[-1]
        file.flush()
        if file.flushes >= _FLUSHES_A_FILE:
            self._begin_file()
            # Writing the index takes longer than the time between two flushes.
            self._finishing.append(self._finisher.submit(file.finish))

    def close(self) -> None:
        """Write the indexes and metadata.yaml."""
        self._files[-1].finish()
        self._finisher.shutdown()
        for future in self._finishing:
            future.result()
        metadata = {"rosbag2_bagfile_information": _metadata(self._files, self._counts)}
        with (self.folder / METADATA_FILE).open("x", encoding="utf-8") as file:
            yaml.safe_dump(metadata, file, sort_keys=False)

    def abandon(self) -> None:
        """Leave the bag as it is: cut short, and readable."""
        self._finisher.shutdown()
        with contextlib.suppress(OSError):
            self._files[-1].stream.close()

    def _begin_file(self) -> None:
        self._files.append(_File(self.folder / f"{self.folder.name}_{len(self._files)}.mcap"))


def _metadata(files: list[_File], counts: Counter[Topic]) -> dict[str, Any]:
    topics = [
        {
            "topic_metadata": {
                "name": topic.name,
                "type": topic.type,
                "serialization_format": topic.serialisation,
                "offered_qos_profiles": topic.qos,
                "type_description_hash": topic.type_hash,
            },
            "message_count": count,
        }
        for topic, count in counts.items()
    ]
    return {
        "version": _ROSBAG2_VERSION,
        "storage_identifier": "mcap",
        **_extent(files),
        "topics_with_message_count": topics,
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [file.path.name for file in files],
        "files": [{"path": file.path.name, **_extent([file])} for file in files],
        "custom_data": None,
        "ros_distro": "",
    }


def _extent(files: list[_File]) -> dict[str, Any]:
    first = min((file.first for file in files if file.count), default=0)
    return {
        "starting_time": {"nanoseconds_since_epoch": first},
        "duration": {"nanoseconds": max(file.last for file in files) - first},
        "message_count": sum(file.count for file in files),
    }

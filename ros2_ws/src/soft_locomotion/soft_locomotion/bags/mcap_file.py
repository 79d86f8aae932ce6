"""Reading an MCAP file from its start, for as far as it is whole.

The `mcap` library parses the rare records. Its own loop over them is too slow for long bags, and
gives up a whole chunk where only its end is missing.
"""

import contextlib
import io
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Schema

from soft_locomotion.bags.messages import Message, Topic

MAGIC = b"\x89MCAP0\r\n"
RECORD_SIZE_LIMIT = 256 << 20
_BLOCK = 64 << 10
_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<H4xQQ")  # channel, time received, time sent
_CHUNK = struct.Struct("<16xQII")  # size and CRC when unpacked, length of the compression's name
_MESSAGE_CODE, _INDEX_CODE = int(Opcode.MESSAGE), int(Opcode.MESSAGE_INDEX)  # enums are slow
_DAMAGE = (McapError, ValueError, RuntimeError, struct.error, zstandard.ZstdError)


class McapFile:
    """Yields batches of the messages in `stream`, which is past the magic; notes damage."""

    def __init__(self, path: Path, stream: IO[bytes], note: Callable[[str], None]) -> None:
        self._path, self._stream, self._note = path, stream, note
        self._schemas: dict[int, Schema] = {}
        self._topics: dict[int, Topic] = {}
        self._zstd = zstandard.ZstdDecompressor()
        self._ended = self._summary_read = False
        self._found: list[Message] = []
        self._damaged = 0

    def __iter__(self) -> Iterator[list[Message]]:
        rest, needed = b"", 0
        while not self._ended and (block := self._read(max(needed - len(rest), _BLOCK))):
            rest += block
            rest = rest[self._scan(rest, nested=False) :]
            yield self._found
            self._found = []
            opcode, needed = _RECORD.unpack_from(rest) if len(rest) >= _RECORD.size else (1, 0)
            if not opcode or needed > RECORD_SIZE_LIMIT:  # a power cut often leaves zeros
                break
        if not self._ended:
            if len(rest) > _RECORD.size and rest[0] == Opcode.CHUNK:
                self._scan(self._unpack(rest[_RECORD.size :], whole=False), nested=True)
                yield self._found
            self._note(f"{self._path.name} is cut short; all before the cut has been read")
        if self._damaged:
            self._note(f"{self._path.name} has {self._damaged} damaged records, which are left out")

    def _read(self, size: int) -> bytes:
        with contextlib.suppress(zstandard.ZstdError):
            return self._stream.read(size)
        return b""

    def _scan(self, buffer: bytes, nested: bool) -> int:
        """Take the messages in the whole records of `buffer`, and return where those end."""
        at, size, topics, keep = 0, len(buffer), self._topics, self._found.append
        record, message = _RECORD.unpack_from, _MESSAGE.unpack_from
        while at + 9 <= size:
            opcode, length = record(buffer, at)
            start = at + 9
            if start + length > size or not opcode:
                break
            at = start + length
            if opcode == _MESSAGE_CODE and length >= 22:
                channel, received, sent = message(buffer, start)
                if topic := topics.get(channel) or self._find_in_summary(channel):
                    keep((topic, received, sent, buffer[start + 22 : at]))
            elif opcode == _INDEX_CODE:
                continue
            elif opcode == Opcode.CHUNK and not nested:
                self._scan(self._unpack(buffer[start:at], whole=True), nested=True)
            elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
                self._define(opcode, buffer[start:at])
            elif opcode in (Opcode.DATA_END, Opcode.FOOTER) and not nested:
                self._ended = True
                break
        return at

    def _unpack(self, chunk: bytes, whole: bool) -> bytes:
        """Return the records in a chunk, or as many as remain of one that is not `whole`."""
        with contextlib.suppress(*_DAMAGE):
            size, crc, name_length = _CHUNK.unpack_from(chunk)
            compression = chunk[_CHUNK.size : _CHUNK.size + name_length]
            records = chunk[_CHUNK.size + name_length + 8 :]
            if size > RECORD_SIZE_LIMIT or compression not in (b"", b"zstd", b"lz4"):
                raise ValueError
            if compression == b"zstd":
                records = self._zstd.stream_reader(records).read(size)
            elif compression == b"lz4":
                records = lz4.frame.LZ4FrameDecompressor().decompress(records, size)
            if not whole or (len(records) == size and crc in (0, zlib.crc32(records))):
                return records
        self._damaged += whole
        return b""

    def _define(self, opcode: int, record: bytes) -> None:
        stream = ReadDataStream(io.BytesIO(record))
        try:
            if opcode == Opcode.SCHEMA:
                schema = Schema.read(stream)
                self._schemas[schema.id] = schema
            else:
                self._add_channel(Channel.read(stream))
        except _DAMAGE:
            self._damaged += 1

    def _add_channel(self, channel: Channel) -> None:
        if channel.schema_id and channel.schema_id not in self._schemas:
            return
        schema = self._schemas.get(channel.schema_id) or Schema(
            id=0, data=b"", encoding="", name=""
        )
        self._topics[channel.id] = Topic(
            channel.topic,
            schema.name,
            schema.data,
            schema.encoding,
            channel.metadata.get("topic_type_hash", ""),
            channel.metadata.get("offered_qos_profiles", ""),
            channel.message_encoding,
        )

    def _find_in_summary(self, channel: int) -> Topic | None:
        """A finished file repeats at its end the channels that a damaged chunk has taken away."""
        if not self._summary_read:
            self._summary_read = True
            with contextlib.suppress(OSError, *_DAMAGE), self._path.open("rb") as file:
                if summary := SeekingReader(
                    file, record_size_limit=RECORD_SIZE_LIMIT
                ).get_summary():
                    self._schemas |= summary.schemas
                    for known in summary.channels.values():
                        self._add_channel(known)
        self._damaged += channel not in self._topics
        return self._topics.get(channel)

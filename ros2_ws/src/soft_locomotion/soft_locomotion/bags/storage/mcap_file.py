"""Reading all of an MCAP file that is whole, before and after any damage.

The `mcap` library parses only the schemas and channels here. Its own loop over the records is 3
times as slow, and stopped for good at 4 of 5 zeroed blocks. Here, damage costs the messages that
it touches; in a compressed chunk, the rest of that chunk or all of it. Our chunks hold 40 ms.

A record without a checksum is believed only if another one begins at its end. Damage that starts
inside a record usually goes on over the next one's head.
"""

import contextlib
import io
import re
import struct
import zlib
from collections.abc import Container, Generator, Iterator
from pathlib import Path
from typing import IO, Any

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Schema

from soft_locomotion.bags.storage.losses import Damage
from soft_locomotion.bags.storage.messages import Message, Topic

MAGIC = b"\x89MCAP0\r\n"
RECORD_SIZE_LIMIT = 256 << 20
_BLOCK = 256 << 10
_OVERLAP = 64 << 10  # bytes that are searched again with the next block, for a record across both
_PIECE = 512  # bytes by which a damaged chunk is unpacked
_HEAD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<H4xQQ")  # channel, time received, time sent
_CHUNK = struct.Struct("<16xQII")  # size and CRC when unpacked, length of the compression's name
_MESSAGE_CODE, _INDEX_CODE = int(Opcode.MESSAGE), int(Opcode.MESSAGE_INDEX)  # enums are slow
_FIXED_LENGTHS: dict[int, int] = {Opcode.DATA_END: 4, Opcode.FOOTER: 20}
# The head of a schema, channel, message or chunk, with a length that is not absurd.
_ANY_HEAD = re.compile(rb"[\x03-\x06](?=...[\x00-\x10]\x00{4})", re.DOTALL)
_DEFINITION_HEAD = re.compile(rb"[\x03\x04](?=...\x00{5})", re.DOTALL)


class McapFile:
    """Yields batches of the messages in `stream`, which is past the magic; notes damage."""

    def __init__(self, path: Path, stream: IO[bytes], damage: Damage) -> None:
        self._path, self._stream, self._damage = path, stream, damage
        self._schemas = {0: Schema(id=0, data=b"", encoding="", name="")}  # 0 stands for none
        self._channels: dict[int, Channel] = {}
        self._topics: dict[int, Topic] = {}
        self._zstd = zstandard.ZstdDecompressor()
        self._ended = self._has_end = self._searched = self._in_damage = False
        self._gaps = self._damaged = self._nameless = 0
        self._stated: int | None = None  # how many messages the file says that it has

    def __iter__(self) -> Iterator[list[Message]]:
        damage, rest, final = self._damage, b"", False
        read_before, spans_before = damage.read, len(damage.spans)
        while not (self._ended or final):
            length = 0 if self._in_damage else _length(rest, 0)
            block = self._read(max(length - len(rest), 0) + _BLOCK)
            rest, final = rest + block, not block
            rest = rest[(yield from self._scan(rest, final, nested=False)) :]
        name, read = self._path.name, damage.read - read_before
        missing = max(self._nameless, (self._stated or 0) - read)
        damage.missing += missing
        if self._stated == read:  # the damage has cost no message
            del damage.spans[spans_before:]
        if not self._has_end and self._stated is None:
            damage.begin_gap()
            damage.notes.append(f"{name} is cut short; all before the cut has been read")
        if self._damaged or self._nameless:
            count = f"{max(self._damaged, 1)} damaged record{'s' * (self._damaged > 1)}"
            cost = f", which cost {missing} messages" if missing or self._stated else ""
            damage.notes.append(f"{name} has {count}{cost}; all the rest has been read")

    def _read(self, size: int) -> bytes:
        # A file that is compressed as a whole cannot be unpacked beyond damage.
        block = bytearray()
        with contextlib.suppress(zstandard.ZstdError):
            while len(block) < size and (piece := self._stream.read(_OVERLAP)):
                block += piece
        return bytes(block)

    def _scan(
        self, buffer: bytes, final: bool, nested: bool
    ) -> Generator[list[Message], None, int]:
        """Yield the messages in `buffer`; return where the part begins that needs more bytes."""
        at, last_head = 0, len(buffer) - _HEAD.size
        while at <= last_head and not self._ended:
            if self._in_damage:
                start = _next_record(buffer, at, self._topics or self._all_topics())
                if start is None:
                    return max(at, len(buffer) - _OVERLAP)
                at, self._in_damage = start, False
                self._damaged += not nested
            found, at = self._take_messages(buffer, at)
            yield found
            opcode, length = buffer[at], _length(buffer, at)
            end = at + _HEAD.size + length
            if length and end > last_head and not final:
                break
            content = buffer[at + _HEAD.size : end]
            followed = _length(buffer, end) > 0 or last_head < end <= len(buffer)
            if not nested and length and _is_chunk(buffer, at):
                yield from self._read_chunk(content, length, followed)
            elif not nested and _FIXED_LENGTHS.get(opcode) == length:
                # After damage, the summary is read on for its count of messages.
                self._has_end = True
                self._ended = opcode == Opcode.FOOTER or not (self._damaged or self._nameless)
            elif length and followed and opcode != Opcode.CHUNK:
                yield self._read_record(opcode, content)
            else:
                self._begin_gap()
                self._in_damage, end = True, at + 1
            at = end
        return at

    def _take_messages(self, buffer: bytes, at: int) -> tuple[list[Message], int]:
        """The fast way through known topics' messages and indexes; it stops at anything else."""
        found: list[Message] = []
        last, topics, keep = len(buffer) - 9, self._topics, found.append
        head, message = _HEAD.unpack_from, _MESSAGE.unpack_from
        opcode, length = head(buffer, at)
        while (end := at + 9 + length) <= last:
            next_opcode, next_length = head(buffer, end)
            if not (next_opcode and 0 < next_length <= RECORD_SIZE_LIMIT):
                break
            if opcode == _MESSAGE_CODE and length >= 22:
                channel, received, sent = message(buffer, at + 9)
                if channel not in topics:
                    break
                keep((topics[channel], received, sent, buffer[at + 31 : end]))
            elif opcode != _INDEX_CODE:
                break
            at, opcode, length = end, next_opcode, next_length
        return found, at

    def _read_record(self, opcode: int, content: bytes) -> list[Message]:
        if opcode == Opcode.MESSAGE and len(content) >= _MESSAGE.size:
            channel, received, sent = _MESSAGE.unpack_from(content)
            if channel in self._topics or channel in self._all_topics():
                return [(self._topics[channel], received, sent, content[_MESSAGE.size :])]
            self._nameless += 1
        elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            self._define(_parse_definition(opcode, io.BytesIO(content)))
        elif opcode == Opcode.STATISTICS:
            self._stated = int.from_bytes(content[:8], "little")
        return []

    def _read_chunk(self, content: bytes, length: int, followed: bool) -> Iterator[list[Message]]:
        gaps_before = self._gaps
        records, is_all = _chunk_records(content, followed, self._zstd)
        yield from self._scan(records, final=True, nested=True)
        self._in_damage = False
        if self._gaps == gaps_before and not is_all:
            self._begin_gap()
        self._damaged += self._gaps > gaps_before and len(content) == length

    def _begin_gap(self) -> None:
        self._gaps += 1
        self._damage.begin_gap()

    def _define(self, record: Schema | Channel | None) -> None:
        known: dict[int, Any] = self._schemas if isinstance(record, Schema) else self._channels
        if record is None:
            self._damaged += 1
        else:
            known.setdefault(record.id, record)
        for number in self._channels.keys() - self._topics.keys():
            channel = self._channels[number]
            if schema := self._schemas.get(channel.schema_id):
                type_hash = channel.metadata.get("topic_type_hash", "")
                qos = channel.metadata.get("offered_qos_profiles", "")
                kind = (schema.name, schema.data, schema.encoding, type_hash)
                self._topics[number] = Topic(channel.topic, *kind, qos, channel.message_encoding)

    def _all_topics(self) -> dict[int, Topic]:
        """Damage may have taken a topic's definition, which files repeat further on."""
        if not self._searched:
            self._searched, rest = True, b""
            with self._path.open("rb") as file:
                while block := file.read(_BLOCK):
                    rest = rest[-_OVERLAP:] + block
                    for at in _find(_DEFINITION_HEAD, rest, 0):
                        if record := _definition_at(rest, at):
                            self._define(record)
        return self._topics


def _length(buffer: bytes, at: int) -> int:
    """Return the length of the record at `at`; 0 if none can begin so, as with zeros or noise."""
    opcode, length = _HEAD.unpack_from(buffer, at) if at + _HEAD.size <= len(buffer) else (0, 0)
    return length if opcode and length <= RECORD_SIZE_LIMIT else 0


def _find(pattern: re.Pattern[bytes], buffer: bytes, at: int) -> Iterator[int]:
    if buffer != bytes(len(buffer)):  # a search through a long run of zeros is slow
        yield from (match.start() for match in pattern.finditer(buffer, at))


def _next_record(buffer: bytes, after: int, channels: Container[int]) -> int | None:
    """Return where something begins that is surely a record."""
    for at in _find(_ANY_HEAD, buffer, after):
        if _is_chunk(buffer, at) or _definition_at(buffer, at) or _is_message(buffer, at, channels):
            return at
    return None


def _parse_definition(opcode: int, content: IO[bytes]) -> Any:
    """Return the schema or channel; None if it is damaged."""
    with contextlib.suppress(McapError, ValueError, struct.error):
        return (Schema if opcode == Opcode.SCHEMA else Channel).read(ReadDataStream(content))
    return None


def _definition_at(buffer: bytes, at: int) -> Schema | Channel | None:
    """Return the schema or channel at `at`, if it has a name and its fields fill it exactly."""
    if buffer[at] not in (Opcode.SCHEMA, Opcode.CHANNEL):
        return None
    length = _length(buffer, at)
    content = io.BytesIO(buffer[at + _HEAD.size : at + _HEAD.size + length + 1])
    record = _parse_definition(buffer[at], content)
    name = record and (record.name if isinstance(record, Schema) else record.topic)
    return record if name and content.tell() == length else None


def _is_chunk(buffer: bytes, at: int) -> bool:
    """Return whether a chunk begins there whose lengths agree, though it may not all be there."""
    fields = at + _HEAD.size
    if buffer[at] != Opcode.CHUNK or fields + _CHUNK.size > len(buffer):
        return False
    size_at = fields + _CHUNK.size + _CHUNK.unpack_from(buffer, fields)[2]
    stored = int.from_bytes(buffer[size_at : size_at + 8], "little")
    return bool(size_at + 8 + stored == fields + _HEAD.unpack_from(buffer, at)[1])


def _is_message(buffer: bytes, at: int, channels: Container[int]) -> bool:
    """An index has bytes like one message's head, so the next three records are checked too."""
    opcode, length = _HEAD.unpack_from(buffer, at)
    if opcode != Opcode.MESSAGE or not _MESSAGE.size <= length <= len(buffer) - at - _HEAD.size:
        return False
    if _MESSAGE.unpack_from(buffer, at + _HEAD.size)[0] not in channels:
        return False
    for _ in range(3):
        at += _HEAD.size + length
        if at + _HEAD.size > len(buffer):
            return bool(at <= len(buffer) or opcode == Opcode.MESSAGE)
        opcode, length = buffer[at], _length(buffer, at)
        if not length or opcode > Opcode.DATA_END:
            return False
    return True


def _has_broken_head(records: bytes) -> bool:
    at = 0
    while length := _length(records, at):
        at += _HEAD.size + length
    return at + _HEAD.size <= len(records)


def _chunk_records(content: bytes, followed: bool, zstd: Any) -> tuple[bytes, bool]:
    """Return a chunk's believable records, and whether that is all of them.

    `followed` says whether a sound record follows the chunk.
    """
    size, crc, name_length = _CHUNK.unpack_from(content)
    compression = content[_CHUNK.size : _CHUNK.size + name_length]
    stored = content[_CHUNK.size + name_length + 8 :]
    records = _unpacked(stored, size, compression, zstd) if compression else stored
    is_all = len(records) == size
    has_checksum = bool(crc) and is_all
    if has_checksum and crc == zlib.crc32(records):
        return records, True
    if compression:  # unpacking spreads a fault over all that comes after it
        is_spoilt = has_checksum or _has_broken_head(records)
    elif is_all and not followed:  # that damage may have begun in the last record
        return records + bytes(_HEAD.size), True
    else:  # a fault that the checksum sees, and that cannot be found, could be in any message
        is_spoilt = has_checksum and not _has_broken_head(records)
    return (b"", False) if is_spoilt else (records, is_all)


def _unpacked(stored: bytes, size: int, compression: bytes, zstd: Any) -> bytes:
    """After an error it tries again in small pieces, to keep what comes before the damage."""
    if size > RECORD_SIZE_LIMIT or compression not in (b"zstd", b"lz4"):
        return b""
    for piece in (len(stored) or 1, _PIECE):
        records = bytearray()
        with contextlib.suppress(RuntimeError, zstandard.ZstdError):
            if compression == b"zstd":
                reader = zstd.stream_reader(io.BytesIO(stored), read_size=piece)
                while len(records) < size and (block := reader.read1(size - len(records))):
                    records += block
            else:
                unpacker = lz4.frame.LZ4FrameDecompressor()
                for at in range(0, len(stored), piece):
                    if len(records) < size and not unpacker.eof:
                        records += unpacker.decompress(stored[at : at + piece], size - len(records))
            break
    return bytes(records)

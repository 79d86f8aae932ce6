"""Reading all of an MCAP file that is whole, before and after any damage.

The `mcap` library parses the rare records. Its own loop over them is too slow for long bags, and
ends at the first fault. A record without a checksum is believed only if another one begins at its
end, since damage that starts inside it goes on over the next one's head.
"""

import contextlib
import io
import struct
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Schema

from soft_locomotion.bags.storage import mcap_records
from soft_locomotion.bags.storage.damage import Damage
from soft_locomotion.bags.storage.mcap_records import (
    HEAD,
    MESSAGE,
    RECORD_SIZE_LIMIT,
    is_chunk,
    is_head,
)
from soft_locomotion.bags.storage.messages import Message, Topic

MAGIC = b"\x89MCAP0\r\n"
_BLOCK = 256 << 10
_OVERLAP = 64 << 10  # bytes that are searched again with the next block, for a record across both
_MESSAGE_CODE, _INDEX_CODE = int(Opcode.MESSAGE), int(Opcode.MESSAGE_INDEX)  # enums are slow
_FIXED_LENGTHS = {Opcode.DATA_END: 4, Opcode.FOOTER: 20}


class McapFile:
    """Yields batches of the messages in `stream`, which is past the magic; notes damage."""

    def __init__(self, path: Path, stream: IO[bytes], damage: Damage) -> None:
        self._path, self._stream, self._damage = path, stream, damage
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}
        self._topics: dict[int, Topic] = {}
        self._zstd = zstandard.ZstdDecompressor()
        self._ended = self._is_finished = self._searched = self._is_lost = False
        self._breaks = self._damaged = self._nameless = 0
        self._stated: int | None = None  # how many messages the file says that it has

    def __iter__(self) -> Iterator[list[Message]]:
        rest, final, read_before = b"", False, self._damage.read
        while not (self._ended or final):
            opcode, length = HEAD.unpack_from(rest) if len(rest) >= HEAD.size else (0, 0)
            wanted = length if is_head(opcode, length) and not self._is_lost else 0
            block = self._read(max(wanted - len(rest), 0) + _BLOCK)
            rest, final = rest + block, not block
            rest = rest[(yield from self._scan(rest, final, nested=False)) :]
        self._sum_up(self._damage.read - read_before)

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
        at = 0
        while at + HEAD.size <= len(buffer) and not self._ended:
            if self._is_lost:
                start = mcap_records.next_record(buffer, at, self._topics or self._all_topics())
                if start is None:
                    return max(at, len(buffer) - _OVERLAP)
                at, self._is_lost = start, False
                self._damaged += not nested
            found, at = self._take_messages(buffer, at)
            yield found
            if at + HEAD.size > len(buffer):
                break
            opcode, length = HEAD.unpack_from(buffer, at)
            end = at + HEAD.size + length
            if is_head(opcode, length) and end + HEAD.size > len(buffer) and not final:
                break
            followed = (
                is_head(*HEAD.unpack_from(buffer, end))
                if end + HEAD.size <= len(buffer)
                else end <= len(buffer)
            )
            if not nested and is_head(opcode, length) and is_chunk(buffer, at):
                yield from self._read_chunk(buffer[at + HEAD.size : end], length, followed)
            elif _FIXED_LENGTHS.get(opcode) == length and not nested:
                # After damage, the summary is read on for its count of messages.
                self._is_finished = True
                self._ended = opcode == Opcode.FOOTER or not (self._damaged or self._nameless)
            elif is_head(opcode, length) and followed and opcode != Opcode.CHUNK:
                yield self._read_record(opcode, buffer[at + HEAD.size : end])
            else:
                self._break_off()
                self._is_lost, end = True, at + 1
            at = end
        return at

    def _take_messages(self, buffer: bytes, at: int) -> tuple[list[Message], int]:
        """The fast way through known topics' messages and indexes; it stops at anything else."""
        found: list[Message] = []
        last, topics, keep = len(buffer) - 9, self._topics, found.append
        head, message = HEAD.unpack_from, MESSAGE.unpack_from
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
        if opcode == _MESSAGE_CODE and len(content) >= MESSAGE.size:
            channel, received, sent = MESSAGE.unpack_from(content)
            if channel in self._topics or channel in self._all_topics():
                return [(self._topics[channel], received, sent, content[MESSAGE.size :])]
            self._nameless += 1
        elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            self._define(opcode, content)
        elif opcode == Opcode.STATISTICS:
            self._stated = int.from_bytes(content[:8], "little")
        return []

    def _read_chunk(self, content: bytes, length: int, followed: bool) -> Iterator[list[Message]]:
        chunk, breaks = mcap_records.Chunk(content, self._zstd), self._breaks
        records = chunk.believable_records(followed)
        yield from self._scan(records, final=True, nested=True)
        self._is_lost = False
        if self._breaks == breaks and (len(records) < len(chunk.records) or not chunk.is_complete):
            self._break_off()
        self._damaged += self._breaks > breaks and len(content) == length

    def _break_off(self) -> None:
        self._breaks += 1
        self._damage.gap()

    def _define(self, opcode: int, record: bytes) -> None:
        stream = ReadDataStream(io.BytesIO(record))
        try:
            if opcode == Opcode.SCHEMA:
                schema = Schema.read(stream)
                self._schemas.setdefault(schema.id, schema)
            else:
                channel = Channel.read(stream)
                self._channels.setdefault(channel.id, channel)
        except (McapError, ValueError, struct.error):
            self._damaged += 1
        for number in self._channels.keys() - self._topics.keys():
            self._add_topic(self._channels[number])

    def _add_topic(self, channel: Channel) -> None:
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

    def _all_topics(self) -> dict[int, Topic]:
        """Damage may have taken a topic's definition, which files repeat further on."""
        if not self._searched:
            self._searched = True
            with self._path.open("rb") as file:
                rest = b""
                while block := file.read(_BLOCK):
                    rest = rest[-_OVERLAP:] + block
                    for opcode, record in mcap_records.definitions(rest):
                        self._define(opcode, record)
        return self._topics

    def _sum_up(self, read: int) -> None:
        name, damage = self._path.name, self._damage
        missing = max(self._nameless, (self._stated or 0) - read)
        damage.missing += missing
        if self._stated == read:
            damage.forget_gaps_in_file()
        if not self._is_finished and self._stated is None:
            damage.gap()
            damage.notes.append(f"{name} is cut short; all before the cut has been read")
        if self._damaged or self._nameless:
            count = f"{max(self._damaged, 1)} damaged record{'s' * (self._damaged > 1)}"
            cost = f", which cost {missing} messages" if missing or self._stated else ""
            damage.notes.append(f"{name} has {count}{cost}; all the rest has been read")

"""MCAP's records as bytes: telling one from damage, finding the next, and unpacking a chunk."""

import io
import re
import struct
import zlib
from collections.abc import Container, Iterable, Iterator
from typing import Any

import lz4.frame
import zstandard
from mcap.opcode import Opcode

RECORD_SIZE_LIMIT = 256 << 20
HEAD = struct.Struct("<BQ")  # opcode, length
MESSAGE = struct.Struct("<H4xQQ")  # channel, time received, time sent
_CHUNK = struct.Struct("<16xQII")  # size and CRC when unpacked, length of the compression's name
_LENGTH = struct.Struct("<I")
_PIECE = 512  # bytes by which a damaged chunk is unpacked
# A schema, channel, message or chunk, and a length that is not absurd.
_START = re.compile(rb"[\x03-\x06](?=...[\x00-\x10]\x00{4})", re.DOTALL)
_DEFINITION = re.compile(rb"[\x03\x04](?=...\x00{5})", re.DOTALL)
_IDS = {Opcode.SCHEMA: 2, Opcode.CHANNEL: 4}  # bytes before their three fields with lengths


def is_head(opcode: int, length: int) -> bool:
    """Return whether a record can begin so. Zeros cannot, and other bytes hardly ever."""
    return opcode > 0 and 0 < length <= RECORD_SIZE_LIMIT


def is_chunk(buffer: bytes, at: int) -> bool:
    """Return whether a chunk begins there whose lengths agree, though it may not all be there."""
    fields = at + HEAD.size
    if buffer[at] != Opcode.CHUNK or fields + _CHUNK.size > len(buffer):
        return False
    size_at = fields + _CHUNK.size + _CHUNK.unpack_from(buffer, fields)[2]
    stored = int.from_bytes(buffer[size_at : size_at + 8], "little")
    return bool(size_at + 8 + stored == fields + HEAD.unpack_from(buffer, at)[1])


def next_record(buffer: bytes, at: int, channels: Container[int]) -> int | None:
    """Return where, from `at` on, something begins that is surely a record."""
    for match in _matches(_START, buffer, at):
        start = match.start()
        if is_chunk(buffer, start) or _is_definition(buffer, start):
            return start
        if _are_messages(buffer, start, channels):
            return start
    return None


def definitions(buffer: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the opcode and content of each schema and channel that stands uncompressed in it."""
    for match in _matches(_DEFINITION, buffer, 0):
        if _is_definition(buffer, at := match.start()):
            opcode, length = HEAD.unpack_from(buffer, at)
            yield opcode, buffer[at + HEAD.size : at + HEAD.size + length]


def _matches(pattern: re.Pattern[bytes], buffer: bytes, at: int) -> Iterable[re.Match[bytes]]:
    return () if buffer == bytes(len(buffer)) else pattern.finditer(buffer, at)  # a hole is long


def _is_broken(records: bytes) -> bool:
    at = 0
    while at + HEAD.size <= len(records):
        opcode, length = HEAD.unpack_from(records, at)
        if not is_head(opcode, length):
            return True
        at += HEAD.size + length
    return False


def _is_definition(buffer: bytes, at: int) -> bool:
    opcode, length = HEAD.unpack_from(buffer, at)
    end = at + HEAD.size + length
    if opcode not in _IDS or end > len(buffer):
        return False
    at += HEAD.size + _IDS[opcode]
    for field in range(3):
        if at + _LENGTH.size > end:
            return False
        (size,) = _LENGTH.unpack_from(buffer, at)
        if not (size or field):  # it has a name
            return False
        at += _LENGTH.size + size
    return bool(at == end)


def _are_messages(buffer: bytes, at: int, channels: Container[int]) -> bool:
    """An index has bytes like one message's head, but not like a row of records."""
    opcode, length = HEAD.unpack_from(buffer, at)
    if opcode != Opcode.MESSAGE or length < MESSAGE.size or at + HEAD.size + length > len(buffer):
        return False
    if MESSAGE.unpack_from(buffer, at + HEAD.size)[0] not in channels:
        return False
    for _ in range(3):
        at += HEAD.size + length
        if at + HEAD.size > len(buffer):
            return bool(at <= len(buffer) or opcode == Opcode.MESSAGE)
        opcode, length = HEAD.unpack_from(buffer, at)
        if not is_head(opcode, length) or opcode > Opcode.DATA_END:
            return False
    return True


class Chunk:
    """The content of a chunk, for which `is_chunk` holds.

    Attributes:
        records: as many bytes of them as could be unpacked.
        is_complete: whether that is all.
    """

    def __init__(self, content: bytes, zstd: zstandard.ZstdDecompressor) -> None:
        size, crc, name_length = _CHUNK.unpack_from(content)
        compression = content[_CHUNK.size : _CHUNK.size + name_length]
        stored = content[_CHUNK.size + name_length + 8 :]
        self._is_plain, self.records = not compression, b""
        if self._is_plain:
            self.records = stored
        elif size <= RECORD_SIZE_LIMIT and compression in (b"zstd", b"lz4"):
            for piece in (len(stored), _PIECE):
                if self._unpack(stored, size, zstd if compression == b"zstd" else None, piece):
                    break
        self.is_complete = len(self.records) == size
        self._checks = crc == zlib.crc32(self.records) if crc and self.is_complete else None

    def believable_records(self, followed: bool) -> bytes:
        """Return the records to read, given whether a sound record follows the chunk."""
        if self._checks:
            return self.records
        if not self._is_plain:  # unpacking spreads a fault over all that comes after it
            return b"" if self._checks is False or _is_broken(self.records) else self.records
        if self.is_complete and not followed:  # that damage may have begun in the last record
            return self.records + bytes(HEAD.size)
        # A fault that the checksum sees, and that cannot be found, could be in any message.
        return b"" if self._checks is False and not _is_broken(self.records) else self.records

    def _unpack(self, stored: bytes, size: int, zstd: Any, piece: int) -> bool:
        """Return whether it went without an error. The blocks before one are kept."""
        records = bytearray()
        try:
            if zstd:
                reader = zstd.stream_reader(io.BytesIO(stored), read_size=piece or 1)
                while len(records) < size and (block := reader.read1(size - len(records))):
                    records += block
            else:
                unpacker = lz4.frame.LZ4FrameDecompressor()
                for at in range(0, len(stored), piece or 1):
                    if len(records) < size and not unpacker.eof:
                        records += unpacker.decompress(stored[at : at + piece], size - len(records))
        except (RuntimeError, zstandard.ZstdError):
            return False
        finally:
            self.records = bytes(records)
        return True

"""A ring of messages in shared memory, which one node writes and the recorder reads.

The writer knows nothing of the reader: they share no lock, and it makes no system call. So a
recorder that is late, stopped or dead cannot hold it up. The messages outlive the writer. They are
numbered, so a reader that has fallen a whole ring behind knows how many it has lost.
"""

import fcntl
import mmap
import os
import struct
import threading
import time
import zlib
from pathlib import Path

from soft_locomotion.bags.storage.losses import Loss

SIZE = 8 << 20  # bytes; about a minute of the busiest node
_CHECKSUM = struct.Struct("<I")  # of all the rest, as a reader may come upon half a record
_HEADER = struct.Struct("<QQQI")  # bytes and messages before this one, ns, size of the content
_OVERHEAD = _CHECKSUM.size + _HEADER.size


class SpoolWriter:
    """Makes the spool at `path`, or raises `OSError`. Any thread may write."""

    def __init__(self, path: Path, size: int = SIZE) -> None:
        self._size = size
        path.parent.mkdir(mode=0o700, exist_ok=True)
        hidden = path.with_name(f".{path.name}")
        self._file = os.open(hidden, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        # A page that the system could not supply later would kill the node.
        os.posix_fallocate(self._file, 0, size)
        fcntl.flock(self._file, fcntl.LOCK_EX)  # which ends with this process, however that ends
        # All pages are mapped now, so that no write has to wait for the kernel to clear one.
        self._ring = mmap.mmap(self._file, size, mmap.MAP_SHARED | mmap.MAP_POPULATE)
        hidden.rename(path)
        self._position = self._number = 0
        self._lock = threading.Lock()

    def write(self, content: bytes) -> None:
        """Add a message, over the oldest ones if need be."""
        size = _OVERHEAD + len(content)
        with self._lock:
            number, self._number = self._number, self._number + 1
            if size > self._size:
                return
            if self._position % self._size + size > self._size:
                self._position += -self._position % self._size
            record = _HEADER.pack(self._position, number, time.time_ns(), len(content)) + content
            at = self._position % self._size
            self._ring[at : at + size] = _CHECKSUM.pack(zlib.crc32(record)) + record
            self._position += size

    def has_reader(self) -> bool:
        """Return whether a reader has taken the spool."""
        return not os.fstat(self._file).st_nlink

    def close(self) -> None:
        """Tell the reader that no more will come."""
        fcntl.flock(self._file, fcntl.LOCK_UN)


class SpoolReader:
    """Takes the spool at `path`, and removes that name so that no memory is ever left behind."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._file = os.open(path, os.O_RDONLY)
        self._ring = mmap.mmap(self._file, 0, prot=mmap.PROT_READ)
        self._size = len(self._ring)
        path.unlink()
        self._position = self._number = self._time = 0

    def is_closed(self) -> bool:
        """Return whether the writer has ended. What it wrote can still be read."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def read(self) -> tuple[list[tuple[int, bytes]], list[Loss]]:
        """Return the new messages with the ns at which each was written, and what was lost."""
        found: list[tuple[int, bytes]] = []
        losses = []
        # Once the ring's start is newer than our place, no more is written in our lap.
        newest_lap = first[0] if (first := self._record(0)) else 0
        far_enough = (
            max(newest_lap, self._position) + self._size
        )  # in case the writer is the faster
        while self._position < far_enough:
            record = self._record(self._position % self._size)
            if record is None or record[0] != self._position:
                if newest_lap <= self._position:
                    break
                self._position = newest_lap
                continue
            _, number, written, content = record
            if number > self._number:
                cause = f"the recorder fell too far behind the node {self.name}"
                losses.append(Loss(cause, number - self._number, [(self._time, written)]))
            found.append((written, content))
            self._position += _OVERHEAD + len(content)
            self._number, self._time = number + 1, written
        return found, losses

    def _record(self, at: int) -> tuple[int, int, int, bytes] | None:
        if at + _OVERHEAD > self._size:
            return None
        head = self._ring[at : at + _OVERHEAD]
        position, number, written, size = _HEADER.unpack_from(head, _CHECKSUM.size)
        if position % self._size != at or not written:
            return None
        content = self._ring[at + _OVERHEAD : at + _OVERHEAD + size]
        checksum = zlib.crc32(content, zlib.crc32(head[_CHECKSUM.size :]))
        whole = _CHECKSUM.unpack_from(head) == (checksum,)
        return (position, number, written, content) if whole else None

"""A bag's messages, in whatever form it is stored.

The files' contents decide, not the metadata. `rosbags` goes by the metadata and the files' indexes,
which a killed recorder has not written.
"""

import contextlib
import itertools
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import zstandard

from soft_locomotion.bags.storage import mcap_file, sqlite_file
from soft_locomotion.bags.storage.folders import METADATA_FILE, STORAGE_SUFFIXES, is_bag
from soft_locomotion.bags.storage.losses import Damage, Loss
from soft_locomotion.bags.storage.mcap_file import RECORD_SIZE_LIMIT
from soft_locomotion.bags.storage.messages import Message
from soft_locomotion.errors import SoftLocomotionError, os_errors_as
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.settings import read_yaml
from soft_locomotion.util.progress import progress_bar

BAG_SIZE_LIMIT = 64 << 30
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ROS1_MAGIC = b"#ROSBAG "


class Bag:
    """A bag's folder, a folder with one bag in it, or a single file.

    Attributes:
        path: the bag's own folder, or the file.
        name: its last part.
        notes: what is wrong with the bag, as far as it has been read.
    """

    def __init__(self, path: str | Path) -> None:
        self.notes: list[str] = []
        self._damage, self._stated_count = Damage(self.notes), 0
        self._missing: list[Path] = []
        with os_errors_as(f"cannot read the bag {path}"):
            self.path = _locate(user_path(path))
            self._files = self._list_files() if self.path.is_dir() else [self.path]
            size = sum(file.stat().st_size for file in self._files if file not in self._missing)
        if size > BAG_SIZE_LIMIT:
            raise self._too_large()
        self.name = self.path.resolve().name

    def messages(self) -> Iterator[Message]:
        """Yield every message that can be read, in the order of the files."""
        return itertools.chain.from_iterable(self._batches())

    @property
    def losses(self) -> list[Loss]:
        """What damage has taken from the messages that have been read."""
        missing, spans = self._damage.missing, self._damage.spans
        return [Loss("the bag was damaged", missing, spans)] if missing or spans else []

    def _batches(self) -> Iterator[list[Message]]:
        self._damage = damage = Damage(self.notes)
        unpacker, lost = zstandard.ZstdDecompressor(), 0
        for file in progress_bar("Reading", self._files, unit="file"):
            if file in self._missing:
                damage.begin_gap()
                continue
            with os_errors_as(f"cannot read {file}"):
                for batch in filter(None, self._read(file)):
                    damage.count(len(batch), batch[0][1], batch[-1][1])
                    if _ZSTD_MAGIC in {message[3][:4] for message in batch}:
                        unpacked = [(*each[:3], _unpack(unpacker, each[3])) for each in batch]
                        batch = [message for message in unpacked if message[3]]
                        lost += len(unpacked) - len(batch)
                    yield batch
        if self.losses:
            damage.missing = max(damage.missing, self._stated_count - damage.read)
        if lost:
            damage.missing += lost
            self.notes.append(f"{lost} compressed messages are damaged, and are left out")

    def _read(self, path: Path) -> Iterator[list[Message]]:
        with contextlib.ExitStack() as cleanup:
            stream: IO[bytes] = cleanup.enter_context(path.open("rb"))
            packed = stream.read(4) == _ZSTD_MAGIC
            stream.seek(0)
            if packed:
                stream = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
            magic = b""
            with contextlib.suppress(zstandard.ZstdError):
                magic = stream.read(8)
            if magic == mcap_file.MAGIC:
                yield from mcap_file.McapFile(path, stream, self._damage)
            elif magic == sqlite_file.MAGIC:
                database = path
                if packed:
                    database = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "bag")
                    self._copy(magic, stream, database)
                yield from sqlite_file.read_database(database, path.name, self._damage)
            elif magic == _ROS1_MAGIC:
                raise SoftLocomotionError(f"{path}: a ROS 1 bag; convert it with rosbags-convert")
            else:
                yield from self._read_without_start(path, stream, magic)

    def _read_without_start(
        self, path: Path, stream: IO[bytes], magic: bytes
    ) -> Iterator[list[Message]]:
        """Only the name can tell what a file is whose first bytes are damaged."""
        damage, read, noted = self._damage, self._damage.read, len(self.notes)
        if path.suffix.lower() == ".mcap":
            yield from mcap_file.McapFile(path, stream, damage)
        elif path.suffix.lower() == ".db3":
            yield from sqlite_file.salvage(path, path.name, damage)
        if damage.read > read:
            return
        if len(self._files) - len(self._missing) == 1 and magic.strip(b"\0"):
            raise SoftLocomotionError(f"{path}: not a bag; it is neither MCAP nor SQLite")
        damage.begin_gap()
        self.notes[noted:] = [f"{path.name} is empty or damaged from its start"]

    def _copy(self, block: bytes, stream: IO[bytes], path: Path) -> None:
        with path.open("wb") as file, contextlib.suppress(zstandard.ZstdError):
            while file.write(block):
                if file.tell() > BAG_SIZE_LIMIT:
                    raise self._too_large()
                block = stream.read(1 << 20)

    def _list_files(self) -> list[Path]:
        names = {
            path.name
            for path in self.path.iterdir()
            if path.name.lower().endswith(STORAGE_SUFFIXES) and not path.name.startswith(".")
        }
        # A recorder that dies while it compresses leaves both forms of a file.
        names = {name for name in names if name.rpartition(".")[0] not in names}
        listed = self._listed_names()
        if ours := set(map(_bag_name, listed)) & set(map(_bag_name, names)):
            names = {name for name in names if _bag_name(name) in ours}
            if missing := set(map(_without_zstd, listed)) - set(map(_without_zstd, names)):
                self._missing = [self.path / name for name in missing]
                names |= missing
                self.notes.append(f"part of the bag is missing: {', '.join(sorted(missing))}")
        elif len(set(map(_bag_name, names))) > 1:
            raise SoftLocomotionError(
                f"{self.path} holds files of several bags; name one: {', '.join(sorted(names))}"
            )
        return [self.path / name for name in sorted(names, key=_numbers_in)]

    def _listed_names(self) -> list[str]:
        path = self.path / METADATA_FILE
        try:
            information = read_yaml(path, "bag")["rosbag2_bagfile_information"]
            paths, count = information["relative_file_paths"], information.get("message_count")
            self._stated_count = count if isinstance(count, int) else 0
            return [Path(name).name for name in paths]
        except (SoftLocomotionError, KeyError, TypeError):
            fault = "damaged" if path.exists() else "missing"
            self.notes.append(f"{METADATA_FILE} is {fault}; the bag has been read without it")
            return []

    def _too_large(self) -> SoftLocomotionError:
        return SoftLocomotionError(
            f"{self.path}: larger than {BAG_SIZE_LIMIT >> 30} GiB, the limit for a bag"
        )


def _locate(path: Path) -> Path:
    if path.name == METADATA_FILE:
        path = path.parent
    path.stat()  # for the error if it is not there
    if path.is_file() or is_bag(path):
        return path
    inside = sorted(child for child in path.iterdir() if child.is_dir() and is_bag(child))
    if len(inside) > 1:
        names = ", ".join(child.name for child in inside)
        raise SoftLocomotionError(f"{path} holds {len(inside)} bags; name one: {names}")
    if not inside:
        raise SoftLocomotionError(f"{path}: not a bag; it holds no .mcap or .db3 file")
    return inside[0]


def _unpack(unpacker: zstandard.ZstdDecompressor, data: bytes) -> bytes:
    """Return a message as it was before any compression; nothing if that is damaged."""
    if not data.startswith(_ZSTD_MAGIC):
        return data
    with contextlib.suppress(zstandard.ZstdError):
        if zstandard.frame_content_size(data) <= RECORD_SIZE_LIMIT:
            return unpacker.decompress(data, max_output_size=RECORD_SIZE_LIMIT)
    return b""


def _without_zstd(name: str) -> str:
    return re.sub(r"\.zstd?$", "", name)


def _bag_name(name: str) -> str:
    """The files of a split bag differ in a counter at the end, or in one in front and a date."""
    stem = _without_zstd(name).rpartition(".")[0]
    return re.sub(r"^\d+_(.+)_\d{4}(_\d\d){2}-\d\d(_\d\d){2}$|_\d+$", r"\1", stem)


def _numbers_in(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]

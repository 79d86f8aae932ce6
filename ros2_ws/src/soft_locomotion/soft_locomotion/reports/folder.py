"""Writing results without ever losing a file of the user's."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from soft_locomotion.errors import SoftLocomotionError, os_errors_as
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import read_file, write_atomically
from soft_locomotion.files.settings import check_format_version

LEDGER = ".soft_locomotion_report.json"
_FORMAT_VERSION = 1
_LEDGER_SIZE_LIMIT = 1 << 20


class OutputFolder:
    """A folder in which a report replaces only files that an earlier report wrote.

    A hidden ledger holds their hashes, so a file that was edited since counts as the user's.
    Make the object before the work starts: it refuses at once what it could not write afterwards.

    Args:
        path: The folder. It is created by `write`.
        names: Files that will be written, as far as they are known.
    """

    def __init__(self, path: str | Path, names: Iterable[str] = ()) -> None:
        self.path = user_path(path)
        self._problem = f"cannot write to the folder {self.path}"
        with os_errors_as(self._problem):
            existing = next(p for p in (self.path, *self.path.parents) if os.path.lexists(p))
            tempfile.TemporaryFile(dir=existing).close()
            self._refuse_others(names, self._ledger())

    def write(self, files: Mapping[str, str | bytes]) -> None:
        """Write each content under its name, or none of them if one would replace the user's."""
        contents = {
            name: content.encode() if isinstance(content, str) else content
            for name, content in files.items()
        }
        with os_errors_as(self._problem):
            ledger = self._ledger()
            self._refuse_others(contents, ledger)
            self.path.mkdir(parents=True, exist_ok=True)
            # The ledger goes first and keeps the hashes before these, so that an interrupted
            # report leaves no file that looks like the user's.
            hashes = {name: [_hash(content)] for name, content in contents.items()}
            both = {name: [*ledger.get(name, []), *new] for name, new in hashes.items()}
            self._save_ledger({**ledger, **both})
            for name, content in contents.items():
                write_atomically(self.path / name, content)
            self._save_ledger({**ledger, **hashes})

    def remove(self, names: Iterable[str]) -> None:
        """Delete what an earlier report left under these names, so that it misleads nobody."""
        with os_errors_as(self._problem):
            ledger = self._ledger()
            for name in names:
                if self._is_ours(name, ledger):
                    (self.path / name).unlink()

    def _is_ours(self, name: str, ledger: Mapping[str, list[str]]) -> bool:
        file = self.path / name
        is_plain_file = file.is_file() and not file.is_symlink()
        return name in ledger and is_plain_file and _hash(file.read_bytes()) in ledger[name]

    def _refuse_others(self, names: Iterable[str], ledger: Mapping[str, list[str]]) -> None:
        for name in names:
            if Path(name).name != name or name in ("", "..", LEDGER):
                raise SoftLocomotionError(f"'{name}' cannot be the name of a file in {self.path}")
            file = self.path / name
            if os.path.lexists(file) and not self._is_ours(name, ledger):
                raise SoftLocomotionError(
                    f"{file} exists, and is yours or was edited; move it, or give another --out"
                )

    def _ledger(self) -> dict[str, list[str]]:
        file = self.path / LEDGER
        if not file.is_file():
            return {}
        content = read_file(file, "ledger", _LEDGER_SIZE_LIMIT)
        try:
            stored = json.loads(content)
            version, hashes = stored["format_version"], stored.get("files", {})
            ledger = {name: list(known) for name, known in hashes.items()}
        except (ValueError, TypeError, KeyError, AttributeError):
            return {}  # then every file counts as the user's
        check_format_version(version, _FORMAT_VERSION, file)
        return ledger

    def _save_ledger(self, hashes: Mapping[str, list[str]]) -> None:
        stored = {"format_version": _FORMAT_VERSION, "files": hashes}
        if (self.path / LEDGER).is_symlink():  # or the file that it points to would be replaced
            (self.path / LEDGER).unlink()
        write_atomically(self.path / LEDGER, json.dumps(stored, indent=1).encode())


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

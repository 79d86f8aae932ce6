"""Finding the shipped files, and reading and replacing the user's."""

import contextlib
import functools
import logging
import os
import shutil
from pathlib import Path

from bs4 import UnicodeDammit

from soft_locomotion.errors import SoftLocomotionError, os_errors_as, suggest
from soft_locomotion.files.paths import user_path

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of an empty file


@functools.cache
def share_directory() -> Path:
    """Return the folder with `config/` and `policies/`, in a checkout or in any install."""
    for parent in Path(__file__).resolve().parents:
        for candidate in (parent, parent / "share" / "soft_locomotion"):
            if (candidate / "config" / "go1.yaml").is_file():
                return (candidate / "config").resolve().parent  # in ros2_ws it is a link
    raise SoftLocomotionError("the package's config folder is missing; reinstall soft_locomotion")


def preset_names(folder: str) -> list[str]:
    """Return the names of the presets in `config/<folder>`."""
    return sorted(path.stem for path in (share_directory() / "config" / folder).glob("*.yaml"))


def find_preset_or_file(name: str | Path, folder: str, kind: str) -> Path:
    """Return the preset of that name in `config/<folder>`, or else the file at that path."""
    presets = preset_names(folder)
    if str(name).lower() in presets:
        return share_directory() / "config" / folder / f"{str(name).lower()}.yaml"
    path = user_path(name)
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return path
    raise SoftLocomotionError(f"unknown {kind} '{name}'; {suggest(str(name), presets)}")


def read_file(path: Path, kind: str, size_limit: int) -> bytes:
    """Return a file's bytes, refusing one of more than `size_limit` without reading it all."""
    with os_errors_as(f"cannot read the {kind} file {path}"), path.open("rb") as file:
        content = file.read(size_limit + 1)
    if len(content) > size_limit:
        raise SoftLocomotionError(
            f"{path}: larger than {size_limit >> 20} MiB, the limit for a {kind} file"
        )
    return content


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file, so that a kill, a full disk or a power cut leaves the old one or the new.

    The file keeps its permissions, and a symbolic link goes on pointing to it.
    """
    target = path.resolve()
    partial = target.with_name(f".{os.getpid()}.partial")
    with os_errors_as(f"cannot write {path}"), partial.open("wb") as file:
        try:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            with contextlib.suppress(OSError):  # a new file, or a disk without permissions
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def decode_text(content: bytes) -> str:
    """Return the text in the encoding of its byte-order mark, or else in the first that fits.

    The last takes any byte, so the numbers of a file in another code page still read. A statistical
    detector is worse here: charset-normalizer misread 5% of short files with a few symbols.
    """
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "cp437"]).unicode_markup or ""

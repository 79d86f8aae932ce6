"""Choosing the folder for a new bag, which is never one that holds anything."""

import itertools
import os
import time
from pathlib import Path

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path

METADATA_FILE = "metadata.yaml"
STORAGE_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".mcap.zst", ".db3.zst")


def is_bag(folder: Path) -> bool:
    """Return whether the folder has a bag's files in it."""
    return any(path.name.lower().endswith(STORAGE_SUFFIXES) for path in folder.iterdir())


def dated(parent: Path) -> Path:
    """Return a path in `parent` that is named after this second."""
    return parent / time.strftime("run_%Y-%m-%d_%H-%M-%S")


def free_folder(wanted: Path) -> Path:
    """Return `wanted` if it is new or empty; else a name beside a bag, or one inside a folder."""
    try:
        wanted = user_path(wanted).resolve()
        if not (existing := nearest_existing(wanted)).is_dir():
            raise SoftLocomotionError(f"cannot record into {wanted}: {existing} is a file")
        if not _is_free(wanted) and not is_bag(wanted):
            wanted = dated(wanted)
        others = (wanted.with_name(f"{wanted.name}_{number}") for number in itertools.count(2))
        chosen = next(filter(_is_free, itertools.chain([wanted], others)))
        existing = nearest_existing(chosen)
    except (OSError, RuntimeError) as error:
        raise SoftLocomotionError(f"cannot record into {wanted}: {error}") from None
    if not os.access(existing, os.W_OK):
        raise SoftLocomotionError(f"cannot record into {chosen}: {existing} is not writable")
    return chosen


def nearest_existing(path: Path) -> Path:
    """Return `path`, or else the nearest of its parents that exists."""
    return next(each for each in (path, *path.parents) if each.exists())


def _is_free(path: Path) -> bool:
    return not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir()))

"""Paths as users type them."""

import os
from pathlib import Path

from soft_locomotion.errors import SoftLocomotionError


def user_path(name: str | Path) -> Path:
    """Return the path with its `~` expanded. A name such as `~$loads.csv` is nobody's home."""
    if not isinstance(name, str | os.PathLike):  # from Python, where nothing has checked it yet
        raise SoftLocomotionError(f"expected a name or a path, not a {type(name).__name__}")
    try:
        return Path(name).expanduser()
    except RuntimeError:
        return Path(name)

"""Paths as users type them."""

from pathlib import Path


def user_path(name: str | Path) -> Path:
    """Return the path with its `~` expanded. A name such as `~$loads.csv` is nobody's home."""
    try:
        return Path(name).expanduser()
    except RuntimeError:
        return Path(name)

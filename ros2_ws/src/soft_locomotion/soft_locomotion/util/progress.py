"""The one kind of progress bar."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(title: str, items: Iterable[Any] | None = None, **options: Any) -> "tqdm[Any]":
    """Return a bar that shows only in a terminal, after 2 s. The `options` are tqdm's."""
    usual: dict[str, Any] = {"iterable": items, "delay": 2.0, "leave": False, "disable": None}
    return tqdm(desc=title, **usual | options)

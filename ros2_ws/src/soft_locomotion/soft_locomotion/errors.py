"""The error raised for anything that a user can put right."""

import difflib
from collections.abc import Iterable

BAD_INPUT = 2  # the exit status that goes with the error


class SoftLocomotionError(ValueError):
    """Bad input or a missing prerequisite. The message is one line and names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.splitlines()))


def suggest(name: str, valid: Iterable[str]) -> str:
    """Return a phrase that offers the nearest valid name, or all of them if none is near."""
    names = list(valid)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"

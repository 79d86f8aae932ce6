"""The error raised for anything that a user can put right."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator

BAD_INPUT = 2  # the exit status that goes with the error


class SoftLocomotionError(ValueError):
    """Bad input or a missing prerequisite. The message is one line and names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.splitlines()))


@contextlib.contextmanager
def os_errors_as(problem: str) -> Iterator[None]:
    """Turn an `OSError` into a message such as "cannot write X: No space left on device"."""
    try:
        yield
    except OSError as error:
        raise SoftLocomotionError(f"{problem}: {error.strerror}") from None


def suggest(name: str, valid: Iterable[str]) -> str:
    """Return a phrase that offers the nearest valid name, or all of them if none is near."""
    names = list(valid)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"

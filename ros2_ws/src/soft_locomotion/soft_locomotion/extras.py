"""Saying which optional part to install when one is missing."""

import contextlib
from collections.abc import Iterator

from soft_locomotion.errors import SoftLocomotionError


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that only work with `pip install '.[extra]'`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SoftLocomotionError(
            f"this needs {error.name}, which is not installed; "
            f"in the checkout, run: pip install '.[{extra}]'"
        ) from None

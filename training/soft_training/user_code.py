"""Faults in a user's Python file, as one line that says where they are."""

import contextlib
import traceback
from collections.abc import Iterator

from soft_locomotion.errors import SoftLocomotionError


@contextlib.contextmanager
def faults_in(file: str, problem: str) -> Iterator[None]:
    """Turn any exception into "`problem`: its cause (`file`, line N)"."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" ({file}, line {frame.lineno})" for frame in frames if frame.filename == file]
        kind = "" if isinstance(error, SoftLocomotionError) else f"{type(error).__name__}: "
        raise SoftLocomotionError(f"{problem}: {kind}{error}{''.join(lines[-1:])}") from error

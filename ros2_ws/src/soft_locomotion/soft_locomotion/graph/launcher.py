"""Letting a node know the process that launched it, so that it does not outlive its operator."""

import contextlib
import os
from pathlib import Path

_VARIABLE = "SOFT_LOCOMOTION_LAUNCHER_PID"


def launcher_environment() -> dict[str, str]:
    """Return the variable that names this process as the launcher of its children."""
    return {_VARIABLE: str(os.getpid())}


class Launcher:
    """This process's parent: the graph's launcher, or the shell of a node started by hand."""

    def __init__(self) -> None:
        # Asking the system alone would miss a launcher that died while this process was starting.
        self._pid = int(os.environ.get(_VARIABLE, os.getppid()))

    def is_gone(self) -> bool:
        """Return whether it has ended."""
        return os.getppid() != self._pid

    def is_suspended(self) -> bool:
        """Return whether it has been stopped, as by Ctrl-Z."""
        with contextlib.suppress(OSError):
            return Path(f"/proc/{self._pid}/stat").read_text().rpartition(") ")[2].startswith("T")
        return False

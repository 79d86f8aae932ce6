"""Letting a node know the process that launched it, so that it does not outlive its operator."""

import os
import re
import signal
import sys
import time
from pathlib import Path

_VARIABLE = "SOFT_LOCOMOTION_LAUNCHER_PID"
_PERIOD = 0.01  # s between two looks
_STATUS = re.compile(rb"\nState:\s*(\w).*\nShdPnd:\s*(\w+)", re.DOTALL)
_KILLED = 1 << signal.SIGKILL - 1
_STOPPED = 1 << signal.SIGSTOP - 1 | 1 << signal.SIGTSTP - 1


def launcher_environment() -> dict[str, str]:
    """Return the variable that names this process as the launcher of its children."""
    return {_VARIABLE: str(os.getpid())}


class Launcher:
    """The graph's launcher, or the shell of a node started by hand.

    On a busy computer a process takes long to get its turn to die or to stop. So a signal that is
    still waiting for it counts too.
    """

    def __init__(self) -> None:
        # Asking the system alone would miss a launcher that died while this process was starting.
        self._pid = int(os.environ.get(_VARIABLE, os.getppid()))
        self._looked, self._gone, self._suspended = -_PERIOD, False, False

    def is_gone(self) -> bool:
        """Return whether it has ended or been killed."""
        self._look()
        return self._gone

    def is_suspended(self) -> bool:
        """Return whether it has been stopped, as by Ctrl-Z."""
        self._look()
        return self._suspended

    def _look(self) -> None:
        # A container's first process has its parent outside, as number 0.
        if self._gone or not self._pid or time.monotonic() - self._looked < _PERIOD:
            return
        self._looked = time.monotonic()
        if sys.platform != "linux":
            self._gone = os.getppid() != self._pid
            return
        try:
            found = _STATUS.search(Path(f"/proc/{self._pid}/status").read_bytes())
        except (FileNotFoundError, ProcessLookupError):
            self._gone = True
            return
        assert found is not None
        state, pending = found[1], int(found[2], 16)
        self._gone = state in b"ZX" or bool(pending & _KILLED)
        self._suspended = state == b"T" or bool(pending & _STOPPED)

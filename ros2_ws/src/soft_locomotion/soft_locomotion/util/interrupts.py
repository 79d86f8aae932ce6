"""Turning Ctrl-C and its kin into a request that a loop can finish its work on."""

import contextlib
import signal
from collections.abc import Iterator

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class StopFlag:
    """Unlike `threading.Event` it has no lock, on which a signal handler could wait for ever."""

    def __init__(self) -> None:
        self._raised = False

    def set(self) -> None:
        """Ask for the stop."""
        self._raised = True

    def is_set(self) -> bool:
        """Return whether anyone has."""
        return self._raised


@contextlib.contextmanager
def stop_requests() -> Iterator[StopFlag]:
    """Yield a flag that is set by Ctrl-C, SIGTERM or a closed terminal, unless under nohup."""
    stop = StopFlag()
    previous = {
        number: signal.signal(number, lambda *_: stop.set())
        for number in _STOP_SIGNALS
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)

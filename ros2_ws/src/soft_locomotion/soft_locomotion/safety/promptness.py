"""Telling a request that has just been made from one that has been lying in a queue."""

import math

_OLDEST_CALL = 1.0  # s
_PAUSE = 0.5  # s without a sign of life, from which the process counts as having been suspended
# A caller may have been waiting to find the node, and then sends its old request with a new stamp.
_AFTER_A_PAUSE = 5.0  # s; discovery takes up to 3


class Promptness:
    """Only a stop may be obeyed late. Times are s, on a clock that runs through a suspension."""

    def __init__(self, now: float) -> None:
        self._alive, self._paused = now, -math.inf

    def note(self, now: float) -> None:
        """Say that the process runs; do so several times a second."""
        if now - self._alive > _PAUSE:
            self._paused = now
        self._alive = now

    def refusal(self, now: float, age: float) -> str | None:
        """Return why a request that its sender's stamp makes `age` s old is not to be obeyed."""
        self.note(now)
        if now - self._paused < _AFTER_A_PAUSE:
            return (
                "the node has just been suspended, so this may be an old request; "
                f"ask again in {_AFTER_A_PAUSE:.0f} s"
            )
        if abs(age) > _OLDEST_CALL:
            return (
                f"the call is stamped {abs(age):.1f} s {'ago' if age > 0 else 'ahead'}; ask again, "
                "and if it comes from another computer, synchronise the two clocks"
            )
        return None

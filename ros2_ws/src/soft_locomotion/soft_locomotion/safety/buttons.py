"""Requests from the buttons of the Unitree remote or a gamepad."""

import math
from collections.abc import Set

from soft_locomotion.safety.modes import Request

_LIFETIME = 0.5  # s after which the buttons last seen say nothing about now
_STOP = "B"
# Whatever may start a motion takes two fingers. The factory controller's chords use L1 and L2.
_ENABLE = "R1"
_WITH_ENABLE: dict[str, Request] = {
    "A": "stand",
    "X": "walk",
    "Y": "lie_down",
    "start": "clear_estop",
}


class Buttons:
    """Turns the buttons that are held into at most one request."""

    def __init__(self) -> None:
        self._held: Set[str] = set()
        self._seen = -math.inf

    def update(self, held: Set[str], time: float) -> Request | None:
        """Stop for as long as B is down. Other buttons act only if they are seen to go down."""
        pressed = held - self._held if time - self._seen <= _LIFETIME else set()
        self._held, self._seen = held, time
        if _STOP in held:
            return "estop"
        if _ENABLE in held:
            return next((_WITH_ENABLE[name] for name in _WITH_ENABLE if name in pressed), None)
        return None

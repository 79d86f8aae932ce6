"""What the top of the panel says: the mode, what is wrong, and why a request was refused."""

import re
import time
from typing import Any

from soft_locomotion.safety.modes import Mode, Request, Status

STOP = "Emergency stop"
BUTTONS: dict[Request, str] = {
    "stand": "Stand",
    "walk": "Walk",
    "lie_down": "Lie",
    "clear_estop": "Clear stop",
    "get_up": "Get up",
    "identify": "Identify",
    "estop": STOP,
}
_COMPILING = "The physics for this ground is being compiled or loaded. Only the first time is slow."
_REFUSAL_SECONDS = 8.0
_NO_REFUSAL = ("", "", 0.0)
_MODE_REFUSAL = re.compile(r"cannot (\w+) while (\w+): (.*)", re.DOTALL)
_LABELS: dict[str, str] = {str(request): label for request, label in BUTTONS.items()}
_CALL = re.compile(rf"\bcall ({'|'.join(BUTTONS)})\b")


class StatusLine:
    """Written by the thread that serves the controls, and read by the one that serves the tabs.

    Attributes:
        alert: a fault of the viewer's own. It is shown until it is emptied.
    """

    def __init__(self) -> None:
        self.alert = ""
        self._shown = ("", "", "")  # mode, remark and note
        self._refusal = _NO_REFUSAL  # its text, the only mode in which it is true, and its end

    def show(self, status: Status | None, remark: str) -> None:
        """Show the mode, or that it is not known, with a short remark beside it."""
        if status is None:
            self._shown = ("mode unknown", remark, "")
        else:
            note = status.stop_cause or status.warning or ""
            self._shown = (_in_words(status.mode.value), remark, note)

    def show_compiling(self) -> None:
        """Say why nothing moves, until the next `show`."""
        self._shown = ("compiling", "", _COMPILING)

    def show_ended(self) -> None:
        """Say that the simulator has ended, for a viewer that outlives it."""
        self._shown = ("ended", "", "")

    def refuse(self, control: str, reason: str) -> None:
        """Say for a few seconds why `control` did nothing, in the page's own words."""
        mode, when = "", ""
        if found := _MODE_REFUSAL.fullmatch(reason):
            mode, reason = _in_words(found[2]), found[3]
            control = _LABELS.get(found[1], control)
            when = " during a stop" if found[2] == Mode.EMERGENCY_STOP.value else f" while {mode}"
        reason = _CALL.sub(lambda call: f"press {_LABELS[call[1]]}", reason)
        text = f"{control} was refused{when}: {reason}"
        self._refusal = (text, mode, time.monotonic() + _REFUSAL_SECONDS)

    def forget_refusal(self) -> None:
        """Stop showing it, because the operator has asked for something else."""
        self._refusal = _NO_REFUSAL

    def for_page(self) -> dict[str, Any]:
        """Return the mode, the remark, and the lines under them with the most urgent first."""
        (mode, remark, note), (refusal, refused_in, until) = self._shown, self._refusal
        holds = time.monotonic() < until and refused_in in ("", mode)
        lines = (self.alert, refusal if holds else "", note)
        return {"mode": mode, "remark": remark, "lines": [line for line in lines if line]}


def _in_words(mode: str) -> str:
    return mode.replace("_", " ")

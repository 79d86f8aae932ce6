"""The controls beside the scene. `panel.js` draws them in the page.

viser's own controls cannot carry an emergency stop. They drop a click while their socket is down,
and one that is quickly followed by another. They also send a number at every key.
"""

import itertools
import math
import queue
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.viewer.frame import FRAME_PERIOD
from soft_locomotion.viewer.status import StatusLine

_END_TIMEOUT = 2.0  # s, at most, to tell the tabs that the program has ended


@dataclass(eq=False)
class Tab:
    """One connection of a page."""

    served: int = 0  # requests done; until one is done, the page keeps what its user entered
    is_drawn: bool = False  # whether it has put the robot on the screen


@dataclass
class Control:
    """One row of the panel. Assigning to `value` changes it in every tab, and calls nothing."""

    kind: Literal["stop", "heading", "button", "buttons", "choice", "switch", "number"]
    name: str
    action: Callable[[Any], object] | None = None  # gets the checked value; may raise a refusal
    value: Any = None
    options: Sequence[str] = ()  # of "buttons" and "choice"
    scale: tuple[float, float, float] = (0.0, 0.0, 0.0)  # a number's least, most, and slider step
    hint: str = ""
    disabled: bool = False

    def checked(self, sent: object) -> Any:
        """Return the value that a page means by `sent`, which for a number is typed text."""
        if self.kind == "number":
            return self._number(str(sent))
        if self.options and sent not in self.options:
            raise SoftLocomotionError(f"it should be one of {', '.join(self.options)}")
        return sent if self.options else bool(sent)

    def _number(self, text: str) -> float:
        least, most, _ = self.scale
        try:
            number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            number = math.nan
        if not least <= number <= most:
            raise SoftLocomotionError(
                f"it should be a number from {least:g} to {most:g}, not '{text[:20]}'"
            )
        return number


class Panel:
    """Turns what the tabs send into work for the thread that calls `serve`.

    Attributes:
        title: of the panel, and of the browser's tab.
        status: the lines above the controls.
        tabs: those that are open.
        sender: the tab whose request is being served.
    """

    def __init__(self) -> None:
        self.title, self.status = "", StatusLine()
        self.tabs: set[Tab] = set()
        self.sender: Tab | None = None
        self._controls: dict[str, Control] = {}
        self._requests: queue.SimpleQueue[tuple[Tab, str, object]] = queue.SimpleQueue()
        self._ended = False

    def add(self, control: Control) -> Control:
        """Put `control` under the others, and return it."""
        self._controls = {**self._controls, control.name: control}  # the other thread reads it
        return control

    def serve(self) -> None:
        """Do what the tabs have asked for since the last call, in order."""
        requests = [self._requests.get() for _ in range(self._requests.qsize())]
        for (tab, name), run in itertools.groupby(requests, lambda request: request[:2]):
            values, self.sender = [request[2] for request in run], tab
            if control := self._controls.get(name):
                # A slider sends many values as it is dragged, and only the last one counts.
                for value in values[-1:] if control.kind == "number" else values:
                    self._apply(control, value)
            tab.served += len(values)

    def end(self) -> None:
        """Tell the tabs that nothing more will come."""
        self._ended = True
        deadline = time.monotonic() + _END_TIMEOUT
        while self.tabs and time.monotonic() < deadline:
            time.sleep(FRAME_PERIOD)

    def ask(self, tab: Tab, name: str, value: object) -> None:
        """Queue a request for `serve`. Any thread may call this."""
        self._requests.put((tab, name, value))

    def for_page(self, tab: Tab) -> dict[str, Any]:
        """Return all that `tab` shows. Any thread may call this."""
        # The count is read first, so that no value is older than the requests that it covers.
        state = {"served": tab.served, "ended": self._ended, "title": self.title}
        controls = [{**vars(control), "action": None} for control in self._controls.values()]
        return {**state, **self.status.for_page(), "controls": controls}

    def _apply(self, control: Control, sent: object) -> None:
        self.status.forget_refusal()
        before = control.value
        try:
            control.value = control.checked(sent)
            if control.action:
                control.action(control.value)
        except SoftLocomotionError as error:
            control.value = before
            self.status.refuse(control.name, str(error))

"""The buttons and sticks of a gamepad or of Unitree's remote, and the requests that they make.

A `joy` message does not name its pad, and `joy_node` numbers each kind of pad in its own way. So a
pad is known by how many buttons and axes it has, and one that is not known can only stop the robot.
"""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from soft_locomotion.safety.modes import Request

_LIFETIME = 0.5  # s after which the buttons last seen say nothing about now
_STOP = "B"
# Whatever may start a motion takes two fingers. The factory controller's chords use L1 and L2.
_ENABLE = "R1"
_WITH_ENABLE: dict[str, Request] = {
    "A": "stand",
    "X": "walk",
    "Y": "lie_down",
    "up": "get_up",
    "select": "identify",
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


@dataclass(frozen=True)
class Layout:
    """The numbers that one kind of pad has in a message."""

    buttons: Mapping[str, int]  # by the names on Unitree's remote
    sticks: tuple[int, ...] = ()  # left stick up, left stick left, right stick left
    up_axis: int | None = None  # where the direction pad is an axis, which is 1 for up

    def held(self, buttons: Sequence[int], axes: Sequence[float] = ()) -> set[str]:
        """Return the names of the buttons that are down."""
        down = {name for name, at in self.buttons.items() if at < len(buttons) and buttons[at]}
        is_up = self.up_axis is not None and self.up_axis < len(axes) and axes[self.up_axis] > 0.5
        return down | {"up"} if is_up else down

    def deflections(self, axes: Sequence[float]) -> list[float]:
        """Return the three `sticks`, each -1 to 1, or nothing if the pad has none."""
        return [axes[at] for at in self.sticks] if axes else []


_FACE = {"A": 0, "B": 1, "X": 2, "Y": 3}
_GAME_CONTROLLER = Layout(
    {**_FACE, "select": 4, "start": 6, "L1": 9, "R1": 10, "up": 11}, (1, 0, 2)
)
_GAME_CONTROLLER_SIZE = (21, 6)  # buttons and axes, for every pad under `game_controller_node`
UNKNOWN = Layout({"B": 1})
# As `joy_node` numbers it.
_WIRED_XBOX = Layout({**_FACE, "L1": 4, "R1": 5, "select": 6, "start": 7}, (1, 0, 3), up_axis=7)
# Programs that stand in for that pad often send only the first eight buttons, or no axes.
_LAYOUTS = {
    _GAME_CONTROLLER_SIZE: _GAME_CONTROLLER,
    **{(buttons, axes): _WIRED_XBOX for buttons in (8, 11) for axes in (0, 6, 8)},
}


def layout_of(buttons: Sequence[int], axes: Sequence[float]) -> Layout:
    """Return the layout of a message."""
    return _LAYOUTS.get((len(buttons), len(axes)), UNKNOWN)


def as_game_controller(held: Set[str], sticks: Sequence[float]) -> tuple[list[int], list[float]]:
    """Return a message's buttons and axes for the buttons' names and the three sticks."""
    down = {at for name, at in _GAME_CONTROLLER.buttons.items() if name in held}
    deflections = dict(zip(_GAME_CONTROLLER.sticks, sticks, strict=True))
    buttons, axes = map(range, _GAME_CONTROLLER_SIZE)
    return [int(at in down) for at in buttons], [deflections.get(at, 0.0) for at in axes]


def unknown_pad(buttons: Sequence[int], axes: Sequence[float]) -> str:
    """Return what to tell the owner of a pad whose layout is `UNKNOWN`."""
    return (
        f"a gamepad with {len(buttons)} buttons and {len(axes)} axes is not known, so it can only "
        "stop the robot (button 1); run 'ros2 run joy game_controller_node' in place of joy_node"
    )

"""The controls of a simulation, and the one button that a real robot gets."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.control.contract import Contract
from soft_locomotion.files.resources import preset_names
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.safety.modes import Request
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.panel import Control, Panel, Tab
from soft_locomotion.viewer.status import BUTTONS, STOP

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

START_AGAIN = "Start again"
_MODES = {label: request for request, label in BUTTONS.items()}
_ROWS: dict[str, tuple[Request, ...]] = {
    "Mode": ("stand", "walk", "lie_down", "clear_estop"),
    "Task": ("get_up", "identify"),
}
_AXES = {"Forward": "m/s", "Left": "m/s", "Turn": "rad/s, to the left"}
_PUSHES = {"Ahead": (1, 0, 0), "Back": (-1, 0, 0), "Left": (0, 1, 0), "Right": (0, -1, 0)}


class _Commands(Protocol):
    """What the controls call: a `Simulation`, which documents these, or a proxy for one."""

    def request(self, request: Request) -> None: ...
    def change(self, **values: Any) -> None: ...
    def push(self, velocity_change: Array) -> None: ...
    def reset(self) -> None: ...


def add_stop(panel: Panel, stop: Callable[[], None]) -> None:
    """Add the emergency stop, which is all that may be done to a real robot."""
    panel.add(Control("stop", STOP, lambda _: stop()))


class SimulationControls:
    """Mode, velocity, ground and pushes. The sliders are the same in every tab."""

    def __init__(self, view: "View", simulation: _Commands, contract: Contract) -> None:
        """The sliders allow the commands that the walking policy's `contract` does."""
        self._view, self._simulation = view, simulation
        self._driver: Tab | None = None  # the tab that last set the velocity
        self._shown: GroundSetting | None = None

        def add(*fields: Any, **named: Any) -> Control:
            return view.panel.add(Control(*fields, **named))

        def add_number(name: str, value: float, scale: tuple[float, ...], hint: str) -> Control:
            return add("number", name, value=value, scale=scale, hint=hint)

        add_stop(view.panel, lambda: simulation.request("estop"))
        for row, requests in _ROWS.items():
            labels = [BUTTONS[request] for request in requests]
            add("buttons", row, lambda label: simulation.request(_MODES[label]), options=labels)

        add("heading", "Velocity heading", value="Velocity")
        ranges = np.transpose(contract.command_range()).tolist()
        self._sliders = [
            add("number", name, self._take_over, 0.0, scale=(*bounds, 0.05), hint=unit)
            for (name, unit), bounds in zip(_AXES.items(), ranges, strict=True)
        ]
        add("button", "Stand still", lambda _: self.set_velocity(0.0, view.panel.sender))

        add("heading", "Ground heading", value="Ground")
        self._ground = add("choice", "Ground", self._change_ground, "", preset_names("grounds"))
        self._stiffness = add_number("Stiffness", 1.0, (0.25, 4.0, 0.05), "times the ground's own")
        self._stiffness.action = lambda stiffness: simulation.change(stiffness=stiffness)
        self._slope = add_number("Slope", 0.0, (-60.0, 60.0, 1.0), "percent")
        self._slope.action = lambda slope: simulation.change(slope=slope)

        add("heading", "Disturb heading", value="Disturb")
        self._strength = add_number("Strength", 0.8, (0.1, 3.0, 0.1), "m/s, at once")
        add("buttons", "Push", self._push, options=list(_PUSHES))
        add("button", START_AGAIN, lambda _: simulation.reset(), hint="at the origin")

    @property
    def velocity(self) -> Array:
        """(3,) vx, vy and wz on the sliders. Closing the tab that set them makes them zero."""
        return np.array([slider.value for slider in self._sliders])

    @property
    def is_driving(self) -> bool:
        """Whether an open tab has set the velocity."""
        return self._driver is not None

    def serve(self) -> None:
        """Show the view's ground on the controls, and do what the tabs have asked for."""
        if (setting := self._view.ground.setting) and setting is not self._shown:
            self._show_setting(setting)
        self._view.panel.serve()
        if self._driver is not None and self._driver not in self._view.panel.tabs:
            self.set_velocity(0.0)

    def set_velocity(self, velocity: ArrayLike, driver: Tab | None = None) -> None:
        """Move the sliders, for the tab `driver` or for the program itself."""
        self._driver = driver
        for slider, value in zip(self._sliders, np.broadcast_to(velocity, 3), strict=True):
            slider.value = float(value)

    def refuse(self, control: str, reason: str) -> None:
        """Show a refusal that came later than its request, and reset the ground's controls."""
        self._view.status.refuse(control, reason)
        self._shown = None

    def _show_setting(self, setting: GroundSetting) -> None:
        self._shown = setting
        if setting.name not in self._ground.options:
            self._ground.options = (*self._ground.options, setting.name)
        self._ground.value = setting.name
        self._stiffness.value, self._slope.value = setting.stiffness, setting.slope
        self._stiffness.disabled = not setting.lattice and all(law.is_rigid for law in setting.laws)

    def _take_over(self, _value: float) -> None:
        self._driver = self._view.panel.sender

    def _change_ground(self, name: str) -> None:
        self._view.status.show_compiling()
        self._simulation.change(ground=name)

    def _push(self, direction: str) -> None:
        self._simulation.push(self._strength.value * np.array(_PUSHES[direction]))

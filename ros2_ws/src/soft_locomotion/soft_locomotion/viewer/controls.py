"""The controls of a simulation, and the one button that a real robot gets."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.files.resources import preset_names
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.safety.modes import Request
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.panel import Control, Panel, Tab
from soft_locomotion.viewer.status import BUTTONS, STOP

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

START_AGAIN = "Start again"
_MODE_BUTTONS = {label: request for request, label in BUTTONS.items() if label != STOP}
_AXES = {"Forward": "m/s", "Left": "m/s", "Turn": "rad/s, to the left"}
_PUSHES = {"Ahead": (1, 0, 0), "Back": (-1, 0, 0), "Left": (0, 1, 0), "Right": (0, -1, 0)}


class SimulationCommands(Protocol):
    """What the controls call: a `Simulation`, which documents these, or a proxy for one."""

    def request(self, request: Request) -> None:
        """Ask the mode machine."""

    def change(self, **values: Any) -> None:
        """Set any of ground, slope and stiffness."""

    def push(self, velocity_change: Array) -> None:
        """Add (3,) m/s: ahead, to the robot's left, and up."""

    def reset(self) -> None:
        """Put the robot back at the start, and have it get up and walk.

        This is refused during a stop that somebody asked for.
        """


def add_stop(panel: Panel, stop: Callable[[], None]) -> None:
    """Add the emergency stop, which is all that may be done to a real robot."""
    panel.add(Control("stop", STOP, lambda _value, _tab: stop()))


class SimulationControls:
    """Mode, velocity, ground and pushes. The sliders are the same in every tab."""

    def __init__(
        self,
        view: "View",
        simulation: SimulationCommands,
        command_limit: ArrayLike,
        velocity: ArrayLike = (0.0, 0.0, 0.0),
    ) -> None:
        self._view, self._simulation, panel = view, simulation, view.panel
        self._driver: Tab | None = None  # the tab that last set the velocity
        self._shown: GroundSetting | None = None
        add_stop(panel, lambda: simulation.request("estop"))
        panel.add(Control("buttons", "Mode", self._request, options=list(_MODE_BUTTONS)))
        self._add_velocity(np.array(command_limit, float), np.array(velocity, float))
        self._add_ground()
        self._add_pushes()

    @property
    def velocity(self) -> Array:
        """(3,) vx, vy and wz on the sliders. They go to zero with the tab that last moved one."""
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
            self.halt()

    def halt(self, tab: Tab | None = None) -> None:
        """Set the velocity to zero, as `tab` asks or because nobody is left to drive."""
        self._driver = tab
        for slider in self._sliders:
            slider.value = 0.0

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

    def _add_heading(self, text: str) -> None:
        self._view.panel.add(Control("heading", f"{text} heading", value=text))

    def _add_velocity(self, limits: Array, velocity: Array) -> None:
        add = self._view.panel.add
        self._add_heading("Velocity")
        self._sliders = [
            add(Control("number", name, self._drive, value, scale=(-most, most, 0.05), hint=unit))
            for (name, unit), most, value in zip(
                _AXES.items(), limits.tolist(), velocity.tolist(), strict=True
            )
        ]
        add(Control("button", "Stand still", lambda _, tab: self.halt(tab)))

    def _add_ground(self) -> None:
        def add(kind: Any, name: str, value: object, **rest: Any) -> Control:
            change = functools.partial(self._change, name.lower())
            return self._view.panel.add(Control(kind, name, change, value, **rest))

        self._add_heading("Ground")
        self._ground = add("choice", "Ground", "", options=preset_names("grounds"))
        self._stiffness = add(
            "number", "Stiffness", 1.0, scale=(0.25, 4.0, 0.05), hint="times the ground's own"
        )
        self._slope = add("number", "Slope", 0.0, scale=(-60.0, 60.0, 1.0), hint="percent")

    def _add_pushes(self) -> None:
        add, simulation = self._view.panel.add, self._simulation
        self._add_heading("Disturb")
        self._strength = add(
            Control("number", "Strength", value=0.8, scale=(0.1, 3.0, 0.1), hint="m/s, at once")
        )
        add(Control("buttons", "Push", self._push, options=list(_PUSHES)))
        add(Control("button", START_AGAIN, lambda *_: simulation.reset(), hint="at the origin"))

    def _request(self, button: str, _tab: Tab) -> None:
        self._simulation.request(_MODE_BUTTONS[button])

    def _drive(self, _value: float, tab: Tab) -> None:
        self._driver = tab

    def _change(self, name: str, value: str | float, _tab: Tab) -> None:
        if name == "ground":
            self._view.panel.status.show_compiling()
        self._simulation.change(**{name: value})

    def _push(self, direction: str, _tab: Tab) -> None:
        self._simulation.push(self._strength.value * np.array(_PUSHES[direction]))

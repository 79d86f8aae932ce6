"""The controls of a simulation, and the one button that a real robot gets."""

import functools
import queue
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.arrays import Array
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.resources import preset_names
from soft_locomotion.safety.modes import Request
from soft_locomotion.viewer.setting import Setting, is_rigid

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

_MODE_BUTTONS: dict[str, Request] = {
    "Stand": "stand",
    "Walk": "walk",
    "Lie": "lie_down",
    "Clear stop": "clear_estop",
}
_AXES = {"Forward": "m/s", "Left": "m/s", "Turn": "rad/s, to the left"}
_PUSHES = {"Ahead": (1, 0, 0), "Back": (-1, 0, 0), "Left": (0, 1, 0), "Right": (0, -1, 0)}


class Simulation(Protocol):
    """What the controls work. A refusal may be raised as a `SoftLocomotionError`."""

    def request(self, request: Request) -> None:
        """Ask the mode machine."""

    def change(self, **values: Any) -> None:
        """Set any of ground, slope and stiffness."""

    def push(self, velocity_change: Array) -> None:
        """Add (3,) m/s: ahead, to the robot's left, and up."""

    def reset(self) -> None:
        """Put the robot back at the start, and have it get up and walk."""


class Controls:
    """Turns the events of viser's thread into work for the thread that calls `serve`."""

    def __init__(self, view: "View") -> None:
        self._view, self._gui = view, view.server.gui
        self._work: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def add_stop(self, stop: Callable[[], None]) -> None:
        """Add the emergency stop, which is all that may be done to a real robot."""
        button = self._gui.add_button("Emergency stop", color="red", hint="damps every joint")
        button.on_click(self._later(lambda _value, _tab: stop()))

    def serve(self) -> None:
        """Do what the tabs have asked for since the last call."""
        while not self._work.empty():
            self._view.status.notice = ""
            try:
                self._work.get()()
            except SoftLocomotionError as error:
                self.refuse(str(error))

    def refuse(self, reason: str) -> None:
        """Say why something was not done."""
        self._view.status.notice = reason

    def _later(self, action: Callable[[Any, int], None]) -> Any:
        """Return a callback that queues `action` with the control's value and the tab's number."""

        # Coroutines are called in order. An event without a tab is the echo of our own change.
        async def callback(event: Any) -> None:
            if event.client_id is not None:
                self._work.put(functools.partial(action, event.target.value, event.client_id))

        return callback


class SimulationControls(Controls):
    """Mode, velocity, ground and pushes. The sliders are the same in every tab."""

    def __init__(
        self,
        view: "View",
        simulation: Simulation,
        command_limit: ArrayLike,
        velocity: ArrayLike = (0.0, 0.0, 0.0),
    ) -> None:
        super().__init__(view)
        self.add_stop(lambda: simulation.request("estop"))
        self._simulation, self._limit = simulation, np.array(command_limit, float)
        self._driver: int | None = None
        self._setting: Setting | None = None
        self._add_modes()
        self._add_velocity(np.array(velocity, float))
        self._add_ground()
        self._add_pushes()

    @property
    def velocity(self) -> Array:
        """(3,) vx, vy and wz on the sliders. They go to zero with the tab that last moved one."""
        values = np.nan_to_num([slider.value for slider in self._sliders])
        velocity: Array = np.clip(values, -self._limit, self._limit)
        return velocity

    @property
    def is_driving(self) -> bool:
        """Whether an open tab has set the velocity."""
        return self._driver is not None

    def serve(self) -> None:
        """See `Controls.serve`."""
        super().serve()
        if self._driver is not None and self._driver not in self._view.server.get_clients():
            self._halt(None)

    def refuse(self, reason: str) -> None:
        """See `Controls.refuse`. The ground's controls go back to what is true."""
        super().refuse(reason)
        if self._setting is not None:
            self.show_setting(self._setting)

    def show_setting(self, setting: Setting) -> None:
        """Make the ground's controls say what the simulator has."""
        self._setting = setting
        if setting.name not in self._ground.options:
            self._ground.options = (*self._ground.options, setting.name)
        self._ground.value = setting.name
        self._stiffness.value, self._slope.value = setting.stiffness, setting.slope
        self._stiffness.disabled = not setting.lattice and all(map(is_rigid, setting.laws))

    def _add_modes(self) -> None:
        modes = self._gui.add_button_group("Mode", list(_MODE_BUTTONS))
        modes.on_click(self._later(lambda name, _: self._simulation.request(_MODE_BUTTONS[name])))

    def _add_velocity(self, velocity: Array) -> None:
        with self._gui.add_folder("Velocity"):
            self._sliders: list[Any] = [
                self._gui.add_slider(name, -limit, limit, 0.05, float(value), hint=unit)
                for (name, unit), limit, value in zip(
                    _AXES.items(), self._limit.tolist(), velocity, strict=True
                )
            ]
            halt = self._gui.add_button("Stand still")
        for slider in self._sliders:
            slider.on_update(self._later(self._drive))
        halt.on_click(self._later(lambda _, tab: self._halt(tab)))

    def _add_ground(self) -> None:
        gui = self._gui
        with gui.add_folder("Ground"):
            self._ground: Any = gui.add_dropdown("Ground", preset_names("grounds"))
            self._stiffness: Any = gui.add_slider(
                "Stiffness", 0.25, 4.0, 0.05, 1.0, hint="times the ground's own"
            )
            self._slope: Any = gui.add_slider("Slope", -60.0, 60.0, 1.0, 0.0, hint="percent")
        for name, control in (
            ("ground", self._ground),
            ("stiffness", self._stiffness),
            ("slope", self._slope),
        ):
            control.on_update(self._later(functools.partial(self._change, name)))

    def _add_pushes(self) -> None:
        gui, simulation = self._gui, self._simulation
        with gui.add_folder("Disturb"):
            size = gui.add_slider("Strength", 0.1, 3.0, 0.1, 0.8, hint="m/s added at once")
            pushes = gui.add_button_group("Push", list(_PUSHES))
            reset = gui.add_button("Start again", hint="at the origin, lying down")
        pushes.on_click(
            self._later(lambda name, _: simulation.push(size.value * np.array(_PUSHES[name])))
        )
        reset.on_click(self._later(lambda _value, _tab: simulation.reset()))

    def _drive(self, _value: float, tab: int) -> None:
        self._driver = tab

    def _halt(self, tab: int | None) -> None:
        self._driver = tab
        for slider in self._sliders:
            slider.value = 0.0

    def _change(self, name: str, value: str | float, _tab: int) -> None:
        # viser passes on whatever a page sends, and a ground's name can be any file's.
        if name != "ground" or value in self._ground.options:
            self._simulation.change(**{name: value})

"""Walking a simulated robot in real time under the viewer, without ROS."""

import time
from typing import TYPE_CHECKING

import numpy as np

from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.live.simulation import Simulation
from soft_locomotion.safety.modes import Mode
from soft_locomotion.safety.switch import PolicySwitch
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.interrupts import StopFlag
from soft_locomotion.util.pacing import Pacer
from soft_locomotion.viewer.controls import SimulationControls
from soft_locomotion.viewer.frame import FRAME_PERIOD, Frame

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

_START_TIMEOUT = 10.0  # s to stand up; on a steep slope a guard may never allow it


class LiveWalk:
    """Steps the controller and the simulation in turn, so slow drawing adds no delay."""

    def __init__(
        self, view: "View", simulation: Simulation, policy: Policy, velocity: Array
    ) -> None:
        self._view, self._simulation = view, simulation
        self._controller = Controller(policy, view.robot)
        self._switch = PolicySwitch(self._controller, simulation.get_up)
        self._controls = SimulationControls(view, simulation, policy.metadata.contract)
        self._controls.set_velocity(velocity)
        self._command = np.zeros(3)
        simulation.auto_start = True

    def run(self, seconds: float | None, stop: StopFlag) -> None:
        """Go on until `stop`, or for `seconds` after the robot has stood up.

        Without `seconds`, it starts when a tab shows the scene, and halts when no tab is open.
        """
        period, simulation = self._controller.period, self._simulation
        while seconds is None and not self._view.is_drawn and not stop.is_set():
            self.update_view()
            time.sleep(FRAME_PERIOD)
        pacer, drawn, steps = Pacer(time.sleep, period), 0.0, 0
        while not stop.is_set() and (seconds is None or steps < max(1, round(seconds / period))):
            timed_out = simulation.snapshot.state.time > _START_TIMEOUT
            steps += bool(steps or not simulation.is_starting or timed_out)
            if seconds is None and not self._view.is_watched:
                self._controls.set_velocity(0.0)
            self.step()
            if time.monotonic() - drawn >= FRAME_PERIOD - 0.5 * period:
                drawn = time.monotonic()
                self.update_view(f"{pacer.real_time_factor:.2f}x real time")
            pacer.wait()

    def step(self) -> None:
        """Advance one period of the policy."""
        simulation = self._simulation
        (state, torque), mode = simulation.sensed, simulation.machine.mode
        self._command = self._controls.velocity * (mode is Mode.WALKING)
        simulation.machine.offer(self._switch.answer(mode, state, self._command, torque))
        simulation.step()
        simulation.score(self._command)
        simulation.advance_start()

    def update_view(self, remark: str = "") -> None:
        """Do what the tabs have asked for, and show them the present state."""
        simulation = self._simulation
        self._controls.serve()
        if not self._view.is_watched:
            return
        self._view.ground.change(simulation.setting)
        frame = Frame.of_snapshot(self._view.robot, simulation.snapshot, self._command)
        self._view.show(frame, simulation.machine.status(), remark)

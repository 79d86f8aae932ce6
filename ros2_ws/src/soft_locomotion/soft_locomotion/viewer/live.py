"""Walking a simulated robot in real time under the viewer, without ROS."""

import time
from typing import TYPE_CHECKING

import numpy as np

from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.safety.modes import Mode, Target
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.interrupts import StopFlag
from soft_locomotion.util.pacing import Pacer
from soft_locomotion.viewer.controls import SimulationControls
from soft_locomotion.viewer.frame import Frame
from soft_locomotion.viewer.opening import FRAME_PERIOD
from soft_locomotion.viewer.setting import Setting
from soft_locomotion.viewer.stage import Stage

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

_GETTING_UP = (Mode.PASSIVE, Mode.STANDING_UP, Mode.STANDING)
_PATIENCE = 10.0  # s for that; on a steep slope the robot may never be allowed to


class LiveWalk:
    """The controller and the stage in lockstep, so that drawing can only slow time."""

    def __init__(self, view: "View", stage: Stage, policy: Policy, velocity: Array) -> None:
        self._view, self._stage, self._controller = view, stage, Controller(policy)
        limit = policy.metadata.contract.command_limit
        self._controls = SimulationControls(view.panel, stage, limit, velocity)
        self._command = np.zeros(3)
        self._shown: Setting | None = None
        stage.gets_up = True

    def run(self, seconds: float | None, stop: StopFlag) -> None:
        """Go on until `stop`, or for `seconds` from when the robot has got up.

        Without an end, it begins when a tab shows the scene, and stands still when none is left.
        """
        period, stage = self._controller.period, self._stage
        while seconds is None and not self._view.is_drawn and not stop.is_set():
            self.attend()
            time.sleep(FRAME_PERIOD)
        pacer, drawn, steps = Pacer(time.sleep, period), 0.0, 0
        while not stop.is_set() and (seconds is None or steps < max(1, round(seconds / period))):
            getting_up = stage.gets_up and stage.machine.mode in _GETTING_UP
            steps += bool(steps or not getting_up or stage.snapshot.state.time > _PATIENCE)
            if seconds is None and not self._view.is_watched:
                self._controls.halt()
            self.step()
            if time.monotonic() - drawn >= FRAME_PERIOD - 0.5 * period:
                drawn = time.monotonic()
                self.attend(f"{pacer.real_time_factor:.2f}x real time")
            pacer.wait()

    def step(self) -> None:
        """Advance one period of the policy."""
        stage, controller = self._stage, self._controller
        state, mode = stage.snapshot.state.of_robot(0), stage.machine.mode
        self._command = self._controls.velocity * (mode is Mode.WALKING)
        if mode.runs_policy:
            command = controller.step(state, self._command)
        else:
            command = controller.follow(state, stage.snapshot.joint_torque[0])
        stage.machine.offer(Target(state.time, command.position))
        stage.step()
        stage.score(self._command)
        stage.get_up()

    def attend(self, remark: str = "") -> None:
        """Do what the tabs have asked for, and show them the present state."""
        stage = self._stage
        self._controls.serve()
        if not self._view.is_watched:
            return
        if stage.setting is not self._shown:
            self._shown = stage.setting
            self._controls.show_setting(stage.setting)
            self._view.ground.change(stage.setting)
        frame = Frame.of_snapshot(stage.snapshot, self._command)
        self._view.show(frame, stage.machine.status(), remark)

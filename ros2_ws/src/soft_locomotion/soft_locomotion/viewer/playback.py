"""Playing a recorded run in the view, with a scrubber."""

import functools
import time
from typing import TYPE_CHECKING

import numpy as np

from soft_locomotion.bags.analysis import tracking
from soft_locomotion.bags.analysis.poses import attitude_at
from soft_locomotion.bags.analysis.run import Run, interpolated, latest
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.safety.modes import Mode, Status
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.interrupts import StopFlag
from soft_locomotion.viewer.frame import FRAME_PERIOD, PLOT_SECONDS, Frame
from soft_locomotion.viewer.panel import Control, Tab
from soft_locomotion.viewer.scrubber import Scrubber

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

_SPEEDS = {"0.1x": 0.1, "0.25x": 0.25, "0.5x": 0.5, "1x": 1.0, "2x": 2.0, "4x": 4.0}
_STEPS = {"Previous": -1, "Next": 1}
_MODES = {mode.value: mode for mode in Mode}


class Recording:
    """A run with everything on the clock of its `joint_states`, one row for each.

    Attributes:
        time: (n,) s.
    """

    def __init__(self, run: Run) -> None:
        if run.joints is None:
            raise SoftLocomotionError(
                f"{run.name} has no joint states, so there is nothing to draw"
            )
        self._run, self._joints, self.time = run, run.joints, run.joints.time
        times, motion, attitude = self.time, tracking.best_motion(run), tracking.attitude(run)
        still = np.zeros((len(times), 3))
        self._position = interpolated(motion.time, motion.position, times) if motion else still
        level = np.tile([1.0, 0.0, 0.0, 0.0], (len(times), 1))
        self._quaternion = attitude_at(*attitude, times) if attitude else level
        commands, velocity = tracking.commands_at(run, times), still
        if motion:
            velocity = interpolated(motion.time, tracking.planar_velocity(motion), times)
        command = still if commands is None else np.nan_to_num(commands)
        self._trace = np.column_stack([times, command, velocity])
        self._read_setting = functools.lru_cache(maxsize=4)(GroundSetting.from_json)

    def row_at(self, seconds: float) -> int:
        """Return the last row that is not after that time, or else the first."""
        return max(int(latest(self.time, np.array(seconds))), 0)

    def frame(self, row: int) -> Frame:
        """Return the simulator's truth if the run has it, or else what the sensors tell."""
        run, now, joints = self._run, self.time[row], self._joints
        pose = (now, self._position[row], self._quaternion[row], joints.position[row])
        command, velocity = self._trace[row, 1:4], self._trace[row, 4:]
        if run.truth and run.foot_forces and run.scenes:
            return Frame(*pose, run.foot_forces.held(now), velocity, command)
        torque = np.zeros(12) if joints.torque is None else joints.torque[row]
        return Frame.from_sensors(*pose, torque, velocity, command)

    def trace(self, row: int) -> Array:
        """Return the (n, 7) rows of time, command and velocity that the plots show at `row`."""
        first = self.row_at(self.time[row] - PLOT_SECONDS)
        return self._trace[first : row + 1 : 1 + (row - first) // 1000]

    def setting(self, row: int) -> GroundSetting | None:
        """Return the ground at `row`, if it was simulated."""
        run = self._run
        if not (run.truth and run.foot_forces and run.scenes):
            return None
        return self._read_setting(str(run.scenes.held(self.time[row])))

    def status(self, row: int) -> Status | None:
        """Return the mode at `row`, with the cause of a stop."""
        run, now = self._run, self.time[row]
        mode = _MODES.get(str(run.modes.held(now))) if run.modes else None
        if mode is not Mode.EMERGENCY_STOP:
            return Status(mode) if mode else None
        causes = [event for event in run.events if event.is_stop and event.time <= now + 0.1]
        return Status(mode, causes[-1].message if causes else None)


class Playback:
    """Plays in a loop while a tab is open. Taking hold of the scrubber pauses it."""

    def __init__(self, view: "View", recording: Recording) -> None:
        self._view, self._recording, panel = view, recording, view.panel
        self._last, self._shown = float(recording.time[-1]), -1
        self._scrubber = Scrubber(panel, float(recording.time[0]), self._last, 0.01)
        self._speed = panel.add(Control("choice", "Speed", value="1x", options=list(_SPEEDS)))
        panel.add(Control("buttons", "Sample", self._step, options=list(_STEPS)))

    def run(self, stop: StopFlag) -> None:
        """Serve until `stop`."""
        before = time.monotonic()
        while not stop.is_set():
            time.sleep(max(before + FRAME_PERIOD - time.monotonic(), 0.25 * FRAME_PERIOD))
            elapsed, before = time.monotonic() - before, time.monotonic()
            if self._view.is_watched:
                self.advance(elapsed)

    def advance(self, seconds: float) -> None:
        """Let that much wall time pass, and draw what has changed."""
        recording, view = self._recording, self._view
        view.panel.serve()
        self._scrubber.advance(seconds * _SPEEDS[self._speed.value])
        row = recording.row_at(self._scrubber.now)
        if row == self._shown:
            return
        self._shown = row
        try:
            view.ground.change(recording.setting(row))
            view.status.alert = ""
        except SoftLocomotionError as error:
            view.ground.change(None)
            view.status.alert = f"not drawing the ground: {error}"
        remark = f"{recording.time[row]:.2f} of {self._last:.2f} s"
        view.show(recording.frame(row), recording.status(row), remark, recording.trace(row))

    def _step(self, button: str, _tab: Tab) -> None:
        times, row = self._recording.time, self._recording.row_at(self._scrubber.now)
        self._scrubber.pause_at(float(times[np.clip(row + _STEPS[button], 0, len(times) - 1)]))

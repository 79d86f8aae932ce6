"""Playing a recorded run in the view, with a time slider."""

import functools
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from soft_locomotion.bags.analysis import tracking
from soft_locomotion.bags.analysis.poses import attitude_at
from soft_locomotion.bags.analysis.run import Run, interpolated
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.robot.description import Robot
from soft_locomotion.safety.modes import Mode, Status
from soft_locomotion.viewer.frame import PLOT_SECONDS, Frame
from soft_locomotion.viewer.panel import Control
from soft_locomotion.viewer.player import Player

if TYPE_CHECKING:
    from soft_locomotion.viewer.view import View

_SPEEDS = {"0.1x": 0.1, "0.25x": 0.25, "0.5x": 0.5, "1x": 1.0, "2x": 2.0, "4x": 4.0}
_STEPS = {"Previous": -1, "Next": 1}
_MODES = {mode.value: mode for mode in Mode}


class Recording:
    """A run, resampled to one row for each of its `joint_states`. Their (n,) s are `time`."""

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
        self.trace = np.column_stack([times, command, velocity])  # as `View.show` takes it
        self._read_setting = functools.lru_cache(maxsize=4)(GroundSetting.from_json)

    def frame(self, row: int, robot: Robot) -> Frame:
        """Return the simulator's truth if the run has it, or else what the sensors tell."""
        run, now, joints = self._run, self.time[row], self._joints
        pose = (now, self._position[row], self._quaternion[row], joints.position[row])
        frame = Frame(robot, *pose, velocity=self.trace[row, 4:], command=self.trace[row, 1:4])
        if run.truth and run.foot_forces and run.scenes:
            return replace(frame, foot_force=run.foot_forces.held(now))
        return frame.with_estimates(np.zeros(12) if joints.torque is None else joints.torque[row])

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


class Playback(Player):
    """Adds controls for the speed, and for stepping from sample to sample."""

    def __init__(self, view: "View", recording: Recording) -> None:
        super().__init__(view.panel, recording.time, 0.01)
        self._view, self._recording = view, recording
        self._speed = view.panel.add(Control("choice", "Speed", value="1x", options=list(_SPEEDS)))
        view.panel.add(Control("buttons", "Sample", self._step, options=list(_STEPS)))

    def advance(self, seconds: float) -> None:
        """Let that much wall time pass, at the chosen speed."""
        super().advance(seconds * _SPEEDS[self._speed.value])

    def _draw(self, row: int) -> None:
        recording, view, now = self._recording, self._view, self._times[row]
        try:
            view.ground.change(recording.setting(row))
            view.status.alert = ""
        except SoftLocomotionError as error:
            view.ground.change(None)
            view.status.alert = f"not drawing the ground: {error}"
        first = self._row_at(now - PLOT_SECONDS)
        trace = recording.trace[first : row + 1 : 1 + (row - first) // 1000]
        remark = f"{now:.2f} of {self._times[-1]:.2f} s"
        view.show(recording.frame(row, view.robot), recording.status(row), remark, trace)

    def _step(self, button: str) -> None:
        row = np.clip(self._row_at(self._now) + _STEPS[button], 0, len(self._times) - 1)
        self._pause_at(self._times[row])

"""The page: a scene that follows the robot, and the readouts. Controls are added to it."""

import collections
import math

import numpy as np
import viser

from soft_locomotion.robot.description import Robot
from soft_locomotion.safety.modes import Status
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.frame import PLOT_SECONDS, Frame
from soft_locomotion.viewer.ground_view import GroundView
from soft_locomotion.viewer.readouts import Readouts
from soft_locomotion.viewer.robot_view import ArrowsView, RobotView
from soft_locomotion.viewer.server import Server

_READOUT_PERIOD = 0.11  # s of the robot's time; faster figures could not be read
# s by which the camera lags in x, y and z, so that it does not shake with the trunk
_CAMERA_LAG = np.array([0.08, 0.08, 0.3])


class View:
    """Draws frames for every open tab.

    Attributes:
        robot: the one that is drawn.
        server: what serves the page.
        panel: where controls are added.
        ground: the part of the scene that is told what the robot stands on.
        status: the line at the top of the controls.
    """

    def __init__(self, server: Server, title: str, robot: Robot) -> None:
        self.server, self.panel, self.status = server, server.panel, server.panel.status
        self.panel.title, self.robot = title, robot
        _set_camera_and_lights(server)
        # The world moves under a camera that stays put, which leaves the camera to the user.
        self._world = server.scene.add_frame("/world", show_axes=False)
        self.ground = GroundView(server.scene, "/world/ground")
        self._parts = (
            self.ground,
            RobotView(server.scene, "/world/go1", robot),
            ArrowsView(server.scene, "/world/arrows"),
        )
        self._readouts = Readouts(server.gui)
        self._trace: collections.deque[Array] = collections.deque(maxlen=1000)
        self._focus = np.zeros(3)
        self._time = self._readout_time = -math.inf

    @property
    def is_watched(self) -> bool:
        """Whether a tab is open. Without one there is no need to call `show`."""
        return bool(self.panel.tabs or self.server.get_clients())

    @property
    def is_drawn(self) -> bool:
        """Whether a tab has drawn the robot. That takes a while after the first `show`."""
        tabs = self.panel.tabs.copy()  # the server's thread changes it
        return bool(self.server.get_clients()) and any(tab.is_drawn for tab in tabs)

    def show(
        self, frame: Frame, status: Status | None, remark: str = "", trace: Array | None = None
    ) -> None:
        """Draw an instant.

        Args:
            frame: what to draw. One that is not finite leaves the last in place.
            status: of the mode machine, if known.
            remark: a few words to stand beside the mode.
            trace: (n, 7) rows of time, command and velocity; by default those of earlier calls.
        """
        if self.ground.lacks_lattice(frame):
            remark = f"{remark}, lattice's dents not recorded".removeprefix(", ")
        self.status.show(status, remark)
        if not frame.is_drawable():
            return
        elapsed, self._time = frame.time - self._time, frame.time
        self._extend_trace(frame, elapsed)
        with self.server.atomic():
            self._follow(frame, elapsed)
            for part in self._parts:
                part.show(frame)
            if trace is not None or not 0.0 < frame.time - self._readout_time < _READOUT_PERIOD:
                self._readout_time = frame.time
                rows = np.array(self._trace) if trace is None else trace
                self._readouts.show(frame, rows, self.ground.sinkage(frame), self.ground.touches)

    def _extend_trace(self, frame: Frame, elapsed: float) -> None:
        if not 0.0 <= elapsed < 1.0:
            self._trace.clear()
        self._trace.append(np.concatenate([[frame.time], frame.command, frame.velocity]))
        while self._trace[0][0] < frame.time - PLOT_SECONDS:
            self._trace.popleft()

    def _follow(self, frame: Frame, elapsed: float) -> None:
        target = self.ground.point_below(frame.position)
        jumped = not 0.0 <= elapsed < 0.5 or np.linalg.norm(target - self._focus) > 1.0
        share = 1.0 if jumped else 1.0 - np.exp(-elapsed / _CAMERA_LAG)
        self._focus = self._focus + share * (target - self._focus)
        self._world.position = -self._focus


def _set_camera_and_lights(server: viser.ViserServer) -> None:
    scene = server.scene
    server.initial_camera.position = (0.4, -1.55, 0.78)
    server.initial_camera.look_at = (0.08, 0.0, 0.18)
    server.initial_camera.fov = math.radians(42.0)
    scene.configure_default_lights(False)
    scene.configure_environment_map(None)
    scene.configure_fog(2.5, 8.0)
    scene.add_light_hemisphere("/sky", ground_color=(150, 145, 140), position=(0, 0, 1))
    # A low sun, which is what makes a dent visible.
    scene.add_light_directional("/sun", intensity=2.4, cast_shadow=True, position=(1.8, -1.0, 2.0))
    scene.add_light_directional("/fill", intensity=0.7, position=(-1.0, -2.0, 0.4))

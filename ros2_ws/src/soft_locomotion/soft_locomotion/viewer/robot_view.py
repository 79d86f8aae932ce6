"""The Go1 in the scene, with the arrows of the soft contact paper's first figure."""

import math

import numpy as np
import viser

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Robot
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.colours import COMMAND, FORCE, Colour, linear
from soft_locomotion.viewer.frame import Frame
from soft_locomotion.viewer.go1_shape import Shape, leg_shapes, trunk_shape
from soft_locomotion.viewer.meshes import join

_METRES_PER_NEWTON = 0.0035
_LONGEST_FORCE = 0.6  # m; a footfall on a hard floor is many times the robot's weight
_SECONDS_AHEAD = 0.5  # the command's arrow is the path that it asks for over this time
_COMMAND_HEIGHT = 0.13  # m above the trunk's origin
_TURN_RADIUS = 0.16  # m, of the arc that shows the commanded turn
_ARC_SEGMENTS = 12


class RobotView:
    """A tree of frames, one for each link, so that a new pose moves no vertex."""

    def __init__(self, scene: viser.SceneApi, name: str, robot: Robot) -> None:
        self._scene = scene
        self._trunk = scene.add_frame(name, show_axes=False, visible=False)
        self._add_shape(name, trunk_shape(robot))
        self._joints = []
        for leg in robot.legs:
            path = name
            for link, shape in zip(leg, leg_shapes(*leg), strict=True):
                path = f"{path}/{link.name}"
                joint = scene.add_frame(path, show_axes=False, position=link.origin)
                self._joints.append((joint, link.axis))
                self._add_shape(path, shape)

    def show(self, frame: Frame) -> None:
        """Pose the robot."""
        self._trunk.position, self._trunk.wxyz = frame.position, frame.quaternion
        self._trunk.visible = True
        for (joint, axis), angle in zip(self._joints, frame.joint_position, strict=True):
            joint.wxyz = rotations.about_axis(axis, angle)

    def _add_shape(self, path: str, shape: Shape) -> None:
        for index, (colour, meshes) in enumerate(shape.items()):
            mesh = join(meshes)
            self._scene.add_mesh_simple(
                f"{path}/{index}", mesh.vertices, mesh.faces, color=colour, receive_shadow=False
            )


class ArrowsView:
    """Green for the ground's force on each foot. Blue for the command: straight, and the turn."""

    def __init__(self, scene: viser.SceneApi, name: str) -> None:
        self._forces = Arrows(scene, f"{name}/forces", FORCE)
        self._command = Arrows(scene, f"{name}/command", COMMAND, 0.009)
        self._arc = scene.add_line_segments(
            f"{name}/turn", np.zeros((1, 2, 3)), linear(COMMAND), thickness=0.014, visible=False
        )

    def show(self, frame: Frame) -> None:
        """Point the arrows."""
        self._forces.show_forces(frame.feet, frame.foot_force)

        vx, vy, wz = _SECONDS_AHEAD * frame.command
        to_world = rotations.matrix(frame.quaternion).T
        start = frame.position + _COMMAND_HEIGHT * to_world[2]
        straight = [start, start + np.array([vx, vy, 0.0]) @ to_world]
        angles = np.linspace(0.0, math.pi * wz, _ARC_SEGMENTS + 1)
        arc = start + _TURN_RADIUS * np.stack([np.cos(angles), np.sin(angles)], 1) @ to_world[:2]
        along = np.sign(wz) * np.array([-math.sin(angles[-1]), math.cos(angles[-1])])
        head = [arc[-1], arc[-1] + 1.01 * self._command.head_length * along @ to_world[:2]]
        self._arc.visible = turning = abs(wz) > 0.02
        if turning:
            self._arc.points = np.stack([arc[:-1], arc[1:]], axis=1)
        self._command.show(np.array([straight, head] if turning else [straight]))


class Arrows:
    """Any number of arrows of one colour, with shafts of that `radius`, m."""

    def __init__(
        self, scene: viser.SceneApi, name: str, colour: Colour, radius: float = 0.0065
    ) -> None:
        self.head_length = 5.0 * radius
        self._handle = scene.add_arrows(
            name,
            np.zeros((1, 2, 3)),
            linear(colour),
            shaft_radius=radius,
            head_radius=2.4 * radius,
            head_length=self.head_length,
            visible=False,
        )

    def show(self, ends: Array) -> None:
        """Draw those of (n, 2, 3) arrows that are longer than their heads."""
        ends = ends[np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) > self.head_length]
        self._handle.visible = len(ends) > 0
        if len(ends):
            self._handle.points = ends

    def show_forces(self, places: Array, forces: Array) -> None:
        """Draw (n, 3) N from (n, 3) m, all to the same scale."""
        arrows = _METRES_PER_NEWTON * forces
        lengths = np.linalg.norm(arrows, axis=1, keepdims=True)
        arrows = arrows * _LONGEST_FORCE / np.maximum(lengths, _LONGEST_FORCE)
        self.show(np.stack([places, places + arrows], axis=1))

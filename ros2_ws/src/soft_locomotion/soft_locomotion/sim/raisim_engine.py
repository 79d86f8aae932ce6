"""RaiSim as the engine of an explicit simulator.

It has only run against a test double, which follows RaiSim's documented conventions. The double
cannot show how RaiSim reads the URDF, or how its contact and its joint stops behave.
"""

import contextlib
import dataclasses
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring, tostring

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.blocks import Block
from soft_locomotion.robot.collision import placed_centres
from soft_locomotion.robot.description import JOINT_NAMES, Part, Robot
from soft_locomotion.robot.mjcf import numbers
from soft_locomotion.robot.rotations import cross, rotate, unrotate
from soft_locomotion.robot.urdf import BASE_FRAME, robot_urdf
from soft_locomotion.sim.explicit.engine import HOLDING_INERTIA, Engine, Touches
from soft_locomotion.sim.interface import Build
from soft_locomotion.util.arrays import Array

PORT_VARIABLE = "SOFT_LOCOMOTION_RAISIM_PORT"
_SELF_FRICTION = 0.5  # as in the native engine; on a rigid plane, the plane's holds for all


class RaisimEngine(Engine):
    """A world for each robot, since its slope is made by tilting gravity.

    RaiSim's own contact supplies a rigid plane, and keeps the robot's links apart. All other ground
    is left to the law. Every array that raisimpy is given has to hold contiguous doubles.
    """

    def __init__(self, raisimpy: Any, robot: Robot, count: int, time_step: float) -> None:
        self._raisimpy, self._robot, self._time_step = raisimpy, robot, time_step
        self._port = _requested_port()
        self._server: Any = None
        self._worlds: dict[int, _World] = {}
        self.radii = np.array([sphere.radius for sphere in robot.spheres])
        self.position = np.tile([0, 0, 1, 1, 0, 0, 0, *robot.folded_pose], (count, 1))
        self.velocity = np.zeros((count, 18))
        self._holding = np.zeros((count, 3))  # N that carry a held trunk, which is very heavy
        # Body 0 is the trunk, and the others follow their joints.
        self._bodies = np.array(
            [
                0 if s.leg is None or s.link is None else 1 + 3 * s.leg + s.link
                for s in robot.spheres
            ]
        )
        self._offsets = np.array([sphere.centre for sphere in robot.spheres])
        self.watch(np.zeros(0, int), np.zeros(0, int))

    def configure(
        self, robots: Array, build: Build, held: Array, gravity: Array, floor_friction: Array
    ) -> None:
        """A robot whose URDF changes, or that gains or loses the plane, moves to a new world."""
        self._holding[robots] = np.c_[held] * -HOLDING_INERTIA * gravity
        for row, robot in enumerate(robots.tolist()):
            rigid = not np.isnan(floor_friction[row])
            urdf = raisim_urdf(self._robot, build, row, held[row])
            if robot not in self._worlds or self._worlds[robot].contents != (urdf, rigid):
                self._worlds[robot] = _World(self._raisimpy, urdf, rigid, self._time_step)
                if robot == 0 and self._port is not None:
                    self._serve(self._worlds[0])
            with self._server_paused():
                world = self._worlds[robot].world
                world.setGravity(np.array(gravity[row], float))
                world.setDefaultMaterial(floor_friction[row] if rigid else _SELF_FRICTION, 0.0, 0.0)
        self.set_state(robots, self.position[robots], self.velocity[robots])

    def take_blocks(self, blocks: Sequence[Block]) -> Array:
        return np.zeros(len(blocks), bool)

    def set_state(self, robots: Array, position: Array, velocity: Array) -> None:
        self.position[robots], self.velocity[robots] = position, velocity
        in_world = self.velocity[robots]
        in_world[:, 3:6] = rotate(self.position[robots, 3:7], in_world[:, 3:6])
        with self._server_paused():
            for robot, speeds in zip(robots.tolist(), in_world, strict=True):
                self._worlds[robot].robot.setState(self.position[robot], speeds)
                self._worlds[robot].robot.updateKinematics()

    def centres(self) -> Array:
        pose = self.position
        return placed_centres(pose[:, :3], pose[:, 3:7], pose[:, 7:], self._robot)

    def foot_velocities(self, soles: Array) -> Array:
        calves = self._bodies[: soles.shape[1]]
        frames = [self._worlds[robot].frame(body) for robot in range(len(soles)) for body in calves]
        return _velocities(np.reshape(frames, (*soles.shape[:2], 6, 3)), soles)

    def watch(self, robots: Array, spheres: Array) -> None:
        self._watched_offsets = self._offsets[spheres]
        links = np.column_stack([robots, self._bodies[spheres]])
        self._links, link_of_sphere = np.unique(links, axis=0, return_inverse=True)
        self._link_of_sphere, self._frames = link_of_sphere.ravel(), np.zeros((0, 6, 3))

    def watched_centres(self) -> Array:
        frames = np.array([self._worlds[robot].frame(body) for robot, body in self._links.tolist()])
        self._frames = frames = frames[self._link_of_sphere]
        centres: Array = frames[:, 0] + np.einsum(
            "mij,mj->mi", frames[:, 3:], self._watched_offsets
        )
        return centres

    def velocities(self, points: Array) -> Array:
        return _velocities(self._frames, points)

    def step(self, joint_torque: Array, points: Array, forces: Array) -> None:
        """Each link gets the sum of its forces, at its origin, and the sum of their torques."""
        wrenches = np.zeros((len(self._links), 6))
        torques = cross(points - self._frames[:, 0], forces)
        np.add.at(wrenches, self._link_of_sphere, np.hstack([forces, torques]))
        generalised = np.concatenate([np.zeros((len(joint_torque), 6)), joint_torque], axis=1)
        with self._server_paused():
            for row in np.flatnonzero(wrenches.any(axis=1)).tolist():
                robot, body = self._links[row].tolist()
                if body == 0 and self._holding[robot].any():
                    continue
                # The form with five arguments drops its frames and its position.
                self._worlds[robot].robot.setExternalForce(body, np.zeros(3), wrenches[row, :3])
                self._worlds[robot].robot.setExternalTorque(body, wrenches[row, 3:])
            for robot, world in self._worlds.items():
                if self._holding[robot].any():
                    world.robot.setExternalForce(0, np.zeros(3), self._holding[robot])
                world.robot.setGeneralizedForce(generalised[robot])
                world.world.integrate()
                world.robot.updateKinematics()  # or else frames describe the state before the step
                self.position[robot], self.velocity[robot] = world.robot.getState()
        self.velocity[:, 3:6] = unrotate(self.position[:, 3:7], self.velocity[:, 3:6])

    def touches(self) -> Touches:
        """RaiSim lists a contact within the robot once for each of its two links."""
        found = []
        for robot, world in self._worlds.items():
            for contact in world.robot.getContacts():
                frame, impulse = contact.getContactFrame(), contact.getImpulse()
                sign = 1.0 if contact.isObjectA() else -1.0
                force, normal = sign * frame.T @ impulse / self._time_step, sign * frame[2]
                normal *= np.sign(impulse[2])  # a contact only ever pushes
                found.append(
                    (robot, contact.getPosition(), force, normal, contact.isSelfCollision())
                )
        return Touches(*map(np.array, zip(*found, strict=True))) if found else Touches.none()

    def _serve(self, shown: "_World") -> None:
        """Show this world in RaiSim's own viewer, until another is shown or the engine is gone."""
        if self._server is not None:
            self._stop_server()
        self._server = server = self._raisimpy.RaisimServer(shown.world)
        server.launchServer(self._port)
        server.focusOn(shown.robot)
        # The server's thread reads the world, so the world has to outlive it.
        self._stop_server: Callable[[], object] = weakref.finalize(
            self, lambda _: server.killServer(), shown
        )
        print(f"RaisimServer listens on port {self._port} of every interface.", file=sys.stderr)

    @contextlib.contextmanager
    def _server_paused(self) -> Iterator[None]:
        """Keep the server's thread from reading a world while it changes."""
        with contextlib.ExitStack() as stack:
            if self._server is not None:
                self._server.lockVisualizationServerMutex()
                stack.callback(self._server.unlockVisualizationServerMutex)
            yield


class _World:
    """A `raisimpy.World` and its one robot, whose angular velocity is in the world's frame."""

    def __init__(self, raisimpy: Any, urdf: str, has_plane: bool, time_step: float) -> None:
        self.contents, self.world = (urdf, has_plane), raisimpy.World()
        self.world.setTimeStep(time_step)
        if has_plane:
            self.world.addGround()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "go1.urdf"
            path.write_text(urdf)
            self.robot = self.world.addArticulatedSystem(str(path))
        self.robot.setControlMode(raisimpy.ControlMode.FORCE_AND_TORQUE)
        bodies = [self.robot.getBodyIdx(name.removesuffix("_joint")) for name in JOINT_NAMES]
        if self.robot.getDOF() != 6 + len(bodies) or bodies != list(range(1, 13)):
            raise SoftLocomotionError("this RaiSim does not keep the URDF's order of joints")
        self._frames = [self.robot.getFrameIdxByName(name) for name in ("imu_joint", *JOINT_NAMES)]

    def frame(self, body: int) -> list[Array]:
        """Return (6, 3) in the world: a body's origin, velocity, angular velocity and rotation."""
        robot, frame = self.robot, self._frames[body]
        getters = robot.getFramePosition, robot.getFrameVelocity, robot.getFrameAngularVelocity
        return [*(get(frame) for get in getters), *robot.getFrameOrientation(frame)]


def raisim_urdf(robot: Robot, build: Build, row: int = 0, held: bool = False) -> str:
    """Return the URDF of one robot. In this form, its changes need no call that a version lacks."""
    trunk = Part(build.trunk_mass[row], build.trunk_centre[row], build.trunk_inertia[row])
    if held:
        trunk = Part(HOLDING_INERTIA, np.zeros(3), HOLDING_INERTIA * np.eye(3))
    model = fromstring(robot_urdf(dataclasses.replace(robot, trunk_parts=(trunk,))))
    # Some releases fix a root of this name to the world.
    for root in (f"link[@name='{BASE_FRAME}']", f"joint/parent[@link='{BASE_FRAME}']/.."):
        model.remove(*model.findall(root))
    for link in model.findall("link[inertial]"):
        scale = 1.0 if link.attrib["name"] == "trunk" else build.leg_mass_scale[row]
        for element in link.findall("inertial/*")[1:]:  # the mass and the inertia
            element.attrib = {key: numbers(float(text) * scale) for key, text in element.items()}
    rotors = np.take(build.each_motor.armature, row, axis=0)
    for dynamics, rotor in zip(model.iter("dynamics"), rotors, strict=True):
        # The actuator supplies the friction. RaiSim reads `rotor_inertia`, which URDF lacks.
        dynamics.attrib = {"damping": "0", "friction": "0", "rotor_inertia": numbers(rotor)}
    for limit in model.iter("limit"):
        # The actuator limits the torque too. RaiSim would clip its sum with friction once more.
        limit.attrib |= {"effort": "1000", "velocity": "1000"}
    return tostring(model, encoding="unicode")


def _requested_port() -> int | None:
    """Return the port that the user has asked for a RaisimServer on, if any."""
    text = os.environ.get(PORT_VARIABLE, "").strip()
    if not text:
        return None
    if not (text.isdecimal() and len(text) <= 5 and 0 < int(text) < 65536):
        raise SoftLocomotionError(f"{PORT_VARIABLE} should be from 1 to 65535, not '{text:.20}'")
    if os.environ.get("SOFT_LOCOMOTION_LOOPBACK_ONLY"):
        raise SoftLocomotionError(
            f"RaisimServer cannot be bound to loopback; unset {PORT_VARIABLE}, "
            "or SOFT_LOCOMOTION_LOOPBACK_ONLY"
        )
    return int(text)


def _velocities(frames: Array, points: Array) -> Array:
    """Return (..., 3) m/s at `points` of the bodies with those (..., 6, 3) `_World.frame`."""
    velocities: Array = frames[..., 1, :] + cross(frames[..., 2, :], points - frames[..., 0, :])
    return velocities

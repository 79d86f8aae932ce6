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
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring, tostring

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import JOINT_NAMES, LEG_NAMES, Robot
from soft_locomotion.robot.mjcf import numbers
from soft_locomotion.robot.rotations import cross, rotate, unrotate
from soft_locomotion.robot.urdf import BASE_FRAME, robot_urdf
from soft_locomotion.sim.explicit.engine import Engine
from soft_locomotion.sim.interface import Variation
from soft_locomotion.util.arrays import Array

PORT_VARIABLE = "SOFT_LOCOMOTION_RAISIM_PORT"
_BODY_FRICTION = 0.7  # of the trunk, hips and knees, on the plane that stands in for soft ground


class RaisimEngine(Engine):
    """A world for each robot, since its slope is made by tilting gravity.

    The law acts on the feet alone. The other links always meet RaiSim's rigid plane. Every array
    that raisimpy is given has to hold contiguous doubles.
    """

    takes_height_fields = False

    def __init__(self, raisimpy: Any, robot: Robot, count: int, time_step: float) -> None:
        self._raisimpy, self._robot, self._time_step = raisimpy, robot, time_step
        self._port = _requested_port()
        self._server: Any = None
        self._worlds: dict[int, _World] = {}
        self.radii = np.full(4, robot.foot_radius)
        self.position = np.tile([0, 0, 1, 1, 0, 0, 0, *robot.folded_pose], (count, 1))
        self.velocity = np.zeros((count, 18))
        self._feet = np.zeros((count, 4, 3, 3))  # see `_World.feet`
        self.watch(np.zeros(0, int), np.zeros(0, int))

    def configure(
        self, robots: Array, variation: Variation, gravity: Array, floor_friction: Array
    ) -> None:
        """A robot whose URDF changes moves to a new world."""
        fields = dataclasses.astuple(variation)
        for row, robot in enumerate(robots.tolist()):
            rigid = not np.isnan(floor_friction[row])
            urdf = raisim_urdf(self._robot, Variation(*(values[row] for values in fields)), rigid)
            if robot not in self._worlds or self._worlds[robot].urdf != urdf:
                self._worlds[robot] = _World(self._raisimpy, urdf, self._time_step)
                if robot == 0 and self._port is not None:
                    self._serve(self._worlds[0])
            with self._server_paused():
                world = self._worlds[robot].world
                world.setGravity(np.array(gravity[row], float))
                world.setDefaultMaterial(floor_friction[row] if rigid else _BODY_FRICTION, 0.0, 0.0)
        self.set_state(robots, self.position[robots], self.velocity[robots])

    def set_state(self, robots: Array, position: Array, velocity: Array) -> None:
        self.position[robots], self.velocity[robots] = position, velocity
        in_world = self.velocity[robots]
        in_world[:, 3:6] = rotate(self.position[robots, 3:7], in_world[:, 3:6])
        with self._server_paused():
            for robot, speeds in zip(robots.tolist(), in_world, strict=True):
                self._worlds[robot].robot.setState(self.position[robot], speeds)
                self._feet[robot] = self._worlds[robot].feet()

    def centres(self) -> Array:
        return self._feet[:, :, 0].copy()

    def foot_velocities(self, soles: Array) -> Array:
        return _velocities(self._feet, soles)

    def watch(self, robots: Array, spheres: Array) -> None:
        self._watched = robots, spheres

    def watched_centres(self) -> Array:
        return self._feet[self._watched][:, 0]

    def velocities(self, points: Array) -> Array:
        return _velocities(self._feet[self._watched], points)

    def step(self, joint_torque: Array, points: Array, forces: Array) -> None:
        offsets, forces = points - self.watched_centres(), np.ascontiguousarray(forces, float)
        generalised = np.concatenate([np.zeros((len(joint_torque), 6)), joint_torque], axis=1)
        robots, feet = (indices.tolist() for indices in self._watched)
        with self._server_paused():
            for row in np.flatnonzero(forces.any(axis=1)).tolist():
                world, foot = self._worlds[robots[row]], feet[row]
                turn = world.robot.getFrameOrientation(world.frames[foot])
                in_calf = self._robot.legs[foot][-1].tip + offsets[row] @ turn
                # The form with five arguments drops its frames and its position.
                world.robot.setExternalForce(world.calves[foot], in_calf, forces[row])
            for robot, world in self._worlds.items():
                world.robot.setGeneralizedForce(generalised[robot])
                world.world.integrate()
                self._feet[robot] = world.feet()
                self.position[robot], self.velocity[robot] = world.robot.getState()
        self.velocity[:, 3:6] = unrotate(self.position[:, 3:7], self.velocity[:, 3:6])

    def floor_forces(self) -> Array:
        forces = np.zeros((len(self.position), 4, 3))
        for robot, world in self._worlds.items():
            for contact in world.robot.getContacts():
                body = contact.getlocalBodyIndex()
                if body in world.calves and not (contact.skip() or contact.isSelfCollision()):
                    force = contact.getContactFrame().T @ contact.getImpulse() / self._time_step
                    foot = world.calves.index(body)
                    forces[robot, foot] += force if contact.isObjectA() else -force
        return forces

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

    def __init__(self, raisimpy: Any, urdf: str, time_step: float) -> None:
        self.urdf, self.world = urdf, raisimpy.World()
        self.world.setTimeStep(time_step)
        self.world.addGround()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "go1.urdf"
            path.write_text(urdf)
            self.robot = self.world.addArticulatedSystem(str(path))
        self.robot.setControlMode(raisimpy.ControlMode.FORCE_AND_TORQUE)
        bodies = [self.robot.getBodyIdx(name.removesuffix("_joint")) for name in JOINT_NAMES]
        if self.robot.getDOF() != 6 + len(bodies) or bodies != sorted(bodies):
            raise SoftLocomotionError("this RaiSim does not keep the URDF's order of joints")
        self.calves = bodies[2::3]
        self.frames = [self.robot.getFrameIdxByName(f"{leg}_foot_fixed") for leg in LEG_NAMES]

    def feet(self) -> list[list[Array]]:
        """Return (4, 3, 3): each foot's centre, velocity and angular velocity in the world."""
        robot = self.robot
        robot.updateKinematics()  # or else frames describe the state before the last step
        getters = robot.getFramePosition, robot.getFrameVelocity, robot.getFrameAngularVelocity
        return [[get(frame) for get in getters] for frame in self.frames]


def raisim_urdf(robot: Robot, variation: Variation, feet_collide: bool) -> str:
    """Return the URDF of one robot. In this form, its changes need no call that a version may lack.

    The calves have no shapes, so without its own sphere a foot is free to sink.
    """
    model = fromstring(robot_urdf(robot))
    # Some releases fix a root of this name to the world.
    for root in (f"link[@name='{BASE_FRAME}']", f"joint/parent[@link='{BASE_FRAME}']/.."):
        model.remove(*model.findall(root))
    for link in model.findall("link[inertial]"):
        origin, mass, inertia = link.findall("inertial/*")
        scale = variation.leg_mass_scale
        if link.attrib["name"] == "trunk":
            scale = 1.0 + variation.payload / float(mass.attrib["value"])
            centre = np.array(origin.attrib["xyz"].split(), float) + variation.trunk_shift
            origin.set("xyz", numbers(centre))
        for element in (mass, inertia):
            element.attrib = {key: numbers(float(text) * scale) for key, text in element.items()}
        if link.attrib["name"].endswith("_foot") and not feet_collide:
            link.remove(*link.findall("collision"))
    rotors = robot.rotor_inertia * variation.rotor_inertia_scale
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


def _velocities(feet: Array, points: Array) -> Array:
    """Return (..., 3) m/s at `points` of (..., 3, 3) `feet`."""
    velocities: Array = feet[..., 1, :] + cross(feet[..., 2, :], points - feet[..., 0, :])
    return velocities

"""RaiSim behind the `Engine` interface."""

import contextlib
import dataclasses

import numpy as np

from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.vectors import cross, rotate, unrotate
from soft_locomotion.sim.interface import Variation
from soft_locomotion.sim.raisim.install import load_raisimpy
from soft_locomotion.sim.raisim.model import raisim_urdf
from soft_locomotion.sim.raisim.server import Server, requested_port
from soft_locomotion.sim.raisim.world import RobotWorld
from soft_locomotion.util.arrays import Array

_BODY_FRICTION = 0.7  # of the trunk, hips and knees, on the plane that stands in for soft ground


class RaisimEngine:
    """A world for each robot, since gravity carries its slope. See `Engine` for the methods.

    The law acts on the feet alone. The other links always meet RaiSim's rigid plane.
    """

    takes_heights = False

    def __init__(self, robot: Robot, count: int, time_step: float) -> None:
        self._raisimpy, self._time_step = load_raisimpy(), time_step
        self._robot, self._port = robot, requested_port()
        self._server: Server | None = None
        self._worlds: dict[int, RobotWorld] = {}
        self.radii: Array = np.array([leg[-1].tip_radius for leg in robot.legs])
        self.position: Array = np.tile([0, 0, 1, 1, 0, 0, 0, *robot.folded_pose], (count, 1))
        self.velocity: Array = np.zeros((count, 18))
        self.watch(np.zeros(0, int), np.zeros(0, int))

    def configure(
        self, robots: Array, variation: Variation, gravity: Array, floor_friction: Array
    ) -> None:
        """See `Engine.configure`. A robot whose URDF changes moves to a new world."""
        fields = dataclasses.astuple(variation)
        for row, robot in enumerate(robots.tolist()):
            rigid = not np.isnan(floor_friction[row])
            urdf = raisim_urdf(self._robot, Variation(*(values[row] for values in fields)), rigid)
            if robot not in self._worlds or self._worlds[robot].urdf != urdf:
                self._worlds[robot] = RobotWorld(self._raisimpy, self._robot, urdf, self._time_step)
                if robot == 0 and self._port is not None:
                    self._serve(self._port)
            with self._unobserved():
                world = self._worlds[robot].world
                world.setGravity(np.array(gravity[row], float))
                world.setDefaultMaterial(floor_friction[row] if rigid else _BODY_FRICTION, 0.0, 0.0)
        self.set_state(robots, self.position[robots], self.velocity[robots])

    def set_state(self, robots: Array, position: Array, velocity: Array) -> None:
        """See `Engine.set_state`."""
        self.position[robots], self.velocity[robots] = position, velocity
        in_world = self.velocity[robots]
        in_world[:, 3:6] = rotate(self.position[robots, 3:7], in_world[:, 3:6])
        with self._unobserved():
            for robot, speeds in zip(robots.tolist(), in_world, strict=True):
                self._worlds[robot].robot.setState(self.position[robot], speeds)
                self._worlds[robot].robot.updateKinematics()

    def centres(self) -> Array:
        """See `Engine.centres`."""
        centres = np.zeros((len(self.position), len(self.radii), 3))
        for robot, world in self._worlds.items():
            centres[robot] = [world.foot_centre(foot) for foot in range(len(self.radii))]
        return centres

    def foot_velocities(self, soles: Array) -> Array:
        """See `Engine.foot_velocities`."""
        motion = np.zeros((*soles.shape[:2], 2, 3))
        for robot, world in self._worlds.items():
            motion[robot] = [world.foot_motion(foot) for foot in range(len(self.radii))]
        return _velocities(motion, soles - self.centres())

    def watch(self, robots: Array, spheres: Array) -> None:
        """See `Engine.watch`."""
        pairs = zip(robots.tolist(), spheres.tolist(), strict=True)
        self._watched = [(self._worlds[robot], foot) for robot, foot in pairs]

    def watched_centres(self) -> Array:
        """See `Engine.watched_centres`."""
        return np.array([world.foot_centre(foot) for world, foot in self._watched]).reshape(-1, 3)

    def velocities(self, points: Array) -> Array:
        """See `Engine.velocities`."""
        motion = np.array([world.foot_motion(foot) for world, foot in self._watched])
        return _velocities(motion.reshape(-1, 2, 3), points - self.watched_centres())

    def step(self, joint_torque: Array, points: Array, forces: Array) -> None:
        """See `Engine.step`."""
        offsets, forces = points - self.watched_centres(), np.ascontiguousarray(forces, float)
        generalised = np.concatenate([np.zeros((len(joint_torque), 6)), joint_torque], axis=1)
        with self._unobserved():
            for row in np.flatnonzero(forces.any(axis=1)).tolist():
                world, foot = self._watched[row]
                world.press_foot(foot, offsets[row], forces[row])
            for robot, world in self._worlds.items():
                world.robot.setGeneralizedForce(generalised[robot])
                world.world.integrate()
                # Frames would otherwise describe the state before the step.
                world.robot.updateKinematics()
                self.position[robot], self.velocity[robot] = world.robot.getState()
        self.velocity[:, 3:6] = unrotate(self.position[:, 3:7], self.velocity[:, 3:6])

    def floor_forces(self) -> Array:
        """See `Engine.floor_forces`."""
        forces = np.zeros((len(self.position), len(self.radii), 3))
        for robot, world in self._worlds.items():
            forces[robot] = world.floor_forces()
        return forces

    def _serve(self, port: int) -> None:
        if self._server is not None:
            self._server.close()
        self._server = Server(self._raisimpy, self._worlds[0], port)

    def _unobserved(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if self._server is None else self._server.paused()


def _velocities(motion: Array, offset: Array) -> Array:
    """Return the velocity at `offset` from frames that have (..., 2, 3) velocity and spin."""
    velocities: Array = motion[..., 0, :] + cross(motion[..., 1, :], offset)
    return velocities

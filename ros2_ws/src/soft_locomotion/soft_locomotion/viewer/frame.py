"""One instant of a robot, as the viewer draws it."""

from dataclasses import dataclass, field, replace

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.collision import sphere_centres
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import foot_jacobians, foot_positions
from soft_locomotion.sim.interface import Snapshot
from soft_locomotion.util.arrays import Array

FRAME_PERIOD = 0.04  # s between two frames on the page
PLOT_SECONDS = 8.0  # of the past that the velocity plots show


@dataclass(frozen=True)
class Frame:
    """What a simulator knows of a robot, or what a real robot's sensors tell."""

    robot: Robot
    time: float  # s
    position: Array  # (3,) m, of the trunk in the world
    quaternion: Array  # (4,)
    joint_position: Array  # (12,) rad
    velocity: Array  # (3,) vx, vy, wz in the trunk's frame
    command: Array  # (3,) likewise
    foot_force: Array = field(default_factory=lambda: np.zeros((4, 3)))  # N, in the world's frame
    shape_load: Array | None = None  # (shapes,) N on each of `Robot.shapes`; a bag has none
    lattice_top: Array | None = None  # (nx, ny, 3) m in the ground's frame
    estimated: bool = False  # whether position, velocity and forces are only estimates

    @classmethod
    def of_snapshot(cls, robot: Robot, snapshot: Snapshot, command: Array) -> "Frame":
        """Return the first robot of a simulator."""
        state, top = snapshot.state.of_robot(0), snapshot.lattice_top
        pose = state.time, snapshot.position[0], state.quaternion, state.joint_position
        velocity = snapshot.planar_velocity[0]
        forces = snapshot.foot_force[0], snapshot.shape_load[0]
        return cls(robot, *pose, velocity, command, *forces, None if top is None else top[0])

    def with_estimates(self, joint_torque: Array) -> "Frame":
        """Return this robot on unknown ground, given its (12,) N m.

        It is put on a level floor, because the height from odometry drifts. The foot forces are
        those that would balance the torques if the legs had no mass. So a leg in the air shows a
        few newtons too.
        """
        robot, joints = self.robot, self.joint_position.astype(float)
        if not np.isfinite([*self.quaternion, *joints, *joint_torque]).all():
            return replace(self, position=np.array([*self.position[:2], 0.0]), estimated=True)
        to_world = rotations.matrix(self.quaternion)
        sole = (foot_positions(joints, robot).reshape(4, 3) @ to_world[2]).min() - robot.foot_radius
        belly = (robot.trunk_corners @ to_world[2]).min()
        position = np.array([*self.position[:2], -min(sole, belly)])
        inverses = np.linalg.pinv(foot_jacobians(joints, robot), 1e-3)
        forces = -(inverses @ joint_torque.reshape(4, 3, 1))[..., 0] @ to_world.T
        forces[forces[:, 2] < 0.0] = 0.0  # the ground never pulls
        return replace(self, position=position, foot_force=forces, estimated=True)

    @property
    def feet(self) -> Array:
        """(4, 3) m: the feet's centres in the world."""
        return self.centres[:4]

    @property
    def centres(self) -> Array:
        """(spheres, 3) m: those of `Robot.spheres` in the world."""
        in_trunk = sphere_centres(self.joint_position.astype(float), self.robot)
        centres: Array = self.position + in_trunk @ rotations.matrix(self.quaternion).T
        return centres

    def is_drawable(self) -> bool:
        """Return whether every number is finite and the quaternion is a rotation."""
        arrays = (self.position, self.joint_position, self.foot_force, self.velocity, self.command)
        finite = np.isfinite(self.time) and all(np.isfinite(array).all() for array in arrays)
        extras = (self.shape_load, self.lattice_top)
        finite = finite and all(array is None or np.isfinite(array).all() for array in extras)
        return bool(finite and abs(np.square(self.quaternion).sum() - 1.0) < 0.1)

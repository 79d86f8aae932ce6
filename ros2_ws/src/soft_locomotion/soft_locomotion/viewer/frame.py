"""One instant of a robot, as the viewer draws it."""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.sim.interface import Snapshot
from soft_locomotion.util.arrays import Array

FRAME_PERIOD = 0.04  # s between two frames on the page
PLOT_SECONDS = 8.0  # of the past that the velocity plots show
FOOT_RADIUS = go1().foot_radius
_NUDGE = 1e-6  # rad


@dataclass(frozen=True)
class Frame:
    """What a simulator knows of a robot, or what can be told from a real one's sensors."""

    time: float  # s
    position: Array  # (3,) m, of the trunk in the world
    quaternion: Array  # (4,)
    joint_position: Array  # (12,) rad
    foot_force: Array  # (4, 3) N from the ground, in the world's frame
    velocity: Array  # (3,) vx, vy, wz in the trunk's frame
    command: Array  # (3,) likewise
    estimated: bool = False  # whether position, velocity and forces are only estimates
    lattice_top: Array | None = None  # (nx, ny, 3) m in the ground's frame

    @classmethod
    def of_snapshot(cls, snapshot: Snapshot, command: Array) -> "Frame":
        """Return the first robot of a simulator."""
        state = snapshot.state.of_robot(0)
        return cls(
            state.time,
            snapshot.position[0],
            state.quaternion,
            state.joint_position,
            snapshot.foot_force[0],
            snapshot.planar_velocity[0],
            command,
            lattice_top=None if snapshot.lattice_top is None else snapshot.lattice_top[0],
        )

    @classmethod
    def from_sensors(
        cls,
        time: float,
        position: Array,
        quaternion: Array,
        joint_position: Array,
        joint_torque: Array,
        velocity: Array,
        command: Array,
    ) -> "Frame":
        """Return a robot on unknown ground. It is stood on a floor, since odometry's z drifts."""
        forces, height = np.zeros((4, 3)), 0.0
        if np.isfinite([*quaternion, *joint_position, *joint_torque]).all():
            forces = _forces_from_torques(quaternion, joint_position, joint_torque)
            height = _resting_height(quaternion, joint_position)
        place = np.array([*position[:2], height])
        return cls(time, place, quaternion, joint_position, forces, velocity, command, True)

    @property
    def feet(self) -> Array:
        """(4, 3) m: the feet's centres in the world."""
        feet: Array = self.position + _to_feet(self.quaternion, self.joint_position)
        return feet

    def is_drawable(self) -> bool:
        """Return whether every number is finite and the quaternion is a rotation."""
        arrays = (self.position, self.joint_position, self.foot_force, self.velocity, self.command)
        finite = np.isfinite(self.time) and all(np.isfinite(array).all() for array in arrays)
        finite = finite and (self.lattice_top is None or np.isfinite(self.lattice_top).all())
        return bool(finite and abs(np.square(self.quaternion).sum() - 1.0) < 0.1)


def _resting_height(quaternion: Array, joint_position: Array) -> float:
    """Return the trunk's height, m, when the robot's lowest point is on a level floor."""
    sole = _to_feet(quaternion, joint_position)[:, 2].min() - FOOT_RADIUS
    belly = (go1().trunk_corners @ rotations.matrix(quaternion)[2]).min()
    return float(-min(sole, belly))


def _forces_from_torques(quaternion: Array, joint_position: Array, joint_torque: Array) -> Array:
    """Return the (4, 3) N, in the world's frame, that would hold massless legs against the motors.

    A leg in the air gives a few newtons all the same, for its own weight and inertia.
    """
    nudged = joint_position + _NUDGE * np.tile(np.eye(3), 4)
    motion = (foot_positions(nudged) - foot_positions(joint_position.astype(float))) / _NUDGE
    transposed_jacobians = motion.reshape(3, 4, 3).transpose(1, 0, 2)
    in_trunk = -np.linalg.pinv(transposed_jacobians, 1e-3) @ joint_torque.reshape(4, 3, 1)
    forces: Array = in_trunk[..., 0] @ rotations.matrix(quaternion).T
    forces[forces[:, 2] < 0.0] = 0.0  # the ground never pulls
    return forces


def _to_feet(quaternion: Array, joint_position: Array) -> Array:
    arms: Array = foot_positions(joint_position).reshape(4, 3) @ rotations.matrix(quaternion).T
    return arms

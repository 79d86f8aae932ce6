"""The robot's equations of motion along a recording, in which the IMU gives the trunk's motion.

The 18 velocities are the trunk's linear and angular ones, in its own frame, and the joints'. An
observer falls freely and moves with the trunk's origin, so gravity and the trunk's speed drop out.
"""

import numpy as np

from soft_locomotion.robot.description import Part, Robot, merge_parts
from soft_locomotion.robot_fit.windows import TIME_STEP, Windows
from soft_locomotion.util.arrays import Array

_NUDGE = 0.01  # rad
_LEGS = [np.r_[:6, 6 + 3 * leg : 9 + 3 * leg] for leg in range(4)]  # the velocities that move each


class Dynamics:
    """The bodies alone, without rotors, friction or contact. Arrays begin with (windows, steps).

    Attributes:
        angle: (12,) rad of the joints: the recorded ones, less the encoders' offsets.
        mass: (18, 18) the mass matrix.
        needed: (18,) N and N m that the recorded motion takes.
        stiffness: (12, 12) N m/rad, the change of the joints' part of that with their angles.
        per_inertia: (6, 36) the trunk's part, for each entry of a `spatial_inertia` that it bears.
        per_imu_error: (6, 4) the trunk's acceleration that the IMU misses, for each s of its lag
            and each m of its place in x, y and z.
        soles: (4, 3, 18) the velocity of each foot's lowest point, for each of the velocities.
    """

    def __init__(self, windows: Windows, robot: Robot, encoder_offset: Array) -> None:
        self.windows, self.robot = windows, robot
        self.encoder_offset = encoder_offset.astype(np.float32)
        self.angle = windows.angle - self.encoder_offset
        turning, shape = windows.angular_velocity, windows.angle.shape[:2]
        spin_up = np.gradient(turning, TIME_STEP, axis=1)
        self._velocity = np.concatenate([0 * turning, turning, windows.speed], axis=-1)
        self._rate = np.concatenate(
            [windows.specific_force, spin_up, windows.acceleration], axis=-1
        )

        gyroscopic = np.kron(np.eye(2, dtype=np.float32), _crossing(turning))
        steady = gyroscopic[..., None] * self._velocity[..., None, None, :6]
        rising = np.eye(6, dtype=np.float32)[..., None] * self._rate[..., None, None, :6]
        self.per_inertia = (steady + rising).reshape(*shape, 6, 36)

        self.per_imu_error = np.zeros((*shape, 6, 4), np.float32)
        self.per_imu_error[..., 0] = np.gradient(self._rate[..., :6], TIME_STEP, axis=1)
        self.per_imu_error[..., :3, 1:] = -_crossing(spin_up) - _crossing(turning) @ _crossing(
            turning
        )

        trunk = spatial_inertia(merge_parts(robot.trunk_parts))
        self.mass = np.zeros((*shape, 18, 18), np.float32)
        self.needed = np.zeros((*shape, 18), np.float32)
        self.stiffness = np.zeros((*shape, 12, 12), np.float32)
        self.soles = np.zeros((*shape, 4, 3, 18), np.float32)
        self.mass[..., :6, :6], self.needed[..., :6] = trunk, self.per_inertia @ trunk.ravel()
        for leg, own in enumerate(_LEGS):
            joints = slice(3 * leg, 3 * leg + 3)
            links, self.soles[..., leg, :, :][..., own] = self._links(leg, self.angle[..., joints])
            for motion, inertia in links:
                self.mass[..., own[:, None], own] += motion.swapaxes(-1, -2) @ inertia @ motion
            self.needed[..., own] += (needed := self._needed(leg, links))
            for joint, nudge in enumerate(_NUDGE * np.eye(3, dtype=np.float32)):
                nudged = self._needed(leg, self._links(leg, self.angle[..., joints] + nudge)[0])
                self.stiffness[..., joints, 3 * leg + joint] = (nudged - needed)[..., 6:] / _NUDGE

    def foot_forces(self, torque: Array) -> Array:
        """Return the (4, 3) N on the feet, if the joints pass (12,) `torque`, N m, to the links."""
        levers = np.stack([self.soles[..., leg, :, own[6:]] for leg, own in enumerate(_LEGS)])
        levers = np.moveaxis(levers, (0, 1), (2, 3))
        missing = (self.needed[..., 6:] - torque).reshape(*levers.shape[:-1], 1)
        across = levers.swapaxes(-1, -2)
        # The small term keeps the force finite on a straight knee.
        return np.linalg.solve(across @ levers + 1e-5 * np.eye(3), across @ missing)[..., 0]

    def _links(self, leg: int, angle: Array) -> tuple[list[tuple[Array, Array]], Array]:
        """Return each link's (6, 9) Jacobian and (6, 6) inertia at its centre, and the sole's."""
        eye = np.eye(3, dtype=np.float32)
        rotation, place = eye, np.zeros((*angle.shape[:2], 3), np.float32)
        axes, links = np.zeros((*angle.shape[:2], 6, 9), np.float32), []
        axes[..., :6] = np.eye(6)

        def at(point: Array) -> Array:
            motion = axes.copy()
            motion[..., :3, :] -= _crossing(point) @ axes[..., 3:, :]
            return motion

        for joint, link in enumerate(self.robot.legs[leg]):
            place = place + rotation @ link.origin.astype(np.float32)
            turn, about = angle[..., joint, None, None], _crossing(eye[link.axis])
            rotation = rotation @ (
                eye + np.sin(turn) * about + (1 - np.cos(turn)) * (about @ about)
            )
            axes[..., 3:, 6 + joint] = rotation[..., link.axis]
            axes[..., :3, 6 + joint] = np.cross(place, rotation[..., link.axis])
            part, inertia = merge_parts(link.parts), np.zeros((*angle.shape[:2], 6, 6), np.float32)
            inertia[..., :3, :3] = part.mass * eye
            turned = rotation @ part.inertia.astype(np.float32)
            inertia[..., 3:, 3:] = turned @ rotation.swapaxes(-1, -2)
            links.append((at(place + rotation @ part.centre.astype(np.float32)), inertia))
        foot = place + rotation @ link.tip.astype(np.float32)
        return links, at(foot - link.tip_radius * self.windows.up)[..., :3, :]

    def _needed(self, leg: int, links: list[tuple[Array, Array]]) -> Array:
        velocity, rate = self._velocity[..., _LEGS[leg]], self._rate[..., _LEGS[leg]]
        turning, total = velocity[..., None, 3:6], np.zeros_like(rate)
        for motion, inertia in links:
            own = _times(motion, velocity)
            change = _times(motion, rate) + _times(np.gradient(motion, TIME_STEP, axis=1), velocity)
            change += np.cross(turning, own.reshape(*own.shape[:2], 2, 3)).reshape(own.shape)
            force = _times(inertia, change)
            force[..., 3:] += np.cross(own[..., 3:], _times(inertia, own)[..., 3:])
            total += _times(motion.swapaxes(-1, -2), force)
        return total


def spatial_inertia(part: Part) -> Array:
    """Return the (6, 6) inertia of a part about the origin of its frame."""
    arm = _crossing(part.centre)
    moment = part.mass * arm
    return np.block([[part.mass * np.eye(3), -moment], [moment, part.inertia - moment @ arm]])


def _crossing(vector: Array) -> Array:
    """Return the (..., 3, 3) matrix that takes the cross product with (..., 3) `vector`."""
    matrix = np.zeros((*vector.shape, 3), vector.dtype)
    matrix[..., [2, 0, 1], [1, 2, 0]], matrix[..., [1, 2, 0], [2, 0, 1]] = vector, -vector
    return matrix


def _times(matrix: Array, vector: Array) -> Array:
    product: Array = np.einsum("...ij,...j->...i", matrix, vector)
    return product

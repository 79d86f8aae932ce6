"""What the legs' sensors tell about the feet, in the trunk's frame. Arrays are (n, 4, ...)."""

import functools
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.description import go1, merge_parts
from soft_locomotion.util.arrays import Array

_STRAIGHT_KNEE = 5e-4  # m3; keeps the force finite where the Jacobian is singular
_FRICTION_SPEED = 0.3  # rad/s over which a joint's dry friction changes sign


@dataclass(frozen=True)
class _Chain:
    """The legs at each sample: for each of the three links, (n, 4, 3) vectors."""

    joints: list[Array]  # m
    axes: list[Array]
    centres: list[Array]  # m, of mass
    foot: Array  # m

    def jacobian(self) -> Array:
        """Return (n, 4, 3 joints, 3): each foot's velocity for a unit speed of each joint."""
        pairs = zip(self.axes, self.joints, strict=True)
        return np.stack([np.cross(axis, self.foot - joint) for axis, joint in pairs], axis=2)


@functools.cache
def _links(index: int) -> tuple[Array, Array, Array]:
    """Return a link of each leg: kg (4, 1), its centre (4, 3) m, and (4, 3) kg m2 about that."""
    links = [merge_parts(leg[index].parts) for leg in go1().legs]
    return (
        np.array([[link.mass] for link in links]),
        np.array([link.centre for link in links]),
        np.array([np.diag(link.inertia) for link in links]),
    )


def _chain(position: Array) -> _Chain:
    roll, thigh, knee = position.reshape(-1, 4, 3).transpose(2, 0, 1)
    sine, cosine, legs = np.sin(roll), np.cos(roll), go1().legs

    def turned(vectors: Array, pitch_sine: Array, pitch_cosine: Array) -> Array:
        x, y, z = vectors.T
        x, z = x * pitch_cosine + z * pitch_sine, z * pitch_cosine - x * pitch_sine
        return np.stack([x, y * cosine - z * sine, y * sine + z * cosine], axis=-1)

    level = np.zeros_like(roll)
    joints, centres = [np.array([leg[0].origin for leg in legs]) + level[..., None]], []
    for index, pitch in enumerate((level, thigh, thigh + knee)):
        turn = np.sin(pitch), np.cos(pitch)
        centres.append(joints[-1] + turned(_links(index)[1], *turn))
        joints.append(joints[-1] + turned(np.array([leg[index].tip for leg in legs]), *turn))
    forward, sideways = np.stack([level + 1, level, level], -1), np.stack([level, cosine, sine], -1)
    return _Chain(joints[:3], [forward, sideways, sideways], centres, joints[3])


def ground_forces(
    time: Array, position: Array, velocity: Array, torque: Array, specific_force: Array
) -> Array:
    """Return the (n, 4, 3) N on the feet: the joints' torques, less what moves the legs themselves.

    Args:
        time: (n,) s, at least two.
        position: (n, 12) rad.
        velocity: (n, 12) rad/s.
        torque: (n, 12) N m.
        specific_force: (n, 3) m/s2, as the trunk's accelerometer reads it.
    """
    robot, chain = go1(), _chain(position)
    acceleration = np.gradient(velocity, time, axis=0)
    # A difference over two intervals goes with the mean torque over both.
    padded = np.vstack([torque[:1], torque, torque[-1:]])
    left = 0.25 * (padded[:-2] + padded[2:]) + 0.5 * torque - robot.rotor_inertia * acceleration
    left -= robot.joint_friction * np.tanh(velocity / _FRICTION_SPEED)
    left = (left - robot.joint_damping * velocity).reshape(-1, 4, 3)
    speeds, rates = velocity.reshape(-1, 4, 3, 1), acceleration.reshape(-1, 4, 3)
    for link, centre in enumerate(chain.centres):
        mass, _, inertia = _links(link)
        levers = [np.cross(chain.axes[j], centre - chain.joints[j]) for j in range(link + 1)]
        motion = np.sum([lever * speeds[:, :, j] for j, lever in enumerate(levers)], axis=0)
        force = mass * (np.gradient(motion, time, axis=0) + specific_force[:, None])
        for joint, lever in enumerate(levers):
            left[..., joint] -= np.einsum("nlk,nlk->nl", lever, force)
        left[..., 0] -= inertia[:, 0] * rates[..., 0]
        left[..., 1 : link + 1] -= (inertia[:, 1] * rates[..., 1 : link + 1].sum(-1))[..., None]
    jacobian = chain.jacobian()
    # Cramer's rule, which is several times as quick as a general solver.
    cofactors = np.cross(np.roll(jacobian, -1, axis=2), np.roll(jacobian, -2, axis=2))
    volume = np.einsum("nlk,nlk->nl", jacobian[:, :, 0], cofactors[:, :, 0])[..., None]
    scale = volume / (np.square(volume) + _STRAIGHT_KNEE**2)
    forces: Array = -scale * np.einsum("nlj,nljk->nlk", left, cofactors)
    return forces


def sole_velocities(
    position: Array, velocity: Array, linear: Array, angular: Array, up: Array
) -> Array:
    """Return the (n, 4, 3) m/s over the ground of each foot's lowest point, which may be rolling.

    Args:
        position: (n, 12) rad.
        velocity: (n, 12) rad/s.
        linear: (n, 3) m/s of the trunk.
        angular: (n, 3) rad/s of the trunk.
        up: (n, 3), the vertical.
    """
    chain, speeds = _chain(position), velocity.reshape(-1, 4, 3)
    centre = linear[:, None] + np.cross(angular[:, None], chain.foot)
    centre += np.einsum("nlj,nljk->nlk", speeds, chain.jacobian())
    spin = angular[:, None] + np.einsum("nlj,jnlk->nlk", speeds, np.array(chain.axes))
    soles: Array = centre - go1().foot_radius * np.cross(spin, up[:, None])
    return soles

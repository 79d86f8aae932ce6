"""Gait, clearance and slip. A Go1's foot sensors are not calibrated, so loads come from torques."""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.bags.analysis import poses, speed_filter, tracking
from soft_locomotion.bags.analysis.attitude import truth_agrees_with_imu
from soft_locomotion.bags.analysis.run import Run, between, interpolated
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY, Robot, merge_parts
from soft_locomotion.robot.kinematics import foot_jacobians, foot_positions, point_jacobians
from soft_locomotion.util.arrays import Array

_DOWN_LOAD = 15.0  # N from which a foot is down; about twice the error of an estimated load
_FIRM_LOAD = 30.0  # N; an error in the instant of touch-down must not count a swing as slip
_SWING = (0.05, 1.0)  # s, the shortest and the longest
_STRAIGHT_KNEE = 5e-4  # m3; keeps the force finite where the Jacobian is singular
FRICTION_SPEED = 0.3  # rad/s over which a joint's dry friction changes sign
_BATCH = 2000  # samples, whose arrays then fit the processor's cache


@dataclass(frozen=True)
class Feet:
    """The feet at each joint sample; arrays are (n, 4)."""

    time: Array
    load: Array  # N, upward
    down: Array
    lift: Array  # m above the line from lift-off to touch-down
    slip: Array | None  # m/s, level; NaN unless the foot stands firmly

    def swings(self, leg: int, walking: Array) -> tuple[Array, Array]:
        """Return the lift-off, s, and highest lift, m, of each swing inside (n,) `walking`."""
        edges = np.flatnonzero(np.diff(self.down[:, leg])) + 1
        edges = edges[0 if self.down[0, leg] else 1 :]
        starts, ends = edges[: len(edges) // 2 * 2].reshape(-1, 2).T
        if not len(starts):
            return np.zeros(0), np.zeros(0)
        seconds = self.time[ends] - self.time[starts]
        kept = walking[starts] & walking[ends] & (seconds >= _SWING[0]) & (seconds <= _SWING[1])
        peaks = np.maximum.reduceat(self.lift[:, leg], edges[: 2 * len(starts)])[::2]
        return self.time[starts[kept]], peaks[kept]


def estimate_feet(run: Run, robot: Robot) -> Feet | None:
    """Return the feet, or None without joint velocities, torques or the trunk's attitude."""
    joints, attitude = run.joints, tracking.attitude(run)
    if joints is None or joints.velocity is None or joints.torque is None or attitude is None:
        return None
    if len(time := joints.time) < 3 or not joints.has_our_signs:
        return None
    up = rotations.up_in_body(poses.attitude_at(*attitude, time))
    force = GRAVITY * up
    if run.imu and run.imu.specific_force is not None and run.imu.specific_force.any():
        force = interpolated(run.imu.time, run.imu.specific_force, time)
    # The estimator takes its velocity from these same legs, so slip needs a measured one.
    twist = between(run.truth.time, run.truth.twist, time) if run.truth else None
    velocity = speed_filter.unfiltered(time, joints.position, joints.velocity)
    load, slip = np.empty((2, len(time), 4))
    for first in range(0, len(time), _BATCH):
        rows = slice(max(first - 2, 0), first + _BATCH + 2)  # differences need their neighbours
        sample = (robot, joints.position[rows], velocity[rows])
        forces = _ground_forces(*sample, joints.torque[rows], force[rows], time[rows])
        upward = np.einsum("nlk,nk->nl", forces, up[rows])
        load[first : first + _BATCH] = upward[first - rows.start :][:_BATCH]
        slip[rows] = np.nan if twist is None else _sole_speeds(*sample, twist[rows], up[rows])
    down = _neighbours(load > _DOWN_LOAD).sum(axis=0) >= 2
    slip[~_neighbours(load > _FIRM_LOAD).all(axis=0)] = np.nan
    feet = foot_positions(joints.position, robot).reshape(-1, 4, 3)
    lift = _lift(run, time, np.einsum("nlk,nk->nl", feet, up), down)
    return Feet(time, load, down, lift, slip if run.truth else None)


def _neighbours(values: Array) -> Array:
    """Return (3, n, k): each row's predecessor, itself and its successor."""
    padded = np.vstack([values[:1], values, values[-1:]])
    return np.array([padded[:-2], values, padded[2:]])


def _lift(run: Run, time: Array, height: Array, down: Array) -> Array:
    """`height` is the (n, 4) m of each foot above the trunk."""
    if run.truth and np.ptp(run.truth.position[:, 2]) and truth_agrees_with_imu(run):
        height += np.interp(time, run.truth.time, run.truth.position[:, 2])[:, None]
    else:  # the trunk rises by as much as the standing feet drop below it
        standing = down[1:] & down[:-1]
        drop = (np.diff(height, axis=0) * standing).sum(axis=1)
        height[1:] -= np.cumsum(drop / np.maximum(standing.sum(axis=1), 1))[:, None]
    lift: Array = np.full_like(height, np.nan)
    for leg in np.flatnonzero(down.any(axis=0)):
        stands = down[:, leg]
        lift[:, leg] = height[:, leg] - np.interp(time, time[stands], height[stands, leg])
    return lift


def _ground_forces(
    robot: Robot, position: Array, velocity: Array, torque: Array, trunk_force: Array, time: Array
) -> Array:
    """Return the (n, 4, 3) N on the feet: the joints' torques, less what moves the legs themselves.

    The joints' values are (n, 12), and `trunk_force` is the accelerometer's (n, 3) m/s2.
    """
    acceleration = np.gradient(velocity, time, axis=0)
    # A difference over two intervals goes with the mean torque over both.
    before, now, after = _neighbours(torque)
    left = 0.25 * (before + after) + 0.5 * now - robot.motors.armature * acceleration
    left -= robot.motors.friction * np.tanh(velocity / FRICTION_SPEED)
    left = (left - robot.motors.damping * velocity).reshape(-1, 4, 3)
    speeds, rates = velocity.reshape(-1, 4, 3), acceleration.reshape(-1, 4, 3)
    for link in range(3):
        parts = [merge_parts(leg[link].parts) for leg in robot.legs]
        mass = np.array([[part.mass] for part in parts])
        inertia = np.array([np.diag(part.inertia) for part in parts])
        levers = point_jacobians(position, robot, link, np.array([part.centre for part in parts]))
        motion = np.einsum("nlj,nljk->nlk", speeds, levers)
        force = mass * (np.gradient(motion, time, axis=0) + trunk_force[:, None])
        left -= np.einsum("nljk,nlk->nlj", levers, force)
        left[..., 0] -= inertia[:, 0] * rates[..., 0]
        left[..., 1 : link + 1] -= (inertia[:, 1] * rates[..., 1 : link + 1].sum(-1))[..., None]
    jacobian = foot_jacobians(position, robot)
    # Cramer's rule, which is several times as quick as a general solver.
    cofactors = np.cross(np.roll(jacobian, -1, axis=2), np.roll(jacobian, -2, axis=2))
    volume = np.einsum("nlk,nlk->nl", jacobian[:, :, 0], cofactors[:, :, 0])[..., None]
    scale = volume / (np.square(volume) + _STRAIGHT_KNEE**2)
    return np.asarray(-scale * np.einsum("nlj,nljk->nlk", left, cofactors))


def _sole_speeds(robot: Robot, position: Array, velocity: Array, twist: Array, up: Array) -> Array:
    """Return the (n, 4) level m/s of each foot's lowest point, which may be rolling."""
    speeds, roll = velocity.reshape(-1, 4, 3), position[:, 0::3]
    linear, angular = twist[:, None, :3], twist[:, None, 3:]
    centre = linear + np.cross(angular, foot_positions(position, robot).reshape(-1, 4, 3))
    centre += np.einsum("nlj,nljk->nlk", speeds, foot_jacobians(position, robot))
    pitching = speeds[..., 1] + speeds[..., 2]
    spin = np.stack([speeds[..., 0], pitching * np.cos(roll), pitching * np.sin(roll)], axis=-1)
    sole = centre - robot.foot_radius * np.cross(angular + spin, up[:, None])
    return np.asarray(np.linalg.norm(np.cross(sole, up[:, None]), axis=-1))

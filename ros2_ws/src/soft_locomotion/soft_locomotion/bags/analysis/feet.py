"""Gait, clearance and slip. A Go1's foot sensors are not calibrated, so loads come from torques."""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.bags.analysis import legs, poses, tracking
from soft_locomotion.bags.analysis.attitude import ALIGNED
from soft_locomotion.bags.analysis.run import Joints, Run, interpolated
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.util.arrays import Array

DOWN_LOAD = 15.0  # N; about twice the error of an estimated load
_FIRM_LOAD = 30.0  # N; an error in the instant of touch-down must not count a swing as slip
_SWING = (0.05, 1.0)  # s, the shortest and the longest
_BATCH = 2000  # samples, whose arrays then fit the processor's cache


@dataclass(frozen=True)
class Swings:
    """One foot's steps while the robot walked, each (m,)."""

    lift_off: Array  # s
    clearance: Array  # m, at its highest above the line from lift-off to touch-down


@dataclass(frozen=True)
class Feet:
    """The feet at each joint sample; arrays are (n, 4)."""

    time: Array
    load: Array  # N, upward
    down: Array
    lift: Array  # m above the line from lift-off to touch-down
    slip: Array | None  # m/s, level; NaN unless the foot stands firmly

    def swings(self, leg: int, walking: Array) -> Swings:
        """Return the swings that begin and end inside the (n,) samples of `walking`."""
        edges = np.flatnonzero(np.diff(self.down[:, leg])) + 1
        edges = edges[0 if self.down[0, leg] else 1 :]
        starts, ends = edges[: len(edges) // 2 * 2].reshape(-1, 2).T
        if not len(starts):
            return Swings(np.zeros(0), np.zeros(0))
        seconds = self.time[ends] - self.time[starts]
        kept = walking[starts] & walking[ends] & (seconds >= _SWING[0]) & (seconds <= _SWING[1])
        peaks = np.maximum.reduceat(self.lift[:, leg], edges[: 2 * len(starts)])[::2]
        return Swings(self.time[starts[kept]], peaks[kept])


def truth_is_aligned(run: Run) -> bool:
    """Return whether the measured pose has the trunk's axes and z up, as far as the IMU tells."""
    truth, imu = run.truth, run.imu
    if truth is None or truth.quaternion is None or imu is None or imu.quaternion is None:
        return True
    theirs = rotations.up_in_body(poses.attitude_at(truth.time, truth.quaternion, imu.time))
    cosines = np.einsum("ni,ni->n", theirs, rotations.up_in_body(imu.quaternion))
    return bool(np.median(cosines) > ALIGNED)


def estimate_feet(run: Run) -> Feet | None:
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
    load = np.empty((len(time), 4))
    for first in range(0, len(time), _BATCH):
        rows = slice(max(first - 2, 0), first + _BATCH + 2)  # differences need their neighbours
        sample = (joints.position[rows], joints.velocity[rows], joints.torque[rows], force[rows])
        upward = np.einsum("nlk,nk->nl", legs.ground_forces(time[rows], *sample), up[rows])
        load[first : first + _BATCH] = upward[first - rows.start :][:_BATCH]
    down = _neighbours(load > DOWN_LOAD).sum(axis=0) >= 2
    firm = _neighbours(load > _FIRM_LOAD).all(axis=0)
    slip = _slip(run, joints, up)
    slip = None if slip is None else np.where(firm, slip, np.nan)
    return Feet(time, load, down, _lift(run, joints, up, down), slip)


def _neighbours(values: Array) -> Array:
    """Return (3, n, 4): each row's predecessor, itself and its successor."""
    padded = np.vstack([values[:1], values, values[-1:]])
    return np.array([padded[:-2], values, padded[2:]])


def _lift(run: Run, joints: Joints, up: Array, down: Array) -> Array:
    time = joints.time
    height = np.einsum("nlk,nk->nl", foot_positions(joints.position).reshape(-1, 4, 3), up)
    if run.truth and np.ptp(run.truth.position[:, 2]) and truth_is_aligned(run):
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


def _slip(run: Run, joints: Joints, up: Array) -> Array | None:
    """The estimator takes its velocity from these same legs, so only a measured one will do."""
    if run.truth is None or joints.velocity is None:
        return None
    time, truth = joints.time, run.truth
    linear = interpolated(truth.time, truth.linear_velocity, time)
    angular = interpolated(truth.time, truth.angular_velocity, time)
    slip = np.empty((len(time), 4))
    for first in range(0, len(time), _BATCH):
        rows = slice(first, first + _BATCH)
        soles = legs.sole_velocities(
            joints.position[rows], joints.velocity[rows], linear[rows], angular[rows], up[rows]
        )
        slip[rows] = np.linalg.norm(np.cross(soles, up[rows, None]), axis=-1)
    slip[(time < truth.time[0]) | (time > truth.time[-1])] = np.nan
    return slip

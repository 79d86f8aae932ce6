"""The one set of definitions by which runs are scored."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.sim.interface import Snapshot
from soft_locomotion.util.arrays import Array

FALL_TILT = math.radians(60.0)
CONTACT_LOAD = 1.0  # N above which a foot counts as down
_LOW_TRUNK = 0.2  # m
_HEAD_REACH, _HEAD_RADIUS = 0.225, 0.06  # m; they bound the height from which it can touch a plane
_CLEAR_OF_THE_GROUND = 0.02  # m
_SHORTEST_SWING = 0.05  # s; a foot that is unloaded for less has only bounced
ERROR_UNIT = "m/s and rad/s"  # the tracking error is a norm over both
# Up to this tracking error and this share of falls, robots count as following their commands.
WORKING_ERROR, WORKING_FALL_RATE = 0.30, 0.02

FallTest = Callable[[Snapshot], Array]  # gives (n,) whether each robot is down


def tracking_error(command: Array, velocity: Array) -> Array:
    """Return the norm of the error between two (..., 3) vx, vy, wz."""
    error: Array = np.sqrt(np.square(command - velocity).sum(axis=-1))
    return error


def joint_power(torque: Array, speed: Array) -> Array:
    """Return W, the sum of |torque x speed| over the joints, from (..., 12) N m and rad/s."""
    power: Array = np.abs(torque * speed).sum(axis=-1)
    return power


def has_fallen(snapshot: Snapshot) -> Array:
    """Return (n,): whether the trunk is down on the ground or tilts too far from its normal.

    A trunk that only touches a block, high above the ground under its feet, has not fallen.
    """
    reach = _HEAD_RADIUS + _HEAD_REACH * np.hypot(*snapshot.ground_normal.T[:2])
    is_up = (snapshot.trunk_clearance > 0) | (snapshot.height > np.maximum(reach, _LOW_TRUNK))
    upright = (snapshot.ground_normal[:, 2] > math.cos(FALL_TILT)) & is_up
    fallen: Array = ~upright
    return fallen


def fall_test(robot: Robot, terrain: Terrain | None) -> FallTest:
    """Return what tells a fall on that terrain. Among blocks, a low trunk may touch one too."""
    if terrain and terrain.blocks:
        return functools.partial(_has_fallen_among_blocks, robot)
    return has_fallen


def _has_fallen_among_blocks(robot: Robot, snapshot: Snapshot) -> Array:
    """A head that bumps into a side, or a belly on an edge, is clear of the ground below."""
    fallen, up = has_fallen(snapshot), snapshot.ground_normal
    if not fallen.any():
        return fallen
    # Heights are from the trunk's origin. One foot alone may be over a seam, so two decide.
    feet = foot_positions(snapshot.joint_position, robot).reshape(-1, 4, 3)
    ground = (feet * up[:, None]).sum(axis=2) - robot.foot_radius - snapshot.foot_clearance
    trunk = np.min([up @ s.centre - s.radius for s in robot.spheres if s.leg is None], axis=0)
    is_clear = trunk - np.sort(ground, axis=1)[:, 1] > _CLEAR_OF_THE_GROUND
    down: Array = fallen & ~(is_clear & (up[:, 2] > math.cos(FALL_TILT)))
    return down


@dataclass(frozen=True)
class Scores:
    """Means over a run, each (n,)."""

    tracking_error: Array
    fell: Array
    sinkage: Array  # m, of the feet that bear load
    power: Array  # W, the sum of |torque x speed| over the joints


class Scorer:
    """Adds up the steps of `count` robots."""

    def __init__(self, count: int, is_down: FallTest = has_fallen) -> None:
        self.steps, self._is_down = 0, is_down
        self._fell = np.zeros(count, bool)
        self._error, self._power, self._sinkage, self._feet_down = np.zeros((4, count))

    def watch(self, snapshot: Snapshot) -> None:
        """Look for a fall, without scoring the step."""
        self._fell |= self._is_down(snapshot)

    def score(self, snapshot: Snapshot, command: Array) -> None:
        """Count one control step that followed `command`."""
        self.watch(snapshot)
        self.steps += 1
        self._error += tracking_error(command, snapshot.planar_velocity)
        self._power += joint_power(snapshot.joint_torque, snapshot.joint_velocity)
        down = snapshot.foot_load > CONTACT_LOAD
        self._sinkage += (np.maximum(-snapshot.foot_clearance, 0.0) * down).sum(axis=1)
        self._feet_down += down.sum(axis=1)

    def scores(self) -> Scores:
        """Return the means so far, which are zero before the first scored step."""
        return Scores(
            tracking_error=self._error / max(self.steps, 1),
            fell=self._fell.copy(),
            sinkage=self._sinkage / np.maximum(self._feet_down, 1),
            power=self._power / max(self.steps, 1),
        )


class FootLift:
    """Finds each foot's swings, and the highest point of each."""

    def __init__(self, count: int, period: float) -> None:
        self._shortest = round(_SHORTEST_SWING / period)
        self._steps_up, self._peak, self._peaks, self._swings = np.zeros((4, count, 4))
        self.ever_lifted = np.zeros(count, bool)  # whether any foot was without load at any step

    def add(self, foot_load: Array, foot_clearance: Array) -> None:
        """Take one control step's (n, 4) N, and m above the undisturbed surface."""
        up = foot_load <= CONTACT_LOAD
        landed = ~up & (self._steps_up >= self._shortest)
        self._peaks += self._peak * landed
        self._swings += landed
        self._peak = np.maximum(self._peak, foot_clearance) * up
        self._steps_up = (self._steps_up + 1.0) * up
        self.ever_lifted |= up.any(axis=1)

    def mean(self) -> Array:
        """Return (n, 4) m, averaged over the finished swings; zero for a foot that made none."""
        lift: Array = self._peaks / np.maximum(self._swings, 1.0)
        return lift


class Roughness:
    """The root mean square of the joint targets' second difference, from step to step."""

    def __init__(self, count: int, pose: Array) -> None:
        """Start with `count` robots whose targets have been at the (12,) `pose`, rad."""
        self._last, self._step = pose, np.zeros_like(pose)
        self._squares, self._steps = np.zeros(count), 0

    def restart(self) -> None:
        """Count only the steps from now on."""
        self._squares[:], self._steps = 0.0, 0

    def add(self, target: Array) -> None:
        """Take the next (n, 12) targets, rad."""
        step = target - self._last
        self._squares += np.square(step - self._step).mean(axis=1)
        self._last, self._step, self._steps = target, step, self._steps + 1

    def rms(self) -> Array:
        """Return (n,) rad, over the joints and the steps."""
        return np.sqrt(self._squares / max(self._steps, 1))

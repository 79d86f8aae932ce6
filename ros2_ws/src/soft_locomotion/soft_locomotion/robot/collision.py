"""Where a robot's collision shapes are, and which of them can meet."""

import functools
import itertools

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Robot
from soft_locomotion.util.arrays import Array, Numeric

BEADS = 9

_TINY = 1e-12
_POSES = 1000
_MARGIN = 0.002  # m


def sphere_centres(joint_position: Array, robot: Robot) -> Array:
    """Return (..., spheres, 3) m in the trunk's frame, for (..., 12) rad."""
    roll, thigh, knee = (joint_position[..., joint::3] for joint in range(3))
    hips, widths = (
        np.array([getattr(leg[0], key) for leg in robot.legs]) for key in ("origin", "tip")
    )
    centres = np.empty((*roll.shape[:-1], len(robot.spheres), 3))
    centres[..., 12:, :] = [sphere.centre for sphere in robot.spheres[12:]]
    ahead, drop = 0.0 * roll, 0.0 * roll
    for first, length, pitch in zip(
        (8, 4, 0), (0.0, *robot.leg_lengths), (thigh, thigh, thigh + knee), strict=True
    ):
        ahead, drop = ahead - length * np.sin(pitch), drop + length * np.cos(pitch)
        aside = widths[:, 1] * np.cos(roll) + drop * np.sin(roll)
        above = widths[:, 1] * np.sin(roll) - drop * np.cos(roll)
        centres[..., first : first + 4, :] = hips + np.stack([ahead, aside, above], axis=-1)
    return centres


def placed_centres(
    position: Array, quaternion: Array, joint_position: Array, robot: Robot
) -> Array:
    """Return (n, spheres, 3) m, in the frame in which the trunks have that (n, ...) pose."""
    centres = sphere_centres(joint_position, robot)
    placed: Array = position[:, None] + rotations.rotate(quaternion[:, None], centres)
    return placed


def beads(centres: Array, robot: Robot) -> tuple[Array, Array]:
    """Return the robot as spheres that are close together: (..., k, 3) centres and (k,) radii, m.

    `Robot.spheres` come first, and then `BEADS` along each capsule. `centres` are the former's.
    """
    starts, ends = (
        centres[..., list(i), None, :] for i in zip(*(c.ends for c in robot.capsules), strict=True)
    )
    along = starts + (ends - starts) * np.linspace(0.0, 1.0, BEADS)[:, None]
    radii = [s.radius for s in robot.spheres] + [
        c.radius for c in robot.capsules for _ in range(BEADS)
    ]
    return np.concatenate([centres, along.reshape(*centres.shape[:-2], -1, 3)], -2), np.array(radii)


def closest_shares(
    start: Array, end: Array, other_start: Array, other_end: Array
) -> tuple[Numeric, Numeric]:
    """Return the share of the way along each of two segments at which they are closest.

    The ends are (3, ...) m. Either segment may be a point. The native engine can compile this.
    """
    one, other, apart = end - start, other_end - other_start, start - other_start
    one_one, other_other = (one * one).sum(axis=0) + _TINY, (other * other).sum(axis=0) + _TINY
    mixed, on_one, on_other = (
        (a * b).sum(axis=0) for a, b in ((one, other), (one, apart), (other, apart))
    )

    def within(share: Numeric) -> Numeric:
        return np.minimum(np.maximum(share, 0.0), 1.0)

    skew = np.maximum(one_one * other_other - mixed * mixed, _TINY)
    share = within((mixed * on_other - other_other * on_one) / skew)
    other_share = within((mixed * share + on_other) / other_other)
    return within((mixed * other_share - on_one) / one_one), other_share


def gaps(joint_position: Array, robot: Robot, pairs: Array) -> Array:
    """Return (..., pairs) m between those (pairs, 2) of `robot.shapes`; negative for an overlap."""
    # With the robots last in memory, and in their own precision, many take a quarter of the time.
    precision = np.result_type(joint_position, np.float32)
    centres = np.ascontiguousarray(sphere_centres(joint_position, robot).T, precision)
    ends = np.array([shape.ends for shape in robot.shapes])[pairs]
    a, b, c, d = (centres.take(index, axis=1) for index in ends.reshape(-1, 4).T)
    share, other_share = closest_shares(a, b, c, d)
    distance = np.linalg.norm(a + (b - a) * share - c - (d - c) * other_share, axis=0)
    radii = np.array([shape.radius for shape in robot.shapes], precision)
    between: Array = distance.T - radii[pairs].sum(axis=1)
    return between


def shapes_at(points: Array, centres: Array, robot: Robot) -> Array:
    """Return the index of the shape that each of (k, 3) `points` is deepest in, or nearest to.

    `centres` are (k, spheres, 3) m, of the robot that each point belongs to.
    """
    starts, ends = centres.T[:, np.array([shape.ends for shape in robot.shapes]).T].swapaxes(0, 1)
    point = points.T[:, None]
    share, _ = closest_shares(starts, ends, point, point)
    distance = np.linalg.norm(starts + (ends - starts) * share - point, axis=0)
    nearest: Array = (distance.T - [shape.radius for shape in robot.shapes]).argmin(axis=1)
    return nearest


@functools.cache
def pairs_that_can_meet(robot: Robot) -> tuple[tuple[int, int], ...]:
    """Return the indices into `robot.shapes` of those that may touch within the joints' stops.

    The shapes of one leg never collide, nor a hip with the trunk that carries it. The stops keep
    the Go1's legs clear of its trunk.
    """
    # Shapes reach farthest at the stops, so many of the angles are drawn there.
    shares = np.random.default_rng(0).uniform(-0.2, 1.2, (_POSES, 12)).clip(0.0, 1.0)
    poses = robot.lower_stop + shares * (robot.upper_stop - robot.lower_stop)
    centres = sphere_centres(poses, robot)
    lowest, highest = centres.min(axis=0), centres.max(axis=0)

    def can_meet(first: int, second: int) -> bool:
        one, other = robot.shapes[first], robot.shapes[second]
        if one.leg == other.leg or {one.link, other.link} == {None, 0}:
            return False
        if other.leg is None:
            return bool(gaps(poses, robot, np.array([[first, second]])).min() < _MARGIN)
        # Two legs have too many poses to draw, so the boxes around their reach decide.
        low = np.maximum(*(lowest[list(shape.ends)].min(axis=0) for shape in (one, other)))
        high = np.minimum(*(highest[list(shape.ends)].max(axis=0) for shape in (one, other)))
        return bool((low - high).max() < one.radius + other.radius + _MARGIN)

    pairs = itertools.combinations(range(len(robot.shapes)), 2)
    return tuple(pair for pair in pairs if can_meet(*pair))

"""Checking motion capture against the robot's own sensors and the commands.

It is converted from cm or mm, and turned if the tracked body or the world has other axes. It is not
used if it does not follow the robot, or if its noise would hide the tracking error.
"""

import dataclasses
import itertools
import math

import numpy as np

from soft_locomotion.bags.analysis import attitude, poses, tracking
from soft_locomotion.bags.analysis.motion import FAR_OFF, MOVING, SLIGHTLY_OFF, TOP_SPEED
from soft_locomotion.bags.analysis.run import Motion, Run, between, smoothed
from soft_locomotion.robot import rotations
from soft_locomotion.robot.rotations import rotate
from soft_locomotion.util.arrays import Array

_SMOOTHING = 0.1  # s
_MOST_SAMPLES = 5000
_SHORTEST_WAY = 0.5  # m, from which a direction of travel can be told
_ASTRAY = 30.0  # degrees between the travel and the commands; no robot strays so far
_TURNS_DIFFER = 0.2  # rad/s
_OTHER_SCALE = 2.0  # times as fast as expected
_MOST_NOISE = 0.15  # m/s and rad/s; about the error from which a walk is called poor
_UNITS = {"centimetres": 0.01, "millimetres": 0.001}
AXES = "the tracked body should have x forward and z up, in a world with z up"


def check_motions(run: Run) -> None:
    """Mend or reject the run's measured and estimated motion, with a note."""
    if (estimate := run.estimate) and (_is_too_fast(estimate) or _travels_tilted(estimate)):
        fault = "faster than a Go1 can" if _is_too_fast(estimate) else "and is never upright"
        run.estimate = None
        run.reject("odom", f"{run.topics['odom']} moves {fault}; check its units and axes")
    if run.truth:
        try:
            run.truth = _mended(run, run.truth)
        except _UnusableError as fault:
            run.truth = None
            run.reject("mocap", str(fault))


class _UnusableError(Exception):
    """Motion capture that cannot be mended."""


def _mended(run: Run, truth: Motion) -> Motion:
    truth = _in_metres(run, _until_lost(run, truth))
    if truth.quaternion is None or run.truth_is_simulated:
        return truth
    truth = _aligned(run, truth)
    assert truth.quaternion is not None
    if (noise := poses.velocity_noise(truth.time, truth.position, truth.quaternion)) > _MOST_NOISE:
        raise _UnusableError(
            f"the poses on {run.topics['mocap']} are too noisy: that alone would give a "
            f"tracking error of about {0.8 * noise:.2f}; spread the markers further apart"
        )
    return truth


def _is_too_fast(motion: Motion) -> bool:
    return bool(np.percentile(motion.speed, 90) > TOP_SPEED)


def _travels_tilted(motion: Motion) -> bool:
    if motion.quaternion is None or np.ptp(motion.position, axis=0).max() < _SHORTEST_WAY:
        return False
    return bool(poses.is_upright(rotations.up_in_body(motion.quaternion)).mean() < 0.02)


def _until_lost(run: Run, truth: Motion) -> Motion:
    """A body that is lost for good keeps its last pose, while the robot walks on."""
    moved = np.flatnonzero((truth.position != truth.position[-1]).any(axis=1))
    if not (len(moved) and run.estimate) or (end := moved[-1] + 2) > len(truth.time) - 3:
        return truth
    if np.interp(truth.time[end:], run.estimate.time, run.estimate.speed).mean() < 2 * MOVING:
        return truth
    run.notes.append(
        f"{len(truth.time) - end} poses on {run.topics['mocap']} are left out: from "
        f"{truth.time[end]:.1f} s they repeat the last one, while {run.topics['odom']} moves on"
    )
    quaternion = None if truth.quaternion is None else truth.quaternion[: end - 2]
    vectors = (truth.linear_velocity[: end - 2], truth.angular_velocity[: end - 2])
    return Motion(truth.time[: end - 2], truth.position[: end - 2], quaternion, *vectors)


def _in_metres(run: Run, truth: Motion) -> Motion:
    topic, commands = run.topics["mocap"], run.command or run.cmd_vel
    if not _is_too_fast(truth):
        if (factor := _faster_than_expected(run, truth)) < _OTHER_SCALE:
            return truth
        raise _UnusableError(
            f"{topic} moves {factor:.1f} times as fast as the commands and {run.topics['odom']} "
            "say; check its scale, and that it is the robot's body"
        )
    others = commands.values[:, :2] if commands else np.zeros((1, 2))
    others = run.estimate.linear_velocity if run.estimate else others
    expected = np.percentile(np.linalg.norm(others, axis=1), 90)
    for unit, factor in _UNITS.items():
        if 0.5 * expected < factor * np.percentile(truth.speed, 90) < 2.0 * expected:
            run.notes.append(f"{topic} is in {unit}, and has been converted")
            position, velocity = factor * truth.position, factor * truth.linear_velocity
            return dataclasses.replace(truth, position=position, linear_velocity=velocity)
    raise _UnusableError(f"{topic} moves faster than a Go1 can; it should be in metres")


def _faster_than_expected(run: Run, truth: Motion) -> float:
    """Feet that slip make a robot slower than it believes, but hardly ever much faster."""
    commands = tracking.commands_at(run, truth.time)
    if run.truth_is_simulated or run.estimate is None or commands is None:
        return 1.0
    commanded = np.linalg.norm(commands[:, :2], axis=1)
    if not (driven := commanded > 2 * MOVING).any():
        return 1.0
    believed = np.interp(truth.time, run.estimate.time, run.estimate.speed)
    measured = np.linalg.norm(_twist_at(truth, truth.time)[:, :2], axis=1)
    return float(np.median(measured[driven] / np.maximum(commanded, believed)[driven]))


def _check_it_follows_the_robot(topic: str, truth: Motion, measured: Array, sensed: Array) -> None:
    """`measured` and `sensed` are (n, 6) twists: its own, and that of the robot's sensors."""
    turning = np.abs(sensed[:, 5]) > _TURNS_DIFFER
    share = np.linalg.norm(measured[turning, 3:], axis=1) / np.abs(sensed[turning, 5])
    if turning.mean() > 0.1 and np.median(share) < 0.1:
        cause = "it has no orientation, or is not the robot's body"
        raise _UnusableError(f"{topic} does not turn with the robot; {cause}")
    if not np.ptp(truth.position, axis=0).any() and (np.abs(sensed) > MOVING).any():
        fault = "repeats one position while the robot's own sensors move"
        raise _UnusableError(f"{topic} {fault}; the body was never seen")


def _aligned(run: Run, truth: Motion) -> Motion:
    topic, time = run.topics["mocap"], truth.time[:: 1 + len(truth.time) // _MOST_SAMPLES]
    sensed = np.full((len(time), 6), np.nan)
    if run.estimate:
        sensed = _twist_at(run.estimate, time)
    elif (imu := run.imu) and imu.angular_velocity is not None and attitude.starts_level(run):
        rate = smoothed(imu.time, imu.angular_velocity, _SMOOTHING)
        sensed[:, 3:] = between(imu.time, rate, time)
    _check_it_follows_the_robot(topic, truth, _twist_at(truth, time), sensed)
    if (turn := _other_axes(_twist_at(truth, time), sensed)) is not None:
        truth = _with_body_turned(truth, turn)
        run.notes.append(f"the body on {topic} has other axes than the trunk, and has been turned")
    angle = _heading_error(time, _twist_at(truth, time), sensed)
    if abs(angle) > SLIGHTLY_OFF:
        mended = abs(angle) > FAR_OFF
        if mended:
            truth = _with_body_turned(truth, rotations.about_axis(2, math.radians(angle)))
        run.doubt(
            f"{topic} and {run.topics['odom']} differ by {abs(angle):.0f} degrees about which way "
            f"is forward{', so the first has been turned by that' * mended}; {AXES}"
        )
    measured, commanded = _twist_at(truth, time), np.full((len(time), 6), np.nan)
    if not run.estimate and (commands := tracking.commands_at(run, time)) is not None:
        commanded[:, [0, 1, 5]] = commands
        commanded[:, 2:5] = 0.0 * commands
    astray = abs(_heading_error(time, measured, commanded)) > _ASTRAY
    if astray or _other_axes(measured, commanded) is not None:
        raise _UnusableError(f"{topic} moves in other directions than the commands; {AXES}")
    turns = np.abs(measured[:, 5] - sensed[:, 5])
    if np.isfinite(turns).any() and np.nanmedian(turns) > _TURNS_DIFFER:
        run.doubt(f"{topic} does not turn as the robot's own sensors do; is it the robot's body?")
    if not _travels_tilted(truth):
        return truth
    if np.isnan(sensed).all():
        raise _UnusableError(f"{topic} moves and is never upright; {AXES}")
    run.notes.append(f"the world of {topic} does not have z up, and has been turned")
    return _with_world_turned(truth)


def _twist_at(motion: Motion, time: Array) -> Array:
    return between(motion.time, smoothed(motion.time, motion.twist, _SMOOTHING), time)


def _other_axes(twist: Array, expected: Array) -> Array | None:
    """Return the quarter turns, as a (4,) rotation, by which (n, 6) `twist` fits far better."""
    if not (known := np.isfinite(expected).any(axis=1)).any():
        return None
    quarters = [rotations.about_axis(axis, np.arange(4) * math.pi / 2) for axis in range(3)]
    tilts = [*quarters[0], *quarters[1][1::2]]
    turns = [rotations.multiply(*pair) for pair in itertools.product(quarters[2], tilts)]
    vectors, wanted = twist[known].reshape(-1, 3), expected[known].reshape(-1, 3)
    misses = [
        np.linalg.norm(np.nan_to_num(rotate(turn, vectors) - wanted), axis=1).sum() / known.sum()
        for turn in turns
    ]
    # Where the motion leaves a choice, the body's z is taken to be up.
    best = int(np.argmin(misses + 0.01 * np.square(np.array(turns)[:, 1:3]).sum(axis=1)))
    return turns[best] if misses[best] < min(0.5 * misses[0], misses[0] - MOVING) else None


def _heading_error(time: Array, twist: Array, expected: Array) -> float:
    """Return the degrees from one direction of travel to the other, if they hardly change."""
    ours, theirs = (each[:, 0] + 1j * each[:, 1] for each in (twist, expected))
    moving = (np.abs(ours) > MOVING) & (np.abs(theirs) > MOVING)
    products = (theirs * ours.conj())[moving]
    way = np.abs(ours[moving]).sum() * np.ptp(time) / len(time)
    steady = way > _SHORTEST_WAY and abs(products.sum()) > 0.8 * np.abs(products).sum()
    return float(np.angle(products.sum(), deg=True)) if steady else 0.0


def _with_body_turned(truth: Motion, turn: Array) -> Motion:
    assert truth.quaternion is not None
    quaternion = rotations.multiply(truth.quaternion, poses.inverse(turn))
    vectors = (rotate(turn, each) for each in (truth.linear_velocity, truth.angular_velocity))
    return Motion(truth.time, truth.position, quaternion, *vectors)


def _with_world_turned(truth: Motion) -> Motion:
    """The world's vertical is the axis along which the trunk's z lies as it begins to move."""
    assert truth.quaternion is not None
    first = truth.quaternion[np.argmax(truth.speed > MOVING)]
    up = rotate(first, np.array([0.0, 0.0, 1.0]))
    turn = poses.onto_z(np.sign(up) * (np.arange(3) == np.abs(up).argmax()))
    position, quaternion = rotate(turn, truth.position), rotations.multiply(turn, truth.quaternion)
    return dataclasses.replace(truth, position=position, quaternion=quaternion)

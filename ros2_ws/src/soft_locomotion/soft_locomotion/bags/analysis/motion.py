"""The trunk's motion from odometry or motion capture, and the checks on it.

A twist is checked against its own poses, or else against the commands. Motion capture is checked
against the robot's own sensors: it is converted from cm or mm, and turned if its axes are others.
It is not used if it does not follow the robot, or if its noise would hide the tracking error.
"""

import dataclasses
import itertools
import math

import numpy as np

from soft_locomotion.bags.analysis import attitude, poses, tracking
from soft_locomotion.bags.analysis.run import Motion, Run, between, smoothed
from soft_locomotion.robot import rotations
from soft_locomotion.robot.rotations import rotate, unrotate
from soft_locomotion.util.arrays import Array

_TOP_SPEED = 6.0  # m/s, well beyond a Go1's
_STRIDE = 0.4  # s over which a twist and the poses are compared
_MOVING = 0.1  # m/s
# Degrees between two directions of travel: worth a note, and too many to leave as they are.
_SLIGHTLY_OFF, _FAR_OFF = 5.0, 12.0
_PLANAR = [0, 1, 5]  # vx, vy and wz in a twist
_SMOOTHING = 0.1  # s
_MOST_SAMPLES = 5000
_SHORTEST_WAY = 0.5  # m, from which a direction of travel can be told
_ASTRAY = 30.0  # degrees between the travel and the commands; no robot strays so far
_TURNS_DIFFER = 0.2  # rad/s
_OTHER_SCALE = 2.0  # times as fast as expected
_MOST_NOISE = 0.15  # m/s and rad/s; about the error from which a walk is called poor
_UNITS = {"centimetres": 0.01, "millimetres": 0.001}
AXES = "the tracked body should have x forward and z up, in a world with z up"


class _UnusableError(Exception):
    """Motion capture that cannot be mended."""


def read_motion(
    run: Run, role: str, time: Array, position: Array, quaternion: Array, twist: Array | None
) -> Motion | None:
    """Return the motion in `role`, or None; the run's notes say what was wrong with it.

    Args:
        run: takes the notes. Motion capture comes before the estimate.
        role: mocap or odom.
        time: (n,) s, rising.
        position: (n, 3) m.
        quaternion: (n, 4), as published.
        twist: (n, 6) m/s and rad/s, if the topic has one.
    """
    topic, moves = run.topics[role], np.ptp(position, axis=0).any()
    if twist is not None and not twist.any() and moves:
        twist = None
    rows = poses.possible_rows(time, position, quaternion)
    if len(rows) < 2:
        if twist is not None:
            return Motion(time, position, None, twist[:, :3], twist[:, 3:])
        run.reject(role, f"{topic} has no two poses with an orientation")
        return None
    cuts = poses.jumps(time[rows], position[rows], quaternion[rows])
    pieces = [piece for piece in np.split(rows, cuts) if len(piece) > 1] or [rows]
    rows = np.concatenate(pieces)
    if count := len(time) - len(rows):
        run.notes.append(
            f"{count} poses on {topic} are left out: they are empty, repeat the last one seen, "
            "or jump further than a Go1 can move"
        )
    derived = np.vstack([poses.twists(time[p], position[p], quaternion[p]) for p in pieces])
    time, position, quaternion = time[rows], position[rows], quaternion[rows]
    twist = None if twist is None else twist[rows]
    if twist is None or (moves and _twist_is_wrong(run, role, time, quaternion, twist, derived)):
        twist = derived
        if len(pieces) > 1:
            run.doubt(
                f"the pose on {topic} jumps and stays there, first at "
                f"{time[len(pieces[0])]:.1f} s; no velocity is taken across a jump"
            )
    return Motion(time, position, quaternion, twist[:, :3], twist[:, 3:])


def check_motions(run: Run) -> None:
    """Mend or reject the run's measured and estimated motion, with a note."""
    run.truth = _in_trunk_frame(run, "mocap", run.truth)
    run.estimate = _in_trunk_frame(run, "odom", run.estimate)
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


def _twist_is_wrong(
    run: Run, role: str, time: Array, quaternion: Array, twist: Array, derived: Array
) -> bool:
    """Return whether the poses show what is wrong with the twist. If they only differ, say so."""
    # What a fallen robot's twist says counts for nothing.
    if (upright := poses.is_upright(rotations.up_in_body(quaternion))).sum() > 0.1 * len(time) + 1:
        time, quaternion, twist, derived = (v[upright] for v in (time, quaternion, twist, derived))
    turned = np.hstack([unrotate(quaternion, twist[:, :3]), twist[:, 3:]])
    posed, given, in_world = (
        smoothed(time, values[:, _PLANAR], _STRIDE) for values in (derived, twist, turned)
    )
    miss = _size(given - posed)
    differs, fault = miss > 0.02 + 0.1 * _size(posed), None
    if miss > 0.005 and _size(in_world - posed) < 0.4 * miss:
        fault = "it is along the world's axes, not the trunk's"
    elif np.abs(twist[:, :3]).max() > _TOP_SPEED > np.abs(derived[:, :3]).max():
        fault = "it is faster than a Go1 can move"
    elif differs and not twist[:, 3:].any() and _size((given - posed)[:, :2]) < 0.5 * miss:
        fault = "it has no rate of turn"
    elif differs and _size(given * (1.0, 1.0, np.pi / 180) - posed) < min(0.1 * miss, _size(posed)):
        fault = "its rate of turn is in degrees"
    elif role == "mocap":  # an estimator's pose is no better than its twist
        explained = posed @ np.linalg.lstsq(posed, given, rcond=None)[0]
        rough, smooth = (_size(np.diff(each[:, _PLANAR], axis=0)) for each in (twist, derived))
        if differs and _size(given - explained) < 0.25 * _size(given):
            fault = "it has other axes or units"
        elif rough > 3.0 * smooth + 0.1:
            fault = "it is far noisier"
    subject = f"the twist on {run.topics[role]} disagrees with its poses"
    if fault:
        run.notes.append(f"{subject}: {fault}; the velocity is taken from the poses")
    elif differs and (role == "mocap" or run.truth is None):
        run.doubt(f"{subject}, by {miss:.2f} on average; the twist is used")
    return fault is not None


def _in_trunk_frame(run: Run, role: str, motion: Motion | None) -> Motion | None:
    """Return the motion, turned by the heading if it has no poses and is along the world's axes."""
    if motion is None or (motion.quaternion is not None and np.ptp(motion.position, axis=0).any()):
        return motion
    if (commands := tracking.commands_at(run, motion.time)) is None:
        return motion
    wanted = commands[:, 0] + 1j * commands[:, 1]
    driven = (np.abs(wanted) > _MOVING) & tracking.is_walking(run, motion.time)
    if tracking.seconds(motion.time, driven) < 2 * _STRIDE:
        return motion

    def turned(heading: Array) -> Array:
        (x, y, z), cosine, sine = motion.linear_velocity.T, np.cos(heading), np.sin(heading)
        return np.column_stack([cosine * x + sine * y, cosine * y - sine * x, z])

    def misses(heading: Array) -> tuple[float, float, float]:
        """Return the m/s off the commands; the same after the best fixed turn; and its degrees."""
        x, y, _ = smoothed(motion.time, turned(heading), _STRIDE)[driven].T
        travel, goal = x + 1j * y, wanted[driven]
        angle = np.angle(np.vdot(goal, travel))
        now, best = (np.abs(travel - goal * np.exp(1j * a)).mean() for a in (0.0, angle))
        return float(now), float(best), abs(float(np.degrees(angle)))

    headings, given = _headings(run, motion), misses(0.0 * motion.time)
    found = [misses(heading) for heading in headings]
    row = min(range(len(found)), key=lambda row: found[row][0] * (1.0 + 0.1 * row))
    helps = [new < min(0.6 * old, old - 0.01) for new, old in zip(found[row], given, strict=True)]
    subject = f"the twist on {run.topics[role]} has no poses, and is along the world's axes"
    if helps[0] and found[row][2] < _FAR_OFF:
        note = f"{subject}; it has been turned by the robot's heading"
        if found[row][2] > _SLIGHTLY_OFF:
            run.doubt(f"{note}, whose zero may be {found[row][2]:.0f} degrees off")
        else:
            run.notes.append(note)
        return dataclasses.replace(motion, linear_velocity=turned(headings[row]))
    if helps[1]:
        run.reject(role, f"{subject}; nothing tells which way those axes point")
        return None
    return motion


def _headings(run: Run, motion: Motion) -> list[Array]:
    """Return (n,) rad by the IMU, by the IMU from the start, and by the twist's rate of turn."""
    rate = motion.angular_velocity[:, 2]
    summed = np.r_[0.0, np.cumsum(0.5 * (rate[1:] + rate[:-1]) * np.diff(motion.time))]
    if run.imu is None or run.imu.quaternion is None:
        return [summed]
    yaw = np.interp(motion.time, run.imu.time, poses.heading(run.imu.quaternion))
    return [yaw, yaw - yaw[0], summed]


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


def _size(values: Array) -> float:
    """Return the mean norm of the rows."""
    return float(np.linalg.norm(values, axis=1).mean())


def _is_too_fast(motion: Motion) -> bool:
    return bool(np.percentile(motion.speed, 90) > _TOP_SPEED)


def _travels_tilted(motion: Motion) -> bool:
    if motion.quaternion is None or np.ptp(motion.position, axis=0).max() < _SHORTEST_WAY:
        return False
    return bool(poses.is_upright(rotations.up_in_body(motion.quaternion)).mean() < 0.02)


def _until_lost(run: Run, truth: Motion) -> Motion:
    """A body that is lost for good keeps its last pose, while the robot walks on."""
    moved = np.flatnonzero((truth.position != truth.position[-1]).any(axis=1))
    if not (len(moved) and run.estimate) or (end := moved[-1] + 2) > len(truth.time) - 3:
        return truth
    if np.interp(truth.time[end:], run.estimate.time, run.estimate.speed).mean() < 2 * _MOVING:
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
    if not (driven := commanded > 2 * _MOVING).any():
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
    if not np.ptp(truth.position, axis=0).any() and (np.abs(sensed) > _MOVING).any():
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
    if abs(angle) > _SLIGHTLY_OFF:
        mended = abs(angle) > _FAR_OFF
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
    return turns[best] if misses[best] < min(0.5 * misses[0], misses[0] - _MOVING) else None


def _heading_error(time: Array, twist: Array, expected: Array) -> float:
    """Return the degrees from one direction of travel to the other, if they hardly change."""
    ours, theirs = (each[:, 0] + 1j * each[:, 1] for each in (twist, expected))
    moving = (np.abs(ours) > _MOVING) & (np.abs(theirs) > _MOVING)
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
    first = truth.quaternion[np.argmax(truth.speed > _MOVING)]
    up = rotate(first, np.array([0.0, 0.0, 1.0]))
    turn = poses.onto_z(np.sign(up) * (np.arange(3) == np.abs(up).argmax()))
    position, quaternion = rotate(turn, truth.position), rotations.multiply(turn, truth.quaternion)
    return dataclasses.replace(truth, position=position, quaternion=quaternion)

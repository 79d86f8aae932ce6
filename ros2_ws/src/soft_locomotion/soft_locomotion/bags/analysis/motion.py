"""The trunk's motion from one topic of poses or odometry, checked against itself.

A twist gives way to the poses if it is along the world's axes, has other units, or has no rate of
turn. A twist without poses is checked against the commands, which on a straight walk may not show
that it is along the world's axes.
"""

import dataclasses

import numpy as np

from soft_locomotion.bags.analysis import poses, tracking
from soft_locomotion.bags.analysis.run import Motion, Run, smoothed
from soft_locomotion.robot import rotations
from soft_locomotion.robot.rotations import unrotate
from soft_locomotion.util.arrays import Array

TOP_SPEED = 6.0  # m/s, well beyond a Go1's
_STRIDE = 0.4  # s over which a twist and the poses are compared
MOVING = 0.1  # m/s
# Degrees between two directions of travel: worth a note, and too many to leave as they are.
SLIGHTLY_OFF, FAR_OFF = 5.0, 12.0
_PLANAR = [0, 1, 5]  # vx, vy and wz in a twist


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
    elif np.abs(twist[:, :3]).max() > TOP_SPEED > np.abs(derived[:, :3]).max():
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


def _size(values: Array) -> float:
    """Return the mean norm of the rows."""
    return float(np.linalg.norm(values, axis=1).mean())


def in_trunk_frame(run: Run, role: str, motion: Motion | None) -> Motion | None:
    """Return the motion, turned by the heading if it has no poses and is along the world's axes."""
    if motion is None or (motion.quaternion is not None and np.ptp(motion.position, axis=0).any()):
        return motion
    if (commands := tracking.commands_at(run, motion.time)) is None:
        return motion
    wanted = commands[:, 0] + 1j * commands[:, 1]
    driven = (np.abs(wanted) > MOVING) & tracking.is_walking(run, motion.time)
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
    if helps[0] and found[row][2] < FAR_OFF:
        note = f"{subject}; it has been turned by the robot's heading"
        if found[row][2] > SLIGHTLY_OFF:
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

"""The trunk's motion from a topic of poses or odometry, checked against itself."""

import numpy as np

from soft_locomotion.bags.analysis import pose_faults, poses
from soft_locomotion.bags.analysis.run import Motion, Run
from soft_locomotion.robot import rotations
from soft_locomotion.robot.vectors import unrotate
from soft_locomotion.util.arrays import Array

TOP_SPEED = 6.0  # m/s, well beyond a Go1's
_STRIDE = 0.4  # s over which a twist and the poses are compared
_PLANAR = [0, 1, 5]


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
    rows = pose_faults.sound_rows(time, position, quaternion)
    if len(rows) < 2:
        if twist is not None:
            return Motion(time, position, None, twist[:, :3], twist[:, 3:])
        run.reject(role, f"{topic} has no two poses with an orientation")
        return None
    cuts = np.flatnonzero(pose_faults.jumps(time[rows], position[rows], quaternion[rows])) + 1
    pieces = [piece for piece in np.split(rows, cuts) if len(piece) > 1] or [rows]
    rows = np.concatenate(pieces)
    if count := len(time) - len(rows):
        run.notes.append(
            f"{count} poses on {topic} are left out: they are empty, repeat the last one seen, "
            "or jump further than a Go1 can move"
        )
    parts = (np.hstack(poses.velocities(time[p], position[p], quaternion[p])) for p in pieces)
    derived = np.vstack(list(parts))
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
        poses.smoothed(time, values[:, _PLANAR], _STRIDE) for values in (derived, twist, turned)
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
    return float(np.linalg.norm(values, axis=1).mean())

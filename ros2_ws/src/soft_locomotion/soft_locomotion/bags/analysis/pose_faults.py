"""What goes wrong with a stream of poses: late stamps, hidden markers and jumps."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from soft_locomotion.bags.analysis import poses
from soft_locomotion.bags.analysis.run import SAME_TIME
from soft_locomotion.robot.vectors import rotate
from soft_locomotion.util.arrays import Array

_FEWEST = 20  # poses, to tell a rate
_SLOWEST = 0.05  # s for a difference of poses; beyond it, noise cannot be told from motion
_LONGEST_STALL = 3.0  # s
_LONGEST_FRAME = 0.15  # s
_MOST_LOST = 4  # frames in a row that the length of a step can still count
_JUMP = 0.015  # m off the path, beyond what the hardest acceleration explains
_ACCELERATION = 20.0  # m/s2
_TURN, _TURN_RATE = 0.1, 15.0  # rad; and rad/s, which a trunk does not reach even as it falls
_EXCURSION = 0.5  # s; a pose that stays for longer is believed
_HALF_TURN = 0.2  # the product of two quaternions that are 157 degrees apart
_CAUGHT_UP = 0.001  # m


def republished(time: Array, pose: Array) -> Array:
    """Return which of (n, 7) poses repeat the one before, with a new one soon to come."""
    fresh = np.r_[True, np.diff(pose, axis=0).any(axis=1) | ~pose[1:, :3].any(axis=1)]
    lasts = np.diff(time[fresh], append=time[-1])
    again: Array = ~fresh & (lasts < _LONGEST_FRAME)[np.cumsum(fresh) - 1]
    return again


def steady_times(time: Array, position: Array, rounded: bool = False) -> Array | None:
    """Return when frames were taken that were stamped as they arrived; None if stamps are right.

    Cameras keep a steady rate, and no frame arrives early. So each frame was taken at least one
    period before the next. That is believed only if it makes the motion smoother.

    Args:
        time: (n,) s, never falling.
        position: (n, 3) m; NaN where a frame shows nothing.
        rounded: whether the stamps are known to be those of another rate.
    """
    if len(time) < _FEWEST or not np.ptp(time):
        return None
    intervals = np.diff(time)
    # In long bursts most intervals are alike too, but far shorter than the mean.
    if not rounded and intervals.min() > max(0.9 * np.median(intervals), 0.7 * intervals.mean()):
        return None
    if (seen := np.isfinite(position[:, 0])).sum() < _FEWEST:
        return None
    # Whether frames were lost can only be told from the steps, which may mislead.
    frames = (np.arange(len(time), dtype=float), np.r_[0.0, np.cumsum(_frames_in_steps(position))])
    choices = [time, *(_on_grid(time, frame) for frame in frames)]
    was, *now = (_roughness(times[seen], position[seen]) for times in choices)
    steady = choices[1 + int(np.argmin(now))]
    # No camera takes two frames almost at once, so bursts need less proof than jitter.
    gain = 0.9 if rounded or intervals.min() < 0.2 * intervals.mean() else 0.5
    believed = min(now) < gain * was - 1e-3 and (time - steady).max() < _LONGEST_STALL
    return steady if believed else None


def _on_grid(time: Array, frame: Array) -> Array:
    """Return the latest times, none after `time`, that keep numbered frames a period apart."""
    apart, steady = max(min(round(0.5 * len(time) / np.ptp(time)), len(time) // 4), 4), time
    # A period that is too long would add up over the run, so it is approached from below.
    for share in (0.8, 0.95, 0.99, 0.997):
        periods = (steady[apart:] - steady[:-apart]) / (frame[apart:] - frame[:-apart])
        grid = share * np.median(periods) * frame
        steady = grid + np.minimum.accumulate((time - grid)[::-1])[::-1]
    return steady


def _frames_in_steps(position: Array) -> Array:
    """A step that is twice as long as those around it has skipped a frame."""
    steps = np.linalg.norm(np.diff(position, axis=0), axis=1)
    steps = np.nan_to_num(steps)
    usual = _running_median(steps, 9)
    frames = np.round(steps / np.maximum(usual, 1e-9))
    clear = usual > 10.0 * np.median(np.abs(steps - usual)) + 1e-4
    # A frame that repeats the one before has not been skipped.
    clear[1:] &= steps[:-1] > 0.0
    return np.where(clear & (frames > 1) & (frames <= _MOST_LOST), frames, 1.0)


def _roughness(time: Array, position: Array) -> float:
    before, after = poses.window(time)
    span = np.maximum(time[after] - time[before], SAME_TIME)
    velocity = (position[after] - position[before]) / span[:, None]
    # A wrong pose would outweigh all else; it is left out later.
    return float(np.minimum(np.linalg.norm(np.diff(velocity, axis=0), axis=1), 1.0).mean())


def velocity_noise(time: Array, position: Array, quaternion: Array) -> float:
    """Return the scatter, in m/s and rad/s, that the poses' noise gives (vx, vy, wz).

    A fourth difference leaves next to nothing of a trunk's motion, and 70 times noise's variance.
    """
    before, after = poses.window(time)
    if len(time) < _FEWEST or (span := np.median(time[after] - time[before])) > _SLOWEST:
        return 0.0
    ahead = rotate(quaternion, np.array([1.0, 0.0, 0.0]))
    level = np.column_stack([position[:, :2], np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))])
    deviation = 1.48 * np.median(np.abs(np.diff(level, 4, axis=0)), axis=0) / np.sqrt(70.0)
    return float(np.sqrt(2.0) * np.linalg.norm(deviation) / span)


def sound_rows(time: Array, position: Array, quaternion: Array) -> Array:
    """Return the rows whose poses were seen, and that a Go1 can have passed through."""
    rows = np.flatnonzero(poses.is_rotation(quaternion))
    if len(rows) < 3:
        return rows
    # Some systems put a body that they cannot see at the origin.
    zero = np.count_nonzero(position[rows], axis=1) == 0
    if (jumps(time[rows], position[rows], quaternion[rows]) & (zero[1:] != zero[:-1])).any():
        rows = rows[~zero]
    rows = rows[~_held(time[rows], position[rows], quaternion[rows])]
    for _ in range(3):
        cuts = np.flatnonzero(jumps(time[rows], position[rows], quaternion[rows])) + 1
        if not len(cuts):
            break
        starts, ends = np.r_[0, cuts], np.r_[cuts, len(rows)]
        sizes = np.r_[np.inf, ends - starts, np.inf]
        stray = (sizes[1:-1] <= sizes[:-2]) & (sizes[1:-1] <= sizes[2:])
        # A nearly symmetric set of markers may be seen the wrong way round, for any time.
        overlap = np.einsum("ni,ni->n", quaternion[rows[cuts]], quaternion[rows[cuts - 1]])
        flips = np.r_[False, np.abs(overlap) < _HALF_TURN, False]
        brief = time[rows[ends - 1]] - time[rows[starts]] < _EXCURSION
        stray &= brief | (flips[:-1] & flips[1:])
        if not stray.any():
            break
        rows = rows[~np.repeat(stray, ends - starts)]
    return rows


def jumps(time: Array, position: Array, quaternion: Array) -> Array:
    """Return which of the (n - 1,) steps between poses no Go1 can make."""
    if len(time) < 3:
        return np.zeros(max(len(time) - 1, 0), bool)
    span, step = np.diff(time), np.diff(position, axis=0)
    usual = _running_median(step / span[:, None], 7)
    off = np.linalg.norm(step - usual * span[:, None], axis=1)
    moved = off > _JUMP + 6.0 * np.median(off) + 0.5 * _ACCELERATION * span**2
    unit = quaternion / np.linalg.norm(quaternion, axis=1, keepdims=True)
    cosine = np.minimum(np.abs(np.einsum("ni,ni->n", unit[1:], unit[:-1])), 1.0)
    impossible: Array = moved | (2.0 * np.arccos(cosine) > _TURN + _TURN_RATE * span)
    return impossible


def _held(time: Array, position: Array, quaternion: Array) -> Array:
    """Return which poses only repeat the last one seen: the next one then makes up for them."""
    repeats = np.zeros(len(time), bool)
    repeats[1:] = (position[1:] == position[:-1]).all(axis=1)
    repeats[1:] &= (quaternion[1:] == quaternion[:-1]).all(axis=1)
    fresh = np.flatnonzero(~repeats)
    if len(fresh) < 3 or not repeats.any():
        return np.zeros(len(time), bool)
    steps = np.linalg.norm(np.diff(position[fresh], axis=0), axis=1)
    speed = steps / np.diff(time[fresh])
    following = np.r_[speed[1:], speed[-2]]
    hidden = (steps > _CAUGHT_UP) & (speed > 0.4 * following) & (following > 0.4 * speed)
    held: Array = repeats & np.r_[hidden, False][np.cumsum(~repeats) - 1]
    return held


def _running_median(values: Array, width: int) -> Array:
    edges = [(width // 2, width // 2)] + [(0, 0)] * (values.ndim - 1)
    windows = sliding_window_view(np.pad(values, edges, mode="reflect"), width, axis=0)
    medians: Array = np.sort(windows, axis=-1)[..., width // 2]
    return medians

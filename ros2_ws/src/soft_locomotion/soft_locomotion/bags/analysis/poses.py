"""Streams of poses: their velocities, and mending late stamps, hidden markers and jumps."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from soft_locomotion.bags.analysis.run import SAME_TIME, interpolated
from soft_locomotion.evaluation.metrics import FALL_TILT
from soft_locomotion.robot import rotations
from soft_locomotion.robot.rotations import rotate, unrotate
from soft_locomotion.util.arrays import Array

_HALF_WINDOW = 0.02  # s; half a millimetre of noise then costs under 2 cm/s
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
_REPUBLISHED = 0.03  # the share of repeats from which they may be more than hidden frames


def unit(vectors: Array) -> Array:
    """Return (..., k) vectors at unit length; a zero vector stays zero."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6))


def dots(left: Array, right: Array) -> Array:
    """Return the (n,) dot products of the rows of two (n, k) arrays."""
    return np.asarray(np.einsum("ni,ni->n", left, right))


def is_rotation(quaternion: Array) -> Array:
    """Return which of (n, 4) quaternions have about unit length."""
    return np.asarray(np.abs(np.square(quaternion).sum(axis=1) - 1.0) < 0.1)


def is_upright(up: Array) -> Array:
    """Return whether (..., 3) verticals in the trunk's frame are short of a fall."""
    return np.asarray(up[..., 2] > np.cos(FALL_TILT))


def attitude_at(times: Array, quaternion: Array, wanted: Array) -> Array:
    """Return (len(wanted), 4) unit quaternions between those of a run."""
    flips = dots(quaternion[1:], quaternion[:-1]) < 0.0
    signs = np.cumprod(np.r_[1.0, np.where(flips, -1.0, 1.0)])
    between = interpolated(times, quaternion * signs[:, None], wanted)
    return unit(between)


def _window(time: Array) -> tuple[Array, Array]:
    """Return for each row the two rows between which it is differenced."""
    rows, last = np.arange(len(time)), len(time) - 1
    before = np.searchsorted(time, time - _HALF_WINDOW - SAME_TIME)
    after = np.searchsorted(time, time + _HALF_WINDOW + SAME_TIME) - 1
    before = np.maximum(np.minimum(before, rows - 1), 0)
    return before, np.minimum(np.maximum(after, rows + 1), last)


def twists(time: Array, position: Array, quaternion: Array) -> Array:
    """Return (n, 6) m/s and rad/s in the body's frame, by central differences over 40 ms."""
    before, after = _window(time)
    span = (time[after] - time[before])[:, None]
    turn = rotations.multiply(inverse(quaternion[before]), quaternion[after])
    turn *= np.where(turn[:, :1] < 0.0, -1.0, 1.0)
    sine = np.maximum(np.linalg.norm(turn[:, 1:], axis=1, keepdims=True), 1e-12)
    angular = 2.0 * np.arctan2(sine, turn[:, :1]) * turn[:, 1:] / sine / span
    # The chord belongs to the middle of its window, which at the ends and at gaps is not the row.
    middle = attitude_at(time, quaternion, 0.5 * (time[before] + time[after]))
    return np.hstack([unrotate(middle, (position[after] - position[before]) / span), angular])


def inverse(quaternion: Array) -> Array:
    """Return the (..., 4) rotations that undo the given ones."""
    return np.asarray(quaternion * (1.0, -1.0, -1.0, -1.0))


def onto_z(direction: Array) -> Array:
    """Return the (4,) shortest rotation that turns a (3,) unit vector to +z."""
    x, y, z = direction
    return unit(np.array([1.0 + z, y, -x, 0.0] if z > 1e-6 - 1.0 else [0.0, 1.0, 0.0, 0.0]))


def heading(quaternion: Array) -> Array:
    """Return the (n,) rad by which the body's x points left of the world's, without wrapping."""
    ahead = rotate(quaternion, np.array([1.0, 0.0, 0.0]))
    return np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))


def restamped(time: Array, pose: Array) -> tuple[Array, str] | None:
    """Return the cameras' own times and what was wrong with the stamps; None if they are right.

    Args:
        time: (n,) s, never falling.
        pose: (n, 7) position and quaternion; zeros where a frame shows nothing.
    """
    changes, hidden = np.r_[True, np.diff(pose, axis=0).any(axis=1)], ~pose[:, :3].any(axis=1)
    new = changes | np.r_[True, np.diff(time) > SAME_TIME]  # a message sent twice is one frame
    position, fresh = np.where(np.c_[hidden], np.nan, pose[:, :3]), changes | hidden
    lasts = np.diff(time[fresh], append=time[-1])[np.cumsum(fresh) - 1]
    if (again := new & ~fresh & (lasts < _LONGEST_FRAME)).mean() > _REPUBLISHED:
        first = new & ~again
        if (steady := _steady_times(time[first], position[first], rounded=True)) is not None:
            fault = "sends its poses more than once, under new stamps; each is used once, and they"
            return steady[np.cumsum(first) - 1], fault
    if (steady := _steady_times(time[new], position[new])) is None:
        return None
    late = 1000 * (time[new] - steady).max()
    fault = f"is stamped unevenly or in bursts, up to {late:.0f} ms late; its poses"
    return steady[np.cumsum(new) - 1], fault


def _steady_times(time: Array, position: Array, rounded: bool = False) -> Array | None:
    """Return when frames were taken that were stamped as they arrived; None if stamps are right.

    Cameras keep a steady rate, and no frame arrives early. So each frame was taken at least one
    period before the next. That is believed only if it makes the motion smoother. `position` is
    NaN where a frame shows nothing. `rounded` says that the stamps are those of another rate.
    """
    if (seen := np.isfinite(position[:, 0])).sum() < _FEWEST or not np.ptp(time):
        return None
    intervals = np.diff(time)
    # In long bursts most intervals are alike too, but far shorter than the mean.
    if not rounded and intervals.min() > max(0.9 * np.median(intervals), 0.7 * intervals.mean()):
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
    steps = np.nan_to_num(np.linalg.norm(np.diff(position, axis=0), axis=1))
    usual = _running_median(steps, 9)
    frames = np.round(steps / np.maximum(usual, 1e-9))
    clear = usual > 10.0 * np.median(np.abs(steps - usual)) + 1e-4
    # A frame that repeats the one before has not been skipped.
    clear[1:] &= steps[:-1] > 0.0
    return np.where(clear & (frames > 1) & (frames <= _MOST_LOST), frames, 1.0)


def _roughness(time: Array, position: Array) -> float:
    before, after = _window(time)
    span = np.maximum(time[after] - time[before], SAME_TIME)
    velocity = (position[after] - position[before]) / span[:, None]
    # A wrong pose would outweigh all else; it is left out later.
    return float(np.minimum(np.linalg.norm(np.diff(velocity, axis=0), axis=1), 1.0).mean())


def velocity_noise(time: Array, position: Array, quaternion: Array) -> float:
    """Return the scatter, in m/s and rad/s, that the poses' noise gives (vx, vy, wz).

    A fourth difference leaves next to nothing of a trunk's motion, and 70 times noise's variance.
    """
    before, after = _window(time)
    if len(time) < _FEWEST or (span := np.median(time[after] - time[before])) > _SLOWEST:
        return 0.0
    level = np.column_stack([position[:, :2], heading(quaternion)])
    deviation = 1.48 * np.median(np.abs(np.diff(level, 4, axis=0)), axis=0) / np.sqrt(70.0)
    return float(np.sqrt(2.0) * np.linalg.norm(deviation) / span)


def possible_rows(time: Array, position: Array, quaternion: Array) -> Array:
    """Return the rows whose poses were seen, and that a Go1 can have passed through.

    A hidden frame comes as zeros, as the origin, or as the last pose again. A pose that jumps away
    for under 0.5 s is left out too.
    """
    rows = np.flatnonzero(is_rotation(quaternion))
    if len(rows) < 3:
        return rows
    # Some systems put a body that they cannot see at the origin.
    zero = np.count_nonzero(position[rows], axis=1) == 0
    cuts = jumps(time[rows], position[rows], quaternion[rows])
    if (zero[cuts] != zero[cuts - 1]).any():
        rows = rows[~zero]
    rows = rows[~_held(time[rows], position[rows], quaternion[rows])]
    for _ in range(3):
        cuts = jumps(time[rows], position[rows], quaternion[rows])
        if not len(cuts):
            break
        starts, ends = np.r_[0, cuts], np.r_[cuts, len(rows)]
        sizes = np.r_[np.inf, ends - starts, np.inf]
        stray = (sizes[1:-1] <= sizes[:-2]) & (sizes[1:-1] <= sizes[2:])
        # A nearly symmetric set of markers may be seen the wrong way round, for any time.
        overlap = dots(quaternion[rows[cuts]], quaternion[rows[cuts - 1]])
        flips = np.r_[False, np.abs(overlap) < _HALF_TURN, False]
        brief = time[rows[ends - 1]] - time[rows[starts]] < _EXCURSION
        stray &= brief | (flips[:-1] & flips[1:])
        if not stray.any():
            break
        rows = rows[~np.repeat(stray, ends - starts)]
    return rows


def jumps(time: Array, position: Array, quaternion: Array) -> Array:
    """Return the rows whose poses no Go1 can reach from the row before."""
    if len(time) < 3:
        return np.zeros(0, int)
    span, step = np.diff(time), np.diff(position, axis=0)
    usual = _running_median(step / span[:, None], 7)
    off = np.linalg.norm(step - usual * span[:, None], axis=1)
    moved = off > _JUMP + 6.0 * np.median(off) + 0.5 * _ACCELERATION * span**2
    cosine = np.minimum(np.abs(dots(unit(quaternion[1:]), unit(quaternion[:-1]))), 1.0)
    return np.flatnonzero(moved | (2.0 * np.arccos(cosine) > _TURN + _TURN_RATE * span)) + 1


def _held(time: Array, position: Array, quaternion: Array) -> Array:
    """Return which poses only repeat the last one seen: the next one then makes up for them."""
    repeats = ~np.diff(np.hstack([position, quaternion]), axis=0, prepend=np.nan).any(axis=1)
    fresh = np.flatnonzero(~repeats)
    if len(fresh) < 3 or not repeats.any():
        return np.zeros(len(time), bool)
    steps = np.linalg.norm(np.diff(position[fresh], axis=0), axis=1)
    speed = steps / np.diff(time[fresh])
    following = np.r_[speed[1:], speed[-2]]
    hidden = (steps > _CAUGHT_UP) & (speed > 0.4 * following) & (following > 0.4 * speed)
    return np.asarray(repeats & np.r_[hidden, False][np.cumsum(~repeats) - 1])


def _running_median(values: Array, width: int) -> Array:
    edges = [(width // 2, width // 2)] + [(0, 0)] * (values.ndim - 1)
    windows = sliding_window_view(np.pad(values, edges, mode="reflect"), width, axis=0)
    return np.sort(windows, axis=-1)[..., width // 2]

"""Whether the joints' speeds are in rad/s, by how their angles change."""

import math

import numpy as np

from soft_locomotion.bags.analysis.run import Run
from soft_locomotion.bags.analysis.streams import Stream
from soft_locomotion.util.arrays import Array

_UNITS = {"rev/s": math.tau, "deg/s": math.tau / 360, "rpm": math.tau / 60}  # in rad/s
_WINDOW = 0.1  # s
_MOVED = 0.03  # rad in a window, well beyond an encoder's noise
_FEWEST = 40  # windows in which a knee moves
_SAME_UNIT, _FILTERED = 1.15, 1.5  # factors


def convert_speeds(run: Run, stream: Stream, time: Array) -> None:
    """Bring the speeds in a stream of joint states to rad/s, in place. `time` is (n,) s."""
    factor = _factor(time, stream.values[:, 2:12:3], stream.values[:, 14:24:3])
    if factor is None or 1.0 / _FILTERED < factor < _FILTERED:
        return
    subject = f"the velocities on {stream.name}"
    for unit, size in _UNITS.items():
        if 1.0 / _SAME_UNIT < factor / size < _SAME_UNIT:
            stream.values[:, 12:24] *= size
            run.notes.append(
                f"{subject} are in {unit}, as its angles show, and have been converted"
            )
            return
    if stream.stamp.any():  # arrivals may keep another pace than a simulation did
        stream.values[:, 12:24] *= factor
        run.doubt(
            f"{subject} are {1.0 / factor:.3g} times the rate at which its angles change, and "
            "have been scaled to that rate; they should be in rad/s"
        )


def _factor(time: Array, angle: Array, speed: Array) -> float | None:
    """Return what turns (n, k) speeds into the angles' rate of change, if one number does."""
    sound = np.isfinite(time) & ((np.abs(angle) < math.tau) & (np.abs(speed) < 1e5)).all(axis=1)
    time, angle, speed = time[sound], angle[sound], speed[sound]
    if len(time) < _FEWEST or (period := np.ptp(time) / (len(time) - 1)) > _WINDOW or not period:
        return None
    rows = round(_WINDOW / period)
    steps = 0.5 * (speed[1:] + speed[:-1]) * np.diff(time)[:, None]
    way = np.cumsum(np.vstack([0.0 * speed[0], steps]), axis=0)
    span, moved, told = (each[rows:] - each[:-rows] for each in (time, angle, way))
    # A window within a burst of stamps, or across a gap, says nothing.
    used = (np.abs(span / (rows * period) - 1.0) < 0.3)[:, None] & (np.abs(moved) > _MOVED)
    if used.sum() < _FEWEST:
        return None
    shares = told[used] / moved[used]
    share = float(np.median(shares))
    return 1.0 / share if np.mean(np.abs(shares - share) < 0.2 * abs(share)) > 0.6 else None

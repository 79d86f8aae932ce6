"""The short stretches of recordings that are replayed, smoothed and on the steps of the replay."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from soft_locomotion.robot.description import GRAVITY
from soft_locomotion.robot_fit.recording import AFTER, BEFORE, WINDOW, Place, Recording
from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.util.arrays import Array

TIME_STEP = 0.0025  # s
WARM_UP = 16  # steps in which the joints keep to the recording, so that the motors' filters fill
STEPS = round(WINDOW / TIME_STEP)  # after those, in which they are simulated

_TIMES = TIME_STEP * np.arange(-WARM_UP, STEPS)
_FINE = 5  # targets are kept at so many instants in a step, so that any delay can be tried
_PAST = round(MAX_DELAY / TIME_STEP) * _FINE + 1
_TAPS = np.arange(-16, 17)
# Passes 20 Hz within 0.1%, and halves 45 Hz.
_LOW_PASS = np.sinc(2 * 45.0 * TIME_STEP * _TAPS) * np.kaiser(len(_TAPS), 7.0)
_LEVEL_SECONDS = 3.0  # on both sides of a window, over which a trunk hardly gains upward speed


@dataclass(frozen=True)
class Windows:
    """Smoothed stretches of recordings. The axes are the window, the step and then the value."""

    source: Array  # which recording
    start: Array  # s in it, at the end of the warm-up
    hangs: Array  # whether the feet are in the air all through it
    lead: Array  # s
    angle: Array  # rad
    arriving_speed: Array  # rad/s over the last step
    acceleration: Array  # rad/s2
    reported_speed: Array  # rad/s, or NaN
    up: Array
    angular_velocity: Array
    specific_force: Array
    kp: Array
    kd: Array
    fine_targets: Array  # rad, each the mean over one step

    def __len__(self) -> int:
        return len(self.start)

    @property
    def speed(self) -> Array:
        """Return the rad/s at each step's own instant."""
        speed: Array = self.arriving_speed + 0.5 * TIME_STEP * self.acceleration
        return speed

    def take(self, rows: Array | slice) -> "Windows":
        """Return some of the windows."""
        return Windows(*(getattr(self, field.name)[rows] for field in dataclasses.fields(self)))

    def targets(self, delays: Array) -> Array:
        """Return the rad that act on the motors, if each recording has its one of `delays`, s."""
        delay = np.clip(delays[self.source] - self.lead, -TIME_STEP, MAX_DELAY)
        whole, share = np.divmod(_PAST - delay * _FINE / TIME_STEP, 1.0)
        rows = np.arange(len(self))[:, None]
        columns = whole.astype(int)[:, None] + _FINE * np.arange(len(_TIMES))
        earlier, later = self.fine_targets[rows, columns], self.fine_targets[rows, columns + 1]
        targets: Array = earlier + share.astype(np.float32)[:, None, None] * (later - earlier)
        return targets

    def speed_filter(self) -> float | None:
        """Return the time constant, s, with which the reported speeds trail the angles' rate."""
        known = self.take(np.flatnonzero(np.isfinite(self.reported_speed).all(axis=(1, 2))))
        if not len(known):
            return None
        change, reported = known.acceleration[:, 1:], known.reported_speed
        behind = known.speed[:, 1:] - known.lead[:, None, None] * change - reported[:, 1:]
        # The angles' acceleration is the instrument, since the speed's noise is on both sides.
        rate = np.diff(reported, axis=1) / TIME_STEP
        return float((behind * change).sum() / (rate * change).sum()) if rate.any() else None


def cut(recordings: Sequence[Recording], places: Sequence[Place]) -> Windows:
    """Return the windows at those places."""
    rows = [
        (source, start, hangs, each.lead, *_sensed(each, start), *_sent(each, start))
        for source, start, hangs in places
        for each in [recordings[source]]
    ]
    columns = [np.array(column) for column in zip(*rows, strict=True)]
    return Windows(*columns[:4], *(column.astype(np.float32) for column in columns[4:]))


def _sensed(recording: Recording, start: float) -> tuple[Array, ...]:
    time = recording.time
    rows = slice(*np.searchsorted(time, [start - BEFORE, start + WINDOW + AFTER]))
    speed = recording.angle if recording.speed is None else recording.speed
    fields = (recording.angle, speed, recording.up, recording.angular_velocity)
    values = np.hstack([field[rows] for field in (*fields, recording.specific_force)])
    # Twice as many instants as steps, so that the noise of a 1 kHz log is averaged and not aliased.
    reach = _TAPS[-1] + 1
    steps = np.arange(-WARM_UP - reach, STEPS + reach)[:, None] + np.array([-0.25, 0.25])
    even = CubicSpline(time[rows] - start, values)(TIME_STEP * steps).mean(axis=1)
    views = np.lib.stride_tricks.sliding_window_view(even, len(_TAPS), axis=0)
    smooth = views @ (_LOW_PASS / _LOW_PASS.sum())
    speeds = np.diff(smooth[:, :12], axis=0) / TIME_STEP
    angle, reported, up, turning, force = np.split(smooth[1:-1], [12, 24, 27, 30], axis=1)
    if recording.speed is None:
        reported = np.full_like(reported, np.nan)
    force = force - up * _excess_weight(recording, start)
    return angle, speeds[:-1], np.diff(speeds, axis=0) / TIME_STEP, reported, up, turning, force


def _excess_weight(recording: Recording, start: float) -> float:
    """Return the m/s2 by which the accelerometer reads too much; 0.2 would pass for 0.3 kg."""
    time = recording.time
    rows = slice(*np.searchsorted(time, start + np.array([-_LEVEL_SECONDS, _LEVEL_SECONDS])))
    upward = (recording.specific_force[rows] * recording.up[rows]).sum(axis=1)
    return float(np.average(upward, weights=np.hanning(len(upward)))) - GRAVITY


def _sent(recording: Recording, start: float) -> tuple[Array, ...]:
    instants = _TIMES[0] + TIME_STEP / _FINE * np.arange(-_PAST, _FINE * len(_TIMES) + 2)
    edges = start + instants[:, None] + np.array([-0.5, 0.5]) * TIME_STEP
    first, last = np.searchsorted(recording.command_time, edges.flat[[0, -1]], side="right") - 1
    rows = slice(max(first, 0), last + 1)
    sent, target = recording.command_time[rows], recording.target[rows]
    # A command that arrives within a step acts for its share of it.
    areas = np.cumsum(np.vstack([np.zeros(12), target[:-1] * np.diff(sent)[:, None]]), axis=0)
    held = np.maximum(np.searchsorted(sent, edges, side="right") - 1, 0)
    area = areas[held] + target[held] * (edges - sent[held])[..., None]
    now = np.maximum(np.searchsorted(sent, start + _TIMES, side="right") - 1, 0)
    gains = recording.kp[rows][now], recording.kd[rows][now]
    return *gains, (area[:, 1] - area[:, 0]) / TIME_STEP

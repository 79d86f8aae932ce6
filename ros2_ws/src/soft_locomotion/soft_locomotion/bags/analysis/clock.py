"""One time axis for all of a bag's topics: that of the sensors' stamps.

A bag notes when each message arrived, and a simulation may run at any speed against that clock. So
arrival only places messages that have no stamp, or the stamp of another computer's clock. A clock
that is 0.05 to 1 s behind looks like a slow link, so it is believed, with a note.
"""

import itertools

import numpy as np

from soft_locomotion.bags.analysis.streams import Stream
from soft_locomotion.util.arrays import Array

_RESTART = 0.5  # s by which stamps go back, and stay back, when a simulator starts again
_STAYS_BACK = 5  # messages
_OTHER_CLOCK = 1.0  # s between a topic's stamps and its arrivals beyond which they are not ours
_PROMPT = 0.05  # s by which a topic may arrive sooner or later than the sensors do
_ROUNDING = 1e-6  # s


class Clock:
    """Maps arrival times to stamps, by the first of `streams` that has both.

    Attributes:
        is_wall_time: whether the stamps keep to the clock that the bag was recorded by.
        notes: what had to be mended, each with whether it leaves a figure unsure.
    """

    def __init__(self, streams: list[Stream]) -> None:
        self.notes: dict[str, bool] = {}
        self._window = (0, np.iinfo(np.int64).max)  # ns; arrivals that belong to this run
        self._origin = min(int(stream.received[-1]) for stream in streams)
        self._arrivals = self._stamps = np.zeros(0)
        self._is_stamped = self._starts_at_zero = self.is_wall_time = False
        for stream in streams:
            usable = (stream.stamp > 0) & (stream.received > 0)
            received, stamp = stream.received[usable], stream.stamp[usable]
            if len(stamp) > 1 and np.ptp(received) and np.ptp(stamp):
                self._anchor(received, stamp)
                break

    def times(self, stream: Stream) -> Array:
        """Return each message's time, s; NaN for one that has no place in the run."""
        arrival, stamp = self.at(stream.received), stream.stamp
        stamped = stamp > 0
        inside = self.contains(stream)
        both = stamped & inside & (stream.received > 0)
        if self._is_stamped and both.any():
            early = float(np.median((arrival - stamp)[both]))
            # No message arrives before it is stamped, but one may be slow to arrive.
            if abs(early) > _OTHER_CLOCK or (self.is_wall_time and early < -_PROMPT):
                note = f"{stream.name} is stamped by another clock; arrival times are used"
                self.notes[note] = False
                return np.where(inside, arrival, np.nan)
            if self.is_wall_time and early > _PROMPT:
                note = f"{stream.name} arrives {early:.2f} s after its stamps; they are believed"
                note += ", so if its clock is behind, the figures that use it are wrong"
                self.notes[note] = True
            # A simulation's first sample is truly at zero, however long it waited to go on.
            if not stamped[0] and stamped[1:].all() and stamp[1] < _RESTART:
                stamped[0] = True
        times = np.where(stamped, stamp, arrival)
        known = stamped | (((stream.received > 0) | self._starts_at_zero) & (times > -_ROUNDING))
        return np.where(inside & known, times, np.nan)

    def contains(self, stream: Stream) -> Array:
        """Return which messages arrived in this run, and not in another in the same bag."""
        return (self._window[0] <= stream.received) & (stream.received < self._window[1])

    def held_since(self, stream: Stream) -> Array:
        """Return the times of messages that hold until the next, which may precede the run."""
        return np.where(stream.received < self._window[1], self.at(stream.received), np.nan)

    def _anchor(self, received: Array, stamp: Array) -> None:
        restarts = [
            int(row)
            for row in np.flatnonzero(np.diff(stamp) < -_RESTART) + 1
            if (stamp[row : row + _STAYS_BACK] < stamp[row - 1] - _RESTART).sum() == _STAYS_BACK
        ]
        edges = itertools.pairwise([0, *restarts, len(stamp)])
        first, last = max(edges, key=lambda edge: edge[1] - edge[0])
        if restarts:
            note = f"the stamps start again, so the bag holds {len(restarts) + 1} runs"
            self.notes[f"{note}; only the longest is used"] = True
            between = [(int(received[row - 1]) + int(received[row])) // 2 for row in restarts]
            limits = [self._window[0], *between, self._window[1]]
            part = [0, *restarts].index(first)
            self._window = (limits[part], limits[part + 1])
        self._arrivals = (received[first:last] - self._origin) / 1e9
        self._stamps = np.maximum.accumulate(stamp[first:last])
        self._is_stamped, self._starts_at_zero = True, bool(received[first] < _RESTART * 1e9)
        lag = self._arrivals + self._origin / 1e9 - self._stamps
        self.is_wall_time = bool(abs(np.median(lag)) < _OTHER_CLOCK)

    def at(self, received: Array) -> Array:
        """Return the time, s, of arrivals that are given in ns."""
        arrivals, stamps, seconds = self._arrivals, self._stamps, (received - self._origin) / 1e9
        if not self._is_stamped:
            return np.asarray(received / 1e9)
        rate = np.ptp(stamps) / max(np.ptp(arrivals), _ROUNDING)
        beyond = seconds - np.clip(seconds, arrivals[0], arrivals[-1])
        return np.asarray(np.interp(seconds, arrivals, stamps) + rate * beyond)

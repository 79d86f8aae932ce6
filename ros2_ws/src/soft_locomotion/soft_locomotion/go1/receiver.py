"""Sorting the robot's packets into fresh readings and rejects, and telling how late they are."""

import math
import statistics
from collections import Counter, deque

from soft_locomotion.go1.links import Arrival
from soft_locomotion.go1.packets import PacketError
from soft_locomotion.go1.reading import Reading

TICK_MODULUS = 2**32
_LONGEST_REORDERING = 1000  # ticks; a packet older than this comes from a restarted robot
FROZEN_TICK = "a frozen tick"
OUT_OF_ORDER = "a packet out of order"
ZERO_STATE = "a state of zeros"
_WINDOW = 0.25  # s; the least late state of each gives the link's delay at that time
_WINDOWS_KEPT = 480
_RATE_ERROR = 1e-3  # s a second that are put down to the estimate of the tick's length


class Receiver:
    """Passes on only what is a measurement, and newer than the last.

    Attributes:
        accepted: how many readings have been passed on.
        rejected: how many packets have not, by reason.
        last_rejection: the reason for the newest of those, since the last good one.
        ticks: from the reading before the last to the last.
        lateness: of the readings.
    """

    def __init__(self) -> None:
        self.accepted = 0
        self.rejected: Counter[str] = Counter()
        self.last_rejection: str | None = None
        self.forget()

    def forget(self) -> None:
        """Expect a robot whose clock has started again."""
        self._last: tuple[int, float] | None = None  # its tick, and our time
        self.ticks, self.lateness = 0, Lateness()

    def accept(self, arrival: Arrival, steady: float | None = None) -> Reading | None:
        """Return the reading if it is fresh. It came at `steady`, s; by default at its stamp."""
        if isinstance(arrival, PacketError):
            self._reject(str(arrival))
            return None
        if defect := self._defect(arrival):
            self._reject(defect)
            return None
        time = arrival.state.time if steady is None else steady
        if self._last is not None:
            self.ticks = (arrival.tick - self._last[0]) % TICK_MODULUS
            self.lateness.add(time - self._last[1], self.ticks)
        self._last, self.last_rejection = (arrival.tick, time), None
        self.accepted += 1
        return arrival

    def _reject(self, reason: str) -> None:
        # Lengths are left out of the count's keys, of which there would be hundreds.
        self.rejected["a wrong length" if "bytes" in reason else reason] += 1
        self.last_rejection = reason

    def _defect(self, reading: Reading) -> str | None:
        if not any(reading.state.quaternion.tolist()):
            return ZERO_STATE
        if defect := reading.state.defect():
            return f"a state whose {defect}"
        if self._last is None:
            return None
        behind = (self._last[0] - reading.tick) % TICK_MODULUS
        if behind <= _LONGEST_REORDERING:
            return OUT_OF_ORDER if behind else FROZEN_TICK
        return None


class Lateness:
    """Finds a delay that has grown. One that was always there takes a round trip to find.

    The length of a tick is learnt, since a real robot's is not quite a millisecond. It is the
    median over two minutes, which a change of delay does not move.

    Attributes:
        now: s by which the newest state was late.
        lasting: s by which even the least late state of the last quarter second was late.
    """

    def __init__(self) -> None:
        self.now = self.lasting = 0.0
        self._tick = 0.001
        self._tick_lengths: deque[float] = deque(maxlen=_WINDOWS_KEPT)
        self._time = self._ticks = self._window_began = 0.0
        self._earliest = (math.inf, 0.0, 0.0)  # lag, time and ticks, in this window
        self._earlier: tuple[float, float] | None = None  # time and ticks, in the last one
        self._least = math.inf

    @property
    def knows_tick(self) -> bool:
        """Whether it has watched for long enough, which takes a second."""
        return len(self._tick_lengths) >= 3

    def add(self, seconds: float, ticks: int) -> None:
        """Take a state that came `seconds` after the last one, and is `ticks` newer."""
        self._time, self._ticks = self._time + seconds, self._ticks + ticks
        self.now = max(0.0, self.now + seconds * (1.0 - _RATE_ERROR) - ticks * self._tick)
        lag = self._time - self._ticks * self._tick
        self._earliest = min(self._earliest, (lag, self._time, self._ticks))
        self._least = min(self._least, self.now)
        if self._time - self._window_began >= _WINDOW:
            self._end_window()

    def restart(self) -> None:
        """Count from the present delay, which a round trip has just measured."""
        self.now = self.lasting = self._least = 0.0

    def _end_window(self) -> None:
        _, arrival, ticks = self._earliest
        # Two states that are close together say little about the rate.
        if self._earlier is None or arrival - self._earlier[0] >= 0.5 * _WINDOW:
            if self._earlier is not None:
                self._tick_lengths.append((arrival - self._earlier[0]) / (ticks - self._earlier[1]))
            self._earlier = arrival, ticks
        if self.knows_tick:
            self._tick = statistics.median(self._tick_lengths)
        self.lasting, self._least = self._least, math.inf
        self._window_began, self._earliest = self._time, (math.inf, 0.0, 0.0)

"""How much later than before the robot's states arrive, by the robot's own clock."""

import collections
import math
import statistics
import time

_WINDOW = 0.25  # s; the promptest state of each is taken for the link's delay at that time
_WINDOWS_KEPT = 480
_RATE_ERROR = 1e-3  # s a second that are put down to the estimate of the tick's length


def steady_time() -> float:
    """Return s on the one clock of Linux whose rate NTP leaves alone."""
    return time.clock_gettime(time.CLOCK_MONOTONIC_RAW)


class Lateness:
    """Finds a delay that has grown. One that was always there takes a round trip to find.

    The length of a tick is learnt, since a real robot's is not quite a millisecond. It is the
    median over two minutes, which a change of delay does not move.

    Attributes:
        now: s by which the newest state was late.
        lasting: s by which even the promptest state of the last quarter second was late.
    """

    def __init__(self) -> None:
        self.now = self.lasting = 0.0
        self._tick = 0.001
        self._tick_lengths: collections.deque[float] = collections.deque(maxlen=_WINDOWS_KEPT)
        self._time = self._ticks = self._window_began = 0.0
        self._promptest = (math.inf, 0.0, 0.0)  # lag, time and ticks, in this window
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
        self._promptest = min(self._promptest, (lag, self._time, self._ticks))
        self._least = min(self._least, self.now)
        if self._time - self._window_began >= _WINDOW:
            self._end_window()

    def restart(self) -> None:
        """Count from the present delay, which a round trip has just measured."""
        self.now = self.lasting = self._least = 0.0

    def _end_window(self) -> None:
        _, arrival, ticks = self._promptest
        # Two states that are close together say little about the rate.
        if self._earlier is None or arrival - self._earlier[0] >= 0.5 * _WINDOW:
            if self._earlier is not None:
                self._tick_lengths.append((arrival - self._earlier[0]) / (ticks - self._earlier[1]))
            self._earlier = arrival, ticks
        if self.knows_tick:
            self._tick = statistics.median(self._tick_lengths)
        self.lasting, self._least = self._least, math.inf
        self._window_began, self._promptest = self._time, (math.inf, 0.0, 0.0)

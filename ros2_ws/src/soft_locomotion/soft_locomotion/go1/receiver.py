"""Sorting what arrives from the robot into fresh readings and rejects."""

from collections import Counter

from soft_locomotion.go1.links import Link
from soft_locomotion.go1.packets import PacketError
from soft_locomotion.go1.reading import Reading

TICK_MODULUS = 2**32
_LONGEST_REORDERING = 1000  # ticks; a packet older than this comes from a restarted robot
_MOST_LATENESS = 0.04  # s later than the promptest packet, by the robot's own clock
_CLOCK_DRIFT = 2e-4  # s a second that the two clocks may differ by
LATE = "states that come over 40 ms late"
FROZEN_TICK = "a frozen tick"
OUT_OF_ORDER = "a packet out of order"
ZERO_STATE = "a state of zeros"


class Receiver:
    """Passes on only what is a measurement, and newer than the last.

    Attributes:
        accepted: how many readings have been passed on.
        rejected: how many packets have not, by reason.
        last_rejection: the reason for the newest of those, since the last good one.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._last: Reading | None = None
        self._lateness = 0.0
        self.accepted = 0
        self.rejected: Counter[str] = Counter()
        self.last_rejection: str | None = None

    def poll(self, time: float) -> list[Reading]:
        """Return the fresh readings, oldest first, stamped with `time`."""
        fresh = []
        for arrival in self._link.receive(time):
            if isinstance(arrival, PacketError):
                # Lengths are left out of the count's keys, of which there would be hundreds.
                self._reject(str(arrival), "a wrong length" if "bytes" in str(arrival) else None)
            elif flaw := self._flaw(arrival):
                self._reject(flaw)
            else:
                self._lateness = self._lateness_of(arrival)
                self._last, self.last_rejection = arrival, None
                self.accepted += 1
                fresh.append(arrival)
        return fresh

    def _reject(self, reason: str, kind: str | None = None) -> None:
        self.rejected[kind or reason] += 1
        self.last_rejection = reason

    def _flaw(self, reading: Reading) -> str | None:
        if not any(reading.state.quaternion.tolist()):
            return ZERO_STATE
        if defect := reading.state.defect():
            return f"a state whose {defect}"
        if self._last is None:
            return None
        behind = (self._last.tick - reading.tick) % TICK_MODULUS
        if behind <= _LONGEST_REORDERING:
            return OUT_OF_ORDER if behind else FROZEN_TICK
        return LATE if self._lateness_of(reading) > _MOST_LATENESS else None

    def _lateness_of(self, reading: Reading) -> float:
        """This finds a delay that has grown. One that was always there cannot be told."""
        if self._last is None:
            return 0.0
        ours = (reading.state.time - self._last.state.time) * (1.0 - _CLOCK_DRIFT)
        robots = (reading.tick - self._last.tick) % TICK_MODULUS / 1000.0
        return max(0.0, self._lateness + ours - robots)

"""Sorting what arrives from the robot into fresh readings and rejects."""

from collections import Counter

from soft_locomotion.go1.lateness import Lateness
from soft_locomotion.go1.links import Arrival
from soft_locomotion.go1.packets import PacketError
from soft_locomotion.go1.reading import Reading

TICK_MODULUS = 2**32
_LONGEST_REORDERING = 1000  # ticks; a packet older than this comes from a restarted robot
FROZEN_TICK = "a frozen tick"
OUT_OF_ORDER = "a packet out of order"
ZERO_STATE = "a state of zeros"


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
            # Lengths are left out of the count's keys, of which there would be hundreds.
            self._reject(str(arrival), "a wrong length" if "bytes" in str(arrival) else None)
            return None
        if flaw := self._flaw(arrival):
            self._reject(flaw)
            return None
        time = arrival.state.time if steady is None else steady
        if self._last is not None:
            self.ticks = (arrival.tick - self._last[0]) % TICK_MODULUS
            self.lateness.add(time - self._last[1], self.ticks)
        self._last, self.last_rejection = (arrival.tick, time), None
        self.accepted += 1
        return arrival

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
        behind = (self._last[0] - reading.tick) % TICK_MODULUS
        if behind <= _LONGEST_REORDERING:
            return OUT_OF_ORDER if behind else FROZEN_TICK
        return None

"""Sorting what arrives from the robot into fresh readings and rejects."""

from collections import Counter

from soft_locomotion.go1.links import Link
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
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._tick: int | None = None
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
                self._tick, self.last_rejection = arrival.tick, None
                self.accepted += 1
                fresh.append(arrival)
        return fresh

    def _reject(self, reason: str, kind: str | None = None) -> None:
        self.rejected[kind or reason] += 1
        self.last_rejection = reason

    def _flaw(self, reading: Reading) -> str | None:
        if not reading.state.quaternion.any():
            return ZERO_STATE
        if defect := reading.state.defect():
            return f"a state whose {defect}"
        if self._tick is None:
            return None
        behind = (self._tick - reading.tick) % TICK_MODULUS
        if behind > _LONGEST_REORDERING:
            return None
        return OUT_OF_ORDER if behind else FROZEN_TICK

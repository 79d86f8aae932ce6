"""Keeping account of what is missing while a bag's files are read."""

from soft_locomotion.bags.storage.losses import NEVER, Loss
from soft_locomotion.bags.storage.messages import Message


class Damage:
    """Places each gap between the messages that were read on either side of it.

    Attributes:
        notes: what is wrong with the files.
        read: how many messages have been read.
        missing: how many more the files say that they held.
    """

    def __init__(self, notes: list[str]) -> None:
        self.notes = notes
        self.read = self.missing = 0
        self._spans: list[tuple[int, int]] = []
        self._last = self._spans_before_file = 0
        self._in_gap = self._in_gap_before_file = False

    def begin_file(self) -> None:
        """Mark the start of the bag's next file."""
        self._spans_before_file, self._in_gap_before_file = len(self._spans), self._in_gap

    def passed(self, batch: list[Message]) -> None:
        """Take note of the next messages."""
        if not batch:
            return
        if self._in_gap:
            self._spans.append((min(self._last, batch[0][1]), max(self._last, batch[0][1])))
        self.read += len(batch)
        self._last, self._in_gap = batch[-1][1], False

    def gap(self) -> None:
        """Mark that messages may be missing after those that have passed."""
        self._in_gap = True

    def forget_gaps_in_file(self) -> None:
        """The file has turned out to have all its messages."""
        del self._spans[self._spans_before_file + self._in_gap_before_file :]
        self._in_gap = False

    def losses(self) -> list[Loss]:
        """Return what the damage has cost so far."""
        spans = [*self._spans, *[(self._last, NEVER)] * self._in_gap]
        return [Loss("the bag was damaged", self.missing, spans)] if spans or self.missing else []

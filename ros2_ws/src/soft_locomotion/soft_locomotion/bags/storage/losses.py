"""What a bag knows that it lacks: messages that its recorder lost, or that damage has taken."""

import json
from dataclasses import dataclass, field
from typing import Any

from soft_locomotion.files.settings import check_format_version

FORMAT_VERSION = 1
LOSSES_TOPIC = "recorder/losses"
NEVER = 2**63 - 1  # ns; the end of a span in which the recording broke off


@dataclass(frozen=True)
class Loss:
    """Messages that are missing for one cause."""

    cause: str
    messages: int  # at least; zero where they cannot be counted
    # The ns of the last arrival before each gap, and of the first after it. A loss on a single
    # topic of another program has none, because it leaves the robot's own record whole.
    spans: list[tuple[int, int]]

    def sentence(self) -> str:
        """Return it for a log or a note."""
        count = f"{self.messages} message{'s are' if self.messages > 1 else ' is'}"
        return f"{count} lost: {self.cause}" if self.messages else self.cause

    def text(self) -> str:
        """Return the JSON for `recorder/losses`."""
        return json.dumps({"format_version": FORMAT_VERSION, **vars(self)})

    @classmethod
    def parse(cls, text: str, source: str) -> "Loss | None":
        """Return the loss in a message's text, or None if it is damaged; refuse a newer format."""
        values = versioned_json(text, FORMAT_VERSION, source)
        try:
            spans = [(_clipped(first), _clipped(last)) for first, last in values["spans"]]
            return cls(str(values["cause"]), _clipped(values["messages"]), spans)
        except (ValueError, TypeError, KeyError, OverflowError):
            return None


@dataclass
class Damage:
    """What is found missing while a bag's files are read."""

    notes: list[str]  # what is wrong with the files
    read: int = 0  # messages
    missing: int = 0  # how many more the files say that they held
    last_time: int = 0  # ns at which the last message that was read arrived
    spans: list[tuple[int, int]] = field(default_factory=list)  # as in `Loss`

    def begin_gap(self) -> None:
        """Mark that messages may be missing after those that have been read."""
        if not self.spans or self.spans[-1][1] != NEVER:
            self.spans.append((self.last_time, NEVER))

    def count(self, messages: int, first_time: int, last_time: int) -> None:
        """Take note of the next messages, which end any gap."""
        if self.spans and self.spans[-1][1] == NEVER:
            self.spans[-1] = (min(self.last_time, first_time), max(self.last_time, first_time))
        self.read, self.last_time = self.read + messages, last_time


def versioned_json(text: str, newest: int, source: str) -> dict[str, Any]:
    """Return a JSON object without its `format_version`; {} if damaged. Refuse a newer one."""
    try:
        values = dict(json.loads(text))
        version = values.pop("format_version")
    except (ValueError, TypeError, KeyError, RecursionError):
        return {}
    check_format_version(version, newest, source)
    return values


def _clipped(number: int) -> int:
    return min(max(int(number), 0), NEVER)

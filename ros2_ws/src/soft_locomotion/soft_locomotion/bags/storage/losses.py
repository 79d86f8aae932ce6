"""What a bag knows that it lacks: messages that its recorder lost, or that damage has taken."""

import json
from dataclasses import dataclass

from soft_locomotion.files.settings import check_format_version

FORMAT_VERSION = 1
LOSSES_TOPIC = "recorder/losses"
NEVER = 2**63 - 1  # ns; the end of a span in which the recording broke off


@dataclass(frozen=True)
class Loss:
    """Messages that are missing for one cause."""

    cause: str
    messages: int  # at least; zero where they cannot be counted
    # The ns of the last arrival before each gap, and of the first after it. There are none for a
    # loss on a single topic of another program's, which leaves the robot's own record whole.
    spans: list[tuple[int, int]]

    def sentence(self) -> str:
        """Return it for a log or a note."""
        if not self.messages:
            return self.cause
        return (
            f"{self.messages} message{'s are' if self.messages > 1 else ' is'} lost: {self.cause}"
        )

    def text(self) -> str:
        """Return the JSON for `recorder/losses`."""
        return json.dumps({"format_version": FORMAT_VERSION, **vars(self)})

    @classmethod
    def parse(cls, text: str, source: str) -> "Loss | None":
        """Return the loss in a message's text, or None if it is damaged; refuse a newer format."""
        try:
            values = json.loads(text)
            version = values["format_version"]
        except (ValueError, TypeError, KeyError, RecursionError):
            return None
        check_format_version(version, FORMAT_VERSION, source)
        try:
            spans = [(_natural(first), _natural(last)) for first, last in values["spans"]]
            return cls(str(values["cause"]), _natural(values["messages"]), spans)
        except (ValueError, TypeError, KeyError, OverflowError):
            return None


def _natural(number: int) -> int:
    return min(max(int(number), 0), NEVER)

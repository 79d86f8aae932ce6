"""Noticing that two programs send different velocities at the same time.

Several publishers may take turns, as Nav2's do, and a ROS message does not name its own. But each
publisher numbers its messages. Where the middleware hides those numbers, a sender is known by what
it asks for.
"""

import math
from dataclasses import dataclass

from soft_locomotion.control.velocity_source import Velocity

_MEMORY = 1.5  # s; `ros2 topic pub` repeats itself each second
_MOST_LOST = 10  # messages in a row
_SAME_VELOCITY = 0.05  # m/s and rad/s
# One sender's command may waver. So two have to be this far apart, and take this many turns.
_WITHOUT_NUMBERS = (0.25, 3)


@dataclass
class _Sender:
    topic: str
    number: int | None
    velocity: Velocity
    heard: float


class Senders:
    """Follows who has been sending, by the wall clock."""

    def __init__(self) -> None:
        self._recent: list[_Sender] = []  # the one heard last is last
        self._turns: list[float] = []  # when a sender came back after another, newest first
        self._last_conflict = -math.inf

    def disagree(self, topic: str, number: int | None, velocity: Velocity, now: float) -> bool:
        """Take a message, and return whether senders of different velocities are interleaving."""
        self._recent = [sender for sender in self._recent if now - sender.heard <= _MEMORY]
        message = _Sender(topic, number, velocity, now)
        gaps = [_gap(sender, message) for sender in self._recent]
        if min(gaps, default=math.inf) < math.inf:
            place = gaps.index(min(gaps))
            del self._recent[place]
            since = self._recent[place:]
            apart, needed = (_SAME_VELOCITY, 1) if number is not None else _WITHOUT_NUMBERS
            if any(math.dist(other.velocity, velocity) > apart for other in since):
                self._turns = [now, *(at for at in self._turns[:needed] if now - at <= _MEMORY)]
                if len(self._turns) >= needed:
                    self._last_conflict = now
        self._recent.append(message)
        return now - self._last_conflict <= _MEMORY


def _gap(sender: _Sender, message: _Sender) -> float:
    """Return how badly a message follows on from a sender's last; infinite if it cannot."""
    if sender.topic != message.topic:
        return math.inf
    if sender.number is None or message.number is None:
        distance = math.dist(sender.velocity, message.velocity)
        return distance if distance <= _SAME_VELOCITY else math.inf
    step = message.number - sender.number
    return step if 0 < step <= _MOST_LOST else math.inf

"""Messages between the hardware node and its driver process. Sending never waits."""

import contextlib
import pickle
import socket
from dataclasses import dataclass, field

from soft_locomotion.control.contract import Contract
from soft_locomotion.go1.address import Address
from soft_locomotion.go1.reading import Reading
from soft_locomotion.safety.modes import Reply, Request, Status

_LARGEST_MESSAGE = 1 << 16


@dataclass(frozen=True)
class Setup:
    """The node's first message."""

    address: Address
    contract: Contract
    gain_scale: float
    max_delay: float  # s from a sample to its torque, up to which the policy has been checked


@dataclass(frozen=True)
class Ask:
    """An operator's request, which the driver answers with an `Answer` of the same number."""

    number: int
    request: Request
    source: str


@dataclass(frozen=True)
class Answer:
    """See `Ask`."""

    number: int
    reply: Reply


@dataclass(frozen=True)
class Obstacle:
    """See `Supervisor.set_obstacle`."""

    source: str
    cause: str | None


@dataclass(frozen=True)
class Update:
    """What the driver tells the node, once a policy period or so."""

    status: Status
    reading: Reading | None
    remote_reply: Reply | None = None
    figures: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    """Why the driver is ending."""

    message: str


class Channel:
    """One end of a private socket pair, so only our own processes' pickles ever arrive."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end

    @classmethod
    def pair(cls) -> tuple["Channel", socket.socket]:
        """Return our end, and the socket to hand to the child."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        return cls(ours), theirs

    def send(self, message: object) -> None:
        """Send, unless the other side has stopped reading or is gone."""
        with contextlib.suppress(OSError):
            self.socket.send(pickle.dumps(message), socket.MSG_DONTWAIT)

    def receive(self) -> object | None:
        """Return the next message, or None if none is waiting.

        Raises:
            EOFError: the other side has gone.
        """
        try:
            content = self.socket.recv(_LARGEST_MESSAGE, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return None
        except ConnectionResetError:
            # The other side left messages unread. Its own last ones still follow.
            return self.receive()
        if not content:
            raise EOFError
        message: object = pickle.loads(content)
        return message

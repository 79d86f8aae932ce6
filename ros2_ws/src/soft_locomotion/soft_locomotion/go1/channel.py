"""The hardware node's handle on the driver's process, and their messages. Sending never waits."""

import contextlib
import itertools
import math
import pickle
import queue
import select
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from soft_locomotion.control.contract import Contract
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.go1.address import Address
from soft_locomotion.go1.driver import CheckedGetUp
from soft_locomotion.go1.reading import Reading
from soft_locomotion.safety.modes import Reply, Request, Status, Target

_LARGEST_MESSAGE = 1 << 16  # bytes
_REPLY_TIMEOUT = 0.2  # s
_EXIT_TIMEOUT = 5.0  # s
_ALL_CLEAR_PERIOD = 2.0  # s


@dataclass(frozen=True)
class Setup:
    """The node's first message."""

    address: Address
    contract: Contract
    gain_scale: float
    max_delay: float  # s from a sample to its torque, up to which the policy has been checked
    get_up: CheckedGetUp | None = None
    spools: Path | None = None  # the folder in which the recorder looks for the full-rate log


@dataclass(frozen=True)
class Ask:
    """An operator's request, which the driver answers with an `Answer` of the same number."""

    number: int
    request: Request
    source: str


@dataclass(frozen=True)
class Answer:
    """The driver's reply to an `Ask`."""

    number: int
    reply: Reply


@dataclass(frozen=True)
class Fault:
    """See `Supervisor.set_fault`."""

    source: str
    cause: str | None


@dataclass(frozen=True)
class Update:
    """What the driver tells the node, once a policy period or so."""

    status: Status
    reading: Reading | None
    remote_reply: Reply | None = None
    figures: dict[str, object] = field(default_factory=dict)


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


class DriverProcess:
    """A `Supervisor` whose mode machine runs in the driver. One thread keeps calling `updates`."""

    def __init__(self, setup: Setup) -> None:
        self._channel, theirs = Channel.pair()
        self._channel.send(setup)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "soft_locomotion.go1.loop", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # Unitree's library prints
                start_new_session=True,  # so that Ctrl-Z leaves it running, to damp
            )
        self._cleared: dict[str, float] = {}
        self._numbers = itertools.count()
        self._answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()

    def request(self, request: Request, source: str) -> Reply:
        """See `Supervisor.request`."""
        number = next(self._numbers)
        self._channel.send(Ask(number, request, source))
        try:
            while (answer := self._answers.get(timeout=_REPLY_TIMEOUT)).number != number:
                pass
        except queue.Empty:
            # The request may yet arrive, and a caller who is told no must not get motion.
            self._channel.send(Ask(-1, "estop", "the node, after an unanswered request"))
            return Reply(False, "the driver did not answer")
        return answer.reply

    def offer(self, target: Target) -> None:
        """See `Supervisor.offer`."""
        self._channel.send(target)

    def set_fault(self, source: str, cause: str | None) -> None:
        """See `Supervisor.set_fault`."""
        # A fault is sent every time, as a message may be dropped. Its absence need not be:
        # that is repeated only now and then, to save the driver a wake-up before every target.
        now = time.monotonic()
        if cause is not None or now - self._cleared.get(source, -math.inf) >= _ALL_CLEAR_PERIOD:
            self._cleared[source] = now if cause is None else -math.inf
            self._channel.send(Fault(source, cause))

    def updates(self, timeout: float) -> list[Update]:
        """Return what the driver has told, oldest first, waiting at most `timeout` s for it.

        Raises:
            SoftLocomotionError: the driver has ended.
        """
        select.select([self._channel.socket], [], [], timeout)
        updates = []
        try:
            while (message := self._channel.receive()) is not None:
                if isinstance(message, SoftLocomotionError):  # why the driver is ending
                    raise message
                if isinstance(message, Answer):
                    self._answers.put(message)
                elif isinstance(message, Update):
                    updates.append(message)
        except EOFError:
            killed = self._process.wait() == -signal.SIGKILL
            how = "stalled or was killed, and the watchdog took over" if killed else "has ended"
            raise SoftLocomotionError(
                f"the 500 Hz driver {how}; the robot was sent damping"
            ) from None
        return updates

    def close(self) -> None:
        """End the driver, whose last packets are damping."""
        self._channel.socket.close()
        try:
            self._process.wait(_EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

"""The hardware node's handle on the driver's process."""

import itertools
import math
import queue
import select
import signal
import subprocess
import sys
import time

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.go1.channel import Answer, Ask, Channel, Failure, Obstacle, Setup, Update
from soft_locomotion.safety.modes import Reply, Request, Target

_REPLY_TIMEOUT = 0.2  # s
_EXIT_TIMEOUT = 5.0  # s
_ALL_CLEAR_PERIOD = 2.0  # s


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

    def set_obstacle(self, source: str, cause: str | None) -> None:
        """See `Supervisor.set_obstacle`."""
        # An obstacle is told every time, as a message may be dropped. Its absence need not be:
        # that is repeated only now and then, to save the driver a wake-up before every target.
        now = time.monotonic()
        if cause is not None or now - self._cleared.get(source, -math.inf) >= _ALL_CLEAR_PERIOD:
            self._cleared[source] = now if cause is None else -math.inf
            self._channel.send(Obstacle(source, cause))

    def updates(self, timeout: float) -> list[Update]:
        """Return what the driver has told, oldest first, waiting at most `timeout` s for it.

        Raises:
            SoftLocomotionError: the driver has ended.
        """
        select.select([self._channel.socket], [], [], timeout)
        updates = []
        try:
            while (message := self._channel.receive()) is not None:
                if isinstance(message, Failure):
                    raise SoftLocomotionError(message.message)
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

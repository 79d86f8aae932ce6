"""A node's log, which never keeps its caller waiting.

rclpy's logger takes 80 ms for its first line, and holds the interpreter's lock while it writes to
a terminal or a disk. Either would stop a robot, even from another thread. This log writes the same
lines to standard error and `/rosout`, from a thread that lets go of that lock.
"""

import contextlib
import os
import queue
import re
import threading
import time
from typing import Any

from rcl_interfaces import msg
from rclpy.qos import DurabilityPolicy, QoSProfile

from soft_locomotion.nodes.messages import to_stamp

_LEVELS = {"INFO": 20, "WARN": 30, "ERROR": 40}
_ROSOUT = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_MOST_WAITING = 1000  # lines; later ones are dropped
_REPEAT = 5.0  # s
_LAST_LINES = 1.0  # s


class Log:
    """Close it before its node is destroyed."""

    def __init__(self, node: Any) -> None:
        self._name = node.get_logger().name
        self._rosout = node.create_publisher(msg.Log, "/rosout", _ROSOUT)
        self._lines: queue.Queue[tuple[str, float, str] | None] = queue.Queue(_MOST_WAITING)
        self._repeated: dict[str, float] = {}
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def info(self, text: str) -> None:
        """Log an event."""
        self._put(("INFO", time.time(), text))

    def warning(self, text: str) -> None:
        """Log something that the operator should put right."""
        self._put(("WARN", time.time(), text))

    def error(self, text: str) -> None:
        """Log a stop."""
        self._put(("ERROR", time.time(), text))

    def throttled_warning(self, text: str) -> None:
        """Warn of a fault that may come with every message, at most every few seconds."""
        kind, now = re.sub(r"[-\d.]", "", text), time.monotonic()
        if now >= self._repeated.get(kind, now):
            self._repeated[kind] = now + _REPEAT
            self.warning(text)

    def close(self) -> None:
        """Write what is waiting, unless the output is stuck."""
        self._put(None)
        self._writer.join(_LAST_LINES)

    def _put(self, line: tuple[str, float, str] | None) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(line)

    def _write(self) -> None:
        for level, seconds, text in iter(self._lines.get, None):
            stamp = to_stamp(seconds)
            self._rosout.publish(
                msg.Log(stamp=stamp, level=_LEVELS[level], name=self._name, msg=text)
            )
            line = f"[{level}] [{seconds:.9f}] [{self._name}]: {text}\n"
            with contextlib.suppress(OSError):
                os.write(2, line.encode(errors="replace"))

"""Answering service calls without waiting for the caller.

A new client can be heard before it can be answered. The middleware then waits up to 0.1 s inside
`send_response`, with the interpreter's lock held, and the robot's targets go stale meanwhile.
"""

import functools
import time
from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy

_PATIENCE = 30.0  # s; longer than the middleware remembers a client that has died
_RETRY = 0.02  # s


class Replies:
    """Holds back a node's replies until discovery has found where each can be sent."""

    def __init__(self, node: Any) -> None:
        """Take over all the services that the node has now, those of its parameters too."""
        self._node = node
        self._waiting: list[tuple[str, Callable[[], None], float]] = []
        self._tried = 0.0
        for service in node.services:
            name = node.resolve_service_name(service.srv_name)
            service.send_response = functools.partial(self._hold, name, service.send_response)

    def send_due(self) -> None:
        """Send what can now be sent. Call it often, on the executor's thread."""
        if not self._waiting or (now := time.monotonic()) < self._tried + _RETRY:
            return
        self._tried, waiting, self._waiting = now, self._waiting, []
        reachable = functools.cache(self._reaches_every_client)
        for name, send, since in waiting:
            if reachable(name):
                send()
            elif now - since < _PATIENCE:
                self._waiting.append((name, send, since))

    def _hold(self, name: str, send: Callable[[Any, Any], None], *reply: Any) -> None:
        self._waiting.append((name, functools.partial(send, *reply), time.monotonic()))
        self._tried = 0.0
        self.send_due()

    def _reaches_every_client(self, name: str) -> bool:
        """Rclpy does not say who has called, so all that could have must have a matching reader."""
        callers = self._node.get_publishers_info_by_topic(f"rq{name}Request", no_mangle=True)
        readers = self._node.get_subscriptions_info_by_topic(f"rr{name}Reply", no_mangle=True)
        latched = DurabilityPolicy.TRANSIENT_LOCAL  # such a reader never matches a service
        return sum(reader.qos_profile.durability != latched for reader in readers) >= len(callers)

"""An executor for the two nodes between the robot's state and its command.

Humble's executor builds a new wait set for every message, which takes more time than the policy.
Linux holds up real-time work that takes too much of a core, and then the robot stops.
"""

from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation


class LeanExecutor:
    """Serves one node's subscriptions and services. It has no timers, clients or QoS events."""

    def __init__(self) -> None:
        self._node: Any = None
        self._wait_set: Any = None
        self._sizes = (0, 0)

    def add_node(self, node: Any) -> None:
        """As rclpy's."""
        self._node = node

    def spin_once(self, timeout_sec: float) -> None:
        """Take one message or call from each source that has any, waiting that long for one."""
        subscriptions, services = list(self._node.subscriptions), list(self._node.services)
        if (sizes := (len(subscriptions), len(services))) != self._sizes:
            self.shutdown()
            context, self._sizes = self._node.context.handle, sizes
            self._wait_set = rclpy_implementation.WaitSet(sizes[0], 0, 0, 0, sizes[1], 0, context)
        wait_set = self._wait_set
        wait_set.clear_entities()
        for subscription in subscriptions:
            wait_set.add_subscription(subscription.handle)
        for service in services:
            wait_set.add_service(service.handle)
        wait_set.wait(round(1e9 * timeout_sec))
        heard, called = map(wait_set.get_ready_entities, ("subscription", "service"))
        for subscription in subscriptions:
            if subscription.handle.pointer in heard and (
                taken := subscription.handle.take_message(subscription.msg_type, subscription.raw)
            ):
                subscription.callback(taken[0])
        for service in services if called else ():
            if service.handle.pointer in called:
                call, header = service.handle.service_take_request(service.srv_type.Request)
                if header is not None:
                    response = service.callback(call, service.srv_type.Response())
                    service.send_response(response, header)

    def shutdown(self) -> None:
        """As rclpy's."""
        if self._wait_set is not None:
            self._wait_set.destroy_when_not_in_use()

"""A subscription that is read when its owner wants, and that no executor wakes up for."""

from collections.abc import Iterator
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.type_support import check_for_type_support

from soft_locomotion.nodes.runtime import EVERY_INPUT


class Inbox:
    """Gives each message with its publisher's number, which rclpy's events executor cannot.

    Attributes:
        kind: the messages' class.
        topic: the full name.
    """

    def __init__(self, node: Any, kind: Any, topic: str) -> None:
        check_for_type_support(kind)
        self.kind, self.topic = kind, node.resolve_topic_name(topic)
        with node.handle:
            self._subscription = rclpy_implementation.Subscription(
                node.handle, kind, topic, EVERY_INPUT.get_c_qos_profile()
            )

    def take(self, raw: bool = False) -> Iterator[tuple[Any, int | None]]:
        """Yield what has come, oldest first; with `raw`, as bytes.

        Humble and Cyclone DDS give no numbers.
        """
        for _ in range(EVERY_INPUT.depth):
            if not (taken := self._subscription.take_message(self.kind, raw)):
                return
            yield taken[0], taken[1].get("publication_sequence_number")

    def close(self) -> None:
        """Unsubscribe."""
        self._subscription.destroy_when_not_in_use()

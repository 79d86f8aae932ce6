"""A node that leaves a copy of what it publishes in a spool, where its graph has a recorder.

Through the middleware, a message is lost if it is sent before the recorder has been discovered, or
while the recorder is stopped. Sending it again would take a publisher's time and its lock.
"""

import time
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from rclpy.serialization import serialize_message

from soft_locomotion.bags.storage.spool import SpoolWriter
from soft_locomotion.graph.recording import Recording
from soft_locomotion.util.interrupts import StopFlag

_RECORDER_START = 15.0  # s by which a recorder may start later than this node
_POLL = 0.02  # s


def parse_label(label: bytes) -> tuple[str, str, bool]:
    """Return the topic, the type and whether it is latched, from a spooled message's first line."""
    name, kind, latched = label.decode().split()
    return name, kind, latched == "1"


class _RecordedPublisher:
    """Stands for an rclpy publisher. The recorder counts as one of its subscribers."""

    def __init__(self, publisher: Any, spool: SpoolWriter) -> None:
        self._publisher, self._spool = publisher, spool
        package = publisher.msg_type.__module__.partition(".")[0]
        kind = f"{package}/msg/{publisher.msg_type.__name__}"
        latched = publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        self._label = f"{publisher.topic_name} {kind} {latched:d}\n".encode()

    def publish(self, message: Any) -> None:
        data = message if isinstance(message, bytes) else serialize_message(message)
        self._spool.write(self._label + data)  # first, so that the recorder knows a second copy
        self._publisher.publish(data)

    def get_subscription_count(self) -> int:
        return int(self._publisher.get_subscription_count()) + 1

    def __getattr__(self, name: str) -> Any:
        return getattr(self._publisher, name)


class RecordedNode(Node):  # type: ignore[misc]
    """An rclpy node whose publishers on the recorded topics also write to its spool."""

    def __init__(self, name: str, **options: Any) -> None:
        self._recording = Recording.of_this_graph()
        self._spool: SpoolWriter | None = None
        self._recorder_due = time.monotonic() + _RECORDER_START
        super().__init__(name, **options)

    def create_publisher(self, msg_type: Any, topic: str, *arguments: Any, **options: Any) -> Any:
        """As rclpy's."""
        spool = self._spool_for(topic)
        publisher = super().create_publisher(msg_type, topic, *arguments, **options)
        return _RecordedPublisher(publisher, spool) if spool else publisher

    def hand_over(self, stop: StopFlag) -> None:
        """End the spool. A short run waits for its recorder to start, since its end ends all."""
        if not self._spool:
            return
        self._spool.close()
        while not (
            self._spool.has_reader() or stop.is_set() or time.monotonic() > self._recorder_due
        ):
            time.sleep(_POLL)

    def _spool_for(self, topic: str) -> SpoolWriter | None:
        recording, resolve = self._recording, self.resolve_topic_name
        if not recording or resolve(topic) not in map(resolve, recording.topics):
            return None
        try:
            self._spool = self._spool or SpoolWriter(recording.spools / self.get_name())
        except OSError as error:
            self._recording = None
            self.get_logger().warning(
                f"no spool in {recording.spools.parent}: {error.strerror}. The recorder gets this "
                "node's messages through ROS instead, and will miss the first ones"
            )
        return self._spool

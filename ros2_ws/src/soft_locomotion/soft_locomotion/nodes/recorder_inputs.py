"""Where the recorder's messages come from: our nodes' spools, and ROS for everyone else's."""

import contextlib
import functools
import importlib
import operator
import os
import socket
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy

from soft_locomotion.bags.storage import messages
from soft_locomotion.bags.storage.losses import Loss
from soft_locomotion.bags.storage.spool import SpoolReader
from soft_locomotion.bags.storage.writer import qos_text
from soft_locomotion.go1 import packet_log
from soft_locomotion.go1.log_messages import log_messages
from soft_locomotion.graph.parameters import RecorderParameters
from soft_locomotion.graph.recording import LATCHED_TEXTS, STREAMS, Recording
from soft_locomotion.nodes.recorded_node import parse_label
from soft_locomotion.nodes.runtime import Runtime

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

# A best-effort reader hears every writer, and no writer ever waits or resends for it. Its queue
# keeps all, because the middleware counts the messages that it refuses, but not those it replaces.
_STREAM = QoSProfile(history=HistoryPolicy.KEEP_ALL, reliability=ReliabilityPolicy.BEST_EFFORT)
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_STALL = 200_000_000  # ns between two rounds, beyond which arrival times tell only of the recorder
_TWISTS = (messages.TWIST, messages.TWIST_STAMPED)
_COPIES_AWAITED = 4096
_SOCKET_BUFFER = 4 << 20  # bytes; the kernel gives at most net.core.rmem_max
_UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"  # as the middleware calls one that it is still discovering


@dataclass
class _Source:
    """One topic."""

    topic: messages.Topic
    subscription: Any = None
    spooled: dict[int, int] = field(default_factory=dict)  # the copies still to come, by content
    has_other_publishers: bool = False  # whether a message has come that no spool had
    lost: int = 0  # the middleware's total at the last `count_new_losses`

    def note_spooled(self, data: bytes) -> None:
        key = _fingerprint(data)
        self.spooled[key] = self.spooled.pop(key, 0) + 1
        if len(self.spooled) > _COPIES_AWAITED:
            del self.spooled[next(iter(self.spooled))]

    def is_second_copy(self, data: bytes) -> bool:
        if self.spooled.get(key := _fingerprint(data)):
            self.spooled[key] -= 1
            return True
        self.has_other_publishers = True
        return False

    def count_new_losses(self) -> int:
        """Ask the middleware. An executor would miss what is lost before it first runs."""
        before = self.lost
        for handler in self.subscription.event_handlers if self.subscription else ():
            handler._ready_to_take_data = True  # rclpy has no public way to ask
            if status := handler.take_data():
                self.lost = status.total_count
        return self.lost - before


def _fingerprint(data: bytes) -> int:
    return hash(data[4:].rstrip(b"\0"))  # the middleware may pad a message


class Inputs:
    """Gathers the recorded topics, each message once."""

    def __init__(self, runtime: Runtime, parameters: RecorderParameters) -> None:
        node, self._log = runtime.node, runtime.log
        self._node, self._recording = node, Recording.of_this_graph()
        # The subscriptions have a hidden node of their own, which no executor wakes up for.
        self._hidden = Node("_recorder_inputs", start_parameter_services=False, enable_rosout=False)
        _enlarge_socket_buffers()
        self._sources: dict[tuple[str, str], _Source] = {}
        self._labels: dict[bytes, _Source] = {}
        self._spools: dict[str, SpoolReader] = {}
        self._last_round = time.time_ns()
        self._stall = range(0)  # ns; the latest time in which the recorder did not run
        resolve = node.resolve_topic_name
        self._velocity = (resolve("cmd_vel"), _TWISTS[parameters.cmd_vel_stamped])
        self._subscribe(*self._velocity, latched=False)
        self._subscribe(resolve("joy"), "sensor_msgs/msg/Joy", latched=False)
        self._subscribe(resolve("/diagnostics"), messages.DIAGNOSTICS, latched=False)
        self._ours = {resolve(name): (kind, False) for name, kind in STREAMS.items()}
        self._ours |= {resolve(name): (messages.STRING, True) for name in LATCHED_TEXTS}
        self._awaited = set(map(resolve, parameters.extra_topics()))
        self._awaited -= {*self._ours, *(name for name, _ in self._sources)}
        if not self._recording:  # started by hand, so nobody spools
            for name in list(self._ours):
                self._subscribe(name, *self._ours.pop(name))

    def latched_topic(self, name: str, kind: str) -> messages.Topic:
        """Return the bag's topic of that name in the recorder's namespace."""
        return self._source(self._node.resolve_topic_name(name), kind, latched=True).topic

    def take(self) -> tuple[list[messages.Message], list[Loss]]:
        """Return all that has come since the last call, in order, and what is known to be lost."""
        heard = [
            (source, taken)
            for source in self._sources.values()
            if source.subscription
            for taken in _queued(source.subscription)
        ]
        # A node spools before it publishes, so now the first copy of all that was heard is read.
        batch, losses = self._read_spools()
        since, self._last_round = self._last_round, time.time_ns()
        if self._last_round - since > _STALL:
            began = self._stall.start if since - _STALL in self._stall else since - _STALL
            self._stall = range(began, self._last_round)
        for source, (data, info) in heard:
            if source.is_second_copy(data):
                continue
            # Not every middleware notes these times.
            received = info["received_timestamp"] or self._last_round
            sent = info["source_timestamp"] or received
            arrived = min(sent, received) if sent in self._stall else received
            batch.append((source.topic, arrived, sent, data))
        for source in self._sources.values():
            if (lost := source.count_new_losses()) and source.has_other_publishers:
                losses.append(Loss(f"ROS did not deliver them on {source.topic.name}", lost, []))
        return sorted(batch, key=operator.itemgetter(1)), losses

    def running_nodes(self) -> list[str]:
        """Return the graph's other nodes that may still publish."""
        others = (spool for name, spool in self._spools.items() if name != self._node.get_name())
        return [spool.name for spool in others if not spool.is_closed()]

    def lacks_full_rate_log(self) -> bool:
        """Return whether a launched graph has had samples, but no driver's spool."""
        has_samples = (
            self._node.resolve_topic_name("joint_states"),
            messages.JOINT_STATE,
        ) in self._sources
        return bool(self._recording) and has_samples and packet_log.SPOOL_NAME not in self._spools

    def unheard_topics(self) -> list[str]:
        """Return the topics that the user has named and that nobody has published."""
        return sorted(self._awaited - {name for name, _ in self._sources})

    def look_for_publishers(self) -> None:
        """Subscribe where a publisher without a spool has appeared."""
        self._follow_velocity_type()
        publishers = {
            name: self._node.get_publishers_info_by_topic(name)
            for name in (*self._ours, *self._awaited)
        }
        self._open_spools()  # a node has its spool before it has a publisher
        spooling = {(self._node.get_namespace(), name) for name in self._spools}
        for name, infos in publishers.items():
            if name in self._awaited and infos:
                self._subscribe_as_published(name, infos)
            elif any(
                info.node_name != _UNKNOWN_NODE
                and (info.node_namespace, info.node_name) not in spooling
                for info in infos
            ):
                self._subscribe(name, *self._ours.pop(name))

    def close(self) -> None:
        """Stop listening."""
        for source in self._sources.values():
            if source.subscription:
                self._unsubscribe(source)
        self._hidden.destroy_node()
        if self._recording:
            self._open_spools()
            with contextlib.suppress(OSError):
                self._recording.spools.rmdir()

    def _follow_velocity_type(self) -> None:
        """A process can subscribe to a topic with only one type at a time."""
        name, kind = self._velocity
        offered = {info.topic_type for info in self._node.get_publishers_info_by_topic(name)}
        if kind not in offered and (other := offered.intersection(_TWISTS)):
            self._unsubscribe(self._sources[self._velocity])
            self._velocity = (name, other.pop())
            self._subscribe(*self._velocity, latched=False)

    def _open_spools(self) -> None:
        for path in self._recording.spools.glob("[!.]*") if self._recording else ():
            self._spools[path.name] = SpoolReader(path)

    def _read_spools(self) -> tuple[list[messages.Message], list[Loss]]:
        self._open_spools()
        batch: list[messages.Message] = []
        losses = []
        for spool in self._spools.values():
            found, lost = spool.read()
            losses += lost
            if spool.name == packet_log.SPOOL_NAME:
                batch += log_messages(found, self._node.get_namespace())
                continue
            for written, content in found:
                label, _, data = content.partition(b"\n")
                if not (source := self._labels.get(label)):
                    source = self._labels[label] = self._source(*parse_label(label))
                source.note_spooled(data)
                batch.append((source.topic, written, written, data))
        return batch, losses

    def _subscribe_as_published(self, name: str, publishers: list[Any]) -> None:
        """Only a publisher can tell the type of a topic that the user has named."""
        self._awaited.remove(name)
        latched = all(
            info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
            and info.qos_profile.reliability == ReliabilityPolicy.RELIABLE
            for info in publishers
        )
        kind = publishers[0].topic_type
        try:
            self._subscribe(name, kind, latched)
        except (ImportError, AttributeError):
            self._log.warning(f"cannot record {name}: its type {kind} is not installed")

    def _subscribe(self, name: str, kind: str, latched: bool) -> None:
        module, _, class_name = kind.replace("/", ".").rpartition(".")
        message_class = getattr(importlib.import_module(module), class_name)
        source = self._source(name, kind, latched)
        events = SubscriptionEventCallbacks(
            # A latched topic's older messages are not lost, but replaced.
            message_lost=None if latched else lambda _: None,
            use_default_callbacks=False,
        )
        subscribe = functools.partial(self._hidden.create_subscription, message_class, name)
        qos = _LATCHED if latched else _STREAM
        source.subscription = subscribe(lambda _: None, qos, event_callbacks=events, raw=True)

    def _unsubscribe(self, source: _Source) -> None:
        self._hidden.destroy_subscription(source.subscription)
        source.subscription, source.lost = None, 0

    def _source(self, name: str, kind: str, latched: bool) -> _Source:
        if (name, kind) not in self._sources:
            topic = messages.standard_topic(name, kind, qos_text(latched))
            self._sources[name, kind] = _Source(topic)
        return self._sources[name, kind]


def _queued(subscription: Any) -> list[tuple[bytes, dict[str, int]]]:
    with (handle := subscription.handle):
        return list(iter(lambda: handle.take_message(subscription.msg_type, True), None))


def _enlarge_socket_buffers() -> None:
    """Messages wait in these buffers while the recorder is stopped.

    Fast DDS has a setting for their size, but ignores it when ROS keeps discovery to localhost.
    """
    for path in filter(Path.is_socket, Path("/proc/self/fd").glob("*")):
        # Another thread may close a socket meanwhile.
        with contextlib.suppress(OSError), socket.socket(fileno=os.dup(int(path.name))) as copy:
            if copy.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) < _SOCKET_BUFFER:
                copy.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BUFFER)

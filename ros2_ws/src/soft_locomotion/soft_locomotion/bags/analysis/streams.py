"""One pass through a bag, which turns every topic of a type that we know into arrays."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from rosbags.serde import SerdeError

from soft_locomotion.bags.analysis import other_stacks
from soft_locomotion.bags.analysis.other_stacks import is_unitree_state, joint_order
from soft_locomotion.bags.storage import cdr, full_rate, messages
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.bags.storage.setup import POLICY_TOPIC
from soft_locomotion.control import step_record
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import check_format_version
from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.util.arrays import Array

MESSAGE_LIMIT = 30_000_000  # of the types below; our recorder writes 3 million an hour
_BATCH = 1024
_KEPT_AS_BYTES = (messages.STRING, messages.DIAGNOSTICS, messages.BYTES)
_MOST_NAMES = 24


@dataclass(frozen=True)
class Stream:
    """One topic's messages, in the order in which they were received. Times are (n,)."""

    name: str
    type: str
    received: Array  # ns on the bag's clock
    sent: Array  # ns on the publisher's clock; the same where the bag does not say
    stamp: Array  # s, from the header; zero where there is none
    values: Array  # (n, k) numbers, NaN where a field is empty; or (n,) serialised messages
    unreadable: int  # how many more there were
    is_vendor: bool = False  # whether it is one part of Unitree's own state

    def deserialised(self) -> dict[int, Any]:
        """Return, by row, each serialised message that is whole."""
        whole, types = {}, messages.standard_types()
        for row, data in enumerate(self.values):
            with contextlib.suppress(SerdeError, AssertionError, ValueError, IndexError):
                whole[row] = types.deserialize_cdr(data, self.type)
        return whole


@dataclass(frozen=True)
class Unread:
    """A topic that gave no stream."""

    name: str
    type: str
    fault: str = ""  # what is wrong with it, if its type is one that we read


def _vector(name: str, axes: str = "xyz") -> list[str]:
    return [f"{name}.{axis}" for axis in axes]


def _joints(block: cdr.Block) -> Array | None:
    """Position, velocity and effort in our order."""
    names = block.layout.texts["name"]
    if (order := joint_order(tuple(names))) is None:
        return None
    empty = np.full((len(block.rows), 12), np.nan)
    fields = map(block.numbers, ("position", "velocity", "effort"))
    return np.hstack([part[:, order] if part.shape[1] == len(names) else empty for part in fields])


def _imu(block: cdr.Block) -> Array:
    parts = []
    for name in ("orientation", "angular_velocity", "linear_acceleration"):
        absent = block.numbers(f"{name}_covariance")[:, :1] == -1.0  # as REP-145 has it
        values = block.numbers(*_vector(name, "wxyz" if name == "orientation" else "xyz"))
        parts.append(np.where(absent, np.nan, values))
    return np.hstack(parts)


def _foot_forces(block: cdr.Block) -> Array | None:
    names, forces = block.layout.texts["joint_names"], block.numbers(*_vector("wrench.force"))
    feet = [f"{leg}_foot" for leg in LEG_NAMES]
    if forces.shape[1] != 3 * len(names) or not set(feet) <= set(names):
        return None
    return forces[:, [axis * len(names) + names.index(foot) for foot in feet for axis in range(3)]]


def _step(block: cdr.Block) -> Array | None:
    records = block.numbers("data")
    return records if records.shape[1] == step_record.WIDTH else None


def _fields(*names: str) -> Callable[[cdr.Block], Array]:
    return lambda block: block.numbers(*names)


_POSE = (*_vector("pose.position"), *_vector("pose.orientation", "wxyz"))
_NESTED_POSE = [f"pose.{name}" for name in _POSE]
_EXTRACTORS: dict[str, Callable[[cdr.Block], Array | None]] = {
    messages.JOINT_STATE: _joints,
    messages.IMU: _imu,
    messages.WRENCHES: _foot_forces,
    messages.ODOMETRY: _fields(
        *_NESTED_POSE, *_vector("twist.twist.linear"), *_vector("twist.twist.angular")
    ),
    messages.POSE: _fields(*_POSE),
    messages.POSE_WITH_COVARIANCE: _fields(*_NESTED_POSE),
    messages.TRANSFORM: _fields(
        *_vector("transform.translation"), *_vector("transform.rotation", "wxyz")
    ),
    messages.TWIST: _fields("linear.x", "linear.y", "angular.z"),
    messages.TWIST_STAMPED: _fields("twist.linear.x", "twist.linear.y", "twist.angular.z"),
    messages.BATTERY: _fields("voltage", "current", "percentage"),
    messages.CLOCK: _fields("clock.sec", "clock.nanosec"),
    messages.NUMBERS: _step,
}


class _Collector:
    """Decodes a topic in batches, so that its bytes never pile up."""

    def __init__(self, name: str, topic: messages.Topic, for_replay: bool) -> None:
        self._name, self._kind = name, topic.type
        is_vendor = is_unitree_state(topic.type)
        self._definitions = other_stacks.unitree_definitions(topic) if is_vendor else None
        self._extract = _EXTRACTORS.get(topic.type, other_stacks.unitree_columns)
        only_heads = topic.type == messages.NUMBERS and not for_replay
        self._columns = slice(step_record.HEAD_WIDTH if only_heads else None)
        self._joint_names: dict[str, None] = {}
        self.queue: list[messages.Message] = []
        # These grow in place, where joining many small arrays would take twice the memory.
        self._clocks, self._stamps, self._values = bytearray(), bytearray(), bytearray()
        self._serialised: list[bytes] = []
        self._unreadable = 0

    def decode_queue(self) -> None:
        times = [[message[clock] for message in self.queue] for clock in (1, 2)]
        clocks, data = np.array(times, np.uint64).T, [message[3] for message in self.queue]
        self.queue.clear()
        if self._kind in _KEPT_AS_BYTES:
            self._clocks += clocks.tobytes()
            self._stamps += np.zeros(len(data)).tobytes()
            self._serialised += data
            return
        self._unreadable += len(data)
        for block in cdr.decode(self._kind, data, self._definitions):
            self._unreadable -= len(block.rows)
            if self._kind == messages.NUMBERS:
                self._check_version(block)
            if (values := self._extract(block)) is not None:
                self._clocks += clocks[block.rows].tobytes()
                self._stamps += _stamps(block).tobytes()
                self._values += values[:, self._columns].tobytes()
            elif self._kind == messages.JOINT_STATE and len(self._joint_names) <= _MOST_NAMES:
                self._joint_names |= dict.fromkeys(block.layout.texts["name"])

    def absorb(self, other: "_Collector") -> None:
        """Take over the messages of a topic whose type gives the same columns."""
        other.decode_queue()
        self._clocks += other._clocks
        self._stamps += other._stamps
        self._values += other._values
        self._unreadable += other._unreadable

    def fault(self) -> str:
        """Return why it has no stream, if its type is one that we read."""
        if self._definitions:
            fault = "holds only zeros" if self._stamps else "does not have the fields of Unitree's"
            return f"{self._name} ({self._kind}) {fault}"
        if self._unreadable and not self._joint_names:
            return f"the messages on {self._name} are damaged"
        if self._kind != messages.JOINT_STATE:
            return ""
        names = [name[:60] for name in self._joint_names]
        listed = ", ".join(names[:_MOST_NAMES]) + " and more" * (len(names) > _MOST_NAMES)
        return (
            f"no message on {self._name} names each of a Go1's twelve joints once, by leg and "
            f"segment as in FR_hip_joint or RF_HAA (its names: {listed or 'none'})"
        )

    def streams(self) -> Iterator[Stream]:
        self.decode_queue()
        if not self._stamps:
            return
        received, sent = np.frombuffer(self._clocks, np.int64).reshape(-1, 2).T
        values: Array = np.array(self._serialised, object)
        if not self._serialised:
            values = np.frombuffer(self._values).reshape(len(received), -1)
        columns = [received, sent, np.frombuffer(self._stamps), values]
        if (np.diff(received) < 0).any():
            order = np.argsort(received, kind="stable")
            for column in columns:
                column[:] = column[order]
        name, unreadable = self._name, self._unreadable
        if not self._definitions:
            yield Stream(name, self._kind, received, sent, columns[2], values, unreadable)
            return
        for kind, rows, stamps, part in other_stacks.split_unitree(received, values):
            yield Stream(name, kind, received[rows], sent[rows], stamps, part, unreadable, True)

    def _check_version(self, block: cdr.Block) -> None:
        first = block.numbers("data")[0, :1]
        if self._name.endswith("controller/step") and len(first) and 1 <= first[0] < 1e6:
            check_format_version(int(first[0]), step_record.FORMAT_VERSION, self._name)


def _stamps(block: cdr.Block) -> Array:
    """Zeros for a type without a header."""
    seconds, nanoseconds = (block.numbers(f"header.stamp.{part}") for part in ("sec", "nanosec"))
    return np.asarray(seconds.sum(axis=1) + nanoseconds.sum(axis=1) / 1e9)


def read_streams(bag: Bag, for_replay: bool) -> tuple[list[Stream], list[Unread]]:
    """Return the useful topics and the others. Whole steps and the policy are only `for_replay`."""
    collectors: dict[tuple[str, str], _Collector] = {}
    known: dict[messages.Topic, _Collector | None] = {}
    decoded = 0
    for message in bag.messages():
        try:
            collector = known[message[0]]
        except KeyError:
            topic, collector = message[0], None
            if _is_wanted(topic, for_replay):
                key = ("/" + topic.name.lstrip("/"), topic.type)
                collector = collectors.setdefault(key, _Collector(key[0], topic, for_replay))
            known[topic] = collector
        if collector:
            collector.queue.append(message)
            if len(collector.queue) == _BATCH:
                collector.decode_queue()
                if message[0].type == messages.CLOCK:  # it only matters that there is one
                    known[message[0]] = None
                if (decoded := decoded + _BATCH) > MESSAGE_LIMIT:
                    raise SoftLocomotionError(
                        f"{bag.path}: more than {MESSAGE_LIMIT:,} messages, the limit for one run; "
                        "name one of its files instead"
                    )
    if not known:
        raise SoftLocomotionError("; ".join([f"{bag.path} holds no messages", *bag.notes]))
    for name, kind in list(collectors):  # the controller follows commands of both types
        if kind == messages.TWIST and (stamped := collectors.get((name, messages.TWIST_STAMPED))):
            stamped.absorb(collectors.pop((name, kind)))
    found = {key: list(collector.streams()) for key, collector in collectors.items()}
    unread = [Unread(*key, collectors[key].fault()) for key in found if not found[key]]
    unread += [Unread(t.name, t.type) for t in known if not _is_wanted(t, for_replay)]
    return [stream for streams in found.values() for stream in streams], unread


def _is_wanted(topic: messages.Topic, for_replay: bool) -> bool:
    if full_rate.PREFIX in topic.name:  # it has a reader of its own, and is never a role's topic
        return False
    if topic.type == messages.BYTES:
        return for_replay and topic.name.endswith(POLICY_TOPIC)
    if topic.type == messages.NUMBERS:
        return for_replay or topic.name.endswith("controller/step")
    return topic.type in _EXTRACTORS or topic.type in _KEPT_AS_BYTES or is_unitree_state(topic.type)

"""Which of a bag's topics is which, under whatever namespace or name it was recorded."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from soft_locomotion.bags.analysis.other_stacks import is_unitree_state
from soft_locomotion.bags.analysis.run import interpolated
from soft_locomotion.bags.analysis.streams import Stream, Unread
from soft_locomotion.bags.storage import messages
from soft_locomotion.bags.storage.setup import POLICY_TOPIC, SETUP_TOPIC
from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.safety.modes import Mode

POSES = (messages.ODOMETRY, messages.POSE, messages.POSE_WITH_COVARIANCE, messages.TRANSFORM)
NONE = "none"
_COMMAND_WORDS = ("cmd", "command", "teleop", "joy")
_TARGET_WORDS = re.compile("target|cmd|command|desired|want|goal|setpoint|[/_](des|ref)")
_MEASURED_WORDS = re.compile("state|filter|measure|raw")
_VENDOR_ROLES = ("joint_states", "imu", "odom", "battery")
_LEAD = 0.03  # s by which a joint trails its target, at the least


@dataclass(frozen=True)
class _Role:
    topic: str  # as our nodes name it
    types: tuple[str, ...]
    by_type: bool = False  # whether the only topic of its type takes the role, under any name
    unless: str = ""  # a role that, once filled, makes such a search needless


ROLES = {
    "joint_states": _Role("joint_states", (messages.JOINT_STATE,), True),
    "joint_targets": _Role("joint_targets", (messages.JOINT_STATE,), True),
    "imu": _Role("imu/data", (messages.IMU,), True),
    "mocap": _Role("ground_truth/odom", POSES),
    "odom": _Role("odom", (messages.ODOMETRY,), True, unless="mocap"),
    "command": _Role("controller/command", (messages.TWIST_STAMPED,)),
    "cmd_vel": _Role("cmd_vel", (messages.TWIST, messages.TWIST_STAMPED), True, unless="command"),
    "mode": _Role("mode", (messages.STRING,), True),
    "foot_forces": _Role("ground_truth/foot_forces", (messages.WRENCHES,)),
    "scene": _Role("ground_truth/scene", (messages.STRING,)),
    "battery": _Role("battery_state", (messages.BATTERY,)),
    "diagnostics": _Role("diagnostics", (messages.DIAGNOSTICS,)),
    "step": _Role("controller/step", (messages.NUMBERS,)),
    "policy_hash": _Role("controller/policy", (messages.STRING,)),
    "setup": _Role(SETUP_TOPIC, (messages.STRING,)),
    "policy_file": _Role(POLICY_TOPIC, (messages.BYTES,)),
}


@dataclass(frozen=True)
class Choices:
    """What the user has said about a bag's topics."""

    namespace: str | None = None
    topics: Mapping[str, str] = field(default_factory=dict)  # by role; "none" leaves one out

    @classmethod
    def parse(cls, pairs: Iterable[str], namespace: str | None = None) -> "Choices":
        """Return the choices in texts of the form ROLE=TOPIC."""
        topics = {}
        for pair in pairs:
            role, separator, topic = (part.strip() for part in pair.partition("="))
            if not (separator and topic):
                raise SoftLocomotionError(f"'{pair}' should have the form ROLE=TOPIC")
            role = role.rstrip(":")  # as in a ROS remapping
            if role not in ROLES:
                raise SoftLocomotionError(f"unknown role '{role}'; {suggest(role, ROLES)}")
            topics[role] = topic
        return cls(namespace, topics)


class Roles:
    """Finds each role's topic: as the user says, then by name, then by type. A tie is an error.

    Attributes:
        all: every stream in the bag.
        streams: by role.
        namespace: the robot's, such as "/go1", or "" for the root.
        lacks: for a role that stays empty, the reason, unless the bag simply has nothing for it.
    """

    def __init__(
        self, streams: list[Stream], unread: list[Unread], choices: Choices, source: str
    ) -> None:
        self._source, self.all, self._unread = source, streams, unread
        self.lacks: dict[str, str] = {}
        self.streams: dict[str, Stream] = {}
        for role, name in choices.topics.items():
            if name != NONE:
                self.streams[role] = self._named_by_user(role, name)
            else:
                self.lacks[role] = f"--topic {role}={NONE} leaves it out"
        robots = self._robots()
        self.namespace = self._choose_namespace(robots, choices)
        self._ours = [s for s in streams if _owner(s.name, robots) in (self.namespace, None)]
        for find in (self._by_name, self._by_vendor, self._by_type):
            for role in ROLES:
                if role not in self.streams and role not in choices.topics:
                    self._fill(role, find(role))

    def faults(self, role: str) -> list[str]:
        """Return what is wrong with the unread topics that might have filled `role`."""
        return [topic.fault for topic in self._unread if topic.fault and _might_be(topic, role)]

    def spare(self, types: tuple[str, ...]) -> list[Stream]:
        """Return the robot's topics of those types that have no role."""
        taken = set(map(id, self.streams.values()))
        return [stream for stream in self._ours if stream.type in types and id(stream) not in taken]

    def _named_by_user(self, role: str, name: str) -> Stream:
        fitting = [stream for stream in self.all if stream.type in ROLES[role].types]
        for stream in fitting:
            if stream.name == "/" + name.strip("/"):
                return stream
        for topic in self._unread:
            if topic.name == "/" + name.strip("/") and topic.fault and _might_be(topic, role):
                raise SoftLocomotionError(f"{self._source}: {topic.fault}")
        kinds = " or ".join(kind.rpartition("/")[2] for kind in ROLES[role].types)
        raise SoftLocomotionError(
            f"{self._source} has no topic {name} that can be {role} ({kinds}); "
            f"candidates: {_names(fitting) or NONE}"
        )

    def _robots(self) -> set[str]:
        """Return the namespaces of the first of the main roles that is there under its name."""
        for role in ("joint_states", "joint_targets", "mocap", "command", "odom", "cmd_vel"):
            if named := [stream for stream in self.all if _role_in_name(stream) == role]:
                return {stream.name.removesuffix(f"/{ROLES[role].topic}") for stream in named}
        return set()

    def _choose_namespace(self, robots: set[str], choices: Choices) -> str:
        listed = ", ".join(sorted(robot or "/" for robot in robots))
        if choices.namespace is not None:
            namespace = f"/{choices.namespace.strip('/')}".rstrip("/")
            if robots and namespace not in robots:
                lack = f"{self._source} has no robot in {namespace or '/'}"
                raise SoftLocomotionError(f"{lack}; candidates: {listed}")
            return namespace
        if len(robots) > 1 and "joint_states" in self.streams:
            return _owner(self.streams["joint_states"].name, robots) or ""
        if len(robots) > 1:
            raise SoftLocomotionError(
                f"{self._source} has a robot in each of {listed}; choose with --namespace"
            )
        return next(iter(robots), "")

    def _by_name(self, role: str) -> list[Stream]:
        if role == "diagnostics":  # all robots share it
            return [s for s in self.all if _role_in_name(s) == role][:1]
        named = [s for s in self.spare(ROLES[role].types) if _role_in_name(s) == role]
        if role == "joint_states" and self._by_vendor(role):
            # A copy of the vendor's state that is made for a display has only the angles.
            named = [s for s in named if np.nan_to_num(s.values[:, 24:]).any()]
        return [s for s in named if s.name == f"{self.namespace}/{ROLES[role].topic}"] or named

    def _by_vendor(self, role: str) -> list[Stream]:
        if role not in _VENDOR_ROLES:
            return []
        found = [stream for stream in self.spare(ROLES[role].types) if stream.is_vendor]
        # A bridge may publish both of the vendor's states; the low one comes more often.
        same_robot = len({stream.name.rpartition("/")[0] for stream in found}) == 1
        return [max(found, key=lambda stream: len(stream.received))] if same_robot else found

    def _by_type(self, role: str) -> list[Stream]:
        if not ROLES[role].by_type or ROLES[role].unless in self.streams:
            return []
        spare = [s for s in self.spare(ROLES[role].types) if not (_role_in_name(s) or s.is_vendor)]
        if role == "joint_targets":
            targets = [s for s in spare if _are_targets(s, self.streams.get("joint_states"))]
            if spare and not targets:
                self.lacks[role] = (
                    f"the bag has no joint_targets; if {_names(spare)} holds targets, and not "
                    "measurements, name it with --topic joint_targets=TOPIC"
                )
            return targets
        if role == "mode":
            return list(filter(_tells_modes, spare))
        if role == "cmd_vel":  # a measured twist in its place would make every run look perfect
            return [s for s in spare if any(word in s.name.lower() for word in _COMMAND_WORDS)]
        return spare

    def _fill(self, role: str, candidates: list[Stream]) -> None:
        if len(candidates) > 1:
            raise SoftLocomotionError(
                f"{self._source}: any of {_names(candidates)} could be {role}; "
                f"choose with --topic {role}=TOPIC, or --topic {role}={NONE}"
            )
        if candidates:
            self.streams[role] = candidates[0]


def _role_in_name(stream: Stream) -> str | None:
    """Return the role under whose own name the topic goes. The longer names come first."""
    for name, role in ROLES.items():
        if stream.type in role.types and stream.name.endswith(f"/{role.topic}"):
            return name
    return None


def _might_be(topic: Unread, role: str) -> bool:
    is_vendors = role in _VENDOR_ROLES and is_unitree_state(topic.type)
    return is_vendors or topic.type in ROLES[role].types


def _are_targets(stream: Stream, measured: Stream | None) -> bool:
    """Unless its name tells, a topic holds targets if the joints follow it."""
    if _TARGET_WORDS.search(name := stream.name.lower()):
        return True
    if measured is None or _MEASURED_WORDS.search(name):
        return False
    times, wanted = ((each.received - measured.received[0]) / 1e9 for each in (measured, stream))
    now, later = (
        np.nansum(np.abs(interpolated(times, measured.values[:, :12], at) - stream.values[:, :12]))
        for at in (wanted, wanted + _LEAD)
    )
    return bool(later < now)


def _owner(topic: str, robots: set[str]) -> str | None:
    return max((robot for robot in robots if topic.startswith(f"{robot}/")), key=len, default=None)


def _tells_modes(stream: Stream) -> bool:
    names = {mode.value for mode in Mode}
    return all(message.data in names for message in stream.deserialised().values())


def _names(streams: list[Stream]) -> str:
    return ", ".join(sorted(stream.name for stream in streams))

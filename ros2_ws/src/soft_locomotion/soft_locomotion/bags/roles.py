"""Which of a bag's topics is which, under whatever namespace or name it was recorded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from soft_locomotion.bags import messages
from soft_locomotion.bags.setup import POLICY_TOPIC, SETUP_TOPIC
from soft_locomotion.bags.streams import Stream
from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.safety.modes import Mode

POSES = (messages.ODOMETRY, messages.POSE, messages.POSE_WITH_COVARIANCE, messages.TRANSFORM)
NONE = "none"
_COMMAND_WORDS = ("cmd", "command", "teleop", "joy")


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


class Casting:
    """Fills the roles: as the user says, then by name, then by type. A doubt is an error.

    Attributes:
        streams: by role.
        namespace: the robot's, such as "/go1", or "" for the root.
    """

    def __init__(self, streams: list[Stream], choices: Choices, source: str) -> None:
        self._source, self._all = source, streams
        self.streams: dict[str, Stream] = {}
        for role, name in choices.topics.items():
            if name != NONE:
                self.streams[role] = self._named_by_user(role, name)
        robots = self._robots()
        self.namespace = self._choose_namespace(robots, choices)
        self._ours = [s for s in streams if _owner(s.name, robots) in (self.namespace, None)]
        for find in (self._by_name, self._by_type):
            for role in ROLES:
                if role not in self.streams and role not in choices.topics:
                    self._fill(role, find(role))

    def spare(self, types: tuple[str, ...]) -> list[Stream]:
        """Return the robot's topics of those types that have no role."""
        taken = set(map(id, self.streams.values()))
        return [stream for stream in self._ours if stream.type in types and id(stream) not in taken]

    def _named_by_user(self, role: str, name: str) -> Stream:
        fitting = [stream for stream in self._all if stream.type in ROLES[role].types]
        for stream in fitting:
            if stream.name == "/" + name.strip("/"):
                return stream
        kinds = " or ".join(kind.rpartition("/")[2] for kind in ROLES[role].types)
        raise SoftLocomotionError(
            f"{self._source} has no topic {name} that can be {role} ({kinds}); "
            f"candidates: {_names(fitting) or NONE}"
        )

    def _robots(self) -> set[str]:
        """Return the namespaces of the first of the main roles that is there under its name."""
        for role in ("joint_states", "joint_targets", "mocap", "command", "odom", "cmd_vel"):
            if named := [stream for stream in self._all if _role_in_name(stream) == role]:
                return {stream.name.removesuffix(f"/{ROLES[role].topic}") for stream in named}
        return set()

    def _choose_namespace(self, robots: set[str], choices: Choices) -> str:
        listed = ", ".join(sorted(robot or "/" for robot in robots))
        if choices.namespace is not None:
            namespace = f"/{choices.namespace.strip('/')}".rstrip("/")
            if robots and namespace not in robots:
                raise SoftLocomotionError(
                    f"{self._source} has no robot in {namespace or '/'}; candidates: {listed}"
                )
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
            return [s for s in self._all if _role_in_name(s) == role][:1]
        named = [s for s in self.spare(ROLES[role].types) if _role_in_name(s) == role]
        return [s for s in named if s.name == f"{self.namespace}/{ROLES[role].topic}"] or named

    def _by_type(self, role: str) -> list[Stream]:
        if not ROLES[role].by_type or ROLES[role].unless in self.streams:
            return []
        spare = [stream for stream in self.spare(ROLES[role].types) if not _role_in_name(stream)]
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


def _owner(topic: str, robots: set[str]) -> str | None:
    return max((robot for robot in robots if topic.startswith(f"{robot}/")), key=len, default=None)


def _tells_modes(stream: Stream) -> bool:
    names = {mode.value for mode in Mode}
    return all(message.data in names for _, message in stream.deserialised())


def _names(streams: list[Stream]) -> str:
    return ", ".join(sorted(stream.name for stream in streams))

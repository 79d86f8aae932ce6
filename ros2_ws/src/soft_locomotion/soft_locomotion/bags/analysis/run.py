"""A run as plain arrays. Times are s from its first sample, rising; what a bag lacks is None."""

from dataclasses import dataclass, field

import numpy as np

from soft_locomotion.bags.storage.setup import Setup
from soft_locomotion.control import step_record
from soft_locomotion.util.arrays import Array

SAME_TIME = 2e-6  # s; wall-clock stamps held as doubles are no finer
ABSURD = 1e9  # no measurement in SI units comes near


@dataclass(frozen=True)
class Series:
    """Rows of values, each with its time."""

    time: Array  # (n,)
    values: Array  # (n, ...)

    def held(self, times: Array) -> Array:
        """Return the row in force at each of `times`; before the first, the first."""
        return self.values.take(latest(self.time, times), axis=0, mode="clip")


@dataclass(frozen=True)
class Joints:
    """`joint_states` or `joint_targets`, each field (n, 12) in our order."""

    time: Array
    position: Array  # rad
    velocity: Array | None  # rad/s
    torque: Array | None  # N m
    published: Array  # (n,) ns on the publisher's clock, or else the bag's
    stamped: bool  # whether the times are stamps, and not arrivals

    @property
    def has_our_signs(self) -> bool:
        """Whether the knees bend backward, as a Go1's always do in Unitree's convention."""
        return bool((np.median(self.position[:, 2::3], axis=0) < -0.5).all())


@dataclass(frozen=True)
class Inertial:
    """`imu/data`."""

    time: Array
    quaternion: Array | None  # (n, 4) w, x, y, z
    angular_velocity: Array | None  # (n, 3) rad/s
    specific_force: Array | None  # (n, 3) m/s2


@dataclass(frozen=True)
class Motion:
    """The trunk's motion, measured or estimated."""

    time: Array
    position: Array  # (n, 3) m in the world
    quaternion: Array | None  # (n, 4)
    linear_velocity: Array  # (n, 3) m/s in the trunk's frame
    angular_velocity: Array  # (n, 3) rad/s in the trunk's frame

    @property
    def twist(self) -> Array:
        """(n, 6): both velocities."""
        return np.hstack([self.linear_velocity, self.angular_velocity])

    @property
    def speed(self) -> Array:
        """(n,) m/s."""
        return np.asarray(np.linalg.norm(self.linear_velocity, axis=1))


@dataclass(frozen=True)
class Event:
    """Something that the mode machine's node reported."""

    time: float
    is_stop: bool  # an emergency stop, or else a warning
    message: str


@dataclass
class Run:
    """All that a bag holds about one robot."""

    name: str
    start: float  # s, the stamp at which the times are zero
    duration: float  # s
    in_real_time: bool  # whether the stamps are wall-clock time
    topics: dict[str, str]  # the topic in each role
    notes: list[str]  # damage, and what was done about it
    doubts: list[str] = field(default_factory=list)  # those notes that leave a figure unsure
    lacks: dict[str, str] = field(default_factory=dict)  # by role: why what the bag has is unused
    path: str = ""  # absolute
    namespace: str = ""  # the robot's, such as "/go1"
    spare_poses: list[str] = field(default_factory=list)  # topics that may be motion capture
    received: float | None = None  # s since 1970 at which the first sample was recorded
    lost_messages: int = 0  # at the least
    lost_spans: list[tuple[float, float]] = field(default_factory=list)  # s without sensor messages
    joints: Joints | None = None
    targets: Joints | None = None
    imu: Inertial | None = None
    truth: Motion | None = None  # from the simulator, or motion capture
    estimate: Motion | None = None
    command: Series | None = None  # (n, 3) vx, vy, wz that each step of the policy used
    cmd_vel: Series | None = None  # (n, 3) as the operator sent it
    modes: Series | None = None  # (n,) names, at each change
    battery: Series | None = None  # (n, 3) V; A, negative on discharge; charge from 0 to 1
    foot_forces: Series | None = None  # (n, 4, 3) N in the world, from the simulator
    scenes: Series | None = None  # (n,) the simulator's ground and slope as JSON, at each change
    events: list[Event] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)  # the last in the diagnostics
    setup: Setup | None = None
    policy_sha256: str | None = None
    # `controller/step` by time; only its first columns, unless the run is read for a replay.
    steps: Array = field(default_factory=lambda: np.zeros((0, step_record.WIDTH)))
    policy_content: bytes | None = None  # only when read for a replay

    @property
    def truth_is_simulated(self) -> bool:
        """Whether `truth` is a simulator's, and not motion capture."""
        return self.topics.get("mocap", "").endswith("/ground_truth/odom")

    @property
    def graph(self) -> str | None:
        """The launch graph, such as "go1_real", if our recorder was launched with one."""
        return self.setup.configuration.get("graph") if self.setup else None

    def doubt(self, note: str) -> None:
        """Add a note that leaves a figure unsure, so that the verdict cannot be good."""
        self.notes.append(note)
        self.doubts.append(note)

    def reject(self, role: str, reason: str) -> None:
        """Note why something that the bag has is not used."""
        self.lacks[role] = reason
        # The user named motion capture in order not to rely on the estimate.
        (self.doubt if role == "mocap" else self.notes.append)(f"not used: {reason}")

    def why_no(self, *roles: str, otherwise: str = "") -> str:
        """Return why nothing fills these roles; `otherwise` if the bag has nothing for them."""
        reasons = "; ".join(self.lacks[role] for role in roles if role in self.lacks)
        return reasons or otherwise or f"the bag has no {roles[0]}"


def latest(times: Array, wanted: Array) -> Array:
    """Return the last row of `times` that is not after each of `wanted`, or -1."""
    return np.searchsorted(times, wanted + SAME_TIME, side="right") - 1


def matching(times: Array, wanted: Array) -> Array:
    """Return the row of `times` that equals each of `wanted`, or -1."""
    rows = latest(times, wanted)
    return np.where(wanted - np.r_[times, -np.inf][rows] <= SAME_TIME, rows, -1)


def interpolated(times: Array, values: Array, wanted: Array) -> Array:
    """Return (len(wanted), k) from (len(times), k), held at both ends."""
    return np.stack([np.interp(wanted, times, column) for column in values.T], axis=1)


def rows_or_nan(values: Array, rows: Array) -> Array:
    """Return those rows of `values`, and NaN for row -1."""
    taken = np.full((len(rows), *values.shape[1:]), np.nan)
    taken[rows >= 0] = values[rows[rows >= 0]]
    return taken


def between(times: Array, values: Array, wanted: Array) -> Array:
    """Return `interpolated` values, but NaN beyond both ends."""
    inside = (wanted >= times[0] - SAME_TIME) & (wanted <= times[-1] + SAME_TIME)
    return np.where(inside[:, None], interpolated(times, values, wanted), np.nan)


def smoothed(time: Array, values: Array, seconds: float) -> Array:
    """Return the mean of (n, k) `values` over `seconds` around each row."""
    first, last = (np.searchsorted(time, time + side * seconds) for side in (-0.5, 0.5))
    sums = np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0)])
    return np.asarray((sums[last] - sums[first]) / (last - first)[:, None])

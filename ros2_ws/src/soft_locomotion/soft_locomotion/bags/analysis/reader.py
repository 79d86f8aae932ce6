"""From a bag to a `Run`."""

from pathlib import Path

import numpy as np

from soft_locomotion.bags.analysis import attitude, commands, mounting, pose_faults, poses
from soft_locomotion.bags.analysis.clock import Clock
from soft_locomotion.bags.analysis.gaps import count_losses
from soft_locomotion.bags.analysis.joint_speeds import convert_speeds
from soft_locomotion.bags.analysis.motion import read_motion
from soft_locomotion.bags.analysis.roles import POSES, Casting, Choices
from soft_locomotion.bags.analysis.run import SAME_TIME, Inertial, Joints, Motion, Run, Series
from soft_locomotion.bags.analysis.status import read_status
from soft_locomotion.bags.analysis.streams import Stream, Unread, read_streams
from soft_locomotion.bags.storage import messages
from soft_locomotion.bags.storage.folders import METADATA_FILE
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.util.arrays import Array

_SENSORS = ("joint_states", "imu", "mocap", "odom", "joint_targets")
_LATEST_STAMP = 2.0**32  # s
_EARLIEST_DATE = 1e9  # s; an earlier clock is simulated, or was never set
_ABSURD = 1e9  # no measurement in SI units comes near
# Well beyond any joint of a Go1.
_JOINT_LIMITS = {"angles": (7.0, "rad"), "velocities": (60.0, "rad/s"), "efforts": (70.0, "N m")}
_MOST_LISTED = 12
_REPUBLISHED = 0.03  # the share of repeats from which they may be more than hidden frames
_GOALS = 10  # poses; a topic with so few holds goals, and no motion


def read_run(path: str | Path, choices: Choices | None = None, for_replay: bool = False) -> Run:
    """Return the run in a bag.

    Args:
        path: a bag's folder or file.
        choices: the robot's namespace or topics, for a bag that leaves a doubt.
        for_replay: whether to keep the controller's steps and the policy file too.
    """
    bag = Bag(path)
    streams, unread = read_streams(bag, for_replay)
    casting = Casting(streams, unread, choices or Choices(), str(bag.path))
    cast = casting.streams
    sensors = [cast[role] for role in _SENSORS if role in cast]
    clock = Clock(sensors) if sensors else None
    times = clock.times(sensors[0]) if clock else np.zeros(0)
    if clock is None or np.isnan(times).all():
        raise SoftLocomotionError(f"{bag.path} {_refusal(casting, unread, bool(sensors))}")
    simulated = any(stream.type == messages.CLOCK for stream in streams)
    damage = [note for note in bag.notes if not note.startswith(METADATA_FILE)]
    received = sensors[0].received[np.nanargmin(times)] / 1e9
    run = Run(
        name=bag.name,
        start=float(np.nanmin(times)),
        duration=float(np.nanmax(times) - np.nanmin(times)),
        in_real_time=clock.is_wall_time and not simulated,
        topics={role: stream.name for role, stream in cast.items()},
        notes=bag.notes,
        doubts=damage,
        received=float(received) if received > _EARLIEST_DATE else None,
        lacks=casting.lacks,
        path=str(bag.path.resolve()),
    )
    for role in ("joint_states", "imu", "odom"):
        if role not in cast and role not in run.lacks and (faults := casting.faults(role)):
            run.reject(role, "; ".join(faults))
    if "mocap" not in (*cast, *run.lacks):
        spare = casting.spare(POSES)
        run.spare_poses = [s.name for s in spare if len(s.stamp) > _GOALS and not s.is_vendor]
    if names := ", ".join(run.spare_poses):
        run.notes.append(f"if one of {names} is motion capture of the trunk, name it with --mocap")
    read_status(run, cast, clock, casting.namespace)
    if run.setup and "graph" in run.setup.configuration:  # a /clock may be another's
        run.in_real_time = clock.is_wall_time and run.setup.configuration["graph"] == "go1_real"
    if "joint_states" in cast and not for_replay:
        convert_speeds(run, cast["joint_states"], clock.times(cast["joint_states"]))
    tables = {
        role: table
        for role in (*_SENSORS, "command", "cmd_vel", "battery", "foot_forces")
        if role in cast and (table := _Table.make(role, cast[role], clock, run))
    }
    run.notes = list(dict.fromkeys([*run.notes, *clock.notes]))
    run.doubts += dict.fromkeys(clock.doubts)
    _fill(run, tables)
    if not for_replay:  # a replay has to see what the controller saw
        commands.check_publishers(run)
        run.truth = commands.along_the_trunk(run, "mocap", run.truth)
        run.estimate = commands.along_the_trunk(run, "odom", run.estimate)
        mounting.check_motions(run)
        attitude.check_imu(run)
    count_losses(run, bag.losses, streams, cast, clock)
    if for_replay and "step" in cast:
        records = cast["step"].values[clock.contains(cast["step"])]
        run.steps = records[(np.abs(records) < _LATEST_STAMP).all(axis=1)]
    run.notes = list(dict.fromkeys(run.notes))
    return run


def _refusal(casting: Casting, unread: list[Unread], has_sensors: bool) -> str:
    if has_sensors:
        return "has no stamps and no times of arrival"
    if faults := dict.fromkeys(fault for role in _SENSORS for fault in casting.faults(role)):
        return f"cannot be read: {'; '.join(faults)}"
    lack = "holds no joint states of a Go1, no IMU and no odometry"
    if casting.lacks.keys() & _SENSORS:
        lack += " that the flags leave in"
    if spare := ", ".join(stream.name for stream in casting.spare(POSES)):
        return f"{lack}; if one of {spare} is motion capture of the trunk, name it with --mocap"
    others = [f"{topic.name} ({topic.type})" for topic in unread[:_MOST_LISTED]]
    return lack + f"; these are of types that are not read: {', '.join(others)}" * bool(others)


class _Table:
    """A topic's rows in the order of their times, each time once, without the broken ones."""

    def __init__(self, stream: Stream, rows: Array, time: Array, filled: Array) -> None:
        self.stream, self.rows, self.time, self._filled = stream, rows, time, filled

    @classmethod
    def make(cls, role: str, stream: Stream, clock: Clock, run: Run) -> "_Table | None":
        time = clock.times(stream) - run.start
        sane = (stream.values > -_ABSURD) & (stream.values < _ABSURD)
        filled = sane.mean(axis=0) > 0.5  # the columns that this publisher fills
        if stream.type in POSES:  # a body may be hidden for most of the time
            filled[:7] = sane[:, :7].any(axis=0)
        if role == "joint_states":
            _check_joints(run, stream, sane, filled)
        broken = np.asarray(~sane[:, filled].all(axis=1))
        if count := int(broken.sum()) + stream.unreadable:
            run.notes.append(
                f"{count} messages on {stream.name} are damaged, impossible or not finite, "
                "and are left out"
            )
        if stream.type in POSES:
            _steady_stamps(run, stream, time, broken)
        rows = np.flatnonzero(~broken & np.isfinite(time))
        rows = rows[np.argsort(time[rows], kind="stable")]
        rows = rows[np.diff(time[rows], append=np.inf) > SAME_TIME]
        if len(rows):
            return cls(stream, rows, time[rows], filled)
        run.lacks[role] = f"no message on {stream.name} is whole and belongs to this run"
        return None

    def columns(self, first: int, count: int) -> Array | None:
        """Return those columns, or None if the publisher leaves them empty."""
        wanted = slice(first, first + count)
        if self._filled[wanted].sum() < count:
            return None
        values: Array = self.stream.values[:, wanted]
        # A long run's clean topic is not copied.
        return values if np.array_equal(self.rows, np.arange(len(values))) else values[self.rows]

    def quaternions(self, first: int) -> Array | None:
        values = self.columns(first, 4)
        if values is None or not (whole := poses.is_rotation(values)).any():
            return None
        if whole.all():
            return values
        return poses.attitude_at(self.time[whole], values[whole], self.time)

    def series(self) -> Series | None:
        values = self.columns(0, 3)
        return None if values is None else Series(self.time, values)


def _check_joints(run: Run, stream: Stream, sane: Array, filled: Array) -> None:
    """A reading beyond a Go1 is damage; if there are many, the field is in other units."""
    for field, (name, (limit, unit)) in enumerate(_JOINT_LIMITS.items()):
        columns = slice(12 * field, 12 * field + 12)
        beyond = np.abs(stream.values[:, columns]) > limit
        if beyond.any(axis=1).mean() > 0.05:
            filled[columns] = False
            reason = f"the {name} on {stream.name} are beyond a Go1's; they should be in {unit}"
            run.reject(name if field else "joint_states", reason)
        sane[:, columns] &= ~beyond


def _steady_stamps(run: Run, stream: Stream, time: Array, broken: Array) -> None:
    """Move the times of poses that were stamped late."""
    rows = np.flatnonzero(np.isfinite(time))
    rows = rows[np.argsort(time[rows], kind="stable")]
    if not len(rows):
        return
    values = np.where(broken[rows, None], 0.0, stream.values[rows, :7])
    new = np.ones(len(rows), bool)  # a message that comes twice is one frame
    new[1:] = (np.diff(time[rows]) > SAME_TIME) | np.diff(values, axis=0).any(axis=1)
    position = np.where(values[:, :3].any(axis=1, keepdims=True), values[:, :3], np.nan)
    if (again := pose_faults.republished(time[rows], values) & new).mean() > _REPUBLISHED:
        first = new & ~again
        steady = pose_faults.steady_times(time[rows[first]], position[first], rounded=True)
        if steady is not None:
            run.notes.append(
                f"{stream.name} sends its poses more than once, under new stamps; each is used "
                "once, and they have been put back on their steady rate"
            )
            time[rows] = steady[np.cumsum(first) - 1]
            return
    if (steady := pose_faults.steady_times(time[rows[new]], position[new])) is not None:
        late = 1000 * (time[rows[new]] - steady).max()
        run.notes.append(
            f"{stream.name} is stamped unevenly or in bursts, up to {late:.0f} ms late; "
            "its poses have been put back on their steady rate"
        )
        time[rows] = steady[np.cumsum(new) - 1]


def _fill(run: Run, tables: dict[str, _Table]) -> None:
    for role, table in tables.items():
        match role:
            case "joint_states":
                run.joints = _joints(run, role, table)
                if run.joints and not run.joints.has_our_signs:
                    run.reject(
                        "gait", f"the knees on {table.stream.name} do not have Unitree's sign"
                    )
            case "joint_targets":
                run.targets = _joints(run, role, table)
            case "imu":
                rate, force = table.columns(4, 3), table.columns(7, 3)
                run.imu = Inertial(table.time, table.quaternions(0), rate, force)
            case "mocap":
                run.truth = _motion(run, role, table)
            case "odom":
                run.estimate = _motion(run, role, table)
            case "command":
                run.command = table.series()
            case "cmd_vel":
                run.cmd_vel = table.series()
            case "foot_forces" if (forces := table.columns(0, 12)) is not None:
                run.foot_forces = Series(table.time, forces.reshape(-1, 4, 3))
            case "battery":
                run.battery = Series(table.time, table.stream.values[table.rows])


def _joints(run: Run, role: str, table: _Table) -> Joints | None:
    position, velocity, torque = (table.columns(first, 12) for first in (0, 12, 24))
    if position is None:
        run.lacks.setdefault(role, f"{table.stream.name} has no angles")
        return None
    # Some drivers send zeros for what they do not measure.
    if velocity is not None and not velocity.any() and np.ptp(position, axis=0).any():
        velocity = None
    if torque is not None and not torque.any():
        torque = None
    stream, rows = table.stream, table.rows
    published = stream.sent[rows] if (stream.sent[rows] > 0).all() else stream.received[rows]
    return Joints(table.time, position, velocity, torque, published, bool(stream.stamp.any()))


def _motion(run: Run, role: str, table: _Table) -> Motion | None:
    position, quaternion, twist = table.columns(0, 3), table.columns(3, 4), table.columns(7, 6)
    if position is None:
        run.reject(role, f"{table.stream.name} has no positions")
        return None
    quaternion = np.zeros((len(position), 4)) if quaternion is None else quaternion
    return read_motion(run, role, table.time, position, quaternion, twist)

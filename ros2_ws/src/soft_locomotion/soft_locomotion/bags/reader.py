"""From a bag to a `Run`."""

from pathlib import Path

import numpy as np

from soft_locomotion.arrays import Array
from soft_locomotion.bags import messages, poses
from soft_locomotion.bags.clock import Clock
from soft_locomotion.bags.roles import POSES, Casting, Choices
from soft_locomotion.bags.run import SAME_TIME, Inertial, Joints, Motion, Run, Series
from soft_locomotion.bags.status import read_status
from soft_locomotion.bags.storage import Bag
from soft_locomotion.bags.streams import Stream, read_streams
from soft_locomotion.errors import SoftLocomotionError

_SENSORS = ("joint_states", "imu", "mocap", "odom", "joint_targets")
_LATEST_STAMP = 2.0**32  # s
_ABSURD = 1e9  # no measurement in SI units comes near


def read_run(path: str | Path, choices: Choices | None = None, for_replay: bool = False) -> Run:
    """Return the run in a bag.

    Args:
        path: a bag's folder or file.
        choices: the robot's namespace or topics, for a bag that leaves a doubt.
        for_replay: whether to keep the controller's steps and the policy file too.
    """
    bag = Bag(path)
    streams = read_streams(bag, for_replay)
    casting = Casting(streams, choices or Choices(), str(bag.path))
    cast = casting.streams
    sensors = [cast[role] for role in _SENSORS if role in cast]
    clock = Clock(sensors) if sensors else None
    times = clock.times(sensors[0]) if clock else np.zeros(0)
    if clock is None or np.isnan(times).all():
        raise SoftLocomotionError(
            f"{bag.path} holds no joint states of a Go1, no IMU and no odometry with a time; "
            "name a motion-capture topic with --mocap"
        )
    simulated = any(stream.type == messages.CLOCK for stream in streams)
    run = Run(
        name=bag.name,
        start=float(np.nanmin(times)),
        duration=float(np.nanmax(times) - np.nanmin(times)),
        in_real_time=clock.is_wall_time and not simulated,
        topics={role: stream.name for role, stream in cast.items()},
        notes=bag.notes,
    )
    if "mocap" not in cast and (spare := casting.spare(POSES)):
        names = ", ".join(stream.name for stream in spare)
        run.notes.append(f"if one of {names} is motion capture of the trunk, name it with --mocap")
    read_status(run, cast, clock, casting.namespace)
    if run.setup and "graph" in run.setup.configuration:  # a /clock may be another's
        run.in_real_time = clock.is_wall_time and run.setup.configuration["graph"] == "go1_real"
    tables = {
        role: table
        for role, stream in cast.items()
        if role in (*_SENSORS, "command", "cmd_vel", "battery", "foot_forces")
        and (table := _Table.make(stream, clock, run))
    }
    _fill(run, tables)
    if "step" in cast:
        records = cast["step"].values[clock.contains(cast["step"])]
        run.steps = records[(np.abs(records) < _LATEST_STAMP).all(axis=1)]
    run.notes = list(dict.fromkeys([*run.notes, *clock.notes]))
    return run


class _Table:
    """A topic's rows in the order of their times, each time once, without the broken ones."""

    def __init__(self, stream: Stream, rows: Array, time: Array, filled: Array) -> None:
        self.stream, self.rows, self.time, self._filled = stream, rows, time, filled

    @classmethod
    def make(cls, stream: Stream, clock: Clock, run: Run) -> "_Table | None":
        time = clock.times(stream) - run.start
        sane = (stream.values > -_ABSURD) & (stream.values < _ABSURD)
        filled = sane.mean(axis=0) > 0.5  # the columns that this publisher fills
        broken = ~sane[:, filled].all(axis=1)
        if count := int(broken.sum()) + stream.unreadable:
            run.notes.append(
                f"{count} messages on {stream.name} are damaged or not finite, and are left out"
            )
        rows = np.flatnonzero(~broken & np.isfinite(time))
        rows = rows[np.argsort(time[rows], kind="stable")]
        rows = rows[np.diff(time[rows], append=np.inf) > SAME_TIME]
        return cls(stream, rows, time[rows], filled) if len(rows) else None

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
        if values is None or not (whole := np.abs(np.square(values).sum(axis=1) - 1.0) < 0.1).any():
            return None
        if whole.all():
            return values
        return poses.attitude_at(self.time[whole], values[whole], self.time)

    def series(self) -> Series | None:
        values = self.columns(0, 3)
        return None if values is None else Series(self.time, values)


def _fill(run: Run, tables: dict[str, _Table]) -> None:
    for role, table in tables.items():
        match role:
            case "joint_states":
                run.joints = _joints(table)
            case "joint_targets":
                run.targets = _joints(table)
            case "imu":
                rate, force = table.columns(4, 3), table.columns(7, 3)
                run.imu = Inertial(table.time, table.quaternions(0), rate, force)
            case "mocap":
                run.truth = _motion(table)
            case "odom":
                run.estimate = _motion(table)
            case "command":
                run.command = table.series()
            case "cmd_vel":
                run.cmd_vel = table.series()
            case "foot_forces" if (forces := table.columns(0, 12)) is not None:
                run.foot_forces = Series(table.time, forces.reshape(-1, 4, 3))
            case "battery":
                run.battery = Series(table.time, table.stream.values[table.rows])


def _joints(table: _Table) -> Joints | None:
    position, velocity, torque = (table.columns(first, 12) for first in (0, 12, 24))
    if position is None:
        return None
    # Some drivers send zeros for what they do not measure.
    if velocity is not None and not velocity.any() and np.ptp(position, axis=0).any():
        velocity = None
    if torque is not None and not torque.any():
        torque = None
    stream, rows = table.stream, table.rows
    published = stream.sent[rows] if (stream.sent[rows] > 0).all() else stream.received[rows]
    return Joints(table.time, position, velocity, torque, published, bool(stream.stamp.any()))


def _motion(table: _Table) -> Motion | None:
    position, quaternion, twist = table.columns(0, 3), table.quaternions(3), table.columns(7, 6)
    if position is None:
        return None
    if twist is not None and (twist.any() or not np.ptp(position, axis=0).any()):
        return Motion(table.time, position, quaternion, twist[:, :3], twist[:, 3:])
    if quaternion is None or len(position) < 2:
        return None
    return Motion(
        table.time, position, quaternion, *poses.velocities(table.time, position, quaternion)
    )

"""From the numeric topics to a run's arrays, without the messages that cannot be right."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from soft_locomotion.bags.analysis import poses
from soft_locomotion.bags.analysis.clock import Clock
from soft_locomotion.bags.analysis.motion import read_motion
from soft_locomotion.bags.analysis.roles import POSES
from soft_locomotion.bags.analysis.run import (
    ABSURD,
    SAME_TIME,
    Inertial,
    Joints,
    Motion,
    Run,
    Series,
)
from soft_locomotion.bags.analysis.streams import Stream
from soft_locomotion.util.arrays import Array

SENSORS = ("joint_states", "imu", "mocap", "odom", "joint_targets")  # the best clock first
# Well beyond any joint of a Go1.
_JOINT_LIMITS = {"angles": (7.0, "rad"), "velocities": (60.0, "rad/s"), "efforts": (70.0, "N m")}
_SPEED_UNITS = {"rev/s": math.tau, "deg/s": math.tau / 360, "rpm": math.tau / 60}  # in rad/s
_WINDOW = 0.1  # s over which a joint's speed is compared with its angle
_MOVED = 0.03  # rad in a window, well beyond an encoder's noise
_FEWEST = 40  # windows in which a knee moves
_SAME_UNIT, _FILTERED = 1.15, 1.5  # factors


@dataclass(frozen=True)
class _Table:
    """A topic's rows in the order of their times, each time once, without the broken ones."""

    stream: Stream
    rows: Array
    time: Array
    filled: Array  # the columns that this publisher fills

    def columns(self, first: int, count: int) -> Array | None:
        """Return those columns, or None if the publisher leaves them empty."""
        wanted = slice(first, first + count)
        if self.filled[wanted].sum() < count:
            return None
        values: Array = self.stream.values[:, wanted]
        # A long run's clean topic is not copied.
        return values if np.array_equal(self.rows, np.arange(len(values))) else values[self.rows]


def read_sensors(run: Run, streams: Mapping[str, Stream], clock: Clock) -> None:
    """Fill in the parts of `run` that come from numbers."""
    tables = {
        role: table
        for role in (*SENSORS, "command", "cmd_vel", "battery", "foot_forces")
        if role in streams and (table := _table(run, role, streams[role], clock))
    }
    for note, is_doubt in clock.notes.items():
        (run.doubt if is_doubt else run.notes.append)(note)
    for role, table in tables.items():
        match role:
            case "joint_states":
                run.joints = _joints(run, role, table)
                if run.joints and not run.joints.has_our_signs:
                    fault = f"the knees on {table.stream.name} do not have Unitree's sign"
                    run.reject("gait", fault)
            case "joint_targets":
                run.targets = _joints(run, role, table)
            case "imu":
                run.imu = _inertial(table)
            case "mocap":
                run.truth = _motion(run, role, table)
            case "odom":
                run.estimate = _motion(run, role, table)
            case "command" if (command := table.columns(0, 3)) is not None:
                run.command = Series(table.time, command)
            case "cmd_vel" if (command := table.columns(0, 3)) is not None:
                run.cmd_vel = Series(table.time, command)
            case "foot_forces" if (forces := table.columns(0, 12)) is not None:
                run.foot_forces = Series(table.time, forces.reshape(-1, 4, 3))
            case "battery":
                run.battery = Series(table.time, table.stream.values[table.rows])


def _table(run: Run, role: str, stream: Stream, clock: Clock) -> _Table | None:
    time = clock.times(stream) - run.start
    sane = (stream.values > -ABSURD) & (stream.values < ABSURD)
    filled = sane.mean(axis=0) > 0.5
    if stream.type in POSES:  # a body may be hidden for most of the time
        filled[:7] = sane[:, :7].any(axis=0)
    if role == "joint_states":
        _check_joints(run, stream, sane, filled)
    broken = np.asarray(~sane[:, filled].all(axis=1))
    if count := int(broken.sum()) + stream.unreadable:
        faults = "are damaged, impossible or not finite"
        run.notes.append(f"{count} messages on {stream.name} {faults}, and are left out")
    if stream.type in POSES and len(rows := _in_order(time, np.isfinite(time))):
        pose = np.where(broken[rows, None], 0.0, stream.values[rows, :7])
        if mended := poses.restamped(time[rows], pose):
            time[rows], fault = mended
            run.notes.append(f"{stream.name} {fault} have been put back on their steady rate")
    rows = _in_order(time, ~broken & np.isfinite(time))
    if len(rows := rows[np.diff(time[rows], append=np.inf) > SAME_TIME]):
        return _Table(stream, rows, time[rows], filled)
    run.lacks[role] = f"no message on {stream.name} is whole and belongs to this run"
    return None


def _in_order(time: Array, kept: Array) -> Array:
    return np.flatnonzero(kept)[np.argsort(time[kept], kind="stable")]


def _inertial(table: _Table) -> Inertial:
    time, quaternion = table.time, table.columns(0, 4)
    if quaternion is not None and not (whole := poses.is_rotation(quaternion)).all():
        known = (time[whole], quaternion[whole])
        quaternion = poses.attitude_at(*known, time) if whole.any() else None
    return Inertial(time, quaternion, table.columns(4, 3), table.columns(7, 3))


def _motion(run: Run, role: str, table: _Table) -> Motion | None:
    position, quaternion, twist = table.columns(0, 3), table.columns(3, 4), table.columns(7, 6)
    if position is None:
        run.reject(role, f"{table.stream.name} has no positions")
        return None
    quaternion = np.zeros((len(position), 4)) if quaternion is None else quaternion
    return read_motion(run, role, table.time, position, quaternion, twist)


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


def _check_joints(run: Run, stream: Stream, sane: Array, filled: Array) -> None:
    """A reading beyond a Go1 is damage; if over 5% are, the field is in other units."""
    for field, (name, (limit, unit)) in enumerate(_JOINT_LIMITS.items()):
        columns = slice(12 * field, 12 * field + 12)
        beyond = np.abs(stream.values[:, columns]) > limit
        if beyond.any(axis=1).mean() > 0.05:
            filled[columns] = False
            reason = f"the {name} on {stream.name} are beyond a Go1's; they should be in {unit}"
            run.reject(name if field else "joint_states", reason)
        sane[:, columns] &= ~beyond


def convert_speeds(run: Run, stream: Stream, time: Array) -> None:
    """Bring the speeds in a stream of joint states to rad/s, in place. `time` is (n,) s."""
    factor = _speed_factor(time, stream.values[:, 2:12:3], stream.values[:, 14:24:3])
    if factor is None or 1.0 / _FILTERED < factor < _FILTERED:
        return
    subject = f"the velocities on {stream.name}"
    for unit, size in _SPEED_UNITS.items():
        if 1.0 / _SAME_UNIT < factor / size < _SAME_UNIT:
            stream.values[:, 12:24] *= size
            found = f"{subject} are in {unit}, as its angles show"
            run.notes.append(f"{found}, and have been converted")
            return
    if stream.stamp.any():  # arrivals may keep another pace than a simulation did
        stream.values[:, 12:24] *= factor
        run.doubt(
            f"{subject} are {1.0 / factor:.3g} times the rate at which its angles change, and "
            "have been scaled to that rate; they should be in rad/s"
        )


def _speed_factor(time: Array, angle: Array, speed: Array) -> float | None:
    """Return what turns (n, k) speeds into the angles' rate of change, if one number does."""
    sound = np.isfinite(time) & ((np.abs(angle) < math.tau) & (np.abs(speed) < 1e5)).all(axis=1)
    time, angle, speed = time[sound], angle[sound], speed[sound]
    if len(time) < _FEWEST or (period := np.ptp(time) / (len(time) - 1)) > _WINDOW or not period:
        return None
    rows = round(_WINDOW / period)
    steps = 0.5 * (speed[1:] + speed[:-1]) * np.diff(time)[:, None]
    way = np.cumsum(np.vstack([0.0 * speed[0], steps]), axis=0)
    span, moved, told = (each[rows:] - each[:-rows] for each in (time, angle, way))
    # A window within a burst of stamps, or across a gap, says nothing.
    used = (np.abs(span / (rows * period) - 1.0) < 0.3)[:, None] & (np.abs(moved) > _MOVED)
    if used.sum() < _FEWEST:
        return None
    shares = told[used] / moved[used]
    share = float(np.median(shares))
    return 1.0 / share if np.mean(np.abs(shares - share) < 0.2 * abs(share)) > 0.6 else None

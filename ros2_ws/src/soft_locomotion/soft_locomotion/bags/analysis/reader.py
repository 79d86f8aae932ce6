"""From a bag to a `Run`."""

from pathlib import Path

import numpy as np

from soft_locomotion.bags.analysis import attitude, motion, tracking
from soft_locomotion.bags.analysis.clock import Clock
from soft_locomotion.bags.analysis.gaps import count_losses
from soft_locomotion.bags.analysis.roles import POSES, Choices, Roles
from soft_locomotion.bags.analysis.run import Run
from soft_locomotion.bags.analysis.sensors import SENSORS, convert_speeds, read_sensors
from soft_locomotion.bags.analysis.status import read_status
from soft_locomotion.bags.analysis.streams import Unread, read_streams
from soft_locomotion.bags.storage import messages
from soft_locomotion.bags.storage.folders import METADATA_FILE
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.errors import SoftLocomotionError

_LATEST_STAMP = 2.0**32  # s
_EARLIEST_DATE = 1e9  # s; an earlier clock is simulated, or was never set
_MOST_LISTED = 12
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
    roles = Roles(streams, unread, choices or Choices(), str(bag.path))
    by_role = roles.streams
    sensors = [by_role[role] for role in SENSORS if role in by_role]
    clock = Clock(sensors) if sensors else None
    times = clock.times(sensors[0]) if clock else np.zeros(0)
    if clock is None or np.isnan(times).all():
        raise SoftLocomotionError(f"{bag.path} {_refusal(roles, unread, bool(sensors))}")
    simulated = any(stream.type == messages.CLOCK for stream in streams)
    damage = [note for note in bag.notes if not note.startswith(METADATA_FILE)]
    received = sensors[0].received[np.nanargmin(times)] / 1e9
    run = Run(
        name=bag.name,
        start=float(np.nanmin(times)),
        duration=float(np.nanmax(times) - np.nanmin(times)),
        in_real_time=clock.is_wall_time and not simulated,
        topics={role: stream.name for role, stream in by_role.items()},
        notes=bag.notes,
        doubts=damage,
        received=float(received) if received > _EARLIEST_DATE else None,
        lacks=roles.lacks,
        path=str(bag.path.resolve()),
        namespace=roles.namespace,
    )
    for role in ("joint_states", "imu", "odom"):
        if role not in by_role and role not in run.lacks and (faults := roles.faults(role)):
            run.reject(role, "; ".join(faults))
    if "mocap" not in (*by_role, *run.lacks):
        spare = roles.spare(POSES)
        run.spare_poses = [s.name for s in spare if len(s.stamp) > _GOALS and not s.is_vendor]
    if names := ", ".join(run.spare_poses):
        run.notes.append(f"if one of {names} is motion capture of the trunk, name it with --mocap")
    read_status(run, by_role, clock, roles.namespace)
    if run.graph:  # a /clock may be another program's
        run.in_real_time = clock.is_wall_time and run.graph == "go1_real"
    if "joint_states" in by_role and not for_replay:
        convert_speeds(run, by_role["joint_states"], clock.times(by_role["joint_states"]))
    read_sensors(run, by_role, clock)
    if not for_replay:  # a replay has to see what the controller saw
        tracking.check_publishers(run)
        motion.check_motions(run)
        attitude.check_imu(run)
    if "step" in by_role:
        steps = by_role["step"].values[clock.contains(by_role["step"])]
        steps = steps[(np.abs(steps) < _LATEST_STAMP).all(axis=1)]
        run.steps = steps[np.unique(steps[:, 1], return_index=True)[1]]  # by time, each once
    count_losses(run, bag.losses, roles, clock)
    run.notes = list(dict.fromkeys(run.notes))
    return run


def _refusal(roles: Roles, unread: list[Unread], has_sensors: bool) -> str:
    if has_sensors:
        return "has no stamps and no times of arrival"
    if faults := dict.fromkeys(fault for role in SENSORS for fault in roles.faults(role)):
        return f"cannot be read: {'; '.join(faults)}"
    lack = "holds no joint states of a Go1, no IMU and no odometry"
    if roles.lacks.keys() & SENSORS:
        lack += " that the flags leave in"
    if spare := ", ".join(stream.name for stream in roles.spare(POSES)):
        return f"{lack}; if one of {spare} is motion capture of the trunk, name it with --mocap"
    others = [f"{topic.name} ({topic.type})" for topic in unread[:_MOST_LISTED]]
    return lack + f"; these are of types that are not read: {', '.join(others)}" * bool(others)

"""How well a run followed its commands."""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.bags.analysis.run import SAME_TIME, Motion, Run, latest
from soft_locomotion.control.velocity_source import COMMAND_LIFETIME
from soft_locomotion.evaluation import metrics
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.arrays import Array

LONGEST_INTERVAL = 0.5  # s between samples


@dataclass(frozen=True)
class Tracking:
    """The command and the velocity, each (n, 3) vx, vy, wz, at the velocity's own samples."""

    time: Array
    command: Array  # NaN where none is known
    velocity: Array
    scored: Array  # (n,) whether the robot was walking under a known command

    def error(self) -> Array:
        """Return the (n,) tracking error; NaN where it is not scored."""
        return np.where(self.scored, metrics.tracking_error(self.command, self.velocity), np.nan)


def best_motion(run: Run) -> Motion | None:
    """Return the measured motion, or else the estimated one."""
    return run.truth or run.estimate


def planar_velocity(motion: Motion) -> Array:
    """Return (n, 3) vx, vy and wz: what a command asks for."""
    return np.column_stack([motion.linear_velocity[:, :2], motion.angular_velocity[:, 2]])


def is_walking(run: Run, times: Array) -> Array:
    """Return whether the mode was walking; without modes, whether a command was in force."""
    if run.modes:
        walking: Array = run.modes.held(times) == Mode.WALKING.value
        return walking & (latest(run.modes.time, times) >= 0)
    commands = commands_at(run, times)
    return np.ones(len(times), bool) if commands is None else np.isfinite(commands[:, 0])


def commands_at(run: Run, times: Array, answered: bool = False) -> Array | None:
    """Return the (n, 3) commands in force, NaN where none is known; None if the bag has none.

    Args:
        run: the run.
        times: (n,) s.
        answered: whether to leave out a step at the very time, which has had no effect yet.
    """
    series = run.command or run.cmd_vel
    if series is None:
        return None
    rows = latest(series.time, times - 2 * SAME_TIME * (answered and series is run.command))
    fresh = (rows >= 0) & (times - series.time[rows] <= COMMAND_LIFETIME + SAME_TIME)
    commands = np.where(fresh[:, None], series.values[rows], np.nan)
    if series is run.cmd_vel and run.setup:
        limit = np.array(run.setup.contract.command_limit)
        commands = np.clip(commands, -limit, limit)
    if series is run.cmd_vel and run.modes:  # the controller then stands still
        commands[~fresh | (run.modes.held(times) != Mode.WALKING.value)] = 0.0
    return commands


def track(run: Run) -> Tracking | None:
    """Return the run's velocities beside its commands, or None if it lacks either."""
    motion = best_motion(run)
    commands = commands_at(run, motion.time, answered=True) if motion else None
    if motion is None or commands is None or ("cmd_vel" in run.lacks and not run.command):
        return None
    scored = is_walking(run, motion.time) & np.isfinite(commands[:, 0])
    return Tracking(motion.time, commands, planar_velocity(motion), scored)


def mean_error(run: Run) -> float | None:
    """Return the run's tracking error, or None if the bag cannot give one."""
    found = track(run)
    return float(found.error()[found.scored].mean()) if found and found.scored.any() else None


def attitude(run: Run) -> tuple[Array, Array] | None:
    """Return times and (n, 4) quaternions from the best source that has them."""
    for source in (run.imu, run.truth, run.estimate):
        if source and source.quaternion is not None:
            return source.time, source.quaternion
    return None


def distance(motion: Motion, counted: Array) -> float:
    """Return the length, m, of the trunk's path in its own plane over the `counted` samples."""
    speed = np.linalg.norm(motion.linear_velocity[:, :2], axis=1)
    return float((0.5 * (speed[1:] + speed[:-1]) * intervals(motion.time))[counted[1:]].sum())


def seconds(time: Array, counted: Array) -> float:
    """Return the time that the `counted` samples cover."""
    return float(intervals(time)[counted[1:]].sum())


def intervals(time: Array) -> Array:
    """Return the s between samples. Nothing is known of a long gap, so it counts as no time."""
    spans = np.diff(time)
    return np.where(spans <= LONGEST_INTERVAL, spans, 0.0)

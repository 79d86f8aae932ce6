"""How well a run followed its commands, and on which simulated grounds."""

import contextlib
import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from soft_locomotion.bags.analysis.run import SAME_TIME, Motion, Run, latest
from soft_locomotion.control.velocity_source import COMMAND_LIFETIME
from soft_locomotion.evaluation import metrics
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.arrays import Array

LONGEST_INTERVAL = 0.5  # s between samples
_LEAP = 0.1  # m/s and rad/s between two commands
_FEWEST_LEAPS = 6
_SLOWEST_PUBLISHER, _QUICKER_THAN_A_HAND = 1.05, 0.25  # s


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
        commands = np.clip(commands, *run.setup.contract.command_range())
    if series is run.cmd_vel and run.modes:  # the controller then stands still
        commands[~fresh | (run.modes.held(times) != Mode.WALKING.value)] = 0.0
    return commands


def check_publishers(run: Run) -> None:
    """Two publishers show as single messages that leap away from the others, again and again."""
    if run.command or (sent := run.cmd_vel) is None:
        return
    leap = np.linalg.norm(sent.values[1:-1] - sent.values[:-2], axis=1)
    back = np.linalg.norm(sent.values[2:] - sent.values[:-2], axis=1)
    brief = np.diff(sent.time)[1:] < _QUICKER_THAN_A_HAND
    times = sent.time[1:-1][(leap > _LEAP) & (back < 0.25 * leap) & brief]
    if len(times) >= _FEWEST_LEAPS and np.median(np.diff(times)) < _SLOWEST_PUBLISHER:
        run.reject(
            "cmd_vel",
            f"from {times[0]:.1f} s, {run.topics['cmd_vel']} leaps to and fro between two "
            "commands, as with two publishers; the bag does not tell which one was meant",
        )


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


def ground_spans(run: Run, track: Tracking | None) -> list[dict[str, Any]] | None:
    """Return each ground in turn, with how the robot walked on it; None if the bag names none."""
    changes: list[tuple[float, dict[str, Any]]] = []
    for start, ground in _grounds(run):
        if changes and changes[-1][0] == start:
            changes.pop()
        if not changes or changes[-1][1] != ground:
            changes.append((start, ground))
    if not changes:
        return None
    starts = np.array([0.0, *(start for start, _ in changes[1:])])
    walked: Array = np.zeros(len(starts))
    steps = errors = walked
    if track:
        span = np.maximum(latest(starts, track.time), 0)[track.scored]
        weights = (np.r_[0.0, intervals(track.time)], track.scored, track.error())
        walked, steps, errors = (np.bincount(span, w[track.scored], len(starts)) for w in weights)
    ends = np.r_[starts[1:], max(run.duration, starts[-1])]
    return [
        {
            **ground,
            "start_s": float(starts[row]),
            "end_s": float(ends[row]),
            "walking_s": float(walked[row]),
            "tracking_error": float(errors[row] / steps[row]) if steps[row] else None,
        }
        for row, (_, ground) in enumerate(changes)
    ]


def walked_on(spans: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    """Return the spans in which the robot walked; if there are none, all."""
    return [span for span in spans or () if span["walking_s"]] or spans or []


def ground_change(spans: list[dict[str, Any]]) -> str:
    """Return a note if the ground was changed during the run."""
    if len(spans) < 2:
        return ""
    form = "{ground} (slope {slope_percent:g}%, stiffness x {stiffness:g})"
    return (
        f"the ground was changed during the run: from {form.format(**spans[0])} to "
        f"{form.format(**spans[-1])} at {spans[-1]['start_s']:.1f} s"
        + f", in {len(spans) - 1} changes" * (len(spans) > 2)
        + "; the figures mix them" * (len(walked_on(spans)) > 1)
    )


def _grounds(run: Run) -> list[tuple[float, dict[str, Any]]]:
    found = []
    for start, text in zip(run.scenes.time, run.scenes.values, strict=True) if run.scenes else ():
        with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
            scene = json.loads(text)
            found.append((float(start), _ground(scene["name"], scene, scene["ground"])))
    if run.setup and not found:
        with contextlib.suppress(ValueError, KeyError, TypeError):  # a robot's launch has none
            arguments, law = (run.setup.configuration[key] for key in ("arguments", "ground"))
            found.append((0.0, _ground(arguments["ground"], {"stiffness": 1, **arguments}, law)))
    return found


def _ground(name: object, setting: dict[str, Any], law: object) -> dict[str, Any]:
    return {
        "ground": str(name),
        "slope_percent": float(setting["slope"]),
        "stiffness": float(setting["stiffness"]),
        # A file may have been edited between two runs.
        "ground_sha256": hashlib.sha256(json.dumps(law, sort_keys=True).encode()).hexdigest(),
    }

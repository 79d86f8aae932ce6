"""The figures of a bag's report, as PNG. A figure is None if the bag lacks what it shows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from soft_locomotion.bags.analysis.delay import CANDIDATES
from soft_locomotion.bags.analysis.replay import TOLERANCE, Replay
from soft_locomotion.bags.analysis.summary import Analysis
from soft_locomotion.reports.figures import COLOURS, GREY, drawing, plain, png
from soft_locomotion.robot.description import JOINT_NAMES, LEG_NAMES
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.arrays import Array

_BINS = 1500  # more than a figure has pixels across
_GAIT_WINDOW = 3.0  # s
_LARGE = 0.25  # rad of difference; the same in every heat map, so that two can be compared
_SECONDS = "time, s"
_ABOVE = {"ncol": 3, "loc": "lower right", "bbox_to_anchor": (1, 1)}  # a legend's place
_BLUE, _RED, _GREEN, _PINK, _ORANGE, _SKY = COLOURS[:6]
_MODE_COLOURS = {mode.value: _ORANGE for mode in Mode} | {
    Mode.PASSIVE.value: GREY,
    Mode.STANDING_UP.value: _SKY,
    Mode.STANDING.value: _BLUE,
    Mode.WALKING.value: _GREEN,
    Mode.LYING_DOWN.value: _PINK,
    Mode.EMERGENCY_STOP.value: _RED,
}


def run_figures(analysis: Analysis) -> dict[str, bytes | None]:
    """Return the figures of one run, by name."""
    plots = (_velocities, _modes, _gait, _effort, _intervals, _latency)
    return {plot.__name__.removeprefix("_"): plot(analysis) for plot in plots}


def _thinned(time: Array, values: Array) -> tuple[Array, Array]:
    """Return a line that looks the same, with only the lowest and highest value of each bin."""
    if len(time) <= 2 * _BINS:
        return time, values
    starts = np.linspace(0, len(time), _BINS, endpoint=False).astype(int)
    extremes = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    return np.repeat(time[starts], 2), extremes.ravel()


def _velocities(analysis: Analysis) -> bytes | None:
    """The command and the velocity on each axis, and the error, which a long run still shows."""
    if (track := analysis.tracking) is None:
        return None
    with drawing(4, height=7.0, sharex=True) as (figure, axes):
        for axis, label in enumerate(("forward, m/s", "left, m/s", "turn, rad/s")):
            axes[axis].plot(*_thinned(track.time, track.velocity[:, axis]), lw=0.9, label="actual")
            axes[axis].plot(*_thinned(track.time, track.command[:, axis]), label="command")
            axes[axis].set_ylabel(label)
        if line := error_line(analysis):
            axes[3].plot(line[0] + track.time[track.scored][0], line[1], color=_GREEN)
        axes[3].set(ylabel="mean error", ylim=(0, None))
        axes[0].legend(**_ABOVE)
        axes[-1].set_xlabel(_SECONDS)
    return png(figure)


def _modes(analysis: Analysis) -> bytes | None:
    """The modes, emergency stops and falls."""
    values = analysis.values
    if not values["modes"]:
        return None
    seen = {span["mode"] for span in values["modes"]}
    names = [name for name in _MODE_COLOURS if name in seen]
    names += sorted(seen - set(names))[:4]
    with drawing(height=1.0 + 0.3 * len(names)) as (figure, axes):
        for row, name in enumerate(names):
            spans = [s for s in values["modes"] if s["mode"] == name]
            bars = [(span["start_s"], span["end_s"] - span["start_s"]) for span in spans]
            axes.broken_barh(bars, (row - 0.35, 0.7), color=_MODE_COLOURS.get(name, _ORANGE))
        trips = [trip["time_s"] for trip in values["guard_trips"]]
        marks = (("emergency stop", trips, _RED), ("fall", values["fall_times_s"], "black"))
        for label, times, colour in marks:
            if times:
                axes.vlines(times, -0.5, len(names) - 0.5, colour, "dashed", label=label)
                axes.legend(**_ABOVE)
        axes.set_yticks(range(len(names)), [plain(name[:24]) for name in names])
        axes.set(xlabel=_SECONDS, ylim=(len(names) - 0.5, -0.5))
    return png(figure)


def _gait(analysis: Analysis) -> bytes | None:
    """Which feet are down, and how high the others are, where the robot steps most."""
    feet = analysis.feet
    if feet is None or analysis.values["gait"] is None:
        return None
    lifted = np.r_[0, np.cumsum((~feet.down).any(axis=1) & analysis.walking)]
    ends = np.searchsorted(feet.time, feet.time + _GAIT_WINDOW)
    first = int((lifted[ends] - lifted[:-1]).argmax())
    rows = slice(first, ends[first])
    with drawing(2, height=4.4, sharex=True) as (figure, (diagram, heights)):
        for leg, name in enumerate(LEG_NAMES):
            time, colour = feet.time[rows], COLOURS[leg]
            diagram.fill_between(time, leg - 0.35, leg + 0.35, feet.down[rows, leg], color=colour)
            heights.plot(time, 1000 * feet.lift[rows, leg], color=colour, label=name)
        diagram.set_yticks(range(4), LEG_NAMES)
        diagram.set(ylim=(3.5, -0.5), title="Feet on the ground")
        heights.set(xlabel=_SECONDS, ylabel="mm", title="Lift of each foot")
    return png(figure)


def _effort(analysis: Analysis) -> bytes | None:
    """The largest torque of each kind of joint, and the power."""
    joints = analysis.run.joints
    if joints is None or joints.torque is None:
        return None
    with drawing(1 + (analysis.power is not None), height=4.2, sharex=True) as (figure, axes):
        axes = np.atleast_1d(axes)
        for segment, name in reversed(list(enumerate(("hip", "thigh", "calf")))):
            largest = np.abs(joints.torque[:, segment::3]).max(axis=1)
            axes[0].plot(*_thinned(joints.time, largest), lw=0.8, label=name)
        axes[0].set_ylabel("largest torque, N m")
        axes[0].legend(**_ABOVE)
        if analysis.power is not None:
            axes[1].plot(*_thinned(joints.time, analysis.power), lw=0.8)
            axes[1].set_ylabel("power, W")
        axes[-1].set_xlabel(_SECONDS)
    return png(figure)


def _intervals(analysis: Analysis) -> bytes | None:
    """The time between two messages."""
    topics = {"joint_targets": analysis.run.targets, "joint_states": analysis.run.joints}
    times = {name: found.time for name, found in topics.items() if found and len(found.time) > 2}
    if not times:
        return None
    with drawing(height=2.4) as (figure, axes):
        for name, time in times.items():
            axes.plot(*_thinned(time[1:], 1000 * np.diff(time)), lw=0.9, label=name)
        axes.set(xlabel=_SECONDS, ylabel="interval, ms", ylim=(0, 1.15 * axes.get_ylim()[1]))
        axes.legend(**_ABOVE)
    return png(figure)


def _latency(analysis: Analysis) -> bytes | None:
    """The controller's response times, and how well each delay fits."""
    response, misfit = analysis.response, analysis.delay.misfit
    if not (count := (response is not None) + (misfit is not None)):
        return None
    with drawing(1, count, height=3.0) as (figure, axes):
        axes = np.atleast_1d(axes)
        if response is not None:
            axes[0].hist(np.round(1000 * response, 6), 60, log=True)
            axes[0].set(xlabel="ms", ylabel="steps", title="State to target")
        if misfit is not None:
            axes[-1].semilogy(1000 * CANDIDATES, misfit)
            axes[-1].set(xlabel="delay, ms", ylabel="times the best", title="Error of the fit")
            if trained := analysis.values["latency"]["trained_delay_ms"]:
                axes[-1].axvspan(*trained, color=_GREEN, alpha=0.12, lw=0, label="trained for")
                axes[-1].legend(loc="lower right")
    return png(figure)


def error_line(analysis: Analysis) -> tuple[Array, Array] | None:
    """Return the s since the walk began and the mean tracking error, in bins of 0.4 s or more."""
    if (track := analysis.tracking) is None or not track.scored.any():
        return None
    time = track.time[track.scored] - track.time[track.scored][0]
    width = max(0.4, time[-1] / 400)
    bins = (time / width).astype(int)
    counts = np.bincount(bins)
    means = np.bincount(bins, track.error()[track.scored]) / np.where(counts, counts, np.nan)
    return (np.arange(len(means)) + 0.5) * width, means


def comparison(lines: Mapping[str, tuple[Array, Array]]) -> bytes:
    """Several runs' `error_line`."""
    with drawing(height=3.2) as (figure, axes):
        for name, line in lines.items():
            axes.plot(*line, label=plain(name[:40]))
        axes.set(xlabel="time since the walk began, s", ylabel="tracking error", ylim=(0, None))
        axes.legend(**_ABOVE)
    return png(figure)


def differences(replay: Replay) -> bytes:
    """Where the replayed targets differ from the recorded ones, in time and by joint."""
    size, time = np.abs(replay.difference()), replay.time
    largest = np.fmax.reduce(size, axis=1)
    row, joint = divmod(int(np.nanargmax(size)), 12)
    with drawing(3, height=7.6) as (figure, (whole, joints, closely)):
        whole.plot(*_thinned(time, largest), lw=0.9)
        whole.set(ylabel="rad", title="Largest difference of any joint")
        whole.set(xlim=(time[0], time[-1] + 0.01), ylim=(0, max(whole.get_ylim()[1], TOLERANCE)))
        _joint_map(figure, joints, time, size)
        near = np.abs(time - time[row]) < 1.0
        closely.plot(time[near], replay.recorded[near, joint], label="recorded")
        closely.plot(time[near], replay.replayed[near, joint], "--", label="replayed")
        closely.set(xlabel=_SECONDS, ylabel="rad", title=f"{JOINT_NAMES[joint]}, at its worst")
        closely.legend(**_ABOVE)
    return png(figure)


def _joint_map(figure: Any, axes: Any, time: Array, size: Array) -> None:
    starts = np.unique(np.linspace(0, len(time), 400, endpoint=False).astype(int))
    cells, edges = np.fmax.reduceat(size, starts).T, np.r_[time[starts], time[-1] + 0.01]
    mesh = axes.pcolormesh(edges, np.arange(13) - 0.5, cells, cmap="Oranges", vmin=0, vmax=_LARGE)
    axes.set_yticks(range(12), [name.removesuffix("_joint") for name in JOINT_NAMES], fontsize=8)
    axes.set(ylim=(11.5, -0.5), title="By joint", xlabel=_SECONDS)
    axes.grid(False)
    figure.colorbar(mesh, label="rad", pad=0.01, extend="max")

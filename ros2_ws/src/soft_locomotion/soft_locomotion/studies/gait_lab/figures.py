"""The laboratory's figures. Like the paper's, they follow the rear right leg."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from soft_locomotion.reports.figures import COLOURS, GREY, drawing, plain, png
from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.studies.gait_lab.gaits import JOINTS
from soft_locomotion.studies.gait_lab.study import Run
from soft_locomotion.studies.gait_lab.trace import SMOOTHING, Trace
from soft_locomotion.util.arrays import Array

PAPER_FORCES = {"tangential": 58.0, "normal": 122.0}  # N, the peaks of its Figs. 11 and 12

_LEG = LEG_NAMES.index("RR")
_CYCLES_SHOWN = 3


def positions(trace: Trace, period: float) -> bytes:
    """Draw Figs. 7 and 8: where the hip and the knee are, and the angles that put them there."""
    shown = _last_cycles(trace, period, _CYCLES_SHOWN)
    time = trace.time[shown]
    with drawing(3, 2, height=6.6, sharex=True) as (figure, axes):
        for joint, (forward, upward, angle) in enumerate(axes.T):
            moved = 1000.0 * (
                trace.joint_centres[shown, _LEG, joint] - trace.joint_centres[0, _LEG, joint]
            )
            forward.set_title(f"Fig. {7 + joint}: position of the {JOINTS[joint]}")
            forward.plot(time, moved[:, 0])
            forward.set_ylabel("forward of its start, mm")
            upward.plot(time, moved[:, 2])
            upward.set_ylabel("above its start, mm")
            angle.plot(time, np.degrees(trace.angle[shown, _LEG, joint]), label="actual")
            wanted = np.degrees(trace.target[shown, _LEG, joint])
            angle.plot(time, wanted, "--", color=COLOURS[1], linewidth=1.0, label="target")
            angle.set(xlabel="time, s", ylabel="angle, deg")
        _legend(figure, axes[2, 0])
        return png(figure)


def torques(trace: Trace, period: float) -> bytes:
    """Draw Figs. 9 and 10."""
    shown = _last_cycles(trace, period, _CYCLES_SHOWN)
    with drawing(1, 2, height=3.0, sharey=True) as (figure, axes):
        for joint, axis in enumerate(axes):
            axis.plot(trace.time[shown], trace.torque[shown, _LEG, joint], linewidth=1.0)
            axis.set(title=f"Fig. {9 + joint}: torque at the {JOINTS[joint]}", xlabel="time, s")
        axes[0].set_ylabel("N m")
        return png(figure)


def forces(trace: Trace, period: float) -> bytes:
    """Draw Figs. 11 and 12, with the paper's peaks."""
    shown = _last_cycles(trace, period, _CYCLES_SHOWN)
    time, smooth = trace.time[shown], trace.smoothed_force()[shown, _LEG]
    means = (np.hypot(smooth[:, 0], smooth[:, 1]), smooth[:, 2])
    with drawing(1, 2, height=3.4) as (figure, axes):
        for index, (name, published) in enumerate(PAPER_FORCES.items()):
            axis, peak = axes[index], trace.peak[shown, _LEG, index]
            axis.plot(time, peak, color=COLOURS[5], linewidth=0.7, label="instantaneous")
            axis.plot(time, means[index], color=COLOURS[0], label=f"{1000 * SMOOTHING:g} ms mean")
            axis.axhline(published, color=COLOURS[1], linestyle="--", label="the paper's peak")
            axis.set(title=f"Fig. {11 + index}: {name} force", xlabel="time, s", ylabel="N")
        _legend(figure, axes[0])
        return png(figure)


def soils(runs: Sequence[Run]) -> bytes:
    """Draw each soil's peak force and sinkage."""
    names = [run.label.removeprefix("soil_").replace("_", " ") for run in runs]
    rows = np.arange(len(runs))

    def column(key: str) -> Array:
        return np.array([run.values[key] for run in runs], float)

    with drawing(1, 2, height=3.4, sharey=True) as (figure, (force, sinkage)):
        peak, smooth = column("peak_normal_force_n"), column("smoothed_normal_force_n")
        force.barh(rows, peak, color=COLOURS[5], label="instantaneous")
        force.barh(rows, smooth, color=COLOURS[0], label=f"{1000 * SMOOTHING:g} ms mean")
        force.axvline(
            PAPER_FORCES["normal"], color=COLOURS[1], linestyle="--", label="the paper's peak"
        )
        force.set(title="Largest normal force on any foot", xlabel="N")
        force.set_yticks(rows, names)
        force.invert_yaxis()
        sinkage.barh(rows, 1000.0 * column("mean_sinkage_m"), color=GREY)
        sinkage.set(title="Mean sinkage of the feet that are down", xlabel="mm")
        _legend(figure, force)
        return png(figure)


def controllers(runs: Sequence[Run], period: float) -> bytes:
    """Draw each controller's error over its last cycle."""
    with drawing(1, 2, height=3.4, sharey=True) as (figure, axes):
        for run in runs:
            shown = _last_cycles(run.trace, period, 1)
            error = np.degrees(run.trace.target - run.trace.angle)[shown, _LEG]
            for joint, axis in enumerate(axes):
                axis.plot(run.trace.time[shown], error[:, joint], lw=1.1, label=plain(run.label))
        for name, axis in zip(JOINTS, axes, strict=True):
            axis.set(title=f"Error at the {name}", xlabel="time, s")
        axes[0].set_ylabel("target minus actual, deg")
        _legend(figure, axes[0])
        return png(figure)


def bodies(runs: Sequence[Run], period: float) -> bytes:
    """Draw how each body moves, and the load on its foot."""
    with drawing(1, 2, height=3.4) as (figure, (height, force)):
        for run in runs:
            trace, shown = run.trace, _last_cycles(run.trace, period, 2)
            height.plot(trace.time[shown], 1000.0 * trace.trunk[shown, 2], label=run.label)
            force.plot(trace.time[shown], trace.smoothed_force()[shown, _LEG, 2])
        height.set(title="Height of the body's middle", xlabel="time, s", ylabel="mm")
        title = f"Normal force, {1000 * SMOOTHING:g} ms mean"
        force.set(title=title, xlabel="time, s", ylabel="N")
        _legend(figure, height)
        return png(figure)


def _last_cycles(trace: Trace, period: float, cycles: int) -> Array:
    shown: Array = trace.time > trace.time[-1] - cycles * period
    return shown


def _legend(figure: Any, axis: Any) -> None:
    """Put the legend in a strip of its own, where it hides no curve."""
    handles, labels = axis.get_legend_handles_labels()
    figure.get_layout_engine().set(rect=(0.0, 0.08, 1.0, 0.92))
    figure.legend(handles, labels, loc="lower center", ncol=len(labels))

"""The figures of an evaluation, each as a PNG file's content."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.metrics import CONTACT_LOAD, ERROR_UNIT, WORKING_ERROR
from soft_locomotion.evaluation.parts import SWEEPS
from soft_locomotion.evaluation.protocol import PAPER_TRACKING_ERROR, sample_period
from soft_locomotion.evaluation.results import Result
from soft_locomotion.reports.figures import COLOURS, GREY, drawing, plain, png
from soft_locomotion.robot.description import JOINT_NAMES, LEG_NAMES

_TRACE_SECONDS = 2.5
_STIFFNESS, _DAMPING = "stiffness k_min, N/m", "damping c_down, N s/m"
_ERROR = f"tracking error, {ERROR_UNIT}"


def grid(result: Result) -> bytes:
    """The paper's Fig. 2, and beside it the same figures as a map with the falls."""
    rigid, *conditions = result.plan["grid"]
    k_min, c_down = (sorted({c.labels[key] for c in conditions}) for key in ("k_min", "c_down"))
    cells = result.cells_of(conditions)
    error = np.reshape([cell.tracking_error for cell in cells], (len(k_min), len(c_down)))
    on_rigid = result.cells[rigid].tracking_error
    known = error[np.isfinite(error)]
    # One scale for every report, so that a colour always means the same error.
    colours: dict[str, Any] = {"cmap": "viridis", "vmin": 0.0, "vmax": WORKING_ERROR}
    widths = {"width_ratios": (1.1, 1)}
    with drawing(1, 2, height=4.8, gridspec_kw=widths) as (figure, (place, flat)):
        spot = place.get_subplotspec()
        solid: Any = figure.add_subplot(spot, projection="3d", computed_zorder=False)
        place.remove()
        x, y = np.meshgrid(np.log10(k_min), np.log10(c_down), indexing="ij")
        if np.isfinite(on_rigid):
            margin = np.array([[-0.12, -0.12], [0.12, 0.12]])
            plane = (x[::4, ::4] + margin, y[::4, ::4] + margin.T, np.full((2, 2), on_rigid))
            solid.plot_surface(*plane, color=COLOURS[1], alpha=0.3, shade=False, zorder=1)
            solid.plot([], [], "s", color=COLOURS[1], alpha=0.5, label=f"rigid: {on_rigid:.3f}")
        if known.size:
            solid.plot_surface(x, y, error, ec="white", lw=0.4, alpha=0.9, zorder=2, **colours)
        rim = ([0, 0, -1, -1, 0], [0, -1, -1, 0, 0])
        paper = f"the paper, rigid: {PAPER_TRACKING_ERROR}"
        solid.plot(x[rim], y[rim], PAPER_TRACKING_ERROR, "--", color=GREY, lw=1, label=paper)
        solid.set_xticks(np.log10(k_min), [f"{value / 1000:g}k" for value in k_min])
        solid.set_yticks(np.log10(c_down), [f"{value:g}" for value in c_down])
        solid.set(xlabel=_STIFFNESS, ylabel=_DAMPING)
        solid.set_zlim(0.0, known.max(initial=WORKING_ERROR))
        solid.view_init(20, 55)
        solid.set_title(f"{plain(result.name)}\n{_ERROR}")
        solid.legend(loc="upper left", ncol=2)
        # Until 3D axes have been drawn once, Matplotlib 3.10 finds them too wide to lay out.
        solid.draw(solid.figure.canvas.get_renderer())

        image = flat.imshow(error.T, origin="lower", aspect="auto", **colours)
        figure.colorbar(image, ax=flat, extend="max", label=_ERROR)
        for (row, column), cell in zip(np.ndindex(error.shape), cells, strict=True):
            dark = cell.tracking_error < 0.5 * WORKING_ERROR
            mean = f"{cell.tracking_error:.3f}\n" if cell.falls < cell.episodes else ""
            style: dict[str, Any] = {"color": "white" if dark or cell.falls else "black"}
            if cell.falls:
                style["backgroundcolor"] = COLOURS[1]
            label = f"{mean}{cell.falls} fell"
            flat.text(row, column, label, fontsize=9, ha="center", va="center", **style)
        flat.set_xticks(range(len(k_min)), [f"{value:g}" for value in k_min])
        flat.set_yticks(range(len(c_down)), [f"{value:g}" for value in c_down])
        flat.set(xlabel=_STIFFNESS, ylabel=_DAMPING, title=f"{cells[0].episodes} episodes a cell")
        flat.grid(False)
    return png(figure)


def sweeps(results: Sequence[Result]) -> bytes:
    """Tracking error and falls along each sweep, with their intervals."""
    names = list(results[0].limits)
    layout: dict[str, Any] = {"sharex": "col", "sharey": "row", "squeeze": False}
    width = min(13.0, 4.0 + 2.5 * len(names))
    with drawing(2, len(names), width=width, height=5.2, **layout) as (figure, axes):
        for name, (above, below) in zip(names, axes.T, strict=True):
            sweep, conditions = SWEEPS[name], results[0].plan[f"sweep-{name}"]
            for index, result in enumerate(results):
                cells, style = result.cells_of(conditions), _style(index)
                errors = [(cell.tracking_error, *cell.tracking_error_ci95) for cell in cells]
                rates = [(cell.fall_rate, *cell.fall_rate_ci95) for cell in cells]
                for panel, values in ((above, np.array(errors)), (below, 100 * np.array(rates))):
                    panel.plot(sweep.values, values[:, 0], label=plain(result.name), **style)
                    band = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
                    panel.fill_between(sweep.values, values[:, 1], values[:, 2], **band)
            above.axhline(WORKING_ERROR, color=GREY, linestyle="--", linewidth=1)
            above.set_title(name.title())
            below.set_xlabel(sweep.unit or "friction coefficient mu_k")
            if sweep.values[0] > sweep.values[-1]:
                below.invert_xaxis()
        axes[0, 0].set(ylabel=_ERROR, ylim=(0, min(1.2, axes[0, 0].get_ylim()[1])))
        axes[1, 0].set(ylabel="falls, %", ylim=(-3, 103))
        _legend(axes[0, 0], axes[0, -1])
    return png(figure)


def comparison(results: Sequence[Result], conditions: Sequence[Condition]) -> bytes:
    """Every policy's tracking error and falls, condition by condition."""
    rows, widths = np.arange(len(conditions)), {"width_ratios": (2, 1)}
    height = 1.0 + max(0.24 * len(conditions), 0.2 * min(len(results), 13))
    with drawing(1, 2, height=height, sharey=True, gridspec_kw=widths) as (figure, (left, right)):
        for index, result in enumerate(results):
            cells = result.cells_of(conditions)
            y = rows + 0.5 * ((index + 0.5) / len(results) - 0.5)
            style = {**_style(index), "linestyle": ""}
            error = np.array([cell.tracking_error for cell in cells])
            left.plot(error, y, label=plain(result.name), **style)
            right.plot([100 * cell.fall_rate for cell in cells], y, **style)
            bars = {"color": style["color"], "linewidth": 1}
            left.hlines(y, *np.transpose([cell.tracking_error_ci95 for cell in cells]), **bars)
            right.hlines(y, *100 * np.transpose([cell.fall_rate_ci95 for cell in cells]), **bars)
        left.set_yticks(rows, [plain(condition.name[-40:]) for condition in conditions])
        left.set(xlabel=_ERROR, xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
        right.set_xlabel("falls, %")
        _legend(left, right)
    return png(figure)


def gait(result: Result) -> bytes:
    """From standing to walking: the gait diagram, the soles' heights and two legs' torques."""
    conditions, heights = result.plan["traces"], {"height_ratios": (5, 7, 8, 8)}
    layout: dict[str, Any] = {"sharex": True, "sharey": "row", "gridspec_kw": heights}
    with drawing(4, len(conditions), height=7.5, **layout) as (figure, axes):
        for condition, (diagram, soles, *torques) in zip(conditions, axes.T, strict=True):
            period = sample_period(result.policy.metadata.contract.period)
            time = period * np.arange(1, round(_TRACE_SECONDS / period) + 1)
            load, clearance, torque = (own[: len(time)] for own in result.outcomes[condition].trace)
            for foot, leg in enumerate(LEG_NAMES):
                down = load[:, foot] > CONTACT_LOAD
                bar = {"color": COLOURS[foot], "linewidth": 0, "step": "mid"}
                diagram.fill_between(time, foot - 0.35, foot + 0.35, down, **bar)
                soles.plot(time, 100 * clearance[:, foot], lw=1, label=leg)
            diagram.set_yticks(range(4), LEG_NAMES)
            diagram.set(title=plain(condition.name), ylim=(3.6, -0.6), xlim=(0, _TRACE_SECONDS))
            soles.axhline(0, color=GREY, linewidth=0.8)
            for panel, first in zip(torques, (0, 6), strict=True):
                for joint, colour in enumerate(COLOURS[4:7], first):
                    label = JOINT_NAMES[joint].split("_")[1]
                    panel.plot(time, torque[:, joint], colour, lw=1, label=label)
            torques[-1].set_xlabel("s since the command")
        labels = ("bears load", "sole's height, cm", "FR torque, N m", "RR torque, N m")
        for panel, label in zip(axes[:, 0], labels, strict=True):
            panel.set_ylabel(label)
        for panel in axes[1:3, -1]:
            panel.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return png(figure)


def _style(index: int) -> dict[str, Any]:
    marker = "os^D"[index // len(COLOURS) % 4]
    return {"color": COLOURS[index % len(COLOURS)], "marker": marker, "markersize": 4}


def _legend(drawn_on: Any, beside: Any) -> None:
    handles, names = drawn_on.get_legend_handles_labels()
    if len(names) > 1:
        columns = 1 + len(names) // 13
        beside.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), ncol=columns)

"""The figures beside the scene: each foot's sinkage and load, and velocity plots."""

import math

import numpy as np
import viser

from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.util.arrays import Array
from soft_locomotion.viewer.colours import ACTUAL, COMMAND, FORCE, SINKAGE, TOUCH
from soft_locomotion.viewer.frame import PLOT_SECONDS, Frame
from soft_locomotion.viewer.touches import Touch

_PLOTS = ("forward, m/s", "left, m/s", "turn, rad/s")
_ACTUAL, _COMMAND, _FORCE, _SINKAGE = (f"rgb{c}" for c in (ACTUAL, COMMAND, FORCE, SINKAGE))
_PLOT_REACH = 1.3  # m/s or rad/s; a plot grows in such steps to hold its command
_FULL_MM, _FULL_NEWTONS = 60.0, 150.0  # at which a bar is full


class Readouts:
    """They fill viser's panel, which can be moved or folded away."""

    def __init__(self, gui: viser.GuiApi) -> None:
        gui.set_panel_label("Velocity and feet")
        self._captions, self._plots = [], []
        for _ in _PLOTS:
            self._captions.append(gui.add_html(""))
            self._plots.append(_add_plot(gui))
        self._feet = gui.add_html("")

    def show(self, frame: Frame, trace: Array, sinkage: Array | None, touches: list[Touch]) -> None:
        """Show `frame`, the `trace` of `View.show`, (4,) m of sinkage if known, and `touches`."""
        actual = "estimate" if frame.estimated else "actual"
        for axis, (caption, plot) in enumerate(zip(self._captions, self._plots, strict=True)):
            caption.content = (
                '<div style="padding:0 .75em;font-size:12px;display:flex;'
                f'justify-content:space-between"><b>{_PLOTS[axis]}</b>'
                f'<span style="color:{_COMMAND}">command <span id="command-{axis}">'
                f"{frame.command[axis]:+.2f}</span></span>"
                f'<span style="color:{_ACTUAL}">{actual} <span id="velocity-{axis}">'
                f"{frame.velocity[axis]:+.2f}</span></span></div>"
            )
            fastest = np.abs(trace[:, 1 + axis]).max(initial=0.0)
            scales = _scales(_PLOT_REACH * max(1, math.ceil(fastest / _PLOT_REACH)))
            if scales != plot.scales:  # the page makes a new plot for new scales
                plot.scales = scales
            plot.data = (trace[:, 0] - frame.time, trace[:, 1 + axis], trace[:, 4 + axis])
        self._feet.content = _feet_table(frame, sinkage) + _touch_line(touches)


def _scales(reach: float) -> dict[str, viser.uplot.Scale]:
    return {"x": {"time": False, "range": (-PLOT_SECONDS, 0.0)}, "y": {"range": (-reach, reach)}}


def _add_plot(gui: viser.GuiApi) -> viser.GuiUplotHandle:
    small = "10px sans-serif"
    return gui.add_uplot(
        (np.zeros(1),) * 3,
        ({}, {"stroke": _COMMAND, "width": 2}, {"stroke": _ACTUAL, "width": 1.5}),
        scales=_scales(_PLOT_REACH),
        axes=(
            {"size": 16, "font": small, "gap": 2, "ticks": {"show": False}},
            {"size": 20, "font": small, "space": 20, "ticks": {"show": False}},
        ),
        legend={"show": False},
        cursor={"show": False},
        height=80,
        padding=(2, 6, 0, 0),
    )


def _feet_table(frame: Frame, sinkage: Array | None) -> str:
    columns = {}
    if sinkage is not None:
        columns["sunk"] = [
            _bar(1000 * depth, _FULL_MM, "mm", _SINKAGE, "sunk") for depth in sinkage
        ]
    columns["force, from the torques" if frame.estimated else "force"] = [
        _bar(size, _FULL_NEWTONS, "N", _FORCE, "force")
        for size in np.linalg.norm(frame.foot_force, axis=1)
    ]
    header = "".join(f'<th style="text-align:left">{name}</th>' for name in columns)
    rows = "".join(
        f"<tr><td>{leg}</td>{''.join(cells)}</tr>"
        for leg, *cells in zip(LEG_NAMES, *columns.values(), strict=True)
    )
    return (
        '<div style="padding:0 .75em .5em">'
        '<table style="width:100%;table-layout:fixed;font-size:12px">'
        f'<tr><th style="width:2em"></th>{header}</tr>{rows}</table></div>'
    )


def _touch_line(touches: list[Touch]) -> str:
    """Name them, since the robot itself may hide their marks."""
    names = ", ".join(
        touch.name.replace("_", " ") + ("" if touch.load is None else f" {touch.load:.0f}&nbsp;N")
        for touch in touches
    )
    style = f"padding:0 .75em .5em;font-size:12px;color:rgb{TOUCH}"
    return f'<div style="{style}">touching: <span id="touches">{names}</span></div>' * bool(names)


def _bar(value: float, full: float, unit: str, colour: str, kind: str) -> str:
    share, pale = min(100.0, 100.0 * value / full), f"color-mix(in srgb,{colour} 45%,white)"
    return (
        f'<td class="{kind}" style="padding-left:.3em;background:linear-gradient(90deg,'
        f'{pale} {share:.0f}%,#f1f3f5 0)">{value:.0f} {unit}</td>'
    )

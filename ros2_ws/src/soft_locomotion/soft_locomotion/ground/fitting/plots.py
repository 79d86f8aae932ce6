"""Force curves of grounds, and the plot of a fit, each as a PNG file's content."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from soft_locomotion.ground.fitting.fit import GroundFit
from soft_locomotion.ground.fitting.soft_fit import SoftFit
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.ground.step import crush_gain
from soft_locomotion.reports.figures import COLOURS, GREY, drawing, plain, png

_WIDE_RANGE = 30.0  # of sinkages, beyond which their axis is logarithmic
_FOOT_SPEED = 0.3  # m/s, about that of a foot in soft ground


def force_curves(laws: Mapping[str, ContactLaw], standing_load: float) -> bytes:
    """Force against sinkage, and friction against slip. Similar grounds show their damping too."""
    most = 4.0 * standing_load
    reach = {name: min(law.resting_depth(most), 1.0) for name, law in laws.items()}
    wide = max(reach.values()) > _WIDE_RANGE * min(reach.values())
    with drawing(1, 2, width=11.0, height=4.2) as (figure, (force, friction)):
        for index, (name, law) in enumerate(laws.items()):
            dashes = "-" if isinstance(law, SoftLaw) else "--"
            style = {"color": COLOURS[index % len(COLOURS)], "linestyle": dashes}
            depth = reach[name] * np.geomspace(0.01 if wide else 1e-4, 1.0, 300)
            force.plot(1000 * depth, law.normal_force(depth, 0.0), label=plain(name[-30:]), **style)
            if not wide:
                moving = (law.normal_force(depth, sign * _FOOT_SPEED) for sign in (-1, 1))
                force.fill_between(1000 * depth, *moving, color=style["color"], alpha=0.12, lw=0)
            slip = np.linspace(0.0, 0.4, 400)
            friction.plot(slip, law.friction_coefficient(slip) * np.ones_like(slip), **style)
        title = "At rest" if wide else f"At rest; shaded to {_FOOT_SPEED} m/s in and out"
        force.set(title=title, xlabel="sinkage, mm", ylabel="force, N", ylim=(0, most))
        force.set_xscale("log" if wide else "linear")
        _mark_load(force, standing_load, "a standing Go1", "left" if wide else "right")
        friction.set(title="Friction", xlabel="slip, m/s", ylabel="coefficient", ylim=(0, None))
        friction.legend(*force.get_legend_handles_labels(), loc="upper left", bbox_to_anchor=(1, 1))
    return png(figure)


def fit_plot(fit: GroundFit, standing_load: float, heading: Sequence[str]) -> bytes:
    """The readings with the fitted force and stiffness, and the drop, below `heading`'s lines."""
    presses = fit.presses
    drop, damping = (fit.drop, fit.damping) if isinstance(fit, SoftFit) else (None, None)
    sinkage = presses.sinkage - fit.stiffness.curve.zero
    used = np.arange(len(sinkage)) != fit.stiffness.outlier
    law, depth = fit.under_indenter, fit.stiffness.depth
    band = fit.stiffness.band * crush_gain(depth, fit.crush_depth)
    farthest = max(1.15 * depth[-1], min(fit.under_foot.resting_depth(2.2 * standing_load), 1.0))
    farthest = min(farthest, fit.crush_depth)
    beyond = np.linspace(depth[-1], farthest, 50)
    panels = 3 if drop else 2
    wrap = textwrap.TextWrapper(50 * panels, break_on_hyphens=False).wrap
    lines = [piece for line in heading for piece in wrap(line)]
    width, height = 1.0 + 4.0 * panels, 4.0 + 0.17 * len(lines)
    with drawing(1, panels, width=width, height=height) as (figure, axes):
        figure.suptitle("\n".join(map(plain, lines)), x=0.01, ha="left", fontsize=10)
        force, stiffness = axes[:2]
        for panel, per_depth in ((force, 0), (stiffness, 1)):
            x, over = 1000 * depth[1:], depth[1:] ** per_depth
            panel.fill_between(x, *band[:, 1:] / over, alpha=0.2, linewidth=0, label="95% band")
            panel.plot(x, law.normal_force(depth[1:], 0.0) / over, label="fit")
            guess = law.normal_force(beyond, 0.0) / beyond**per_depth
            panel.plot(1000 * beyond, guess, ":", color=COLOURS[0], label="not measured")
            readings = presses.load[used] / sinkage[used] ** per_depth
            panel.plot(1000 * sinkage[used], readings, "o", ms=4, c=COLOURS[1], label="readings")
            panel.set(xlabel="sinkage, mm", xlim=(0, None), ylim=(0, None))
        force.set(title="Force", ylabel="load, N")
        force.plot(1000 * sinkage[~used], presses.load[~used], "x", c=GREY)
        stiffness.legend(loc="lower right")
        for load, label in ((standing_load, "a standing Go1"), (2 * standing_load, "on two feet")):
            # A larger indenter needs more load to sink as deep as a foot.
            as_deep = law.normal_force(min(fit.under_foot.resting_depth(load), farthest), 0.0)
            _mark_load(force, load if isinstance(fit, SoftFit) else float(as_deep), label)
        stiffness.set(title="Stiffness", ylabel="load over sinkage, N/m")
        if drop and damping:
            shown = drop.time <= damping.time[-1]
            logged = drop.sinkage[shown] - damping.zero
            axes[2].plot(drop.time[shown], 1000 * logged, ".", ms=4, c=COLOURS[1])
            axes[2].plot(damping.time, 1000 * damping.sinkage, color=COLOURS[0])
            axes[2].axhline(0, color=GREY, linewidth=0.8)
            axes[2].set(title=f"Drop of {drop.mass:g} kg", xlabel="time, s", ylabel="sinkage, mm")
            axes[2].invert_yaxis()
    return png(figure)


def _mark_load(axes: Any, load: float, label: str, side: str = "right") -> None:
    axes.axhline(load, color=GREY, linewidth=0.8, linestyle="--")
    place = {"transform": axes.get_yaxis_transform(), "ha": side, "va": "bottom"}
    axes.text(0.99 if side == "right" else 0.01, load, label, color=GREY, fontsize=8, **place)

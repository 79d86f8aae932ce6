"""A ground from measurements: its parameters, what they leave open, and its file."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from soft_locomotion.ground.damping_fit import DampingFit, fit_damping
from soft_locomotion.ground.files import SoftGround
from soft_locomotion.ground.measurements import Drop, Presses
from soft_locomotion.ground.stiffness_fit import Interval, StiffnessFit, fit_stiffness
from soft_locomotion.settings import parse_settings

UNITS = {
    **dict.fromkeys(("k_min", "k_max"), "N/m"),
    "l_t": "m",
    **dict.fromkeys(("c_down", "c_up"), "N s/m"),
    **dict.fromkeys(("mu_k", "mu_s"), ""),
}

# What is assumed where nothing was measured; these suit the presets.
_DAMPING_PER_ROOT_STIFFNESS = 1.9  # sqrt(kg)
_REBOUND_SHARE = 0.5
_FRICTION = 0.7
_STATIC_FRICTION_RATIO = 9 / 7

_WIDEST = 2.0  # an interval's high end over its low end, for the value to count as determined
_POOR_MISFIT = 0.08


@dataclass(frozen=True)
class GroundFit:
    """A fitted ground. `undetermined` says, for each parameter left open, why and what to do."""

    ground: SoftGround
    stiffness: StiffnessFit
    damping: DampingFit | None
    intervals: dict[str, Interval]
    undetermined: dict[str, str]
    notes: tuple[str, ...]

    def file(self) -> str:
        """Return the ground file."""
        about = {"format_version": 1, "description": self.ground.description, "origin": "measured"}
        lines = [yaml.safe_dump({**about, "law": "soft"}, sort_keys=False).rstrip()]
        for name, unit in UNITS.items():
            remark = "; ".join(filter(None, [unit, self.certainty(name)]))
            lines.append(f"{name}: {getattr(self.ground, name):.10g} # {remark}")
        return "\n".join(lines) + "\n"

    def certainty(self, name: str) -> str:
        """Return a phrase for how well the parameter is known."""
        if name not in self.intervals:
            return "assumed" if name in self.undetermined else "given"
        low, high = self.intervals[name]
        if math.isinf(high):
            return f"undetermined, at least {_rounded(low, 3):g}" if low else "undetermined"
        bounds = f"{_rounded(low, 3):g} to {_rounded(high, 3):g}"
        return f"undetermined, {bounds}" if name in self.undetermined else f"95%: {bounds}"


def fit_ground(
    presses: Presses,
    drop: Drop | None = None,
    friction: float | None = None,
    description: str = "",
    walking_load: float = 0.0,
) -> GroundFit:
    """Fit the soft law. `walking_load`, N, is what the measurements should reach."""
    stiffness = fit_stiffness(presses)
    c_down = _DAMPING_PER_ROOT_STIFFNESS * math.sqrt(stiffness.k_min)
    mu_k = _FRICTION if friction is None else friction
    values = {name: getattr(stiffness, name) for name in stiffness.intervals}
    values |= {"c_down": c_down, "c_up": _REBOUND_SHARE * c_down}
    values |= {"mu_k": mu_k, "mu_s": _STATIC_FRICTION_RATIO * mu_k}

    def ground() -> SoftGround:
        rounded = {name: _rounded(value, 4) for name, value in values.items()}
        about = {"description": description, "origin": "measured"}
        return parse_settings(SoftGround, {**about, **rounded}, "the fitted ground")

    damping = fit_damping(ground().contact_law(), drop) if drop else None
    intervals = dict(stiffness.intervals)
    if damping:
        values |= {"c_down": damping.c_down, "c_up": damping.c_up}
        intervals |= damping.intervals
    fit = GroundFit(ground(), stiffness, damping, intervals, {}, ())
    return dataclasses.replace(
        fit,
        undetermined=dict(_undetermined(fit, presses, friction is not None)),
        notes=(*presses.notes, *_doubts(fit, presses, walking_load)),
    )


def _undetermined(
    fit: GroundFit, presses: Presses, has_friction: bool
) -> Iterator[tuple[str, str]]:
    deepest = f"{1000 * presses.sinkage.max():.3g} mm"
    if not fit.stiffness.stiffens:
        beyond = f"down to {deepest} a plain spring fits as well; heavier loads may show it stiffen"
    else:
        beyond = f"the ground may still be stiffening at {deepest}; add heavier loads"
    for name, (low, high) in fit.intervals.items():
        if high <= _WIDEST * low:
            continue
        if name.startswith("c_"):
            yield name, "the drop shows too little of it; film faster, or drop more mass"
        elif math.isinf(high):
            yield name, beyond
        elif name == "k_min":
            yield name, "the readings say too little of the first touch; add lighter loads"
        else:
            yield name, "the readings are too few or too scattered; add more"
    if not fit.damping:
        for name in ("c_down", "c_up"):
            yield name, "weights at rest say nothing of damping; log a drop and give --drop"
    if not has_friction:
        yield "mu_k", "pressing says nothing of friction; measure it and give --friction"
    yield "mu_s", "it is set to 9/7 of mu_k"


def _doubts(fit: GroundFit, presses: Presses, walking_load: float) -> Iterator[str]:
    if presses.load.max() < walking_load:
        yield (
            f"The heaviest load is {presses.load.max():.0f} N, and a trotting Go1 puts "
            f"{walking_load:.0f} N or more on a foot. Beyond the readings the curve is a guess."
        )
    if fit.stiffness.misfit > _POOR_MISFIT:
        yield (
            f"The law misses the loads by {fit.stiffness.misfit:.0%}. Look at the plot for a slip "
            "of the pen, or for a ground that softens with depth, which the law cannot follow."
        )
    if fit.damping and fit.damping.misfit > _POOR_MISFIT:
        yield (
            f"The law misses the drop by {fit.damping.misfit:.0%} of its depth, so the damping is "
            "doubtful. Check the mass, the units, and that zero is the surface."
        )
    if fit.damping and not 0.8 < fit.damping.stiffness_factor < 1.25:
        yield (
            f"In the drop the ground is {fit.damping.stiffness_factor:.2f} times as stiff as under "
            "weights. The file has the stiffness under weights."
        )


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")

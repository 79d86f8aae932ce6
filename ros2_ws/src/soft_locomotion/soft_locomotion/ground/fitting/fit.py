"""A ground from measurements: its parameters, what they leave open, and its file."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.ground.files import SoftGround
from soft_locomotion.ground.fitting.damping_fit import DampingFit, fit_damping
from soft_locomotion.ground.fitting.measurements import Drop, Presses, check_free_fall
from soft_locomotion.ground.fitting.preload import hidden_preload
from soft_locomotion.ground.fitting.scatter import persistence
from soft_locomotion.ground.fitting.stiffness_fit import Interval, StiffnessFit, fit_stiffness

UNITS = {
    **dict.fromkeys(("k_min", "k_max"), "N/m"),
    "l_t": "m",
    **dict.fromkeys(("c_down", "c_up"), "N s/m"),
    **dict.fromkeys(("mu_k", "mu_s"), ""),
}
PLAIN_NAMES = {
    "k_min": "stiffness at first touch",
    "k_max": "stiffness deep down",
    "l_t": "depth at which it stops stiffening",
    "c_down": "damping on the way down",
    "c_up": "damping on the way up",
    "mu_k": "sliding friction",
    "mu_s": "static friction",
}

# What is assumed where nothing was measured; these suit the presets.
_DAMPING_PER_ROOT_STIFFNESS = 1.9  # sqrt(kg)
_REBOUND_SHARE = 0.5
_FRICTION = 0.7
_STATIC_FRICTION_RATIO = 9 / 7

_WIDEST = 2.0  # an interval's high end over its low end, for the value to count as determined
_POOR_MISFIT, _WORST_MISFIT = 0.08, 0.25
_LEAST_SHIFT = 5e-5  # m of a fitted zero that are worth a word


@dataclass(frozen=True)
class GroundFit:
    """A fitted ground. `undetermined` says, for each parameter left open, why and what to do."""

    ground: SoftGround
    stiffness: StiffnessFit
    damping: DampingFit | None
    intervals: dict[str, Interval]
    undetermined: dict[str, str]
    notes: tuple[str, ...]

    @property
    def misses(self) -> str:
        """Which measurements the law follows too poorly for its figures to be trusted, if any."""
        fits = {"the loads": self.stiffness, "the drop": self.damping}
        return " and ".join(name for name, f in fits.items() if f and f.misfit > _POOR_MISFIT)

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
    if preload := hidden_preload(presses, stiffness):
        presses, stiffness = _with_preload(presses, *preload)
    if stiffness.misfit > _WORST_MISFIT:
        raise SoftLocomotionError(
            f"no ground is written, because the law misses the loads by {stiffness.misfit:.0%}: "
            f"{_cause_of_misfit(stiffness)}"
        )
    c_down = _DAMPING_PER_ROOT_STIFFNESS * math.sqrt(stiffness.k_min)
    mu_k = _FRICTION if friction is None else friction
    values = {name: getattr(stiffness, name) for name in stiffness.intervals}
    values |= {"c_down": c_down, "c_up": _REBOUND_SHARE * c_down}
    values |= {"mu_k": mu_k, "mu_s": _STATIC_FRICTION_RATIO * mu_k}

    def ground() -> SoftGround:
        rounded = {name: _rounded(value, 4) for name, value in values.items()}
        about = {"description": description, "origin": "measured"}
        return parse_settings(SoftGround, {**about, **rounded}, "the fitted ground")

    low, high = stiffness.intervals["k_min"]
    k_min_error = min((high - low) / 4.0, stiffness.k_min / 2.0)
    damping = fit_damping(ground().contact_law(), drop, k_min_error) if drop else None
    intervals = dict(stiffness.intervals)
    if drop and damping:
        check_free_fall(drop, damping.zero)
        if damping.scale is not None:
            raise SoftLocomotionError(
                f"the dropped ball moves as if gravity were {damping.scale:.2g} times its true "
                "value; check the film's scale and frame rate, and that the guide runs freely"
            )
        values |= {"c_down": damping.c_down, "c_up": damping.c_up}
        intervals |= damping.intervals
    fit = GroundFit(ground(), stiffness, damping, intervals, {}, ())
    return dataclasses.replace(
        fit,
        undetermined=dict(_undetermined(fit, friction is not None)),
        notes=(
            *_doubts(fit, presses, walking_load),
            *presses.notes,
            *(drop.notes if drop else ()),
            *_corrections(fit, presses, drop),
        ),
    )


def _with_preload(presses: Presses, preload: float, margin: float) -> tuple[Presses, StiffnessFit]:
    """Return the whole loads, and a fit whose intervals allow for the preload's margin, N."""
    note = (
        f"The loads fit far better if the force was set to zero at a preload of {preload:.2g} N. "
        "That is added to each. To be sure, set the force to zero in the air, and measure again."
    )
    loose = dataclasses.replace(
        presses, notes=(*presses.notes, note), zero=None, earliest=-math.inf
    )
    tables = [
        dataclasses.replace(loose, load=presses.load + preload + off)
        for off in (0.0, -margin, margin)
    ]
    fits = [fit_stiffness(table) for table in tables]
    intervals = {
        name: (min(f.intervals[name][0] for f in fits), max(f.intervals[name][1] for f in fits))
        for name in fits[0].intervals
    }
    return tables[0], dataclasses.replace(fits[0], intervals=intervals)


def _undetermined(fit: GroundFit, has_friction: bool) -> Iterator[tuple[str, str]]:
    deepest = f"{1000 * fit.stiffness.depth[-1]:.3g} mm"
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
        elif "loads" in fit.misses:
            yield name, "the law does not follow the readings"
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
        cause = _cause_of_misfit(fit.stiffness)
        yield f"The law misses the loads by {fit.stiffness.misfit:.0%}: {cause}."
    if fit.damping and fit.damping.misfit > _POOR_MISFIT:
        yield (
            f"The law misses the drop by {fit.damping.misfit:.0%} of its depth, so the damping is "
            "doubtful. Compare the log with the curve in the plot."
        )
    if fit.damping and not 0.8 < fit.damping.stiffness_factor < 1.25:
        yield (
            f"In the drop the ground is {fit.damping.stiffness_factor:.2f} times as stiff as under "
            "weights. The file has the stiffness under weights."
        )


def _cause_of_misfit(stiffness: StiffnessFit) -> str:
    """Say only what the errors show."""
    if stiffness.softens:
        return "the ground softens with depth, which the law cannot follow"
    if persistence(stiffness.errors) > 0.5:
        return "they lie on a curve of another shape than the law's"
    return "they do not lie on one curve of the law's shape; measure at one place, in one way"


def _corrections(fit: GroundFit, presses: Presses, drop: Drop | None) -> Iterator[str]:
    if (stray := fit.stiffness.stray) is not None:
        yield (
            f"The reading of {presses.load[stray]:.3g} N at "
            f"{1000 * presses.as_written(presses.sinkage[stray]):.3g} mm lies far from the curve "
            "of all the others, and is left out."
        )
    zero = fit.stiffness.zero
    if abs(zero) > _LEAST_SHIFT:
        other = "the top is very soft" if zero > 0.0 else "the ground softens"
        doubt = "" if presses.zero is None else f" If you are sure of the table's zero, {other}."
        yield (
            "The loads fit best with their zero, the ground's surface, where the table has "
            f"{1000 * presses.as_written(zero):.1f} mm. Sinkage is counted from there.{doubt}"
        )
    if drop and fit.damping and abs(fit.damping.zero) > _LEAST_SHIFT:
        yield (
            "The drop fits best with its zero, the ground's surface, where the log has "
            f"{1000 * drop.direction * fit.damping.zero:.1f} mm."
        )


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")

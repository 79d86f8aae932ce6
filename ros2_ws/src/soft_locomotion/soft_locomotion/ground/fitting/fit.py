"""A ground from measurements: its parameters, what they leave open, and its file."""

import math
from collections.abc import Iterator

import yaml

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.ground.files import SoftGround
from soft_locomotion.ground.fitting.damping_fit import fit_damping
from soft_locomotion.ground.fitting.measurements import Drop, Presses
from soft_locomotion.ground.fitting.preload import fit_with_preload
from soft_locomotion.ground.fitting.residuals import autocorrelation

PARAMETERS = {  # each one's plain name and unit
    "k_min": ("stiffness at first touch", "N/m"),
    "k_max": ("stiffness deep down", "N/m"),
    "l_t": ("depth at which it stops stiffening", "m"),
    "c_down": ("damping on the way down", "N s/m"),
    "c_up": ("damping on the way up", "N s/m"),
    "mu_k": ("sliding friction", ""),
    "mu_s": ("static friction", ""),
}

# What is assumed where nothing was measured; these suit the presets.
_DAMPING_PER_ROOT_STIFFNESS = 1.9  # sqrt(kg)
_REBOUND_SHARE = 0.5
_FRICTION = 0.7
_STATIC_FRICTION_RATIO = 9 / 7

_WIDEST = 2.0  # an interval's high end over its low end, for the value to count as determined
_POOR_MISFIT, _WORST_MISFIT = 0.08, 0.25  # above these, a fit gets a warning and is refused
_LEAST_SHIFT = 5e-5  # m; a fitted zero that moves less is not mentioned


class GroundFit:
    """The soft law, fitted to loads and perhaps to a drop. `friction` is a measured mu_k.

    Attributes:
        presses: The readings, with a preload added if the fit found one.
        intervals: The 95% interval of each parameter that was fitted.
        undetermined: For each parameter that the data leave open, why, and what to do.
    """

    def __init__(
        self,
        presses: Presses,
        drop: Drop | None = None,
        friction: float | None = None,
        description: str = "",
    ) -> None:
        self.presses, self.stiffness = fit_with_preload(presses)
        if self.stiffness.misfit > _WORST_MISFIT:
            raise SoftLocomotionError(f"no ground is written: the law {self._load_misfit()}")
        k_min, rise, l_t, _ = self.stiffness.curve
        c_down = _DAMPING_PER_ROOT_STIFFNESS * math.sqrt(k_min)
        mu_k = _FRICTION if friction is None else friction
        values = {"k_min": k_min, "k_max": k_min + rise, "l_t": l_t, "mu_k": mu_k}
        values["mu_s"] = _STATIC_FRICTION_RATIO * mu_k
        self.ground = _ground(description, **values, c_down=c_down, c_up=_REBOUND_SHARE * c_down)
        self.drop, self.damping, self.intervals = drop, None, dict(self.stiffness.intervals)
        if drop:
            low, high = self.intervals["k_min"]
            k_min_error = min((high - low) / 4.0, k_min / 2.0)
            self.damping = fit_damping(self.ground.contact_law(), drop, k_min_error)
            self.ground = _ground(description, **values, **self.damping.values)
            self.intervals |= self.damping.intervals
        self.undetermined = dict(self._undetermined(friction is not None))

    @property
    def poorly_fitted(self) -> str:
        """Which measurements the law follows too poorly for its figures to be trusted, if any."""
        fits = {"the loads": self.stiffness, "the drop": self.damping}
        return " and ".join(name for name, f in fits.items() if f and f.misfit > _POOR_MISFIT)

    @property
    def zero(self) -> float:
        """The m that the table of loads has at the ground's surface."""
        return self.presses.as_written(self.stiffness.curve.zero)

    @property
    def drop_zero(self) -> float | None:
        """The m that the drop's log has at the ground's surface."""
        return self.drop.direction * self.damping.zero if self.drop and self.damping else None

    def file(self) -> str:
        """Return the ground file."""
        about = {"format_version": 1, "description": self.ground.description, "origin": "measured"}
        text = yaml.safe_dump({**about, "law": "soft"}, sort_keys=False)
        for name, (_, unit) in PARAMETERS.items():
            remark = "; ".join(filter(None, [unit, self.certainty(name)]))
            text += f"{name}: {getattr(self.ground, name):.10g} # {remark}\n"
        return text

    def certainty(self, name: str) -> str:
        """Return a phrase for how well the parameter is known."""
        if name not in self.intervals:
            return "assumed" if name in self.undetermined else "given"
        low, high = (_rounded(end, 3) for end in self.intervals[name])
        if math.isinf(high):
            return f"undetermined, at least {low:g}" if low else "undetermined"
        return f"{'undetermined,' if name in self.undetermined else '95%:'} {low:g} to {high:g}"

    def notes(self, walking_load: float = 0.0) -> Iterator[str]:
        """Yield the warnings, then what was corrected. The loads should reach `walking_load`, N."""
        presses, damping = self.presses, self.damping
        if presses.load.max() < walking_load:
            yield (
                f"The heaviest load is {presses.load.max():.0f} N, and a trotting Go1 puts "
                f"{walking_load:.0f} N or more on a foot. Beyond the readings the curve is a guess."
            )
        if "loads" in self.poorly_fitted:
            yield f"The law {self._load_misfit()}."
        if damping and "drop" in self.poorly_fitted:
            yield (
                f"The law misses the drop by {damping.misfit:.0%} of its depth, so the damping is "
                "doubtful. Compare the log with the curve in the plot."
            )
        if damping and not 0.8 < damping.stiffness_factor < 1.25:
            yield (
                f"In the drop the ground is {damping.stiffness_factor:.2f} times as stiff as under "
                "weights. The file has the stiffness under weights."
            )
        yield from (*presses.notes, *(self.drop.notes if self.drop else ()))
        if (row := self.stiffness.outlier) is not None:
            mm = 1000 * presses.as_written(presses.sinkage[row])
            yield (
                f"The reading of {presses.load[row]:.3g} N at {mm:.3g} mm lies far from the curve "
                "of all the others, and is left out."
            )
        if abs(shift := self.stiffness.curve.zero) > _LEAST_SHIFT:
            other = "the top is very soft" if shift > 0.0 else "the ground softens"
            doubt = f" If you are sure of the table's zero, {other}."
            yield (
                f"The fit puts the ground's surface where the table has {1000 * self.zero:.1f} mm. "
                f"Sinkage is counted from there.{'' if presses.zero is None else doubt}"
            )
        if abs(zero := self.drop_zero or 0.0) > _LEAST_SHIFT:
            yield f"In the drop, the fit puts the surface where the log has {1000 * zero:.1f} mm."

    def _undetermined(self, has_friction: bool) -> Iterator[tuple[str, str]]:
        deepest = f"{1000 * self.stiffness.depth[-1]:.3g} mm"
        for name, (low, high) in self.intervals.items():
            if high <= _WIDEST * low:
                continue
            if name.startswith("c_"):
                yield name, "the drop shows too little of it; film faster, or drop more mass"
            elif math.isinf(high) and self.stiffness.stiffens:
                yield name, f"the ground may still be stiffening at {deepest}; add heavier loads"
            elif math.isinf(high):
                yield name, f"a plain spring fits as well down to {deepest}; add heavier loads"
            elif name == "k_min":
                yield name, "the readings say too little of the first touch; add lighter loads"
            elif "loads" in self.poorly_fitted:
                yield name, "the law does not follow the readings"
            else:
                yield name, "the readings are too few or too scattered; add more"
        if not self.damping:
            for name in ("c_down", "c_up"):
                yield name, "weights at rest do not show the damping; log a drop and give --drop"
        if not has_friction:
            yield "mu_k", "pressing does not show the friction; measure it and give --friction"
        yield "mu_s", "it is set to 9/7 of mu_k"

    def _load_misfit(self) -> str:
        """Name only a cause that the errors show."""
        cause = "they do not lie on one curve of the law's shape; measure at one place, in one way"
        if self.stiffness.softens:
            cause = "the ground softens with depth, which the law cannot follow"
        elif autocorrelation(self.stiffness.errors) > 0.5:
            cause = "they lie on a curve of another shape than the law's"
        return f"misses the loads by {self.stiffness.misfit:.0%}: {cause}"


def _ground(description: str, **values: float) -> SoftGround:
    rounded = {name: _rounded(value, 4) for name, value in values.items()}
    about = {"description": description, "origin": "measured"}
    return parse_settings(SoftGround, {**about, **rounded}, "the fitted ground")


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")

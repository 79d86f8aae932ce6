"""The soft law from loads, and perhaps from a drop."""

import math
from collections.abc import Iterator
from typing import ClassVar, cast

from soft_locomotion.ground.fitting.damping_fit import fit_damping
from soft_locomotion.ground.fitting.fit import (
    LEAST_SHIFT,
    POOR_MISFIT,
    GroundFit,
    Size,
    measured_ground,
)
from soft_locomotion.ground.fitting.measurements import Drop, Presses
from soft_locomotion.ground.fitting.preload import fit_with_preload
from soft_locomotion.ground.fitting.residuals import Curve
from soft_locomotion.ground.fitting.stiffness_fit import StiffnessFit
from soft_locomotion.ground.soft_law import SoftLaw

# What is assumed where nothing was measured; these suit the presets.
_DAMPING_PER_ROOT_STIFFNESS = 1.9  # sqrt(kg)
_REBOUND_SHARE = 0.5
_FRICTION = 0.7
_STATIC_FRICTION_RATIO = 9 / 7


class SoftFit(GroundFit):
    """`friction` is a measured mu_k."""

    PARAMETERS: ClassVar = {
        "k_min": ("stiffness at first touch", "N/m"),
        "k_max": ("stiffness deep down", "N/m"),
        "l_t": ("depth at which it stops stiffening", "m"),
        "c_down": ("damping on the way down", "N s/m"),
        "c_up": ("damping on the way up", "N s/m"),
        "mu_k": ("sliding friction", ""),
        "mu_s": ("static friction", ""),
    }

    def __init__(
        self,
        presses: Presses,
        drop: Drop | None = None,
        friction: float | None = None,
        description: str = "",
        size: Size | None = None,
    ) -> None:
        super().__init__(presses, size)
        k_min, rise, l_t, _ = self.stiffness.curve
        c_down = _DAMPING_PER_ROOT_STIFFNESS * math.sqrt(k_min)
        mu_k = _FRICTION if friction is None else friction
        values = {"k_min": k_min, "k_max": k_min + rise, "l_t": l_t, "mu_k": mu_k}
        values["mu_s"] = _STATIC_FRICTION_RATIO * mu_k
        self.ground = measured_ground(
            "soft", description, **values, c_down=c_down, c_up=_REBOUND_SHARE * c_down
        )
        self.drop, self.damping = drop, None
        if drop:
            low, high = self.intervals["k_min"]
            k_min_error = min((high - low) / 4.0, k_min / 2.0)
            law = cast("SoftLaw", self.ground.contact_law())
            self.damping = fit_damping(law, drop, k_min_error, self.crush_depth)
            self.ground = measured_ground("soft", description, **values, **self.damping.values)
            self.intervals |= self.damping.intervals
        self.undetermined = dict(self._undetermined(friction is not None))

    @property
    def poorly_fitted(self) -> str:
        """Which measurements the law follows too poorly for its figures to be trusted, if any."""
        fits = {"the loads": self.stiffness, "the drop": self.damping}
        return " and ".join(name for name, f in fits.items() if f and f.misfit > POOR_MISFIT)

    @property
    def drop_zero(self) -> float | None:
        """The m that the drop's log has at the ground's surface."""
        return self.drop.direction * self.damping.zero if self.drop and self.damping else None

    def _fit_curve(self, presses: Presses) -> tuple[Presses, StiffnessFit[Curve]]:
        return fit_with_preload(presses)

    def _warnings(self, walking_load: float) -> Iterator[str]:
        presses, damping = self.presses, self.damping
        if presses.load.max() < walking_load:
            yield (
                f"The heaviest load is {presses.load.max():.0f} N, and a trotting Go1 puts "
                f"{walking_load:.0f} N or more on a foot. Beyond the readings the curve is a guess."
            )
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
        yield from self.drop.notes if self.drop else ()
        if abs(zero := self.drop_zero or 0.0) > LEAST_SHIFT:
            yield f"In the drop, the fit puts the surface where the log has {1000 * zero:.1f} mm."

    def _undetermined(self, has_friction: bool) -> Iterator[tuple[str, str]]:
        deepest = f"{1000 * self.stiffness.depth[-1]:.3g} mm"
        for name, high in self._wide_intervals().items():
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

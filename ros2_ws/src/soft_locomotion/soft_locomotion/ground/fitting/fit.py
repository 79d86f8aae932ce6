"""A ground from measurements, for any law: its parameters, what they leave open, and its file."""

import abc
import math
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import yaml

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.files import Ground, parse_ground
from soft_locomotion.ground.fitting.crush import CrushedLaw
from soft_locomotion.ground.fitting.measurements import Presses
from soft_locomotion.ground.fitting.residuals import autocorrelation
from soft_locomotion.ground.fitting.stiffness_fit import StiffnessFit
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.ground.step import crush_gain

Size = tuple[float, float, float]  # length, width and thickness, m

POOR_MISFIT, _WORST_MISFIT = 0.08, 0.25  # above these, a fit gets a warning and is refused
LEAST_SHIFT = 5e-5  # m; a fitted zero that moves less is not mentioned
_WIDEST = 2.0  # an interval's high end over its low end, for the value to count as determined
_PASSES = 4
_TOO_THIN = "the ground stiffens less than a block so thin does; check --thickness"
# Where a block is put, and what is assumed of it and of the floor.
_AHEAD, _EDGE_RADIUS, _FLOOR_FRICTION = 0.8, 0.03, 0.7  # m, m and none


class GroundFit(abc.ABC):
    """A law that is fitted to loads. With a `size`, they were measured on a block on a floor.

    Attributes:
        PARAMETERS: The plain name and the unit of each.
        presses: The readings, with a preload added if the fit found one.
        ground: The material. In a block, it lacks the stiffening that the block gets from crush.
        crush_depth: The m at which the block bottoms out; infinite without one.
        intervals: The 95% interval of each parameter that was fitted.
        undetermined: For each parameter that the data leave open, why, and what to do.
    """

    PARAMETERS: ClassVar[dict[str, tuple[str, str]]]
    ground: Ground
    undetermined: dict[str, str]

    def __init__(self, presses: Presses, size: Size | None) -> None:
        self.size = size
        self.crush_depth = Block((0.0, 0.0), size, RigidLaw(0.0)).crush_depth if size else math.inf
        self.presses, self.stiffness = self._fit_without_crush(presses)
        if self.stiffness.misfit > _WORST_MISFIT:
            raise SoftLocomotionError(f"no ground is written: the law {self._load_misfit()}")
        self.intervals = dict(self.stiffness.intervals)

    @property
    def under_foot(self) -> ContactLaw:
        """What a foot feels of the ground that is written, with its crush."""
        return CrushedLaw(self.ground.contact_law(), self.crush_depth)

    @property
    def under_indenter(self) -> ContactLaw:
        """What the indenter feels of it, which should be what was measured."""
        return self.under_foot

    @property
    def poorly_fitted(self) -> str:
        """Which measurements the law follows too poorly for its figures to be trusted, if any."""
        return "the loads" if self.stiffness.misfit > POOR_MISFIT else ""

    @property
    def zero(self) -> float:
        """The m that the table of loads has at the ground's surface."""
        return self.presses.as_written(self.stiffness.curve.zero)

    def file(self) -> str:
        """Return the ground file."""
        about = {"format_version": 1, "description": self.ground.description, "origin": "measured"}
        text, material = yaml.safe_dump(about, sort_keys=False), f"law: {self.ground.law}\n"
        for name, (_, unit) in self.PARAMETERS.items():
            remark = "; ".join(filter(None, [unit, self.certainty(name)]))
            material += f"{name}: {getattr(self.ground, name):.10g} # {remark}\n"
        if not self.size:
            return text + material
        length, width, thickness = self.size
        return text + (
            f"law: rigid # the floor\nfriction: {_FLOOR_FRICTION} # assumed\nblocks:\n"
            f"  - centre: [{_AHEAD + 0.5 * length:g}, 0] # m, ahead of the robot\n"
            f"    size: [{length:g}, {width:g}, {thickness:g}] # m\n"
            f"    edge_radius: {min(_EDGE_RADIUS, 0.25 * thickness):g} # m; assumed\n"
            "    ground: # without the stiffening that the block gets from its thickness\n"
            + textwrap.indent(material, 6 * " ")
        )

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
        presses = self.presses
        yield from self._warnings(walking_load)
        if "loads" in self.poorly_fitted:
            yield f"The law {self._load_misfit()}."
        elif self.size and (excess := self.stiffness.errors[-1]) > POOR_MISFIT:
            yield f"At the deepest reading the block bears {excess:.0%} too much: {_TOO_THIN}."
        yield from presses.notes
        if (row := self.stiffness.outlier) is not None:
            mm = 1000 * presses.as_written(presses.sinkage[row])
            yield (
                f"The reading of {presses.load[row]:.3g} N at {mm:.3g} mm lies far from the curve "
                "of all the others, and is left out."
            )
        if abs(shift := self.stiffness.curve.zero) > LEAST_SHIFT:
            other = "the top is very soft" if shift > 0.0 else "the ground softens"
            doubt = f" If you are sure of the table's zero, {other}."
            yield (
                f"The fit puts the ground's surface where the table has {1000 * self.zero:.1f} mm. "
                f"Sinkage is counted from there.{'' if presses.zero is None else doubt}"
            )
        if self.size and (gain := crush_gain(self.stiffness.depth[-1], self.crush_depth)) > 1.01:
            yield (
                f"At the deepest reading, the floor below makes the block {gain:.3g} times as "
                "stiff. The simulator adds that, so the parameters are those of the material alone."
            )

    @abc.abstractmethod
    def _fit_curve(self, presses: Presses) -> tuple[Presses, StiffnessFit[Any]]:
        """Return the readings, perhaps corrected, and the law's fit to them."""

    @abc.abstractmethod
    def _warnings(self, walking_load: float) -> Iterator[str]:
        """Yield the notes that only this law has."""

    def _fit_without_crush(self, presses: Presses) -> tuple[Presses, StiffnessFit[Any]]:
        """The readings contain the crush, and the simulator adds it, so it is taken out of them.

        It depends on the place of the surface, which each pass knows better.
        """
        if not self.size:
            return self._fit_curve(presses)
        zero = presses.sinkage.min() if presses.zero is None else presses.zero
        if (deepest := presses.sinkage.max() - zero) >= self.crush_depth:
            raise SoftLocomotionError(
                f"a reading is {1000 * deepest:.3g} mm deep, but a block of that size bottoms out "
                f"at {1000 * self.crush_depth:.3g} mm; check --thickness, in m"
            )
        passes = []
        for _ in range(_PASSES):
            passes.append(self._fit_from(presses, zero))
            before, zero = zero, passes[-1][1].curve.zero
            if abs(zero - before) < 1e-3 * self.crush_depth:
                break
        if presses.zero is not None and len(passes) > 1:
            # Readings that stiffen less than the block can pass for a preload or a higher surface.
            as_stated = replace(presses, earliest=presses.zero, approached=True)
            passes.append(self._fit_from(as_stated, presses.zero))
        return min(passes, key=lambda each: each[1].misfit)

    def _fit_from(self, presses: Presses, zero: float) -> tuple[Presses, StiffnessFit[Any]]:
        """Take out the crush below `zero`, m. The errors are of the block that would be written."""
        gain = crush_gain(presses.sinkage - zero, self.crush_depth)
        corrected, fit = self._fit_curve(replace(presses, load=presses.load / gain))
        rows = [row for row in presses.sinkage.argsort() if row != fit.outlier]
        travel, load = presses.sinkage[rows], corrected.load * gain
        written = fit.curve.force(travel) * crush_gain(travel - fit.curve.zero, self.crush_depth)
        return replace(corrected, load=load), replace(fit, errors=written / load[rows] - 1.0)

    def _wide_intervals(self) -> dict[str, float]:
        """Return the high end of each interval that leaves its parameter undetermined."""
        return {name: high for name, (low, high) in self.intervals.items() if high > _WIDEST * low}

    def _load_misfit(self) -> str:
        """Name only a cause that the errors show."""
        cause = "they do not lie on one curve of the law's shape; measure at one place, in one way"
        if self.size and self.stiffness.errors[-1] > POOR_MISFIT:
            cause = _TOO_THIN
        elif self.stiffness.softens:
            cause = "the ground softens with depth, which the law cannot follow"
        elif autocorrelation(self.stiffness.errors) > 0.5:
            cause = "they lie on a curve of another shape than the law's"
        return f"misses the loads by {self.stiffness.misfit:.0%}: {cause}"


def measured_ground(law: str, description: str, **values: float) -> Ground:
    """Return the ground with those parameters, rounded as its file has them."""
    rounded = {name: _rounded(value, 4) for name, value in values.items()}
    about = {"law": law, "description": description, "origin": "measured"}
    return parse_ground({**about, **rounded}, "the fitted ground")


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")

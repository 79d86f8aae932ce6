"""Fitting sigma_flat, sigma_cone and the place of the surface to a sinkage test.

Given the surface, the load is linear in both. So each place of the surface is solved exactly, and
those that fit nearly as well as the best one give the 95% intervals.
"""

import functools
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.optimize import nnls

from soft_locomotion.ground.fitting import residuals
from soft_locomotion.ground.fitting.crush import CrushedLaw
from soft_locomotion.ground.fitting.fit import GroundFit, Size, measured_ground
from soft_locomotion.ground.fitting.measurements import Presses
from soft_locomotion.ground.fitting.stiffness_fit import StiffnessFit, without_outlier
from soft_locomotion.ground.fitting.stiffness_grid import Readings, cost_tolerance
from soft_locomotion.ground.granular_law import FRICTION, GranularLaw
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.util.arrays import Array

_ROUGHNESS = 0.001  # m by which even a levelled surface may be off the table's zero
_CONFIDENCE = 0.9975  # one-sided, before a zero that the table states is given up
_LEAST_SHARE = 1e-3  # of the larger parameter; a ground file takes no zero
_PLACES = 201


class GranularCurve(NamedTuple):
    """The granular law at rest, as force against travel."""

    sigma_flat: Any  # N/m3
    sigma_cone: Any  # N/m3
    radius: float  # m, of the indenter
    zero: Any  # m, the travel at which it touches

    def force(self, travel: Array) -> Array:
        """Return N at each travel, m."""
        law = GranularLaw(self.sigma_flat, self.sigma_cone, radius=self.radius)
        return np.asarray(law.bearing_force(travel - self.zero))


class GranularFit(GroundFit):
    """`radius`, m, is the indenter's, and `friction` is a measured one."""

    PARAMETERS: ClassVar = {
        "sigma_flat": ("resistance at first touch", "N/m3"),
        "sigma_cone": ("resistance deep down", "N/m3"),
        "friction": ("sliding friction", ""),
        "bulk_density": ("mass of a volume of ground", "kg/m3"),
        "c_drag": ("drag on a fast foot", ""),
    }

    def __init__(
        self,
        presses: Presses,
        radius: float,
        friction: float | None = None,
        description: str = "",
        size: Size | None = None,
    ) -> None:
        self._radius = radius
        super().__init__(presses, size)
        flat, cone, *_ = self.stiffness.curve
        values = {"sigma_flat": flat, "sigma_cone": cone, "friction": friction or FRICTION}
        self.ground = measured_ground("granular", description, **values)
        self.undetermined = dict(self._undetermined(friction is not None))

    @property
    def under_indenter(self) -> ContactLaw:
        """See `GroundFit`."""
        return CrushedLaw(self.ground.contact_law().for_radius(self._radius), self.crush_depth)

    def _fit_curve(self, presses: Presses) -> tuple[Presses, StiffnessFit[GranularCurve]]:
        fit_to = functools.partial(_fit, presses=presses, radius=self._radius)
        return presses, without_outlier(presses, fit_to)

    def _warnings(self, walking_load: float) -> Iterator[str]:
        deepest, trotting = self.stiffness.depth[-1], self.under_foot.resting_depth(walking_load)
        if deepest < trotting:
            yield (
                f"The deepest reading is {1000 * deepest:.0f} mm, and a trotting Go1 would sink "
                f"{1000 * trotting:.0f} mm or more. Beyond the readings the curve is a guess."
            )
        if not 0.8 < self._radius / GranularLaw.radius < 1.25:
            yield "The indenter is not of a foot's size. The law scales by area; real sand may not."

    def _undetermined(self, has_friction: bool) -> Iterator[tuple[str, str]]:
        depth = self.presses.sinkage - self.stiffness.curve.zero
        for name in self._wide_intervals():
            if self.poorly_fitted:
                yield name, "the law does not follow the readings"
            elif name == "sigma_cone" and depth.max() < 2.0 * self._radius:
                yield name, "the readings say too little of the deep ground; add heavier loads"
            elif name == "sigma_flat":
                yield name, "the readings say too little of the first touch; add lighter loads"
            else:
                yield name, "the readings are too few or too scattered; add more"
        if not has_friction:
            yield "friction", "pressing does not show the friction; measure it and give --friction"
        for name in ("bulk_density", "c_drag"):
            yield name, "a slow test shows no inertia; these were published for poppy seeds"


class _Profile:
    """The best fit for each of (m,) `zeros`: `sigmas` (m, 2), `cost` (m,) and their covariance."""

    def __init__(self, readings: Readings, radius: float, zeros: Array) -> None:
        travel, load, errors = readings
        self._radius, self.zeros = radius, zeros
        terms = _terms(travel - zeros[:, None], radius) / errors[:, None]
        solutions = [nnls(matrix, load / errors) for matrix in terms]
        self.sigmas = np.array([sigmas for sigmas, _ in solutions])
        self.cost = np.square([norm for _, norm in solutions])
        information = terms.swapaxes(1, 2) @ terms
        ridge = 1e-12 * information[:, :1, :1] * np.eye(2)  # readings at one depth tell only a sum
        self._covariance = np.linalg.inv(information + ridge)

    def best(self) -> GranularCurve:
        """Return the fit with the least cost."""
        row = self.cost.argmin()
        flat, cone = np.maximum(self.sigmas[row], _LEAST_SHARE * self.sigmas[row].max())
        return GranularCurve(float(flat), float(cone), self._radius, float(self.zeros[row]))

    def bounds(self, weights: Array, tolerance: float) -> Array:
        """Return (2, n): the range of `weights @ sigmas` within `tolerance` of the least cost."""
        slack = self.cost.min() + tolerance - self.cost
        allowed = slack >= 0.0
        variance = np.einsum("ni,mij,nj->mn", weights, self._covariance[allowed], weights)
        middle, half = self.sigmas[allowed] @ weights.T, np.sqrt(variance * slack[allowed, None])
        return np.array([(middle - half).min(axis=0).clip(min=0.0), (middle + half).max(axis=0)])


def _terms(depth: Array, radius: float) -> Array:
    """Return (..., 2): the N at each depth, m, per unit of sigma_flat and of sigma_cone."""
    parts = (GranularCurve(*unit, radius, 0.0).force(depth) for unit in ((1.0, 0.0), (0.0, 1.0)))
    return np.stack(list(parts), axis=-1)


def _fit(
    travel: Array, load: Array, presses: Presses, radius: float
) -> StiffnessFit[GranularCurve]:
    """Fit readings that are in order of travel. Each pass gives the next better weights."""
    # The first load is reached within this depth, since no part of the curve is much flatter.
    reach = 3.0 * load[0] * np.ptp(travel) / np.ptp(load)
    if presses.earliest < travel[0]:
        reach = min(reach, travel[0] - presses.earliest)
    zeros = travel[0] - reach * np.linspace(1.0, 0.01, _PLACES)
    readings = (travel, load, residuals.PRIOR_ERROR * load)
    for _ in range(2):
        curve = _Profile(readings, radius, zeros).best()
        readings = (travel, load, residuals.prior_errors(travel, load, curve))
    inflation = residuals.variance_inflation((curve.force(travel) - load) / readings[2])

    def tolerance(cost: Array, confidence: float = 0.975) -> float:
        return inflation * cost_tolerance(cost.min(), len(load) - 3, confidence)

    cost = _Profile(readings, radius, zeros).cost
    first, last = np.flatnonzero(cost <= cost.min() + tolerance(cost))[[0, -1]]
    closer = np.linspace(zeros[max(first - 1, 0)], zeros[min(last + 1, _PLACES - 1)], _PLACES)
    profile = _Profile(readings, radius, closer)
    curve = profile.best()
    if presses.zero is not None and presses.zero < travel[0]:
        held = _Profile(readings, radius, np.array([presses.zero]))
        if held.cost[0] <= profile.cost.min() + tolerance(profile.cost, _CONFIDENCE):
            # Past the cone, a shifted zero looks just like another sigma_flat.
            nearby = presses.zero + _ROUGHNESS * np.linspace(-1.0, 1.0, _PLACES)
            curve, profile = held.best(), _Profile(readings, radius, nearby)

    depth = np.linspace(0.0, travel[-1] - curve.zero, 100)
    flat, cone = profile.bounds(np.eye(2), tolerance(profile.cost)).T.tolist()
    return StiffnessFit(
        curve=curve,
        intervals={"sigma_flat": (flat[0], flat[1]), "sigma_cone": (cone[0], cone[1])},
        errors=curve.force(travel) / load - 1.0,
        depth=depth,
        band=profile.bounds(_terms(depth, radius), tolerance(profile.cost)),
    )

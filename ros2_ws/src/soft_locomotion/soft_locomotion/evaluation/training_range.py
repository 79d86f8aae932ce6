"""Whether a ground or a condition lies within what a policy met in training."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from soft_locomotion.control.contract import Metadata
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.ground.files import Ground, SoftGround, parse_ground
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.ground.terrain import Terrain

_ROUNDING = 1e-6
_RIGID = RigidLaw(0.0).k_min
_STEP_LENGTH = 0.14  # m; over this, the steepest slope of training rises less than its highest step

# What a file's key means where it does not say so, the unit that it is shown in, and that per SI.
_SHOWN = {
    "k_min": ("stiffness", " N/m", 1),
    "c_down": ("damping", " N s/m", 1),
    "mu_k": ("friction", "", 1),
    "k_normal": ("the soil's stiffness", "", 1),
    "k_max_ratio": ("deep over first stiffness", "", 1),
    "c_up_ratio": ("rising over sinking damping", "", 1),
    "l_t": ("depth of stiffening", " m", 1),
    "slope": ("", "%", 100),
    "delay": ("", " ms", 1000),
    "payload": ("", " kg", 1),
    "push": ("", " m/s", 1),
    "step": ("", " cm", 100),
    "bumps": ("", " cm", 100),
    **dict.fromkeys(("gyro_noise", "gyro_bias", "joint_velocity_noise"), ("", " rad/s", 1)),
    **dict.fromkeys(
        ("tilt_noise", "tilt_offset", "joint_position_noise", "joint_zero_offset"), ("", " rad", 1)
    ),
}


@dataclass(frozen=True)
class Comparison:
    """A quantity beside the range that training drew it from; None if it was never there."""

    name: str
    value: float
    trained: Sequence[float] | None

    @property
    def inside(self) -> bool:
        """Whether training covered the value."""
        if self.trained is None:
            return False
        low, high = self.trained
        return low - _ROUNDING <= self.value <= high + _ROUNDING

    def __str__(self) -> str:
        meaning, unit, scale = _SHOWN.get(self.name, ("", "", 1))
        trained = "trained never"
        if self.trained is not None:
            low, high = (scale * bound for bound in self.trained)
            trained = f"trained on {low:.5g} to {high:.5g}{unit}"
        remarks = "; ".join(filter(None, (meaning, trained)))
        return f"{self.name} {scale * self.value:.5g}{unit} ({remarks})"


def compare_law(metadata: Metadata, law: ContactLaw) -> Iterator[Comparison]:
    """Yield each of a ground's parameters whose range the policy file records."""
    trained, recipe = metadata.trained, _section(metadata, "ground")
    if not isinstance(law, SoftLaw):
        stiffness, _, friction = law.nominal()
        yield Comparison(law.FRICTIONS[0], friction, trained.mu_k)
        yield Comparison(law.STIFFNESSES[0], stiffness, _stiffness_range(metadata, law.kind))
        return
    yield Comparison("mu_k", law.mu_k, trained.mu_k)
    if law.k_min >= _RIGID:
        return
    yield Comparison("k_min", law.k_min, trained.k_min)
    if trained.k_min is None:
        return
    yield Comparison("c_down", law.c_down, trained.c_down)
    focus = _focus(metadata)
    also = _shape(focus.contact_law()) if isinstance(focus, SoftGround) else {}
    for name, value in _shape(law).items():
        if name in recipe:
            met = [*recipe[name], also.get(name, recipe[name][0])]
            yield Comparison(name, value, (min(met), max(met)))


def outside_training(metadata: Metadata, condition: Condition) -> list[str]:
    """Return each respect in which the condition goes beyond the policy's training."""
    trained, robot = metadata.trained, _section(metadata, "robot")
    own = condition.lattice.floor() if condition.lattice else condition.law
    laws = [own, *(condition.terrain.laws if condition.terrain else ())]
    comparisons = [comparison for law in laws for comparison in compare_law(metadata, law)]
    comparisons.append(Comparison("slope", condition.slope, trained.slope))
    comparisons += [Comparison("delay", delay, trained.delay) for delay in condition.delay]
    if condition.payload:
        comparisons.append(Comparison("payload", condition.payload, robot.get("payload")))
    if condition.push:
        pushes = (0.0, robot.get("push_speed", 0.0)) if robot.get("pushes_per_second") else None
        comparisons.append(Comparison("push", condition.push, pushes))
    if condition.sensors:
        errors = _section(metadata, "sensors")
        for name, size in condition.sensors:
            comparisons.append(Comparison(name, size, (0.0, errors.get(name, 0.0))))
    if condition.terrain and (step := _highest_step(condition.terrain)):
        steps, bumps = _shapes_met(metadata)
        comparisons.append(Comparison("step", step, (0.0, steps) if steps else None))
        if condition.bumps:
            comparisons.append(
                Comparison("bumps", condition.bumps, (0.0, bumps) if bumps else None)
            )
    reasons = [str(comparison) for comparison in comparisons if not comparison.inside]
    if condition.terrain and not _met_terrain(metadata):
        reasons.append("ground that varies from place to place (trained never)")
    if condition.lattice:
        reasons.append("ground with a mass of its own (trained never)")
    return list(dict.fromkeys(reasons))


def _section(metadata: Metadata, name: str) -> Mapping[str, Any]:
    section: Mapping[str, Any] = metadata.provenance.recipe.get(name) or {}
    return section


def _focus(metadata: Metadata) -> Ground | None:
    """Return the ground that `train --ground` dwelt on."""
    values = _section(metadata, "ground").get("focus")
    return parse_ground(values, "the policy's recipe") if values else None


def _shape(law: SoftLaw) -> dict[str, float]:
    rebound = {"c_up_ratio": law.c_up / law.c_down} if law.c_down else {}
    return {"k_max_ratio": law.k_max / law.k_min, "l_t": law.l_t, **rebound}


def _stiffness_range(metadata: Metadata, kind: type[ContactLaw]) -> tuple[float, float] | None:
    """Besides soft ground, training meets the recipe's soils and the ground that it focuses on."""
    recipe, focus = _section(metadata, "ground"), _focus(metadata)
    moduli = recipe["young_modulus"] if recipe.get("soil_share") else ()
    laws = [*map(SoilLaw.of_modulus, moduli), *([focus.contact_law()] if focus else [])]
    met = [law.nominal()[0] for law in laws if law.kind is kind]
    return (min(met), max(met)) if met else None


@functools.lru_cache(maxsize=8)
def _highest_step(terrain: Terrain) -> float:
    """Return the greatest rise or drop within a short way along x or y, to the mm."""
    reach = max(1, round(_STEP_LENGTH / terrain.spacing))
    rises = (
        np.abs(height[apart:] - height[:-apart]).max(initial=0.0)
        for height in (terrain.height, terrain.height.T)
        for apart in range(1, reach + 1)
    )
    return round(float(max(rises)), 3)


def _shapes_met(metadata: Metadata) -> tuple[float, float]:
    """Return the highest step and the highest bumps of training, m."""
    recipe, focus = _section(metadata, "ground"), _focus(metadata)
    step, bumps = 0.0, 0.0
    if any(share for _, share in recipe.get("terrain_share", ())):
        step, bumps = recipe.get("max_step", 0.0), recipe.get("max_bump", 0.0)
    if focus and (terrain := focus.terrain()):
        step = max(step, _highest_step(terrain))
        bumps = max(bumps, focus.bumps.height if focus.bumps else 0.0)
    return max(step, bumps), bumps


def _met_terrain(metadata: Metadata) -> bool:
    schedule, focus = _section(metadata, "ground").get("terrain_share", ()), _focus(metadata)
    return any(share for _, share in schedule) or (focus is not None and not focus.is_uniform)

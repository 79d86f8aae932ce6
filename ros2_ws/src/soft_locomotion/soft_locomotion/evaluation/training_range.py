"""Whether a ground or a condition lies within what a policy met in training."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from soft_locomotion.control.contract import Metadata
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.ground.files import Ground, UnknownLawError, parse_ground
from soft_locomotion.ground.granular_law import GranularLaw
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.util.arrays import Numeric

_ROUNDING = 1e-6
_RIGID = RigidLaw(0.0).k_min
_STEP_LENGTH = 0.14  # m; over this, the steepest slope of training rises less than its highest step
_POINTS_PER_SIDE = 9

# For each name: its meaning if that is not clear, the unit to show, and the factor from SI.
_SHOWN = {
    "k_min": ("stiffness", " N/m", 1),
    "c_down": ("damping", " N s/m", 1),
    "mu_k": ("friction", "", 1),
    "k_normal": ("the soil's stiffness", "", 1),
    "sigma_flat": ("sand's first resistance", " MN/m3", 1e-6),
    "sigma_cone": ("sand's deep resistance", " MN/m3", 1e-6),
    "k_max_ratio": ("deep over first stiffness", "", 1),
    "c_up_ratio": ("rising over sinking damping", "", 1),
    "l_t": ("depth of stiffening", " m", 1),
    "slope": ("", "%", 100),
    "delay": ("", " ms", 1000),
    "payload": ("", " kg", 1),
    "push": ("", " m/s", 1),
    "motor_strength": ("", "%", 100),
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
    value: Numeric
    trained: Sequence[float] | None

    @property
    def inside(self) -> bool:
        """Whether training covered the value."""
        if self.trained is None:
            return False
        low, high = self.trained
        return low - _ROUNDING <= float(self.value) <= high + _ROUNDING

    def __str__(self) -> str:
        meaning, unit, scale = _SHOWN.get(self.name, ("", "", 1))
        trained = "not met in training"
        if self.trained is not None:
            low, high = (scale * bound for bound in self.trained)
            trained = f"trained on {low:.5g} to {high:.5g}{unit}"
        remarks = "; ".join(filter(None, (meaning, trained)))
        return f"{self.name} {scale * self.value:.5g}{unit} ({remarks})"


class TrainingRange:
    """What a policy met in training, as far as its file says. Old files lack some recipe keys."""

    def __init__(self, metadata: Metadata) -> None:
        assert metadata.trained is not None, "an imported policy's file does not say"
        self._trained = metadata.trained
        recipe = metadata.provenance.recipe if metadata.provenance else {}
        self._ground, self._robot, self._sensors = (
            recipe.get(section) or {} for section in ("ground", "robot", "sensors")
        )
        self._focus = focus = _focus(self._ground.get("focus"))
        self._focus_laws = focus.all_laws() if focus else []
        self._drew_terrain = any(share for _, share in self._ground.get("terrain_share", ()))

    def compare_law(self, law: ContactLaw) -> Iterator[Comparison]:
        """Yield each of a ground's parameters whose range the policy file records."""
        trained, recipe = self._trained, self._ground
        in_focus = [
            each for each in self._focus_laws if each.kind is law.kind and not each.is_rigid
        ]
        yield Comparison(law.FRICTIONS[0], law.nominal()[2], trained.mu_k)
        if isinstance(law, GranularLaw):
            for name in law.STIFFNESSES:
                drawn = recipe[name] if recipe.get("sand_share") and trained.k_min else ()
                met = [*drawn, *(getattr(each, name) for each in in_focus)]
                yield Comparison(name, getattr(law, name), _span(met))
        elif not isinstance(law, SoftLaw):
            moduli = recipe["young_modulus"] if recipe.get("soil_share") else ()
            laws = [*map(SoilLaw.of_modulus, moduli), *in_focus]
            name = law.STIFFNESSES[0]
            met = [getattr(each, name) for each in laws if each.kind is law.kind]
            yield Comparison(name, getattr(law, name), _span(met))
        elif law.k_min < _RIGID:
            yield Comparison("k_min", law.k_min, trained.k_min)
            if trained.k_min is None:
                return
            yield Comparison("c_down", law.c_down, trained.c_down)
            shapes = [_shape(each) for each in in_focus if isinstance(each, SoftLaw)]
            for name, value in _shape(law).items():
                if bounds := recipe.get(name):
                    also = (shape[name] for shape in shapes if name in shape)
                    yield Comparison(name, value, _span([*bounds, *also]))

    def compare(self, condition: Condition) -> Iterator[Comparison]:
        """Yield each quantity of a condition that can be compared with training."""
        trained, robot = self._trained, self._robot
        own = condition.lattice.floor() if condition.lattice else condition.law
        for law in (own, *(condition.terrain.all_laws if condition.terrain else ())):
            yield from self.compare_law(law)
        yield Comparison("slope", condition.slope, trained.slope)
        yield from (Comparison("delay", delay, trained.delay) for delay in condition.delay)
        if condition.payload:
            yield Comparison("payload", condition.payload, robot.get("payload"))
        if condition.push:
            hardest = robot.get("push_speed", 0.0) if robot.get("pushes_per_second") else 0.0
            if robot.get("shoves_per_second"):
                hardest = max(hardest, robot["shove_speed"][-1][1])
            yield Comparison("push", condition.push, (0.0, hardest) if hardest else None)
        if condition.motors:
            weakest = np.min(condition.motors.strength) * condition.knee_strength
            one_weak = robot["weak_strength"] if robot.get("weak_share") else ()
            met = [*robot.get("motor_strength", (1.0,)), *one_weak]
            yield Comparison("motor_strength", weakest, _span(met))
        for name, size in condition.sensors or ():
            yield Comparison(name, size, (0.0, self._sensors.get(name, 0.0)))
        if condition.terrain and (step := _highest_step(condition.terrain)):
            yield self.compare_step(step)
            if condition.bumps:
                _, bumps = self._highest_shapes()
                yield Comparison("bumps", condition.bumps, (0.0, bumps) if bumps else None)

    def compare_step(self, height: float) -> Comparison:
        """Return that of a step of that height, m."""
        highest, _ = self._highest_shapes()
        return Comparison("step", height, (0.0, highest) if highest else None)

    @property
    def met_terrain(self) -> bool:
        """Whether any ground in training varied from place to place."""
        in_focus = self._focus is not None and not self._focus.is_uniform
        return self._drew_terrain or in_focus or self._trained.highest_block is not None

    @property
    def was_lifted(self) -> bool:
        """Whether any robot in training was held in the air."""
        return bool(self._robot.get("held_share"))

    @property
    def met_only_ramps(self) -> bool:
        """Whether it trained on steps before they were solid blocks. Sand came with the blocks."""
        return self.met_terrain and "sand_share" not in self._ground

    def _highest_shapes(self) -> tuple[float, float]:
        """Return the highest step and the highest bumps of training, m."""
        drawn, focus = self._ground if self._drew_terrain else {}, self._focus
        step, bumps = drawn.get("max_step", 0.0), drawn.get("max_bump", 0.0)
        step = max(step, self._trained.highest_block or 0.0)
        if focus and (terrain := focus.terrain()):
            step = max(step, _highest_step(terrain))
            bumps = max(bumps, focus.bumps.height if focus.bumps else 0.0)
        return max(step, bumps), bumps


def outside_training(metadata: Metadata, condition: Condition) -> list[str]:
    """Return each respect in which the condition goes beyond the policy's training, if known."""
    if metadata.trained is None:
        return []
    training = TrainingRange(metadata)
    reasons = [str(each) for each in training.compare(condition) if not each.inside]
    if condition.terrain and not training.met_terrain:
        reasons.append("ground that varies from place to place (not met in training)")
    terrain = condition.terrain
    if terrain and terrain.blocks and training.met_only_ramps and not reasons:
        reasons.append("blocks with vertical sides (trained only on ramps)")
    if condition.lifted and not training.was_lifted:
        reasons.append("being held in the air (not met in training)")
    if condition.run_up and condition.command[0][1] > (
        most := metadata.contract.command_range()[1][0]
    ):
        reasons.append(f"its speed (the command is clamped to {most:g} m/s)")
    if condition.lattice:
        reasons.append("ground with a mass of its own (not met in training)")
    return list(dict.fromkeys(reasons))


def _focus(values: dict[str, Any] | None) -> Ground | None:
    """Return the ground of `train --ground`. A user's law that is not added counts as not met."""
    try:
        focus = parse_ground(values, "the policy's recipe") if values else None
        if focus:
            focus.all_laws()
    except UnknownLawError:
        return None
    return focus


def _span(values: Sequence[Numeric]) -> tuple[float, float] | None:
    return (min(map(float, values)), max(map(float, values))) if values else None


def _shape(law: SoftLaw) -> dict[str, Numeric]:
    rebound = {"c_up_ratio": law.c_up / law.c_down} if law.c_down else {}
    return {"k_max_ratio": law.k_max / law.k_min, "l_t": law.l_t, **rebound}


@functools.lru_cache(maxsize=8)
def _highest_step(terrain: Terrain) -> float:
    """Return the greatest rise or drop within a short way, to the mm."""
    reach = max(1, round(_STEP_LENGTH / terrain.spacing))
    rises = [
        np.abs(height[apart:] - height[:-apart]).max(initial=0.0)
        for height in (terrain.height, terrain.height.T)
        for apart in range(1, reach + 1)
    ]
    for block in terrain.blocks:
        corners = block.corners(_STEP_LENGTH)
        around = np.linspace(corners, np.roll(corners, 1, axis=0), _POINTS_PER_SIDE)
        rises.append(block.top - terrain.top(*around.T)[0].min())
    return round(float(max(rises)), 3)

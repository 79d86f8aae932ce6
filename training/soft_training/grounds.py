"""Drawing the grounds of training: each episode's law, and the terrain that some start on."""

import dataclasses
import math

import numpy as np

from soft_locomotion.ground.files import parse_ground
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.mixed_law import MixedLaw, split
from soft_locomotion.ground.shapes import Bumps, Patch, build_terrain
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.util.arrays import Array
from soft_training.recipe import GroundRecipe, value_at

_SIDE = 24.0  # m, of the terrain
_PATCHES = 200
_PATCH_SIDE = (0.6, 2.5)  # m
_BEYOND_TERRAIN = 60.0  # m along x and y, where every terrain has ended in a level plane
_SOFTEST = 0.25  # of the logarithmic ranges of stiffness and damping
_FOCUS_SCATTER = 1.4  # the factor by which a measured ground may be off


class Grounds:
    """The grounds of one run.

    Attributes:
        terrain: shared by all robots, or None if the run has none.
    """

    def __init__(self, recipe: GroundRecipe, random: np.random.Generator) -> None:
        self._recipe, self._random = recipe, random
        focus = recipe.focus_ground()
        self._focus = focus.contact_law() if focus else None
        self.terrain = focus.terrain() if focus else None
        self._terrain_is_focus = self.terrain is not None
        if self.terrain is None and recipe.has_terrain:
            self.terrain = _draw_terrain(recipe, np.random.default_rng(recipe.terrain_seed))

    def draw(self, count: int, iteration: float) -> tuple[ContactLaw, Array, Array]:
        """Return the law, the (count,) slope and the (count, 2) starting place, m, of episodes."""
        recipe, random = self._recipe, self._random
        kind = random.random(count)
        slope = np.where(kind < 1.0 - recipe.steepest_share, random.random(count), 1.0)
        slope *= (kind >= recipe.level_share) * value_at(recipe.max_slope, iteration)
        soft = random.random(count) < value_at(recipe.soft_share, iteration)
        focused = self._pick(recipe.focus_share if self._focus else 0.0, count)
        shaped = self._pick(value_at(recipe.terrain_share, iteration), count)
        if self._terrain_is_focus:
            shaped = focused
        slope *= ~(shaped | focused)  # their friction was not chosen to hold a slope
        law = _draw_law(recipe, random, slope, soft)
        if self._focus is not None:
            factors = _FOCUS_SCATTER ** random.uniform(-1.0, 1.0, (3, count))
            law = MixedLaw([law, self._focus.scaled(*factors)], focused)
        return law, slope, self._places(shaped)

    def _pick(self, share: float, count: int) -> Array:
        return self._random.random(count) < share if share else np.zeros(count, bool)

    def _places(self, shaped: Array) -> Array:
        if self.terrain is None:
            return np.zeros((len(shaped), 2))
        size = self.terrain.spacing * np.array(self.terrain.height.shape)
        within = self.terrain.corner + self._random.uniform(-0.5, size + 0.5, (len(shaped), 2))
        return np.where(shaped[:, None], within, self.terrain.corner + np.full(2, _BEYOND_TERRAIN))


def widened_to_focus(recipe: GroundRecipe) -> GroundRecipe:
    """Return `recipe` with its ranges widened to its focus, so that no gap is left untrained."""
    focus = recipe.focus_ground()
    if focus is None:
        return recipe
    wanted = {name: list(getattr(recipe, name)) for name in ("k_min", "c_down", "mu_k")}
    for ground in (focus, *(parse_ground(patch.ground, "a patch") for patch in focus.patches)):
        for name, values in wanted.items():
            value = getattr(ground, name, getattr(ground, "friction", 0.0) * (name == "mu_k"))
            values += [value / _FOCUS_SCATTER, value * _FOCUS_SCATTER] if value else []
    return recipe.model_copy(update={name: (min(v), max(v)) for name, v in wanted.items()})


def _draw_law(
    ground: GroundRecipe, random: np.random.Generator, slope: Array, soft: Array
) -> ContactLaw:
    count = len(soft)

    def uniform(bounds: tuple[float, float]) -> Array:
        return random.uniform(*bounds, count)

    def log_uniform(bounds: tuple[float, float], reach: Array | float = 1.0) -> Array:
        lowest, highest = map(math.log, bounds)
        return np.exp(lowest + (highest - lowest) * reach * random.random(count))

    reach = np.ones(count)
    if ground.softest_share:
        reach[random.random(count) < ground.softest_share] = _SOFTEST
    k_min, c_down = log_uniform(ground.k_min, reach), log_uniform(ground.c_down, reach)
    # No gait holds a slope steeper than the friction coefficient.
    mu_k = np.maximum(uniform(ground.mu_k), slope + ground.grip_margin)
    soft_law = SoftLaw(
        k_min=k_min,
        k_max=k_min * uniform(ground.k_max_ratio),
        l_t=uniform(ground.l_t),
        c_down=c_down,
        c_up=c_down * uniform(ground.c_up_ratio),
        mu_k=mu_k,
        mu_s=mu_k * uniform(ground.mu_s_ratio),
        v_coulomb=uniform(ground.v_coulomb),
        v_stribeck=uniform(ground.v_stribeck),
    )
    if not ground.soil_share:
        return MixedLaw([RigidLaw(mu_k), soft_law], soft)
    soil = SoilLaw.of_modulus(log_uniform(ground.young_modulus)).capped()
    laws = [RigidLaw(mu_k), soft_law, dataclasses.replace(soil, friction=mu_k)]
    return MixedLaw(laws, np.select([soft, random.random(count) < ground.soil_share], [1, 2]))


def _draw_terrain(ground: GroundRecipe, random: np.random.Generator) -> Terrain:
    """Return scattered mattresses and boards, some level with the floor, and bumps."""
    corners = random.uniform(-0.5 * _SIDE, 0.5 * _SIDE - _PATCH_SIDE[1], (_PATCHES, 2))
    sides = random.uniform(*_PATCH_SIDE, (_PATCHES, 2))
    heights = np.maximum(random.uniform(-0.25, 1.0, _PATCHES), 0.0) * ground.max_step
    patches = [
        Patch(ground={}, x=(x, x + length), y=(y, y + width), height=height)
        for (x, y), (length, width), height in zip(corners, sides, heights, strict=True)
    ]
    drawn = _draw_law(ground, random, np.zeros(_PATCHES), random.random(_PATCHES) < 0.8)
    terrain = build_terrain([], patches, split(drawn, _PATCHES))
    if ground.max_bump:
        x, y = (
            first + terrain.spacing * np.arange(nodes)
            for first, nodes in zip(terrain.corner, terrain.height.shape, strict=True)
        )
        bumps = Bumps(height=ground.max_bump, size=_SIDE, seed=ground.terrain_seed).sample(x, y)
        # The bumps grow along x, and half of the terrain has none.
        terrain.height[...] += bumps * np.clip(3.0 * x[:, None] / _SIDE, 0.0, 1.0)
    return terrain

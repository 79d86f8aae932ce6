"""Drawing the grounds of training: each episode's law, and the terrain that some start on."""

import dataclasses
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.granular_law import GranularLaw
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.ground.mixed_law import MixedLaw, split
from soft_locomotion.ground.shapes import Bumps
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.util.arrays import Array
from soft_training.climbing import BLOCKS, Course, block_heights
from soft_training.recipe import GroundRecipe, Recipe, value_at

_SIDE = 24.0  # m, of the terrain
_SQUARE = 2.0  # m; each such square of it has one block or patch
_BLOCK_SIDE = (0.8, _SQUARE)  # m
_THINNEST = 0.01  # m
_EDGE_RADIUS = 0.03  # m, the roundest
_PATCH_SHARE, _SOFT_SHARE = 0.2, 0.8  # of the squares
_SPACING = 0.05  # m between the floor's nodes
_BEYOND_TERRAIN = 30.0  # m along x and y; past its corner, every terrain is a level plane
_MIDDLE = (0.4, 0.75)  # of the steepest slope
_NEIGHBOURS = 16  # robots that the native engine may step together
_SOFTEST = 0.25  # of the logarithmic ranges of stiffness and damping
_BED = {"k_min": (600.0, 5000.0), "c_down": (20.0, 200.0), "mu_k": (0.5, 1.0), "softest_share": 0.0}
_BED_SHARE = ((0.2, 0.5), (0.26, 0.9))  # of the course's blocks, by their height in m
_FOCUS_SCATTER = 1.4  # the factor by which a measured ground may be off


class Drawn(NamedTuple):
    """The grounds of n episodes."""

    law: ContactLaw
    slope: Array  # (n,) rise over run
    position: Array  # (n, 2) m, where the robot starts unless it climbs
    climbing: Array  # (n,) whether it is on the climbing course
    on_plane: Array  # (n,) whether nothing is in its way


class Grounds:
    """The grounds of one run.

    Attributes:
        terrain: shared by all robots, or None if the run has none.
        scattered: that terrain without the climbing course.
        course: the climbing course, or None.
        focused: (n,) whether each robot's episodes are on the recipe's focus.
    """

    def __init__(self, whole: Recipe, random: np.random.Generator, count: int) -> None:
        recipe, self._climbing = whole.ground, whole.climbing
        self._recipe, self._random = recipe, random
        self._shape_lots, self._law_lots = (_lots(random, count) for _ in range(2))
        focus = recipe.focus_ground()
        self._focus = focus.contact_law() if focus else None
        self.focused = self._shape_lots < (recipe.focus_share if focus else 0.0)
        self.terrain = focus.terrain() if focus else None
        self._terrain_is_focus = self.terrain is not None
        if self.terrain is None and recipe.has_terrain:
            self.terrain = _draw_terrain(recipe, np.random.default_rng(recipe.terrain_seed))
        self.scattered, self.course = self.terrain, None
        if whole.climbing.is_used:
            layout = np.random.default_rng(recipe.terrain_seed)
            laws = _course_laws(whole, layout)
            self.course = Course(whole.climbing, self.terrain, laws, layout, random, count)
            self.terrain = self.course.terrain

    def draw(self, robots: Array, iteration: float, middle_slopes: float = 0.0) -> Drawn:
        """Return the grounds of a new episode of those robots; see the recipe's `hardening`."""
        recipe, random, count = self._recipe, self._random, len(robots)
        kind = random.random(count)
        slope = np.where(kind < 1.0 - recipe.steepest_share, random.random(count), 1.0)
        slope *= (kind >= recipe.level_share) * value_at(recipe.max_slope, iteration)
        if middle_slopes:
            middle = random.uniform(*_MIDDLE, count) * value_at(recipe.max_slope, iteration)
            slope = np.where(random.random(count) < middle_slopes, middle, slope)
        soft = random.random(count) < value_at(recipe.soft_share, iteration)
        share, lots = recipe.focus_share if self._focus else 0.0, self._shape_lots[robots]
        if self._terrain_is_focus:
            shaped = focused = lots < share
        else:
            focused = lots < share
            shaped = lots < value_at(recipe.terrain_share, iteration)
        climbing = ~shaped & (
            1.0 - lots < (1.0 - share) * value_at(self._climbing.share, iteration)
        )
        slope *= ~(shaped | focused | climbing)  # their friction was not chosen to hold a slope
        soft &= ~climbing
        law = _draw_law(recipe, random, slope, soft, self._law_lots[robots])
        if self._focus is not None:
            factors = _FOCUS_SCATTER ** random.uniform(-1.0, 1.0, (3, count))
            law = MixedLaw([law, self._focus.scaled(*factors)], focused)
        return Drawn(law, slope, self._places(shaped), climbing, ~(shaped | climbing))

    def _places(self, shaped: Array) -> Array:
        if self.scattered is None:
            return np.full((len(shaped), 2), _BEYOND_TERRAIN if self.course else 0.0)
        low, high = self.scattered.extent
        within = self._random.uniform(low - 0.5, high + 0.5, (len(shaped), 2))
        return np.where(shaped[:, None], within, high + _BEYOND_TERRAIN)


def focused_on(recipe: GroundRecipe, ground: str | Path) -> GroundRecipe:
    """Return `recipe` with a preset or a ground file as its focus."""
    focus = load_ground(ground)
    focus.contact_law()  # refuses a ground that has none
    return recipe.model_copy(update={"focus": focus.model_dump(mode="json", exclude_none=True)})


def widened_to_focus(recipe: GroundRecipe) -> GroundRecipe:
    """Return `recipe` with its ranges widened to its focus, so that no gap is left untrained."""
    focus = recipe.focus_ground()
    if focus is None:
        return recipe
    names = ("k_min", "c_down", "sigma_flat", "sigma_cone", "mu_k")
    wanted = {name: list(getattr(recipe, name)) for name in names}
    for law in focus.all_laws():
        parameters = ({} if law.is_rigid else vars(law)) | {"mu_k": law.nominal()[2]}
        for name, values in wanted.items():
            if value := parameters.get(name):
                values += [value / _FOCUS_SCATTER, value * _FOCUS_SCATTER]
    return recipe.model_copy(update={name: (min(v), max(v)) for name, v in wanted.items()})


def _lots(random: np.random.Generator, count: int) -> Array:
    """Return (count,) numbers that fill 0 to 1 evenly, and are alike for neighbouring robots.

    A robot keeps its lot for the whole run. The engine steps neighbours together, and all of them
    pay for the blocks and the laws that one meets.
    """
    groups = random.permutation(math.ceil(count / _NEIGHBOURS)).repeat(_NEIGHBOURS)[:count]
    lots: Array = (groups.argsort(kind="stable").argsort() + 0.5) / count
    return lots


def _draw_law(
    ground: GroundRecipe, random: np.random.Generator, slope: Array, soft: Array, lots: Array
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
    laws: list[ContactLaw] = [RigidLaw(mu_k), soft_law]
    choice = soft.astype(int)
    if ground.soil_share:
        soil = SoilLaw.of_modulus(log_uniform(ground.young_modulus)).capped()
        choice[~soft & (lots < ground.soil_share)] = len(laws)
        laws.append(dataclasses.replace(soil, friction=mu_k))
    if ground.sand_share:
        choice[soft & (lots < ground.sand_share)] = len(laws)
        laws.append(
            GranularLaw(log_uniform(ground.sigma_flat), log_uniform(ground.sigma_cone), mu_k)
        )
    return MixedLaw(laws, choice)


def _block_laws(ground: GroundRecipe, random: np.random.Generator, soft: Array) -> list[ContactLaw]:
    count, solid = len(soft), ground.model_copy(update={"sand_share": 0.0})
    return list(split(_draw_law(solid, random, np.zeros(count), soft, random.random(count)), count))


def _course_laws(recipe: Recipe, random: np.random.Generator) -> list[ContactLaw]:
    """Return a law for each block of the climbing course. As in a room, high ones are beds."""
    mixed = _block_laws(recipe.ground, random, random.random(BLOCKS) < recipe.climbing.soft_share)
    beds = _block_laws(recipe.ground.model_copy(update=_BED), random, np.ones(BLOCKS, bool))
    shares = [value_at(_BED_SHARE, height) for height in block_heights(recipe.climbing)]
    is_bed = (random.random(BLOCKS) < shares) & (recipe.climbing.soft_share > 0.0)
    return [beds[i] if is_bed[i] else mixed[i] for i in range(BLOCKS)]


def _draw_terrain(ground: GroundRecipe, random: np.random.Generator) -> Terrain:
    """Return scattered mattresses and boards, patches that are level with the floor, and bumps."""
    per_side = round(_SIDE / _SQUARE)
    laws = _block_laws(ground, random, random.random(per_side**2) < _SOFT_SHARE)
    blocks, patches, numbers = [], [], np.zeros((per_side, per_side), np.int32)
    for square, law in zip(np.ndindex(numbers.shape), laws, strict=True):
        if random.random() < _PATCH_SHARE or ground.max_step < _THINNEST:
            patches.append(law)
            numbers[square] = len(patches)
            continue
        sides, thickness = (
            random.uniform(*_BLOCK_SIDE, 2),
            random.uniform(_THINNEST, ground.max_step),
        )
        corner = _SQUARE * np.array(square) - 0.5 * _SIDE + random.uniform(0.0, _SQUARE - sides)
        radius = random.uniform(0.0, min(_EDGE_RADIUS, 0.5 * thickness))
        (x, y), (length, width) = corner + 0.5 * sides, sides
        blocks.append(Block((x, y), (length, width, thickness), law, edge_radius=radius))
    # The outermost nodes go on for ever, so they belong to no patch.
    patch = np.pad(np.kron(numbers, np.ones((round(_SQUARE / _SPACING),) * 2, np.int32)), 1)
    nodes = _SPACING * (np.arange(len(patch)) - 0.5 * (len(patch) - 1))
    height = np.zeros(patch.shape, np.float32)
    if ground.max_bump:
        bumps = Bumps(height=ground.max_bump, size=_SIDE, seed=ground.terrain_seed)
        # The bumps grow along x, and half of the terrain has none.
        height += bumps.sample(nodes, nodes) * np.clip(3.0 * nodes[:, None] / _SIDE, 0.0, 1.0)
    return Terrain((nodes[0], nodes[0]), _SPACING, height, patch, tuple(patches), tuple(blocks))

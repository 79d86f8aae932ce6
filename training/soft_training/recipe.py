"""A training recipe: every number of a run. `config/recipes/default.yaml` explains each."""

import itertools
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from soft_locomotion.control.contract import Contract, ControlPeriod, Kd, Kp
from soft_locomotion.control.observation import Gait, Terms
from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.files.resources import find_preset_or_file, preset_names
from soft_locomotion.files.settings import (
    Count,
    Fraction,
    Interval,
    NonNegative,
    NonNegativeInterval,
    Number,
    Positive,
    PositiveInterval,
    Settings,
    Triple,
    overlaid,
    parse_settings,
    read_yaml,
)
from soft_locomotion.ground.files import Ground, parse_ground
from soft_locomotion.robot.description import JOINT_NAMES, symmetric_pose
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.sim.native.simulator import MAX_TIME_STEP, MIN_TIME_STEP
from soft_locomotion.sim.sensor_errors import SensorErrors

_Points = tuple[tuple[float, float], ...]


def _require_rising_iterations(points: _Points) -> _Points:
    if not points or any(a[0] >= b[0] for a, b in itertools.pairwise(points)):
        raise ValueError("should be [iteration, value] pairs with rising iterations")
    return points


_RISING = AfterValidator(_require_rising_iterations)
Schedule = Annotated[tuple[tuple[NonNegative, Positive], ...], _RISING]
FractionSchedule = Annotated[tuple[tuple[NonNegative, Fraction], ...], _RISING]
# The largest networks still make a policy and a checkpoint within those files' limits.
Layers = Annotated[tuple[Annotated[Count, Field(le=1024)], ...], Field(min_length=1, max_length=5)]
_MOST_SAMPLES = 1 << 24  # in an iteration; the default observation then takes some 30 GB


def value_at(schedule: _Points, iteration: float) -> float:
    """Return a schedule's value: linear between its points, constant beyond them."""
    iterations, values = np.array(schedule).T
    return float(np.interp(iteration, iterations, values))


class ControlRecipe(Settings):
    """What goes into the policy's contract."""

    period: ControlPeriod
    stand_pose: Triple
    kp: Kp
    kd: Kd
    action_scale: Positive
    gait: Gait
    observation: Terms

    @model_validator(mode="after")
    def _check_pose(self) -> "ControlRecipe":
        pose = symmetric_pose(self.stand_pose)
        if not np.array_equal(clamp_targets(pose), pose):
            raise ValueError("stand_pose should be within the Go1's joint range")
        return self


class CommandRecipe(Settings):
    """The velocity commands."""

    limit: tuple[Positive, Positive, Positive]
    stand_share: Fraction
    first_stand_share: Fraction
    slow_share: Fraction
    axis_off_chance: Fraction
    changes_per_second: NonNegative


class GroundRecipe(Settings):
    """The curriculum and the per-robot contact parameters."""

    soft_share: FractionSchedule
    max_slope: FractionSchedule
    level_share: Fraction
    steepest_share: Fraction
    k_min: PositiveInterval
    k_max_ratio: PositiveInterval
    l_t: PositiveInterval
    c_down: PositiveInterval
    c_up_ratio: NonNegativeInterval
    mu_k: PositiveInterval
    mu_s_ratio: PositiveInterval
    v_coulomb: PositiveInterval
    v_stribeck: PositiveInterval
    grip_margin: NonNegative
    softest_share: Fraction = 0.0
    soil_share: Fraction = 0.0
    young_modulus: PositiveInterval = (1e5, 1e8)
    terrain_share: FractionSchedule = ((0.0, 0.0),)
    terrain_seed: Annotated[int, Field(ge=0)] = 0
    max_step: Fraction = 0.0
    max_bump: Fraction = 0.0
    focus: dict[str, Any] | None = None
    focus_share: Fraction = 0.6

    def focus_ground(self) -> Ground | None:
        """Return the ground that the run dwells on, if there is one."""
        return None if self.focus is None else parse_ground(self.focus, "the recipe's ground.focus")

    @model_validator(mode="after")
    def _check_ratios(self) -> "GroundRecipe":
        if min(self.k_max_ratio[0], self.mu_s_ratio[0]) < 1.0:
            raise ValueError("k_max_ratio and mu_s_ratio should be at least 1")
        self.focus_ground()
        return self


class RobotRecipe(Settings):
    """How robots differ from each other, start, and are pushed."""

    delay: NonNegativeInterval
    payload: Interval
    trunk_shift: NonNegative
    leg_mass_scale: PositiveInterval
    motor_strength: PositiveInterval
    kp_scale: PositiveInterval
    kd_scale: PositiveInterval
    rotor_inertia_scale: PositiveInterval
    joint_friction_scale: NonNegativeInterval
    joint_damping_scale: NonNegativeInterval
    start_joint_offset: NonNegative
    start_speed: NonNegative
    start_tilt: NonNegative
    pushes_per_second: NonNegative
    push_speed: NonNegative
    least_foot_gap: NonNegative | None = None

    @model_validator(mode="after")
    def _check_ranges(self) -> "RobotRecipe":
        if self.delay[1] > MAX_DELAY:
            raise ValueError(f"delay should be at most {MAX_DELAY} s")
        if self.payload[0] < -3.0:
            raise ValueError("payload should not take more than 3 kg off the trunk")
        return self


class Penalties(Settings):
    """Weights of the terms that shrink the standard reward."""

    foot_slip: NonNegative
    target_step: NonNegative
    target_second_difference: NonNegative
    tilt: NonNegative
    torque: NonNegative
    power: NonNegative
    target_offset: NonNegative
    joint_offset: NonNegative
    foot_placement: NonNegative
    standing_lifted_feet: NonNegative
    standing_joint_speed: NonNegative
    standing_offset: NonNegative = 0.0
    target_jump: NonNegative = 0.0
    leg_crossing: NonNegative = 0.0


class StandardRecipe(Settings):
    """The standard reward."""

    linear_tracking: NonNegative
    yaw_tracking: NonNegative
    tracking_sharpness: Positive
    fine_tracking: NonNegative
    fine_tracking_sharpness: Positive
    penalty_scale: NonNegative
    penalties: Penalties
    fall: Number


class Band(Settings):
    """One row of the paper's Table I."""

    bounds: Interval
    delta: Positive
    weight: NonNegative = 1.0


class Bands(Settings):
    """The paper's Table I."""

    gait: Band
    foot_clearance: Band
    roll_joint: Band
    hip_joint: Band
    knee_joint: Band
    body_height: Band
    velocity_error: Band
    roll_pitch_rate: Band
    vertical_velocity: Band
    joint_velocity: Band


class BarrierRecipe(Settings):
    """The barrier reward."""

    form: Literal["sum", "exponential"]
    scale: Positive
    floor: Number
    swing_height: NonNegative
    bands: Bands


class LearnerRecipe(Settings):
    """Networks and PPO."""

    actor: Layers
    estimator: Layers
    critic: Layers
    critic_observation: Terms
    mirror_symmetry: bool
    bfloat16: bool
    epochs: Count
    minibatches: Count
    discount: Fraction
    gae_lambda: Fraction
    clip: Positive
    barrier_share: Fraction
    value_weight: NonNegative
    estimator_weight: NonNegative
    entropy_weight: NonNegative
    max_gradient_norm: Positive
    learning_rate: Schedule
    target_kl: Positive | None
    first_deviation: Positive
    min_deviation: Schedule
    max_deviation: Schedule
    critic_warmup: Annotated[int, Field(ge=0)] = 0


class Recipe(Settings):
    """A whole run."""

    iterations: Count
    robots: Annotated[Count, Field(le=1 << 20)]
    steps_per_iteration: Count
    episode_seconds: Positive
    time_step: Annotated[Positive, Field(ge=MIN_TIME_STEP, le=MAX_TIME_STEP)]
    checkpoint_seconds: NonNegative
    control: ControlRecipe
    commands: CommandRecipe
    ground: GroundRecipe
    robot: RobotRecipe
    sensors: SensorErrors
    standard_reward: StandardRecipe
    barrier_reward: BarrierRecipe
    learner: LearnerRecipe

    @model_validator(mode="after")
    def _check_batch(self) -> "Recipe":
        if self.robots * self.steps_per_iteration < 2 * self.learner.minibatches:
            raise ValueError("robots x steps_per_iteration is too small for learner.minibatches")
        if self.robots * self.steps_per_iteration > _MOST_SAMPLES:
            raise ValueError(f"robots x steps_per_iteration should be at most {_MOST_SAMPLES:,}")
        return self

    def contract(self) -> Contract:
        """Return how the trained policy is to be run."""
        pose = tuple(symmetric_pose(self.control.stand_pose).tolist())
        control = {**dict(self.control), "stand_pose": pose}
        return Contract(**control, joint_names=JOINT_NAMES, command_limit=self.commands.limit)


def load_recipe(name_or_path: str | Path = "default", base: str = "default") -> Recipe:
    """Return a shipped recipe, or a file's changes to the one that it names, or else to `base`."""
    path = find_preset_or_file(name_or_path, "recipes", "recipe")
    return parse_settings(Recipe, _read_with_base(path, base), path)


def stated_keys(name_or_path: str | Path, base: str, section: str) -> set[str]:
    """Return the dotted keys in a section that a recipe does not leave to `default`."""

    def dotted(key: str, value: object) -> set[str]:
        if not isinstance(value, dict):
            return {key}
        return {name for part, inner in value.items() for name in dotted(f"{key}.{part}", inner)}

    path = find_preset_or_file(name_or_path, "recipes", "recipe")
    return dotted(section, _read_with_base(path, base, with_defaults=False).get(section, {}))


def _read_with_base(path: Path, base: str = "default", with_defaults: bool = True) -> Any:
    changes = read_yaml(path, "recipe")
    base, shipped = str(changes.pop("base", base)), preset_names("recipes")
    if base not in shipped:
        raise SoftLocomotionError(f"{path}: unknown base '{base}'; {suggest(base, shipped)}")
    base_path = find_preset_or_file(base, "recipes", "recipe")
    if base_path == path:
        return changes if with_defaults else {}
    return overlaid(_read_with_base(base_path, with_defaults=with_defaults), changes)

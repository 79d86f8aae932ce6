"""A training recipe: every number of a run. `config/recipes/default.yaml` explains each."""

import functools
import itertools
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from soft_locomotion.control.contract import (
    ByJoint,
    Contract,
    ControlPeriod,
    Kd,
    Kp,
    Task,
    task_conflict,
)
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
from soft_locomotion.robot.description import JOINT_NAMES, go1, symmetric_pose
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.sim.native.simulator import MAX_TIME_STEP, MIN_TIME_STEP
from soft_locomotion.sim.sensor_errors import SensorErrors
from soft_training.migration import upgrade_recipe_file
from soft_training.observations import NetworkInput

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
_MAX_SAMPLES = 1 << 24  # in an iteration; the default observation then takes some 30 GB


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
    action_scale: ByJoint
    action_limit: Positive | None = None
    offset_limit: Positive | None = None
    target_speed_limit: Positive | None = None
    ramp_seconds: Positive | None = None
    relative_to: Literal["stand_pose", "joint_position"] = "stand_pose"
    task: Task = "walking"  # what the policy may be used for; a user's own task walks by default
    gait: Gait
    observation: Terms

    @model_validator(mode="after")
    def _check_pose(self) -> "ControlRecipe":
        pose = symmetric_pose(self.stand_pose)
        if not np.array_equal(clamp_targets(pose, go1()), pose):
            raise ValueError("stand_pose should be within the Go1's joint range")
        return self

    @model_validator(mode="after")
    def _check_task(self) -> "ControlRecipe":
        if conflict := task_conflict(self.task, self.ramp_seconds, self.target_speed_limit):
            raise ValueError(f"{conflict}; set it to null, or change control.task")
        return self


class CommandRecipe(Settings):
    """The velocity commands."""

    limit: tuple[NonNegative, NonNegative, NonNegative]
    stand_share: Fraction
    first_stand_share: Fraction
    slow_share: Fraction
    axis_off_chance: Fraction
    changes_per_second: NonNegative
    run_share: Fraction
    run_speed: Schedule


class ClimbingRecipe(Settings):
    """The climbing course, and the reward at its edges."""

    share: FractionSchedule
    height: PositiveInterval
    first_height: Positive
    last_height: Positive
    success_share: Fraction
    soft_share: Fraction
    steered_share: Fraction
    speed: PositiveInterval
    askew: Annotated[NonNegative, Field(le=1.0)]
    progress_share: Fraction
    standard_reward: NonNegative
    barrier_reward: NonNegative
    style_share: Fraction
    hint_weight: FractionSchedule
    discount: Fraction
    gae_lambda: Fraction
    min_deviation: NonNegative

    @property
    def is_used(self) -> bool:
        """Whether any episode starts on the course."""
        return any(share for _, share in self.share)

    @model_validator(mode="after")
    def _check_heights(self) -> "ClimbingRecipe":
        if not 0.01 <= self.height[0] <= self.first_height <= self.height[1] <= 1.0:
            raise ValueError("height should be within 0.01 to 1 m, and first_height within it")
        if self.last_height < self.first_height:
            raise ValueError("last_height should be at least first_height")
        return self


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
    softest_share: Fraction
    soil_share: Fraction
    young_modulus: PositiveInterval
    sand_share: Fraction
    sigma_flat: PositiveInterval
    sigma_cone: PositiveInterval
    terrain_share: FractionSchedule
    terrain_seed: Annotated[int, Field(ge=0)]
    max_step: Fraction
    max_bump: Fraction
    focus: dict[str, Any] | None
    focus_share: Fraction

    @property
    def has_terrain(self) -> bool:
        """Whether any episode starts among the drawn blocks and bumps."""
        return any(share for _, share in self.terrain_share)

    def focus_ground(self) -> Ground | None:
        """Return the ground that most episodes are on, if there is one."""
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
    strength_spread: Fraction
    weak_share: Fraction
    weak_strength: PositiveInterval
    torque_lag: NonNegativeInterval
    speed_filter_scale: NonNegativeInterval
    backlash: NonNegativeInterval
    friction_per_torque: NonNegativeInterval
    held_share: Fraction
    start_joint_offset: NonNegative
    start_speed: NonNegative
    start_tilt: NonNegative
    pushes_per_second: NonNegative
    push_speed: NonNegative
    shoves_per_second: NonNegative
    shove_speed: Schedule
    max_knee_load: NonNegative | None
    max_self_load: NonNegative | None

    @model_validator(mode="after")
    def _check_ranges(self) -> "RobotRecipe":
        if self.delay[1] > MAX_DELAY:
            raise ValueError(f"delay should be at most {MAX_DELAY} s")
        if self.payload[0] < -3.0:
            raise ValueError("payload should not take more than 3 kg off the trunk")
        return self


class StandardRecipe(Settings):
    """The standard reward."""

    linear_tracking: NonNegative
    yaw_tracking: NonNegative
    tracking_sharpness: Positive
    fine_tracking: NonNegative
    fine_tracking_sharpness: Positive
    penalty_scale: NonNegative
    penalties: dict[str, NonNegative]  # weights, by the names in `REWARD_TERMS`
    bonuses: dict[str, NonNegative]
    smoothness_scale: FractionSchedule
    style_scale: FractionSchedule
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
    hip_angle: Band
    thigh_angle: Band
    calf_angle: Band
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


class GetUpRecipe(Settings):
    """The reward for getting up. `config/recipes/get_up.yaml` explains it."""

    bonuses: dict[str, NonNegative]
    costs: dict[str, NonNegative]
    hints: dict[str, NonNegative]
    cost_scale: FractionSchedule


class HardeningRecipe(Settings):
    """The end of a short run."""

    last_share: Fraction
    most_samples: NonNegative
    extreme_commands: Fraction
    long_delays: Fraction
    short_delays: Fraction
    middle_slopes: Fraction
    change_scale: NonNegative
    push_scale: NonNegative
    fall_scale: NonNegative
    min_foot_gap: NonNegative


class LearnerRecipe(Settings):
    """Networks and PPO."""

    actor: Layers
    estimator: Layers
    critic: Layers
    added_observations: tuple[str, ...]  # names in `OBSERVATIONS`
    critic_observation: Terms
    critic_details: bool
    mirror_symmetry: bool
    bfloat16: bool
    optimiser: Literal["adam", "soap"]
    epochs: Count
    minibatches: Count
    discount: Fraction
    gae_lambda: Fraction
    clip: Positive
    barrier_share: Fraction
    value_weight: NonNegative
    estimator_weight: NonNegative
    velocity_weight: NonNegative
    split_advantages: bool
    entropy_weight: NonNegative
    max_gradient_norm: Positive
    learning_rate: Schedule
    target_kl: Positive | None
    first_deviation: Positive
    min_deviation: Schedule
    max_deviation: Schedule
    critic_warmup: Annotated[int, Field(ge=0)]
    anchor_weight: NonNegative


class Recipe(Settings):
    """A whole run."""

    task: str  # a name in `TASKS`
    iterations: Count
    robots: Annotated[Count, Field(le=1 << 20)]
    steps_per_iteration: Count
    episode_seconds: Positive
    time_step: Annotated[Positive, Field(ge=MIN_TIME_STEP, le=MAX_TIME_STEP)]
    checkpoint_seconds: NonNegative
    control: ControlRecipe
    commands: CommandRecipe
    ground: GroundRecipe
    climbing: ClimbingRecipe
    robot: RobotRecipe
    sensors: SensorErrors
    standard_reward: StandardRecipe
    barrier_reward: BarrierRecipe
    hardening: HardeningRecipe | None = None
    get_up_reward: GetUpRecipe | None = None  # that task has it in place of the other two
    learner: LearnerRecipe

    @model_validator(mode="after")
    def _check_batch(self) -> "Recipe":
        if self.robots * self.steps_per_iteration < 2 * self.learner.minibatches:
            raise ValueError("robots x steps_per_iteration is too small for learner.minibatches")
        if self.robots * self.steps_per_iteration > _MAX_SAMPLES:
            raise ValueError(f"robots x steps_per_iteration should be at most {_MAX_SAMPLES:,}")
        return self

    def network_input(self) -> NetworkInput:
        """Return what the actor and the estimator see."""
        return NetworkInput(self.control.observation, self.learner.added_observations)

    def contract(self) -> Contract:
        """Return how the trained policy is to be run."""
        pose = tuple(symmetric_pose(self.control.stand_pose).tolist())
        control = {**dict(self.control), "stand_pose": pose}
        control["observation"] = self.network_input().terms
        limit, fastest = self.commands.limit, max(speed for _, speed in self.commands.run_speed)
        top_speed = fastest if self.commands.run_share and fastest > limit[0] else None
        return Contract(
            **control, joint_names=JOINT_NAMES, command_limit=limit, top_speed=top_speed
        )


def load_recipe(name_or_path: str | Path = "default", base: str = "default") -> Recipe:
    """Return a shipped recipe, or a file's changes to the one that it names, or else to `base`."""
    path = find_preset_or_file(name_or_path, "recipes", "recipe")
    return parse_settings(Recipe, functools.reduce(overlaid, read_layers(path, base)), path)


def read_layers(name_or_path: str | Path, base: str = "default") -> list[dict[str, Any]]:
    """Return a recipe as it is written: a whole shipped one, then each file of changes to that."""
    path = find_preset_or_file(name_or_path, "recipes", "recipe")
    changes = upgrade_recipe_file(read_yaml(path, "recipe"))
    base, shipped = str(changes.pop("base", base)), preset_names("recipes")
    if base not in shipped:
        raise SoftLocomotionError(f"{path}: unknown base '{base}'; {suggest(base, shipped)}")
    is_whole = path == find_preset_or_file(base, "recipes", "recipe")
    return [changes] if is_whole else [*read_layers(base), changes]

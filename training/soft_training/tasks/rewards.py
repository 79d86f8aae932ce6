"""The standard reward with its table of terms, and the barrier reward of the paper's Table I."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from soft_locomotion.evaluation.metrics import joint_power, tracking_error
from soft_locomotion.robot import rotations
from soft_locomotion.util.arrays import Array, Numeric
from soft_training.climbing import Edges
from soft_training.recipe import BarrierRecipe, StandardRecipe, value_at
from soft_training.tasks.interface import Step

TROT = np.array([-1.0, 1.0, 1.0, -1.0], np.float32)  # FR and RL are half a cycle behind
_SWING_BELOW = -0.6  # a foot whose clock is lower than this has to be in the air
_JUMP = 0.25  # rad in one period, which is 10 N m at a kp of 40
_MIN_FOOT_GAP = 0.08  # m; a new policy that may step closer is slow to find the trot
_STANDING_TRACK = 0.23  # m; on less, a robot tips over as it lies down
_WALKING_TRACK = (0.2, 0.115)  # m, at no sideways speed and at the most
_SIDE_STEP = 0.12  # s; left and right feet come closer by this times the speed of their hips
_HARD_STRIKE = 20.0  # N; a harder one costs no more, since impacts would swamp the other terms
_SAFE_LOAD = 0.55  # of a motor's limit; a guard stops the robot after half a second above 0.7
_SAFE_POWER = 400.0  # W; a guard stops the robot after a tenth of a second above 600
_SLOWEST_CLIMB = 0.1  # m/s
_JOINT_OFFSET_SCALE = np.tile(np.array([1.0, 0.5, 0.5], np.float32), 4)
_FOOT_PLACEMENT_SCALE = np.tile(np.array([0.5, 1.0, 0.0], np.float32), 4)

# Each term gives one number for each robot. A recipe gives it a weight, under the penalties or the
# bonuses of `standard_reward`. A program may add its own entries before it trains.
REWARD_TERMS: dict[str, Callable[[Step], Array]] = {
    "foot_slip": lambda step: _squared(step.snapshot.foot_slip * step.feet_down),
    "target_step": lambda step: _squared(step.target - step.past_targets[0]),
    "target_second_difference": lambda step: _squared(
        step.target - 2.0 * step.past_targets[0] + step.past_targets[1]
    ),
    "tilt": lambda step: 2.0 * (1.0 - step.snapshot.ground_normal[:, 2]),  # about the angle squared
    "torque": lambda step: _squared(step.snapshot.joint_torque),
    "power": lambda step: joint_power(step.snapshot.joint_torque, step.snapshot.joint_velocity),
    "target_offset": lambda step: _squared(step.target - step.stand_pose),
    "joint_offset": lambda step: _squared(step.joint_offset * _JOINT_OFFSET_SCALE),
    "foot_placement": lambda step: _squared(step.foot_offsets[0] * _FOOT_PLACEMENT_SCALE),
    "standing_lifted_feet": lambda step: step.standing * (~step.feet_down).sum(1, np.float32),
    "standing_joint_speed": lambda step: (
        step.standing * np.sqrt(_squared(step.snapshot.joint_velocity))
    ),
    "standing_offset": lambda step: step.standing * _lean(step),
    "leg_crossing": lambda step: _squared(np.maximum(_MIN_FOOT_GAP - _foot_gaps(step), 0.0)),
    "narrow_stance": lambda step: np.maximum(
        _least_track(step)[:, None] - _foot_gaps(step)[:, :2], 0.0
    ).sum(axis=1, dtype=np.float32),
    "self_contact": lambda step: np.minimum(step.snapshot.self_load / _HARD_STRIKE, 1.0),
    "kneeling": lambda step: np.minimum(step.knee_load / _HARD_STRIKE, 1.0),
    "power_surge": lambda step: np.maximum(REWARD_TERMS["power"](step) / _SAFE_POWER - 1.0, 0.0),
    "overload": lambda step: _squared(
        np.maximum(np.abs(step.snapshot.joint_torque) / step.robot.max_torque - _SAFE_LOAD, 0.0)
    ),
    "target_jump": lambda step: _squared(
        np.maximum(np.abs(step.target - step.past_targets[0]) - _JUMP, 0.0)
    ),
}


_SMOOTHNESS = ("target_step", "target_second_difference", "target_jump")
_SAFETY = ("kneeling", "self_contact", "power_surge", "overload")


def tracking_reward(recipe: StandardRecipe, step: Step, pace: Numeric = 1.0) -> Array:
    """Return the (n,) reward for tracking, plus the bonuses. Errors are divided by `pace`."""
    squared = np.square((step.command - step.snapshot.planar_velocity).T / pace)
    reward: Array = (
        recipe.linear_tracking * np.exp(-recipe.tracking_sharpness * (squared[0] + squared[1]))
        + recipe.yaw_tracking * np.exp(-recipe.tracking_sharpness * squared[2])
        + recipe.fine_tracking * np.exp(-recipe.fine_tracking_sharpness * np.sqrt(squared.sum(0)))
        + weighted_sum(recipe.bonuses, step)
    )
    return reward


def penalty_factor(recipe: StandardRecipe, step: Step, style: Numeric = 1.0) -> Array:
    """Return (n,), from 0 to 1, by which the penalties shrink the reward.

    `style` multiplies them. Those for smoothness get its square root, and those for safety nothing.
    """
    weights = dict(recipe.penalties)
    smoothness, safety = (
        weighted_sum({name: weights.pop(name, 0.0) for name in names}, step)
        for names in (_SMOOTHNESS, _SAFETY)
    )
    smoothness *= np.sqrt(style) * value_at(recipe.smoothness_scale, step.iteration)
    style = style * value_at(recipe.style_scale, step.iteration)
    total = smoothness + safety + style * weighted_sum(weights, step)
    factor: Array = np.exp(-recipe.penalty_scale * total)
    return factor


def climbing_reward(edges: Edges, speed: Array, progress_share: float) -> Array:
    """Return (n,), from 0 to 1, for crossing an edge at the (n,) `speed`, m/s, and for feet on top.

    Moving back costs what moving forward earns, so nothing is gained by rocking.
    """
    ratio = edges.speed / np.maximum(speed, _SLOWEST_CLIMB)
    progress = np.clip(np.minimum(ratio, 3.0 - ratio), -1.0, 1.0)
    score = progress_share * progress + (1.0 - progress_share) * edges.feet_up.mean(axis=1)
    reward: Array = np.maximum(0.25 + 0.75 * score, 0.0) * np.exp(-2.0 * edges.heading_error**2)
    return reward


def recovery_reward(step: Step) -> Array:
    """Return (n,), from 0 to 1, for an upright trunk that comes back to its command."""
    error = tracking_error(step.command, step.snapshot.planar_velocity)
    reward: Array = np.square(step.snapshot.ground_normal[:, 2]) / (1.0 + 0.5 * error)
    return reward


def resting_reward(step: Step) -> Array:
    """Return (n,), from 0 to 1, for legs that are still and near the stand pose."""
    speed = np.sqrt(_squared(step.snapshot.joint_velocity))
    reward: Array = np.exp(-0.15 * speed - 0.5 * _squared(step.joint_offset))
    return reward


def weighted_sum(weights: Mapping[str, float], step: Step) -> Array:
    """Return the (n,) sum of the named terms. It is taken in the table's order, not the file's."""
    terms = (weights[name] * term(step) for name, term in REWARD_TERMS.items() if weights.get(name))
    return sum(terms, np.zeros(len(step.command), np.float32))


def barrier_reward(recipe: BarrierRecipe, step: Step, pace: Numeric = 1.0) -> Array:
    """Return the (n,) reward for keeping each variable of Table I within its band.

    The speeds among them are divided by `pace`, and so is the sum.
    """
    variables = constraint_variables(step, recipe.swing_height)
    for name in ("velocity_error", "roll_pitch_rate", "vertical_velocity", "joint_velocity"):
        variables[name] = (variables[name].T / pace).T
    values = np.concatenate([each.T for each in variables.values()], dtype=np.float32)
    bands = (getattr(recipe.bands, name) for name in variables)
    table = np.array([(*band.bounds, band.delta, band.weight) for band in bands], np.float32)
    widths = [each.shape[1] for each in variables.values()]
    lower, upper, delta, weight = table.repeat(widths, axis=0).T[..., None]
    terms = relaxed_log(values - lower, delta) + relaxed_log(upper - values, delta)
    if recipe.form == "exponential":
        terms -= 2.0 * relaxed_log(0.5 * (upper - lower), delta)
    total: Array = recipe.scale / pace * (weight * np.maximum(terms, recipe.floor)).sum(axis=0)
    return np.exp(total) if recipe.form == "exponential" else total


def constraint_variables(step: Step, swing_height: float) -> dict[str, Array]:
    """Return the variables of Table I, each (n, k), under the names of their bands."""
    snapshot, standing = step.snapshot, step.standing[:, None]
    clock = np.outer(TROT, np.sin(step.phase).astype(np.float32)).T
    swinging = (clock < _SWING_BELOW) & ~standing
    return {
        "gait": np.where(standing, 1.0, np.where(step.feet_down, clock, -clock)),
        "foot_clearance": (snapshot.foot_clearance - swing_height) * swinging,
        "hip_angle": step.joint_offset[:, 0::3],
        "thigh_angle": step.joint_offset[:, 1::3],
        "calf_angle": step.joint_offset[:, 2::3],
        "body_height": _hip_heights(step),
        "velocity_error": step.command - snapshot.planar_velocity,
        "roll_pitch_rate": snapshot.state.angular_velocity[:, :2],
        "vertical_velocity": snapshot.linear_velocity[:, 2:],
        "joint_velocity": snapshot.joint_velocity,
    }


def relaxed_log(margin: Array, delta: Numeric) -> Array:
    """Return ln(margin), continued below `delta` by the parabola that matches it there."""
    shortfall = np.minimum(margin - delta, 0.0) * (1.0 / delta)
    value: Array = np.log(np.maximum(margin, delta)) + shortfall * (1.0 - 0.5 * shortfall)
    return value


def _foot_gaps(step: Step) -> Array:
    """Return (n, 4) m: sideways within the front and the hind pair, then lengthways by side."""
    x, y = step.feet.T[0::3], step.feet.T[1::3]
    return np.concatenate([y[1::2] - y[0::2], x[:2] - x[2:]]).T


def _least_track(step: Step) -> Array:
    """Return (n,) m that left and right feet should stay apart."""
    _, sideways, turning = np.abs(step.command.T)
    speed = sideways + float(step.robot.legs[0][0].origin[0]) * turning
    walking = np.maximum(_WALKING_TRACK[0] - _SIDE_STEP * speed, _WALKING_TRACK[1])
    return np.where(step.standing, _STANDING_TRACK, walking)


def _lean(step: Step) -> Array:
    """Return (n,) m from the trunk to the vertical line through the middle of its feet."""
    arm = step.foot_offsets[1] + np.array([0.0, 0.0, step.stand_feet[2]], np.float32)
    up = rotations.up_in_body(step.snapshot.state.quaternion)
    lean: Array = np.sqrt(np.maximum(_squared(arm) - np.square((arm * up).sum(axis=1)), 0.0))
    return lean


def _squared(values: Array) -> Array:
    total: Array = np.square(values).sum(axis=1)
    return total


def _hip_heights(step: Step) -> Array:
    """Return (n, 2) m along the trunk's z axis, from the dent under the front and the hind feet."""
    snapshot, reach = step.snapshot, float(step.robot.legs[0][0].origin[0])
    forward, _, upward = snapshot.ground_normal.T
    clearance = snapshot.foot_clearance.T
    dents = np.minimum(np.minimum(clearance[0::2], clearance[1::2]), 0.0)
    heights = snapshot.height + np.array([reach * forward, -reach * forward]) - dents
    along_trunk: Array = (heights / np.maximum(upward, math.cos(1.0))).T
    return along_trunk

"""The two rewards: the standard one, and the relaxed log barriers of the paper's Table I."""

import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.evaluation.metrics import CONTACT_LOAD, joint_power, tracking_error
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.sim.interface import Snapshot
from soft_locomotion.util.arrays import Array
from soft_training.recipe import Band, BarrierRecipe, StandardRecipe

_TROT = np.array([-1.0, 1.0, 1.0, -1.0], np.float32)  # FR and RL are half a cycle behind
_SWING_BELOW = -0.6  # a foot whose clock is lower than this has to be in the air
_JUMP = 0.25  # rad in one period, which is 10 N m at a kp of 40
# Feet touch at 0.04 m and can hook, but in the native engine they pass through each other.
_LEAST_GAP = 0.08  # m
_JOINT_OFFSET_SCALE = np.tile(np.array([1.0, 0.5, 0.5], np.float32), 4)
_FOOT_PLACEMENT_SCALE = np.tile(np.array([0.5, 1.0, 0.0], np.float32), 4)


@dataclass(frozen=True)
class Outcome:
    """One control step of all robots."""

    snapshot: Snapshot  # after the step
    command: Array  # (n, 3)
    standing: Array  # (n,) whether in stand mode
    phase: Array  # (n,) rad of the gait clock
    targets: tuple[Array, Array, Array]  # (n, 12) rad: this step's and the two before
    stand_pose: Array  # (12,) rad


def relaxed_log(margin: Array, delta: float) -> Array:
    """Return ln(margin), continued below `delta` by the parabola that matches it there."""
    shortfall = np.minimum(margin - delta, 0.0) * (1.0 / delta)
    value: Array = np.log(np.maximum(margin, delta)) + shortfall * (1.0 - 0.5 * shortfall)
    return value


def barrier(value: Array, band: Band) -> Array:
    """Return the barrier of `value` against both ends of `band`."""
    lower, upper = band.bounds
    total: Array = relaxed_log(value - lower, band.delta) + relaxed_log(upper - value, band.delta)
    return total


def barrier_reward(recipe: BarrierRecipe, outcome: Outcome) -> Array:
    """Return the (n,) style reward."""
    total = np.zeros(len(outcome.command), np.float32)
    for name, values in constraint_variables(outcome, recipe.swing_height).items():
        band: Band = getattr(recipe.bands, name)
        terms = barrier(values, band)
        if recipe.form == "exponential":
            terms -= barrier(np.array(0.5 * sum(band.bounds)), band)
        total += band.weight * np.maximum(terms, recipe.floor).sum(axis=1)
    total *= recipe.scale
    return np.exp(total) if recipe.form == "exponential" else total


def constraint_variables(outcome: Outcome, swing_height: float) -> dict[str, Array]:
    """Return the variables of Table I, each (n, k), under the names of their bands."""
    snapshot, state = outcome.snapshot, outcome.snapshot.state
    clock = np.outer(_TROT, np.sin(outcome.phase).astype(np.float32)).T
    standing = outcome.standing[:, None]
    swinging = (clock < _SWING_BELOW) & ~standing
    offset = state.joint_position - outcome.stand_pose
    return {
        "gait": np.where(standing, 1.0, np.where(snapshot.foot_load > CONTACT_LOAD, clock, -clock)),
        "foot_clearance": (snapshot.foot_clearance - swing_height) * swinging,
        "roll_joint": offset[:, 0::3],
        "hip_joint": offset[:, 1::3],
        "knee_joint": offset[:, 2::3],
        "body_height": _hip_heights(snapshot),
        "velocity_error": outcome.command - snapshot.planar_velocity,
        "roll_pitch_rate": state.angular_velocity[:, :2],
        "vertical_velocity": snapshot.linear_velocity[:, 2:],
        "joint_velocity": state.joint_velocity,
    }


def standard_reward(recipe: StandardRecipe, outcome: Outcome) -> Array:
    """Return the (n,) reward for tracking, shrunk by the penalties."""
    velocity = outcome.snapshot.planar_velocity
    squared = np.square(outcome.command - velocity).T * -recipe.tracking_sharpness
    error = tracking_error(outcome.command, velocity)
    tracking = (
        recipe.linear_tracking * np.exp(squared[0] + squared[1])
        + recipe.yaw_tracking * np.exp(squared[2])
        + recipe.fine_tracking * np.exp(-recipe.fine_tracking_sharpness * error)
    )
    penalty = sum(getattr(recipe.penalties, name) * cost for name, cost in costs(outcome).items())
    reward: Array = tracking * np.exp(-recipe.penalty_scale * penalty)
    return reward


def costs(outcome: Outcome) -> dict[str, Array]:
    """Return the (n,) terms that `Penalties` weighs."""
    snapshot, state = outcome.snapshot, outcome.snapshot.state
    target, previous, before_that = outcome.targets
    down = snapshot.foot_load > CONTACT_LOAD
    places = foot_positions(state.joint_position)
    feet = places - foot_positions(outcome.stand_pose)
    # On a slope all four feet have to move downhill together, so that much is free.
    shift = 0.25 * (feet[:, :3] + feet[:, 3:6] + feet[:, 6:9] + feet[:, 9:])
    feet -= np.tile(shift, 4)
    return {
        "foot_slip": _squared(snapshot.foot_slip * down),
        "target_step": _squared(target - previous),
        "target_second_difference": _squared(target - 2.0 * previous + before_that),
        "tilt": 2.0 * (1.0 - snapshot.ground_normal[:, 2]),  # the squared angle, while small
        "torque": _squared(snapshot.joint_torque),
        "power": joint_power(snapshot.joint_torque, state.joint_velocity),
        "target_offset": _squared(target - outcome.stand_pose),
        "joint_offset": _squared((state.joint_position - outcome.stand_pose) * _JOINT_OFFSET_SCALE),
        "foot_placement": _squared(feet * _FOOT_PLACEMENT_SCALE),
        "standing_lifted_feet": outcome.standing * (~down).sum(axis=1, dtype=np.float32),
        "standing_joint_speed": outcome.standing * np.sqrt(_squared(state.joint_velocity)),
        "standing_offset": outcome.standing * _offset_from_feet(outcome, shift),
        "leg_crossing": _squared(np.maximum(_LEAST_GAP - foot_gaps(places), 0.0)),
        "target_jump": _squared(np.maximum(np.abs(target - previous) - _JUMP, 0.0)),
    }


def foot_gaps(feet: Array) -> Array:
    """Return (n, 4) m: sideways within the front and the hind pair, then lengthways by side."""
    x, y = feet.T[0::3], feet.T[1::3]
    return np.concatenate([y[1::2] - y[0::2], x[:2] - x[2:]]).T


def _offset_from_feet(outcome: Outcome, shift: Array) -> Array:
    """Return (n,) m by which the trunk is off plumb, with its feet `shift` from the stand pose."""
    arm = shift + np.array([0.0, 0.0, foot_positions(outcome.stand_pose)[2]], np.float32)
    up = rotations.up_in_body(outcome.snapshot.state.quaternion)
    offset: Array = np.sqrt(np.maximum(_squared(arm) - np.square((arm * up).sum(axis=1)), 0.0))
    return offset


def _squared(values: Array) -> Array:
    total: Array = np.square(values).sum(axis=1)
    return total


def _hip_heights(snapshot: Snapshot) -> Array:
    """Return (n, 2) m along the trunk's z axis, from the dent under the front and the hind feet."""
    reach = float(go1().legs[0][0].origin[0])
    forward, _, upward = snapshot.ground_normal.T
    clearance = snapshot.foot_clearance.T
    dents = np.minimum(np.minimum(clearance[0::2], clearance[1::2]), 0.0)
    heights = snapshot.height + np.array([reach * forward, -reach * forward]) - dents
    along_trunk: Array = (heights / np.maximum(upward, math.cos(1.0))).T
    return along_trunk

import dataclasses
import math

import numpy as np
import pytest

from soft_locomotion import RobotState
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.interface import Snapshot
from soft_training.recipe import load_recipe
from soft_training.tasks import rewards
from soft_training.tasks.interface import Step
from soft_training.tasks.walking import Walking

PAPER = load_recipe("paper")
POSE = np.array(PAPER.contract().stand_pose)
COMMAND = np.array([[0.5, 0.0, 0.2]])
LEFT_FRONT_DOWN = np.array([[0.0, 60.0, 60.0, 0.0]])


def ideal(**changes):
    """A quarter into the cycle: FL and RR bear the load, FR and RL are at the swing height."""
    swing = PAPER.barrier_reward.swing_height
    state = RobotState(0.0, [[1, 0, 0, 0]], [[0.0, 0.0, 0.2]], [POSE], np.zeros((1, 12)))
    snapshot = Snapshot(
        state=state,
        joint_position=np.zeros((1, 12)),
        joint_velocity=np.zeros((1, 12)),
        joint_torque=np.zeros((1, 12)),
        specific_force=np.zeros((1, 3)),
        position=np.zeros((1, 3)),
        linear_velocity=np.array([[0.5, 0.0, 0.0]]),
        ground_normal=np.array([[0.0, 0.0, 1.0]]),
        height=np.array([0.37]),
        trunk_clearance=np.array([0.3]),
        foot_clearance=np.array([[swing, -0.02, -0.02, swing]]),
        foot_load=LEFT_FRONT_DOWN,
        foot_slip=np.zeros((1, 4)),
        foot_force=np.zeros((1, 4, 3)),
        shape_load=np.zeros((1, 18)),
        self_load=np.zeros(1),
    )
    snapshot = dataclasses.replace(snapshot, **changes)
    phase = np.array([math.pi / 2])
    return Step(
        go1(), snapshot, COMMAND, np.array([False]), phase, POSE[None], (POSE[None],) * 2, POSE
    )


def test_the_relaxed_barrier_is_the_frameworks():
    margin, delta = np.linspace(-1.0, 1.0, 201), 0.05
    parabola = math.log(delta) - (((margin - 2 * delta) / delta) ** 2 - 1) / 2
    expected = np.where(margin > delta, np.log(np.maximum(margin, 1e-9)), parabola)
    np.testing.assert_allclose(rewards.relaxed_log(margin, delta), expected)


def test_table_one_summed_for_an_ideal_state():
    log, pi = math.log, math.pi
    expected = 0.1 * (
        4 * (log(1.6) + log(1.0))  # gait
        + 4 * (log(0.05) + log(1.0))  # clearance
        + 4 * (2 * log(pi / 6) + 2 * log(pi / 4) + log(2 * pi / 5) + log(pi / 8))  # joints
        + 2 * 2 * log(0.04)  # 0.39 m above the dents
        + 3 * 2 * log(0.4)  # velocity errors
        + 3 * 2 * log(0.3)  # base motion
        + 12 * 2 * log(8.0)  # joint speeds
    )
    assert rewards.barrier_reward(PAPER.barrier_reward, ideal()) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("recipe", ["paper", "default"])
@pytest.mark.parametrize(
    "fault",
    [
        {"foot_load": 60.0 - LEFT_FRONT_DOWN},
        {"foot_clearance": np.array([[0.0, -0.02, -0.02, 0.0]])},
        {"height": np.array([0.15])},
        {"linear_velocity": np.array([[0.5, 0.0, 0.6]])},
    ],
)
def test_poor_style_earns_less(recipe, fault):
    barrier = load_recipe(recipe).barrier_reward
    assert rewards.barrier_reward(barrier, ideal(**fault)) < rewards.barrier_reward(
        barrier, ideal()
    )


def test_stand_mode_lifts_the_gait_constraints():
    standing = dataclasses.replace(
        ideal(foot_load=np.full((1, 4), 30.0)), standing=np.array([True])
    )
    variables = rewards.constraint_variables(standing, 0.1)
    assert np.all(variables["gait"] == 1.0)
    assert np.all(variables["foot_clearance"] == 0.0)


def standard(step, recipe=PAPER):
    return Walking(recipe, go1()).rewards(step, np.zeros(1, bool))[0]


def test_the_standard_reward_matches_worked_numbers():
    assert standard(ideal()) == pytest.approx(16.0)
    slow_and_slipping = ideal(
        linear_velocity=np.array([[0.3, 0.0, 0.0]]), foot_slip=np.ones((1, 4))
    )
    expected = (8 * math.exp(-5 * 0.04) + 8) * math.exp(-0.2 * 0.5 * 2)
    assert standard(slow_and_slipping) == pytest.approx(expected)


def test_a_standing_trunk_is_charged_for_its_distance_from_the_plumb_line():
    pitch = 0.1  # with the legs in the stand pose, 0.341 m long
    quaternion = [[math.cos(pitch / 2), 0, math.sin(pitch / 2), 0]]
    leaning = ideal(state=RobotState(0.0, quaternion, [[0, 0, 0]], [POSE], np.zeros((1, 12))))
    assert rewards.REWARD_TERMS["standing_offset"](leaning) == 0.0
    standing = dataclasses.replace(leaning, standing=np.array([True]))
    assert rewards.REWARD_TERMS["standing_offset"](standing) == pytest.approx(0.0341, abs=2e-4)


def test_only_the_part_of_a_target_step_beyond_a_quarter_radian_is_a_jump():
    target = POSE + np.array([0.2, -0.45, 0.35] + [0.0] * 9)
    step = dataclasses.replace(ideal(), target=target[None])
    assert rewards.REWARD_TERMS["target_jump"](step) == pytest.approx(0.2**2 + 0.1**2)

import dataclasses

import numpy as np
import pytest

from soft_locomotion import Controller, RobotState, SoftLocomotionError
from soft_locomotion.control.policy import Policy
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.sim.native.simulator import NativeSimulator
from soft_training.recipe import load_recipe
from soft_training.request import Request
from soft_training.run import train
from soft_training.tasks.get_up import GetUp
from soft_training.tasks.interface import Step

RECIPE = load_recipe("get_up")
STAND = np.array(RECIPE.contract().stand_pose)


def rewards(rolls, poses, iteration=RECIPE.iterations, **truth):
    count, simulator = len(rolls), NativeSimulator(len(rolls))
    simulator.place(Scene(RigidLaw(0.7)), Start(1.0, rotations.about_axis(0, rolls), poses))
    snapshot, zeros = dataclasses.replace(simulator.read(), **truth), np.zeros(count)
    step = Step(
        go1(), snapshot, np.zeros((count, 3)), zeros == 0, zeros, poses, (poses,) * 2, STAND
    )
    step = dataclasses.replace(step, iteration=iteration, action=0.0 * poses)
    return GetUp(RECIPE, go1()).rewards(step, zeros > 0)[0]


def test_each_stage_of_getting_up_pays_more_than_the_last():
    splayed, crouched = STAND + [-0.86, 0, 0, 0.86, 0, 0] * 2, np.tile([0.0, 1.3, -2.6], 4)
    poses = np.array([STAND, STAND, STAND, splayed, crouched, STAND])
    paid = rewards([np.pi, 3.0, 1.6, 0.0, 0.0, 0.0], poses)
    assert (np.diff(paid) > 0.0).all()


def test_the_last_joint_to_come_home_gains_most_near_the_bound_of_standing():
    poses = STAND + np.outer([0.75, 0.6, 0.45, 0.3], np.eye(12)[1])
    far, _, near = np.diff(rewards([0.0] * 4, poses))
    assert near - far > 0.5 * RECIPE.get_up_reward.bonuses["settled"]


def test_a_foot_out_of_its_place_costs_only_while_it_bears_load():
    # Turning the thigh by 0.15 and 0.5 rad moves the foot by 4.7 and 15 cm.
    poses = STAND + np.outer([0.15, 0.5], np.eye(12)[1])
    planted, unloading = (
        rewards([0.0] * 2, poses, foot_load=np.tile([load, 40.0, 40.0, 40.0], (2, 1)))
        for load in (40.0, 20.0)
    )
    weight = RECIPE.get_up_reward.costs["stray_foot"]
    assert unloading - planted == pytest.approx([0.0, 0.5 * weight], abs=1e-3)


def test_a_slow_joint_is_free_and_the_cost_of_a_fast_one_grows_with_the_run():
    speeds, poses = np.outer([0.0, 4.0, 9.0], np.eye(12)[0]), np.array([STAND] * 3)
    speeds = -speeds  # outward, where the leg closes in on no other
    first, last = (rewards([np.pi] * 3, poses, i, joint_velocity=speeds) for i in (0, 1e6))
    weight, (_, scale) = (
        RECIPE.get_up_reward.costs["fast_joints"],
        RECIPE.get_up_reward.cost_scale[0],
    )
    assert last - last[0] == pytest.approx([0.0, 0.0, -weight], abs=1e-3)
    assert first - first[0] == pytest.approx([0.0, 0.0, -scale * weight], abs=1e-3)


def test_a_run_gives_a_policy_that_only_gets_up_and_whose_torque_has_a_bound(tmp_path):
    (tmp_path / "short.yaml").write_text("base: get_up\niterations: 2\nrobots: 16\n")
    path = train(Request(tmp_path / "run", str(tmp_path / "short.yaml"))).policy
    assert train(Request(tmp_path / "run", resume=True)).finished
    with pytest.raises(SoftLocomotionError, match="for getting up, not for walking"):
        Policy(path)
    beyond_targets = np.tile([0.0, 4.5, -2.0], 4)
    controller = Controller.load(path)
    first, halfway, command = (
        controller.step(
            RobotState(time, [0, 1, 0, 0], [0] * 3, beyond_targets, [0] * 12), (0, 0, 0)
        )
        for time in (7.0, 7.75, 8.6)
    )
    assert not first.kp.any()
    assert halfway.kp == pytest.approx(0.5 * command.kp, rel=0.1)
    assert command.position[1::3] == pytest.approx(2.966)
    torque = command.torque(beyond_targets, 0.0)
    assert ((torque[1::3] >= -14.001) & (torque[1::3] < -12.0)).all()  # and not 20 x 1.5 N m


def test_the_whole_step_has_a_bound_that_keeps_its_direction():
    contract, knees = RECIPE.contract(), np.tile([0.0, 0.0, 1.0], 4)
    actions = np.array([0.5 * knees, 9.0 * knees, 9.0 * np.eye(12)[0]])
    steps = contract.targets(actions, go1(), np.array([STAND - knees] * 3)) - (STAND - knees)
    wanted = [0.275 * knees, 0.95 * knees, 0.7 * np.eye(12)[0]]
    assert steps == pytest.approx(np.array(wanted), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("base: get_up\nget_up_reward: {costs: {fast_jionts: 1}}", "fast_joints"),
        ("task: get_up", "base: get_up"),
        ("control: {ramp_seconds: 1.0}", "only for getting up"),
        ("base: get_up\ncontrol: {target_speed_limit: 36}", "only for walking"),
        ("base: get_up\ncontrol: {task: walking}", "control.task"),
        ("control: {task: getting_up}", "control.task"),
    ],
)
def test_a_recipe_that_mixes_the_tasks_or_misspells_a_term_is_refused_at_once(
    tmp_path, text, cause
):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(SoftLocomotionError, match=cause):
        train(Request(tmp_path / "run", str(tmp_path / "bad.yaml")))
    assert not (tmp_path / "run").exists()

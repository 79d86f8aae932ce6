import dataclasses

import numpy as np
import pytest

from soft_locomotion import SoftLocomotionError
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.sim.sensor_errors import Sensors
from soft_training.environment import Environment
from soft_training.grounds import Grounds
from soft_training.recipe import load_recipe
from soft_training.robots import draw_robots
from soft_training.tasks.rewards import REWARD_TERMS
from soft_training.tasks.walking import Walking
from support import TINY_RECIPE

PAPER = load_recipe("paper")


def test_the_paper_recipe_has_the_published_numbers():
    assert (PAPER.iterations, PAPER.robots, PAPER.time_step) == (20000, 400, 1 / 5000)
    assert (PAPER.control.period, PAPER.episode_seconds) == (1 / 100, 4.0)
    assert PAPER.robots * PAPER.steps_per_iteration == 160_000
    assert PAPER.robot.delay == (0.01, 0.02)
    assert (PAPER.ground.k_max_ratio, PAPER.ground.c_up_ratio) == ((1.5, 2.5), (0.2, 0.8))
    deltas = [band.delta for _, band in PAPER.barrier_reward.bands]
    assert deltas == [0.05, 0.01, 0.02, 0.02, 0.02, 0.04, 0.2, 0.3, 0.2, 2.0]


def draw_scene(recipe, iteration):
    random = np.random.default_rng(0)
    law, slope, *_ = Grounds(recipe, random, 4000).draw(np.arange(4000), iteration)
    return Scene(law, slope, *draw_robots(recipe.robot, go1(), random, 4000))


@pytest.mark.parametrize(("iteration", "share"), [(0, 0), (4000, 0), (5500, 0.5), (7000, 1)])
def test_the_papers_curriculum_goes_from_hard_to_soft(iteration, share):
    scene = draw_scene(PAPER, iteration)
    assert np.mean(scene.law.nominal()[0] < 1e5) == pytest.approx(share, abs=0.03)


def test_each_robot_gets_its_own_slope_ground_and_delay():
    scene = draw_scene(PAPER, 20000)
    assert not scene.law.is_rigid.any()
    _, law = scene.law.laws
    for values, (low, high) in [
        (scene.slope, (0.0, 0.51)),
        (scene.delay, (0.01, 0.02)),
        (law.k_max / law.k_min, (1.5, 2.5)),
        (law.c_up / law.c_down, (0.2, 0.8)),
    ]:
        quantiles = np.quantile(values, [0.0, 0.5, 1.0])
        np.testing.assert_allclose(
            quantiles, [low, (low + high) / 2, high], atol=0.03 * (high - low)
        )


def test_a_share_of_commands_is_to_stand():
    commands = Walking(PAPER, go1()).commands(np.random.default_rng(0), 10000, first=False)
    assert np.mean(~commands.any(axis=1)) == pytest.approx(0.1, abs=0.01)


def test_sensor_offsets_last_an_episode_and_noise_does_not():
    recipe, random = load_recipe(), np.random.default_rng(0)
    simulator = Environment(recipe, go1(), 500, random).simulator
    truth, sensors = simulator.read().state, Sensors(recipe.sensors, random, 500)
    sensors.recalibrate(np.arange(500))
    samples = [sensors.measure(truth) for _ in range(200)]
    limits = recipe.sensors
    for read, offset, noise in [
        (lambda s: s.angular_velocity, limits.gyro_bias, limits.gyro_noise),
        (lambda s: s.joint_position, limits.joint_zero_offset, limits.joint_position_noise),
        (
            lambda s: rotations.up_in_body(s.quaternion)[:, :2],
            limits.tilt_offset,
            limits.tilt_noise,
        ),
    ]:
        errors = np.array([read(sample) - read(truth) for sample in samples])
        assert errors.mean(axis=0).std() == pytest.approx(offset / np.sqrt(3), rel=0.1)
        assert errors.std(axis=0).mean() == pytest.approx(noise / np.sqrt(3), rel=0.1)


def test_fallen_and_timed_out_robots_start_again():
    recipe = load_recipe(TINY_RECIPE).model_copy(update={"episode_seconds": 1.0})
    env = Environment(recipe, go1(), recipe.robots, np.random.default_rng(0))
    legs_back = np.tile([0.0, 8.0, 2.0], (recipe.robots, 4)).astype(np.float32)
    falls = time_outs = 0
    for _ in range(100):
        feedback = env.step(legs_back)
        assert np.all(feedback.rewards[feedback.terminated, 0] == recipe.standard_reward.fall)
        assert np.all(env.simulator.read().height[feedback.terminated | feedback.truncated] > 0.25)
        falls, time_outs = falls + feedback.terminated.sum(), time_outs + feedback.truncated.sum()
    assert falls > recipe.robots
    assert time_outs > 0


@pytest.mark.parametrize(("most", "ended"), [(30.0, True), (None, False)])
def test_kneeling_ends_an_episode_if_the_recipe_says_so(most, ended):
    recipe = load_recipe(TINY_RECIPE)
    robot = recipe.robot.model_copy(update={"max_knee_load": most, "pushes_per_second": 0.0})
    recipe = recipe.model_copy(update={"robot": robot, "episode_seconds": 1e4})
    env, pose = (
        Environment(recipe, go1(), 2, np.random.default_rng(0)),
        recipe.contract().stand_pose,
    )
    kneeling = np.tile([0.0, 0.0, -2.4], 4)  # thighs straight down, and feet above the knees
    env.simulator.place(
        Scene(RigidLaw(0.7)), dataclasses.replace(Start.resting(kneeling), height=0.24)
    )
    action = np.tile((kneeling - pose) / recipe.control.action_scale, (2, 1)).astype(np.float32)
    assert np.any([env.step(action).terminated for _ in range(20)], axis=0).tolist() == [ended] * 2


@pytest.mark.parametrize("most", [None, 15.0])
def test_legs_that_meet_stop_each_other_and_are_charged_for_it(monkeypatch, most):
    recipe = load_recipe(TINY_RECIPE, "finetune")
    robot = recipe.robot.model_copy(update={"max_self_load": most, "held_share": 0.0})
    recipe = recipe.model_copy(update={"episode_seconds": 1e4, "robot": robot})
    env, steps = Environment(recipe, go1(), 2, np.random.default_rng(0)), []
    charge = REWARD_TERMS["self_contact"]
    monkeypatch.setitem(REWARD_TERMS, "self_contact", lambda s: steps.append(s) or charge(s))
    # In the air, with each hip rolled inwards by 0.5 rad: 0.3 m legs then bring the feet together.
    aloft = dataclasses.replace(Start.resting(np.array(recipe.contract().stand_pose)), height=5.0)
    env.simulator.place(Scene(RigidLaw(0.7)), aloft)
    inwards = np.outer([1, 0], [2.0, 0, 0, -2.0, 0, 0] * 2).astype(np.float32)
    ended = np.any([env.step(inwards).terminated for _ in range(25)], axis=0)
    assert ended.tolist() == [most is not None, False]
    if most:
        return
    right, left = steps[-1].feet[0].reshape(2, 2, 3).swapaxes(0, 1)
    assert np.linalg.norm(right - left, axis=1).min() > 1.9 * go1().foot_radius
    assert np.max([charge(step) for step in steps], axis=0).tolist() == [1.0, 0.0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("robots: 1000000000", "robots"),
        ("steps_per_iteration: 100000", "at most 16,777,216"),
        ("learner: {actor: [100000]}", "actor"),
    ],
)
def test_a_recipe_that_would_exhaust_memory_is_refused(tmp_path, text, message):
    (tmp_path / "huge.yaml").write_text(text)
    with pytest.raises(SoftLocomotionError, match=message):
        load_recipe(tmp_path / "huge.yaml")

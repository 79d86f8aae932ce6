import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.sim.interface import Scene, Start
from soft_training import symmetry
from soft_training.environment import Environment
from soft_training.recipe import load_recipe
from soft_training.robots import draw_robots
from soft_training.tasks.rewards import climbing_reward

DEFAULT = load_recipe()
END = DEFAULT.iterations
POSE = np.array(DEFAULT.contract().stand_pose)


def changed(**sections):
    parts = {
        name: getattr(DEFAULT, name).model_copy(update=keys) for name, keys in sections.items()
    }
    return DEFAULT.model_copy(update=parts)


def climbers(count=64, first_height=0.3, **sections):
    climbing = {"share": ((0, 1.0),), "steered_share": 1.0, "first_height": first_height}
    recipe = changed(climbing=climbing, **sections)
    return Environment(recipe, go1(), count, np.random.default_rng(0))


def edges_of(env):
    snapshot = env.simulator.read()
    return env.course.edges(snapshot, foot_positions(snapshot.state.joint_position, go1()))


def stand_at(env, position):
    start = dataclasses.replace(Start.resting(POSE), position=position)
    env.simulator.place(
        Scene(load_ground("rigid").contact_law(), terrain=env.course.terrain), start
    )


@pytest.mark.parametrize("focus", [None, "sofa", "bumpy_foam"])
def test_a_climber_starts_on_the_floor_and_faces_a_block(focus):
    ground = {"focus": focus and load_ground(focus).model_dump(), "focus_share": 0.0}
    env = climbers(ground=ground)
    snapshot, terrain = env.simulator.read(), env.course.terrain
    x, y, _ = snapshot.position.T
    assert (terrain.top(x + 0.3, y)[1] == -1).all()
    heights = terrain.top(x + 0.86, y)[0] - terrain.top(x, y)[0]
    assert 0.03 < heights.min() < 0.15 < 0.26 < np.quantile(heights, 0.85) < 0.31
    assert rotations.matrix(snapshot.state.quaternion.T)[0, 0].min() > np.cos(0.55)
    assert env.commands[:, 0].min() >= DEFAULT.climbing.speed[0]
    assert snapshot.foot_clearance.min() > -0.03
    assert not edges_of(env).crossing.any()


def test_a_robot_that_is_askew_is_turned_back():
    env = climbers()
    heading = rotations.matrix(env.simulator.read().state.quaternion.T)[1, 0]
    assert (env.commands[:, 2] * heading <= 1e-6).all()
    assert np.abs(env.commands[:, 2]).max() > 0.2


def test_feet_count_as_up_where_the_terrain_has_a_block_under_them():
    low = {"share": ((0, 1.0),), "height": (0.04, 0.1)}  # no sofa, in whose seams a foot would be
    env = Environment(changed(climbing=low), go1(), 64, np.random.default_rng(0))
    place = env.simulator.read().position[:, :2].astype(float)
    while (on_floor := env.course.terrain.top(*place.T)[1] < 0).any():
        place[on_floor, 0] += 0.01
    place[:, 0] += np.tile([-0.45, 0.4], 32)
    stand_at(env, place)
    assert (edges_of(env).feet_up.min(axis=1) == 1.0).tolist() == [False, True] * 32


@pytest.mark.parametrize(("succeed", "direction"), [(True, 1), (False, -1)])
def test_the_blocks_grow_with_success_and_shrink_with_failure(succeed, direction):
    env = climbers(first_height=0.1)
    course, everyone = env.course, np.arange(64)
    course.frontier = 0.2
    at_edge = dataclasses.replace(edges_of(env), crossing=np.ones(64, bool))
    course.advance(env.simulator.read(), at_edge, 0.01)
    on_top = dataclasses.replace(at_edge, feet_up=np.full((64, 4), float(succeed)))
    over = course.advance(env.simulator.read(), on_top, 10.0)
    assert over.tolist() == [not succeed] * 64
    course.begin(everyone, np.ones(64, bool), Start.resting(POSE, np.zeros(64)))
    assert np.sign(course.frontier - 0.2) == direction


def score(speed, feet_up=0.0, heading_error=0.0):
    one = np.ones(1)
    edges = SimpleNamespace(
        speed=speed * one, heading_error=heading_error * one, feet_up=np.full((1, 4), feet_up)
    )
    return climbing_reward(edges, 0.5 * one, progress_share=0.3)[0]


def test_only_progress_pays_at_an_edge():
    assert score(0.5, feet_up=1.0) == pytest.approx(1.0)
    assert score(0.0) < score(0.0, feet_up=0.5) < score(0.25, feet_up=0.5)
    assert score(0.3) + score(-0.3) == pytest.approx(2 * score(0.0))  # rocking
    assert score(1.5) < score(0.5) > score(0.5, heading_error=0.5)


def test_only_robots_on_open_ground_run_and_held_ones_neither_move_nor_fall():
    env = Environment(DEFAULT, go1(), 1000, np.random.default_rng(0), END)
    first = env.simulator.read()
    running, held = env.commands[:, 0] > DEFAULT.commands.limit[0], first.height > 0.55
    open_and_level = (first.position[:, 0] > 13.0) & ~held & (first.ground_normal[:, 2] > 0.9)
    assert 0.3 < running.sum() / (DEFAULT.commands.run_share * open_and_level.sum()) < 1.3
    assert env.commands[:, 0].max() <= DEFAULT.contract().top_speed
    assert (first.position[running, :2] > 13.0).all()
    assert held.sum() > 10
    assert first.ground_normal[held, 2].min() < 0.0
    assert not env.commands[held].any()
    for _ in range(10):
        feedback = env.step(np.zeros((1000, 12), np.float32))
        assert not feedback.terminated[held].any()
        held &= ~feedback.truncated
    assert env.simulator.read().position[held] == pytest.approx(first.position[held])
    plain = changed(learner={"critic_details": False})
    without = Environment(plain, go1(), 1, np.random.default_rng(0)).critic_input
    assert env.critic_input.shape[1] - without.shape[1] == len(symmetry.DETAILS)


def test_motors_are_drawn_about_the_robots_own():
    own = dataclasses.replace(go1().motors, strength=np.r_[1.0, 1.0, 0.5, np.ones(9)])
    robot = dataclasses.replace(go1(), motors=own)
    _, variation = draw_robots(DEFAULT.robot, robot, np.random.default_rng(0), 4000)
    strength = variation.motors.strength
    assert np.median(strength, axis=0) == pytest.approx(own.strength, abs=0.01)
    weak = (strength / own.strength < 0.75).sum(axis=1)
    assert weak.max() == 1
    assert weak.mean() == pytest.approx(DEFAULT.robot.weak_share, abs=0.015)

import dataclasses

import numpy as np
import pytest

from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot import collision, rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.interface import Scene, Start
from soft_training.environment import Environment
from soft_training.recipe import load_recipe
from soft_training.trainer import Progress, Trainer
from support import TINY_RECIPE

COUNT = 32


def recipe_with(name="default", **sections):
    recipe = load_recipe(name)
    parts = {key: getattr(recipe, key).model_copy(update=new) for key, new in sections.items()}
    return recipe.model_copy(update=parts)


def before_the_edge(distance, pitch=0.0):
    """Return robots that stand `distance` before a side, their starts, and the sides' x and z."""
    heights = {"height": (0.16, 0.2), "first_height": 0.2, "last_height": 0.2}
    climbing = {"share": ((0, 1.0),), "steered_share": 1.0, **heights}
    recipe = recipe_with(climbing=climbing, commands={"changes_per_second": 0.0})
    recipe = recipe.model_copy(update={"episode_seconds": 1e6})  # so that none ends meanwhile
    env = Environment(recipe, go1(), COUNT, np.random.default_rng(0))
    terrain, place = env.course.terrain, env.simulator.read().position[:, :2].astype(float)
    while (on_floor := terrain.top(*place.T)[1] < 0).any():
        place[on_floor, 0] += 0.002
    # One of two places may be in a gap of a sofa.
    top = np.maximum(*(terrain.top(*np.add(place, [0.1, aside]).T)[0] for aside in (0.0, 0.1)))
    pose = np.array(recipe.contract().stand_pose)
    start = dataclasses.replace(
        Start.resting(pose, np.zeros(COUNT)),
        position=place - [0.5, 0.0],
        quaternion=rotations.about_axis(1, np.full(COUNT, pitch)),
        height=0.4,
    )
    env.simulator.place(
        Scene(load_ground("rigid").contact_law(), terrain=terrain, held=True), start
    )
    env.simulator._view("position")[..., 0] += 0.5 - distance  # no start may touch a block
    for _ in range(2):
        env.step(np.zeros((COUNT, 12), np.float32))
    return env, recipe.contract(), place[:, 0], top


def test_a_robot_that_has_not_touched_the_side_gets_no_hint():
    hints = before_the_edge(0.3)[0].hints()
    assert not hints.weight.any()
    assert not hints.bold.any()


@pytest.mark.parametrize("pitch", [0.0, -0.3])
def test_the_hint_lifts_one_front_foot_over_the_top_and_clear_of_the_side(pitch):
    toes = 0.175 * np.cos(pitch) - 0.336 * np.sin(pitch) + 0.021  # m ahead of the trunk's origin
    env, contract, side, top = before_the_edge(toes, pitch)
    hints, snapshot = env.hints(), env.simulator.read()
    lifted = hints.weight[1::3].T > 0.0
    assert hints.bold.all()
    assert not hints.weight[0::3].any()
    assert lifted[:, :2].sum(axis=1).tolist() == [1] * COUNT
    assert not lifted[:, 2:].any()
    pose = contract.targets(hints.action.T, go1())
    centres = collision.placed_centres(snapshot.position, snapshot.state.quaternion, pose, go1())
    x, _, z = centres[:, :4][lifted].T
    assert z - top == pytest.approx(0.08, abs=0.02)
    assert x - side == pytest.approx(-0.04, abs=0.015)


def test_held_robots_learn_the_stand_pose_from_the_hint_alone():
    nowhere = {"share": ((0, 0.0),)}
    recipe = recipe_with(TINY_RECIPE, robot={"held_share": 1.0}, climbing=nowhere)
    trainer = Trainer(recipe.model_copy(update={"iterations": 1000}), Progress(0, None))
    trainer.agent.actor.layers[-1].bias.data[1::3] = 0.7
    batch, _ = trainer._collector.collect()
    assert not batch.advantage.any()
    assert batch.action[:, 1::3].mean() > 0.5
    for _ in range(60):
        trainer.iterate()
    assert trainer._collector.collect()[0].action[:, 1::3].mean() == pytest.approx(0.0, abs=0.15)

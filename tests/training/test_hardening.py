from types import SimpleNamespace

import numpy as np
import pytest

from soft_locomotion.robot.description import go1
from soft_training.environment import Environment
from soft_training.grounds import Grounds
from soft_training.hardening import (
    NOT_HARDENED,
    hardening_at,
    nearly_struck,
    with_extreme_commands,
    with_extreme_delays,
)
from soft_training.migration import upgrade_stored_recipe
from soft_training.recipe import Recipe, load_recipe
from soft_training.trainer import Progress, Trainer

DEFAULT = load_recipe()
NEVER = ((0.0, 0.0),)


def hardened_share(samples, recipe=DEFAULT):
    done = np.linspace(0.0, 1.0, 1001)
    at = (hardening_at(recipe, part, part * samples) for part in done)
    return np.mean([each != NOT_HARDENED for each in at])


def test_only_the_last_third_of_a_short_run_is_hardened():
    shares = [hardened_share(samples) for samples in (1e6, 52e6, 170e6, 190e6)]
    assert shares == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0.0], abs=0.02)
    assert hardened_share(52e6, DEFAULT.model_copy(update={"task": "mine"})) == 0.0


def test_the_shipped_policy_is_the_default_recipe_run_for_longer(policy):
    made = policy.metadata.provenance
    assert (made.parent, hardened_share(made.samples)) == (None, 0.0)
    recipe = Recipe(**upgrade_stored_recipe(made.recipe))
    assert policy.metadata.contract == DEFAULT.contract()
    same = {"hardening": DEFAULT.hardening, "control": DEFAULT.control}
    assert recipe.model_copy(update=same) == DEFAULT


def test_extreme_commands_reach_a_little_past_the_limit_and_keep_their_zeros_and_signs():
    asked = np.repeat([[0.1, -0.1, 0.1], [0.0, 0.2, 0.0], [0.0, 0.0, 0.0]], 2000, axis=0)
    given = with_extreme_commands(asked, (1.0, 2.0, 3.0), 0.5, np.random.default_rng(0))
    assert (np.sign(given) * np.sign(asked) >= 0).all()
    assert not given[asked == 0.0].any()
    changed = (given != asked).any(axis=1)
    assert changed[:4000].mean() == pytest.approx(0.5, abs=0.03)
    size = np.linalg.norm(given[changed] / (1.0, 2.0, 3.0), axis=1)
    assert np.percentile(size, [0, 100]) == pytest.approx([1.0, 1.2], abs=0.01)
    assert given[:, 0].max() == 1.0


def test_extreme_delays_reach_past_both_ends_of_the_range():
    own = NOT_HARDENED.model_copy(update={"long_delays": 0.25, "short_delays": 0.4})
    given = with_extreme_delays(np.full(8000, 0.015), (0.01, 0.02), own, np.random.default_rng(0))
    short, long = given[given < 0.015], given[given > 0.015]
    assert [len(short) / 8000, len(long) / 8000] == pytest.approx([0.3, 0.25], abs=0.02)
    assert np.percentile(short, [0, 100]) == pytest.approx([0.0, 0.012], abs=1e-4)
    assert np.percentile(long, [0, 100]) == pytest.approx([0.018, 0.023], abs=1e-4)


def test_feet_within_the_gap_are_a_near_strike_unless_the_robot_is_shoved_or_held():
    feet = np.tile(
        [[0.2, -0.1, -0.3], [0.2, 0.1, -0.3], [-0.2, -0.1, -0.3], [-0.2, 0.1, -0.3]], (6, 1, 1)
    )
    feet[1:, 0] = (0.2, 0.05, -0.3)  # 5 cm beside the other front foot
    feet[2, 0] = (-0.15, -0.1, -0.3)  # 5 cm ahead of the hind foot
    feet[3, 0, 2] += 0.04  # lifted, and so 6.4 cm away
    robots = np.arange(6)
    step = SimpleNamespace(
        feet=feet.reshape(6, 12), staggering=robots == 4, held=robots == 5, edges=None
    )
    assert nearly_struck(step, 0.06).tolist() == [False, True, True, False, False, False]


def test_a_near_strike_ends_a_hardened_episode():
    robot = DEFAULT.robot.model_copy(update={"held_share": 0.0})
    env = Environment(
        DEFAULT.model_copy(update={"robot": robot}), go1(), 20, np.random.default_rng(0)
    )
    assert not env.step(np.zeros((20, 12))).terminated.any()
    env.hardening = NOT_HARDENED.model_copy(update={"min_foot_gap": 1.0})
    assert env.step(np.zeros((20, 12))).terminated.all()


def test_a_hardened_robot_is_pushed_harder_and_pays_more_for_a_fall(monkeypatch):
    robot = DEFAULT.robot.model_copy(update={"shoves_per_second": 0.0})
    recipe = DEFAULT.model_copy(update={"robot": robot})
    env, pushes = Environment(recipe, go1(), 200, np.random.default_rng(0)), []
    env.hardening = DEFAULT.hardening
    monkeypatch.setattr(env.simulator, "push", lambda _, speeds: pushes.extend(speeds))
    steps = [env.step(np.tile([0.0, 0.0, -4.0], (200, 4))) for _ in range(200)]
    assert {float(paid) for step in steps for paid in step.rewards[step.terminated, 0]} == {-700.0}
    assert len(pushes) == pytest.approx(200 * 2.0 * 0.3, rel=0.25)
    assert np.abs(pushes).max() == pytest.approx(1.0, abs=0.05)


def test_hardening_tilts_its_share_of_the_planes_and_changes_commands_more_often():
    recipe = DEFAULT.model_copy(
        update={
            "ground": DEFAULT.ground.model_copy(
                update={"level_share": 1.0, "terrain_share": NEVER}
            ),
            "climbing": DEFAULT.climbing.model_copy(update={"share": NEVER}),
        }
    )
    own, random = DEFAULT.hardening, np.random.default_rng(0)
    slopes = Grounds(recipe, random, 4000).draw(np.arange(4000), 1e6, own.middle_slopes).slope
    assert np.mean(slopes > 0.0) == pytest.approx(own.middle_slopes, abs=0.03)
    assert np.percentile(slopes[slopes > 0], [0, 100]) == pytest.approx([0.204, 0.382], abs=0.002)
    env = Environment(recipe, go1(), 200, random)
    env.hardening = own.model_copy(update={"push_scale": 0.0})
    changes = sum(len(env._change_commands()) for _ in range(1000))
    assert changes == pytest.approx(200 * 10.0 * 0.5 * own.change_scale, rel=0.1)


@pytest.mark.parametrize("parent", [None, {"seed": 0}])
def test_a_run_is_hardened_at_its_end_unless_it_fine_tunes(parent):
    recipe = DEFAULT.model_copy(update={"robots": 16, "iterations": 4})
    trainer, seen = Trainer(recipe, Progress(0, None, parent=parent)), []
    while not trainer.finished:
        trainer.iterate()
        seen.append(trainer.env.hardening != NOT_HARDENED)
    assert seen == [False, False, False, parent is None]

import json
import shutil

import numpy as np
import onnx
import pytest
import torch

from soft_locomotion import SoftLocomotionError
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.training_range import outside_training
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.granular_law import GranularLaw
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.robot.description import go1
from soft_training.environment import Environment
from soft_training.export import copy_policy_weights
from soft_training.grounds import Grounds, widened_to_focus
from soft_training.networks import Agent
from soft_training.recipe import load_recipe
from soft_training.request import Request
from soft_training.run import train
from soft_training.trainer import Progress, Trainer
from soft_training.warm_start import Parent, inherit_from_policy
from support import DATA, SHIPPED_POLICY, TINY_RECIPE

DEFAULT = load_recipe()
SMALL = "robots: 32\nsteps_per_iteration: 8\nlearner: {critic_warmup: 2}\n"


def draw(iteration=2000, **changes):
    """Draw the default recipe's grounds, without its climbing course."""
    ground, climbing = DEFAULT.ground.model_copy(update=changes), load_recipe("paper").climbing
    recipe = DEFAULT.model_copy(update={"ground": ground, "climbing": climbing})
    grounds = Grounds(recipe, np.random.default_rng(0), 8000)
    return grounds.terrain, *grounds.draw(np.arange(8000), iteration)[:3]


def fine_tune(folder, iterations, *flags, parent="go1_soft"):
    (folder / "small.yaml").write_text(f"{SMALL}iterations: {iterations}\n")
    arguments = ["--config", folder / "small.yaml", "--from", parent, "--out", folder / "run"]
    return main(["train", "--no-check", *map(str, arguments), *map(str, flags)])


def weights(path):
    return {
        item.name: onnx.numpy_helper.to_array(item) for item in onnx.load(path).graph.initializer
    }


def has_learned(path, parent=SHIPPED_POLICY):
    before, after = weights(parent), weights(path)
    return not all(np.allclose(before[name], after[name], 0, 1e-7) for name in before)


def test_the_default_recipe_ends_on_soil_on_sand_and_among_blocks_too():
    terrain, law, slope, place = draw()
    on_terrain, kinds = (np.abs(place) < 13.0).all(axis=1), np.array([one.kind for one in law.laws])
    assert np.mean(kinds[law.choice] == SoilLaw) == pytest.approx(0.25 * 0.4, abs=0.02)
    assert np.mean(kinds[law.choice] == GranularLaw) == pytest.approx(0.75 * 0.3, abs=0.02)
    assert on_terrain.mean() == pytest.approx(0.07, abs=0.02)
    assert not slope[on_terrain].any()
    x, y = place[on_terrain].T
    assert 0.3 < ((terrain.top(x, y)[1] >= 0) | (terrain.patch_at(x, y) > 0)).mean() < 0.7
    assert 0.07 < max(block.top for block in terrain.blocks) <= 0.08
    assert {block.law.k_min >= 1e6 for block in terrain.blocks if block.law.kind is SoftLaw} == {
        False,
        True,
    }
    for walked in (-10.0, 0.0, 10.0):
        x, y = (place[~on_terrain] + walked).T
        assert not terrain.patch_at(x, y).any()
        assert (terrain.surface(x, y)[1][2] == 1.0).all()


def test_a_run_on_one_ground_scatters_around_it_and_keeps_meeting_others():
    focus = {**load_ground("foam").model_dump(), "k_min": 200.0, "k_max": 600.0}
    _, law, slope, _ = draw(focus=focus)
    k_min = law.nominal()[0]
    near = k_min < 300.0
    assert near.mean() == pytest.approx(0.6, abs=0.02)
    assert (k_min[near].min(), k_min[near].max()) == pytest.approx((143, 280), 0.01)
    assert law.laws[1].k_max[near] == pytest.approx(3 * k_min[near])
    assert not slope[near].any()
    assert slope.max() == 0.51


def test_the_other_grounds_of_a_run_reach_as_far_as_its_patches():
    sponge = {**load_ground("foam").model_dump(), "k_min": 280.0}
    patches = [{"ground": sponge, "x": [0, 1], "y": [0, 1]}]
    focus = {"law": "rigid", "friction": 0.14, "patches": patches}
    reach = widened_to_focus(DEFAULT.ground.model_copy(update={"focus": focus}))
    assert (*reach.k_min, *reach.c_down, *reach.mu_k) == pytest.approx(
        (200, 40000, 10, 500, 0.1, 1.12)
    )


def test_a_run_on_a_ground_with_patches_starts_on_and_beside_them():
    terrain, _, _, place = draw(focus=load_ground("mattress_on_floor").model_dump())
    assert terrain.all_laws == (load_ground("mattress").contact_law(),)
    assert 0.15 < (terrain.top(*place.T)[1] == 0).mean() < 0.4


def test_no_robot_starts_in_a_sofa_or_astride_its_edge():
    ground = DEFAULT.ground.model_copy(update={"focus": load_ground("sofa").model_dump()})
    robot = DEFAULT.robot.model_copy(update={"held_share": 0.0})
    recipe = DEFAULT.model_copy(update={"ground": ground, "robot": robot})
    first = Environment(recipe, go1(), 200, np.random.default_rng(0)).simulator.read()
    assert 10 < (first.position[:, 2] > 0.5).sum() < 100
    assert np.ptp(first.foot_clearance, axis=1).max() < 0.2  # a start is also tilted
    assert first.trunk_clearance.min() > 0.0


@pytest.mark.parametrize("name", ["sofa", "sand_loose"])
def test_a_policy_that_is_tuned_on_blocks_or_sand_counts_them_as_trained(
    tmp_path, first_policy, name
):
    assert fine_tune(tmp_path, 3, "--ground", name, parent="go1_soft_v1") == 0
    ground, tuned = Condition.on(name, load_ground(name)), tmp_path / "run" / "policy.onnx"
    assert has_learned(tuned, first_policy.path)
    assert outside_training(first_policy.metadata, ground)
    assert not outside_training(Policy(tuned).metadata, ground)


@pytest.mark.parametrize("path", [SHIPPED_POLICY, DATA / "run_v1" / "policy.onnx"])
def test_an_agent_that_adopts_a_policy_answers_as_onnxruntime_does(path):
    policy = Policy(path)
    agent = Agent(inherit_from_policy(load_recipe("finetune"), policy))
    copy_policy_weights(agent, policy)
    observations = np.array([e.observation for e in policy.metadata.examples], np.float32)
    with torch.no_grad():
        ours = agent(torch.from_numpy(observations))
    for answer, expected in zip(ours, policy.infer(observations), strict=True):
        assert answer.numpy() == pytest.approx(expected, abs=1e-4)


def test_fine_tuning_keeps_the_scales_and_lets_the_actor_wait_for_the_critics(tmp_path, policy):
    (tmp_path / "small.yaml").write_text(SMALL)
    recipe = inherit_from_policy(load_recipe(tmp_path / "small.yaml", "finetune"), policy)
    trainer = Trainer(recipe, Progress(0, None), parent=Parent(policy, None))
    for _ in range(2):
        trainer.iterate()
    (tmp_path / "tuned.onnx").write_bytes(trainer.policy_file())
    tuned = Policy(tmp_path / "tuned.onnx").metadata
    assert tuned.trained == policy.metadata.trained
    assert tuned.provenance.recipe["learner"]["first_deviation"] == 0.1  # the finetune recipe's
    assert not has_learned(tmp_path / "tuned.onnx")


@pytest.mark.parametrize(
    ("iterations", "minutes", "taught"), [(9, None, 6), (1, None, 1), (300, 1e-6, 1)]
)
def test_a_run_shorter_than_the_warm_up_still_teaches_the_actor(
    tmp_path, iterations, minutes, taught
):
    config = tmp_path / "short.yaml"
    config.write_text(f"robots: 32\nsteps_per_iteration: 8\niterations: {iterations}\n")
    result = train(Request(tmp_path / "run", str(config), minutes, parent="go1_soft"))
    assert has_learned(result.policy)
    assert (result.finished, result.actor_iterations) == (True, taught)


@pytest.mark.parametrize(
    ("text", "parent", "keys"),
    [
        ("control: {kp: 30}", "go1_soft", "control.kp,"),
        ("control: {kd: 0.5, gait: {period: 0.5}}", "go1_soft", "control.gait.period, control.kd,"),
        ("control: {stand_pose: [0, 0.9, -1.8], kp: 36}", "go1_soft", "control.stand_pose,"),
        ("control: {observation: [{signal: up}]}", "go1_soft", "control.observation,"),
        ("learner: {mirror_symmetry: false}", "go1_soft", "learner.mirror_symmetry,"),
        ("base: fast", "go1_soft", "control.observation, learner.actor, "),
        ("learner: {actor: [192, 128]}", DATA / "run_v1", "learner.actor,"),  # the default's
        ("learner: {first_deviation: 0.4}", DATA / "run_v1", "learner.first_deviation,"),
    ],
)
def test_what_comes_with_the_parent_cannot_be_set_in_silence(tmp_path, text, parent, keys):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SoftLocomotionError, match=f"sets {keys}"):
        Request(tmp_path, str(tmp_path / "mine.yaml"), parent=str(parent)).read_inputs()


@pytest.mark.parametrize("config", [None, "default", "finetune", str(TINY_RECIPE)])
def test_a_recipe_that_does_not_contradict_the_parent_takes_its_sizes(tmp_path, config):
    recipe, _ = Request(tmp_path, config, parent=str(DATA / "run_v1")).read_inputs()
    assert recipe.learner.actor == (8,)


def test_a_recipe_may_give_an_old_parent_a_speed_limit(tmp_path):
    (tmp_path / "limit.yaml").write_text("control: {target_speed_limit: 30}")
    for config, limit in ((None, None), (str(tmp_path / "limit.yaml"), 30.0)):
        recipe, _ = Request(tmp_path, config, parent=str(DATA / "run_v1")).read_inputs()
        assert recipe.contract().target_speed_limit == limit


def test_a_folder_with_another_runs_policy_is_no_parent(tmp_path):
    shutil.copy(DATA / "run_v1" / "checkpoint.pt", tmp_path)
    shutil.copy(SHIPPED_POLICY, tmp_path / "policy.onnx")
    with pytest.raises(SoftLocomotionError, match="not the policy of the checkpoint"):
        Parent.load(str(tmp_path))


def test_a_fine_tuned_policy_names_its_parent_and_its_ground_and_resumes(tmp_path, policy, capsys):
    ground = tmp_path / "mine.yaml"
    ground.write_text((DATA / "ground_v1.yaml").read_text().replace("1800", "420"))
    assert fine_tune(tmp_path, 3, "--ground", ground, "--json") == 0
    tuned = Policy(json.loads(capsys.readouterr().out)["policy"]).metadata
    assert tuned.provenance.parent == policy.metadata.provenance
    assert tuned.contract == policy.metadata.contract
    assert tuned.trained.k_min[0] == pytest.approx(300.0)
    other = tmp_path / "run" / "policy.onnx"
    assert fine_tune(tmp_path, 3, "--ground", ground, "--resume", parent=other) == 2
    assert "did not begin from" in capsys.readouterr().err
    ground.unlink()
    assert train(Request(tmp_path / "run", minutes=0.001, resume=True)).finished
    assert Policy(tmp_path / "run" / "policy.onnx").metadata.provenance.parent is not None


def test_a_runs_folder_hands_down_its_critics_too():
    parent = Parent.load(str(DATA / "run_v1"))
    agent = Agent(inherit_from_policy(load_recipe("finetune"), parent.policy))
    parent.initialise(agent)
    saved = torch.load(DATA / "run_v1" / "checkpoint.pt")["agent"]["standard_critic.layer0.weight"]
    assert torch.equal(agent.standard_critic.layers[0].weight, saved)


@pytest.mark.parametrize(
    ("flags", "parent", "cause"),
    [
        (["--ground", "fom"], "go1_soft", "unknown ground 'fom'"),
        (["--backend", "mujoko"], "go1_soft", "unknown backend 'mujoko'"),
        ([], "none.onnx", "cannot read the policy file none.onnx"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, capsys, flags, parent, cause):
    assert fine_tune(tmp_path, 1, *flags, parent=parent) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()

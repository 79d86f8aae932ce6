import pytest
import torch

from soft_locomotion import SoftLocomotionError
from soft_locomotion.control.policy import Policy
from soft_training.checkpoint import load_checkpoint
from soft_training.migration import upgrade_stored_recipe
from soft_training.networks import Agent
from soft_training.recipe import Recipe, load_recipe
from support import DATA

LATER_KEYS = {
    "": "task",
    "ground": "softest_share soil_share young_modulus terrain_share terrain_seed max_step max_bump "
    "focus focus_share sand_share sigma_flat sigma_cone",
    "robot": "max_knee_load",
    "standard_reward": "bonuses",
    "standard_reward.penalties": "standing_offset target_jump leg_crossing self_contact",
    "learner": "critic_warmup",
}


def test_a_recipe_from_before_the_later_keys_has_their_features_off():
    """The paper's recipe uses none of those features, so it is what such a run meant."""
    paper = load_recipe("paper")
    stored = paper.model_dump(mode="json")
    for path, keys in LATER_KEYS.items():
        section = stored
        for name in filter(None, path.split(".")):
            section = section[name]
        for key in keys.split():
            del section[key]
    assert Recipe(**upgrade_stored_recipe(stored)) == paper


@pytest.mark.parametrize("name", ["go1_soft_v1", "go1_rigid", DATA / "checked_v1.onnx"])
def test_a_policys_recipe_opens_and_a_second_upgrade_changes_nothing(name):
    policy = Policy(name)
    upgraded = upgrade_stored_recipe(policy.metadata.provenance.recipe)
    assert Recipe(**upgraded).contract() == policy.metadata.contract
    assert upgrade_stored_recipe(upgraded) == upgraded
    assert "hip_joint" in policy.metadata.provenance.recipe["barrier_reward"]["bands"]


def test_a_recipe_file_may_use_the_old_names_of_the_bands_but_not_both(tmp_path):
    path = tmp_path / "old.yaml"
    old = "roll_joint: {delta: 1}, hip_joint: {delta: 2}, knee_joint: {delta: 3}"
    path.write_text(f"barrier_reward: {{bands: {{{old}}}}}")
    bands = load_recipe(path).barrier_reward.bands
    assert (bands.hip_angle.delta, bands.thigh_angle.delta, bands.calf_angle.delta) == (1, 2, 3)
    assert bands.thigh_angle.bounds == (-0.7853982, 0.7853982)
    path.write_text(f"barrier_reward: {{bands: {{{old}, thigh_angle: {{delta: 4}}}}}}")
    with pytest.raises(SoftLocomotionError, match=r"unknown key '.*hip_joint'"):
        load_recipe(path)


@pytest.mark.parametrize(("gap", "weight"), [("null", 0.0), (0.05, 5.0)])
def test_the_ending_at_close_feet_becomes_a_charge_for_contact(tmp_path, gap, weight):
    path = tmp_path / "old.yaml"
    path.write_text(f"base: finetune\nrobot: {{least_foot_gap: {gap}}}")
    usual = load_recipe("finetune").standard_reward.penalties
    assert load_recipe(path).standard_reward.penalties == usual | {"self_contact": weight}


@pytest.mark.parametrize(
    ("file", "name"), [("run_v1/checkpoint.pt", "log_deviation"), ("checkpoint_v2.pt", "log_std")]
)
def test_a_checkpoint_keeps_its_exploration_noise(file, name):
    saved = load_checkpoint(DATA / file)
    agent = Agent(Recipe(**saved["recipe"]))
    agent.load_state_dict(saved["agent"])
    assert torch.equal(agent.log_std, torch.load(DATA / file, weights_only=True)["agent"][name])


@pytest.mark.parametrize("base", ["polish", "refine"])
def test_a_file_that_is_based_on_a_former_stage_opens(tmp_path, base):
    (tmp_path / "mine.yaml").write_text(f"base: {base}\nrobots: 512\n")
    expected = load_recipe("finetune").model_copy(update={"robots": 512})
    assert load_recipe(tmp_path / "mine.yaml") == expected

import numpy as np
import pytest
import torch

from soft_locomotion import RobotState
from soft_locomotion.control.observation import ObservationBuilder
from soft_locomotion.control.policy import Policy
from soft_locomotion.robot.description import go1
from soft_training import symmetry
from soft_training.networks import Normaliser
from soft_training.ppo import surrogate_slope
from soft_training.ranks import SINGLE_PROCESS
from soft_training.recipe import load_recipe
from soft_training.rollout import _standardised, advantages
from soft_training.run import flushing_denormals
from soft_training.trainer import Progress, Trainer
from support import moving_state


def short_run(name, robots, iterations):
    """Return the trainer, and each figure's mean in the last ten iterations over the first ten."""
    trainer = Trainer(load_recipe(name).model_copy(update={"robots": robots}), Progress(0, None))
    with flushing_denormals():  # as `train` does
        log = [trainer.iterate() for _ in range(iterations)]

    def change(figure):
        values = [figures[figure] for figures in log]
        return np.mean(values[-10:]) / np.mean(values[:10])

    return trainer, change


@pytest.fixture(scope="module")
def trained():
    return short_run("default", 256, 80)


@pytest.mark.parametrize(
    ("fell", "timed_out", "first", "second"),
    [
        (False, False, 1.0 + 0.25 * 2.0, 2.0),  # errors: 1 + 2 - 2 = 1, then 2 + 4 - 4 = 2
        (True, False, -1.0, 2.0),  # a fall: 1 + 0 - 2
        (False, True, 0.0, 2.0),  # a time-out: 1 + 1 - 2
    ],
)
def test_advantages_match_worked_numbers(fell, timed_out, first, second):
    rewards = torch.tensor([1.0, 2.0]).view(2, 1, 1) * torch.tensor([1.0, -3.0])
    values = torch.tensor([2.0, 4.0, 8.0]).view(3, 1, 1) * torch.tensor([1.0, -3.0])
    ends = (torch.tensor([[end], [False]]) for end in (fell, timed_out))
    result = advantages(rewards, values, *ends, discount=0.5, gae_lambda=0.5)
    np.testing.assert_allclose(result[:, 0], np.outer([first, second], [1.0, -3.0]))


def test_each_reward_is_clipped_on_its_own():
    slope = surrogate_slope(torch.tensor([1.5, 1.1, 0.5]), torch.tensor([[2.0], [-3.0]]), 0.2)
    np.testing.assert_array_equal(slope, [[0.0, 2.0, 2.0], [-3.0, -3.0, 0.0]])


def test_the_normaliser_agrees_with_numpy():
    values = np.random.default_rng(0).normal([5.0, -1.0, 0.0], [2.0, 0.1, 1.0], (900, 3))
    normaliser = Normaliser(symmetry.Mirror.of_hidden_layer(3), symmetric=False)
    for part in np.split(values, [100, 500]):
        normaliser.update(torch.from_numpy(part))
    expected = (values - values.mean(axis=0)) / values.std(axis=0)
    np.testing.assert_allclose(normaliser(torch.from_numpy(values)), expected, atol=1e-5)


def test_the_default_recipe_improves_the_standard_reward_and_the_estimator(trained):
    _, change = trained
    assert change("reward/standard") > 1.2
    assert change("learner/estimator_loss") < 0.8


def test_a_short_run_improves_both_rewards_and_the_estimator():
    """Under `default` the barrier reward wavers for a hundred iterations, so this is `fast`."""
    assert load_recipe("fast").barrier_reward == load_recipe("default").barrier_reward
    _, change = short_run("fast", 256, 80)
    assert change("reward/standard") > 1.2
    assert change("reward/barrier") > 1.05
    assert change("learner/estimator_loss") < 0.8


def test_the_exported_file_reproduces_the_trainer(trained, tmp_path):
    trainer, _ = trained
    assert trainer.agent.observation_normaliser.scale.max() > 10
    (tmp_path / "alone.onnx").write_bytes(trainer.policy_file())
    observation = np.ascontiguousarray(trainer.env.observation)
    with torch.no_grad():
        expected = trainer.agent(torch.from_numpy(observation))
    assert expected[0].std() > 0.1
    for exported, own in zip(
        Policy(tmp_path / "alone.onnx").infer(observation), expected, strict=True
    ):
        np.testing.assert_allclose(exported, own, atol=1e-5, rtol=0)


def other_side(joints):
    return (joints.reshape(2, 2, 3)[:, ::-1] * [-1, 1, 1]).ravel()


def test_a_mirrored_robot_gets_the_mirrored_action(trained):
    trainer, _ = trained
    contract, state = trainer.recipe.contract(), moving_state(0.5)
    mirrored = RobotState(
        state.time,
        state.quaternion * [1, -1, 1, -1],
        state.angular_velocity * [-1, 1, -1],
        other_side(state.joint_position),
        other_side(state.joint_velocity),
    )

    def action(state, command, phase):
        builder = ObservationBuilder(contract.observation, contract.gait, contract.period, 1, go1())
        builder.restart(np.array([0]), np.array([phase]))
        target = 0.9 * state.joint_position[None]
        observation = builder.observe(state.as_batch(), target, np.array([command]))
        return trainer.agent(torch.from_numpy(observation))[0].detach().numpy()[0]

    plain = action(state, (0.5, 0.3, -0.4), 1.0)
    assert np.abs(plain - other_side(plain)).max() > 0.05
    np.testing.assert_allclose(
        action(mirrored, (0.5, -0.3, 0.4), 1.0 + np.pi), other_side(plain), atol=1e-4
    )


def test_advantages_are_standardised_within_each_situation():
    values = torch.tensor([[[1.0], [300.0]], [[3.0], [-500.0]]]).expand(2, 2, 2)
    result = _standardised(values, torch.tensor([[0, 2], [0, 2]]), SINGLE_PROCESS)
    np.testing.assert_allclose(result[..., 0], [[-1.0, 1.0], [1.0, -1.0]], atol=1e-6)

"""The hand-written gradients, against torch's autograd on the plain networks."""

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.nn.utils import parameters_to_vector

from soft_locomotion.robot.description import go1
from soft_training import kernels, symmetry
from soft_training.environment import Environment
from soft_training.folded import FoldedAgent
from soft_training.networks import Agent
from soft_training.ppo import Learner
from soft_training.ranks import SINGLE_PROCESS
from soft_training.recipe import load_recipe
from soft_training.rollout import Collector
from support import TINY_RECIPE


class WatchedEnvironment(Environment):
    """Keeps what the agent saw before each step."""

    seen = ()

    def step(self, action):
        self.seen += ((self.observation.copy(), self.critic_input.copy()),)
        return super().step(action)


def log_likelihood(action, mean, log_std):
    return torch.distributions.Normal(mean, log_std.exp()).log_prob(action).sum(dim=1)


def by_sample(values):
    return values.mT.flatten(0, 1)


@pytest.mark.parametrize("symmetric", [True, False])
def test_the_gradient_is_that_of_the_plain_loss(symmetric):
    recipe = load_recipe(TINY_RECIPE)
    changes = {"actor": (15, 8, 6), "critic": (9,), "mirror_symmetry": symmetric, "minibatches": 2}
    changes |= {"value_weight": 0.7, "estimator_weight": 1.3, "barrier_share": 0.3, "clip": 0.2}
    learner = recipe.learner.model_copy(update=changes)
    recipe = recipe.model_copy(update={"learner": learner, "steps_per_iteration": 5})
    torch.manual_seed(0)
    agent, env = Agent(recipe), WatchedEnvironment(recipe, go1(), 21, np.random.default_rng(0))
    folded = FoldedAgent(agent)
    batch, _ = Collector(recipe, env, folded, SINGLE_PROCESS).collect()
    observation, truth = (torch.tensor(np.vstack(each)) for each in zip(*env.seen, strict=True))
    observation, truth = agent.observation_normaliser(observation), agent.critic_normaliser(truth)
    action, advantage = by_sample(batch.action), by_sample(batch.advantage)
    with torch.no_grad():
        actor_input = torch.cat([observation, agent.estimator(observation)], dim=1)
        old = log_likelihood(action, agent.actor(actor_input), agent.log_std)
        for parameter in agent.parameters():  # far enough for many ratios to be clipped
            parameter += 0.06 * torch.randn_like(parameter)
        agent.symmetrise_weights()

    ratio = (log_likelihood(action, agent.actor(actor_input), agent.log_std) - old).exp()[:, None]
    assert 0.1 < ((ratio - 1.0).abs() > 0.2).float().mean() < 0.9
    objective = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean(dim=0)
    values = torch.cat([agent.standard_critic(truth), agent.barrier_critic(truth)], dim=1)
    value_loss = functional.mse_loss(values, by_sample(batch.value_target))
    estimate = agent.estimator(observation)
    estimator_loss = functional.mse_loss(estimate, truth[:, : estimate.shape[1]])
    loss = 0.7 * value_loss + 1.3 * estimator_loss - 0.7 * objective[0] - 0.3 * objective[1]
    huber = functional.huber_loss(estimate[:, :3], truth[:, :3], delta=0.1)
    loss = loss + 1.3 * learner.velocity_weight * 2.0 * huber * 3 / estimate.shape[1]
    batch.hint.normal_()
    batch.hint_weight.copy_(3.0 * (torch.rand_like(batch.hint) < 0.3))
    misses = functional.huber_loss(
        agent.actor(actor_input), by_sample(batch.hint), reduction="none", delta=2.0 / 3.0
    )
    loss = loss + (misses * by_sample(batch.hint_weight)).sum(dim=1).mean()
    (loss - learner.entropy_weight * agent.log_std.sum()).backward()
    if symmetric:
        symmetry.JOINTS.unsigned().symmetrise_(agent.log_std.grad)
        for network in agent.networks:
            for parameter, mirror in network.mirrored_parameters():
                mirror.symmetrise_(parameter.grad)
    expected = parameters_to_vector(each.grad for each in agent.parameters())
    weights = parameters_to_vector(agent.parameters())
    agent.zero_grad()

    folded.load_weights()
    figures = Learner(learner, folded, SINGLE_PROCESS).find_gradients(batch, batch.tiles)
    for network, plain in zip(folded.networks, agent.networks, strict=True):
        network.store_gradient()
        squares = sum(each.grad.square().sum() for each in plain.parameters())
        torch.testing.assert_close(network.squared_gradient(), squares)
        plain.layers[0].reset_parameters()
        network.store_weights()
    torch.testing.assert_close(parameters_to_vector(agent.parameters()), weights)
    gradient = parameters_to_vector(each.grad for each in agent.parameters())
    torch.testing.assert_close(gradient, expected, rtol=1e-3, atol=1e-5)
    kl = (ratio - 1.0 - ratio.log()).clamp(max=0.5).mean()
    losses = torch.stack([kl, value_loss, estimator_loss])
    torch.testing.assert_close(figures, losses, rtol=1e-3, atol=0)


def test_bfloat16_gives_the_same_actions_and_gradients_to_its_precision():
    def results(dtype):
        torch.manual_seed(0)
        agent = Agent(load_recipe("fast"))
        actor = FoldedAgent(agent, dtype).actor
        actor.load_weights()
        inputs = actor.inputs.empty(200, agent.device)
        for half in inputs:
            half.copy_(torch.randn(half.shape))
        action = actor.forward(inputs)
        actor.backward(inputs, action)
        return action, actor.gradient

    with torch.no_grad():
        for rounded, exact in zip(results(torch.bfloat16), results(torch.float32), strict=True):
            assert 0.0 < (rounded - exact).norm() < 0.03 * exact.norm()


def test_the_gpus_activation_equals_the_processors(monkeypatch):
    def results():
        torch.manual_seed(0)
        values, gradient = ((torch.randn(4, 19), torch.randn(3, 19)) for _ in range(2))
        by_bias = torch.ones(4)
        kernels.activate_(values, torch.randn(4))
        kernels.backpropagate_(gradient, values, by_bias)
        return *values, *gradient, by_bias

    expected = results()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(results(), expected)

"""Proximal policy optimisation with two critics and a concurrent state estimator."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from soft_locomotion.control.contract import ESTIMATE_SIZE
from soft_locomotion.errors import SoftLocomotionError
from soft_training.networks import Agent
from soft_training.ranks import ProcessGroup
from soft_training.recipe import LearnerRecipe, value_at
from soft_training.rollout import Batch

_KL_DEAD_BAND = 1.3
_RATE_STEP = 1.1
_MIN_LEARNING_RATE = 1e-5
_WARM_UP_RATE = 2e-3


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """Return PPO's objective for each column of the (n, k) `advantage`."""
    ratio = ratio[:, None]
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean(dim=0)


class Learner:
    """Improves an agent from batches of its own experience, in step with the other ranks."""

    def __init__(self, recipe: LearnerRecipe, agent: Agent, ranks: ProcessGroup) -> None:
        self._recipe, self._agent, self._ranks = recipe, agent, ranks
        shares = [1.0 - recipe.barrier_share, recipe.barrier_share]
        self._shares = torch.tensor(shares, device=agent.device)
        rate = value_at(recipe.learning_rate, 0.0)
        self.optimiser = torch.optim.Adam(agent.parameters(), rate, fused=True)

    def update(self, batch: Batch, iteration: float, warming_up: bool = False) -> dict[str, float]:
        """Learn from one batch; return figures for the log.

        While `warming_up`, the critics alone learn, and faster.
        """
        recipe, agent, ranks = self._recipe, self._agent, self._ranks
        parameters = list(agent.parameters())
        deviations = (recipe.min_deviation, recipe.max_deviation)
        lowest, highest = (math.log(value_at(schedule, iteration)) for schedule in deviations)
        old = _log_likelihood(batch.action, batch.action_mean, batch.log_std)
        if warming_up:
            self.optimiser.param_groups[0]["lr"] = _WARM_UP_RATE
        for _ in range(recipe.epochs):
            figures = []
            order = torch.randperm(len(old)).to(agent.device)
            for samples in order.tensor_split(recipe.minibatches):
                loss, of_minibatch = self._loss(batch, samples, old[samples])
                self.optimiser.zero_grad()
                torch.autograd.backward(loss)
                ranks.average_([each.grad for each in parameters if each.grad is not None])
                agent.symmetrise_gradients()
                if warming_up:
                    agent.actor.zero_grad()
                    agent.estimator.zero_grad()
                    agent.log_std.grad = None
                norm = torch.nn.utils.clip_grad_norm_(
                    parameters, recipe.max_gradient_norm, foreach=True
                )
                if not norm.isfinite():
                    raise SoftLocomotionError(
                        "training diverged; the last checkpoint is intact, but check the recipe"
                    )
                self.optimiser.step()
                agent.log_std.data.clamp_(lowest, highest)
                figures.append(of_minibatch)
        agent.symmetrise_weights()  # rounding would otherwise add up
        ranks.broadcast_([each.data for each in parameters])  # processors may round differently
        kl, value_loss, estimator_loss = ranks.mean(torch.stack(figures).mean(dim=0)).tolist()
        return {
            "learner/kl": kl,
            "learner/value_loss": value_loss,
            "learner/estimator_loss": estimator_loss,
            "learner/deviation": float(agent.log_std.detach().exp().mean()),
            "learner/learning_rate": self._adapt_rate(kl, iteration),
        }

    def _loss(self, batch: Batch, samples: Tensor, old: Tensor) -> tuple[Tensor, Tensor]:
        recipe, agent = self._recipe, self._agent
        actor_input = batch.actor_input.index_select(0, samples)
        critic_input = batch.critic_input.index_select(0, samples)
        action = batch.action.index_select(0, samples)
        log_ratio = _log_likelihood(action, agent.actor(actor_input), agent.log_std) - old
        log_ratio = log_ratio.clamp(max=10.0)
        ratio = log_ratio.exp()
        surrogate = clipped_surrogate(ratio, batch.advantage[samples], recipe.clip) @ self._shares
        value_loss = functional.mse_loss(agent.values(critic_input), batch.value_target[samples])
        estimator_loss = functional.mse_loss(
            agent.estimator(actor_input[:, :-ESTIMATE_SIZE]),
            critic_input[:, :ESTIMATE_SIZE].float(),
        )
        loss = (
            recipe.value_weight * value_loss
            + recipe.estimator_weight * estimator_loss
            - recipe.entropy_weight * agent.log_std.sum()
            - surrogate
        )
        kl = (ratio - 1.0 - log_ratio).mean()
        return loss, torch.stack([kl, value_loss, estimator_loss]).detach()

    def _adapt_rate(self, kl: float, iteration: float) -> float:
        """Follow the schedule, or stay below it as far as the target KL divergence asks."""
        group, target = self.optimiser.param_groups[0], self._recipe.target_kl
        rate = value_at(self._recipe.learning_rate, iteration)
        if target is not None:
            direction = (kl < target / _KL_DEAD_BAND) - (kl > target * _KL_DEAD_BAND)
            rate = min(rate, max(group["lr"] * _RATE_STEP**direction, _MIN_LEARNING_RATE))
        group["lr"] = rate
        return rate


def _log_likelihood(action: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Up to a constant."""
    standardised = (action - mean) * (-log_std).exp()
    return -0.5 * standardised.square().sum(dim=1) - log_std.sum()

"""Proximal policy optimisation with two critics and a concurrent state estimator."""

import math

import torch
from torch import Tensor

from soft_locomotion.errors import SoftLocomotionError
from soft_training import symmetry
from soft_training.folded import FoldedAgent, FoldedMLP
from soft_training.kernels import Halves
from soft_training.ranks import ProcessGroup
from soft_training.recipe import LearnerRecipe, value_at
from soft_training.rollout import Batch, Tile
from soft_training.soap import Soap

_KL_DEAD_BAND = 1.3
_RATE_STEP = 1.1
_MIN_LEARNING_RATE = 1e-5
_WARM_UP_RATE = 2e-3
_MAX_LOG_RATIO = 10.0
_LARGEST_KL = 0.5  # of one sample; or the few that a hint moves far would slow all learning down
_SMALL_ERROR = 0.1  # standard deviations; Huber's loss is a square up to this


def surrogate_slope(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """Return the derivative of PPO's objective by the (n,) `ratio`, for (k, n) advantages.

    The objective is min(ratio x advantage, clipped ratio x advantage).
    """
    return advantage * ((ratio - 1.0) * advantage.sign() <= clip)


class Learner:
    """Improves an agent from batches of its own experience, in step with the other ranks.

    The loss is the weighted sum of the critics' and the estimator's mean squared errors, less the
    entropy and PPO's objective. No policy gradient reaches the estimator. Hints add a Huber loss
    on the mean action's distance from them.
    """

    def __init__(self, recipe: LearnerRecipe, folded: FoldedAgent, ranks: ProcessGroup) -> None:
        self._recipe, self._folded, self._agent, self._ranks = recipe, folded, folded.agent, ranks
        shares = [1.0 - recipe.barrier_share, recipe.barrier_share]
        self._shares = torch.tensor(shares, device=self._agent.device)
        rate, log_std = value_at(recipe.learning_rate, 0.0), self._agent.log_std
        self._by_log_std = torch.zeros_like(log_std)
        self._gradients = [self._by_log_std, *(each.gradient for each in folded.networks)]
        self.optimiser: torch.optim.Optimizer
        if recipe.optimiser == "soap":
            networks = ((each.weights, each.shapes) for each in folded.networks)
            self.optimiser = Soap([(log_std, [log_std.shape]), *networks], rate)
        else:
            self.optimiser = torch.optim.Adam(self._agent.parameters(), rate, fused=True)

    @torch.no_grad()
    def update(self, batch: Batch, iteration: float, warming_up: bool = False) -> dict[str, float]:
        """Learn from the batch that was just collected; return figures for the log.

        While `warming_up`, the critics alone learn, and faster.
        """
        recipe, agent, ranks = self._recipe, self._agent, self._ranks
        deviations = (recipe.min_deviation, recipe.max_deviation)
        lowest, highest = (math.log(value_at(schedule, iteration)) for schedule in deviations)
        highest = max(lowest, highest)
        if warming_up:
            self.optimiser.param_groups[0]["lr"] = _WARM_UP_RATE
        for _ in range(recipe.epochs):
            figures = []
            for chosen in torch.randperm(len(batch.tiles)).tensor_split(recipe.minibatches):
                figures.append(self.find_gradients(batch, [batch.tiles[i] for i in chosen]))
                ranks.average_(self._gradients)
                self._step(warming_up)
                agent.log_std.clamp_(lowest, highest)
        if isinstance(self.optimiser, Soap):
            for network in self._folded.critics if warming_up else self._folded.networks:
                network.store_weights()
        agent.symmetrise_weights()  # rounding would otherwise add up
        ranks.broadcast_([each.data for each in agent.parameters()])  # processors round differently
        kl, value_loss, estimator_loss = ranks.mean(torch.stack(figures).mean(dim=0)).tolist()
        return {
            "learner/kl": kl,
            "learner/value_loss": value_loss,
            "learner/estimator_loss": estimator_loss,
            "learner/deviation": float(agent.log_std.exp().mean()),
            "learner/learning_rate": self._adapt_rate(kl, iteration),
        }

    @torch.no_grad()
    def find_gradients(self, batch: Batch, tiles: list[Tile]) -> Tensor:
        """Leave the gradient of the loss on these tiles in the folded networks and `log_std`.

        Return the KL divergence, and the critics' and the estimator's loss.
        """
        recipe, folded, by_log_std = self._recipe, self._folded, self._by_log_std
        for gradient in self._gradients:
            gradient.zero_()
        self._agent.log_std.grad = by_log_std.sub_(recipe.entropy_weight)
        share = 1.0 / sum(tile.actor_input[0].shape[1] for tile in tiles)  # of each sample
        figures = by_log_std.new_zeros(3)
        for tile in tiles:
            figures[0] += self._improve_actor(batch, tile, share, by_log_std)
            observation = folded.observation_in(tile.actor_input)
            truth = tile.of(batch.estimator_target)
            figures[2] += _regress(
                folded.estimator,
                observation,
                truth,
                share / len(truth),
                recipe.estimator_weight,
                recipe.velocity_weight,
            )
            for critic, target in zip(folded.critics, tile.of(batch.value_target), strict=True):
                figures[1] += _regress(
                    critic, tile.critic_input, target, share / 2, recipe.value_weight
                )
        if self._agent.symmetric:
            symmetry.JOINTS.unsigned().to(by_log_std.device).symmetrise_(by_log_std)
        return figures

    def _improve_actor(self, batch: Batch, tile: Tile, share: float, by_log_std: Tensor) -> Tensor:
        """Add the gradient of PPO's objective; return the tile's part of the KL divergence."""
        actor, log_std = self._folded.actor, self._agent.log_std
        precision = (-log_std).exp()[:, None] / tile.of(batch.noise_scale)
        mean = actor.forward(tile.actor_input)
        noise = (tile.of(batch.action) - mean).mul_(precision)
        squares = noise.square()
        log_ratio = -0.5 * squares.sum(dim=0) - log_std.sum() - tile.of(batch.log_likelihood)
        ratio = log_ratio.clamp_(max=_MAX_LOG_RATIO).exp()
        slope = self._shares @ surrogate_slope(ratio, tile.of(batch.advantage), self._recipe.clip)
        by_log_ratio = slope.mul_(ratio).mul_(log_ratio < _MAX_LOG_RATIO).mul_(-share)
        by_log_std.addmv_(squares.sub_(1.0), by_log_ratio)
        by_mean = noise.mul_(precision).mul_(by_log_ratio)
        pull = mean.sub_(tile.of(batch.hint)).mul_(tile.of(batch.hint_weight))
        strongest = batch.strongest_pull[tile.robots]
        by_mean.add_(pull.clamp_(-strongest, strongest), alpha=share)
        actor.backward(tile.actor_input, by_mean)
        return share * (ratio - 1.0 - log_ratio).clamp_(max=_LARGEST_KL).sum()

    def _step(self, critics_only: bool) -> None:
        """Clip the gradient and follow it. SOAP moves the folded weights, and Adam the plain."""
        networks = self._folded.critics if critics_only else self._folded.networks
        squares = [network.squared_gradient() for network in networks]
        norm = math.sqrt(sum(squares, 0.0 if critics_only else self._by_log_std.square().sum()))
        if not math.isfinite(norm):
            raise SoftLocomotionError(
                "training diverged; the last checkpoint is intact, but check the recipe"
            )
        if norm > self._recipe.max_gradient_norm:
            for gradient in self._gradients:
                gradient.mul_(self._recipe.max_gradient_norm / norm)
        self.optimiser.zero_grad()
        self._agent.log_std.grad = None if critics_only else self._by_log_std
        is_soap = isinstance(self.optimiser, Soap)
        for network in networks:
            if is_soap:
                network.weights.grad = network.gradient
            else:
                network.store_gradient()
        self.optimiser.step()
        for network in networks:
            network.round_weights() if is_soap else network.load_weights()

    def _adapt_rate(self, kl: float, iteration: float) -> float:
        """Follow the schedule, or stay below it as far as the target KL divergence asks."""
        group, target = self.optimiser.param_groups[0], self._recipe.target_kl
        rate = value_at(self._recipe.learning_rate, iteration)
        if target is not None:
            direction = (kl < target / _KL_DEAD_BAND) - (kl > target * _KL_DEAD_BAND)
            rate = min(rate, max(group["lr"] * _RATE_STEP**direction, _MIN_LEARNING_RATE))
        group["lr"] = rate
        return rate


def _regress(
    network: FoldedMLP,
    inputs: Halves,
    target: Tensor,
    share: float,
    weight: float,
    extra: float = 0.0,
) -> Tensor:
    """Return `share` of the sum of squared errors, and add the gradient of `weight` times that.

    The first three outputs get `extra` times more for the small part of their errors.
    """
    error = network.forward(inputs).sub_(target)
    loss = share * error.view(-1).dot(error.view(-1))
    if extra:
        error[:3] += extra * error[:3].clamp(-_SMALL_ERROR, _SMALL_ERROR)
    network.backward(inputs, error.mul_(2.0 * share * weight))
    return loss

"""Collecting experience, and the advantages of each of the two rewards."""

import functools
import itertools
import math
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from soft_locomotion.util.arrays import Array
from soft_training.anchor import Anchor, NewAndOld
from soft_training.environment import AT_EDGE, SITUATIONS, Environment
from soft_training.folded import FoldedAgent
from soft_training.kernels import Halves
from soft_training.ranks import ProcessGroup
from soft_training.recipe import Recipe

_TILE_SAMPLES = 3072  # more leave the processor's cache, and fewer make slower products
_STRONGEST_PULL = 2.0  # of a hint on one joint; an anchor has no such limit


@dataclass(frozen=True)
class Tile:
    """The networks' inputs for some robots at one step, normalised and folded.

    A minibatch is a random choice of tiles, so no sample is ever copied. Robots are independent
    of each other, so that mixes as well as a choice of single samples.
    """

    step: int
    robots: slice
    actor_input: Halves
    critic_input: Halves

    def of(self, values: Tensor) -> Tensor:
        """Return this tile's part of (steps, ..., robots) values."""
        return values[self.step, ..., self.robots]


@dataclass(frozen=True)
class Batch:
    """One iteration's samples. Targets are normalised."""

    tiles: list[Tile]
    action: Tensor  # (steps, 12, robots)
    log_likelihood: Tensor  # (steps, robots) of that action, up to a constant
    noise_scale: Tensor  # (steps, robots), times the learned standard deviations
    advantage: Tensor  # (steps, 2, robots), standardised for each reward
    value_target: Tensor  # (steps, 2, robots)
    estimator_target: Tensor  # (steps, estimates, robots)
    hint: Tensor  # (steps, 12, robots) the action that the mean is drawn toward
    hint_weight: Tensor  # (steps, 12, robots)
    strongest_pull: Tensor  # (robots,) the most that the weight times the distance counts


def advantages(
    rewards: Tensor,
    values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    discount: Tensor | float,
    gae_lambda: Tensor | float,
) -> Tensor:
    """Return generalised advantage estimates, (steps, n, rewards).

    Termination ends the return. A time-out does not: the episode's last value stands in for the
    rest. `values` has one step more than `rewards`; `terminated` and `truncated` are (steps, n).
    The last two are numbers, or (steps, n, 1).
    """
    going_on = (~(terminated | truncated))[..., None]
    following = values[1:] * going_on + values[:-1] * truncated[..., None]
    result = rewards + discount * following - values[:-1]
    carried = going_on * discount * gae_lambda
    for step in reversed(range(len(result) - 1)):
        result[step] += carried[step] * result[step + 1]
    return result


class Collector:
    """Runs the agent in this rank's environment, into buffers that are made once."""

    def __init__(
        self,
        recipe: Recipe,
        env: Environment | NewAndOld,
        folded: FoldedAgent,
        ranks: ProcessGroup,
        anchor: Anchor | None = None,
    ) -> None:
        self._learner, self._env, self._folded, self._ranks = recipe.learner, env, folded, ranks
        self._agent, device = folded.agent, folded.agent.device
        self._steps, count = recipe.steps_per_iteration, len(env.observation)
        inputs = (folded.actor.inputs, folded.critics[0].inputs)
        self._tiles = [
            [
                Tile(step, slice(first, end), *(each.empty(end - first, device) for each in inputs))
                for first, end in itertools.pairwise(_tile_edges(recipe, count, device))
            ]
            for step in range(self._steps + 1)  # the last step only gives values
        ]
        zeros = functools.partial(torch.zeros, device=device)
        self._action, self._values = zeros(self._steps, 12, count), zeros(self._steps + 1, 2, count)
        self._truth = zeros(self._steps, len(self._agent.estimator.mirrors[-1]), count)
        self._climbing, self._anchor = recipe.climbing, anchor
        self._hint, self._hint_weight = zeros(2, self._steps, 12, count)
        self._scripted = zeros(self._steps, count, dtype=torch.bool)
        self._strongest_pull = zeros(count) + _STRONGEST_PULL
        if anchor:
            self._strongest_pull[self._tensor(anchor.robots)] = math.inf

    @torch.no_grad()
    def collect(self) -> tuple[Batch, dict[str, float]]:
        """Return the next batch, and figures about it for the log."""
        agent, env, learner, ranks = self._agent, self._env, self._learner, self._ranks
        agent.observation_normaliser.update(self._tensor(agent.inputs(env.observation)), ranks)
        agent.critic_normaliser.update(self._tensor(env.critic_input), ranks)
        self._folded.load_weights()
        noise, deviation = torch.randn(self._action.shape).to(agent.device), agent.log_std.exp()
        torch.mul(noise, deviation[:, None], out=self._action)
        feedback, simulating, scale = [], 0.0, torch.ones_like(noise[:, 0])
        bolder = max(self._climbing.min_deviation / float(deviation.mean()), 1.0)
        for step in range(self._steps):
            self._truth[step] = self._tensor(env.critic_input.T[: self._truth.shape[1]])
            self._action[step] *= scale[step].masked_fill_(self._hints(step, deviation), bolder)
            self._evaluate(step)
            self._act(step)
            action = self._action[step].cpu().numpy().T
            started = time.perf_counter()
            feedback.append(env.step(action))
            simulating += time.perf_counter() - started
        self._evaluate(self._steps)

        rewards, terminated, truncated, error, situations = (
            self._tensor(np.stack([getattr(step, name) for step in feedback]))
            for name in ("rewards", "terminated", "truncated", "tracking_error", "situation")
        )
        values = agent.return_normaliser.restore(self._values.mT).contiguous()
        if learner.split_advantages:
            # What a push or a new command does to the return is no merit of the actions before it.
            truncated |= self._tensor(np.stack([step.disturbed for step in feedback])) & ~terminated
        advantage = self._advantages(rewards, values, terminated, truncated, situations == AT_EDGE)
        returns = advantage + values[:-1]
        agent.return_normaliser.update(returns.flatten(0, 1), ranks)
        advantage = _standardised(
            advantage, situations if learner.split_advantages else None, ranks
        )
        batch = Batch(
            tiles=[tile for tiles in self._tiles[:-1] for tile in tiles],
            action=self._action,
            log_likelihood=-0.5 * noise.square_().sum(dim=1) - agent.log_std.sum(),
            noise_scale=scale,
            advantage=advantage.masked_fill_(self._scripted[..., None], 0.0).mT.contiguous(),
            value_target=agent.return_normaliser(returns).mT.contiguous(),
            estimator_target=agent.critic_normaliser(self._truth.mT).mT,
            hint=self._hint,
            hint_weight=self._hint_weight,
            strongest_pull=self._strongest_pull,
        )
        figures = {
            "task/tracking_error": error.mean(),
            "task/falls_per_1000_steps": 1000.0 * terminated.float().mean(),
            "reward/standard": rewards[..., 0].mean(),
            "reward/barrier": rewards[..., 1].mean(),
        }
        overall = ranks.mean(torch.stack(list(figures.values()))).tolist()
        return batch, {**dict(zip(figures, overall, strict=True)), "time/simulation": simulating}

    def _hints(self, step: int, deviation: Tensor) -> Tensor:
        """Keep the hints for that step; return (robots,) which are to explore more boldly."""
        hints = self._env.hints()
        if self._anchor:  # this weight makes the loss a KL divergence
            weight = self._learner.anchor_weight / deviation.square().cpu().numpy()
            self._anchor.replace_hints(hints, self._env.observation, weight)
        self._hint[step], self._hint_weight[step], self._scripted[step] = map(
            self._tensor, (hints.action, hints.weight, hints.scripted)
        )
        return self._tensor(hints.bold)

    def _advantages(
        self,
        rewards: Tensor,
        values: Tensor,
        terminated: Tensor,
        truncated: Tensor,
        at_edge: Tensor,
    ) -> Tensor:
        """A climb pays off late, so it looks farther ahead. Its rewards shrink in proportion."""
        learner, climbing, at_edge = self._learner, self._climbing, at_edge[..., None]
        discount = torch.where(at_edge, climbing.discount, learner.discount)
        gae_lambda = torch.where(at_edge, climbing.gae_lambda, learner.gae_lambda)
        if learner.discount < climbing.discount:
            share = (1.0 - climbing.discount) / (1.0 - learner.discount)
            rewards = torch.where(at_edge & ~terminated[..., None], share * rewards, rewards)
        return advantages(rewards, values, terminated, truncated, discount, gae_lambda)

    def _evaluate(self, step: int) -> None:
        """Keep the critics' inputs at that step, and their normalised values."""
        critics, normaliser = self._folded.critics, self._agent.critic_normaliser
        raw = np.ascontiguousarray(self._env.critic_input.T)
        for tile in self._tiles[step]:
            critics[0].inputs.normalise(raw, tile.robots.start, normaliser, tile.critic_input)
            tile.of(self._values).copy_(torch.cat([c.forward(tile.critic_input) for c in critics]))

    def _act(self, step: int) -> None:
        """Keep the actor's inputs at that step, and add its mean action to the noise."""
        folded, normaliser = self._folded, self._agent.observation_normaliser
        raw = np.ascontiguousarray(self._agent.inputs(self._env.observation).T)
        for tile in self._tiles[step]:
            observation = folded.observation_in(tile.actor_input)
            folded.estimator.inputs.normalise(raw, tile.robots.start, normaliser, observation)
            tile.of(self._action).add_(folded.act(tile.actor_input))

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self._agent.device)


def _standardised(values: Tensor, situations: Tensor | None, ranks: ProcessGroup) -> Tensor:
    """Standardise (steps, n, 2) values over all ranks, or within each of (steps, n) situations.

    Over all samples at once, the falls after shoves would drown what a calm step has to teach.
    """
    if situations is not None:
        members = torch.nn.functional.one_hot(situations.flatten(), SITUATIONS).float()
        shares, flat = (members / members.sum(dim=0).clamp(min=1.0)).T, values.flatten(0, 1)
        centred = flat - members @ (shares @ flat)
        return (centred / (members @ (shares @ centred.square()).sqrt() + 1e-8)).view_as(values)
    _, mean, mean_square = ranks.moments(values.flatten(0, 1))
    std = (mean_square - mean.square()).clamp(min=0.0).sqrt()
    return (values - mean.float()) / (std.float() + 1e-8)


def _tile_edges(recipe: Recipe, robots: int, device: torch.device) -> list[int]:
    """Return where a step's robots are cut, so that all minibatches get as many tiles."""
    minibatches = recipe.learner.minibatches
    fewest = minibatches // math.gcd(minibatches, recipe.steps_per_iteration)
    tiles = fewest * (math.ceil(robots / fewest / _TILE_SAMPLES) if device.type == "cpu" else 1)
    return sorted({robots * edge // tiles for edge in range(tiles + 1)})

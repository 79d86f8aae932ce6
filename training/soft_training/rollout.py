"""Collecting experience, and the advantages of each of the two rewards."""

import functools
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from soft_locomotion.control.contract import ESTIMATE_SIZE
from soft_locomotion.util.arrays import Array
from soft_training.environment import Environment
from soft_training.networks import Agent
from soft_training.ranks import ProcessGroup
from soft_training.recipe import Recipe


@dataclass(frozen=True)
class Batch:
    """One iteration's samples, (samples, ...). Inputs and targets are normalised."""

    actor_input: Tensor
    critic_input: Tensor  # begins with the estimator's targets
    action: Tensor
    action_mean: Tensor
    log_std: Tensor  # (12,)
    advantage: Tensor  # (samples, 2), each column standardised
    value_target: Tensor  # (samples, 2)


def advantages(
    rewards: Tensor,
    values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    discount: float,
    gae_lambda: float,
) -> Tensor:
    """Return generalised advantage estimates, (steps, n, rewards).

    Termination ends the return. A time-out does not: the episode's last value stands in for the
    rest. `values` has one step more than `rewards`; `terminated` and `truncated` are (steps, n).
    """
    going_on = (~(terminated | truncated))[..., None]
    following = values[1:] * going_on + values[:-1] * truncated[..., None]
    result = rewards + discount * following - values[:-1]
    for step in reversed(range(len(result) - 1)):
        result[step] += discount * gae_lambda * going_on[step] * result[step + 1]
    return result


class Collector:
    """Runs the agent in this rank's environment, into buffers that are made once."""

    def __init__(self, recipe: Recipe, env: Environment, agent: Agent, ranks: ProcessGroup) -> None:
        self._learner, self._env, self._agent, self._ranks = recipe.learner, env, agent, ranks
        precision = _fastest_precision(agent.device) if recipe.learner.bfloat16 else torch.float32
        self._steps, (count, size) = recipe.steps_per_iteration, env.observation.shape
        zeros = functools.partial(torch.zeros, dtype=precision, device=agent.device)
        self._actor_input = zeros(self._steps, count, size + ESTIMATE_SIZE)
        self._critic_inputs = zeros(self._steps + 1, *env.critic_input.shape)

    @torch.no_grad()
    def collect(self) -> tuple[Batch, dict[str, float]]:
        """Return the next batch, and figures about it for the log."""
        agent, env, learner, ranks = self._agent, self._env, self._learner, self._ranks
        agent.observation_normaliser.update(self._tensor(env.observation), ranks)
        agent.critic_normaliser.update(self._tensor(env.critic_input), ranks)
        noise = torch.randn(self._steps, len(env.observation), 12).to(agent.device)
        noise *= agent.log_std.exp()
        means, feedback, simulating = torch.empty_like(noise), [], 0.0
        for step in range(self._steps):
            means[step] = self._act(step)
            action = (means[step] + noise[step]).cpu().numpy()
            started = time.perf_counter()
            feedback.append(env.step(action))
            simulating += time.perf_counter() - started
        self._critic_inputs[-1] = agent.critic_normaliser(self._tensor(env.critic_input))

        rewards, terminated, truncated, error = (
            self._tensor(np.stack([getattr(step, name) for step in feedback]))
            for name in ("rewards", "terminated", "truncated", "tracking_error")
        )
        values = torch.stack([agent.values(step) for step in self._critic_inputs])
        values = agent.return_normaliser.restore(values)
        advantage = advantages(
            rewards, values, terminated, truncated, learner.discount, learner.gae_lambda
        )
        returns = (advantage + values[:-1]).flatten(0, 1)
        agent.return_normaliser.update(returns, ranks)
        batch = Batch(
            actor_input=self._actor_input.flatten(0, 1),
            critic_input=self._critic_inputs[:-1].flatten(0, 1),
            action=(means + noise).flatten(0, 1),
            action_mean=means.flatten(0, 1),
            log_std=agent.log_std.clone(),
            advantage=_standardised(advantage.flatten(0, 1), ranks),
            value_target=agent.return_normaliser(returns),
        )
        figures = {
            "task/tracking_error": error.mean(),
            "task/falls_per_1000_steps": 1000.0 * terminated.float().mean(),
            "reward/standard": rewards[..., 0].mean(),
            "reward/barrier": rewards[..., 1].mean(),
        }
        overall = ranks.mean(torch.stack(list(figures.values()))).tolist()
        return batch, {**dict(zip(figures, overall, strict=True)), "time/simulation": simulating}

    def _act(self, step: int) -> Tensor:
        """Keep that step's inputs, and return the (n, 12) mean action."""
        agent = self._agent
        # The environment's arrays are transposed, and only `contiguous` turns them round quickly.
        critic_input = agent.critic_normaliser(self._tensor(self._env.critic_input))
        self._critic_inputs[step] = critic_input.contiguous()
        observation = agent.observation_normaliser(self._tensor(self._env.observation))
        observation = observation.contiguous().to(self._actor_input.dtype)
        self._actor_input[step] = agent.actor_input(observation)
        mean: Tensor = agent.actor(self._actor_input[step])
        return mean

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self._agent.device)


def _standardised(values: Tensor, ranks: ProcessGroup) -> Tensor:
    _, mean, mean_square = ranks.moments(values)
    std = (mean_square - mean.square()).clamp(min=0.0).sqrt()
    return (values - mean.float()) / (std.float() + 1e-8)


def _fastest_precision(device: torch.device) -> torch.dtype:
    """Return bfloat16 where it is faster. Most processors emulate it, and a GPU gains nothing."""
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native and device.type == "cpu" else torch.float32

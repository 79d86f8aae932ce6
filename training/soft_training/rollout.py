"""Collecting experience, and the advantages of each of the two rewards."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from soft_locomotion.control.contract import ESTIMATE_SIZE
from soft_training.networks import Agent
from soft_training.recipe import Recipe
from soft_training.task import Task


@dataclass(frozen=True)
class Batch:
    """One iteration's samples, (samples, ...). Inputs and targets are normalised."""

    actor_input: Tensor
    critic_input: Tensor  # begins with the estimator's targets
    action: Tensor
    action_mean: Tensor
    log_deviation: Tensor  # (12,)
    advantage: Tensor  # (samples, 2), each column standardised
    value_target: Tensor  # (samples, 2)


def advantages(
    rewards: Tensor,
    values: Tensor,
    fell: Tensor,
    timed_out: Tensor,
    discount: float,
    gae_lambda: float,
) -> Tensor:
    """Return generalised advantage estimates, (steps, n, rewards).

    A fall ends the return. A time-out does not: the last value of the episode stands in for the
    rest. `values` has one step more than `rewards`; `fell` and `timed_out` are (steps, n).
    """
    going_on = (~(fell | timed_out))[..., None]
    following = values[1:] * going_on + values[:-1] * timed_out[..., None]
    result = rewards + discount * following - values[:-1]
    for step in reversed(range(len(result) - 1)):
        result[step] += discount * gae_lambda * going_on[step] * result[step + 1]
    return result


class Collector:
    """Runs the agent in the task, into buffers that are made once."""

    def __init__(self, recipe: Recipe, task: Task, agent: Agent, precision: torch.dtype) -> None:
        self._learner, self._task, self._agent = recipe.learner, task, agent
        self._precision = precision
        self._steps, count = recipe.steps_per_iteration, recipe.robots
        actor_size = task.observation.shape[1] + ESTIMATE_SIZE
        critic_size = self._critic_input().shape[1]
        self._actor_input = torch.zeros(self._steps, count, actor_size, dtype=precision)
        self._critic_inputs = torch.zeros(self._steps + 1, count, critic_size, dtype=precision)

    @torch.no_grad()
    def collect(self) -> tuple[Batch, dict[str, float]]:
        """Return the next batch, and figures about it for the log."""
        agent, task, learner = self._agent, self._task, self._learner
        agent.observation_normaliser.update(torch.from_numpy(task.observation))
        agent.critic_normaliser.update(self._critic_input())
        noise = torch.randn(self._steps, len(task.observation), 12) * agent.log_deviation.exp()
        means, feedback = torch.empty_like(noise), []
        for step in range(self._steps):
            self._critic_inputs[step] = agent.critic_normaliser(self._critic_input())
            observation = agent.observation_normaliser(torch.from_numpy(task.observation))
            observation = observation.to(self._precision, memory_format=torch.contiguous_format)
            self._actor_input[step] = agent.actor_input(observation)
            means[step] = agent.actor(self._actor_input[step])
            feedback.append(task.step((means[step] + noise[step]).numpy()))
        self._critic_inputs[-1] = agent.critic_normaliser(self._critic_input())

        rewards, fell, timed_out, error = (
            torch.from_numpy(np.stack([getattr(step, name) for step in feedback]))
            for name in ("rewards", "fell", "timed_out", "tracking_error")
        )
        values = torch.stack([agent.values(step) for step in self._critic_inputs])
        values = agent.return_normaliser.restore(values)
        advantage = advantages(
            rewards, values, fell, timed_out, learner.discount, learner.gae_lambda
        )
        returns = (advantage + values[:-1]).flatten(0, 1)
        agent.return_normaliser.update(returns)
        advantage = advantage.flatten(0, 1)
        batch = Batch(
            actor_input=self._actor_input.flatten(0, 1),
            critic_input=self._critic_inputs[:-1].flatten(0, 1),
            action=(means + noise).flatten(0, 1),
            action_mean=means.flatten(0, 1),
            log_deviation=agent.log_deviation.clone(),
            advantage=(advantage - advantage.mean(dim=0)) / (advantage.std(dim=0) + 1e-8),
            value_target=agent.return_normaliser(returns),
        )
        return batch, {
            "task/tracking_error": float(error.mean()),
            "task/falls_per_1000_steps": 1000.0 * float(fell.float().mean()),
            "reward/standard": float(rewards[..., 0].mean()),
            "reward/barrier": float(rewards[..., 1].mean()),
        }

    def _critic_input(self) -> Tensor:
        task = self._task
        return torch.from_numpy(np.concatenate([task.privileged.T, task.critic_observation.T]).T)

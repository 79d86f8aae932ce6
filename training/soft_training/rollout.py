"""Collecting experience, and the advantages of each of the two rewards."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from soft_locomotion.control.contract import ESTIMATE_SIZE
from soft_locomotion.util.arrays import Array
from soft_training.networks import Agent
from soft_training.recipe import Recipe
from soft_training.task import Task
from soft_training.team import ALONE, Team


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
    """Runs the agent in this rank's task, into buffers that are made once."""

    def __init__(
        self, recipe: Recipe, task: Task, agent: Agent, precision: torch.dtype, team: Team = ALONE
    ) -> None:
        self._learner, self._task, self._agent, self._team = recipe.learner, task, agent, team
        self._precision = precision
        self._steps, (count, observed) = recipe.steps_per_iteration, task.observation.shape
        self._actor_input, self._critic_inputs = (
            torch.zeros(steps, count, size, dtype=precision, device=agent.device)
            for steps, size in (
                (self._steps, observed + ESTIMATE_SIZE),
                (self._steps + 1, self._critic_input().shape[1]),
            )
        )

    @torch.no_grad()
    def collect(self) -> tuple[Batch, dict[str, float]]:
        """Return the next batch, and figures about it for the log."""
        agent, task, learner, team = self._agent, self._task, self._learner, self._team
        agent.observation_normaliser.update(self._tensor(task.observation), team)
        agent.critic_normaliser.update(self._critic_input(), team)
        noise = torch.randn(self._steps, len(task.observation), 12).to(agent.device)
        noise *= agent.log_deviation.exp()
        means, feedback, simulating = torch.empty_like(noise), [], 0.0
        for step in range(self._steps):
            means[step] = self._act(step)
            action = (means[step] + noise[step]).cpu().numpy()
            started = time.perf_counter()
            feedback.append(task.step(action))
            simulating += time.perf_counter() - started
        self._critic_inputs[-1] = agent.critic_normaliser(self._critic_input())

        rewards, fell, timed_out, error = (
            self._tensor(np.stack([getattr(step, name) for step in feedback]))
            for name in ("rewards", "fell", "timed_out", "tracking_error")
        )
        values = torch.stack([agent.values(step) for step in self._critic_inputs])
        values = agent.return_normaliser.restore(values)
        advantage = advantages(
            rewards, values, fell, timed_out, learner.discount, learner.gae_lambda
        )
        returns = (advantage + values[:-1]).flatten(0, 1)
        agent.return_normaliser.update(returns, team)
        batch = Batch(
            actor_input=self._actor_input.flatten(0, 1),
            critic_input=self._critic_inputs[:-1].flatten(0, 1),
            action=(means + noise).flatten(0, 1),
            action_mean=means.flatten(0, 1),
            log_deviation=agent.log_deviation.clone(),
            advantage=_standardised(advantage.flatten(0, 1), team),
            value_target=agent.return_normaliser(returns),
        )
        figures = {
            "task/tracking_error": error.mean(),
            "task/falls_per_1000_steps": 1000.0 * fell.float().mean(),
            "reward/standard": rewards[..., 0].mean(),
            "reward/barrier": rewards[..., 1].mean(),
        }
        overall = team.mean(torch.stack(list(figures.values()))).tolist()
        return batch, {**dict(zip(figures, overall, strict=True)), "time/simulation": simulating}

    def _act(self, step: int) -> Tensor:
        """Keep that step's inputs, and return the (n, 12) mean action."""
        agent = self._agent
        self._critic_inputs[step] = agent.critic_normaliser(self._critic_input())
        observation = agent.observation_normaliser(self._tensor(self._task.observation))
        observation = observation.to(self._precision, memory_format=torch.contiguous_format)
        self._actor_input[step] = agent.actor_input(observation)
        mean: Tensor = agent.actor(self._actor_input[step])
        return mean

    def _critic_input(self) -> Tensor:
        task = self._task
        return self._tensor(np.concatenate([task.privileged.T, task.critic_observation.T]).T)

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self._agent.device)


def _standardised(values: Tensor, team: Team) -> Tensor:
    _, mean, mean_square = team.moments(values)
    deviation = (mean_square - mean.square()).clamp(min=0.0).sqrt()
    return (values - mean.float()) / (deviation.float() + 1e-8)

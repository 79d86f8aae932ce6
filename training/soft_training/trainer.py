"""One training run's state: what an iteration changes and a checkpoint keeps."""

import copy
import dataclasses
import subprocess
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from soft_locomotion.control.contract import Provenance, TrainedRanges
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import share_directory
from soft_locomotion.sim.backends import make_simulator
from soft_training.devices import CPU, fastest_precision
from soft_training.export import export_policy
from soft_training.networks import Agent
from soft_training.ppo import Learner
from soft_training.recipe import Recipe, value_at
from soft_training.rollout import Collector
from soft_training.task import Task
from soft_training.team import ALONE, Team
from soft_training.warm_start import Parent

_MOST_WARMUP_SHARE = 1 / 3  # of a run, so that a short or a slow one teaches the actor too


@dataclass
class Progress:
    """How far a run has come. With `minutes`, it ends by the clock and not by iterations."""

    seed: int
    minutes: float | None
    iterations: int = 0
    seconds: float = 0.0
    steepest_slope: float = 0.0
    met_soft_ground: bool = False
    backend: str = "native"
    parent: dict[str, Any] | None = None  # the provenance of the policy that it began from
    parent_ranges: dict[str, Any] | None = None  # what that policy was trained on
    skipped_warmup: int = 0  # iterations of the critics' warm-up for which the run had no time
    policy_sha256: str | None = None  # of the policy file that the next save replaces


class Trainer:
    """An agent learning a task, with this rank's share of the robots."""

    def __init__(
        self,
        recipe: Recipe,
        progress: Progress,
        saved: dict[str, Any] | None = None,
        parent: Parent | None = None,
        *,
        team: Team = ALONE,
        device: torch.device = CPU,
    ) -> None:
        """Start from nothing or from `parent`, or go on from a checkpoint with fresh episodes."""
        if recipe.robots // team.size * recipe.steps_per_iteration < 2 * recipe.learner.minibatches:
            raise SoftLocomotionError(f"{recipe.robots} robots are too few for {team.size} ranks")
        self.recipe, self.progress, self.team = recipe, progress, team
        torch.manual_seed(progress.seed)
        self._random = np.random.default_rng(progress.seed)
        self.agent = Agent(recipe).move_to(device)
        self._learner = Learner(recipe.learner, self.agent, team)
        if saved is not None:
            self.agent.load_state_dict(saved["agent"])
            self._learner.optimiser.load_state_dict(saved["optimiser"])
            torch.set_rng_state(saved["torch_random"])
            self._random.bit_generator.state = saved["numpy_random"]
        if not team.leads:
            self._random = np.random.default_rng([progress.seed, team.rank, progress.iterations])
            torch.manual_seed(int(self._random.integers(2**63)))
        if parent is not None:
            parent.hand_down(self.agent)
            progress.parent = parent.policy.metadata.provenance.model_dump(mode="json")
            progress.parent_ranges = parent.policy.metadata.trained.model_dump(mode="json")
        if progress.parent is not None:
            self.agent.fix_normalisers()
        simulator = make_simulator(
            progress.backend,
            team.share(recipe.robots),
            recipe.control.period,
            time_step=recipe.time_step,
            body_contact=False,
            threads=torch.get_num_threads(),
        )
        self.task = Task(recipe, simulator, self._random, self.fraction_done * recipe.iterations)
        precision = fastest_precision(device) if recipe.learner.bfloat16 else torch.float32
        self._collector = Collector(recipe, self.task, self.agent, precision, team)
        self._commit = _source_commit()

    @property
    def fraction_done(self) -> float:
        """From 0 to 1. A run that ends by the clock stretches the recipe's schedules to fit."""
        if self.progress.minutes is not None:
            return min(1.0, self.progress.seconds / (60.0 * self.progress.minutes))
        return min(1.0, self.progress.iterations / self.recipe.iterations)

    @property
    def actor_iterations(self) -> int:
        """Those after the critics' warm-up. Before the first, the policy is as it began."""
        return max(0, self.progress.iterations - self._warmup)

    @property
    def finished(self) -> bool:
        """Whether the budget is spent, and not on the warm-up alone."""
        return self.fraction_done >= 1.0 and self.actor_iterations > 0

    @property
    def _warmup(self) -> int:
        return self.recipe.learner.critic_warmup - self.progress.skipped_warmup

    @property
    def samples(self) -> int:
        """Control steps learned from so far."""
        return self.progress.iterations * self.recipe.robots * self.recipe.steps_per_iteration

    def iterate(self) -> dict[str, float]:
        """Collect a batch and learn from it; return figures for the log."""
        progress, ground = self.progress, self.recipe.ground
        self.task.iteration = iteration = self.fraction_done * self.recipe.iterations
        started = time.perf_counter()
        batch, figures = self._collector.collect()
        collected = time.perf_counter()
        if self.fraction_done >= _MOST_WARMUP_SHARE:
            progress.skipped_warmup += max(0, self._warmup - progress.iterations)
        figures |= self._learner.update(batch, iteration, progress.iterations < self._warmup)
        figures["time/acting"] = collected - started - figures["time/simulation"]
        figures["time/learning"] = time.perf_counter() - collected
        slope, soft = value_at(ground.max_slope, iteration), value_at(ground.soft_share, iteration)
        progress.iterations += 1
        progress.steepest_slope = max(progress.steepest_slope, slope)
        progress.met_soft_ground |= soft > 0.0
        return figures | {"curriculum/max_slope": slope, "curriculum/soft_share": soft}

    def checkpoint(self) -> dict[str, Any]:
        """Return all that the run needs to go on."""
        return {
            "recipe": self.recipe.model_dump(mode="json"),
            "progress": dataclasses.asdict(self.progress),
            "agent": _on_cpu(self.agent.state_dict()),
            "optimiser": _on_cpu(self._learner.optimiser.state_dict()),
            "torch_random": torch.get_rng_state(),
            "numpy_random": self._random.bit_generator.state,
        }

    def policy_file(self) -> bytes:
        """Return the agent as it is now, exported."""
        recipe, progress = self.recipe, self.progress
        trained = _trained_ranges(recipe, progress)
        if progress.parent_ranges and not self.actor_iterations:
            trained = TrainedRanges(**progress.parent_ranges)
        provenance = Provenance(
            commit=self._commit,
            seed=progress.seed,
            samples=self.samples,
            minutes=round(progress.seconds / 60.0, 2),
            recipe=recipe.model_dump(mode="json"),
            backend=progress.backend,
            parent=None if progress.parent is None else Provenance(**progress.parent),
        )
        agent = self.agent if self.agent.device == CPU else copy.deepcopy(self.agent).move_to(CPU)
        return export_policy(agent, recipe, trained, provenance, self.task.observation)


def _trained_ranges(recipe: Recipe, progress: Progress) -> TrainedRanges:
    return TrainedRanges(
        delay=recipe.robot.delay,
        slope=(0.0, progress.steepest_slope),
        k_min=recipe.ground.k_min if progress.met_soft_ground else None,
        c_down=recipe.ground.c_down if progress.met_soft_ground else None,
        mu_k=recipe.ground.mu_k,
    )


def _on_cpu(state: Any) -> Any:
    """Return nested dictionaries of tensors as a machine without a GPU can load them."""
    if isinstance(state, dict):
        return {key: _on_cpu(value) for key, value in state.items()}
    return state.cpu() if isinstance(state, torch.Tensor) else state


def _source_commit() -> str:
    """Return the checkout's commit, marked if it has changes; an installed copy has none."""
    if not (share_directory() / ".git").exists():
        return "unknown"
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.check_output(
            command, cwd=share_directory(), text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"

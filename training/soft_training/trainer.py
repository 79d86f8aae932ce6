"""One training run's state: what an iteration changes and a checkpoint keeps."""

import copy
import dataclasses
import functools
import subprocess
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from soft_locomotion.control.contract import Provenance, TrainedRanges
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import share_directory
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.files import robot_from
from soft_training.anchor import Anchor, NewAndOld
from soft_training.environment import Environment
from soft_training.export import export_policy
from soft_training.folded import FoldedAgent
from soft_training.hardening import hardening_at
from soft_training.networks import Agent
from soft_training.ppo import Learner
from soft_training.ranks import SINGLE_PROCESS, ProcessGroup
from soft_training.recipe import Recipe, value_at
from soft_training.robots import widened_to_robot
from soft_training.rollout import Collector
from soft_training.warm_start import Parent

_CPU = torch.device("cpu")
_MAX_WARMUP_SHARE = 1 / 3  # of a run, so that a short or a slow one trains the actor too


@dataclass
class Progress:
    """How far a run has come. With `minutes`, it ends by the clock and not by iterations."""

    seed: int
    minutes: float | None
    iterations: int = 0
    seconds: float = 0.0
    steepest_slope: float = 0.0
    met_soft_ground: bool = False
    highest_block: float | None = None  # m, where the climbing curriculum stands
    backend: str = "native"
    parent: dict[str, Any] | None = None  # the provenance of the policy that it began from
    parent_ranges: dict[str, Any] | None = None  # what that policy was trained on
    robot: dict[str, Any] | None = None  # as `Robot.file`
    plugin: dict[str, str] | None = None  # the name and hash of the user's file; not a path to run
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
        ranks: ProcessGroup = SINGLE_PROCESS,
        device: torch.device = _CPU,
    ) -> None:
        """Start from nothing or from `parent`, or go on from a checkpoint with fresh episodes."""
        batch = recipe.robots // ranks.size * recipe.steps_per_iteration
        if batch < 2 * recipe.learner.minibatches:
            raise SoftLocomotionError(f"{recipe.robots} robots are too few for {ranks.size} ranks")
        robot = robot_from(progress.robot, "the run's robot")
        recipe = widened_to_robot(recipe, robot)
        self.parent_policy = parent.policy if parent else _saved_parent(saved)
        self.recipe, self.progress, self.ranks = recipe, progress, ranks
        torch.manual_seed(progress.seed)
        self._random = np.random.default_rng(progress.seed)
        self.agent = Agent(recipe).move_to(device)
        # Most processors would emulate bfloat16, which is slower than float32.
        is_native = device == _CPU and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
        halved = recipe.learner.bfloat16 and is_native
        folded = FoldedAgent(self.agent, torch.bfloat16 if halved else torch.float32)
        self._learner = Learner(recipe.learner, folded, ranks)
        if saved is not None:
            self.agent.load_state_dict(saved["agent"])
            self._learner.optimiser.load_state_dict(saved["optimiser"])
            torch.set_rng_state(saved["torch_random"])
            self._random.bit_generator.state = saved["numpy_random"]
        if not ranks.is_leader:
            self._random = np.random.default_rng([progress.seed, ranks.rank, progress.iterations])
            torch.manual_seed(int(self._random.integers(2**63)))
        if parent is not None:
            parent.initialise(self.agent)
            progress.parent = parent.provenance.model_dump(mode="json")
            progress.parent_ranges = parent.trained.model_dump(mode="json")
            progress.highest_block = (
                parent.trained.highest_block if recipe.climbing.is_used else None
            )
        if progress.parent is not None:
            self.agent.freeze_normalisers()
        self.env, anchor = self._make_environment(robot)
        self._parts = self.env.parts if isinstance(self.env, NewAndOld) else (self.env,)
        for part in self._parts:
            if part.course and progress.highest_block:
                part.course.frontier = progress.highest_block
        self._collector = Collector(recipe, self.env, folded, ranks, anchor)
        self._commit = _source_commit()

    def _make_environment(self, robot: Robot) -> tuple[Environment | NewAndOld, Anchor | None]:
        """Return this rank's robots, and the anchor if a run with a parent has anything new."""
        recipe, progress, parent = self.recipe, self.progress, self.parent_policy
        count = self.ranks.share(recipe.robots)
        make = functools.partial(
            Environment,
            random=self._random,
            iteration=self._curriculum_iteration,
            backend=progress.backend,
            threads=torch.get_num_threads(),
        )
        if parent is None or not recipe.learner.anchor_weight:
            return make(recipe, robot, count), None
        new = max(1, round(recipe.ground.focus_share * count))
        if progress.robot == parent.metadata.robot or new == count:
            env = make(recipe, robot, count)
            is_mixed = env.focused.any() and not env.focused.all()
            return env, Anchor(parent, np.flatnonzero(~env.focused)) if is_mixed else None
        old = recipe.model_copy(update={"ground": recipe.ground.model_copy(update={"focus": None})})
        old_robot = robot_from(parent.metadata.robot, parent.path)
        both = make(recipe, robot, new), make(old, old_robot, count - new)
        return NewAndOld(*both), Anchor(parent, np.arange(new, count))

    @property
    def fraction_done(self) -> float:
        """From 0 to 1. A run that ends by the clock stretches the recipe's schedules to fit."""
        if self.progress.minutes is not None:
            return min(1.0, self.progress.seconds / (60.0 * self.progress.minutes))
        return min(1.0, self.progress.iterations / self.recipe.iterations)

    @property
    def actor_iterations(self) -> int:
        """The iterations after the critics' warm-up. Only these change the policy."""
        return max(0, self.progress.iterations - self._warmup)

    @property
    def finished(self) -> bool:
        """Whether the run is over. It lasts until the actor has had at least one iteration."""
        return self.fraction_done >= 1.0 and self.actor_iterations > 0

    @property
    def _curriculum_iteration(self) -> float:
        return self.fraction_done * self.recipe.iterations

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
        iteration = self._curriculum_iteration
        for part in self._parts:
            part.iteration = iteration
            if progress.parent is None:
                part.hardening = hardening_at(self.recipe, self.fraction_done, self.samples)
        started = time.perf_counter()
        batch, figures = self._collector.collect()
        collected = time.perf_counter()
        if self.fraction_done >= _MAX_WARMUP_SHARE:
            progress.skipped_warmup += max(0, self._warmup - progress.iterations)
        figures |= self._learner.update(batch, iteration, progress.iterations < self._warmup)
        figures["time/acting"] = collected - started - figures["time/simulation"]
        figures["time/learning"] = time.perf_counter() - collected
        slope, soft = value_at(ground.max_slope, iteration), value_at(ground.soft_share, iteration)
        progress.iterations += 1
        progress.steepest_slope = max(progress.steepest_slope, slope)
        progress.met_soft_ground |= soft > 0.0
        if (course := self._parts[0].course) and value_at(self.recipe.climbing.share, iteration):
            figures["curriculum/highest_block"] = progress.highest_block = float(course.frontier)
        return figures | {"curriculum/max_slope": slope, "curriculum/soft_share": soft}

    def checkpoint(self) -> dict[str, Any]:
        """Return all that the run needs to go on."""
        parent = self.parent_policy
        return {
            "recipe": self.recipe.model_dump(mode="json"),
            "progress": dataclasses.asdict(self.progress),
            "agent": _on_cpu(self.agent.state_dict()),
            "optimiser": _on_cpu(self._learner.optimiser.state_dict()),
            "torch_random": torch.get_rng_state(),
            "numpy_random": self._random.bit_generator.state,
            "parent_policy": parent and torch.tensor(np.frombuffer(parent.content, np.uint8)),
        }

    def policy_file(self) -> bytes:
        """Return the agent as it is now, exported."""
        recipe, progress = self.recipe, self.progress
        trained = TrainedRanges(
            delay=recipe.robot.delay,
            slope=(0.0, progress.steepest_slope),
            k_min=recipe.ground.k_min if progress.met_soft_ground else None,
            c_down=recipe.ground.c_down if progress.met_soft_ground else None,
            mu_k=recipe.ground.mu_k,
            highest_block=progress.highest_block,
        )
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
        agent = self.agent if self.agent.device == _CPU else copy.deepcopy(self.agent).move_to(_CPU)
        return export_policy(
            agent, recipe, trained, provenance, self.env.observation, progress.robot
        )


def _saved_parent(saved: dict[str, Any] | None) -> Policy | None:
    """A checkpoint holds its parent's whole file, since that may be moved or replaced."""
    content = None if saved is None else saved.get("parent_policy")
    return None if content is None else Policy("parent", content.numpy().tobytes(), task=None)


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

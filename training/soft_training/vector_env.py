"""The training environment as a Gymnasium vector environment, for other learners."""

import dataclasses
import numbers
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from soft_locomotion.control.observation import observation_size
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import preset_names, write_atomically
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.files import load_robot
from soft_locomotion.util.arrays import Array
from soft_training.environment import Environment, Feedback
from soft_training.grounds import focused_on
from soft_training.recipe import Recipe, load_recipe
from soft_training.robots import widened_to_robot
from soft_training.tasks import find_task

_BARRIER_WEIGHT = 16.0  # the two rewards then vary about as PPO's shares weigh them in `train`
_LARGEST = float(np.finfo(np.float32).max)
_LAYOUT_VERSION = 1


def make_env(
    robots: int = 1024,
    ground: str | Path | None = None,
    robot: str | Path | Robot = "go1",
    task: str = "walking",
    *,
    recipe: str | Path | None = None,
    threads: int = 1,
) -> "LocomotionEnv":
    """Return a Gymnasium vector environment over the native engine. It does not need torch.

    Args:
        robots: how many are simulated at once.
        ground: a ground's name or file, for every episode. Its stiffness, damping and friction
            vary by up to 1.4 times. By default, the recipe's mix of grounds.
        robot: a robot's name or file. Each episode varies it as the recipe says.
        task: what the robots are to learn, such as `walking` or `getting_up`.
        recipe: a recipe's name or file, for the observation, gains, rewards and randomisation. By
            default, the one that `train` has for the task.
        threads: of the physics.
    """
    for name, value in (("robots", robots), ("threads", threads)):
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1:
            raise SoftLocomotionError(f"{name} should be a whole number from 1, not {value!r}")
    chosen = load_recipe(recipe) if recipe is not None else _shipped_recipe(task)
    if recipe is not None and task not in ("walking", chosen.task, chosen.control.task):
        raise SoftLocomotionError(f"the recipe {recipe} is for {chosen.task}, not for {task}")
    find_task(chosen)
    values: dict[str, Any] = chosen.model_dump(mode="json") | {"robots": int(robots)}
    values["steps_per_iteration"], values["learner"]["minibatches"] = 2, 1  # no learner of ours
    values["learner"]["added_observations"] = []
    chosen = parse_settings(Recipe, values, "make_env")
    if ground is not None:
        alone = {"focus_share": 1.0, "terrain_share": ((0.0, 0.0),)}
        focus = focused_on(chosen.ground, ground).model_copy(update=alone)
        chosen = chosen.model_copy(update={"ground": focus})
    body = robot if isinstance(robot, Robot) else load_robot(robot)
    return LocomotionEnv(widened_to_robot(chosen, body), body, threads)


def _shipped_recipe(task: str) -> Recipe:
    for name in ("default", *preset_names("recipes")):
        recipe = load_recipe(name)
        if task in (recipe.task, recipe.control.task):
            return recipe
    return load_recipe().model_copy(update={"task": task})


class LocomotionEnv(VectorEnv[Array, Array, Array]):
    """What `make_env` returns. Observations and actions are those of a policy on the robot.

    The step that ends an episode returns its last observation. The next ignores that robot's
    action, and returns a reward of 0 and a new episode's first observation: Gymnasium's default.
    The first episodes end at random times, so that the later ones do not all end together.

    The reward is `standard_reward` plus 16 times `barrier_reward`. `info` has both, the
    `tracking_error`, and the true state that our critics see, as `privileged`.

    Arrays are in Fortran order, as the engine has them, since a copy would cost a tenth of a step.

    Attributes:
        progress: from 0, the default, to 1: how far along the recipe's curriculum to train.
    """

    def __init__(self, recipe: Recipe, robot: Robot, threads: int) -> None:
        self._recipe, self._robot, self._threads = recipe, robot, threads
        self._env: _RestartingLater | None = None
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}
        self.num_envs, self.progress = recipe.robots, 0.0
        contract = recipe.contract()
        size = observation_size(contract.observation)
        # No target changes beyond this, so a learner may clip its actions here or not.
        widest = float(
            np.max(np.subtract(robot.highest_target, robot.lowest_target) / contract.action_scale)
        )
        limit = contract.action_limit or np.ceil(widest)
        self.single_observation_space = spaces.Box(-_LARGEST, _LARGEST, (size,), np.float32)
        self.single_action_space = spaces.Box(-limit, limit, (12,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start all robots anew. A seed fixes all that follows, given the actions."""
        if options:
            raise SoftLocomotionError(f"reset takes no options, such as '{next(iter(options))}'")
        super().reset(seed=seed)
        given = (self._recipe, self._robot, self.num_envs, self.np_random, self._iteration())
        self._env = _RestartingLater(*given, threads=self._threads)
        return self._observed(self._env)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Apply (robots, 12) actions for one control period."""
        if self._env is None:
            raise SoftLocomotionError("call reset before step")
        actions = np.asarray(actions, np.float32)
        if actions.shape != (shape := (self.num_envs, 12)):
            raise SoftLocomotionError(f"the actions should be {shape}, not {actions.shape}")
        if not np.isfinite(actions).all():
            raise SoftLocomotionError("an action is not finite")
        self._env.iteration = self._iteration()
        result = self._env.step(actions)
        standard, barrier = result.rewards.T
        observation, info = self._observed(
            self._env,
            standard_reward=standard,
            barrier_reward=barrier,
            tracking_error=result.tracking_error,
        )
        reward = standard + _BARRIER_WEIGHT * barrier
        return observation, reward, result.terminated, result.truncated, info

    def save_layout(self, path: str | Path) -> None:
        """Write the `--layout` file of `policy import`, for a network that was trained here."""
        contract = self._recipe.contract().model_dump(mode="json")
        layout = {"format_version": _LAYOUT_VERSION, "contract": contract}
        text = yaml.safe_dump(layout, default_flow_style=None, sort_keys=False)
        write_atomically(user_path(path), text.encode())

    def close_extras(self, **_: Any) -> None:
        """Free the simulator."""
        self._env = None

    def _iteration(self) -> float:
        if not 0.0 <= self.progress <= 1.0:
            raise SoftLocomotionError(f"progress should be from 0 to 1, not {self.progress}")
        return self.progress * self._recipe.iterations

    def _observed(self, env: Environment, **info: Array) -> tuple[Array, dict[str, Any]]:
        info["privileged"] = env.critic_input
        masks = {f"_{name}": np.ones(self.num_envs, bool) for name in info}
        return env.observation, info | masks


class _RestartingLater(Environment):
    """Lets an episode's last state be observed, and restarts its robot one step later."""

    _ended: Array | np.bool_ = np.False_  # (n,) whose episode ended in the last step

    def step(self, action: Array) -> Feedback:
        going_on = ~self._ended
        result = super().step(action)
        return dataclasses.replace(
            result,
            rewards=(result.rewards.T * going_on).T,
            terminated=result.terminated & going_on,
            truncated=result.truncated & going_on,
        )

    def _to_restart(self, ended: Array) -> Array:
        due, self._ended = self._ended, ended & ~self._ended
        return np.flatnonzero(due)

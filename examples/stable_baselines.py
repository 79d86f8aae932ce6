"""Train a walking policy with Stable-Baselines3's PPO, for `policy import`.

    pip install stable-baselines3
    python examples/stable_baselines.py runs/sb3

It ends with the commands that import the policy and drive it in the simulator.
"""

import argparse
import shlex
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from stable_baselines3 import PPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecNormalize

from soft_training import make_env

STEPS = 16  # of each robot in a batch


class AsVecEnv(VecEnv):
    """A Gymnasium vector environment, under Stable-Baselines3's older interface.

    Gymnasium spends a step on each restart. Here that step is an episode of its own which runs out
    of time, so nothing is learned from it.
    """

    def __init__(self, env: VectorEnv) -> None:
        self.env, self.restarting = env, np.zeros(env.num_envs, bool)
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> np.ndarray:
        """Start all robots."""
        self.observation, _ = self.env.reset(seed=self._seeds[0])
        self.restarting[:] = False
        self._reset_seeds()
        return self.observation

    def step_async(self, actions: np.ndarray) -> None:
        """Keep the actions."""
        self.actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """Apply them."""
        before, restarted = self.observation, self.restarting
        self.observation, reward, fell, timed_out, _ = self.env.step(self.actions)
        self.restarting = fell | timed_out
        done, infos = self.restarting | restarted, [{} for _ in range(self.num_envs)]
        for robot in np.flatnonzero(done):
            last = (before if restarted[robot] else self.observation)[robot]
            infos[robot] = {"terminal_observation": last, "TimeLimit.truncated": not fell[robot]}
        return self.observation, reward, done, infos

    def close(self) -> None:
        """Free the simulator."""
        self.env.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """Return an attribute, which all robots share."""
        return [getattr(self.env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Set it."""
        setattr(self.env, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list:
        """Call a method, once for all robots."""
        result = getattr(self.env, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """No robot has a wrapper of its own."""
        return [False for _ in self._get_indices(indices)]


class Actor(torch.nn.Module):
    """The mean action for an observation as the environment gives it, so with the normaliser."""

    def __init__(self, model: PPO, normaliser: VecNormalize) -> None:
        super().__init__()
        policy, statistics = model.policy, normaliser.obs_rms
        self.network = torch.nn.Sequential(policy.mlp_extractor.policy_net, policy.action_net)
        self.mean = torch.tensor(statistics.mean).float()
        self.deviation = torch.tensor(statistics.var + normaliser.epsilon).sqrt().float()
        self.limit = normaliser.clip_obs

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        """Return (n, 12)."""
        normalised = (observation - self.mean) / self.deviation
        return self.network(normalised.clamp(-self.limit, self.limit))


def train(out: Path, samples: int, robots: int) -> PPO:
    """Write `actor.onnx` and `layout.yaml` into `out`."""
    env = make_env(robots=robots, recipe="fast")  # rigid and soft ground, on the level
    out.mkdir(parents=True, exist_ok=True)
    env.save_layout(out / "layout.yaml")
    normaliser = VecNormalize(VecMonitor(AsVecEnv(env)), gamma=0.97)
    model = PPO(
        "MlpPolicy",
        normaliser,
        learning_rate=LinearSchedule(2e-3, 5e-5, 1.0),
        n_steps=STEPS,
        batch_size=robots * STEPS // 4,
        n_epochs=2,
        gamma=normaliser.gamma,
        gae_lambda=0.85,
        ent_coef=0.002,
        max_grad_norm=1.0,
        policy_kwargs={"net_arch": [128, 64], "activation_fn": torch.nn.ELU, "log_std_init": -0.5},
        seed=0,
        device="cpu",
        verbose=1,
    )
    model.learn(samples, log_interval=100)
    example = torch.zeros(1, *env.single_observation_space.shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter needs onnxscript
        torch.onnx.export(Actor(model, normaliser), (example,), out / "actor.onnx", dynamo=False)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="a folder for the network and its layout")
    parser.add_argument("--samples", type=int, default=8_000_000)
    parser.add_argument("--robots", type=int, default=512)
    arguments = parser.parse_args()
    if (arguments.out / "actor.onnx").exists():
        parser.error(f"{arguments.out} has an actor.onnx already; choose another folder")
    train(arguments.out, arguments.samples, arguments.robots)
    out = shlex.quote(str(arguments.out))
    print(
        f"Next:\n  soft-locomotion policy import {out}/actor.onnx --layout {out}/layout.yaml "
        f"--out {out}/policy.onnx\n  soft-locomotion launch sim policy:={out}/policy.onnx"
    )

"""Step robots through Gymnasium's interface. They stand still, whatever their command."""

import numpy as np

from soft_training import make_env

env = make_env(robots=256, ground="mattress", robot="go1", task="walking")
observation, info = env.reset(seed=0)
for _ in range(100):
    actions = np.zeros((env.num_envs, 12))  # the stand pose
    observation, reward, terminated, truncated, info = env.step(actions)
print(f"{observation.shape[1]} inputs; mean tracking error {info['tracking_error'].mean():.2f}")

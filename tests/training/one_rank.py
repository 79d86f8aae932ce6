"""Run by torchrun: trains briefly, and leaves all that this rank knows in a file."""

import sys

import torch

from soft_training.ranks import joined_group
from soft_training.recipe import load_recipe
from soft_training.trainer import Progress, Trainer

with joined_group() as ranks:
    recipe = load_recipe("fast").model_copy(update={"robots": 255})
    trainer = Trainer(recipe, Progress(seed=0, minutes=None), ranks=ranks)
    first_observation = torch.from_numpy(trainer.env.observation.copy())
    figures = [trainer.iterate()]
    first_mean = trainer.agent.observation_normaliser.mean.clone()
    figures += [trainer.iterate() for _ in range(49)]
    seen = {"first_observation": first_observation, "first_mean": first_mean, "figures": figures}
    torch.save(trainer.checkpoint() | seen, f"{sys.argv[1]}/{ranks.rank}.pt")

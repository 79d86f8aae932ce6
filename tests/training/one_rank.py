"""Run by torchrun: trains briefly, and leaves all that this rank knows in a file."""

import sys

import torch

from soft_training.recipe import load_recipe
from soft_training.team import joined_team
from soft_training.trainer import Progress, Trainer

with joined_team() as team:
    recipe = load_recipe("fast").model_copy(update={"robots": 255})
    trainer = Trainer(recipe, Progress(seed=0, minutes=None), team=team)
    first_observation = torch.from_numpy(trainer.task.observation.copy())
    figures = [trainer.iterate()]
    first_mean = trainer.agent.observation_normaliser.mean.clone()
    figures += [trainer.iterate() for _ in range(79)]
    seen = {"first_observation": first_observation, "first_mean": first_mean, "figures": figures}
    torch.save(trainer.checkpoint() | seen, f"{sys.argv[1]}/{team.rank}.pt")

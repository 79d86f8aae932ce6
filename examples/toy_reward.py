"""Add a reward term, and train with it.

    python examples/toy_reward.py --minutes 2 --out runs/steady

It takes the flags of `soft-locomotion train`. The recipe beside it gives the term its weight.
"""

import sys
from pathlib import Path

import numpy as np

from soft_locomotion.cli.main import main
from soft_locomotion.util.arrays import Array
from soft_training.tasks.interface import Step
from soft_training.tasks.rewards import REWARD_TERMS


def steady_trunk(step: Step) -> Array:
    """Return (n,): 1 if the trunk neither rolls nor pitches, and less the faster it does."""
    rates = step.snapshot.state.angular_velocity[:, :2]  # (n, 2) rad/s
    reward: Array = np.exp(-np.square(rates).sum(axis=1))
    return reward


REWARD_TERMS["steady_trunk"] = steady_trunk

if __name__ == "__main__":
    recipe = Path(__file__).with_suffix(".yaml")
    sys.exit(main(["train", "--config", str(recipe), *sys.argv[1:]]))

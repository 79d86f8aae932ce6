"""Compare a step of `make_env`'s environment with the trainer's own step.

Both take turns with the same seed, under random actions, with the default recipe's grounds at the
end of its curriculum.
"""

import argparse
import statistics
import time

import numpy as np

from soft_locomotion.robot.description import go1
from soft_training import make_env
from soft_training.environment import Environment
from soft_training.recipe import load_recipe

STEPS = 20  # in each turn


def main() -> None:
    """Print both times, and their ratio."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", type=int, default=1024)
    parser.add_argument("--turns", type=int, default=30)
    arguments = parser.parse_args()
    robots, recipe = arguments.robots, load_recipe()
    own = Environment(recipe, go1(), robots, np.random.default_rng(0), recipe.iterations)
    gym = make_env(robots)
    gym.progress = 1.0
    gym.reset(seed=0)
    random, turns = np.random.default_rng(1), []
    for _ in range(1 + arguments.turns):
        actions = random.normal(0.0, 0.5, (STEPS, robots, 12)).astype(np.float32)
        seconds = []
        # Each gets its actions laid out as its callers have them.
        for env, given in ((gym, actions), (own, [np.asfortranarray(each) for each in actions])):
            began = time.thread_time()
            for action in given:
                env.step(action)
            seconds.append((time.thread_time() - began) / STEPS)
        turns.append(seconds)
    theirs, ours = (1e3 * statistics.median(each) for each in zip(*turns[1:], strict=True))
    low, median, high = statistics.quantiles(a / b for a, b in turns[1:])
    print(
        f"A step of {robots} robots: {theirs:.2f} ms through Gymnasium, {ours:.2f} ms in training; "
        f"ratio {median:.3f} (quartiles {low:.3f} to {high:.3f})"
    )


if __name__ == "__main__":
    main()

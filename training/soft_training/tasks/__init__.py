"""What a policy can be trained to do. A recipe chooses its task by name, under `task`."""

from collections.abc import Callable

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.robot.description import Robot
from soft_training.recipe import Recipe
from soft_training.tasks.get_up import GetUp, checked_reward
from soft_training.tasks.interface import Task
from soft_training.tasks.rewards import REWARD_TERMS
from soft_training.tasks.walking import Walking

# A program may add its own entries before it trains.
TASKS: dict[str, Callable[[Recipe, Robot], Task]] = {"walking": Walking, "get_up": GetUp}
_OWN = " (your own needs --plugin)"


def find_task(recipe: Recipe) -> Callable[[Recipe, Robot], Task]:
    """Return what makes the recipe's task. Refuse a task or a reward term that no table has."""
    if recipe.task not in TASKS:
        raise SoftLocomotionError(
            f"unknown task '{recipe.task}'; {suggest(recipe.task, TASKS)}{_OWN}"
        )
    for name in (*recipe.standard_reward.bonuses, *recipe.standard_reward.penalties):
        if name not in REWARD_TERMS:
            hint = suggest(name, REWARD_TERMS)
            raise SoftLocomotionError(f"unknown term '{name}' under standard_reward; {hint}{_OWN}")
    if recipe.task == "get_up":
        checked_reward(recipe)
    use = {"walking": "walking", "get_up": "getting_up"}.get(recipe.task, recipe.control.task)
    if recipe.control.task != use:
        raise SoftLocomotionError(f"with the task {recipe.task}, control.task should be {use}")
    return TASKS[recipe.task]

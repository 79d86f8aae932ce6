"""Training a policy for soft ground. The only package that imports torch; these names do not."""

import importlib
from typing import TYPE_CHECKING, Any

from soft_locomotion.util.extras import needs_extra

if TYPE_CHECKING:
    from soft_training.observations import Sensors, observation
    from soft_training.plugins import reward_term
    from soft_training.tasks.interface import Step
    from soft_training.vector_env import make_env

__all__ = ["Sensors", "Step", "make_env", "observation", "reward_term"]

_MODULES = {
    "Sensors": "observations",
    "Step": "tasks.interface",
    "make_env": "vector_env",
    "observation": "observations",
    "reward_term": "plugins",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("gym" if name == "make_env" else "train"):
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

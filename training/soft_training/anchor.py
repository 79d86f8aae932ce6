"""What keeps fine-tuning for a new ground or robot from forgetting the old ones.

Some of the robots stay on the old grounds, with the parent's own body. On those, the learner is
charged for each action's distance from the parent's.
"""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.control.policy import Policy
from soft_locomotion.util.arrays import Array
from soft_training.environment import Environment, Feedback
from soft_training.hints import Hints


@dataclass(frozen=True)
class Anchor:
    """A parent policy, and the numbers of the robots that have to keep acting as it does."""

    parent: Policy
    robots: Array

    def replace_hints(self, hints: Hints, observation: Array, weight: Array) -> None:
        """Make the parent's answers to the (n, size) observations the hints, with (12,) weights."""
        hints.action[:, self.robots] = self.parent.infer(observation[self.robots])[0].T
        hints.weight[:, self.robots] = weight[:, None]


class NewAndOld:
    """Two environments as one: the new robot's, then the old one's. A simulator has one body."""

    def __init__(self, new: Environment, old: Environment) -> None:
        self.parts, self._count = (new, old), len(new.observation)
        self._observe()

    def step(self, action: Array) -> Feedback:
        """As `Environment.step`."""
        new, old = self.parts
        both = vars(new.step(action[: self._count])), vars(old.step(action[self._count :]))
        self._observe()
        return Feedback(**{name: np.concatenate([each[name] for each in both]) for name in both[0]})

    def hints(self) -> Hints:
        """As `Environment.hints`."""
        both = [vars(part.hints()) for part in self.parts]
        return Hints(**{name: np.hstack([each[name] for each in both]) for name in both[0]})

    def _observe(self) -> None:
        self.observation = np.hstack([part.observation.T for part in self.parts]).T
        self.critic_input = np.hstack([part.critic_input.T for part in self.parts]).T

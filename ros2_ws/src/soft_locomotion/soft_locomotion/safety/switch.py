"""Which policy answers a sample: the one that walks, or the one that gets up."""

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.modes import Mode, Target
from soft_locomotion.util.arrays import Array

SHIPPED_GET_UP, NO_GET_UP = "go1_get_up", "none"
_STAY = np.zeros(3)


def load_get_up(name: str = SHIPPED_GET_UP) -> Policy | None:
    """Return the get-up policy of that name or path, or None for "none"."""
    name = name or SHIPPED_GET_UP
    return None if name.lower() == NO_GET_UP else Policy(name, task="getting_up")


class PolicySwitch:
    """The walking controller sees every sample, so that it can take over at any time.

    Attributes:
        walking_target: (12,) rad, that controller's last answer, whether or not it was sent.
    """

    def __init__(self, walking: Controller, get_up: Policy | None) -> None:
        self._walking, self._mode = walking, Mode.PASSIVE
        self._get_up = Controller(get_up, walking.robot) if get_up else None
        self.walking_target = walking.stand_pose

    def answer(self, mode: Mode, state: RobotState, velocity: ArrayLike, torque: Array) -> Target:
        """Return the targets for a sample, with its (12,) N m; raise as `Controller.step` does."""
        before, self._mode = self._mode, mode
        if mode.runs_policy:
            self.walking_target = self._walking.step(state, velocity).position
        else:
            self.walking_target = self._walking.follow(state, torque).position
        if mode is not Mode.GETTING_UP or self._get_up is None:
            return Target(state.time, self.walking_target)
        if before is not mode:
            self._get_up.reset()
        return Target(state.time, self._get_up.step(state, _STAY).position, gets_up=True)

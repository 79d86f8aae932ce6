"""One try at getting up: its time limit, and when it has succeeded."""

import numpy as np

from soft_locomotion.control.contract import Contract
from soft_locomotion.control.upright import has_got_up
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.limits import SafetyLimits


def check_get_up_policy(get_up: Contract | None, walking: Contract) -> str | None:
    """There has to be one. It answers the walking policy's samples, which must not be too rare."""
    if get_up is None:
        return "there is no get-up policy; launch with get_up_policy:=go1_get_up"
    if walking.period > get_up.period:
        return (
            f"the get-up policy needs a sample every {1000 * get_up.period:g} ms, and the walking "
            f"policy sets them {1000 * walking.period:g} ms apart"
        )
    return None


class GettingUp:
    """A try that began at `time`, s."""

    def __init__(self, contract: Contract, time: float, limits: SafetyLimits) -> None:
        self._stand_pose, self._limits = np.array(contract.stand_pose), limits
        self._began = self._time = self._last_down = time

    @property
    def is_up(self) -> bool:
        """Whether the robot has been level and still near its stand pose for a while."""
        return self._time - self._last_down >= self._limits.upright_seconds

    def sense(self, state: RobotState) -> None:
        """Take a valid sample."""
        self._time = state.time
        if not has_got_up(state, self._stand_pose):
            self._last_down = state.time

    def fault(self) -> str | None:
        """Return why the try has to stop at once."""
        if self._time - self._began > self._limits.get_up_timeout:
            return f"the robot was not on its feet after {self._limits.get_up_timeout:g} s"
        return None

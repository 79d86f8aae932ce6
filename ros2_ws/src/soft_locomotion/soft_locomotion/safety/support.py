"""Whether the feet bear the robot. The joints' torques tell, as a Go1's foot sensors drift."""

import math

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY, Robot
from soft_locomotion.robot.kinematics import foot_jacobians
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.util.arrays import Array

_PERIOD = 0.018  # s at least between two estimates


def foot_load(state: RobotState, joint_torque: Array, robot: Robot) -> float:
    """Return the N with which the four feet together press down, if the legs weighed nothing."""
    jacobians = foot_jacobians(state.joint_position, robot)
    try:
        forces = np.linalg.solve(jacobians, joint_torque.reshape(4, 3, 1))
    except np.linalg.LinAlgError:  # a foot at the height of its hip
        return 0.0
    return -float(forces.sum(axis=0).ravel() @ rotations.up_in_body(state.quaternion))


class Support:
    """Follows the load on the feet of a robot whose motors are active."""

    def __init__(self, robot: Robot, limits: SafetyLimits) -> None:
        self._robot, self._limits, self._weight = robot, limits, robot.mass * GRAVITY
        self._time = -math.inf
        self._share = self._bearing_for = self._lifted_for = 0.0

    @property
    def bears_weight(self) -> bool:
        """Whether the robot has stood on its feet for a while."""
        return self._bearing_for >= self._limits.support_seconds

    @property
    def is_lost(self) -> bool:
        """Whether the feet have been free for longer than in any step or stumble."""
        return self._lifted_for >= self._limits.support_seconds

    def sense(self, state: RobotState, joint_torque: Array) -> None:
        """Take a valid sample, with its (12,) N m."""
        if state.time - self._time < _PERIOD:
            return
        limits, elapsed = self._limits, min(state.time - self._time, 2 * _PERIOD)
        self._time = state.time
        share = min(max(foot_load(state, joint_torque, self._robot) / self._weight, -3.0), 3.0)
        self._share -= (share - self._share) * math.expm1(-elapsed / limits.support_time_constant)
        self._bearing_for = (self._bearing_for + elapsed) * (self._share > limits.bearing_share)
        self._lifted_for = (self._lifted_for + elapsed) * (self._share < limits.lifted_share)

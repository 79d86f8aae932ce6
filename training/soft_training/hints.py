"""Actions that the actor is drawn toward, where noise alone would take too long to find them.

A hint may use what only the simulator knows. The actor learns to give it from its own senses, as
far as the rewards agree. Nothing of this runs on the robot.
"""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.control.contract import Contract
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import two_link_angles
from soft_locomotion.util.arrays import Array
from soft_training.climbing import Edges
from soft_training.tasks.rewards import TROT

_REST_WEIGHT = 3.0
_LEAD = 0.6  # rad of the clock by which a target has to come before the swing
_HIP_REACH = 0.3  # m before the edge, from where a leg can get its foot onto it
_ON_TOP = 0.06  # m past the edge; a foot that is less far may be pressed into the side
_CLEARANCE = 0.08  # m above the top
_BEFORE, _BEYOND = -0.04, 0.15  # m past the edge, while the foot rises and once it is up
_FARTHEST = np.array([[0.16], [0.16], [0.04], [0.04]])  # m ahead of a hip, or the knee would hit
_HIGHEST = -0.06  # m above a hip
_THIGH, _CALF = (-0.4, 2.6), (-2.65, -1.0)  # rad, clear of the stops


@dataclass(frozen=True)
class Hints:
    """What each of n robots is told at one step."""

    action: Array  # (12, n)
    weight: Array  # (12, n) of each joint's squared distance from that; 0 where there is no hint
    bold: Array  # (n,) whether it climbs, and so needs more noise
    scripted: Array  # (n,) whether the hint is all that it learns from

    @classmethod
    def to_rest(cls, held: Array) -> "Hints":
        """Have the (n,) `held` robots keep the stand pose.

        A reward for stillness would teach them to press their legs against the stops, where the
        noise of exploring moves nothing.
        """
        action, weight = np.zeros((2, 12, len(held)), np.float32)
        weight[:, held] = _REST_WEIGHT
        return cls(action, weight, np.zeros_like(held), held.copy())

    def add_climbing(
        self,
        edges: Edges,
        phase: Array,
        joint_position: Array,
        weight: float,
        contract: Contract,
        robot: Robot,
    ) -> None:
        """Have robots that have met an edge swing each foot up the side, and then onto the top.

        `phase` is (n,) rad of the gait clock, and `joint_position` (n, 12) rad as measured.
        """
        self.bold[:] = edges.climbing
        chosen = np.flatnonzero(edges.climbing & edges.within_reach)
        (foot_x, foot_z), (hip_x, hip_z) = edges.feet[..., chosen], edges.hips[..., chosen]
        swinging = np.outer(TROT, np.sin(phase[chosen] + _LEAD)) < 0.0
        lifting = swinging & (foot_x < _ON_TOP) & (hip_x > -_HIP_REACH)
        x = np.minimum(np.where(foot_z < -0.01, _BEFORE, _BEYOND) - hip_x, _FARTHEST)
        z = np.minimum(_CLEARANCE - hip_z, _HIGHEST)
        (xx, xz), (zx, zz) = edges.attitude[..., chosen]
        angles = two_link_angles(x * xx + z * zx, -(x * xz + z * zz), *robot.leg_lengths)
        target = joint_position[chosen]
        for joint, angle, bounds in zip((1, 2), angles, (_THIGH, _CALF), strict=True):
            target[:, joint::3] = np.clip(angle, *bounds).T
            self.weight[joint::3, chosen] = weight * lifting
        self.action[:, chosen] = contract.action_for(target, joint_position[chosen]).T

"""Scripted postures, and the smooth moves between them.

Standing up starts at the measured angles with no stiffness, tucks the feet under the hips, and
rises. Once the feet bear the weight, targets and gains blend into the policy's. Lying down waits
until the legs are still, lowers the trunk, and then lets the stiffness go.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import foot_positions, joint_angles
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.util.arrays import Array

_MAX_LEAN = 0.6  # m sideways per m of height; the legs reach no farther


@dataclass(frozen=True)
class Move:
    """Go from the command of the moment to `goal`, which may itself be changing."""

    seconds: float
    goal: Callable[[], JointCommand]


class Script:
    """Moves played one after another, from the command `start` at `time`, s."""

    def __init__(self, moves: Sequence[Move], start: JointCommand, time: float) -> None:
        self._moves, self._start, self._began = list(moves), start, time

    @property
    def finished(self) -> bool:
        """Whether the last command was the last move's goal."""
        return not self._moves

    def command(self, time: float) -> JointCommand:
        """Return the targets and gains for `time`, s. A move starts and ends with zero slope."""
        move, start, elapsed = self._moves[0], self._start, time - self._began
        share = 0.5 - 0.5 * math.cos(math.pi * min(max(elapsed / move.seconds, 0.0), 1.0))
        goal = move.goal()
        command = JointCommand(
            start.position + share * (goal.position - start.position),
            start.kp + share * (goal.kp - start.kp),
            start.kd + share * (goal.kd - start.kd),
        )
        if elapsed >= move.seconds:
            self._moves, self._start, self._began = self._moves[1:], command, time
        return command


def damping_command(robot: Robot, limits: SafetyLimits, pose: Array | None = None) -> JointCommand:
    """Return the command that is safe whatever the robot is doing: no stiffness, only damping.

    Its targets, `pose` (12,) rad or else the folded pose, have no effect. A move starts from them.
    """
    targets = clamp_targets(robot.folded_pose if pose is None else pose, robot)
    return JointCommand(targets, np.zeros(12), np.full(12, limits.damping))


class Postures:
    """Commands that move the feet downhill, toward where gravity puts the trunk.

    A Go1 that merely held its stand pose would tip over sideways on a steep slope.
    """

    def __init__(self, stand_pose: Array, robot: Robot, limits: SafetyLimits) -> None:
        self._robot, self._limits = robot, limits
        self._gains = np.full(12, limits.scripted_kp), np.full(12, limits.scripted_kd)
        self._feet = foot_positions(stand_pose, robot).reshape(4, 3)
        self._stand_height = -float(self._feet[:, 2].mean())
        self._lean = [0.0, 0.0]
        self._time = -math.inf
        self._commands: dict[float, JointCommand] = {}  # by height, until the next sample

    def sense(self, state: RobotState) -> None:
        """Follow the tilt in a valid sample."""
        *sideways, upward = rotations.up_in_body(state.quaternion).tolist()
        share = -math.expm1(-max(state.time - self._time, 0.0) / self._limits.lean_time_constant)
        for axis, part in enumerate(sideways):
            lean = min(max(-part / max(upward, 0.5), -_MAX_LEAN), _MAX_LEAN)
            self._lean[axis] += (lean - self._lean[axis]) * share
        self._time = state.time
        self._commands.clear()

    def crouched(self) -> JointCommand:
        """Return the command for feet under the hips and knees almost fully bent."""
        return self._at_height(self._limits.crouch_height)

    def upright(self) -> JointCommand:
        """Return the command for the stand pose, lowered on a slope as policies lower it."""
        return self._at_height(self._stand_height / (1.0 + math.hypot(*self._lean) ** 2))

    def released(self) -> JointCommand:
        """Return the command for folded legs with no stiffness left."""
        return damping_command(self._robot, self._limits)

    def lying_down(self) -> tuple[Move, Move]:
        """Return the moves that lower the trunk and then let go."""
        lower, release = self._limits.lower_seconds, self._limits.release_seconds
        return Move(lower, self.crouched), Move(release, self.released)

    def _at_height(self, height: float) -> JointCommand:
        if height not in self._commands:
            feet = self._feet.copy()
            feet[:, :2] += height * self._limits.lean_share * np.array(self._lean)
            feet[:, 2] = -height
            pose = clamp_targets(joint_angles(feet.ravel(), self._robot), self._robot)
            self._commands[height] = JointCommand(pose, *self._gains)
        return self._commands[height]

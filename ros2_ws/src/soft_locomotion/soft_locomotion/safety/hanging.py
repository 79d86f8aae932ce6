"""`identify`: whether a robot hangs, its way into the chirp, and the guards on that motion.

A Go1's foot sensors each have their own offset, so they are not used. Limp legs cannot carry the
trunk, so feet that stay far below it hang free. Once the legs move, their torques show a touch.
"""

import functools
import itertools
import math

import numpy as np

from soft_locomotion.robot import collision, rotations
from soft_locomotion.robot.description import JOINT_NAMES, LEG_NAMES, Robot
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.robot.state import JointCommand, RobotState
from soft_locomotion.safety import chirp
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.safety.moves import Move, Script
from soft_locomotion.util.arrays import Array

_MOVE_SECONDS = 0.45 * chirp.WAY_IN_SECONDS  # the rest of that time lets the legs settle
_POSES_A_MOVE = 24
_SAME_GAP = 0.001  # m
_IS_HIP = np.arange(12) % 3 == 0


def check_hanging(state: RobotState, robot: Robot, limits: SafetyLimits) -> str | None:
    """The robot has to be level, with all four legs reaching down."""
    if tilt := _check_level(state, limits):
        return f"{tilt}; hang it up level"
    depths = -foot_positions(state.joint_position, robot)[2::3]
    if depths.min() < limits.min_hanging_depth:
        return (
            f"the {LEG_NAMES[depths.argmin()]} leg is folded, as if the floor bore the robot's "
            "weight; hang the robot up, and if its legs stay folded, call stand first"
        )
    return None


def way_in(start: Array) -> Array:
    """Return the (poses, 12) rad through which the targets go from `start` to the chirp."""
    corners = (start, _spread(start), chirp.CENTRE)
    return np.concatenate([np.linspace(*e, _POSES_A_MOVE) for e in itertools.pairwise(corners)])


def check_way_in(start: Array, robot: Robot, limits: SafetyLimits) -> str | None:
    """From that (12,) rad, legs have to stay apart. Those that are close may only part."""
    pairs = _pairs_of_legs(robot)
    gaps = collision.gaps(way_in(start), robot, pairs)
    shortfall = np.minimum(gaps[0] - _SAME_GAP, limits.min_leg_gap) - gaps.min(axis=0)
    if shortfall.max() > 0.0:
        one, other = (robot.shapes[index].name for index in pairs[shortfall.argmax()])
        return f"{one} and {other} could meet on the way; let the legs hang side by side"
    return None


class Identification:
    """The way in and the chirp, from the command `start` at `time`, s."""

    def __init__(self, start: JointCommand, time: float, limits: SafetyLimits) -> None:
        centre = chirp.chirp(0.0)
        spread = JointCommand(_spread(start.position), centre.kp, centre.kd)
        moves = Move(_MOVE_SECONDS, lambda: spread), Move(_MOVE_SECONDS, lambda: centre)
        self._way_in, self._limits = Script(moves, start, time), limits
        self._zero, self._sensed, self._torque = time + chirp.WAY_IN_SECONDS, time, np.zeros(12)

    def command(self, time: float) -> JointCommand | None:
        """Return the command for `time`, s, or None once the motion is over."""
        if not self._way_in.finished:
            return self._way_in.command(time)
        return chirp.chirp(time - self._zero) if time <= self._zero + chirp.SECONDS else None

    def sense(self, state: RobotState, joint_torque: Array) -> None:
        """Take a valid sample, with its (12,) N m."""
        elapsed, self._sensed = max(state.time - self._sensed, 0.0), state.time
        share = -math.expm1(-elapsed / self._limits.touch_time_constant)
        self._torque += (joint_torque - self._torque) * share

    def fault(self, state: RobotState) -> str | None:
        """Return why the motion has to stop at once."""
        limits, torque = self._limits, np.abs(self._torque)
        if torque.max() > limits.max_free_torque:
            return (
                f"{JOINT_NAMES[torque.argmax()]} needs over {limits.max_free_torque:g} N m to "
                "move: the leg bears weight, touches something or is stiff"
            )
        beyond = np.abs(state.joint_position - chirp.CENTRE) - chirp.AMPLITUDE
        if state.time > self._zero and beyond.max() > limits.chirp_margin:
            return f"{JOINT_NAMES[beyond.argmax()]} has left the range in which no legs can meet"
        return _check_level(state, limits)


def _check_level(state: RobotState, limits: SafetyLimits) -> str | None:
    if rotations.up_in_body(state.quaternion)[2] < math.cos(limits.max_hanging_tilt):
        return f"the trunk is tilted by over {math.degrees(limits.max_hanging_tilt):.0f} degrees"
    return None


def _spread(pose: Array) -> Array:
    """Limp legs hang inward and may touch, so the hips part them before anything else moves."""
    return np.where(_IS_HIP, chirp.CENTRE, pose)


@functools.cache
def _pairs_of_legs(robot: Robot) -> Array:
    legs = [(index, shape.leg) for index, shape in enumerate(robot.shapes) if shape.leg is not None]
    return np.array([(a[0], b[0]) for a, b in itertools.combinations(legs, 2) if a[1] != b[1]])

"""The guards. Each returns the cause of a fault, or None. `config/safety.yaml` has their limits.

To add a guard that stops the robot, write a function like `check_tilt` and list it in
`SAMPLE_GUARDS`. Give its limit a key in `config/safety.yaml` and a field in `limits.py`. A guard
runs in the 500 Hz loop, so it must be quick and must never wait.

Guards that need more than one sample are in these places:

- torque, power, heat and battery: `HealthMonitor` in `health.py`
- feet that bear no weight: `support.py`
- the time limit of `get_up`: `getting_up.py`; a leg that `identify` finds touched: `hanging.py`
- the link to the real robot (stale states, delay, servo mode): `go1/driver.py`
- a driver that dies or stalls: `go1/watchdog.py`
- a second publisher, or a controller with another policy: `nodes/mode_server.py`
"""

import math

import numpy as np

from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import JOINT_NAMES, Robot
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.robot.state import RobotState
from soft_locomotion.safety.limits import SafetyLimits
from soft_locomotion.safety.modes import Target
from soft_locomotion.util.arrays import Array

_OLDEST_CALL = 1.0  # s
_PAUSE = 0.5  # s without a sign of life, from which the process counts as having been suspended
# A caller may have been waiting to find the node, and then sends its old request with a new stamp.
_AFTER_A_PAUSE = 5.0  # s; discovery takes up to 3


def check_tilt(state: RobotState, robot: Robot, limits: SafetyLimits) -> str | None:
    """The robot has to be the right way up."""
    tilt = math.acos(max(-1.0, min(rotations.up_in_body(state.quaternion)[2], 1.0)))
    if tilt > limits.max_tilt:
        return f"tilt of {math.degrees(tilt):.0f} degrees, over {math.degrees(limits.max_tilt):.0f}"
    return None


def check_joint_range(state: RobotState, robot: Robot, limits: SafetyLimits) -> str | None:
    """A joint that reads far beyond its stops has a wrong zero or a broken sensor."""
    angles = state.joint_position
    beyond = np.maximum(robot.lower_stop - angles, angles - robot.upper_stop)
    worst = int(beyond.argmax())
    if beyond[worst] > limits.joint_range_margin:
        return f"{JOINT_NAMES[worst]} reads {angles[worst]:.2f} rad, outside its range"
    return None


# These run about 100 times a second. A fault stops the robot at once, and forbids standing up.
SAMPLE_GUARDS = (check_tilt, check_joint_range)


def check_target(
    target: Target | None, now: float, age_counted_from: float, limits: SafetyLimits
) -> str | None:
    """The controller has to be answering recent samples with finite targets."""
    if target is None:
        return "no joint targets have come from the controller"
    if not all(map(math.isfinite, target.position.tolist())):
        return "the joint targets are not finite"
    if now - max(target.time, age_counted_from) > limits.max_target_age:
        return f"stale joint targets: none for {1000 * limits.max_target_age:.0f} ms"
    return None


def check_start_pose(state: RobotState, robot: Robot, limits: SafetyLimits) -> str | None:
    """Before standing up, each joint has to be near the range of its targets."""
    excess = np.abs(state.joint_position - clamp_targets(state.joint_position, robot))
    if excess.max() > 0.5 * limits.max_rising_error:
        return f"{JOINT_NAMES[excess.argmax()]} is turned too far; fold the leg by hand"
    return None


def check_rising(state: RobotState, target: Array, limits: SafetyLimits) -> str | None:
    """While the robot stands up, its joints have to follow their targets."""
    error = np.abs(target - state.joint_position)
    worst = int(error.argmax())
    if error[worst] > limits.max_rising_error:
        return (
            f"{JOINT_NAMES[worst]} is {error[worst]:.1f} rad from its target while standing up: "
            "the leg may be caught, or too weak at this gain_scale"
        )
    return None


def check_at_rest(state: RobotState, torque: Array, limits: SafetyLimits) -> str | None:
    """A robot that is sent only damping has to lie still, with no other torque (12,) N m."""
    unexplained = np.abs(torque + limits.damping * state.joint_velocity)
    if unexplained.max() > limits.quiet_torque:
        return f"{JOINT_NAMES[unexplained.argmax()]} holds torque that we did not ask for"
    if np.abs(state.joint_velocity).max() > limits.quiet_joint_speed:
        return f"{JOINT_NAMES[np.abs(state.joint_velocity).argmax()]} is moving"
    return None


class LateRequestGuard:
    """Tells a new request from one that has waited in a queue. Only a stop may be obeyed late.

    Times are s, on a clock that runs through a suspension.
    """

    def __init__(self, now: float) -> None:
        self._alive, self._paused = now, -math.inf

    def note_alive(self, now: float) -> None:
        """Say that the process runs; do so several times a second."""
        if now - self._alive > _PAUSE:
            self._paused = now
        self._alive = now

    def refusal(self, now: float, age: float) -> str | None:
        """Return why a request that its sender's stamp makes `age` s old is not to be obeyed."""
        self.note_alive(now)
        if now - self._paused < _AFTER_A_PAUSE:
            return (
                "the node has just been suspended, so this may be an old request; "
                f"ask again in {_AFTER_A_PAUSE:.0f} s"
            )
        if abs(age) > _OLDEST_CALL:
            return (
                f"the call is stamped {abs(age):.1f} s {'ago' if age > 0 else 'ahead'}; ask again, "
                "and if it comes from another computer, synchronise the two clocks"
            )
        return None

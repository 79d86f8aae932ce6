"""Where the controller's velocity command comes from: `cmd_vel`, sticks or the viewer.

Publishers of `cmd_vel` may take turns. If two send different velocities at the same time, the robot
stands still until 1.5 s after one has stopped. `control/senders.py` tells them apart.
"""

import functools
import math
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.type_support import check_for_type_support
from sensor_msgs.msg import Joy

from soft_locomotion.control.check_record import within_limit
from soft_locomotion.control.senders import Senders
from soft_locomotion.control.velocity_source import (
    COMMAND_LIFETIME,
    STAND_STILL,
    Velocity,
    VelocitySource,
)
from soft_locomotion.graph.parameters import ControllerParameters
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.inbox import Inbox
from soft_locomotion.nodes.runtime import EVERY_INPUT
from soft_locomotion.safety import gamepad

# The controller of a real robot does not subscribe to it, so no simulator's viewer can drive one.
SIM_VELOCITY_TOPIC = "sim/cmd_vel"
REMOTE_TOPIC = "remote"

_ENABLE_BUTTON = "L1"  # R1 is left to the mode buttons and to teleop_twist_joy
_DEAD_ZONE = 0.1  # of full deflection; a worn stick does not come back to zero


class VelocityInputs:
    """A person with the remote or a gamepad overrules the topics, for as long as L1 is held."""

    def __init__(
        self,
        node: Any,
        parameters: ControllerParameters,
        command_limit: Sequence[float],
        report_fault: Callable[[str], None],
    ) -> None:
        """`command_limit` is the most vx, vy (m/s) and wz (rad/s) that the policy may be given."""
        self._node, self._report_fault = node, report_fault
        self._source, self._senders = VelocitySource(parameters.demo), Senders()
        self._is_robot, self._limit = not parameters.simulated, command_limit
        self._max_speed = parameters.max_speed if self._is_robot else math.inf
        self._sticks_topic, self._sticks_held = "", -math.inf  # which gave a command last, and when
        self._message_counts: dict[str, int] = {}
        twist = TwistStamped if parameters.cmd_vel_stamped else Twist
        self._inboxes = [Inbox(node, twist, "cmd_vel")]
        # The first use of a type loads its library, which takes too long for a robot that walks.
        for kind in (Twist, TwistStamped):
            check_for_type_support(kind)
        for topic in ["joy"] * parameters.joy_sticks + [REMOTE_TOPIC] * self._is_robot:
            node.create_subscription(
                Joy, topic, functools.partial(self._on_joy, topic), EVERY_INPUT
            )
        if parameters.simulated:
            self._inboxes.append(Inbox(node, Twist, SIM_VELOCITY_TOPIC))

    def velocity(self, now: float, walking: bool) -> Velocity:
        """See `VelocitySource.velocity`. A robot's is slowed to its limits, on the same curve."""
        for inbox in self._inboxes:
            for message, number in inbox.take():
                self._on_twist(inbox.topic, message, number)
        velocity = self._source.velocity(now, walking)
        if not self._is_robot:
            return velocity
        vx, vy, wz = within_limit(velocity, self._limit)
        share = self._max_speed / max(math.hypot(vx, vy), self._max_speed)
        return share * vx, share * vy, share * wz

    def follow_type(self) -> None:
        """Listen to the type of `cmd_vel` that is published. DDS gives a node one at a time."""
        node, cmd_vel = self._node, self._inboxes[0]
        ours = cmd_vel.kind
        other = Twist if ours is TwistStamped else TwistStamped
        publishers = node.get_publishers_info_by_topic(cmd_vel.topic)
        names = {publisher.topic_type.rpartition("/")[2] for publisher in publishers}
        if other.__name__ in names and ours.__name__ not in names:
            cmd_vel.close()
            self._inboxes[0] = Inbox(node, other, "cmd_vel")
        elif unheard := sorted(names - {ours.__name__}):
            self._report_fault(
                f"cmd_vel is read as {ours.__name__}, so a publisher of {unheard[0]} is not heard; "
                "make all its publishers send Twist, or all TwistStamped"
            )

    def _sticks_in_use(self) -> bool:
        return monotonic() - self._sticks_held <= COMMAND_LIFETIME

    def _on_twist(self, topic: str, message: Any, number: int | None) -> None:
        if self._sticks_in_use():
            return
        velocity = messages.planar_velocity(getattr(message, "twist", message))
        count = self._message_counts[topic] = self._message_counts.get(topic, 0) + 1
        if number is None and self._node.count_publishers(topic) < 2:
            number = count
        if self._senders.disagree(topic, number, velocity, monotonic()):
            self._report_fault(
                "two publishers send different velocities on cmd_vel at once; standing still "
                "until one of them stops ('ros2 topic info -v cmd_vel' names them)"
            )
            velocity = STAND_STILL
        self._receive(topic, velocity)

    def _on_joy(self, topic: str, message: Any) -> None:
        in_use = self._sticks_in_use()
        if in_use and topic != self._sticks_topic:
            return
        layout = gamepad.layout_of(message.buttons, message.axes)
        sticks = [_deflection(axis) for axis in layout.deflections(message.axes)]
        # They take over only from the centre, so that pressing L1 alone starts no motion.
        if (
            _ENABLE_BUTTON in layout.held(message.buttons)
            and sticks
            and (in_use or not any(sticks))
        ):
            self._sticks_topic, self._sticks_held = topic, monotonic()
            ahead, sideways, turning = self._limit
            full = (min(ahead, self._max_speed), min(sideways, self._max_speed), turning)
            vx, vy, wz = (limit * stick for limit, stick in zip(full, sticks, strict=True))
            self._receive(topic, (vx, vy, wz))
        elif in_use:
            self._sticks_held = -math.inf
            self._source.receive(STAND_STILL)

    def _receive(self, topic: str, velocity: Velocity) -> None:
        if not self._source.receive(velocity):
            self._report_fault(f"{topic} is not finite {velocity}; standing still")


def _deflection(axis: float) -> float:
    if abs(axis) <= _DEAD_ZONE:
        return 0.0
    return (axis - math.copysign(_DEAD_ZONE, axis)) / (1.0 - _DEAD_ZONE)

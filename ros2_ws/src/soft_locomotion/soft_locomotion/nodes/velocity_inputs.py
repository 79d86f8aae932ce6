"""Where the controller's velocity command comes from: `cmd_vel`, a gamepad or the viewer."""

import math
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import Joy

from soft_locomotion.control.velocity_source import (
    COMMAND_LIFETIME,
    STAND_STILL,
    Velocity,
    VelocitySource,
)
from soft_locomotion.graph.parameters import ControllerParameters
from soft_locomotion.nodes import messages
from soft_locomotion.nodes.runtime import EVERY_INPUT, NEWEST_INPUT

# The controller of a real robot does not subscribe to it, so no simulator's viewer can drive one.
SIM_VELOCITY_TOPIC = "sim/cmd_vel"

# As the `joy` node numbers an Xbox pad. R1 is left to the mode buttons and to teleop_twist_joy.
_ENABLE_BUTTON = 4  # L1
_STICKS = (1, 0, 3)  # left stick up, left stick to the left, right stick to the left
_DEAD_ZONE = 0.1  # of full deflection; a worn stick does not come back to zero


class VelocityInputs:
    """A person with a gamepad overrules the topics, for as long as L1 is held."""

    def __init__(
        self,
        node: Any,
        parameters: ControllerParameters,
        command_limit: Sequence[float],
        complain: Callable[[str], None],
    ) -> None:
        self._source = VelocitySource(parameters.demo)
        self._limit, self._complain = command_limit, complain
        self._sticks_held = -math.inf  # when they last gave a command
        twist = TwistStamped if parameters.cmd_vel_stamped else Twist
        node.create_subscription(twist, "cmd_vel", self._on_twist, NEWEST_INPUT)
        if parameters.joy_sticks:
            node.create_subscription(Joy, "joy", self._on_joy, EVERY_INPUT)
        if parameters.simulated:
            node.create_subscription(Twist, SIM_VELOCITY_TOPIC, self._on_twist, NEWEST_INPUT)

    def velocity(self, now: float, walking: bool) -> Velocity:
        """See `VelocitySource.velocity`."""
        return self._source.velocity(now, walking)

    def _sticks_rule(self) -> bool:
        return monotonic() - self._sticks_held <= COMMAND_LIFETIME

    def _on_twist(self, message: Any) -> None:
        if not self._sticks_rule():
            self._receive("cmd_vel", messages.planar_velocity(getattr(message, "twist", message)))

    def _on_joy(self, message: Any) -> None:
        held = len(message.buttons) > _ENABLE_BUTTON and message.buttons[_ENABLE_BUTTON]
        complete = len(message.axes) > max(_STICKS)
        sticks = [_deflection(message.axes[axis]) for axis in _STICKS] if complete else []
        # They take over only from the centre. On some pads one of these axes is a trigger, which
        # rests at full deflection.
        if held and complete and (self._sticks_rule() or not any(sticks)):
            self._sticks_held = monotonic()
            vx, vy, wz = (limit * stick for limit, stick in zip(self._limit, sticks, strict=True))
            self._receive("joy", (vx, vy, wz))
        elif self._sticks_rule():
            self._sticks_held = -math.inf
            self._source.receive(STAND_STILL)

    def _receive(self, topic: str, velocity: Velocity) -> None:
        if not self._source.receive(velocity):
            self._complain(f"{topic} is not finite {velocity}; standing still")


def _deflection(axis: float) -> float:
    if abs(axis) <= _DEAD_ZONE:
        return 0.0
    return (axis - math.copysign(_DEAD_ZONE, axis)) / (1.0 - _DEAD_ZONE)

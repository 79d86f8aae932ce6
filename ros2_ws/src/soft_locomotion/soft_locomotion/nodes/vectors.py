"""`Vector3` and `Twist` messages from and to plain numbers."""

from collections.abc import Iterable
from typing import Any

from geometry_msgs.msg import Twist


def vector_values(vector: Any) -> tuple[float, float, float]:
    """Return a `Vector3` or a `Point`."""
    return vector.x, vector.y, vector.z


def twist_message(velocity: Iterable[float]) -> Any:
    """Return the `Twist` for vx, vy and wz."""
    message = Twist()
    message.linear.x, message.linear.y, message.angular.z = map(float, velocity)
    return message

"""With this folder on PYTHONPATH, rclpy lacks what our nodes would use and Humble's does not have.

That is the events executor, and the publisher's number on each message.
"""

import sys

from rclpy.impl.implementation_singleton import rclpy_implementation

sys.modules["rclpy.experimental"] = None


def take_message(self, kind, raw, take=rclpy_implementation.Subscription.take_message):
    if taken := take(self, kind, raw):
        return taken[0], {name: taken[1][name] for name in taken[1] if name.endswith("timestamp")}
    return None


rclpy_implementation.Subscription.take_message = take_message
print("rclpy acts as Humble's", file=sys.stderr)

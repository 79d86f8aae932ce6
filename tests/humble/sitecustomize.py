"""With this folder on PYTHONPATH, rclpy lacks the events executor, as it does in Humble."""

import sys

sys.modules["rclpy.experimental"] = None

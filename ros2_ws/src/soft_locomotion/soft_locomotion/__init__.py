"""A Unitree Go1 that walks on soft ground. Importing this loads neither ROS, torch nor numba."""

from soft_locomotion.control.controller import Controller
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.state import JointCommand, RobotState

__all__ = ["Controller", "JointCommand", "RobotState", "SoftLocomotionError"]

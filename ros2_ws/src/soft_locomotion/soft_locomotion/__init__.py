"""A Unitree Go1 that walks on soft ground. Importing this loads neither ROS, torch nor numba."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# Otherwise onnxruntime stores a device id as it loads, and reports to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from soft_locomotion.control.controller import Controller
    from soft_locomotion.errors import SoftLocomotionError
    from soft_locomotion.evaluation.trajectory import Trajectory, simulate
    from soft_locomotion.robot.state import JointCommand, RobotState

__all__ = [
    "Controller",
    "JointCommand",
    "RobotState",
    "SoftLocomotionError",
    "Trajectory",
    "simulate",
]

# Each loads at its first use, so that a program can take charge of Ctrl-C before any slow import.
_MODULES = {
    "Controller": "control.controller",
    "JointCommand": "robot.state",
    "RobotState": "robot.state",
    "SoftLocomotionError": "errors",
    "Trajectory": "evaluation.trajectory",
    "simulate": "evaluation.trajectory",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

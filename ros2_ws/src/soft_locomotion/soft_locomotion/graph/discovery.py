"""How far the nodes can be seen."""

import os
from typing import Literal

Discovery = Literal["localhost", "subnet"]


def discovery_environment(discovery: Discovery) -> dict[str, str]:
    """Return the environment variables that give a ROS process that range."""
    environment = {"ROS_AUTOMATIC_DISCOVERY_RANGE": discovery.upper()}
    # Humble knows only this older variable. Later releases obey it, but warn about it.
    if os.environ.get("ROS_DISTRO") == "humble" or "ROS_LOCALHOST_ONLY" in os.environ:
        environment["ROS_LOCALHOST_ONLY"] = "1" if discovery == "localhost" else "0"
    return environment

"""How far the nodes can be seen."""

import os
from typing import Literal, get_args

from soft_locomotion.errors import SoftLocomotionError

Discovery = Literal["localhost", "subnet"]

# Sourcing ROS sets ROS's own variables to the subnet, so they do not tell what the user wants.
_CHOICE = "SOFT_LOCOMOTION_DISCOVERY"
_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


def discovery_environment(discovery: Discovery) -> dict[str, str]:
    """Return the environment variables that give a ROS process that range."""
    environment = {_CHOICE: discovery, _RANGE: discovery.upper()}
    # Humble knows only this older variable. Later releases obey it, but warn about it.
    if os.environ.get("ROS_DISTRO") == "humble" or "ROS_LOCALHOST_ONLY" in os.environ:
        environment["ROS_LOCALHOST_ONLY"] = "1" if discovery == "localhost" else "0"
    return environment


def limit_discovery() -> None:
    """Keep this process on localhost, unless the subnet was chosen. Call it before ROS starts."""
    chosen = os.environ.get(_CHOICE) or "localhost"
    if chosen not in get_args(Discovery):
        raise SoftLocomotionError(f"{_CHOICE} should be localhost or subnet, not {chosen!r}")
    environment = discovery_environment("subnet" if chosen == "subnet" else "localhost")
    if os.environ.get(_RANGE) == "OFF":  # narrower still, and never ROS's own doing
        del environment[_RANGE]
    os.environ.update(environment)

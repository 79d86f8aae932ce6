"""Where the robot is, and how to reach it."""

import ipaddress
import os
from typing import Annotated, Literal

from pydantic import Field, field_validator

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.settings import Settings

LOOPBACK_ONLY = "SOFT_LOCOMOTION_LOOPBACK_ONLY"
Port = Annotated[int, Field(ge=0, le=65535)]


class Address(Settings):
    """The robot's main board, and our end of the link."""

    robot_ip: str = Field(
        default="192.168.123.10", description="the robot's address; 127.0.0.1 for the virtual Go1"
    )
    robot_port: Annotated[Port, Field(gt=0)] = Field(
        default=8007, description="the robot's UDP port"
    )
    local_port: Port = Field(default=8090, description="our UDP port; 0 for any free one")
    link: Literal["auto", "sdk", "udp"] = Field(
        default="auto", description="sdk (Unitree's library), udp (ours), or auto: sdk if installed"
    )

    @field_validator("robot_ip")
    @classmethod
    def _check_ip(cls, text: str) -> str:
        try:
            return str(ipaddress.IPv4Address(text))
        except ValueError:
            raise ValueError("should be an IPv4 address") from None

    @property
    def is_loopback(self) -> bool:
        """Whether the robot is on this machine, and so a virtual one."""
        return ipaddress.IPv4Address(self.robot_ip).is_loopback

    def check_allowed(self) -> None:
        """Refuse to reach beyond this machine where the environment forbids it, as tests do."""
        if os.environ.get(LOOPBACK_ONLY) and not self.is_loopback:
            raise SoftLocomotionError(
                f"{LOOPBACK_ONLY} is set, so {self.robot_ip} is refused; use 127.0.0.1"
            )

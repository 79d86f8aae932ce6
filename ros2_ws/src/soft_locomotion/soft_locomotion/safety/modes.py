"""Modes, requests, replies and status of the mode machine."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal, Protocol, get_args

import numpy as np

from soft_locomotion.util.arrays import Array

Request = Literal["stand", "walk", "lie_down", "get_up", "identify", "estop", "clear_estop"]
REQUESTS: tuple[Request, ...] = get_args(Request)


class Mode(Enum):
    """What the robot is doing, under the names that the `mode` topic carries."""

    PASSIVE = "passive"
    STANDING_UP = "standing_up"
    STANDING = "standing"
    WALKING = "walking"
    LYING_DOWN = "lying_down"
    GETTING_UP = "getting_up"
    IDENTIFYING = "identifying"
    EMERGENCY_STOP = "emergency_stop"

    @property
    def runs_policy(self) -> bool:
        """Whether the walking policy is in charge. Lying down begins with it stopping."""
        return self in (Mode.STANDING, Mode.WALKING, Mode.LYING_DOWN)

    @property
    def is_limp(self) -> bool:
        """Whether the motors only damp."""
        return self in (Mode.PASSIVE, Mode.EMERGENCY_STOP)


@dataclass(frozen=True)
class Target:
    """The controller's answer to the sample taken at `time`, s."""

    time: float
    position: Array  # (12,) rad
    gets_up: bool = False  # whether it is the get-up policy's

    def __reduce__(self) -> tuple[object, ...]:
        """Plain numbers cross to the driver's process in a fraction of an array's time."""
        return _target_of, (self.time, self.position.tolist(), self.gets_up)


def _target_of(time: float, position: list[float], gets_up: bool) -> Target:
    return Target(time, np.array(position), gets_up)


@dataclass(frozen=True)
class Reply:
    """The answer to an operator's request; a refusal says why."""

    accepted: bool
    message: str


@dataclass(frozen=True)
class Status:
    """The mode, and what is wrong."""

    mode: Mode
    stop_cause: str | None = None  # why it is in an emergency stop
    warning: str | None = None


class Supervisor(Protocol):
    """A mode machine, in this process or in another."""

    def request(self, request: Request, source: str) -> Reply:
        """Carry out what an operator asks for through `source`, such as "the remote"."""

    def offer(self, target: Target) -> None:
        """Take an answer from the controller."""

    def set_fault(self, source: str, cause: str | None) -> None:
        """Forbid all motion for a `cause` that only `source` can see, or allow it again."""

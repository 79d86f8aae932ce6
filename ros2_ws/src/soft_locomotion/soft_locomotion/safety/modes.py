"""The modes, under the names that the `mode` topic carries."""

from enum import Enum


class Mode(Enum):
    """What the robot is doing."""

    PASSIVE = "passive"
    STANDING_UP = "standing_up"
    STANDING = "standing"
    WALKING = "walking"
    LYING_DOWN = "lying_down"
    EMERGENCY_STOP = "emergency_stop"

    @property
    def runs_policy(self) -> bool:
        """Whether the policy's targets may be used. Lying down begins with the policy stopping."""
        return self in (Mode.STANDING, Mode.WALKING, Mode.LYING_DOWN)

    @property
    def is_limp(self) -> bool:
        """Whether the motors only damp."""
        return self in (Mode.PASSIVE, Mode.EMERGENCY_STOP)

"""What a Go1 measures and what it is told."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.arrays import Array
from soft_locomotion.errors import SoftLocomotionError

_WIDTHS = {"quaternion": 4, "angular_velocity": 3, "joint_position": 12, "joint_velocity": 12}


@dataclass(frozen=True, init=False, eq=False)
class RobotState:
    """One sample of the sensors. With a leading axis on every array, it holds several robots.

    Attributes:
        time: s, on any clock that does not run backwards.
        quaternion: (4,) w, x, y, z; turns the trunk's frame into the world's.
        angular_velocity: (3,) rad/s in the trunk's frame.
        joint_position: (12,) rad; legs FR, FL, RR, RL by hip, thigh, calf.
        joint_velocity: (12,) rad/s.
    """

    time: float
    quaternion: Array
    angular_velocity: Array
    joint_position: Array
    joint_velocity: Array

    def __init__(
        self,
        time: float,
        quaternion: ArrayLike,
        angular_velocity: ArrayLike,
        joint_position: ArrayLike,
        joint_velocity: ArrayLike,
    ) -> None:
        object.__setattr__(self, "time", float(time))
        robots = np.shape(quaternion)[:-1]
        given = (quaternion, angular_velocity, joint_position, joint_velocity)
        for (name, width), values in zip(_WIDTHS.items(), given, strict=True):
            array = np.asarray(values)
            if array.shape != (*robots, width) or array.dtype.kind not in "fiu":
                raise SoftLocomotionError(
                    f"{name} should be numbers of shape {(*robots, width)}, "
                    f"not {array.dtype} of shape {array.shape}"
                )
            object.__setattr__(self, name, array)

    def defect(self) -> str | None:
        """Return why this sample cannot be a measurement, or None if it can."""
        arrays = [getattr(self, name) for name in _WIDTHS]
        if not (math.isfinite(self.time) and np.isfinite(np.concatenate(arrays, axis=-1)).all()):
            names = ("time", *_WIDTHS)
            return (
                f"{next(n for n in names if not np.isfinite(getattr(self, n)).all())} is not finite"
            )
        if (np.abs(np.square(self.quaternion).sum(axis=-1) - 1.0) > 0.1).any():
            return "quaternion is not of unit length"
        return None

    def as_batch(self) -> "RobotState":
        """Return this sample with exactly one leading axis."""
        arrays = (getattr(self, name).reshape(-1, width) for name, width in _WIDTHS.items())
        return RobotState(self.time, *arrays)

    def of_robot(self, index: int) -> "RobotState":
        """Return one robot's sample out of several."""
        return RobotState(self.time, *(getattr(self, name)[index] for name in _WIDTHS))


@dataclass(frozen=True, eq=False)
class JointCommand:
    """Motor set points: torque = kp (position - measured position) - kd (measured velocity).

    Attributes:
        position: (12,) rad, or (robots, 12).
        kp: N m/rad, of the same shape.
        kd: N m s/rad, of the same shape.
    """

    position: Array
    kp: Array
    kd: Array

"""What the robot measures, and the commands that it is given."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.util.arrays import Array, Numeric

_WIDTHS = {"quaternion": 4, "angular_velocity": 3, "joint_position": 12, "joint_velocity": 12}
_NORM_TOLERANCE = 0.1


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
        fields = vars(self)
        fields["time"] = float(time)
        given = [*map(np.asarray, (quaternion, angular_velocity, joint_position, joint_velocity))]
        robots = given[0].shape[:-1]
        for (name, width), array in zip(_WIDTHS.items(), given, strict=True):
            if array.shape != (*robots, width) or array.dtype.kind not in "fiu":
                raise SoftLocomotionError(
                    f"{name} should be numbers of shape {(*robots, width)}, "
                    f"not {array.dtype} of shape {array.shape}"
                )
            fields[name] = array

    def defect(self) -> str | None:
        """Return why this sample cannot be a measurement, or None if it can."""
        if self.quaternion.ndim == 1:
            # For one robot at 500 Hz, plain floats answer several times sooner than NumPy does.
            quaternion, *vectors = [getattr(self, name).tolist() for name in _WIDTHS]
            norm, total = math.hypot(*quaternion), sum(map(sum, vectors), self.time)
            if abs(norm * norm - 1.0) <= _NORM_TOLERANCE and math.isfinite(total):
                return None
        for name in ("time", *_WIDTHS):
            if not np.isfinite(getattr(self, name)).all():
                return f"{name} is not finite"
        if (np.abs(np.square(self.quaternion).sum(axis=-1) - 1.0) > _NORM_TOLERANCE).any():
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

    def torque(self, angle: Numeric, speed: Numeric) -> Numeric:
        """Return the torque, N m, that this asks of joints at `angle`, rad, and `speed`, rad/s."""
        return self.kp * (self.position - angle) - self.kd * speed

"""Hip and knee angles over a cycle, and the named gaits that give them.

Angles are the Go1's. A hip is at zero with the leg straight down, and positive with it swung back.
A knee is at zero when straight, and negative when bent with its point backward.
"""

from dataclasses import dataclass

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.robot.kinematics import two_link_angles
from soft_locomotion.studies.gait_lab.config import Stride
from soft_locomotion.util.arrays import Array

JOINTS = ("hip", "knee")
_SAMPLES = 1000


@dataclass(frozen=True)
class Gait:
    """A cycle that repeats, linear between its samples."""

    name: str  # what messages and reports call it
    period: float  # s
    phases: Array  # (4, k) shares of the cycle at which each leg is sampled
    angles: Array  # (4, 2, k) rad of each leg's hip and knee

    def at(self, time: Array) -> Array:
        """Return (len(time), 4, 2) rad."""
        legs = [
            [np.interp(time / self.period, phases, joint, period=1.0) for joint in joints]
            for phases, joints in zip(self.phases, self.angles, strict=True)
        ]
        return np.moveaxis(np.array(legs), -1, 0)

    def ramped_in(self, time: Array) -> Array:
        """Return `at`, but start from the mean pose and reach the full motion after one cycle."""
        mean = self.at(np.arange(_SAMPLES) * (self.period / _SAMPLES)).mean(axis=0)
        growth = np.sin(0.5 * np.pi * np.minimum(time / self.period, 1.0)) ** 2
        angles: Array = mean + growth[:, None, None] * (self.at(time) - mean)
        return angles

    def check_range(self, lowest: Array, highest: Array) -> None:
        """Refuse angles beyond those (2,) rad of the hip and the knee."""
        for joint, name in enumerate(JOINTS):
            low, high = np.degrees([lowest[joint], highest[joint]])
            angles = np.degrees(self.angles[:, joint])
            outside = angles[(angles < low - 1e-6) | (angles > high + 1e-6)]
            if outside.size:
                raise SoftLocomotionError(
                    f"{self.name}: a {name} angle of {outside[0]:.4g} deg is outside this robot's "
                    f"{low:.0f} to {high:.0f}; hips count backward from straight down, and a bent "
                    "knee is negative"
                )


def named_gait(name: str, stride: Stride, height: float, lengths: tuple[float, float]) -> Gait:
    """Return the gait whose feet go straight back on the ground, and forward in an arch.

    The hips are `height` above the feet, and a leg's two links have those `lengths`; all m.
    """
    phase = np.arange(_SAMPLES) / _SAMPLES
    swing = np.maximum(phase - stride.duty, 0.0) / (1.0 - stride.duty)
    # The swing adds to a steady backward travel, so a foot lands at the ground's speed.
    returned = swing * swing * (3.0 - 2.0 * swing)
    ahead = height * stride.stroke * (0.5 + (returned - phase) / stride.duty)
    below = height * (1.0 - stride.lift * np.sin(np.pi * swing) ** 2)

    upper, lower = lengths
    reach = np.hypot(ahead, below)
    if reach.max() > upper + lower or reach.min() < abs(upper - lower):
        raise SoftLocomotionError(
            f"{name}: the feet would be {reach.min():.3f} to {reach.max():.3f} m from the hips, "
            f"but the legs reach {abs(upper - lower):g} to {upper + lower:g} m; change "
            "stance_height, stroke or lift"
        )
    angles = np.array(two_link_angles(ahead, below, upper, lower))
    return in_pattern(name, stride.period, phase, angles, stride)


def in_pattern(name: str, period: float, phase: Array, angles: Array, pattern: Stride) -> Gait:
    """Return the gait in which every leg follows (2, k) `angles`, each at its own offset."""
    phases = phase + np.array(pattern.offsets)[:, None]
    return Gait(name, period, phases, np.array([angles] * len(LEG_NAMES)))

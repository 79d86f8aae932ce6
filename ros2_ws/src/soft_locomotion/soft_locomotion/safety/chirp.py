"""The motion of `identify`, for a robot that hangs in the air, as a function of time.

Two sweeps go from slow and wide to fast and narrow. While they are slow, gravity on the links shows
a motor's strength, and each turn shows friction and backlash. While they are fast, they show
armature and delay. Their gains differ, which tells the motors' own damping from kd. A third motion,
with other gains again, is for testing a fit that has not seen it.

Left and right mirror each other, and front and rear swing against each other, so that the trunk
stays still. The legs are spread so that each keeps to its own corner of the robot.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from soft_locomotion.robot.state import JointCommand
from soft_locomotion.util.arrays import Array

# (12,) rad: the pose in which each part begins and ends, and how far the targets go from it.
CENTRE = np.array([-0.33, 0.12, -1.5, 0.33, 0.12, -1.5, -0.33, 1.15, -1.5, 0.33, 1.15, -1.5])
AMPLITUDE = np.tile([0.3, 0.45, 0.5], 4)

_SIGNS = np.array([-1, 1, 1, 1, 1, 1, -1, -1, -1, 1, -1, -1])
_FADE = 1.0  # s at each end of a part
# For hip, thigh and calf. At one frequency, a fit could not tell their effects apart.
_FREQUENCY_SHARES = (0.71, 0.84, 1.0)
_CORNERS = (0.9, 0.7, 1.1)  # Hz, from which a sweep narrows so that its speed stays the same
_TONES = ((0.31, 0.55), (0.83, 0.2), (2.1, 0.07), (4.7, 0.025))  # Hz, and share of the amplitude


@dataclass(frozen=True)
class Part:
    """One motion at one pair of gains."""

    seconds: float
    kp: float  # N m/rad
    kd: float  # N m s/rad; a multiple of 1/16, as the Go1's packets carry it
    wave: Callable[[float, int], float]  # -1 to 1, from the s into it and a leg's joint, 0 to 2


def _sweep(seconds: float, kp: float, kd: float, lowest: float, highest: float) -> Part:
    """The frequency, Hz, takes the same time for each octave."""
    growth = math.log(highest / lowest) / seconds

    def wave(time: float, joint: int) -> float:
        first, risen = lowest * _FREQUENCY_SHARES[joint], math.exp(growth * time)
        phase = math.tau * first * (risen - 1.0) / growth
        return math.sin(phase) / math.hypot(1.0, first * risen / _CORNERS[joint])

    return Part(seconds, kp, kd, wave)


def _tones(time: float, joint: int) -> float:
    turns = math.tau * time * _FREQUENCY_SHARES[joint - 1]
    return sum(share * math.sin(frequency * turns + joint) for frequency, share in _TONES)


PARTS = (
    _sweep(22.0, 20.0, 0.5, 0.15, 10.0),
    _sweep(16.0, 35.0, 1.0, 0.25, 12.0),
    Part(10.0, 28.0, 0.75, _tones),
)
SECONDS = sum(part.seconds for part in PARTS)
HELD_OUT_SECONDS = PARTS[-1].seconds  # at the end
WAY_IN_SECONDS = 4.0  # from the start of the mode to the time zero of `chirp`


def chirp(time: float) -> JointCommand:
    """Return the command at `time`, s. Before zero and after `SECONDS` it holds `CENTRE`."""
    for part in PARTS:
        if time < part.seconds or part is PARTS[-1]:
            break
        time -= part.seconds
    time = min(max(time, 0.0), part.seconds)
    fade = math.sin(0.5 * math.pi * min(time, part.seconds - time, _FADE) / _FADE) ** 2
    waves: Array = np.array([fade * part.wave(time, joint) for joint in range(3)] * 4)
    position = CENTRE + _SIGNS * AMPLITUDE * waves
    return JointCommand(position, np.full(12, part.kp), np.full(12, part.kd))

"""The values that are fitted, as one vector, and what is believed of them before any data."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from soft_locomotion.robot.description import JOINT_NAMES, Part, Robot
from soft_locomotion.robot.files import MAX_PAYLOAD
from soft_locomotion.robot_fit.replay import Candidate
from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.util.arrays import Array

PAYLOAD_SIZE = (0.2, 0.12, 0.08)  # m; no recording tells it
_PAYLOAD_CENTRE = (0.0, 0.0, 0.1)  # m, on the back
_USUAL_DELAY = 0.01  # s
_GOOD_FIT = (0.001, 0.002)  # rad, hanging and walking
_ALIKE = 0.25  # of `Family.own`, by which most members differ


@dataclass(frozen=True)
class Family:
    """Values of one kind. The prior's standard deviations are `shared` by all, and each's `own`."""

    unit: str
    shared: float
    own: float
    lowest: float
    highest: float
    # Standard deviations for what the model lacks, which no amount of data averages out: with a
    # hanging robot among the recordings, and without. They come from robots hidden in MuJoCo.
    floors: tuple[float, float]


PER_JOINT = {
    "strength": Family("", 0.1, 0.12, 0.05, 1.5, (0.012, 0.03)),
    "friction": Family("N m", 0.3, 0.15, 0.0, 5.0, (0.008, 0.03)),
    "friction_per_torque": Family("", 0.15, 0.05, 0.0, 0.6, (0.01, 0.015)),
    "damping": Family("N m s/rad", 0.04, 0.02, 0.0, 1.0, (0.003, 0.016)),
    "armature": Family("kg m2", 0.003, 0.0015, 0.0005, 0.1, (0.00025, 0.0007)),
    "backlash": Family("rad", 0.01, 0.005, 0.0, 0.1, (0.0007, 0.002)),
    "encoder_offset": Family("rad", 0.0, 0.025, -0.2, 0.2, (0.009, 0.009)),
}
ALL_JOINTS = {
    "torque_lag": Family("s", 0.003, 0.0, 0.0, 0.03, (0.0002, 0.0005)),
    "speed_filter": Family("s", 0.004, 0.0, 0.0, 0.03, (0.0004, 0.0005)),
}
FAMILIES = {
    **PER_JOINT,
    **ALL_JOINTS,
    "delay": Family("s", 0.02, 0.002, 0.0, MAX_DELAY, (0.0003, 0.0006)),
    "payload": Family("kg", 5.0, 0.0, -2.0, MAX_PAYLOAD, (0.12, 0.25)),
    "payload_centre": Family("m", 0.0, 0.08, -0.3, 0.3, (0.006, 0.012)),
    "imu_lag": Family("s", 0.003, 0.0, -0.01, 0.015, (0.0, 0.0)),
    "imu_place": Family("m", 0.0, 0.04, -0.15, 0.15, (0.0, 0.0)),
}
OF_THE_RECORDING = ("delay", "imu_lag", "imu_place")  # no fault of the simulated robot's


class Unknowns:
    """Lays the `FAMILIES` out in a vector.

    Attributes:
        rows: each family's part of the vector.
        names: for each row, its family and member, such as ("strength", "FR_calf").
        default: the values of `robot`.
    """

    def __init__(self, robot: Robot, recordings: Sequence[str]) -> None:
        self._motors, joints = robot.motors, [name.removesuffix("_joint") for name in JOINT_NAMES]
        self._trunk_centre = robot.trunk_parts[0].centre
        members: dict[str, tuple[Sequence[str], ArrayLike]] = {
            **{name: (joints, getattr(robot.motors, name)) for name in PER_JOINT},
            **{name: ([""], np.mean(getattr(robot.motors, name))) for name in ALL_JOINTS},
            "delay": (recordings, _USUAL_DELAY if robot.delay is None else robot.delay),
            "payload": ([""], 0.0),
            "payload_centre": ("xyz", _PAYLOAD_CENTRE),
            "imu_lag": ([""], 0.0),
            "imu_place": ("xyz", 0.0),
        }
        self.names = [(name, member) for name in FAMILIES for member in members[name][0]]
        kinds = np.array([name for name, _ in self.names])
        self.rows = {name: np.flatnonzero(kinds == name) for name in FAMILIES}
        self.default = np.zeros(len(kinds))
        for name, rows in self.rows.items():
            self.default[rows] = members[name][1]
        numbers = np.array([dataclasses.astuple(FAMILIES[name])[1:-1] for name in kinds])
        self._shared, self._own, lowest, highest = numbers.T
        self.bounds = np.minimum(lowest, self.default), np.maximum(highest, self.default)
        self.spread = np.hypot(self._shared, self._own)

    def candidate(self, values: Array) -> Candidate:
        """Return the robot that a vector stands for."""
        motors = {name: values[self.rows[name]] * np.ones(12) for name in PER_JOINT | ALL_JOINTS}
        mass, squares = values[self.rows["payload"]].item(), np.square(PAYLOAD_SIZE)
        inertia = mass / 12 * np.diag(squares.sum() - squares)
        payload = Part(mass, values[self.rows["payload_centre"]], inertia)
        if mass < 0.0:  # the trunk itself is lighter
            payload = Part(mass, self._trunk_centre, 0.0 * inertia)
        delays, imu = (
            values[self.rows["delay"]],
            values[np.r_[self.rows["imu_lag"], self.rows["imu_place"]]],
        )
        return Candidate(dataclasses.replace(self._motors, **motors), payload, delays, imu)

    def floor(self, hangs: bool, misfit: float) -> Array:
        """Return the `Family.floors`. They grow if the replay still misses by `misfit`, rad."""
        floors: Array = np.array([FAMILIES[name].floors[not hangs] for name, _ in self.names])
        return floors * math.sqrt(max(misfit / _GOOD_FIT[not hangs], 1.0))

    def prior(self, values: Array, expect_alike: bool = False) -> Array:
        """Return the covariance about the `default`, in units of `spread`.

        Its tails are heavy: a member that `values` show to differ from its peers is free to.
        With `expect_alike` the others are drawn together. So when the data leaves their common
        value open, one tired knee does not make the other three strong.
        """
        covariance, change = np.zeros((len(values), len(values))), values - self.default
        for name, rows in self.rows.items():
            segments = np.arange(len(rows)) % (3 if name in PER_JOINT else 1)
            peers = segments[:, None] == segments
            usual = np.array([np.median(change[rows][row]) for row in peers])
            own = self._own[rows] * (_ALIKE if expect_alike and name in PER_JOINT else 1.0)
            shared = self._shared[rows] ** 2 * 0.5 * (1.0 + peers)
            covariance[rows[:, None], rows] = shared + np.diag(own**2 + (change[rows] - usual) ** 2)
        scaled: Array = covariance / np.outer(self.spread, self.spread)
        return scaled

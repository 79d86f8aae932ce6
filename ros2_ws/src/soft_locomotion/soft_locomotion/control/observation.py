"""The one observation builder, for training, simulation and the robot."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from soft_locomotion.control.history import History
from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.files.settings import Fraction, NonNegative, Positive, Settings
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.robot.state import RobotState
from soft_locomotion.util.arrays import Array

# All that a policy may ask for. Each comes from the IMU, the encoders, the clock or the command.
SIGNAL_WIDTHS = {
    "up": 3,  # the world's z axis in the trunk's frame
    "angular_velocity": 3,  # rad/s, trunk frame
    "joint_position": 12,  # rad
    "joint_velocity": 12,  # rad/s
    "joint_target": 12,  # rad, the last one sent before the sample
    "joint_error": 12,  # rad, that target minus the position
    "foot_position": 12,  # m, trunk frame, from the joint positions
    "command": 3,  # vx, vy in m/s and wz in rad/s; zero in stand mode
    "clock": 2,  # sine and cosine of the gait's phase; zero in stand mode
    "cycle": 2,  # the same, but also in stand mode
    "standing": 1,  # one in stand mode
    "elapsed": 1,  # s since the episode's first sample, up to `_LONGEST_ELAPSED`
    # The builder's owner supplies these two.
    "last_action": 12,  # as the network gave it, before its target was held to the joint range
    "trunk_velocity": 3,  # m/s, trunk frame, by leg odometry
}
_LONGEST_ELAPSED = 2.0  # s; a policy may run for longer than any episode of its training


class Term(Settings):
    """A signal at each of some lags, s. An observation is its terms in order, lag by lag."""

    signal: str
    lags: Annotated[tuple[Fraction, ...], Field(min_length=1)] = (0.0,)

    @model_validator(mode="after")
    def _check_signal(self) -> "Term":
        if self.signal not in SIGNAL_WIDTHS:
            hint = suggest(self.signal, SIGNAL_WIDTHS)
            raise ValueError(f"a Go1 cannot supply the signal '{self.signal}'; {hint}")
        return self


Terms = Annotated[tuple[Term, ...], Field(min_length=1)]


class Gait(Settings):
    """The gait clock."""

    period: Positive  # s
    stand_below: NonNegative  # a command of smaller norm means stand mode


def observation_size(terms: tuple[Term, ...]) -> int:
    """Return how many values an observation with these terms has."""
    return sum(SIGNAL_WIDTHS[term.signal] * len(term.lags) for term in terms)


class ObservationBuilder:
    """Turns each sample of `count` robots into their observations.

    Attributes:
        phase: (count,) rad, the gait clock at the last sample.
        standing: (count,) whether each robot was in stand mode then.
    """

    def __init__(
        self, terms: tuple[Term, ...], gait: Gait, period: float, count: int, robot: Robot
    ) -> None:
        self._gait, self._robot = gait, robot
        widths = {term.signal: SIGNAL_WIDTHS[term.signal] for term in terms}
        self._signals = list(widths)
        first_channel = dict(zip(widths, np.cumsum([0, *widths.values()]), strict=False))
        rows = [
            (first_channel[term.signal] + component, lag)
            for term in terms
            for lag in term.lags
            for component in range(SIGNAL_WIDTHS[term.signal])
        ]
        self._channels = np.array([channel for channel, _ in rows])
        lags, self._lag_of_row = np.unique([lag for _, lag in rows], return_inverse=True)
        self._lags: list[float] = lags.tolist()
        self._history = History(sum(widths.values()), count, self._lags[-1], period)
        self._restarted = [np.arange(count)]
        self._first_phase = np.zeros(count)
        self._first_time = np.zeros(count)
        self.phase = np.zeros(count)
        self.standing = np.ones(count, bool)

    def restart(self, robots: Array, phase: Array) -> None:
        """Have these robots' next sample begin an episode, with the clock at `phase`, rad."""
        self._restarted.append(robots)
        self._first_phase[robots] = phase

    def observe(
        self,
        state: RobotState,
        target: Array,
        command: Array,
        supplied: Mapping[str, Array] | None = None,
    ) -> Array:
        """Record a sample and return the (count, size) float32 observations.

        Args:
            state: the sensors, with a leading axis of `count`.
            target: (count, 12) rad, the joint targets last sent.
            command: (count, 3) vx, vy, wz.
            supplied: (count, width) for each signal that does not follow from those.
        """
        for robots in self._restarted:
            self._first_time[robots] = state.time
        cycles = (state.time - self._first_time) / self._gait.period
        self.phase = self._first_phase + math.tau * cycles
        self.standing = np.square(command).sum(axis=1) <= self._gait.stand_below**2
        walking = ~self.standing
        position = state.joint_position.astype(np.float32)
        signals: dict[str, Callable[[], Array]] = {
            "up": lambda: rotations.up_in_body(state.quaternion).T,
            "angular_velocity": lambda: state.angular_velocity.T,
            "joint_position": lambda: position.T,
            "joint_velocity": lambda: state.joint_velocity.T,
            "joint_target": lambda: target.T,
            "joint_error": lambda: (target - position).T,
            "foot_position": lambda: foot_positions(position, self._robot).T,
            "command": lambda: command.T * walking,
            "clock": lambda: signals["cycle"]() * walking,
            "cycle": lambda: np.array([np.sin(self.phase), np.cos(self.phase)]),
            "standing": lambda: self.standing[None],
            "elapsed": lambda: np.minimum(state.time - self._first_time, _LONGEST_ELAPSED)[None],
            **{name: values.transpose for name, values in (supplied or {}).items()},
        }
        if missing := [name for name in self._signals if name not in signals]:
            raise SoftLocomotionError(f"only an imported policy can observe '{missing[0]}'")
        sample = np.concatenate([signals[name]() for name in self._signals], dtype=np.float32)
        self._history.append(state.time, sample)
        while self._restarted:
            self._history.forget(self._restarted.pop())
        return self._history.look_back(self._channels, self._lags, self._lag_of_row).T

"""The commands that are on their way to the motors."""

import math

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.util.arrays import Array, Numeric


class DelayLine:
    """Takes one command a period, and delays it by a time of each robot's own.

    Attributes:
        sent: (slots, 3, count, 12) position, kp and kd of the latest commands.
        per_robot: (slots, 3): 1 where each robot has its own values, 0 where the first's serve all.
        due: (2, count), the slots that act on each robot before and after its `switch_time`.
        switch_time: (count,) s into a period at which the later command takes over.
        periods: how many commands have been sent.
    """

    def __init__(self, robot: Robot, count: int, period: float) -> None:
        self._period = period
        # With a copy for each robot, NumPy clamps several times as fast.
        ends = np.array([[robot.lowest_target], [robot.highest_target]], np.float32)
        self._target_range = ends.repeat(count, axis=1)
        self._gains: bytes | None = None  # the latest, if they served all robots
        self._same_gains = 0  # how often in a row they have been sent again
        self.sent = np.zeros((math.ceil(MAX_DELAY / period) + 2, 3, count, 12), np.float32)
        self.per_robot = np.zeros(self.sent.shape[:2], np.uintp)
        self.due: Array = np.zeros((2, count), np.intp)
        self.switch_time, self.periods = np.zeros(count), 0
        self._whole_periods = np.zeros((2, count), np.intp)  # by which `due` are late
        self._first_period = np.zeros(count, np.intp)

    @property
    def gains_are_steady(self) -> bool:
        """Whether all robots have the same gains throughout this period and the last."""
        return self._same_gains > len(self.sent)

    def restart(self, robots: Array, delay: Numeric) -> None:
        """Give these robots a new delay, s. Their next command also stands for all earlier ones."""
        whole, self.switch_time[robots] = np.divmod(delay, self._period)
        self._whole_periods[:, robots] = whole + np.array([[1], [0]])
        self._first_period[robots] = self.periods

    def send(self, command: JointCommand) -> None:
        """Queue one period's command. One that is refused changes nothing that is still needed."""
        slot = self.periods % len(self.sent)
        per_robot = [np.ndim(values) > 1 for values in (command.position, command.kp, command.kd)]
        position, kp, kd = (
            rows if own else rows[0] for rows, own in zip(self.sent[slot], per_robot, strict=True)
        )
        position[:], kp[:], kd[:] = command.position, command.kp, command.kd
        lowest, highest = self._target_range if per_robot[0] else self._target_range[:, 0]
        np.minimum(np.maximum(position, lowest, out=position), highest, out=position)
        if not all(np.isfinite(values).all() for values in (position, kp, kd)):
            raise SoftLocomotionError("the joint command is not finite")
        self.per_robot[slot] = per_robot
        gains = None if any(per_robot[1:]) else kp.tobytes() + kd.tobytes()
        self._same_gains = self._same_gains + 1 if gains and gains == self._gains else 0
        self._gains = gains
        ages = np.minimum(self._whole_periods, self.periods - self._first_period)
        self.due = ((slot - np.arange(len(self.sent))) % len(self.sent)).take(ages)
        self.periods += 1

    def acting(self) -> Array:
        """Return (2, 3, count, 12), the commands in the slots that are `due`."""
        slots, fields = self.due[:, None], np.arange(3)[:, None]
        owners = np.where(self.per_robot[slots, fields], np.arange(self.due.shape[1]), 0)
        commands: Array = self.sent[slots, fields, owners]
        return commands

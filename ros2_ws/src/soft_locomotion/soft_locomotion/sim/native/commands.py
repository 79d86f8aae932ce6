"""Getting each robot's delayed command into the table.

Only the number of a command goes through the delay line. The commands stay where they were put,
and the kernel fetches a block's as it comes to that block. NumPy would gather and transpose whole
batches, on one thread, and at a cost for each robot that rises once they outgrow the cache.
"""

import math

import numpy as np
from numba.extending import register_jitable

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot.description import Robot
from soft_locomotion.robot.limits import clamp_targets
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.delay import DelayLine
from soft_locomotion.sim.interface import MAX_DELAY
from soft_locomotion.sim.native.block import ROWS
from soft_locomotion.sim.native.prefetch import prefetch
from soft_locomotion.util.arrays import Array

_FIRST_ROWS = (ROWS["earlier_command"].start, ROWS["later_command"].start)


class CommandFeed:
    """The commands of the last periods, and which of them act now.

    Attributes:
        delay: carries the slots' numbers.
        sent: (slots, 3, count, 12): position, kp and kd.
        each_own: (slots, 3): 1 where each robot has its own values, 0 where the first's serve all.
        due: (count, 2), each robot's slot before and after its switch time.
    """

    def __init__(self, robot: Robot, count: int, period: float) -> None:
        self._robot = robot
        self.delay = DelayLine(count, 1, period)
        self.sent = np.zeros((math.ceil(MAX_DELAY / period) + 2, 3, count, 12), np.float32)
        self.each_own = np.zeros(self.sent.shape[:2], np.uintp)
        self.due = np.zeros((count, 2), np.float32)
        self._newest = 0

    def send(self, command: JointCommand) -> None:
        """Queue one period's command. One that is refused changes nothing that is still needed."""
        slot = (self._newest + 1) % len(self.sent)
        fields = self.sent[slot]
        each_own = [np.ndim(values) > 1 for values in (command.position, command.kp, command.kd)]
        position, kp, kd = (
            rows if own else rows[0] for rows, own in zip(fields, each_own, strict=True)
        )
        position[:], kp[:], kd[:] = command.position, command.kp, command.kd
        # This is several times faster than clamping a strided original.
        position[:] = clamp_targets(position, self._robot)
        if not all(np.isfinite(values).all() for values in (position, kp, kd)):
            raise SoftLocomotionError("the joint command is not finite")
        self.each_own[slot] = each_own
        self._newest = slot
        self.due[:, :1], self.due[:, 1:] = self.delay.advance(np.full((len(self.due), 1), slot))


@register_jitable  # type: ignore[untyped-decorator]
def deliver(table: Array, sent: Array, each_own: Array, due: Array, first: int, width: int) -> None:
    """Copy the commands that are due into a block's columns."""
    for robot in range(np.uintp(first), np.uintp(min(first + width, len(due)))):
        for side in range(2):
            slot = np.uintp(due[robot, side])
            for field in range(3):
                owner = robot * each_own[slot, field]
                for joint in range(12):
                    row = np.uintp(_FIRST_ROWS[side] + 12 * field + joint)
                    table[row, robot] = sent[slot, field, owner, joint]


@register_jitable  # type: ignore[untyped-decorator]
def prefetch_commands(sent: Array, each_own: Array, due: Array, first: int, width: int) -> None:
    """Ask for what `deliver` will read for a block."""
    count = len(due)
    for robot in range(first, min(first + width, count)):
        for side in range(2):
            slot = int(due[robot, side])
            for field in range(3):
                if each_own[slot, field]:
                    start = 12 * ((3 * slot + field) * count + robot)
                    prefetch(sent, start)
                    prefetch(sent, start + 11)

"""The inputs of one controller step, as the numbers on the topic `controller/step`."""

import array

import numpy as np

from soft_locomotion.robot.state import RobotState
from soft_locomotion.util.arrays import Array

FORMAT_VERSION = 1
_WIDTHS = {
    "format_version": 1,
    "time": 1,  # s, the sample's stamp
    "began": 1,  # s, the stamp of the first step since a reset, where the gait clock is zero
    "number": 1,  # of steps since then
    "in_charge": 1,  # one for `Controller.step`, zero for `Controller.follow`
    "command": 3,  # vx, vy, wz; zero for `follow`
    "quaternion": 4,
    "angular_velocity": 3,
    "joint_position": 12,
    "joint_velocity": 12,
    "joint_torque": 12,  # zero for `step`, which does not read it
    "last_target": 12,
}
WIDTH = sum(_WIDTHS.values())
HEAD_WIDTH = 4  # up to `number`: enough to count the steps


def pack(
    state: RobotState,
    began: float,
    number: int,
    command: Array | None,
    joint_torque: Array,
    last_target: Array,
) -> "array.array[float]":
    """Return the record of a `step` with that command, or of a `follow` if there is none."""
    values = np.concatenate(
        [
            (FORMAT_VERSION, state.time, began, number, command is not None),
            (0.0, 0.0, 0.0) if command is None else command,
            state.quaternion,
            state.angular_velocity,
            state.joint_position,
            state.joint_velocity,
            joint_torque,
            last_target,
        ],
        dtype=float,
    )
    return array.array("d", values.tobytes())


def unpack(records: Array) -> dict[str, Array]:
    """Return the columns of (n, WIDTH) records by name; those of width one as (n,)."""
    parts = np.split(records, np.cumsum(list(_WIDTHS.values()))[:-1], axis=1)
    return {
        name: part[:, 0] if part.shape[1] == 1 else part
        for name, part in zip(_WIDTHS, parts, strict=True)
    }

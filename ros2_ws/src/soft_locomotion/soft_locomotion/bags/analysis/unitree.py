"""Unitree's own `LowState` and `HighState`, as the standard topics that they stand for."""

import contextlib
import functools
import re
from collections.abc import Iterator

import numpy as np
from rosbags.typesys import TypesysError, get_types_from_msg

from soft_locomotion.bags.storage import cdr, messages
from soft_locomotion.util.arrays import Array

# The ROS 2 bridge's package, or the ROS 1 bridge's in a converted bag. A Go2's is another.
_STATE = re.compile(r"(ros2_)?unitree_legged_msgs/msg/(Low|High)State")
# The layouts in unitreerobotics/unitree_ros2_to_real, for Humble's bags, which hold none.
_SHARED = (
    "uint8[4] head,uint32[4] identity,uint16 bandwidth,IMU imu,MotorState[20] motor_state,"
    "BmsState bms,int16[8] foot_forces"
)
_END = "uint8[40] remote,uint32[2] end"
_LAYOUTS = {
    "LowState": f"{_SHARED},uint32 tick,{_END}",
    "HighState": f"{_SHARED},uint8 mode,float32 progress,uint8 gait,float32 step_height,"
    "float32[3] position,float32 height,float32[3] velocity,float32 yaw_speed,"
    f"float32[28] ranges_and_feet,{_END}",
    "IMU": "float32[4] quaternion,float32[3] gyroscope,float32[3] accelerometer,float32[3] rpy,"
    "int8 temperature",
    "MotorState": "uint8 mode,float32 q,float32 dq,float32 ddq,float32 tau_est,float32[3] raw,"
    "int8 temperature,uint32[2] reserve",
    "BmsState": "uint8[3] status,uint8 soc,int32 current,uint16 cycle,int8[4] temperatures,"
    "uint16[10] cell_vol",
}
_TICK, _JOINTS, _IMU, _BATTERY, _ODOMETRY = 0, slice(1, 37), slice(37, 47), slice(47, 50), 50
_LATE = 0.25  # s; a tick that is further from the arrivals is no clock


def is_state(kind: str) -> bool:
    """Return whether a type's name is that of a Go1's state."""
    return bool(_STATE.fullmatch(kind))


def definitions(topic: messages.Topic) -> cdr.Definitions:
    """Return the bag's definitions, or else the vendor's; `tau_est` and `tauEst` are `tauest`."""
    types = None
    if topic.definition and topic.definition_encoding != "ros2idl":
        with contextlib.suppress(TypesysError):
            types = get_types_from_msg(topic.definition.decode(errors="replace"), topic.type)
    return {
        kind: (constants, [(name.lower().replace("_", ""), inner) for name, inner in fields])
        for kind, (constants, fields) in (types or _known(topic.type.rpartition("/")[0])).items()
    }


@functools.cache
def _known(package: str) -> cdr.Definitions:
    return {
        kind: fields
        for name, layout in _LAYOUTS.items()
        for kind, fields in get_types_from_msg(
            layout.replace(",", "\n"), f"{package}/{name}"
        ).items()
    }


def extract(block: cdr.Block) -> Array | None:
    """Return the columns that `split` takes, or None if the fields are not Unitree's."""
    motors = [block.numbers(f"motorstate.{name}")[:, :12] for name in ("q", "dq", "tauest")]
    imu = block.numbers("imu.quaternion", "imu.gyroscope", "imu.accelerometer")
    if not block.is_exact or [part.shape[1] for part in (*motors, imu)] != [12, 12, 12, 10]:
        return None

    def total(name: str) -> Array:
        sums: Array = block.numbers(name).sum(axis=1, keepdims=True)
        return sums

    battery = [total("bms.cellvol") / 1000, total("bms.current") / 1000, total("bms.soc") / 100]
    columns = [total("tick"), *motors, imu, *battery]
    if (motion := block.numbers("position", "velocity", "yawspeed")).shape[1] == 7:
        columns += [motion[:, :3], imu[:, :4], motion[:, 3:6], imu[:, 4:6], motion[:, 6:]]
    return np.hstack(columns)


def split(received: Array, values: Array) -> Iterator[tuple[str, Array, Array, Array]]:
    """Yield a standard type, and its rows, stamps and values, for each that the states fill.

    The bridge answers every command with the last state that it has: zeros before the first.
    """
    rows = np.flatnonzero(values[:, _JOINTS].any(axis=1))
    if np.count_nonzero(fresh := np.diff(values[rows, _TICK], prepend=-1.0)) > 2:
        rows = rows[fresh != 0]
    stamps = _stamps(received[rows] / 1e9, values[rows, _TICK])
    parts = {
        messages.JOINT_STATE: _JOINTS,
        messages.IMU: _IMU,
        messages.BATTERY: _BATTERY,
        messages.ODOMETRY: slice(_ODOMETRY, None),
    }
    for kind, columns in parts.items():
        if (part := values[rows, columns]).any():
            yield kind, rows, stamps, part


def _stamps(arrival: Array, tick: Array) -> Array:
    """A state has no header. The robot's tick spaces them, and the promptest ones place them."""
    if len(tick) > 2 and (np.diff(tick) > 0).all():
        since, tick = arrival - arrival[0], tick - tick[0]
        late = since - np.polyfit(tick, since, 1)[0] * tick
        if np.ptp(np.percentile(late, [1, 99])) < _LATE:
            stamps: Array = arrival - late + np.percentile(late, 1)
            return stamps
    return np.zeros(len(tick))

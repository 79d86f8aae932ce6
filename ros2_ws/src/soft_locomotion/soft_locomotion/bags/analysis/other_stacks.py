"""What other Go1 programs record: their names for the joints, and Unitree's own states.

A `LowState` or `HighState` is split into the standard topics that it stands for.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from rosbags.typesys import TypesysError, get_types_from_msg

from soft_locomotion.bags.storage import cdr, messages
from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.util.arrays import Array

_ENDS = {"F": ("f", "front", "fore"), "R": ("r", "h", "b", "rear", "hind", "back")}
_SIDES = {"L": ("l", "left"), "R": ("r", "right")}
_LEGS = {
    spelling: end + side
    for end, side in itertools.product(_ENDS, _SIDES)
    for one, other in itertools.product(_ENDS[end], _SIDES[side])
    for spelling in (one + other, other + one)
}
# From the trunk outward. "tight" is how snt-arg/unitree_ros spells it.
_SEGMENTS = (
    ("haa", "abad", "abd", "abduction", "hipabduction", "hiproll", "hipx", "hx", "0"),
    ("thigh", "tight", "hfe", "upper", "hippitch", "hipy", "hy", "1"),
    ("calf", "kfe", "lower", "knee", "kn", "shank", "2"),
)
_PLACES = {name: place for place, names in enumerate(_SEGMENTS) for name in names} | {"hip": -1}
_FILLERS = ("joint", "leg", "motor")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")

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


@functools.lru_cache(maxsize=256)
def joint_order(names: tuple[str, ...]) -> list[int] | None:
    """Return where each of our twelve joints is in `names`; None unless each is there once."""
    found, order = list(map(_leg_and_place, names)), []
    for leg in LEG_NAMES:
        places = [(joint[1], row) for row, joint in enumerate(found) if joint and joint[0] == leg]
        # The hip is the first joint, or the second where the first is called abduction.
        hip = int(0 in dict(places))
        places = sorted((hip if place < 0 else place, row) for place, row in places)
        if [place for place, _ in places] != [0, 1, 2]:
            return None
        order += [row for _, row in places]
    return order


def _leg_and_place(name: str) -> tuple[str, int] | None:
    """A name ends in its leg and its segment, in either order. A prefix does no harm."""
    words = [word for word in map(str.lower, _WORD.findall(name)) if word not in _FILLERS][-4:]
    for first, cut in itertools.combinations(range(len(words)), 2):
        one, other = "".join(words[first:cut]), "".join(words[cut:])
        for leg, segment in ((one, other), (other, one)):
            if leg in _LEGS and segment in _PLACES:
                return _LEGS[leg], _PLACES[segment]
    return None


def is_unitree_state(kind: str) -> bool:
    """Return whether a type's name is that of a Go1's state."""
    return bool(_STATE.fullmatch(kind))


def unitree_definitions(topic: messages.Topic) -> cdr.Definitions:
    """Return the bag's definitions, or else the vendor's; `tau_est` and `tauEst` are `tauest`."""
    types = _vendor_types(topic.type.rpartition("/")[0])
    if topic.definition and topic.definition_encoding != "ros2idl":
        with contextlib.suppress(TypesysError):
            types = get_types_from_msg(topic.definition.decode(errors="replace"), topic.type)
    return {
        kind: (constants, [(name.lower().replace("_", ""), inner) for name, inner in fields])
        for kind, (constants, fields) in types.items()
    }


@functools.cache
def _vendor_types(package: str) -> cdr.Definitions:
    types: dict[str, Any] = {}
    for name, layout in _LAYOUTS.items():
        types |= get_types_from_msg(layout.replace(",", "\n"), f"{package}/{name}")
    return types


def unitree_columns(block: cdr.Block) -> Array | None:
    """Return the columns that `split_unitree` takes, or None if the fields are not Unitree's."""
    motors = [block.numbers(f"motorstate.{name}")[:, :12] for name in ("q", "dq", "tauest")]
    imu = block.numbers("imu.quaternion", "imu.gyroscope", "imu.accelerometer")
    if not block.layout.is_exact or [part.shape[1] for part in (*motors, imu)] != [12, 12, 12, 10]:
        return None

    def total(name: str) -> Array:
        return np.asarray(block.numbers(name).sum(axis=1, keepdims=True))

    battery = [total("bms.cellvol") / 1000, total("bms.current") / 1000, total("bms.soc") / 100]
    columns = [total("tick"), *motors, imu, *battery]
    if (motion := block.numbers("position", "velocity", "yawspeed")).shape[1] == 7:
        columns += [motion[:, :3], imu[:, :4], motion[:, 3:6], imu[:, 4:6], motion[:, 6:]]
    return np.hstack(columns)


def split_unitree(received: Array, values: Array) -> Iterator[tuple[str, Array, Array, Array]]:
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
            return np.asarray(arrival - late + np.percentile(late, 1))
    return np.zeros(len(tick))

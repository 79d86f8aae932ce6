"""What can be made to go wrong with the virtual Go1."""

import math
from dataclasses import dataclass

from soft_locomotion.errors import SoftLocomotionError, suggest


@dataclass(frozen=True)
class _Kind:
    meaning: str
    default: float = 1.0
    highest: float = 1.0


KINDS = {
    "loss": _Kind("this share of packets is lost, both ways", 0.1),
    "delay": _Kind("states are held back by this many more seconds", 0.01, 10.0),
    "reordering": _Kind("this share of states is overtaken by later ones", 0.1),
    "bad_crc": _Kind("this share of states has a flipped bit"),
    "wrong_length": _Kind("states are as short as those of old firmware"),
    "silence": _Kind("no states are sent"),
    "frozen_tick": _Kind("the same state is sent again and again"),
    "zero_state": _Kind("states hold only zeros"),
    "ignored_commands": _Kind("commands have no effect"),
    "holds_last_command": _Kind("when commands stop, the motors do not time out"),
    "slow_clock": _Kind("the tick runs slow by this share", 0.004, 0.5),
    "factory_controller": _Kind("the robot stands by itself, and ignores commands"),
    "overheating": _Kind("a motor is this hot, in C; from 90 it switches off", 80.0, 127.0),
    "low_battery": _Kind("the battery is at this percentage", 5.0, 100.0),
}


def parse_fault(text: str) -> tuple[str, float]:
    """Return the name and size of a fault written as NAME or NAME=SIZE."""
    name, given, size_text = (part.strip() for part in text.partition("="))
    if name not in KINDS:
        raise SoftLocomotionError(f"unknown fault '{name}'; {suggest(name, KINDS)}")
    kind = KINDS[name]
    try:
        size = float(size_text) if given else kind.default
    except ValueError:
        size = math.nan
    if not 0.0 <= size <= kind.highest:
        raise SoftLocomotionError(f"the size of {name} should be from 0 to {kind.highest:g}")
    return name, size

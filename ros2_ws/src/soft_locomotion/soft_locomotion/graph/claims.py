"""Marking a namespace as a real robot's, so that nothing else on this computer starts in it.

A second publisher stops a robot, and ROS's discovery often takes three seconds to show a newcomer
that there is one. The mark is an abstract Unix socket: every user sees it at once, and it goes with
its process, however that ends.
"""

import contextlib
import hashlib
import os
import socket
import sys
from collections.abc import Iterator

from soft_locomotion.errors import SoftLocomotionError

HARDWARE_NODE = "go1_hardware"
ADVICE_FOR_A_SIMULATION = "give the simulation another, such as namespace:=sim"
ADVICE_FOR_A_ROBOT = "end that run first, or give this robot another, such as namespace:=second"


class NamespaceTakenError(SoftLocomotionError):
    """A robot is being driven in a namespace."""

    def __init__(self, namespace: str, advice: str) -> None:
        super().__init__(
            f"a robot's {HARDWARE_NODE} node is running in the namespace {namespace}; {advice}"
        )


@contextlib.contextmanager
def claim(namespace: str) -> Iterator[None]:
    """Hold an absolute namespace of this process's ROS domain for a robot."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as mark:
        try:
            mark.bind(_address(namespace))
        except OSError:
            refuse_if_claimed(namespace, ADVICE_FOR_A_ROBOT)
            raise
        yield


def refuse_if_claimed(namespace: str, advice: str) -> None:
    """Raise if a process on this computer holds that namespace."""
    if sys.platform == "linux":  # the only system on which a robot runs
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as trial:
            if trial.connect_ex(_address(namespace)) == 0:
                raise NamespaceTakenError(namespace, advice)


def _address(namespace: str) -> str:
    domain = os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0") or "0"
    # An address holds 107 bytes, which a namespace may exceed.
    return f"\0soft_locomotion/{hashlib.sha256(f'{domain} {namespace}'.encode()).hexdigest()}"

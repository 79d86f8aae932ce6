"""Choosing a simulator by name."""

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.extras import needs_extra
from soft_locomotion.sim.interface import Simulator

BACKENDS = ("native",)


def check_backend(name: str) -> None:
    """Refuse a name that no simulator has."""
    if name not in BACKENDS:
        raise SoftLocomotionError(f"unknown backend '{name}'; {suggest(name, BACKENDS)}")


def make_simulator(backend: str, count: int, period: float) -> Simulator:
    """Return `count` robots whose whole bodies touch the ground, stepped by `period` s."""
    check_backend(backend)
    with needs_extra("sim"):
        from soft_locomotion.sim.native.simulator import NativeSimulator

    return NativeSimulator(count, period)

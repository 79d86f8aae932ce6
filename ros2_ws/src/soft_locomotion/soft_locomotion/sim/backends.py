"""Choosing a simulator by name."""

import importlib
from pathlib import Path
from typing import Any

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.robot.description import Robot, go1
from soft_locomotion.sim.interface import Simulator
from soft_locomotion.util.extras import needs_extra

BACKENDS = ("native", "mujoco", "raisim")
_OTHERS = "or choose the native or the mujoco backend"


def _load_raisimpy() -> Any:
    """Return the module, or say how to get it or its key.

    Only RaiSim reads the key. Its presence is checked here because what RaiSim does without one is
    not known, and may be to end the process.
    """
    try:
        raisimpy = importlib.import_module("raisimpy")
    except ImportError as error:
        raise SoftLocomotionError(
            f"the raisim backend needs raisimpy ({error}); build it with -DRAISIM_PY=ON as "
            f"https://raisim.com describes, put it on PYTHONPATH and request a key there, {_OTHERS}"
        ) from None
    key = Path.home() / ".raisim" / "activation.raisim"
    if not key.is_file():
        raise SoftLocomotionError(
            "the raisim backend needs an activation key; request one at https://raisim.com "
            f"(free for academic use) and save it as {key}, {_OTHERS}"
        )
    return raisimpy


def default_backend() -> str:
    """Return the sim launch's backend: RaiSim where raisimpy and its key are found, else native."""
    try:
        _load_raisimpy()
    except SoftLocomotionError:
        return "native"
    return "raisim"


def check_backend(name: str) -> None:
    """Refuse a name that no simulator has, or MuJoCo or RaiSim where it is not installed."""
    if name not in BACKENDS:
        raise SoftLocomotionError(f"unknown backend '{name}'; {suggest(name, BACKENDS)}")
    if name == "raisim":
        _load_raisimpy()
    elif name == "mujoco":
        with needs_extra("mujoco"):
            import mujoco.batch  # noqa: F401


def make_simulator(
    backend: str,
    count: int,
    period: float,
    *,
    robot: Robot | None = None,
    time_step: float | None = None,
    body_contact: bool = True,
    threads: int = 1,
) -> Simulator:
    """Return `count` robots, stepped by `period` s.

    Args:
        backend: one of `BACKENDS`.
        count: robots.
        period: s that one `step` lasts.
        robot: what to simulate; by default the Go1.
        time_step: s; by default the backend's own. MuJoCo and RaiSim take at most 1 ms, and use
            their own 0.2 ms for a longer one. Any is shortened to divide the period evenly.
        body_contact: False lets the native engine save time by having only the feet touch.
        threads: most threads to spread the robots over; RaiSim uses one.
    """
    check_backend(backend)
    robot = robot or go1()
    if backend == "native":
        with needs_extra("sim"):
            from soft_locomotion.sim.native.simulator import MAX_TIME_STEP, NativeSimulator

        step = MAX_TIME_STEP if time_step is None else time_step
        return NativeSimulator(
            count, period, robot=robot, time_step=step, body_contact=body_contact, threads=threads
        )

    from soft_locomotion.sim.explicit import engine
    from soft_locomotion.sim.explicit.simulator import ExplicitSimulator

    def make_engine(step: float) -> engine.Engine:
        if backend == "raisim":
            from soft_locomotion.sim.raisim_engine import RaisimEngine

            return RaisimEngine(_load_raisimpy(), robot, count, step)
        from soft_locomotion.robot.mjcf import full_mjcf
        from soft_locomotion.sim.mujoco_engine import MujocoEngine

        return MujocoEngine(full_mjcf(robot, step), count, threads)

    step = time_step if time_step and time_step <= engine.MAX_TIME_STEP else engine.TIME_STEP
    return ExplicitSimulator(robot, make_engine, period, step)

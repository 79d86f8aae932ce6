"""How long `Controller.step` takes, beside the network alone."""

import itertools
import time
from collections.abc import Iterator

import numpy as np

from soft_locomotion.bench.measuring import Measurement, Options, table
from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.robot.state import RobotState
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.progress import progress_bar

_VELOCITY = (0.5, 0.0, 0.3)
_WARM_UP = 50  # steps, which fill the history
# Steps a repeat. A processor that has slept for a period, as on the robot, has cold caches.
_PACES = {"back_to_back": (1000, False), "paced": (50, True)}


def measure(options: Options) -> Measurement:
    """Time single calls, one after another and then one a period."""
    policy = Policy(options.policy)
    values = {}
    rows: list[tuple[str, float, float]] = []
    for pace, (steps, sleeps) in _PACES.items():
        seconds = _time_calls(policy, steps * options.repeats, sleeps)
        medians, tails = 1000 * np.percentile(seconds, [50, 99], axis=0)
        values[pace] = {
            call: {"median_ms": median, "p99_ms": tail, "calls": len(seconds)}
            for call, median, tail in zip(("step", "onnx"), medians, tails, strict=True)
        }
        how = "one a period" if sleeps else "back to back"
        names = (f"Controller.step, {how}", f"The ONNX call alone, {how}")
        rows += zip(names, medians, tails, strict=True)
    return Measurement(
        values, "The controller, for one robot\n" + table(["", "median, ms", "p99, ms"], rows)
    )


def _time_calls(policy: Policy, steps: int, sleeps: bool) -> Array:
    """Return (steps, 2) s: each step, and the network on that step's observation."""
    controller = Controller(policy)
    states, seconds = _samples(controller), np.empty((steps, 2))
    for state in itertools.islice(states, _WARM_UP):
        controller.step(state, _VELOCITY)
    for index in progress_bar("Controller", range(steps)):
        state, observation = next(states), controller.observation[None].copy()
        for column in range(2):
            if sleeps:
                time.sleep(controller.period)
            began = time.perf_counter()
            _ = policy.infer(observation) if column else controller.step(state, _VELOCITY)
            seconds[index, column] = time.perf_counter() - began
    return seconds


def _samples(controller: Controller) -> Iterator[RobotState]:
    """The stamps jitter as a robot's do, so the history has to be interpolated."""
    random = np.random.default_rng(0)
    for step in itertools.count():
        yield RobotState(
            (step + random.uniform(-0.1, 0.1)) * controller.period,
            [1.0, *random.normal(0.0, 0.02, 3)],
            random.normal(0.0, 0.3, 3),
            random.normal(controller.stand_pose, 0.1),
            random.normal(0.0, 1.0, 12),
        )

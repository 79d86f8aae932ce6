"""The native engine against MuJoCo at equal accuracy.

Their contact models differ, so each is compared with its own run of the same motion at a fine
step. Each then takes its longest step that reaches a given error, and MuJoCo its cheapest
integrator. This says nothing about which model is nearer to a real robot. Steps have to divide the
period, so a ratio can jump by up to two times when an error is narrowly missed.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from soft_locomotion.bench import motions
from soft_locomotion.bench.measuring import Measurement, Options, Workload, table, time_in_turns
from soft_locomotion.bench.mujoco_baseline import INTEGRATORS, MujocoBatch
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.sim.native.simulator import MAX_TIME_STEP, MIN_TIME_STEP
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.progress import progress_bar

_NATIVE = "native"
_METHODS = (_NATIVE, *INTEGRATORS)
_STEPS = tuple(motions.PERIOD / parts for parts in (1, 2, 3, 4, 5, 7, 10, 14, 20))  # s
_MOTIONS = {"sway": motions.sway, "trot": motions.trot}
_HERTZ = (2.0, 2.5, 3.0, 3.5)
_SECONDS = 1.0
_NATIVE_ROBOTS = 2048


class Trial(NamedTuple):
    """How far the engine, or one of MuJoCo's integrators, is off at one time step."""

    method: str
    time_step_s: float
    error_m: float


def measure(options: Options) -> Measurement:
    """Find each simulator's error at each step, and time the cheapest that are equally good."""
    values, rows = {}, []
    for name, motion in _MOTIONS.items():
        batch = np.array([motion(_SECONDS, hertz) for hertz in _HERTZ])
        methods = progress_bar(f"Accuracy, {name}", _METHODS)
        trials = [trial for method in methods for trial in _trials(method, batch)]
        matches = _matches(trials, batch, options.repeats)
        values[name] = {"trials": [trial._asdict() for trial in trials], "matches": matches}
        rows += [_row(name, match) for match in matches]
    header = ["motion", "error, mm", "native step", "ms a second", "MuJoCo's", "ms a second"]
    return Measurement(
        {"reference_step_s": MIN_TIME_STEP, **values},
        f"Equal error against each one's own run at {1000 * MIN_TIME_STEP:g} ms, on one core\n"
        + table([*header, "times MuJoCo"], rows),
    )


def trajectory_error(poses: Array, reference: Array) -> float:
    """Return the RMS distance, m, of the trunk's origin and the feet between (..., 19) poses."""
    squares = np.square(_landmarks(poses) - _landmarks(reference)).sum(axis=-1)
    return math.sqrt(squares.mean())


def longest_steps(trials: Sequence[Trial], error: float) -> list[Trial]:
    """Return, for each method that gets within `error` at all, its longest step that does."""
    good = sorted((t for t in trials if t.error_m <= error), key=lambda t: t.time_step_s)
    return list({trial.method: trial for trial in good}.values())


def _landmarks(poses: Array) -> Array:
    """Return (n, 5, 3) m in the world."""
    position, quaternion, angles = np.split(poses.reshape(-1, 19), [3, 7], axis=1)
    feet = foot_positions(angles, go1())
    points = np.hstack([np.zeros_like(position), feet]).reshape(-1, 5, 3)
    turned = np.einsum("ijn,npj->npi", rotations.matrix(quaternion.T), points)
    world: Array = position[:, None] + turned
    return world


def _trials(method: str, batch: Array) -> list[Trial]:
    def poses(step: float) -> Array:
        if method == _NATIVE:
            return motions.native_poses(batch, step)
        return MujocoBatch(batch, step, method).poses()

    reference = poses(MIN_TIME_STEP)
    steps = [step for step in _STEPS if method != _NATIVE or step <= MAX_TIME_STEP]
    return [Trial(method, step, trajectory_error(poses(step), reference)) for step in steps]


def _matches(trials: Sequence[Trial], batch: Array, repeats: int) -> list[dict[str, Any]]:
    """Match twice: the engine's error at the training step, and that of MuJoCo's default there."""
    usual = [t for t in trials if t.time_step_s == motions.TIME_STEP and t.method in _METHODS[:2]]
    rivals = [longest_steps(trials, trial.error_m) for trial in usual]
    workloads = {trial: _workload(trial, batch) for group in rivals for trial in group}
    costs = time_in_turns(workloads, repeats, "Accuracy, timing")

    def cheapest(group: Sequence[Trial], native: bool) -> dict[str, Any] | None:
        own = [trial for trial in group if (trial.method == _NATIVE) == native]
        best = min(own, key=costs.__getitem__, default=None)
        return {**best._asdict(), "ms_per_simulated_second": 1000 * costs[best]} if best else None

    matches = []
    for trial, group in zip(usual, rivals, strict=True):
        ours, theirs, key = cheapest(group, True), cheapest(group, False), "ms_per_simulated_second"
        ratio = theirs[key] / ours[key] if ours and theirs else None
        matches.append(
            {"error_m": trial.error_m, "native": ours, "mujoco": theirs, "times_mujoco": ratio}
        )
    return matches


def _workload(trial: Trial, batch: Array) -> Workload:
    if trial.method == _NATIVE:  # it is slowest with all four feet down
        return motions.native_workload(motions.sway(0.5), _NATIVE_ROBOTS, trial.time_step_s)
    return MujocoBatch(batch, trial.time_step_s, trial.method).workload()


def _row(motion: str, match: dict[str, Any]) -> list[object]:
    cells: list[object] = [motion, 1000 * match["error_m"]]
    for side in (match["native"], match["mujoco"]):
        if side is None:
            cells += ["no step reaches it", None]
            continue
        method = "" if side["method"] == _NATIVE else f"{side['method']}, "
        cells += [f"{method}{1000 * side['time_step_s']:.3g} ms", side["ms_per_simulated_second"]]
    return [*cells, match["times_mujoco"]]

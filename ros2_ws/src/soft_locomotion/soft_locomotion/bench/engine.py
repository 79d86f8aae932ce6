"""The native engine against MuJoCo, at the same time step and on the same cores."""

from typing import Any

import numpy as np

from soft_locomotion.bench import mujoco_baseline
from soft_locomotion.bench.measuring import Measurement, Options, Workload, table, time_in_turns
from soft_locomotion.bench.motions import TIME_STEP, native_workload, sway
from soft_locomotion.evaluation.runner import cores
from soft_locomotion.util.lanes import native_width

# For each core. MuJoCo steps one robot after another, so a larger batch gains it nothing.
_NATIVE_ROBOTS, _MUJOCO_ROBOTS = 2048, 16
_SECONDS = 1.0
_BASELINE = "mujoco"
_NAMES = {
    _BASELINE: "MuJoCo, feet only",
    "mujoco_without_joint_friction": "MuJoCo, without joint friction",
    "native": "Native, feet only",
    "native_with_body_contact": "Native, with body contact",
}


def measure(options: Options) -> Measurement:
    """Time a robot-step of each on one core, and on all."""
    counts = sorted({1, cores()})
    workloads = {(n, name): work for n in counts for name, work in _workloads(n).items()}
    costs = time_in_turns(workloads, options.repeats, "Engine")
    rows: list[dict[str, Any]] = [
        {
            "simulator": name,
            "cores": n,
            "us_per_robot_step": 1e6 * TIME_STEP * cost,
            "times_mujoco": costs[n, _BASELINE] / cost,
        }
        for (n, name), cost in costs.items()
    ]
    version, width = mujoco_baseline.VERSION, native_width()
    text = table(
        ["", "cores", "us a robot-step", "times MuJoCo"],
        [[_NAMES[name], *figures] for name, *figures in (row.values() for row in rows)],
    )
    return Measurement(
        {"time_step_s": TIME_STEP, "mujoco_version": version, "simd_width": width, "rows": rows},
        f"Engine and MuJoCo {version} at {1000 * TIME_STEP:g} ms; {width} robots a SIMD block\n"
        + text,
    )


def _workloads(threads: int) -> dict[str, Workload]:
    motion, robots = sway(_SECONDS), threads * _NATIVE_ROBOTS
    batch = np.tile(motion, (threads * _MUJOCO_ROBOTS, 1, 1))
    ours = [native_workload(motion, robots, TIME_STEP, threads, body) for body in (False, True)]
    theirs = [
        mujoco_baseline.MujocoBatch(batch, TIME_STEP, "Euler", threads, friction).workload()
        for friction in (True, False)
    ]
    return dict(zip(_NAMES, [*theirs, *ours], strict=True))

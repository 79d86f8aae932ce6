"""The native engine against MuJoCo: the same walk, shapes, time step and cores."""

from typing import Any

from soft_locomotion.bench import mujoco_baseline
from soft_locomotion.bench.course import MIXED_GROUNDS, NativeWalk
from soft_locomotion.bench.measuring import Measurement, Options, table, time_in_turns
from soft_locomotion.bench.motions import TIME_STEP
from soft_locomotion.evaluation.runner import cores
from soft_locomotion.util.lanes import native_width

# For each core. MuJoCo steps one robot after another, so a larger batch gains it nothing.
_NATIVE_ROBOTS, _MUJOCO_ROBOTS = 2048, 32
_BASELINE = "mujoco"
_NAMES = {
    _BASELINE: "MuJoCo",
    "mujoco_without_joint_friction": "MuJoCo, without joint friction",
    "native": "Native",
    "native_on_mixed_grounds": "Native, blocks of foam, sand and soil",
}


def measure(options: Options) -> Measurement:
    """Time a robot-step of each on one core, and on all."""
    theirs = [mujoco_baseline.MujocoWalk(_MUJOCO_ROBOTS, friction) for friction in (True, False)]
    ours, workloads = [NativeWalk(), NativeWalk(MIXED_GROUNDS)], {}
    for n in sorted({1, cores()}):
        each = [walk.workload(n) for walk in theirs]
        each += [walk.workload(n * _NATIVE_ROBOTS, n) for walk in ours]
        workloads.update({(n, name): work for name, work in zip(_NAMES, each, strict=True)})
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
    setting = {"time_step_s": TIME_STEP, "mujoco_version": version, "simd_width": width}
    return Measurement(
        {**setting, "body_contact_share": ours[0].body_contact, "rows": rows},
        f"Engine and MuJoCo {version} at {1000 * TIME_STEP:g} ms; {width} robots a SIMD register\n"
        f"Walking among blocks, whole body and self-collision on; more than the feet touch "
        f"{ours[0].body_contact:.0%} of the time\n{text}",
    )

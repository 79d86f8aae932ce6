"""Time series as CSV: one row for each sample, and a column for all that the bag gives."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from soft_locomotion.bags.analysis import poses, tracking
from soft_locomotion.bags.analysis.replay import Replay
from soft_locomotion.bags.analysis.run import between, latest, rows_or_nan
from soft_locomotion.bags.analysis.summary import Analysis
from soft_locomotion.reports.data import csv_text
from soft_locomotion.robot.description import JOINT_NAMES, LEG_NAMES
from soft_locomotion.util.arrays import Array

_AXES = ("vx_m_s", "vy_m_s", "wz_rad_s")
_JOINTS = [name.removesuffix("_joint") for name in JOINT_NAMES]
_BATCH = 10_000


def run_csv(analysis: Analysis) -> bytes:
    """Return a run's series at the times of its joint samples, or else of its velocities."""
    run = analysis.run
    source = run.joints or tracking.best_motion(run) or run.imu or run.targets
    time = source.time if source else np.zeros(0)
    columns = {
        name: values[:, column]
        for names, values in _run_columns(analysis, time)
        if values is not None
        for column, name in enumerate(names)
    }
    return _csv(time, run.modes.held(time) if run.modes else None, columns, digits=6)


def replay_csv(replay: Replay) -> bytes:
    """Return each step's recorded and replayed targets."""
    columns = {"in_charge": replay.in_charge, "compared": replay.compared}
    for kind, values in (("recorded", replay.recorded), ("replayed", replay.replayed)):
        columns |= {f"{name}_{kind}_rad": values[:, j] for j, name in enumerate(_JOINTS)}
    return _csv(replay.time, None, columns, digits=9)


def _run_columns(analysis: Analysis, time: Array) -> Iterator[tuple[Sequence[str], Array | None]]:
    run, feet = analysis.run, analysis.feet
    yield [f"command_{axis}" for axis in _AXES], tracking.commands_at(run, time, answered=True)
    if motion := tracking.best_motion(run):
        yield _AXES, between(motion.time, tracking.planar_velocity(motion), time)
        yield ("x_m", "y_m", "z_m"), between(motion.time, motion.position, time)
    if track := analysis.tracking:
        yield ["tracking_error"], rows_or_nan(track.error()[:, None], latest(track.time, time))
    if attitude := tracking.attitude(run):
        yield [f"quaternion_{axis}" for axis in "wxyz"], poses.attitude_at(*attitude, time)
    if joints := run.joints:
        yield [f"{name}_rad" for name in _JOINTS], joints.position
        yield [f"{name}_rad_s" for name in _JOINTS], joints.velocity
        yield [f"{name}_nm" for name in _JOINTS], joints.torque
    if targets := run.targets:
        held = rows_or_nan(targets.position, latest(targets.time, time))
        yield [f"{name}_target_rad" for name in _JOINTS], held
    if analysis.power is not None:
        yield ["power_w"], analysis.power[:, None]
    if feet:
        kinds = {"load_n": feet.load, "down": feet.down, "lift_m": feet.lift, "slip_m_s": feet.slip}
        for kind, values in kinds.items():
            yield [f"{leg}_{kind}" for leg in LEG_NAMES], values


def _csv(time: Array, modes: Array | None, numbers: Mapping[str, Array], digits: int) -> bytes:
    """An hour has 30 million numbers, so only the texts go through `csv_text`."""
    parts = [csv_text(["time_s", *["mode"] * (modes is not None), *numbers], []).encode()]
    cells = {} if modes is None else {m: "," + csv_text([m], [])[:-1] for m in set(modes)}
    form = f",%.{digits}g" * len(numbers) + "\n"
    for first in range(0, len(time), _BATCH):
        table = np.column_stack([v[first : first + _BATCH] for v in (time, *numbers.values())])
        for row, (at, *values) in enumerate(table.tolist(), first):
            start = f"{at:.6f}{'' if modes is None else cells[modes[row]]}"
            parts.append((start + (form % tuple(values)).replace("nan", "")).encode())
    return b"".join(parts)

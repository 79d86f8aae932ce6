"""The laboratory's report: one page, its figures, and its numbers."""

from collections.abc import Mapping, Sequence

import numpy as np
import yaml

from soft_locomotion.reports.data import csv_text, json_text
from soft_locomotion.reports.page import Marked, Page
from soft_locomotion.robot.description import GRAVITY, LEG_NAMES
from soft_locomotion.studies.gait_lab import figures
from soft_locomotion.studies.gait_lab.figures import PAPER_FORCES
from soft_locomotion.studies.gait_lab.gaits import JOINTS
from soft_locomotion.studies.gait_lab.study import FORMAT_VERSION, Run, Study
from soft_locomotion.studies.gait_lab.trace import SMOOTHING, Trace

_FIGURES = ("positions", "torques", "forces", "soils", "controllers", "bodies")
FILE_NAMES = ("report.html", "gait.json", "trace.csv", *(f"{name}.png" for name in _FIGURES))

_MEAN = f"{1000 * SMOOTHING:g} ms mean"
_SPEED = {"Speed, m/s": "speed_m_s"}
_FORCES = {
    "Normal, N": "peak_normal_force_n",
    f"Normal, {_MEAN}": "smoothed_normal_force_n",
    "Tangential, N": "peak_tangential_force_n",
    f"Tangential, {_MEAN}": "smoothed_tangential_force_n",
}
_TORQUES = {"Hip torque, N m": "peak_hip_torque_nm", "Knee torque, N m": "peak_knee_torque_nm"}


def report_files(study: Study) -> dict[str, str | bytes]:
    """Return the content of each file of a study that has run with its comparisons."""
    trace, period, groups = study.main.trace, study.gait.period, study.comparisons
    pictures = {
        "positions": figures.positions(trace, period),
        "torques": figures.torques(trace, period),
        "forces": figures.forces(trace, period),
        "soils": figures.soils(groups["soils"]),
        "controllers": figures.controllers(groups["controllers"], period),
    }
    if "bodies" in groups:
        pictures["bodies"] = figures.bodies(groups["bodies"], period)
    page = Page(
        "Gait laboratory",
        f"The {study.robot.title} in MuJoCo: {study.gait.name} on {study.ground_name}, "
        f"under {study.config.chosen_robot.controller.name} control.",
    )
    _add_main_run(page, study, pictures)
    _add_paper(page, study)
    _add_comparisons(page, study, pictures)
    settings = {"format_version": FORMAT_VERSION, **study.config.model_dump(mode="json")}
    page.section("Configuration")
    page.paragraph(
        "To repeat the run, save this in a file and give it to --config. Put the file in the "
        "folder where the run was started, because the paths in it start from there."
    )
    page.code(yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, width=100))
    return {
        "report.html": page.html(),
        "gait.json": json_text({**study.values(), "config": settings}),
        "trace.csv": _trace_csv(trace),
        **{f"{name}.png": picture for name, picture in pictures.items()},
    }


def _add_main_run(page: Page, study: Study, pictures: Mapping[str, bytes]) -> None:
    values = study.main.values
    if values["fell"]:
        page.note(
            f"The robot fell after {values['duration_s']:.2f} s; its curves end there.", "bad"
        )
    facts = {"Distance, m": "distance_m", **_SPEED, "RMS joint error, rad": "joint_error_rms_rad"}
    peaks = {f"Peak {joint} torque, N m": f"peak_{joint}_torque_nm" for joint in JOINTS}
    page.facts({label: values[key] for label, key in (facts | peaks).items()})
    page.section("The paper's Figs. 7 to 12")
    page.paragraph(
        "The curves are the rear right leg's, over the last cycles. Peaks in tables are those of "
        "any leg, after the first cycle, in which the gait builds up."
    )
    page.figure(pictures["positions"], "Where the hip and the knee go, and their angles.")
    page.figure(pictures["torques"], "The motors' torque. The spikes are touchdowns.")
    page.figure(pictures["forces"], "The size of the ground's force on the foot.")


def _add_paper(page: Page, study: Study) -> None:
    values, weight = study.main.values, study.robot.mass * GRAVITY
    page.section("Peak forces beside the paper's")
    rows = [["The paper", PAPER_FORCES["normal"], PAPER_FORCES["tangential"], 4.0 * GRAVITY]]
    for label, kind in (("This run, instantaneous", "peak"), (f"This run, {_MEAN}", "smoothed")):
        normal, tangential = (values[f"{kind}_{n}_force_n"] for n in ("normal", "tangential"))
        rows.append([label, normal, tangential, weight])
    page.table(["", "Normal, N", "Tangential, N", "Robot's weight, N"], rows)
    peaks = [run.values["peak_normal_force_n"] for run in study.comparisons["soils"]]
    known = [peak for peak in peaks if peak is not None]
    spread = f" Here the peak is {min(known):.0f} to {max(known):.0f} N on them." if known else ""
    page.paragraph(
        "The paper's 122 N is three times its robot's weight on one foot, so it is most likely the "
        "impact of a touchdown. That force is about v sqrt(k m), for the foot's speed v, the "
        "soil's stiffness k and the foot's effective mass m. The speed depends on the gait and the "
        "gains, which the paper does not give. It also does not say which of its seven soils the "
        f"figures show.{spread} Nothing was tuned toward the paper's values. The {_MEAN} removes "
        "most of the impact, and is closer to the load on a leg."
    )
    page.paragraph(
        "The paper's 58 N is 0.48 of its 122 N, like a foot that slips as it lands, with a "
        "friction coefficient of 0.5. When a foot slips here, its peaks have that ratio too."
    )


def _add_comparisons(page: Page, study: Study, pictures: Mapping[str, bytes]) -> None:
    page.section("Soils")
    stiffness = {"Table 1, N/m": "stiffness_n_m", "Simulated, N/m": "simulated_stiffness_n_m"}
    _add_table(page, "Soil", study.comparisons["soils"], stiffness | _SPEED | _FORCES)
    cap = min(study.stiffness_cap, study.comparisons["soils"][0].values["simulated_stiffness_n_m"])
    page.note(
        f"At steps of {1000 * study.config.fitted_time_step:g} ms the stiffness is capped at "
        f"{cap:.3g} N/m, so all stiffer soils give the same walk. They sink too deep by under "
        f"{np.ceil(1e6 * study.robot.mass * GRAVITY / cap):.0f} micrometres at the whole "
        "weight, and their instantaneous peaks are lower than the table's stiffness would give."
    )
    page.figure(pictures["soils"], "The same gait and controller on the paper's seven soils.")

    page.section("Controller orders")
    page.paragraph(
        "All have the same kp. The other gains are converted to each order. A term then equals the "
        "proportional term at the same frequency in every controller."
    )
    columns = {"ki": "ki", "kd": "kd", "RMS error, rad": "joint_error_rms_rad"}
    _add_table(page, "Controller", study.comparisons["controllers"], columns | _SPEED | _TORQUES)
    page.figure(pictures["controllers"], "The rear right leg's error over the last cycle.")

    page.section("Rigid and flexible body")
    if "bodies" not in study.comparisons:
        page.paragraph("The Go1's trunk is one rigid piece. For this comparison use --robot paper.")
        return
    page.paragraph("Nothing balances the robot, so with another gait the other body may do better.")
    columns = {"Segments": "segments"} | _SPEED | _FORCES | _TORQUES
    _add_table(page, "Body", study.comparisons["bodies"], columns)
    page.figure(
        pictures["bodies"], "The same mass as one block, and as segments joined by springs."
    )


def _add_table(page: Page, title: str, runs: Sequence[Run], columns: Mapping[str, str]) -> None:
    rows = (
        [
            run.label,
            Marked(True, "bad") if run.trace.fell else False,
            *(run.values[key] for key in columns.values()),
        ]
        for run in runs
    )
    page.table([title, "Fell", *columns], rows, "Forces and torques are the largest of any leg.")


def _trace_csv(trace: Trace) -> str:
    columns = {"time (s)": trace.time}
    columns |= {f"trunk {axis} (m)": trace.trunk[:, index] for index, axis in enumerate("xyz")}
    for leg, name in enumerate(LEG_NAMES):
        for joint, joint_name in enumerate(JOINTS):
            for quantity, unit in (("target", "rad"), ("angle", "rad"), ("torque", "N m")):
                values = getattr(trace, quantity)[:, leg, joint]
                columns[f"{name} {joint_name} {quantity} ({unit})"] = values
        for index, direction in enumerate(("forward", "sideways", "normal")):
            columns[f"{name} {direction} force (N)"] = trace.force[:, leg, index]
    return csv_text(list(columns), np.column_stack(list(columns.values())).round(6).tolist())

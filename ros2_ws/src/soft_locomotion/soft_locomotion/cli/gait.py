"""Walk the Go1, or the small robot of Alarazah et al. (2025), on a scripted gait."""

import argparse
from typing import Any

from soft_locomotion.cli.common import Report, finite_number
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.robot.description import go1
from soft_locomotion.util.progress import progress_bar

EXAMPLE = "--robot go1 --gait trot --ground soil_peat --out trot_report"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags. Their defaults are the configuration's."""
    add = parser.add_argument
    add("--config", metavar="F", help="changes to config/gait_lab/default.yaml; flags override it")
    add(
        "--robot",
        metavar="paper|go1",
        help="the 4 kg robot of that paper (the default), or the Go1",
    )
    gaits = "walk (the default), trot, pace, bound, or a table of hip and knee angles over a cycle"
    add("--gait", metavar="NAME|FILE", help=gaits)
    add("--pattern", metavar="NAME", help="the gait whose leg timing a table uses (default: walk)")
    add("--ground", metavar="NAME|FILE", help="a preset or a file (default: soil_compact_clay)")
    orders = (
        "the orders of the controller's integral and derivative, from 0 to 2: '0 1' is PD, and "
        "'1 1' is PID (default: those of the configuration)"
    )
    add("--orders", type=finite_number, nargs=2, metavar=("I", "D"), help=orders)
    add("--seconds", type=finite_number, metavar="S", help="how long to walk (default: 4)")
    add("--out", metavar="DIR", help="also compare soils, orders and bodies, and write a report")


def run(arguments: argparse.Namespace) -> Report:
    """Walk once or, for a report, in every variant that it compares."""
    from soft_locomotion.studies.gait_lab.config import load_config
    from soft_locomotion.studies.gait_lab.study import Study

    flags = ("robot", "gait", "pattern", "ground", "seconds")
    config = load_config(arguments.config, **{name: getattr(arguments, name) for name in flags})
    if arguments.orders:
        config = config.with_orders(*arguments.orders)
    if arguments.out == "":
        raise SoftLocomotionError("--out needs the name of a folder")
    study = Study(config, go1(), compare=arguments.out is not None)
    if arguments.out:
        from soft_locomotion.studies.gait_lab.report import FILE_NAMES, report_files

        folder = OutputFolder(arguments.out, FILE_NAMES)
    with progress_bar("Walking", range(study.steps), unit="step") as bar:
        study.run(bar.update)
    values = study.values()
    text = f"The {study.robot.title}, {values['gait']} on {values['ground']}: {_outcome(values)}"
    if arguments.out:
        files = report_files(study)
        folder.write(files)
        folder.remove(set(FILE_NAMES) - set(files))
        text += f"\nReport: {folder.path / 'report.html'}"
    return Report(values, text)


def _outcome(values: dict[str, Any]) -> str:
    text = (
        f"{values['distance_m']:.2f} m in {values['duration_s']:.1f} s "
        f"{'and FELL' if values['fell'] else 'without a fall'}."
    )
    if values["speed_m_s"] is None:
        return text
    return (
        f"{text}\nSpeed {values['speed_m_s']:.2f} m/s, RMS joint error "
        f"{values['joint_error_rms_rad']:.3f} rad, peak foot force "
        f"{values['peak_normal_force_n']:.0f} N normal and "
        f"{values['peak_tangential_force_n']:.0f} N tangential."
    )

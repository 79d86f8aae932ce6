"""Judge a run from its bag: report on it, replay it through a policy, watch it, or repair it."""

import argparse
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from soft_locomotion.cli.common import Report, action_adder
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.reports.data import json_text, jsonable
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.reports.text import printable
from soft_locomotion.robot.description import go1
from soft_locomotion.util.interrupts import stop_requests
from soft_locomotion.viewer.opening import add_port_flag, open_view

if TYPE_CHECKING:
    from soft_locomotion.bags.analysis.roles import Choices

EXAMPLE = "report runs/mattress runs/foam --out comparison"
_MOST_BAGS = 16
_BAG = "a bag's folder, or one of its files"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the actions and their flags."""
    action = action_adder(parser)
    summary = "Write a run's metrics and plots as one HTML page and JSON; or compare several."
    report = action("report", summary, "runs/mattress --mocap /vrpn_mocap/go1/pose --csv")
    report.add_argument("bags", nargs="+", metavar="BAG", help=_BAG)
    report.add_argument("--out", metavar="DIR", help="default: ./NAME_report")
    report.add_argument("--csv", action="store_true", help="also write the time series")
    _add_topic_flags(report)

    summary = "Feed the recorded sensors through the controller, and compare its targets."
    replay = action("replay", summary, "runs/mattress --policy runs/new/policy.onnx")
    replay.add_argument("bag", metavar="BAG", help=_BAG)
    replay.add_argument("--policy", metavar="F", help="a policy file (default: the recording's)")
    replay.add_argument("--out", metavar="DIR", help="default: ./NAME_replay")
    replay.add_argument("--csv", action="store_true", help="also write both sets of targets")
    _add_topic_flags(replay)

    view = action("view", "Play a run in the browser, with a scrubber.", "runs/mattress")
    view.add_argument("bag", metavar="BAG", help=_BAG)
    add_port_flag(view)
    _add_topic_flags(view)

    repair = action("repair", "Copy what is left of a damaged bag to a new one.", "runs/mattress")
    repair.add_argument("bag", metavar="BAG", help=_BAG)
    repair.add_argument("--out", type=Path, metavar="DIR", help="default: BAG_repaired, beside it")


def _add_topic_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--mocap", metavar="TOPIC", help="motion capture of the trunk: a pose or Odometry")
    add("--namespace", metavar="NS", help="which robot, in a bag with several")
    add(
        "--topic",
        action="append",
        default=[],
        metavar="ROLE=TOPIC",
        help="which topic is joint_states, joint_targets, imu, odom, cmd_vel, mode and so on; "
        "ROLE=none leaves one out; may be repeated",
    )


def _choices(arguments: argparse.Namespace) -> "Choices":
    from soft_locomotion.bags.analysis.roles import Choices

    mocap = [f"mocap={arguments.mocap}"] if arguments.mocap else []
    return Choices.parse([*arguments.topic, *mocap], arguments.namespace)


def _topic_flags(arguments: argparse.Namespace) -> list[str]:
    given = [("--mocap", arguments.mocap), ("--namespace", arguments.namespace)]
    given += [("--topic", pair) for pair in arguments.topic]
    return [word for pair in given if pair[1] is not None for word in pair]


def run(arguments: argparse.Namespace) -> Report:
    """Run the chosen action."""
    actions = {"report": _report, "replay": _replay, "view": _view, "repair": _repair}
    return actions[arguments.action](arguments)


def _report(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.bags.analysis.reader import read_run
    from soft_locomotion.bags.analysis.summary import FORMAT_VERSION, Analysis
    from soft_locomotion.bags.pages.report import Chapter, overall_verdict, report_page, report_text
    from soft_locomotion.bags.pages.series import run_csv
    from soft_locomotion.bags.pages.verdict import Source
    from soft_locomotion.bags.storage.reading import Bag

    if len(arguments.bags) > _MOST_BAGS:
        raise SoftLocomotionError(
            f"{len(arguments.bags)} bags; one page compares up to {_MOST_BAGS}"
        )
    choices, names = _choices(arguments), [Bag(path).name for path in arguments.bags]
    alone = len(names) == 1
    tables = [f"series{'' if alone else f'_{row + 1}'}.csv" for row in range(len(names))]
    out = OutputFolder(
        arguments.out or f"{names[0] if alone else 'comparison'}_report",
        ["report.html", "report.json", *tables * arguments.csv],
    )
    output = ("--out", arguments.out) * bool(alone and arguments.out) + ("--csv",) * arguments.csv
    chapters, files = [], dict[str, str | bytes]()
    for row, (path, name) in enumerate(zip(arguments.bags, names, strict=True)):
        analysis = Analysis(read_run(path, choices))
        label = name if names.count(name) == 1 else f"{name} ({row + 1})"
        chapters.append(Chapter.of(analysis, Source(label, path, _topic_flags(arguments), output)))
        if arguments.csv:
            files[tables[row]] = run_csv(analysis)
        del analysis  # before the next long run is read
    values = chapters[0].values
    if not alone:
        lists = {
            key: [run.values[key] for run in chapters] for key in ("tracking_error", "duration_s")
        }
        values = {
            "format_version": FORMAT_VERSION,
            "verdict": overall_verdict(chapters).values(),
            **lists,
            "bags": [run.values for run in chapters],
        }
    out.write({"report.html": report_page(chapters), "report.json": json_text(values), **files})
    out.remove({path.name for path in out.path.glob("series*.csv")} - set(files))
    return _result(values, report_text(chapters), out.path / "report.html")


def _replay(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.bags.analysis.reader import read_run
    from soft_locomotion.bags.analysis.replay import choose_policy, replay
    from soft_locomotion.bags.pages.replay_report import (
        exit_status,
        replay_page,
        replay_values,
        verdict,
    )
    from soft_locomotion.bags.pages.series import replay_csv
    from soft_locomotion.bags.storage.reading import Bag
    from soft_locomotion.control.policy import Policy

    given = Policy(arguments.policy) if arguments.policy else None
    out = OutputFolder(
        arguments.out or f"{Bag(arguments.bag).name}_replay",
        ["replay.html", "replay.json", *["replay.csv"] * arguments.csv],
    )
    recorded = read_run(arguments.bag, _choices(arguments), for_replay=True)
    policy = given or choose_policy(recorded)
    result = replay(recorded, policy)
    values = replay_values(recorded, policy, result)
    table = {"replay.csv": replay_csv(result)} if arguments.csv else {}
    out.write(
        {"replay.html": replay_page(values, result), "replay.json": json_text(values), **table}
    )
    out.remove({"replay.csv"} - set(table))
    lines = [verdict(values), *(f"Note: {note}." for note in values["notes"])]
    return _result(values, lines, out.path / "replay.html", exit_status(values))


def _view(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.bags.analysis.reader import read_run
    from soft_locomotion.viewer.playback import Playback, Recording

    recorded = read_run(arguments.bag, _choices(arguments))
    recording = Recording(recorded)
    for note in recorded.notes:
        print(printable(f"Note: {note}."))
    with stop_requests() as stop, open_view(arguments.port, recorded.name, go1()) as view:
        Playback(view, recording).run(stop)
    return Report({"duration_s": recorded.duration, "notes": recorded.notes}, "")


def _repair(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.bags.analysis.reader import read_run
    from soft_locomotion.bags.analysis.tracking import mean_error
    from soft_locomotion.bags.storage.repair import repair

    saved = repair(arguments.bag, arguments.out)
    values = {"messages": saved.messages, "duration_s": saved.duration, "tracking_error": None}
    lost = saved.lost_messages
    with contextlib.suppress(SoftLocomotionError):  # any bag can be mended, not only a Go1's
        mended = read_run(saved.folder)
        values |= {"duration_s": mended.duration, "tracking_error": mean_error(mended)}
        lost = max(lost, mended.lost_messages)
    lines = [f"Note: {note}." for note in saved.notes]
    lines.append(f"Saved {saved.messages} messages, {values['duration_s']:.1f} s.")
    if lost:
        lines.append(f"At least {lost} are lost. A report on the new bag says so too.")
    return _result({**values, "lost_messages": lost, "notes": saved.notes}, lines, saved.folder)


def _result(values: dict[str, object], lines: list[str], written: Path, status: int = 0) -> Report:
    text = "\n".join([*lines, f"Wrote {written}"])
    return Report(jsonable({**values, "written": written}), printable(text), status)

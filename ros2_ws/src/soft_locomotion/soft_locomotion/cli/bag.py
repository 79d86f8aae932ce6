"""Judge a run from its bag: report on it, replay it through a policy, watch it, or repair it."""

import argparse
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from soft_locomotion.cli.common import Report, action_adder, add_robot_flag
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.reports.text import printable
from soft_locomotion.robot.description import go1
from soft_locomotion.util.extras import needs_extra
from soft_locomotion.util.interrupts import stop_requests
from soft_locomotion.viewer.opening import add_port_flag, open_view

if TYPE_CHECKING:
    from soft_locomotion.bags.analysis.roles import Choices

EXAMPLE = "report runs/mattress runs/foam --out comparison"
_MOCAP = (
    "motion capture of the trunk, with x forward and z up: a PoseStamped, "
    "PoseWithCovarianceStamped, TransformStamped or Odometry"
)
_TOPIC = (
    "which topic has a role: joint_states, joint_targets, imu, mocap, odom, cmd_vel, command, "
    "mode, battery, diagnostics, foot_forces, scene, step, policy_hash, setup or policy_file; "
    "ROLE=none leaves one out; may be repeated"
)
_BAG = "a bag's folder, or one of its files"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the actions and their flags."""
    action = action_adder(parser)
    summary = "Write a run's metrics and plots as one HTML page and JSON; or compare several."
    report = action("report", summary, "runs/mattress --mocap /vrpn_mocap/go1/pose --csv", _report)
    report.add_argument("bags", nargs="+", metavar="BAG", help=_BAG)
    report.add_argument("--out", metavar="DIR", help="the output folder (default: ./NAME_report)")
    report.add_argument("--csv", action="store_true", help="also write the time series")
    add_robot_flag(report, "the one that the bag names")
    add_topic_flags(report)

    summary = (
        "Feed the recorded sensors through the controller, and compare its targets. Exits with 1 "
        "if they differ by over 1e-5 rad, or if the bag has lost too much to compare."
    )
    replay = action("replay", summary, "runs/mattress --policy runs/new/policy.onnx", _replay)
    replay.add_argument("bag", metavar="BAG", help=_BAG)
    replay.add_argument("--policy", metavar="F", help="a policy file (default: the recording's)")
    replay.add_argument("--out", metavar="DIR", help="the output folder (default: ./NAME_replay)")
    replay.add_argument("--csv", action="store_true", help="also write both sets of targets")
    add_topic_flags(replay)

    view = action("view", "Play a run in the browser, with a slider.", "runs/mattress", _view)
    view.add_argument("bag", metavar="BAG", help=_BAG)
    add_port_flag(view)
    add_topic_flags(view)

    summary = "Copy what is left of a damaged bag to a new one. The old bag is not changed."
    repair = action("repair", summary, "runs/mattress", _repair)
    repair.add_argument("bag", metavar="BAG", help=_BAG)
    repair.add_argument("--out", type=Path, metavar="DIR", help="new bag (default: BAG_repaired)")


def add_topic_flags(parser: argparse.ArgumentParser) -> None:
    """Declare the flags that say which of a bag's topics is which."""
    add = parser.add_argument
    add("--mocap", metavar="TOPIC", help=_MOCAP)
    add("--namespace", metavar="NS", help="which robot, in a bag with several")
    add("--topic", action="append", default=[], metavar="ROLE=TOPIC", help=_TOPIC)


def topic_choices(arguments: argparse.Namespace) -> "Choices":
    """Return what those flags say."""
    from soft_locomotion.bags.analysis.roles import Choices

    mocap = [f"mocap={arguments.mocap}"] if arguments.mocap else []
    return Choices.parse([*arguments.topic, *mocap], arguments.namespace)


def _report(arguments: argparse.Namespace) -> Report:
    with needs_extra("report"):
        from soft_locomotion.bags.pages.report import write_report

    given = [("--mocap", arguments.mocap), ("--namespace", arguments.namespace)]
    given += [("--topic", pair) for pair in arguments.topic]
    flags = [word for pair in given if pair[1] is not None for word in pair]
    output, robot = (arguments.out, arguments.csv), arguments.robot
    return _result(*write_report(arguments.bags, robot, topic_choices(arguments), flags, *output))


def _replay(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.bags.pages.replay_report import write_replay
    from soft_locomotion.control.policy import Policy

    policy = Policy(arguments.policy) if arguments.policy else None
    output = (arguments.out, arguments.csv)
    values, lines, page = write_replay(arguments.bag, topic_choices(arguments), policy, *output)
    return _result(values, lines, page, int(values["has_targets"] and not values["reproduced"]))


def _view(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.bags.analysis.reader import read_run
    from soft_locomotion.viewer.playback import Playback, Recording

    recorded = read_run(arguments.bag, topic_choices(arguments))
    recording = Recording(recorded)
    for note in recorded.notes:
        print(printable(f"Note: {note}."))
    with stop_requests() as stop, open_view(arguments.port, recorded.name, go1()) as view:
        Playback(view, recording).run(stop)
    return Report({"duration_s": recorded.duration, "notes": recorded.notes}, "")


def _repair(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.bags.analysis.reader import read_run
    from soft_locomotion.bags.analysis.tracking import mean_error
    from soft_locomotion.bags.storage.reading import Bag
    from soft_locomotion.bags.storage.repair import repair

    bag = Bag(arguments.bag)
    folder, saved, duration = repair(bag, arguments.out)
    lost, error = sum(loss.messages for loss in bag.losses), None
    with contextlib.suppress(SoftLocomotionError):  # any bag can be repaired, not only a Go1's
        run = read_run(folder)
        duration, error, lost = run.duration, mean_error(run), max(lost, run.lost_messages)
    lines = [f"Note: {note}." for note in bag.notes]
    lines.append(f"Saved {saved} messages, {duration:.1f} s.")
    if lost:
        lines.append(f"At least {lost} are lost. A report on the new bag says so too.")
    values = {"messages": saved, "duration_s": duration, "tracking_error": error}
    return _result({**values, "lost_messages": lost, "notes": bag.notes}, lines, folder)


def _result(values: dict[str, object], lines: list[str], written: Path, status: int = 0) -> Report:
    return Report({**values, "written": written}, "\n".join([*lines, f"Wrote {written}"]), status)

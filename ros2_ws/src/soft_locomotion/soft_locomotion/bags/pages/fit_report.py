"""What `robot fit` writes and prints: the robot file, its page, and the verdict."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.recording import Gains, full_rate_log, recording_of
from soft_locomotion.bags.analysis.roles import Choices
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.reports.figures import COLOURS, GREY, drawing, png
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.reports.page import Marked, Page
from soft_locomotion.reports.text import printable
from soft_locomotion.reports.verdict import Verdict, command
from soft_locomotion.robot.description import LEG_NAMES, SEGMENT_NAMES, Robot
from soft_locomotion.robot.files import robot_text
from soft_locomotion.robot_fit.findings import Estimate, Findings
from soft_locomotion.robot_fit.fitting import Trial, fit_robot
from soft_locomotion.robot_fit.recording import WINDOW
from soft_locomotion.robot_fit.replay import EVERY
from soft_locomotion.robot_fit.unknowns import ALL_JOINTS, FAMILIES, PER_JOINT
from soft_locomotion.robot_fit.windows import TIME_STEP, WARM_UP
from soft_locomotion.util.arrays import Array

FORMAT_VERSION = 1
METHOD = (
    f"The simulation replays the recorded commands for {WINDOW:g} s at a time, from the recorded "
    "state. A hanging trunk and loaded feet move as they did, so the ground does not count. The "
    "error is the root mean square over all joint angles."
)
_ALWAYS = (
    "A weaker motor, lower gains and heavier legs move alike. Strength stands for all three, since "
    "the fit takes the gains as they were sent and the links' masses as they are described."
)
_MOST_BAGS = 8
_POOR = 0.01  # rad; a fit that misses by more has met something that the model lacks
_SHOWN = 6  # windows


def write_fit(
    paths: Sequence[str],
    tests: Sequence[str],
    robot: Robot,
    out: Path,
    choices: Choices,
    gains: Gains | None,
) -> tuple[dict[str, Any], list[str]]:
    """Fit to the bags at `paths`, and write `out` and its page. Return the JSON and the lines."""
    bags = [Bag(path).path.resolve() for path in (*paths, *tests)]
    if len(bags) > _MOST_BAGS:
        raise SoftLocomotionError(f"{len(bags)} bags; one fit takes up to {_MOST_BAGS}")
    if len(set(bags)) < len(bags):
        raise SoftLocomotionError(f"{max(bags, key=bags.count)} is given twice")
    page = out.with_suffix(".html")
    folder = OutputFolder(out.parent, [out.name, page.name])
    runs = (read_run(path, choices) for path in (*paths, *tests))
    recordings = [recording_of(run, full_rate_log(run), gains) for run in runs]
    found = Findings(fit_robot(recordings[: len(paths)], robot, recordings[len(paths) :]), robot)

    names = ", ".join(each.name for each in recordings[: len(paths)])
    origin = printable(f"Fitted to {names[:500]} on {datetime.date.today()}")
    verdict, remarks = _verdict(found, robot, out), _remarks(found)
    comment = f"Intervals are 95%. Other values are those of the robot '{robot.name}'."
    text = robot_text(found.file(origin), comment, out)
    folder.write({out.name: text, page.name: _page(found, out.stem, origin, verdict, remarks)})
    values = {"verdict": verdict.values(), **_values(found), "notes": remarks}
    lines = [verdict.text(), "", *_joint_table(found), "", *remarks, f"Wrote {out} and {page}"]
    return values | {"robot_file": out, "page": page}, lines


def _verdict(found: Findings, robot: Robot, out: Path) -> Verdict:
    trial, check = found.fit.trial, command("evaluate", robot=out)
    before, after = trial.rms()
    figures: dict[str, object] = {}
    for name, rows in _kinds(trial).items():
        label = f"Replay error, {name}, on unseen data"
        figures[label] = "{:.4f} rad before, {:.4f} after".format(*trial.rms(rows))
    is_loaded = (robot.file or {}).get("payloads")
    payload = f"Payload, beyond that of '{robot.name}'" if is_loaded else "Payload"
    figures |= {"Delay": _text(found.delay, 1000, "ms"), payload: _text(found.payload, 1, "kg")}
    figures |= {
        _words(name).capitalize(): _text(found.shared[name], 1000, "ms") for name in ALL_JOINTS
    }
    outliers = "; ".join(sentence for *_, sentence in found.outliers())
    if outliers and after <= _POOR:
        return Verdict("bad", f"{outliers}. Check that before the next walk.", check, figures)
    if outliers:
        figures["Possibly"] = outliers
    if after > before + 0.0005:
        sentence = "The fitted robot is no nearer to the unseen data; keep the robot that you had."
        return Verdict("warning", sentence, "", figures)
    fell = f"The replay error on unseen data went from {before:.4f} to {after:.4f} rad"
    if after > _POOR:
        advice = "Check the gains" if found.has_hanging else "Add a bag of `identify`"
        return Verdict("warning", f"{fell}, which is still large. {advice}.", check, figures)
    return Verdict("good", f"{fell}, and no joint stands out.", check, figures)


def _remarks(found: Findings) -> list[str]:
    remarks = [f"{each.name}: {note}." for each in found.fit.recordings for note in each.notes]
    if kept := found.undetermined():
        parts = (
            _words(name) + f" ({', '.join(where)})" * (0 < len(where) < 12)
            for name, where in kept.items()
        )
        remarks.append(
            f"The data cannot determine these, which keep their defaults: {'; '.join(parts)}."
        )
    if pairs := found.confounded():
        listed = "; ".join(f"{_words(one)} and {_words(other)}" for one, other in pairs)
        remarks.append(
            f"These are hard to tell apart: {listed}. Their combination is fitted, and is known "
            "better than their intervals say."
        )
    if not found.has_walk:
        remarks.append(
            "Add a walking bag for the payload. Without one, the delay also lacks the time that "
            "the policy takes to answer."
        )
    if not found.has_hanging:
        remarks.append(
            "A bag of `identify` gives the motors' values more exactly than a walk does."
        )
    if found.payload.interval and found.payload.interval[1] < 0.0:
        remarks.append(
            "The robot is lighter than described, so the file has a lighter trunk. If a harness "
            "bore a part of its weight, record the walk again with the rope slack."
        )
    if found.payload.interval and found.payload.interval[0] <= FAMILIES["payload"].lowest:
        remarks.append(
            "The fit cannot make it lighter than that. If --robot has a payload that is no longer "
            "on the robot, delete it from that file, and fit again."
        )
    return remarks


def _values(found: Findings) -> dict[str, Any]:
    trial, single = found.fit.trial, {f"{name}_s": each for name, each in found.shared.items()}
    single |= {"delay_s": found.delay, "payload_kg": found.payload}
    errors: dict[str, Array | slice] = {"all": slice(None), **_kinds(trial)}
    return {
        "format_version": FORMAT_VERSION,
        **{name: each.value for name, each in single.items()},
        "payload_centre_m": [each.value for each in found.payload_centre],
        "intervals": {name: each.interval for name, each in single.items()},
        "joints": {
            f"{joint}_joint": {name: each.value for name, each in own.items()}
            | {"intervals": {name: each.interval for name, each in own.items()}}
            for joint, own in found.joints.items()
        },
        "undetermined": found.undetermined(),
        "confounded": found.confounded(),
        "outliers": [
            {"joint": f"{joint}_joint", "value": name, "sentence": sentence}
            for joint, name, sentence in found.outliers()
        ],
        "replay_error_rad": {
            name: dict(zip(("before", "after"), trial.rms(rows), strict=True))
            for name, rows in errors.items()
        },
        "fitted_s": round(WINDOW * len(found.fit.seen), 1),
        "unseen_s": round(WINDOW * len(trial.windows), 1),
    }


def _joint_table(found: Findings) -> list[str]:
    widths = {name: max(len(name), 8) + 2 for name in PER_JOINT}
    lines = [" " * 9 + "".join(f"{name:>{width}}" for name, width in widths.items())]
    for joint, own in found.joints.items():
        cells = {name: f"{each.value:g}" if each.interval else "-" for name, each in own.items()}
        lines.append(f"{joint:9}" + "".join(f"{cells[name]:>{widths[name]}}" for name in widths))
    return lines


def _page(found: Findings, name: str, origin: str, verdict: Verdict, remarks: list[str]) -> str:
    page, trial = Page(name, origin), found.fit.trial
    verdict.write(page)
    page.section("Values")
    marked = {(joint, value) for joint, value, _ in found.outliers()}
    rows: list[list[object]] = [[joint] for joint in found.joints]
    for row, (joint, own) in zip(rows, found.joints.items(), strict=True):
        for key, each in own.items():
            row.append(Marked(_text(each), "bad") if (joint, key) in marked else _text(each))
    header = [", ".join(filter(None, [_words(key), each.unit])) for key, each in PER_JOINT.items()]
    page.table(["Joint", *header], rows, "Each with its 95% interval.")
    if found.payload.value > 0.0:
        place = "; ".join(_text(each, 1, "m") for each in found.payload_centre)
        page.paragraph(f"The payload's centre, in x, y and z from the trunk's middle: {place}.")
    page.section("What the data cannot tell")
    for remark in (*remarks, _ALWAYS):
        page.paragraph(remark)
    page.section("Data that the fit did not see")
    page.paragraph(f"{METHOD} Before and after, it has the fitted delay.")
    for kind, among in _kinds(trial).items():
        leg = int(
            np.square(trial.before[among]).reshape(len(among), 4, -1).sum(axis=(0, 2)).argmax()
        )
        caption = f"{kind.capitalize()}: the {LEG_NAMES[leg]} leg, which was furthest off before."
        page.figure(_overlay(trial, among, leg), f"{caption} Each stretch starts anew.")
        page.figure(_errors(found, among), f"{kind.capitalize()}: all {len(among)} stretches.")
    return page.html()


def _overlay(trial: Trial, among: Array, leg: int) -> bytes:
    shown = among[max(len(among) - _SHOWN, 0) // 2 :][:_SHOWN]
    steps = np.arange(WARM_UP + EVERY - 1, trial.windows.angle.shape[1], EVERY)
    with drawing(2, 3, height=5.6, sharex=True) as (figure, axes):
        for column, joint in enumerate(range(3 * leg, 3 * leg + 3)):
            angles, errors = axes[:, column]
            for place, row in enumerate(shown):
                time = WINDOW * place + TIME_STEP * (steps - WARM_UP)
                recorded = trial.windows.angle[row, steps, joint]
                angles.plot(time, recorded, color=GREY, lw=4, alpha=0.45)
                for error, colour in ((trial.before, COLOURS[1]), (trial.after, COLOURS[0])):
                    angles.plot(time, recorded + error[row, joint], color=colour, lw=1)
                    errors.plot(time, error[row, joint], color=colour, lw=1)
            angles.set_title(f"{LEG_NAMES[leg]}_{SEGMENT_NAMES[column]}")
            errors.set_xlabel("time, s")
        axes[0, 0].set_ylabel("angle, rad")
        axes[1, 0].set_ylabel("simulated less recorded, rad")
        axes[0, 2].legend(["recorded", "before", "after"], loc="upper left", bbox_to_anchor=(1, 1))
    return png(figure)


def _errors(found: Findings, among: Array) -> bytes:
    trial = found.fit.trial
    with drawing(height=2.6) as (figure, axes):
        for side, label, errors in ((-1, "before", trial.before), (1, "after", trial.after)):
            rms = np.sqrt(np.square(errors[among]).mean(axis=(0, 2)))
            axes.bar(np.arange(12) + 0.2 * side, rms, 0.4, label=label, color=COLOURS[side < 0])
        axes.set_xticks(range(12), list(found.joints), fontsize=8)
        axes.set_ylabel("error, rad")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return png(figure)


def _kinds(trial: Trial) -> dict[str, Array]:
    kinds = {"hanging": trial.windows.hangs, "walking": ~trial.windows.hangs}
    return {name: np.flatnonzero(rows) for name, rows in kinds.items() if rows.any()}


def _text(estimate: Estimate, scale: float = 1.0, unit: str = "") -> str:
    value = f"{scale * estimate.value:.3g} {unit}".strip()
    if estimate.interval is None:
        return f"{value} (default)"
    return value + " ({:.3g} to {:.3g})".format(*(scale * end for end in estimate.interval))


def _words(name: str) -> str:
    return name.replace("_", " ")

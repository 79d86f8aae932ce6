"""What a replay found, as JSON, as a sentence and as a page."""

from pathlib import Path
from typing import Any

import numpy as np

from soft_locomotion.bags.analysis import tracking
from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.replay import TOLERANCE, Replay, choose_policy, replay
from soft_locomotion.bags.analysis.roles import Choices
from soft_locomotion.bags.analysis.run import Run
from soft_locomotion.bags.analysis.summary import FORMAT_VERSION
from soft_locomotion.bags.pages import plots, series
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.control.policy import Policy
from soft_locomotion.reports.data import json_text
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.reports.page import Page, Tone
from soft_locomotion.robot.description import JOINT_NAMES

_WORST_MOMENTS = 5
_APART = 1.0  # s between two of them


def write_replay(
    path: str, choices: Choices, policy: Policy | None, out: str | None, csv: bool
) -> tuple[dict[str, Any], list[str], Path]:
    """Replay a bag into the folder `out`. Return the JSON, the terminal's lines, and the page."""
    names = ["replay.html", "replay.json", *["replay.csv"] * csv]
    folder = OutputFolder(out or f"{Bag(path).name}_replay", names)
    run = read_run(path, choices, for_replay=True)
    result = replay(run, policy := policy or choose_policy(run))
    values = replay_values(run, policy, result)
    table = {"replay.csv": series.replay_csv(result)} if csv else {}
    folder.write({"replay.html": _page(values, result), "replay.json": json_text(values), **table})
    folder.remove({"replay.csv"} - set(table))
    lines = [_verdict(values), *(f"Note: {note}." for note in values["notes"])]
    return values, lines, folder.path / "replay.html"


def replay_values(run: Run, policy: Policy, result: Replay) -> dict[str, Any]:
    """Return the JSON object. The tracking error is the recorded run's."""
    size, time = np.abs(result.difference()[result.compared]), result.time[result.compared]
    values: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "bag": run.name,
        "duration_s": run.duration,
        "tracking_error": tracking.mean_error(run),
        "policy_file": str(policy.path),
        "policy_sha256": policy.sha256,
        "same_policy": run.policy_sha256 and run.policy_sha256 == policy.sha256,
        "steps": len(result.time),
        "steps_compared": len(time),
        "has_targets": bool(np.isfinite(result.recorded).any()),
        "lost_messages": run.lost_messages,
        **dict.fromkeys(("reproduced", "max_difference_rad", "rms_difference_rad")),
        **dict.fromkeys(("first_difference_s", "joints", "worst_moments")),
        "notes": [*run.notes, *result.notes, *_differing_contract(run, policy)],
    }
    if not len(time):
        return values
    largest = size.max(axis=1)
    moments: list[dict[str, object]] = []
    differing = time[largest > TOLERANCE]
    while len(moments) < _WORST_MOMENTS and largest[row := int(largest.argmax())] > TOLERANCE:
        joint = JOINT_NAMES[size[row].argmax()]
        moments.append({"time_s": float(time[row]), "joint": joint, "rad": float(largest[row])})
        largest[np.abs(time - time[row]) < _APART] = 0.0
    rms = np.sqrt(np.square(size).mean(axis=0))
    return values | {
        "reproduced": not len(differing),
        "max_difference_rad": float(size.max()),
        "rms_difference_rad": float(np.sqrt(np.square(rms).mean())),
        "first_difference_s": float(differing[0]) if len(differing) else None,
        "joints": {
            name: {"rms_rad": float(rms[joint]), "max_rad": float(size[:, joint].max())}
            for joint, name in enumerate(JOINT_NAMES)
        },
        "worst_moments": moments,
    }


def _verdict(values: dict[str, Any]) -> str:
    """Return the result in a sentence or two."""
    steps, compared = values["steps"], values["steps_compared"]
    lost = f" of a bag that has lost {count} messages" if (count := values["lost_messages"]) else ""
    if not compared:
        why = "has lost too much" if values["has_targets"] else "has no targets"
        return f"Replayed {steps} steps{lost}, and compared none: the bag {why}."
    counts = f"Replayed {steps} steps{lost} and compared {compared}"
    if values["reproduced"]:
        return f"{counts}: the recorded targets, to {values['max_difference_rad']:.1g} rad."
    worst = values["worst_moments"][0]
    return (
        f"{counts}: the targets differ from {values['first_difference_s']:.2f} s on, by "
        f"{values['rms_difference_rad']:.3g} rad RMS and at most {worst['rad']:.3g} rad "
        f"({worst['joint']} at {worst['time_s']:.2f} s)."
    )


def _page(values: dict[str, Any], result: Replay) -> str:
    whose = {True: "the recording's policy", False: "another policy than the recording's"}
    policy = f"{values['policy_file']} ({values['policy_sha256'][:12]})"
    relation = whose.get(values["same_policy"], "the bag names no policy")
    page = Page(f"Replay of {values['bag']}", f"{policy}: {relation}")
    tone: Tone = "good" if values["reproduced"] else "bad" if values["same_policy"] else "info"
    page.note(_verdict(values), tone)
    for note in values["notes"]:
        page.note(f"Note: {note}.", "warning")
    page.paragraph(
        "Each step gets the recorded sensors and the target that was really sent before it. So "
        "differences do not build up, and they do not show how this policy would have walked. A "
        "step is compared if the bag has its target and the policy's whole history before it."
    )
    if values["steps_compared"]:
        page.figure(plots.differences(result), "Replayed against recorded targets.")
        if moments := values["worst_moments"]:
            page.table(["Time, s", "Joint", "Difference, rad"], [list(m.values()) for m in moments])
        rows = [[name, *sizes.values()] for name, sizes in values["joints"].items()]
        page.table(["Joint", "RMS, rad", "Largest, rad"], rows)
    return page.html()


def _differing_contract(run: Run, policy: Policy) -> list[str]:
    if run.setup is None:
        return []
    ours, theirs = policy.metadata.contract, run.setup.contract
    notes = []
    if (ours.kp, ours.kd) != (theirs.kp, theirs.kd):
        notes.append("the policies have different gains, so equal targets are not equal torques")
    if ours.target_speed_limit != theirs.target_speed_limit:
        notes.append("the policies have different limits on the speed of their targets")
    if ours.period != theirs.period:
        notes.append("the policies have different periods; this one ran at the recording's")
    return notes

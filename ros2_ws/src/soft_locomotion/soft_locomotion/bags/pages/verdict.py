"""The verdict on a run, or on a comparison of runs. All of it follows from their JSON.

A run is bad after a fall, an emergency stop, a delay outside the trained range, or a poor tracking
error. It is unsure if the bag cannot show these. A comparison keeps the policy with the lowest
error among those without a fall or a stop. It is unsure if the runs' conditions differ.
"""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from soft_locomotion.bags.analysis.summary import UNKNOWN_END
from soft_locomotion.bags.analysis.tracking import walked_on
from soft_locomotion.reports.page import Marked
from soft_locomotion.reports.verdict import Verdict, command, judged

SOURCES = {
    "ground_truth": "the ground truth",
    "motion_capture": "motion capture",
    "estimator": "the robot's own estimate",
}
# A tracking error is poor above the loosest goal of `evaluate`, or above half of the command,
# unless it is no more than a stride's sway.
_POOR, _SWAY = 0.3, 0.15
_ALIKE = 0.05  # the share by which two errors have to differ
_OTHER_COMMANDS = 0.25  # likewise for the mean commands of two runs
_Values = Mapping[str, Any]


@dataclass(frozen=True)
class Source:
    """A bag as the user named it."""

    label: str
    path: str
    flags: Sequence[str] = ()  # those that choose its topics
    output: tuple[str, ...] = ()  # those that only `report` takes
    robot: str = ""  # the name or file of the robot that the run is compared with, if it is known

    def command(self, action: str, *more: str) -> str:
        """Return a `bag` command for this bag, with the user's flags."""
        words, output = command("bag", action, self.path), self.output * (action == "report")
        return " ".join([words, *map(shlex.quote, (*self.flags, *output, *more))])


def run_verdict(values: _Values, source: Source) -> Verdict:
    """Return the verdict on one run."""
    figures, watch = _headline_figures(values), source.command("view")
    if not values["loop"]["joint_states"]:  # there is nothing to draw
        watch = "" if "--csv" in source.output else source.command("report", "--csv")
    if fault := _fault(values):
        return Verdict("bad", f"{fault}.", watch, figures)
    if spare := values["spare_poses"]:
        watch = source.command("report", "--mocap", spare[0])
    if doubt := _doubt(values):
        return Verdict("warning", f"{doubt}.", watch, figures)
    if values["velocity_source"] == "ground_truth" and values["policy_file"]:
        watch = command("policy", "check", values["policy_file"])
    walk = f"The robot walked {values['walking_s']:.1f} s without a fall"
    return Verdict("good", f"{walk}; its tracking error was {error_text(values)}.", watch, figures)


def _headline_figures(values: _Values) -> dict[str, object]:
    """Return the figures that stand at the top, with falls and latency marked."""
    figures: dict[str, object] = {"Falls": falls_figure(values)}
    if stops := values["guard_trips"]:
        figures["Emergency stops"] = judged(len(stops), False)
    figures["Latency"] = latency_figure(values)
    if values["tracking_error"] is not None:
        figures["Tracking error"] = error_text(values)
        figures["Walked"] = f"{values['distance_m']:.2f} m in {values['walking_s']:.1f} s"
    if values["lost_messages"]:
        figures["Messages lost"] = judged(f"at least {values['lost_messages']}", None)
    return figures


def falls_figure(values: _Values) -> Marked:
    """A count of zero never stands alone where the bag may have missed a fall."""
    if falls := values["falls"]:
        return judged(falls, False)
    if falls is None:
        return judged("unknown", None)
    if values["guard_trips"]:
        return judged("none seen, but a stop lets the robot drop", None)
    return judged(0, True) if values["falls_certain"] else judged("none seen", None)


def latency_figure(values: _Values) -> Marked:
    """Return the delay, marked by the range that the policy was trained for."""
    latency = values["latency"]
    if (within := latency["within_trained_range"]) is not None:
        total, (low, high) = latency["total_delay_ms"], latency["trained_delay_ms"]
        place = "OUTSIDE" if not within else "within" if low <= total <= high else "at the edge of"
        return judged(f"{total:.1f} ms, {place} the trained {low:g} to {high:g} ms", within)
    for key, words in (
        ("total_delay_ms", "from sample to torque"),
        ("actuation_delay_ms", "from target to torque"),
        ("round_trip_ms", "to the motors and back"),
    ):
        if latency[key] is not None:
            return judged(f"{latency[key]:.1f} ms {words}", None)
    return judged("unknown", None)


def error_text(values: _Values) -> str:
    """Return the tracking error, and where its velocity comes from."""
    source = SOURCES[values["velocity_source"]]
    return f"{values['tracking_error']:.3f} by {source} ({values['velocity_topic']})"


def _fault(values: _Values) -> str | None:
    parts, error = [], values["tracking_error"]
    if stops := values["guard_trips"]:
        cause = stops[0]["cause"].rstrip(".")
        parts.append(f"had an emergency stop at {stops[0]['time_s']:.1f} s ({cause})")
    if falls := values["fall_times_s"]:
        fell = f"fell {len(falls)} times, first" if len(falls) > 1 else "fell"
        place = len(parts) if stops and stops[0]["time_s"] <= falls[0] else 0
        parts.insert(place, f"{fell} at {falls[0]:.1f} s")
    if values["latency"]["within_trained_range"] is False:
        parts.append(f"had a delay of {latency_figure(values).value}")
    if not parts and error and error > min(_POOR, max(_SWAY, 0.5 * values["mean_command"])):
        parts.append(f"followed its commands poorly: its tracking error was {error_text(values)}")
    return f"The robot {', and '.join(parts)}" if parts else None


def _doubt(values: _Values) -> str | None:
    if values["falls"] is None:
        return f"The bag cannot show whether the robot fell: {values['left_out']['falls']}"
    if not values["end_known"]:
        return f"The {UNKNOWN_END.format(values['modes'][-1]['mode'])}"
    if doubts := values["doubts"]:
        return f"No fall was seen, but {doubts[0].removeprefix('not used: ')}"
    if reason := values["left_out"].get("tracking_error"):
        return f"No fall was seen, but no walk can be judged: {reason}"
    return None


class _Candidate:
    """The runs of one policy."""

    def __init__(self, pairs: list[tuple[_Values, Source]]) -> None:
        self._pairs, runs = pairs, [run for run, _ in pairs]
        labels, self.file = ", ".join(source.label for _, source in pairs), runs[0]["policy_file"]
        self.name = f"{self.file} (of {labels})" if self.file else f"the policy of {labels}"
        self.is_safe = not any(run["falls"] or run["guard_trips"] for run in runs)
        self.mean_command = sum(run["mean_command"] or 0.0 for run in runs) / len(runs)
        errors = [run["tracking_error"] for run in runs]
        self.error = math.inf if None in errors else sum(errors) / len(errors)
        sources = {run["velocity_source"] for run in runs}
        by_estimate = f" by {SOURCES['estimator']}" if "estimator" in sources else ""
        self.error_text = f"{self.error:.3f}{by_estimate}"
        spans = [span for run in runs for span in walked_on(run["grounds"])]
        self.conditions = {
            "ground": {span["ground_sha256"] for span in spans},
            "slope": {span["slope_percent"] for span in spans},
            "stiffness": {span["stiffness"] for span in spans},
            "source of velocity": sources,
        }

    def worst_run(self) -> tuple[Verdict, str]:
        """Return the worst verdict, and the label of its run."""
        pairs = sorted(self._pairs, key=lambda pair: -(pair[0]["tracking_error"] or 0))
        verdicts = [(run_verdict(run, source), source.label) for run, source in pairs]
        return min(verdicts, key=lambda pair: ("bad", "warning", "good").index(pair[0].tone))


def comparison_verdict(runs: Sequence[_Values], sources: Sequence[Source]) -> Verdict:
    """Return which policy to keep, as far as the runs can tell."""
    policies: dict[object, list[tuple[_Values, Source]]] = {}
    for row, (run, source) in enumerate(zip(runs, sources, strict=True)):
        policies.setdefault(run["policy_sha256"] or row, []).append((run, source))
    candidates = map(_Candidate, policies.values())
    best, *others = sorted(candidates, key=lambda each: (not each.is_safe, each.error))
    worst, label = best.worst_run()
    in_worst = f"in {label}, {worst.sentence[0].lower()}{worst.sentence[1:]}"
    if not others:
        sentence = f"All {len(runs)} runs had one policy, so there is none to choose; at worst,"
        return Verdict(worst.tone, f"{sentence} {in_worst}", worst.next_command)
    if not best.is_safe:
        sentence = "Keep none of these policies: each had a fall or an emergency stop."
        return Verdict("bad", sentence, worst.next_command)
    safe = [other for other in others if other.is_safe]
    if unscored := [each for each in (best, *safe) if safe and each.error == math.inf]:
        sentence = f"The runs cannot tell which policy to keep: {unscored[0].name} has no"
        return Verdict("warning", f"{sentence} tracking error.", worst.next_command)
    files = [each.file for each in (best, *others)]
    side_by_side = command("evaluate", policy=files) if all(files) else worst.next_command
    reason = "it alone had no fall and no emergency stop"
    if safe:
        reason = f"its tracking error is {best.error_text}, against {safe[0].error_text}"
        if safe[0].error - best.error <= _ALIKE * best.error:
            sentence = f"Keep either {best.name} or {safe[0].name}: the first is hardly better;"
            return Verdict("warning", f"{sentence} {reason}.", side_by_side)
    for_now = f"Keep {best.name} for now: {reason}"
    if difference := _difference(best, others):
        sentence = f"{for_now}, but the bags do not show the same {difference}."
        return Verdict("warning", sentence, side_by_side)
    if worst.tone != "good":
        return Verdict(worst.tone, f"{for_now}; but {in_worst}", worst.next_command)
    if any(run["doubts"] for run in runs):
        reason += ", though the notes leave another run's figures unsure"
        return Verdict("warning", f"Keep {best.name}: {reason}.", worst.next_command)
    return Verdict("good", f"Keep {best.name}: {reason}.", worst.next_command)


def _difference(best: _Candidate, others: list[_Candidate]) -> str:
    """Return what, beside the policy, may have decided a comparison."""
    ours, pace = best.conditions, best.mean_command
    found = [key for key in ours if any(other.conditions[key] != ours[key] for other in others)]
    if any(abs(other.mean_command - pace) > _OTHER_COMMANDS * pace for other in others):
        found.append("commands")
    return " or ".join(filter(None, [", ".join(found[:-1]), *found[-1:]]))

"""The page for one run or several, and the sentences that the command prints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from soft_locomotion.arrays import Array
from soft_locomotion.bags import plots
from soft_locomotion.bags.analysis import Analysis
from soft_locomotion.reports.data import jsonable
from soft_locomotion.reports.page import Page
from soft_locomotion.reports.text import printable, show

_MOST_ROWS = 50
_MOST_CONFIGURATION = 20_000  # characters; a height field may be far longer
_Plot = Callable[[Analysis], bytes | None]
_PLOTS: tuple[_Plot, ...] = (
    plots.velocities,
    plots.modes,
    plots.gait,
    plots.effort,
    plots.intervals,
    plots.latency,
)
_SOURCES = {
    "ground_truth": "the ground truth",
    "motion_capture": "motion capture",
    "estimator": "the estimator",
}
# Each figure's label, and its keys in the JSON.
_HEADLINES = {
    "Tracking error": "tracking_error",
    "Falls": "falls",
    "Walked, s": "walking_s",
    "Power, W": "mean_power_w",
    "Cost of transport": "cost_of_transport",
}
_COMPARED = {
    **_HEADLINES,
    "Velocity from": "velocity_source",
    "Walked, m": "distance_m",
    "Duration, s": "duration_s",
    "Duty factor": "gait.duty_factor",
    "Clearance, m": "gait.clearance_m",
    "Slip, m/s": "gait.slip_m_s",
    "Loop rate, Hz": "loop.joint_states.rate_hz",
    "Jitter, ms": "loop.joint_states.jitter_ms",
    "Gaps": "loop.joint_states.gaps",
    "State to target, p99, ms": "latency.state_to_target_ms.p99",
    "Actuation delay, ms": "latency.actuation_delay_ms",
    "Sample to torque, ms": "latency.total_delay_ms",
    "Ground": "configuration.arguments.ground",
}


@dataclass(frozen=True)
class Chapter:
    """What the page needs of one run, without the run's long arrays."""

    label: str
    values: dict[str, Any]
    figures: dict[_Plot, bytes | None]
    error_line: tuple[Array, Array] | None

    @classmethod
    def of(cls, analysis: Analysis, label: str) -> "Chapter":
        """Draw a run's figures."""
        figures = {plot: plot(analysis) for plot in _PLOTS}
        return cls(label, jsonable(analysis.values), figures, plots.error_line(analysis))

    def get(self, keys: str) -> Any:
        """Return the value under dotted keys, or None."""
        value: Any = self.values
        for key in keys.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def sentences(self) -> list[str]:
        """Return the run in a few lines, for a terminal."""
        values, get = self.values, self.get
        parts = [f"{values['duration_s']:.1f} s"]
        if values["tracking_error"] is not None:
            parts.append(f"tracking error {values['tracking_error']:.3f} by {self._source()}")
        if values["falls"] is not None:
            parts.append(f"falls: {values['falls']}")
        lines = [f"{self.label}: {', '.join(parts)}."]
        lines += [
            f"  Stopped at {t['time_s']:.1f} s: {t['cause']}" for t in get("guard_trips") or ()
        ]
        lines += [f"  {sentence}" for sentence in self._delay_sentences()]
        lines += [f"  Note: {note}." for note in values["notes"]]
        if values["left_out"]:
            lines.append(f"  Left out: {', '.join(map(_words, values['left_out']))}.")
        return [printable(line) for line in lines]

    def write(self, page: Page, alone: bool) -> None:
        """Add the run's sections."""
        if not alone:
            page.section(self.label)
        page.facts({label: self.get(keys) for label, keys in _HEADLINES.items()})
        for note in self.values["notes"]:
            page.note(f"Note: {note}.", "warning")
        topics = {
            "Tracking": self._tracking,
            "Modes and guards": self._modes,
            "Gait": self._gait,
            "Torque and power": self._effort,
            "Loop": self._loop,
            "Latency": self._latency,
        }
        needs = ("velocity_source", "modes", "gait", "torque", "loop", "latency")
        for (heading, write), keys in zip(topics.items(), needs, strict=True):
            if self.get(keys):
                if alone:
                    page.section(heading)
                write(page)
        if alone:
            page.section("The bag")
        self._contents(page)

    def _source(self) -> str:
        return f"{_SOURCES[self.values['velocity_source']]} ({self.values['velocity_topic']})"

    def _figure(self, page: Page, plot: _Plot, caption: str) -> None:
        if png := self.figures[plot]:
            page.figure(png, caption)

    def _tracking(self, page: Page) -> None:
        page.paragraph(f"Velocity comes from {self._source()}.")
        if self.values["velocity_source"] == "estimator":
            page.note("An estimate is no measurement: the true error may be larger.", "warning")
        self._figure(page, plots.velocities, "Velocities in the trunk's frame, and their error.")
        if errors := self.values["mean_absolute_error"]:
            header = ["Tracking error", "vx, m/s", "vy, m/s", "wz, rad/s", "Estimator, m/s"]
            row = [self.get("tracking_error"), *errors.values(), self.get("estimator_error_m_s")]
            page.table(header, [row], "Means while walking: of the error's norm, and of its parts.")

    def _modes(self, page: Page) -> None:
        values = self.values
        self._figure(page, plots.modes, "The mode machine.")
        events = [
            *((trip["time_s"], "guard trip", trip["cause"]) for trip in values["guard_trips"]),
            *((time, "fall", "") for time in values["fall_times_s"] or ()),
            *((warning["time_s"], "warning", warning["message"]) for warning in values["warnings"]),
        ]
        if not values["guard_trips"]:
            page.paragraph("No guard tripped.")
        if events:
            caption = f"{len(events) - _MOST_ROWS} more are in the JSON." * (
                len(events) > _MOST_ROWS
            )
            page.table(["Time, s", "Event", "Cause"], sorted(events[:_MOST_ROWS]), caption)

    def _gait(self, page: Page) -> None:
        self._figure(page, plots.gait, "Contact is estimated from the joints' torques.")
        page.table(
            ["Foot", "Steps", "Duty factor", "Stride, s", "Clearance, m", "Slip, m/s"],
            [[leg, *figures.values()] for leg, figures in self.get("gait.legs").items()],
            "Clearance counts from where the foot stood, on soft ground below the surface.",
        )

    def _effort(self, page: Page) -> None:
        self._figure(page, plots.effort, "Power is the sum of |torque x speed| over the joints.")
        torque = list(self.values["torque"].items())
        cells = [f"{joint['rms_nm']:.1f} / {joint['peak_nm']:.1f}" for _, joint in torque]
        rows = [[torque[first][0][:2], *cells[first : first + 3]] for first in range(0, 12, 3)]
        page.table(
            ["Leg", "Hip", "Thigh", "Calf"], rows, "N m: RMS while walking / peak of the run."
        )
        if battery := self.values["battery"]:
            header = ["Battery's first charge", "Last charge", "Mean power while walking, W"]
            page.table(header, [list(battery.values())])

    def _loop(self, page: Page) -> None:
        self._figure(page, plots.intervals, "The time between the stamps of two messages.")
        if rows := [[role, *loop.values()] for role, loop in self.values["loop"].items() if loop]:
            header = ["Topic", "Messages", "Rate, Hz", "Jitter, ms", "Gaps", "Longest interval, ms"]
            page.table(
                header, rows, "A gap is over 1.5 usual intervals; rate and jitter omit gaps."
            )

    def _latency(self, page: Page) -> None:
        latency = self.values["latency"]
        if sentences := self._delay_sentences():
            within = latency["within_trained_range"]
            page.note(
                " ".join(sentences), "info" if within is None else "good" if within else "bad"
            )
        else:
            page.note(f"Actuation delay: {self.values['left_out']['actuation_delay']}.")
        self._figure(page, plots.latency, "A sharp valley means that the delay is well determined.")
        times = {
            "State to target: the controller": latency["state_to_target_ms"],
            "State to command: all of the stack, by the driver": latency["state_to_command_ms"],
        }
        if rows := [[label, *figures.values()] for label, figures in times.items() if figures]:
            page.table(["ms", "Median", "99th percentile", "Worst"], rows)

    def _delay_sentences(self) -> list[str]:
        latency = self.values["latency"]
        if (delay := latency["actuation_delay_ms"]) is None:
            return []
        lag, total = latency["servo_lag_ms"], latency["total_delay_ms"]
        sentences = [f"Actuation delay {delay:.1f} ms, apart from a servo lag of {lag:.0f} ms."]
        if (within := latency["within_trained_range"]) is not None:
            low, high = latency["trained_delay_ms"]
            sentences.append(
                f"Sample to torque {total:.1f} ms, {'within' if within else 'OUTSIDE'} the "
                f"{low:g} to {high:g} ms that the policy was trained for."
            )
        return sentences

    def _contents(self, page: Page) -> None:
        values = self.values
        if values["left_out"]:
            rows = [[_words(key), why] for key, why in values["left_out"].items()]
            page.table(["Left out", "Because"], rows)
        page.table(["Role", "Topic"], values["topics"].items())
        keys = ("policy_file", "policy_sha256", "configuration")
        if setup := {key: values[key] for key in keys if values[key]}:
            text = yaml.safe_dump(
                setup, allow_unicode=True, default_flow_style=None, sort_keys=False
            )
            page.code(text[:_MOST_CONFIGURATION])


def report_page(chapters: Sequence[Chapter]) -> str:
    """Return the HTML for one run, or for several side by side and then each by itself."""
    if len(chapters) == 1:
        page = Page(chapters[0].label, f"A run of {show(chapters[0].values['duration_s'])} s")
        chapters[0].write(page, alone=True)
        return page.html()
    page = Page(f"{len(chapters)} runs compared")
    page.section("Side by side")
    rows = [[label, *(run.get(keys) for run in chapters)] for label, keys in _COMPARED.items()]
    trips = [run.get("guard_trips") for run in chapters]
    rows.insert(2, ["Guard trips", *(None if found is None else len(found) for found in trips)])
    rows.append(["Policy", *((run.get("policy_sha256") or "")[:12] or None for run in chapters)])
    page.table(["", *(run.label for run in chapters)], rows)
    if len({run.get("velocity_source") == "estimator" for run in chapters}) > 1:
        page.note("Some velocities are measured and some estimated: compare with care.", "warning")
    if lines := {run.label: run.error_line for run in chapters if run.error_line}:
        page.figure(plots.comparison(lines), "Tracking error, averaged over at least a stride.")
    for run in chapters:
        run.write(page, alone=False)
    return page.html()


def _words(key: str) -> str:
    return key.removesuffix("_w").replace("_", " ")

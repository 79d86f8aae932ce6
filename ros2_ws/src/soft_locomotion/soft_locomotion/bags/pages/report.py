"""The page for one run or several, and the sentences that the command prints."""

import dataclasses
import itertools
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.recording import launch_arguments, recorded_robot
from soft_locomotion.bags.analysis.roles import Choices
from soft_locomotion.bags.analysis.summary import FORMAT_VERSION, Analysis
from soft_locomotion.bags.analysis.tracking import walked_on
from soft_locomotion.bags.pages import plots, series, verdict
from soft_locomotion.bags.pages.fit_report import METHOD
from soft_locomotion.bags.pages.verdict import Source, error_text
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.reports.data import json_text, jsonable
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.reports.page import Page
from soft_locomotion.reports.text import show
from soft_locomotion.reports.verdict import Verdict, command, judged
from soft_locomotion.robot.files import load_robot
from soft_locomotion.util.arrays import Array

_MOST_BAGS = 16
_MOST_ROWS = 50
_MOST_CONFIGURATION = 20_000  # characters; a height field may be far longer
# Each figure's label, and its keys in the JSON.
_COMPARED = {
    "Walked, s": "walking_s",
    "Walked, m": "distance_m",
    "Duration, s": "duration_s",
    "Power, W": "mean_power_w",
    "Cost of transport": "cost_of_transport",
    "Share of time on the ground (duty factor)": "gait.duty_factor",
    "Foot clearance, m": "gait.clearance_m",
    "Foot slip, m/s": "gait.slip_m_s",
    "Loop rate, Hz": "loop.joint_states.rate_hz",
    "Loop jitter, ms": "loop.joint_states.jitter_ms",
    "Gaps in the loop": "loop.joint_states.gaps",
    "Controller's response, 99th percentile, ms": "latency.state_to_target_ms.p99",
    "Target to torque, ms": "latency.actuation_delay_ms",
    "Sample to torque, ms": "latency.total_delay_ms",
    "Simulator's replay error, rad": "simulator.replay_error_rad",
}
_CONDITIONS = {
    "Ground": "ground",
    "Slope, %": "slope_percent",
    "Stiffness, times its own": "stiffness",
}


@dataclass(frozen=True)
class Chapter:
    """What the page needs of one run, without the run's long arrays."""

    source: Source
    verdict: Verdict
    values: dict[str, Any]
    figures: dict[str, bytes | None]  # by section
    error_line: tuple[Array, Array] | None

    @classmethod
    def of(cls, analysis: Analysis, source: Source) -> "Chapter":
        """Judge a run, and draw its figures."""
        figures, values = plots.run_figures(analysis), jsonable(analysis.values)
        found = verdict.run_verdict(values, source)
        values["verdict"] = found.values()
        return cls(source, found, values, figures, plots.error_line(analysis))

    def get(self, keys: str) -> Any:
        """Return the value under dotted keys, or None."""
        value: Any = self.values
        for key in keys.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def sentences(self) -> list[str]:
        """Return what a terminal shows of the run after its verdict."""
        values = self.values
        stops = values["guard_trips"] or ()
        lines = [f"  Stopped at {stop['time_s']:.1f} s: {stop['cause']}" for stop in stops]
        lines += [f"  {sentence}" for sentence in self._delay_sentences()]
        lines += [f"  {sentence}" for sentence in self._simulator_sentences()]
        lines += [f"  Note: {note}." for note in values["notes"]]
        if values["left_out"]:
            lines.append(f"  Left out: {', '.join(map(_words, values['left_out']))}.")
        return lines

    def write(self, page: Page, alone: bool) -> None:
        """Add the run's sections."""
        if not alone:
            page.section(self.source.label)
            page.paragraph(self.origin())
        self.verdict.write(page)
        for note in self.values["notes"]:
            page.note(f"Note: {note}.", "warning")
        for heading, needed, write in (
            ("Tracking", "velocity_source", self._tracking),
            ("Modes and stops", "modes", self._modes),
            ("Gait", "gait", self._gait),
            ("Torque and power", "torque", self._effort),
            ("Loop", "loop", self._loop),
            ("Latency", "latency", self._latency),
            ("The simulator", "simulator", self._simulator),
        ):
            if self.values[needed]:
                if alone:
                    page.section(heading)
                write(page)
        if alone:
            page.section("The bag")
        self._contents(page)

    def origin(self) -> str:
        """Return the bag's path, and the run's length and date."""
        date = f", recorded {self.values['recorded']}" if self.values["recorded"] else ""
        return f"{self.values['path']}: a run of {self.values['duration_s']:.1f} s{date}"

    def condition(self, key: str) -> str | None:
        """Return one thing about the grounds that the robot walked on, in their order."""
        spans = walked_on(self.values["grounds"])
        shown = [text for text, _ in itertools.groupby(show(span[key]) for span in spans)]
        if len(shown) > 4:
            shown[2:-1] = ["..."]
        return ", then ".join(shown) or None

    def _figure(self, page: Page, name: str, caption: str) -> None:
        if png := self.figures[name]:
            page.figure(png, caption)

    def _tracking(self, page: Page) -> None:
        source, topic = self.values["velocity_source"], self.values["velocity_topic"]
        page.paragraph(f"Velocity comes from {verdict.SOURCES[source]} ({topic}).")
        if source == "estimator":
            page.note("This is only an estimate. The true error may be larger.", "warning")
        self._figure(page, "velocities", "Velocities in the trunk's frame, and their error.")
        if errors := self.values["mean_absolute_error"]:
            header = ["Tracking error", "Forward, m/s", "Left, m/s", "Turn, rad/s"]
            header.append("Error of the robot's own estimate, m/s")
            row = [error_text(self.values), *errors.values(), self.get("estimator_error_m_s")]
            page.table(header, [row], "Means while walking: of the error's norm, and of its parts.")
        if spans := walked_on(self.values["grounds"]):
            keys = (*_CONDITIONS.values(), "start_s", "walking_s", "tracking_error")
            longest = sorted(spans, key=lambda span: -span["walking_s"])[:_MOST_ROWS]
            rows = [[span[key] for key in keys] for span in spans if span in longest]
            header = [*_CONDITIONS, "From, s", "Walked, s", "Tracking error"]
            page.table(header, rows, _more(len(spans)))

    def _modes(self, page: Page) -> None:
        values = self.values
        self._figure(page, "modes", "The mode machine.")
        events = [
            *((trip["time_s"], "emergency stop", trip["cause"]) for trip in values["guard_trips"]),
            *((time, "fall", "") for time in values["fall_times_s"] or ()),
            *((warning["time_s"], "warning", warning["message"]) for warning in values["warnings"]),
        ]
        if not values["guard_trips"]:
            page.paragraph("The bag holds no emergency stop.")
        if events:
            rows = sorted(events[:_MOST_ROWS])
            page.table(["Time, s", "Event", "Cause"], rows, _more(len(events)))

    def _gait(self, page: Page) -> None:
        self._figure(page, "gait", "Contact is estimated from the joints' torques.")
        page.table(
            ["Foot", "Steps", "Duty factor", "Stride, s", "Clearance, m", "Slip, m/s"],
            [[leg, *figures.values()] for leg, figures in self.get("gait.legs").items()],
            "Clearance counts from where the foot stood. On soft ground that is below the surface.",
        )

    def _effort(self, page: Page) -> None:
        power, cost = self.values["mean_power_w"], self.values["cost_of_transport"]
        page.facts({"Mean power while walking, W": power, "Cost of transport": cost})
        self._figure(page, "effort", "Power is the sum of |torque x speed| over the joints.")
        torque = list(self.values["torque"].items())
        cells = [f"{joint['rms_nm']:.1f} / {joint['peak_nm']:.1f}" for _, joint in torque]
        rows = [[torque[first][0][:2], *cells[first : first + 3]] for first in range(0, 12, 3)]
        caption = "Torque, N m: RMS while walking / peak of the run."
        page.table(["Leg", "Hip", "Thigh", "Calf"], rows, caption)
        if battery := self.values["battery"]:
            header = ["Battery at the start, %", "At the end, %", "Its power while walking, W"]
            *charges, watts = battery.values()
            page.table(header, [[*(charge and 100 * charge for charge in charges), watts]])

    def _loop(self, page: Page) -> None:
        self._figure(page, "intervals", "The time between the stamps of two messages.")
        if rows := [[role, *loop.values()] for role, loop in self.values["loop"].items() if loop]:
            header = ["Topic", "Messages", "Rate, Hz", "Jitter, ms", "Gaps", "Longest interval, ms"]
            caption = "A gap is over 1.5 usual intervals. Rate and jitter leave out the gaps."
            page.table(header, rows, caption)

    def _latency(self, page: Page) -> None:
        latency = self.values["latency"]
        for sentence in self._delay_sentences():
            page.paragraph(sentence)
        if reason := self.values["left_out"].get("actuation_delay"):
            page.paragraph(f"There is no delay from target to torque, since {reason}.")
        self._figure(page, "latency", "A sharp minimum means that the delay is well determined.")
        times = {
            "State to target: the controller": latency["state_to_target_ms"],
            "State to command: all of the stack, by the driver": latency["state_to_command_ms"],
        }
        if rows := [[label, *figures.values()] for label, figures in times.items() if figures]:
            page.table(["", "Median, ms", "99th percentile, ms", "Worst, ms"], rows)

    def _delay_sentences(self) -> list[str]:
        latency, sentences = self.values["latency"], []
        if (delay := latency["actuation_delay_ms"]) is not None:
            lag = f"apart from a servo lag of {latency['servo_lag_ms']:.0f} ms"
            sentences.append(f"A target became torque after {delay:.1f} ms, {lag}.")
        if (trip := latency["round_trip_ms"]) is not None:
            sentences.append(f"Before standing, the motors echoed a command after {trip:.1f} ms.")
        return sentences

    def _simulator(self, page: Page) -> None:
        first, *commands = self._simulator_sentences()
        page.paragraph(first)
        for line in commands:
            page.code(line.strip())
        page.paragraph(f"The simulated robot is {self.values['robot']}. {METHOD}")

    def _simulator_sentences(self) -> list[str]:
        if (found := self.values["simulator"]) is None:
            return []
        error, fitted = found["replay_error_rad"], found["after_rough_fit_rad"]
        misses = f"The simulator misses this run's joint angles by {error:.4f} rad"
        if not found["fit_again"]:
            return [f"{misses}. A new fit would gain little."]
        # One walk tells less than an earlier fit knew. So build on its file, and keep that.
        source, out = self.source, f"go1_{self.values['bag']}.yaml"
        fit = command("robot", "fit", source.path, out=out, robot=source.robot or None)
        words = " ".join(filter(None, [fit, shlex.join(source.flags)]))
        return [f"{misses}, and after a rough fit by {fitted:.4f}. Fit again:", f"  {words}"]

    def _contents(self, page: Page) -> None:
        values = self.values
        if values["left_out"]:
            rows = [[_words(key), why] for key, why in values["left_out"].items()]
            page.table(["Left out", "Because"], rows)
        page.table(["Role", "Topic"], values["topics"].items())
        keys = ("policy_file", "policy_sha256", "configuration")
        if setup := {key: values[key] for key in keys if values[key]}:
            style: dict[str, Any] = {"default_flow_style": None, "sort_keys": False}
            page.paragraph("The run was launched with:")
            page.code(yaml.safe_dump(setup, allow_unicode=True, **style)[:_MOST_CONFIGURATION])


def write_report(
    paths: list[str],
    robot: str | None,
    choices: Choices,
    flags: list[str],
    out: str | None,
    csv: bool,
) -> tuple[dict[str, Any], list[str], Path]:
    """Report on one bag or compare several. Return the JSON, the terminal's lines, and the page.

    `flags` are the command line's words for `choices`, and `out` is the folder. Without a `robot`,
    each run has the one that its bag names.
    """
    given = load_robot(robot) if robot else None
    if len(paths) > _MOST_BAGS:
        raise SoftLocomotionError(f"{len(paths)} bags; one page compares up to {_MOST_BAGS}")
    names, alone = [Bag(path).name for path in paths], len(paths) == 1
    tables = [f"series{'' if alone else f'_{row + 1}'}.csv" for row in range(len(names))]
    default = f"{names[0] if alone else 'comparison'}_report"
    folder = OutputFolder(out or default, ["report.html", "report.json", *tables * csv])
    output = (("--out", out) if alone and out else ()) + ("--csv",) * csv
    output += ("--robot", robot) if robot else ()
    runs, files = [], dict[str, str | bytes]()
    for row, (path, name) in enumerate(zip(paths, names, strict=True)):
        run = read_run(path, choices)
        analysis = Analysis(run, given or recorded_robot(run))
        analysis.add_simulator_error()
        label = name if names.count(name) == 1 else f"{name} ({row + 1})"
        compared = str(robot or launch_arguments(run).get("robot") or "")
        runs.append(Chapter.of(analysis, Source(label, path, flags, output, compared)))
        if csv:
            files[tables[row]] = series.run_csv(analysis)
        del analysis, run  # before the next long run is read
    values, lines = runs[0].values, [runs[0].verdict.text(), *runs[0].sentences()]
    if not alone:
        overall = _compare(runs)
        values = {"format_version": FORMAT_VERSION, "verdict": overall.values()}
        values |= {key: [run.get(key) for run in runs] for key in ("tracking_error", "duration_s")}
        values["bags"], lines = [run.values for run in runs], [overall.text()]
        for each in runs:
            own = dataclasses.replace(each.verdict, next_command="")
            lines += [f"{each.source.label}: {own.text()}", *each.sentences()]
    folder.write({"report.html": report_page(runs), "report.json": json_text(values), **files})
    folder.remove({path.name for path in folder.path.glob("series*.csv")} - set(files))
    return values, lines, folder.path / "report.html"


def _compare(runs: Sequence[Chapter]) -> Verdict:
    return verdict.comparison_verdict([run.values for run in runs], [run.source for run in runs])


def report_page(chapters: Sequence[Chapter]) -> str:
    """Return the HTML for one run, or for several side by side and then each by itself."""
    if len(chapters) == 1:
        page = Page(chapters[0].source.label, chapters[0].origin())
        chapters[0].write(page, alone=True)
        return page.html()
    page = Page(f"{len(chapters)} runs compared", ", ".join(run.get("path") for run in chapters))
    _compare(chapters).write(page)
    page.section("Side by side")
    columns = [_column(run) for run in chapters]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    page.table(["", *(run.source.label for run in chapters)], rows)
    if len({run.get("velocity_source") == "estimator" for run in chapters}) > 1:
        page.note("Some velocities are measured and some estimated: compare with care.", "warning")
    if lines := {run.source.label: run.error_line for run in chapters if run.error_line}:
        page.figure(plots.comparison(lines), "Tracking error, averaged over at least a stride.")
    for run in chapters:
        run.write(page, alone=False)
    return page.html()


def _column(run: Chapter) -> dict[str, object]:
    values, stops = run.values, run.values["guard_trips"]
    return {
        "Falls": verdict.falls_figure(values),
        "Emergency stops": None if stops is None else judged(len(stops), not stops),
        "Latency": verdict.latency_figure(values),
        "Tracking error": None if values["tracking_error"] is None else error_text(values),
        "Policy": values["policy_file"],
        "Policy's SHA-256": (values["policy_sha256"] or "")[:12] or None,
        **{label: run.condition(key) for label, key in _CONDITIONS.items()},
        **{label: run.get(keys) for label, keys in _COMPARED.items()},
    }


def _more(count: int) -> str:
    return f"{count - _MOST_ROWS} more are in the JSON." * (count > _MOST_ROWS)


def _words(key: str) -> str:
    return key.removesuffix("_w").replace("_", " ")

"""What a bag's report comes to: stops, grounds, the delay's range, and which policy to keep."""

import collections
import dataclasses
import json
import shlex

import numpy as np
import pytest

import bag_support as bags
from bag_support import EPOCH, Entry, diagnostics, text, write_bag
from soft_locomotion.bags.analysis import summary as analysis
from soft_locomotion.bags.analysis.delay import Delay
from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.run import Series
from soft_locomotion.bags.pages.report import Chapter, report_page
from soft_locomotion.bags.pages.verdict import Source, comparison_verdict, run_verdict
from soft_locomotion.cli.main import main
from soft_locomotion.robot.description import go1

SOURCE, SECOND = Source("run", "runs/run"), 10**9


def robot_run(*statuses):
    """A robot that follows its commands for a second; then each (s, node, mode, cause)."""
    kept = ("/joint_states", "/odom", "/mode", "/diagnostics")
    run = [e for e in bags.known_run() if e.topic in kept and e.time <= EPOCH + SECOND]
    for entry in [e for e in run if e.topic == "/odom"]:
        entry.message.twist.twist = bags.twist(*bags.VELOCITY)
        run.append(Entry("/cmd_vel", entry.time, bags.twist(*bags.VELOCITY)))
    for seconds, node, mode, cause in statuses:
        ns = EPOCH + round(seconds * SECOND)
        if node == "/robot":
            run.append(Entry("/mode", ns, text(mode)))
        if cause is not None:
            status = diagnostics(ns, node, 2 * bool(cause), cause or mode, mode)
            run.append(Entry("/diagnostics", ns, status))
    return sorted(run, key=lambda entry: entry.time)


STOP = "emergency_stop"


@pytest.mark.parametrize(
    ("statuses", "causes"),
    [
        ([(1.1, "/robot", STOP, "no targets")], ["no targets"]),
        ([(t, "/controller", STOP, "the node died") for t in (1.5, 2.5)], ["the node died"]),
        ([(1.1, node, STOP, "Ctrl-C") for node in ("/robot", "/controller")], ["Ctrl-C"]),
        (
            [
                (0.6, "/robot", STOP, "hot"),
                (0.7, "/robot", "passive", ""),
                (1.1, "/robot", STOP, None),
            ],
            ["hot", "cause not recorded"],
        ),
        (
            [
                (0.6, "/robot", STOP, "hot"),
                (0.7, "/robot", "passive", ""),
                (1.1, "/robot", STOP, "hot"),
            ],
            ["hot", "hot"],
        ),
    ],
)
def test_every_stop_is_reported_and_never_with_a_bare_count_of_falls(tmp_path, statuses, causes):
    values = bags.figures(write_bag(tmp_path / "bag", robot_run(*statuses)))
    assert [stop["cause"] for stop in values["guard_trips"]] == causes
    assert (values["modes"][-1]["mode"], values["end_known"]) == (STOP, True)
    verdict = run_verdict(values, SOURCE)
    assert (verdict.tone, causes[0] in verdict.sentence) == ("bad", True)
    assert "Falls: none seen, but a stop" in verdict.text()


def test_a_robots_bag_that_ends_upright_has_an_unknown_end(tmp_path):
    verdict = run_verdict(bags.figures(write_bag(tmp_path / "bag", robot_run())), SOURCE)
    assert verdict.text().startswith("UNSURE: The run's end is unknown")
    assert "Falls: none seen (unsure)" in verdict.text()


def test_the_verdict_and_the_users_own_flags_come_first(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    bag = write_bag(tmp_path / "Ann's run", robot_run((1.0, "/robot", "passive", "")))
    flags = ["--namespace", "/", "--topic", "imu=none"]
    assert main(["bag", "report", bag.name, *flags, "--out", "out"]) == 0
    first, second, third, *_ = capsys.readouterr().out.splitlines()
    assert first.startswith("GOOD: The robot walked 0.5 s without a fall")
    assert first.endswith("0.000 by the robot's own estimate (/odom).")
    assert shlex.split(second) == ["Next:", "soft-locomotion", "bag", "view", bag.name, *flags]
    assert third.strip() == "Falls: 0 (good)"
    page = (tmp_path / "out" / "report.html").read_text().replace("&#x27;", "'")
    assert page.index(f"{bag}: a run of 1.0 s, recorded 2023-11-1") < page.index(first)
    assert page.index(first) < page.index("Latency</dt>") < page.index("<h2>")


@pytest.fixture(scope="module")
def recorded():
    return read_run(bags.RECORDED)


@pytest.fixture
def judge(recorded, monkeypatch):
    """Return the figures of a good simulated run with changes, as if its delay were known."""

    def figures(delay=0.02, **changes):
        monkeypatch.setattr(analysis, "estimate_delay", lambda *_: Delay(delay, 0.0, 0.025))
        velocity = recorded.truth.linear_velocity[:, :2]
        followed = np.column_stack([velocity, recorded.truth.angular_velocity[:, 2]])
        changes = {"command": Series(recorded.truth.time - 1e-3, followed), **changes}
        return analysis.Analysis(dataclasses.replace(recorded, **changes), go1()).values

    return figures


@pytest.mark.parametrize(
    ("delay", "words", "tone"),
    [
        (20, "within", "good"),
        (35.5, "at the edge of", "good"),
        (4.5, "at the edge of", "good"),
        (37, "OUTSIDE", "bad"),
    ],
)
def test_a_delay_is_outside_only_by_more_than_its_estimate_may_err(judge, delay, words, tone):
    verdict = run_verdict(judge(delay / 1000), SOURCE)
    assert f"Latency: {delay:.1f} ms, {words} the trained 5 to 35 ms ({tone})" in verdict.text()
    assert verdict.tone == tone


def test_lost_messages_leave_no_good_verdict(judge):
    verdict = run_verdict(judge(lost_messages=70, lost_spans=[(1.0, 1.3)]), SOURCE)
    assert (verdict.tone, verdict.figures["Falls"].tone) == ("warning", "warning")


def scenes(*settings):
    keys = ("name", "slope", "stiffness", "ground")
    texts = [json.dumps(dict(zip(keys, (*row[1:], row[1]), strict=True))) for row in settings]
    return Series(np.array([row[0] for row in settings], float), np.array(texts, object))


def test_a_changed_ground_is_reported_and_compared_with_slope_and_stiffness(judge):
    walk = next(span for span in judge()["modes"] if span["mode"] == "walking")
    change = walk["start_s"] + 0.2
    changed = judge(
        scenes=scenes((0, "mattress", 0, 1), (0.01, "foam", 0, 1), (change, "sand", 12, 0.5))
    )
    assert [span["ground"] for span in changed["grounds"]] == ["mattress", "foam", "sand"]
    assert changed["grounds"][1]["walking_s"] == pytest.approx(0.2, abs=0.011)
    assert "to sand (slope 12%, stiffness x 0.5)" in changed["notes"][0]
    chapters = [
        Chapter(SOURCE, run_verdict(values, SOURCE), values, collections.defaultdict(bytes), None)
        for values in (changed, judge())
    ]
    page = report_page(chapters)
    assert all(cell in page for cell in (">foam, then sand<", ">0, then 12<", ">1, then 0.5<"))


@pytest.mark.parametrize(
    ("old", "new", "tone", "start"),
    [
        (
            {},
            {"tracking_error": 0.05},
            "good",
            "Keep new.onnx (of new): its tracking error is 0.050",
        ),
        ({}, {"tracking_error": 0.05, "falls": 1}, "good", "Keep old.onnx (of old): it alone had"),
        ({"falls": 1}, {"falls": 1}, "bad", "Keep none"),
        ({}, {"tracking_error": 0.099}, "warning", "Keep either"),
        (
            {},
            {"tracking_error": 0.05, "grounds": None},
            "warning",
            "Keep new.onnx (of new) for now",
        ),
        ({}, {"policy_sha256": "old"}, "good", "All 2 runs had one policy"),
    ],
)
def test_a_comparison_says_which_policy_to_keep(judge, old, new, tone, start):
    good = judge() | {"tracking_error": 0.1}
    runs = [
        good | {"policy_file": f"{name}.onnx", "policy_sha256": name} | changes
        for name, changes in (("old", old), ("new", new))
    ]
    verdict = comparison_verdict(runs, [Source("old", "old"), Source("new", "new")])
    assert (verdict.tone, verdict.sentence[: len(start)]) == (tone, start)


def test_a_report_never_suggests_itself(judge):
    values = judge(joints=None) | {"policy_file": None}
    assert run_verdict(values, SOURCE).next_command.endswith("report runs/run --csv")
    assert not run_verdict(values, Source("run", "runs/run", (), ("--csv",))).next_command

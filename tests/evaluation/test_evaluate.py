import contextlib
import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from matplotlib.image import imread

from soft_locomotion.cli.main import main
from soft_locomotion.evaluation import parts, runner
from soft_locomotion.evaluation.results import SweepLimit, limit_text
from soft_locomotion.ground.files import load_ground

UNTRAINED = Path(__file__).parents[1] / "data" / "run_v1" / "policy.onnx"
ODD_NAME = r"=<b>$\bad{$"


def evaluate(out, *arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["evaluate", "--out", str(out), "--json", *map(str, arguments)]) == 0
    return json.loads(printed.getvalue(), parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    out = tmp_path_factory.mktemp("everything")
    return out, evaluate(out, "--parts", "all", "--episodes", 4)


def test_plain_evaluate_is_the_standard_grid_and_clears_an_earlier_reports_pictures(
    everything, tmp_path
):
    out = shutil.copytree(everything[0], tmp_path / "out")
    values = evaluate(out, "--episodes", 4)
    assert [(cell["k_min"], cell["c_down"]) for cell in values["grid"]] == [
        (k, c) for k in (1000, 2000, 5000, 10000, 20000) for c in (20, 50, 100, 200, 400)
    ]
    for cell, again in zip(values["grid"], everything[1]["grid"], strict=True):
        low, high = cell["tracking_error_ci95"]
        assert low < cell["tracking_error"] < min(high, 0.2259)
        assert cell["tracking_error"] == pytest.approx(again["tracking_error"], abs=2e-3)
        assert (cell["falls"], cell["episodes"]) == (0, 4)
    assert values["rigid"]["mean_sinkage_m"] < 0.001 < values["grid"][0]["mean_sinkage_m"]
    assert {"report": values["report"], **json.loads((out / "report.json").read_text())} == values
    assert [path.name for path in out.glob("*.png")] == ["grid.png"]
    assert not values["sweeps"]


def test_every_goal_is_measured_and_drawn(everything):
    out, values = everything
    judged = {goal["part"] for goal in values["goals"] if goal["value"] is not None}
    assert judged == {*parts.GROUPS["goals"], "terrain"}
    assert len(values["unseen"]) == 7
    assert all(cell["episodes_with_a_step"] == 0 for cell in values["stand"])
    assert all(0.04 < cell["foot_lift_m"] < 0.2 for cell in values["gait"])
    assert "crossed" in {c["name"]: c for c in values["terrain"]}["mattress_on_floor, across"]
    assert (out / "report.html").read_text().count("data:image/png") == 3
    for name in ("grid", "gait", "sweeps"):
        assert imread(out / f"{name}.png").std() > 0.05


def test_the_shipped_policy_follows_slow_commands(everything):
    assert all(0.7 <= cell["followed"] <= 1.3 for cell in everything[1]["slow"])


def test_the_shipped_policy_stays_up_on_the_seven_soils(everything):
    soils = everything[1]["soils"]
    assert len(soils) == 7
    assert all(soil["falls"] == 0 and soil["tracking_error"] <= 0.2259 for soil in soils)


@pytest.mark.parametrize("name", ["slope", "delay", "friction", "payload", "push"])
def test_each_sweep_goes_from_walking_to_well_beyond_training(everything, name):
    sweep = everything[1]["sweeps"][name]
    easiest, hardest = sweep["cells"][0], sweep["cells"][-1]
    assert sweep["works_to"] is not None
    assert hardest["outside_training"]
    assert hardest["falls"] or hardest["tracking_error"] > 1.5 * easiest["tracking_error"]


def test_policies_are_compared_on_a_users_ground_and_their_names_stay_text(tmp_path):
    odd = shutil.copy(UNTRAINED, tmp_path / f"{ODD_NAME}.onnx")
    ground = tmp_path / "<i>$x^$.yaml"
    ground.write_text("law: rigid\nfriction: 0.9\n")
    flags = ("--ground", ground, "--parts", "sweep-push", "--episodes", 6)
    values = evaluate(tmp_path / "out", "--policy", "go1_soft", odd, *flags)
    (other,) = values["compared"]
    assert (values["grid"], other["policy"]["name"]) == ([], ODD_NAME)
    assert other["grounds"][1]["name"] == str(ground)
    assert other["grounds"][1]["difference_ci95"][0] > 0.3
    assert values["keep"] == "go1_soft"
    assert other["sweeps"]["push"]["works_to"] is None
    page = (tmp_path / "out" / "report.html").read_text()
    assert "<b>" not in page
    assert "<i>" not in page
    with (tmp_path / "out" / "cells.csv").open() as file:
        assert {row["policy"] for row in csv.DictReader(file)} == {"go1_soft", f"'{ODD_NAME}"}


def test_a_robot_file_gives_its_load_and_its_delay(everything, tmp_path):
    robot = tmp_path / "slow.yaml"
    robot.write_text("{base: go1, delay: 0.03, payloads: [{mass: 4, centre: [0, 0, 0.05]}]}")
    values = evaluate(tmp_path / "out", "--robot", robot, "--parts", "stand", "--episodes", 2)
    assert values["delay_s"] == pytest.approx([0.025, 0.035])
    plan = parts.plan(["unseen"], delay=(0.025, 0.035))
    assert {c.delay for c in plan["unseen"]} == {(0.025, 0.035), (0.04, 0.04)}
    assert f"--robot {robot}" in values["verdict"]["next"]
    loaded, plain = (run["stand"][1]["mean_sinkage_m"] for run in (values, everything[1]))
    assert loaded > 1.1 * plain


def test_a_ground_on_which_every_robot_falls_is_the_verdict_whatever_the_parts(tmp_path, capsys):
    bog = tmp_path / "bog.yaml"
    bog.write_text("{k_min: 5, k_max: 5, l_t: 1, c_down: 20, c_up: 20, mu_k: 0.5, mu_s: 0.5}")
    flags = ["--ground", str(bog), "--parts", "stand", "--episodes", "1", "--out", str(tmp_path)]
    assert main(["evaluate", *flags]) == 0
    text, page = capsys.readouterr().out, (tmp_path / "report.html").read_text()
    verdict = f"BAD: go1_soft fails on {bog}: 1 of 1 robots fall."
    assert text.startswith(f"{verdict}\nNext: soft-locomotion train --from go1_soft --ground {bog}")
    assert "Goals met: 7 of 9 (bad)" in text
    assert "all fell" in text
    assert page.index(verdict) < page.index("<h2>")
    cell = json.loads((tmp_path / "report.json").read_text())["grounds"][1]
    assert (cell["tracking_error"], cell["falls"]) == (None, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--episodes", "0"], "from 1 to"),
        (["--seed", "-1"], "--seed"),
        (["--time-step", "0.001"], "from 0.2 to 1 ms"),
        (["--robot", "go1_warn"], "did you mean 'go1_worn'"),
        (["--parts", "grid,sweep"], "did you mean 'sweeps'"),
        (["--ground", "matress"], "did you mean 'mattress'"),
        (["--backend", "natve"], "did you mean 'native'"),
        (["--policy", "missing.onnx"], "cannot read the policy"),
        ([], "report.json exists"),
    ],
)
def test_bad_input_is_refused_before_any_episode(tmp_path, capsys, monkeypatch, arguments, message):
    monkeypatch.setattr(runner, "run", lambda *_: pytest.fail("it ran"))
    (tmp_path / "report.json").write_text("mine")
    assert main(["evaluate", "--out", str(tmp_path), *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_interrupt_stops_every_batch_and_writes_nothing(tmp_path, monkeypatch):
    steps = []

    def interrupt(*_):
        steps.append(None)
        if len(steps) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.tqdm.update", interrupt)
    assert main(["evaluate", "--out", str(tmp_path / "out")]) == 130
    assert len(steps) < 600
    assert not (tmp_path / "out").exists()


def test_the_friction_sweep_reaches_the_patches_too():
    ground = ("mine", load_ground("mattress_on_floor"))
    icy = parts.plan(["sweep-friction"], [ground])["sweep-friction"][-1]
    assert icy.law.mu_k == icy.terrain.blocks[0].law.mu_k == 0.05


def test_a_sweep_that_fails_at_its_first_steps_says_so():
    text = limit_text("delay", SweepLimit(20, 30, 40))
    assert text == "works only from 20 to 30 ms, fails at 40 ms"

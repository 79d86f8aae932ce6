"""`robot fit` and `bag report` on robots that are hidden in MuJoCo."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from hidden_robot import GOALS, Hidden, engine_error, misses, steps, within_intervals, write_bag
from soft_locomotion.cli.main import main
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.files import load_robot
from support import ROOT


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_a_chirp_and_a_walk_give_the_robot_and_name_its_tired_knee(tmp_path, run, monkeypatch):
    hidden, out = Hidden.draw(1), tmp_path / "my_go1.yaml"
    write_bag(tmp_path / "runs" / "identify", hidden.hang())
    write_bag(tmp_path / "runs" / "walk", hidden.walk(8.0))
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs" / "walkthrough.md").read_text()
    fit = run(*re.search(r"soft-locomotion (robot fit .*)", manual)[1].split())

    assert {name: error for name, error in misses(hidden, fit).items() if error > GOALS[name]} == {}
    assert np.mean(within_intervals(hidden, fit)) >= 0.9
    (outlier,) = fit["outliers"]
    assert outlier["sentence"] in [f"FR_calf gives {n}% of its torque" for n in range(67, 74)]
    assert fit["payload_centre_m"] == pytest.approx([-0.04, 0.01, 0.11], abs=0.03)
    for errors in fit["replay_error_rad"].values():
        assert errors["before"] > 3 * errors["after"]

    robot = load_robot(out)
    assert robot.motors.strength.tolist() == [joint["strength"] for joint in fit["joints"].values()]
    assert (robot.mass - go1().mass, robot.delay) == pytest.approx(
        (fit["payload_kg"], fit["delay_s"])
    )
    # The engine that trains is not the fit's own replay, and the fit has seen no such motion.
    jumps = hidden.hang(steps, 2.0, held=True)
    assert engine_error(go1(), robot.delay, jumps) > 3 * engine_error(robot, robot.delay, jumps)
    page = out.with_suffix(".html").read_text()
    assert outlier["sentence"] in page
    assert page.count("<img") == 4


def test_a_healthy_robots_walk_from_other_software_raises_no_alarm_and_closes_the_loop(
    tmp_path, run
):
    hidden, out = Hidden.draw(2, tired=None), tmp_path / "mine.yaml"
    hidden = replace(hidden, encoder_offset=np.zeros(12))
    bag = write_bag(tmp_path / "walk", hidden.walk(8.0), full_rate=False)
    (first := tmp_path / "first.yaml").write_text("payloads: [{mass: 0}]\n")
    before = run("bag", "report", bag, "--robot", first, "--out", tmp_path / "report")["simulator"]
    assert before["fit_again"]
    again = f"robot fit {bag} --out go1_walk.yaml --robot {first}"
    assert again in (tmp_path / "report" / "report.html").read_text()

    fit = run("robot", "fit", bag, "--out", out, "--robot", first)
    assert (fit["verdict"]["tone"], fit["outliers"]) == ("good", [])
    assert fit["delay_s"] == pytest.approx(hidden.delay, abs=0.002)
    low, high = fit["intervals"]["payload_kg"]
    assert 1.0 < low < hidden.payload < high < 3.0
    # Only a hanging robot shows its encoders' offsets.
    assert len(fit["undetermined"]["encoder_offset"]) == 12
    assert "encoder_offset" not in out.read_text()
    page = out.with_suffix(".html").read_text()
    assert "keep their defaults" in page
    assert "Payload, beyond that of" in page

    after = run("bag", "report", bag, "--robot", out, "--out", tmp_path / "report")["simulator"]
    assert not after["fit_again"]
    assert after["replay_error_rad"] < before["replay_error_rad"] / 3

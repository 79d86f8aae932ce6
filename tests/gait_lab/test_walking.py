import csv
import json

import mujoco
import numpy as np
import pytest
import yaml

from soft_locomotion.cli.main import main
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.description import go1
from soft_locomotion.studies.gait_lab.config import load_config
from soft_locomotion.studies.gait_lab.gait_table import load_gait
from soft_locomotion.studies.gait_lab.robots import lab_robot, paper_robot_mjcf
from soft_locomotion.studies.gait_lab.study import SOILS
from soft_locomotion.studies.gait_lab.trial import Case, run_trial
from support import DATA


@pytest.mark.parametrize("segments", [1, 2, 3, 6])
def test_however_it_is_cut_the_papers_robot_has_4_kg_and_the_inertia_of_one_block(segments):
    robot = load_config(paper={"body": {"segments": segments}}).paper
    model = mujoco.MjModel.from_xml_string(paper_robot_mjcf(robot, 1e-4))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    assert model.body_mass.sum() == pytest.approx(4.0)
    assert model.nv == 6 + 8 + segments - 1
    assert np.count_nonzero(model.jnt_stiffness) == segments - 1
    boxes = model.geom_bodyid[model.geom_type == mujoco.mjtGeom.mjGEOM_BOX]
    mass, x = model.body_mass[boxes], data.xipos[boxes, 0]
    pitch = model.body_inertia[boxes, 1].sum() + mass @ (x - x.mean()) ** 2
    assert pitch == pytest.approx(mass.sum() * (0.5**2 + 0.2**2) / 12)  # its Eq. 1
    front_right, rear_left = (data.site(f"{leg}_foot").xpos for leg in ("FR", "RL"))
    np.testing.assert_allclose(front_right - rear_left, (0.5, -0.3, 0.0), atol=1e-12)


@pytest.mark.parametrize(("robot", "mass"), [("paper", 4.0), ("go1", 13.0994)])
def test_both_robots_walk_forward_on_all_seven_soils(robot, mass):
    config = load_config(robot=robot, seconds=1.2, time_step=2e-4)
    model = lab_robot(config, go1())
    gait, stride = load_gait(config, model.leg_lengths), config.gaits.walk
    laws = [load_ground(f"soil_{name}").contact_law() for name in SOILS]
    cases = [Case(law, config.chosen_robot.controller) for law in laws]
    without_slip = config.chosen_robot.stance_height * stride.stroke / (stride.duty * stride.period)
    for trace in run_trial(config, model, gait, cases):
        values = trace.summary(gait.period)
        assert not values["fell"]
        assert values["speed_m_s"] == pytest.approx(without_slip, rel=0.2)
        assert values["joint_error_rms_rad"] < 0.05
        assert trace.force[..., 2].sum(axis=1).mean() == pytest.approx(9.81 * mass, rel=0.02)
        assert (trace.peak[..., 0] <= 0.5 * trace.peak[..., 1] + 1e-3).all()


def test_a_stored_configuration_and_table_give_a_report_with_every_comparison(tmp_path, capsys):
    arguments = ["gait", "--config", str(DATA / "gait_config_v1.yaml"), "--out", str(tmp_path)]
    assert main([*arguments, "--json"]) == 0
    values = json.loads(capsys.readouterr().out)
    assert (values["fell"], values["gait"]) == (False, "gait_table_v1.csv")
    assert values["speed_m_s"] > 0.25
    assert list(values["soils"]) == [f"soil_{name}" for name in SOILS]
    assert list(values["controllers"]) == ["PI^0.5 D^0.9", "PD", "PID"]
    assert {name: body["segments"] for name, body in values["bodies"].items()} == {
        "flexible": 2,
        "rigid": 1,
    }
    peak, soils = values["peak_normal_force_n"], values["soils"]
    assert soils["soil_peat"]["peak_normal_force_n"] == peak
    assert soils["soil_concrete"]["peak_normal_force_n"] > 2.0 * peak
    assert values["bodies"]["rigid"]["peak_normal_force_n"] != peak
    errors = {name: run["joint_error_rms_rad"] for name, run in values["controllers"].items()}
    assert errors["PID"] < errors["PD"]

    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == len(list(tmp_path.glob("*.png"))) == 6
    assert all(text in page for text in ("122", "58", f"{peak:.4g}"))
    stored = json.loads((tmp_path / "gait.json").read_text())
    (tmp_path / "again.yaml").write_text(yaml.safe_dump(stored.pop("config")))
    assert stored == values
    assert load_config(tmp_path / "again.yaml") == load_config(DATA / "gait_config_v1.yaml")
    with (tmp_path / "trace.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 800
    assert float(rows[-1]["trunk x (m)"]) == pytest.approx(values["distance_m"], abs=1e-4)


def test_a_robot_too_weak_to_stand_is_reported_as_fallen(tmp_path, capsys):
    (tmp_path / "weak.yaml").write_text("time_step: 0.0002\npaper:\n  leg: {max_torque: 0.01}\n")
    assert main(["gait", "--config", str(tmp_path / "weak.yaml"), "--orders", "0", "1"]) == 0
    assert "in 0.2 s and FELL" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "config", "message"),
    [
        ("--gait trott", "", "unknown gait 'trott'; did you mean 'trot'?"),
        ("--robot spot", "", "'robot' is 'spot': should be 'paper' or 'go1'"),
        ("--orders 1 2.5", "", "orders should be from 0 to 2"),
        ("--seconds 0.5", "", "at least two, 1.2 s"),
        ("--seconds 1e9", "", "'seconds' is 1000000000.0"),
        ("--gait wide.csv --robot go1", "", "a knee angle of -20 deg is outside this robot's"),
        ("--out .", "", "report.html exists"),
        ("", "paper: {body: {segmnets: 2}}", "did you mean 'segments'?"),
        ("", "paper: {mass: 0.5}", "the legs take 0.77 of the 0.5 kg"),
        ("", "paper: {stance_height: 0.3}", "the legs reach 0 to 0.3 m"),
        ("", "format_version: 2", "is newer than this release reads"),
        ("", "paper: {leg: {density: 1, rotor_inertia: 0, foot_mass: 0.001}}", "blew up"),
    ],
)
def test_bad_input_is_refused_in_one_line(tmp_path, monkeypatch, capfd, arguments, config, message):
    monkeypatch.chdir(tmp_path)
    files = {
        "lab.yaml": config or "robot: paper",
        "report.html": "mine",
        "wide.csv": "t (s),hip (deg),knee (deg)\n0,40,-80\n0.1,40,-20\n0.2,30,-80\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert main(["gait", "--config", "lab.yaml", *arguments.split()]) == 2
    output = capfd.readouterr()
    (line,) = (output.out + output.err).splitlines()
    assert message in line
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files

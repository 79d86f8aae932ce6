import dataclasses
import json
import shutil

import numpy as np
import pytest

from soft_locomotion import SoftLocomotionError
from soft_locomotion.acceptance import report, trials
from soft_locomotion.acceptance.judging import check_policy, judge
from soft_locomotion.acceptance.measuring import Measurements, measure
from soft_locomotion.cli.main import main
from soft_locomotion.control.check_record import CheckRecord
from soft_locomotion.control.policy import Policy
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.files import robot_from
from soft_locomotion.safety.policy_check import require_checked
from support import edited_policy


def test_the_shipped_policy_passes_as_its_file_says(policy, tmp_path, capsys):
    path = shutil.copy(policy.path, tmp_path / "p.onnx")  # a fail would go into the file
    assert main(["policy", "check", str(path), "--json"]) == 0
    values = json.loads(capsys.readouterr().out)
    assert values["passed"]
    for record in map(require_checked, (policy, Policy(path))):
        assert (record.command_limit, record.delay) == ((1.1, 1.1, 1.1), (0.005, 0.035))
    stored = {check.name: check for check in policy.check_record().checks}
    assert {name: c.limit for name, c in stored.items()} == {
        name: c["limit"] for name, c in values["checks"].items()
    }
    for name in ("tracking", "power", "smoothness"):
        assert values["checks"][name]["value"] == pytest.approx(stored[name].value, rel=0.1)


def test_the_baseline_ships_with_its_fail():
    with pytest.raises(SoftLocomotionError, match=r"has failed its check \(falls"):
        require_checked(Policy("go1_rigid"))


def test_a_passed_network_with_other_gains_falls_and_ends_the_check_at_once(tmp_path, capsys):
    path = edited_policy(tmp_path / "limp.onnx", lambda m: m["contract"].update(kp=1.0))
    assert main(["policy", "check", str(path), "--json"]) == 1
    values = json.loads(capsys.readouterr().out)
    assert (values["passed"], list(values["checks"])) == (False, ["walking"])
    assert "it fell" in values["checks"]["walking"]["where"]


def test_the_trials_reach_the_ends_of_all_that_the_result_claims(tmp_path):
    def edit(values):
        values["contract"]["command_limit"] = [2.0, 0.5, 1.0]
        values["trained"]["delay"] = [0.02, 0.05]

    metadata = Policy(edited_policy(tmp_path / "p.onnx", edit)).metadata
    every = trials.all_trials(metadata, go1())
    assert trials.delay_range(metadata, go1()) == (0.005, 0.05)
    for ground in trials.GROUNDS:
        for delay in (0.005, 0.05):
            commands = every.commands[(every.ground == ground) & (every.delay == delay)]
            assert commands.max(axis=(0, 1)).tolist() == [2.0, 0.5, 1.0]
            assert commands.min(axis=(0, 1)).tolist() == [-2.0, -0.5, -1.0]
    assert every.scene.variation.motors.strength.min() < 0.9


def test_a_robot_file_can_make_the_check_harder_but_never_easier(policy):
    def trials_of(**values):
        return trials.all_trials(policy.metadata, robot_from(values, "test")).scene

    usual, better = trials_of(), trials_of(joints={"all": {"strength": 1.5, "speed_filter": 0}})
    for name, values in vars(usual.variation.motors).items():
        np.testing.assert_array_equal(getattr(better.variation.motors, name), values)
    for flaw in ("torque_lag", "backlash", "friction_per_torque"):
        assert getattr(usual.variation.motors, flaw).mean() > 0.0
    worse = trials_of(delay=0.04, joints={"FR_calf": {"strength": 0.5, "torque_lag": 0.02}})
    assert set(worse.variation.motors.strength[:, 2]) == {0.5}
    assert set(worse.variation.motors.torque_lag[:, 2]) == {0.02}
    assert worse.delay.max() == pytest.approx(0.05)


def test_legs_that_cross_are_felt(tmp_path):
    crossed = {"stand_pose": [0.6, 0.8, -1.5, -0.6, 0.8, -1.5] * 2, "action_scale": 1e-6}
    policy = Policy(edited_policy(tmp_path / "p.onnx", lambda m: m["contract"].update(crossed)))
    trial = trials.first_trial(policy.metadata)
    assert measure(policy, go1(), trial, lambda _: None).leg_strike[0] > 50.0


def test_feet_in_one_line_tip_a_robot_over_as_it_lies_down(tmp_path):
    def tips_over(hip):
        rigid = {"stand_pose": [hip, 0.8, -1.5, -hip, 0.8, -1.5] * 2, "action_scale": 1e-6}
        path = edited_policy(tmp_path / "p.onnx", lambda m: m["contract"].update(rigid))
        first = trials.first_trial(Policy(path).metadata)
        across = dataclasses.replace(first.scene, slope=0.15), np.full(1, np.pi / 2)
        trial = trials.Trials(first.ground, *across, first.commands, 0.1)
        return measure(Policy(path), go1(), trial, lambda _: None).tipped_over[0]

    assert tips_over(0.2)
    assert not tips_over(-0.1)


def test_a_network_that_gives_no_number_fails_the_check():
    policy = Policy()
    policy.infer = lambda observation: (np.full((1, 12), np.nan), np.zeros((1, 11)))
    assert "action is not finite" in report.describe(check_policy(policy, go1()), policy.path)


def test_a_fault_of_the_installation_is_not_held_against_the_policy(policy, tmp_path, monkeypatch):
    def misspelt():
        raise SoftLocomotionError("safety.yaml: unknown key")

    monkeypatch.setattr("soft_locomotion.acceptance.measuring.load_safety_limits", misspelt)
    path = shutil.copy(policy.path, tmp_path / "p.onnx")
    assert main(["policy", "check", str(path)]) == 2
    assert path.read_bytes() == policy.content


def everywhere(every):
    return np.ones(len(every.ground), bool)


def one(every):
    return np.arange(len(every.ground)) == 20


@pytest.mark.parametrize(
    ("figure", "value", "which", "failed", "words"),
    [
        ("fell", True, one, ["falls"], "1 of 18 on soft ground"),
        ("tracking_error", 0.5, lambda t: t.ground == trials.SLOPED, ["tracking"], "25% slope"),
        ("tracking_error", 0.5, lambda t: t.delay > 0.03, ["delay"], "at 35 ms"),
        ("leg_strike", 200.0, one, ["leg strikes"], "strikes its legs together"),
        ("power", 200.0, everywhere, ["power"], "overheat"),
        ("peak_power", 700.0, one, ["peak power"], "power guard"),
        ("peak_torque_share", 0.9, one, ["motor load"], "torque guard"),
        ("roughness", 5.0, everywhere, ["smoothness"], "shakes its motors"),
        ("drift", 0.2, one, ["drift"], "wanders off"),
        ("standing_joint_speed", 2.0, one, ["standing"], "does not stand still"),
        ("tipped_over", True, one, ["lying down"], "tips over"),
        ("peak_power", np.nan, one, ["peak power"], "not measured"),
    ],
)
def test_each_fault_fails_its_own_check_in_plain_words(policy, figure, value, which, failed, words):
    every = trials.all_trials(policy.metadata, go1())
    sound = {field.name: np.zeros(54) for field in dataclasses.fields(Measurements)}
    sound["fell"], sound["tipped_over"] = np.zeros((2, 54), bool)
    sound[figure][which(every)] = value
    checks = tuple(judge(every, Measurements(**sound)))
    assert [check.name for check in checks if not check.passed] == failed
    record = CheckRecord(**policy.check_record().model_dump() | {"checks": checks})
    text = report.describe(record, policy.path)
    assert text.startswith("FAILED")
    assert words in text

"""Robot files over the Go1."""

import json

import numpy as np
import pytest

from physics import STAND, hold
from soft_locomotion import RobotState, SoftLocomotionError
from soft_locomotion.robot.description import go1, merge_parts
from soft_locomotion.robot.files import (
    load_robot,
    require_go1,
    robot_from,
    robot_summary,
    robot_text,
)
from soft_locomotion.robot.limits import limit_command
from soft_locomotion.sim.native.kernel import cache_key
from soft_locomotion.sim.native.table import Model

MINE = """\
base: go1
delay: {value: 0.018, interval: [0.017, 0.019]}
payloads:
  - {name: lidar, mass: 2, centre: [0.1, 0, 0.12], size: [0.3, 0.2, 0.1]}
joints:
  fr_calf_joint: {strength: 0.7}
  RL: {friction: 0.5}
  calf: {friction: 1.0, torque_lag: 2e-3}
  all: {strength: 0.9, friction: 0.3}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "mine.yaml").write_text(text, encoding)
        return load_robot(tmp_path / "mine.yaml")

    return load


def test_a_narrower_key_wins_in_any_order(load):
    robot = load(MINE)
    assert robot.motors.strength.tolist() == [0.9, 0.9, 0.7] + [0.9] * 9
    assert robot.motors.friction.tolist() == [0.3, 0.3, 1.0] * 3 + [0.5] * 3
    assert robot.motors.torque_lag.tolist() == [0.0, 0.0, 0.002] * 4
    assert (robot.name, robot.delay) == ("mine", 0.018)
    assert go1().motors.strength.tolist() == [1.0] * 12


def test_a_payload_adds_the_moments_of_its_box(load):
    def about_origin(robot):
        trunk = merge_parts(robot.trunk_parts)
        pitch = trunk.inertia[1, 1] + trunk.mass * (trunk.centre[0] ** 2 + trunk.centre[2] ** 2)
        return np.array([robot.mass, *(trunk.mass * trunk.centre), pitch])

    pitch = 2 * (0.3**2 + 0.1**2) / 12 + 2 * (0.1**2 + 0.12**2)
    added = about_origin(load(MINE)) - about_origin(go1())
    np.testing.assert_allclose(added, [2.0, 0.2, 0.0, 0.24, pitch], atol=1e-12)


def test_the_record_gives_the_same_robot_and_needs_no_other_file(load):
    robot = load("base: go1_worn\njoints: {all: {backlash: 0.02}}", "utf-16")
    again = robot_from(json.loads(json.dumps(robot.file)), "a bag")
    assert again.file == robot.file
    assert again.file["base"] == "go1"
    assert robot_summary(again.file) == (
        "mine: 13.1 kg, strength 0.85, torque_lag 0.004, backlash 0.02, sensor errors"
    )
    assert load_robot("go1") is robot_from(None, "a bag") is go1()


def test_payloads_and_motors_need_no_new_kernel(load):
    assert cache_key(Model(load(MINE), 4)) == cache_key(Model(go1(), 4))


def test_the_writer_checks_first_and_keeps_each_interval_beside_its_value(tmp_path):
    path, strength = (
        tmp_path / "fit.yaml",
        {"value": np.float64(0.7), "interval": np.array([0.6, 0.8])},
    )
    path.write_text(
        robot_text({"joints": {"FR_calf": {"strength": strength}}}, "From a\nb: c\0", path)
    )
    with pytest.raises(SoftLocomotionError, match="strength"):
        robot_text({"joints": {"all": {"strength": np.nan}}}, "", path)
    assert "strength: {value: 0.7, interval: [0.6, 0.8]}" in path.read_text()
    assert load_robot(path).motors.strength[2] == 0.7


def test_the_limiter_keeps_the_makers_limits_whatever_the_motors_are(load):
    robot = load("joints: {all: {strength: 1.5, max_torque: 5, max_speed: 3}}")
    state = RobotState(0.0, (1, 0, 0, 0), np.zeros(3), STAND, np.zeros(12))
    limited = limit_command(hold(STAND + 0.5, 100.0, 0.0), state, robot)
    np.testing.assert_allclose(100.0 * (limited.position - STAND), [23.7, 23.7, 35.55] * 4)


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("calf: {max_torque: 50}", "limits"),
        ("hip: {target_range: [-1, 1]}", "limits"),
        ("full_torque_speed_fraction: 0.9", "limits"),
        ("foot: {centre: [0, 0, -0.25]}", "shapes"),
    ],
)
def test_another_machine_can_be_simulated_but_is_not_a_go1(load, text, changed):
    require_go1(load(MINE), "go1_real")
    robot = load(text)
    with pytest.raises(SoftLocomotionError, match=f"'mine' changes its {changed};"):
        require_go1(robot, "go1_real")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format_version: 2", "newer than this release"),
        ("base: go2", "'base' should be one of go1, go1_worn"),
        ("payload: 2", "did you mean 'payloads'"),
        ("payloads: {mass: 2}", "'payloads': should be a list"),
        ("payloads: [2]", "should be 'key: value' pairs$"),
        ("payloads: [{mass: 2000}]", "'payloads.0.mass' is 2000: .* 10"),
        ("payloads: [{mass: 6}, {mass: 6}]", "at most 10 kg in all"),
        ("payloads: [{mass: 1, centre: [0, 0, 12]}]", "'payloads.0.centre.2' is 12"),
        ("joints: {FR_knee: {strength: 1}}", "unknown joint 'FR_knee'.*FR_calf"),
        ("joints: {FR_hip: {}, FR_hip_joint: {}}", "'joints.FR_hip' is given twice"),
        ("joints: {all: {strenght: 1}}", "joints.all: .*did you mean 'strength'"),
        ("joints: {all: {strength: 85}}", "'strength' is 85: .* 1.5"),
        ("joints: {all: {strength: yes}}", "should be a number"),
        ("joints: {all: {friction: .nan}}", "'friction' is nan"),
        ("joints: {all: {max_torque: 30}}", "max_torque of FR_hip .* not raised above 23.7"),
        ("delay: {value: 0.03, interval: [0.01, 0.02]}", "interval should hold its value"),
        ("delay: {value: 0.03}", "should be a number, or"),
        ("sensors: {tilt_noise: 2}", "tilt_noise should be at most 0.2"),
        ("sensors: {gyro: 2}", "unknown key 'sensors.gyro'"),
        ("trunk: {inertia: [1, 0.1, 0.1, 0, 0, 0]}", "no body has that inertia"),
        ("trunk_size: [0.38, 0.25, 0.114]", "when the robot stands, its .*trunk.* overlap by"),
        ("law: soft", "unknown key 'law'"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_cause(load, text, message):
    with pytest.raises(SoftLocomotionError, match=f"mine.yaml: .*{message}"):
        load(text)

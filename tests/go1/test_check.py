import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ROOT, run_command, wait_until
from virtual_robot import VirtualRobot


def check(robot, link, *flags):
    address = ["--robot-ip", "127.0.0.1", "--robot-port", robot.port, "--local-port", 0]
    return run_command("go1", "check", *address, "--link", link, *flags)


@pytest.fixture(autouse=True)
def sdk_on_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "sdk"), prepend=":")


@pytest.mark.real_time
@pytest.mark.parametrize(("asked", "used"), [("udp", "udp"), ("auto", "sdk")])
def test_a_sound_robot_passes_with_no_torque_applied(tmp_path, asked, used):
    with VirtualRobot(tmp_path) as robot:
        result = check(robot, asked, "--json")
        wire = robot.wire()
    values = json.loads(result.stdout)
    assert (result.returncode, values["ok"], values["link"]) == (0, True, used), values
    assert values["checks"].keys() >= {"link", "loss", "firmware", "imu", "joints", "battery"}
    assert values["checks"]["firmware"]["found"] == "model Edu, firmware 0.1.35"
    assert len(wire) > 100
    assert not wire[:, 1:3].any()


@pytest.mark.parametrize(
    ("faults", "failures", "advice"),
    [
        (["silence"], {"link"}, "answers ping"),
        (["wrong_length"], {"link"}, "SDK 3.4.2"),
        (["zero_state"], {"link"}, "another protocol"),
        (["frozen_tick"], {"link"}, "restart it"),
        pytest.param(
            ["loss=0.2", "factory_controller", "low_battery", "overheating"],
            {"loss", "control", "battery", "motors"},
            "L1+L2+Start",
            marks=pytest.mark.real_time,  # the only link here that has to pass
        ),
    ],
)
def test_each_failure_comes_with_a_cause_and_a_cure(tmp_path, faults, failures, advice):
    with VirtualRobot(tmp_path, *(f"--fault={fault}" for fault in faults)) as robot:
        result = check(robot, "udp")
    failed = {line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAIL")}
    assert result.returncode == 1
    assert failures <= failed <= failures | {"imu"}  # a robot that drives itself is not at rest
    assert result.stdout.count("Likely cause") == len(failed)
    assert advice in result.stdout


@pytest.mark.real_time
def test_a_link_that_dies_part_way_fails(tmp_path):
    with VirtualRobot(tmp_path) as robot, ThreadPoolExecutor() as pool:
        result = pool.submit(check, robot, "udp", "--json")
        wait_until(lambda: len(wire := robot.wire()) and wire[-1, 0] - wire[0, 0] > 1.3)
        robot.type("fault silence")
        assert not json.loads(result.result().stdout)["checks"]["link"]["ok"]


def test_the_sdk_link_does_not_fall_back_silently(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    result = run_command("go1", "check", "--robot-ip", "127.0.0.1", "--link", "sdk")
    assert result.returncode == 2
    assert "needs Unitree's robot_interface" in result.stderr

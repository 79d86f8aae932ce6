import json
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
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
def test_a_sound_robot_passes_and_is_sent_only_damping(tmp_path, asked, used):
    with VirtualRobot(tmp_path) as robot:
        result = check(robot, asked, "--json")
        wire = robot.wire()
    values = json.loads(result.stdout)
    assert (result.returncode, values["ok"], values["link"]) == (0, True, used), values
    assert values["checks"].keys() >= {"link", "loss", "firmware", "imu", "joints", "battery"}
    assert 15 <= int(values["checks"]["delay"]["found"].split()[0]) <= 19
    assert values["checks"]["firmware"]["found"] == "model Edu, firmware 0.1.35"
    assert len(wire) > 100
    assert np.unique(wire[:, 1:3], axis=0).tolist() == [[0.0, 3.0]]


@pytest.mark.real_time
def test_a_robot_that_stands_in_sport_mode_fails_and_stays_up(tmp_path):
    with VirtualRobot(tmp_path, "--sport") as robot:
        result = check(robot, "udp")
        (packet,) = robot.wire()
    assert (result.returncode, packet[1:3].tolist()) == (1, [0.0, 3.0])
    assert "FAIL  control   the legs hold torque" in result.stdout
    assert "do not lift it; with the robot on the floor press L2+A" in result.stdout


@pytest.mark.parametrize(
    ("faults", "failures", "advice"),
    [
        (["silence"], {"link"}, "answers ping"),
        (["wrong_length"], {"link"}, "SDK 3.4.2"),
        (["zero_state"], {"link"}, "another protocol"),
        (["frozen_tick"], {"link"}, "restart it"),
        pytest.param(
            ["loss=0.2", "delay=0.05", "low_battery", "overheating"],
            {"loss", "delay", "battery", "motors"},
            "the policy allows 30",
            marks=pytest.mark.real_time,  # the rate of these two links has to pass
        ),
        pytest.param(["ignored_commands"], {"commands"}, "an Edu", marks=pytest.mark.real_time),
        (["factory_controller"], {"control"}, "L1+L2+Start"),
    ],
)
def test_each_failure_comes_with_a_cause_and_a_cure(tmp_path, faults, failures, advice):
    with VirtualRobot(tmp_path, *(f"--fault={fault}" for fault in faults)) as robot:
        result = check(robot, "udp")
    failed = {line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAIL")}
    assert result.returncode == 1
    assert failed == failures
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


def test_a_trace_on_a_full_disk_ends_in_one_line(tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    with VirtualRobot(tmp_path):  # compiles the engine, which needs room too
        flags = ["--port", 0, "--trace", tmp_path / "full.csv"]
        result = run_command("go1", "virtual", *flags, preexec_fn=no_room)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "cannot write the trace: File too large" in result.stderr

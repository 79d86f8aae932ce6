"""`go1 check` against the virtual Go1, on a simulated clock. The walk-through uses the real one."""

import json
import resource
import socket
import sys

import numpy as np
import pytest

from driver_bench import MATTRESS
from soft_locomotion.cli.main import main
from soft_locomotion.go1 import packets, preflight, priority
from soft_locomotion.go1.virtual import PERIOD, VirtualGo1, parse_fault
from soft_locomotion.robot.description import go1
from support import run_command
from virtual_robot import VirtualRobot


class World:
    """Stands for the modules `time` and `select`: while the check waits, the robot takes a step."""

    def __init__(self, robot, silent_from):
        self.robot, self.silent_from, self.steps, self.wire = robot, silent_from, 0, []

    def monotonic(self):
        return self.steps * PERIOD

    def select(self, *_):
        self.wire += [(command.kp.max(), command.kd.min()) for command in self.robot.receive()]
        if self.monotonic() > self.silent_from:
            self.robot.faults["silence"] = 1
        self.robot.step()
        self.steps += 1


@pytest.fixture
def check(monkeypatch, capfd):
    """Returns the exit status, the output, and the kp and kd of each command."""
    monkeypatch.setattr(priority, "ask_for_real_time", lambda _: True)

    def check(*flags, link="udp", faults=(), sport=False, silent_from=np.inf):
        robot = VirtualGo1(MATTRESS, go1(), 0, sport)
        robot.faults.update(map(parse_fault, faults))
        world = World(robot, silent_from)
        for module in ("time", "select"):
            monkeypatch.setattr(preflight, module, world)
        address = ["--robot-ip", "127.0.0.1", "--robot-port", str(robot.port), "--local-port", "0"]
        with robot.socket:
            status = main(["go1", "check", *address, "--link", link, *flags])
            world.select()
        return status, capfd.readouterr().out, world.wire

    return check


@pytest.mark.parametrize(("asked", "used"), [("udp", "udp"), ("auto", "sdk")])
def test_a_sound_robot_passes_and_is_sent_only_damping(check, asked, used):
    status, output, wire = check("--json", link=asked)
    values = json.loads(output)
    assert (status, values["ok"], values["link"]) == (0, True, used), values
    assert values["checks"].keys() >= {"link", "loss", "firmware", "imu", "joints", "battery"}
    assert 15 <= int(values["checks"]["delay"]["found"].split()[0]) <= 19
    assert values["checks"]["firmware"]["found"] == "model Edu, firmware 0.1.35"
    assert len(wire) > 100
    assert set(wire) == {(0.0, 3.0)}


def test_a_robot_that_stands_in_sport_mode_fails_and_stays_up(check):
    status, output, wire = check(sport=True)
    assert (status, wire) == (1, [(0.0, 3.0)])
    assert "FAIL  control   the legs hold torque" in output
    assert "do not lift it; with the robot on the floor press L2+A" in output


@pytest.mark.parametrize(
    ("faults", "failures", "advice"),
    [
        (["silence"], {"link"}, "answers ping"),
        (["wrong_length"], {"link"}, "SDK 3.4.2"),
        (["zero_state"], {"link"}, "another protocol"),
        (["frozen_tick"], {"link"}, "restart it"),
        (
            ["loss=0.2", "delay=0.05", "low_battery", "overheating"],
            {"loss", "delay", "battery", "motors"},
            "the policy allows 30",
        ),
        (["ignored_commands"], {"commands"}, "an Edu"),
        (["factory_controller"], {"control"}, "L1+L2+Start"),
    ],
)
def test_each_failure_comes_with_a_cause_and_a_cure(check, faults, failures, advice):
    status, output, _ = check(faults=faults)
    failed = {line.split()[1] for line in output.splitlines() if line.startswith("FAIL")}
    assert status == 1
    assert failed == failures
    assert output.count("Likely cause") == len(failed)
    assert advice in output


def test_a_link_that_dies_part_way_fails(check):
    _, output, _ = check("--json", silent_from=1.5)
    assert not json.loads(output)["checks"]["link"]["ok"]


def test_the_sdk_link_does_not_fall_back_silently(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "robot_interface", None)
    assert main(["go1", "check", "--robot-ip", "127.0.0.1", "--link", "sdk"]) == 2
    assert "needs Unitree's robot_interface" in capsys.readouterr().err


def test_the_virtual_go1_starts_with_the_faults_of_its_flags(tmp_path):
    with (
        VirtualRobot(tmp_path, "--fault=delay", "--fault=wrong_length") as robot,
        socket.socket(type=socket.SOCK_DGRAM) as link,
    ):
        link.settimeout(30)
        link.bind(("127.0.0.1", 0))
        command = packets.encode(packets.blank(packets.LOW_COMMAND))
        link.sendto(command, ("127.0.0.1", int(robot.port)))
        assert len(link.recv(2048)) == 795


def test_a_trace_on_a_full_disk_ends_in_one_line(tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    with VirtualGo1(MATTRESS, go1(), 0).socket:  # compiles the engine, which needs room too
        flags = ["--port", 0, "--trace", tmp_path / "full.csv"]
        result = run_command("go1", "virtual", *flags, preexec_fn=no_room)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "cannot write the trace: File too large" in result.stderr

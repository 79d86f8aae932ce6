"""By default nothing is reported to anyone, and no other computer looks for the nodes."""

import os
import subprocess
import sys

import pytest

from soft_locomotion.graph.discovery import discovery_environment
from soft_locomotion.nodes import runtime
from support import ROOT

TELEMETRY = "ORT_DISABLE_TELEMETRY"
RANGE, HUMBLE_ONLY = "ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY"
CHOICE = "SOFT_LOCOMOTION_DISCOVERY"
JAZZY = {"ROS_DISTRO": "jazzy", RANGE: "SUBNET"}  # as their setup.sh leaves them
HUMBLE = {"ROS_DISTRO": "humble", HUMBLE_ONLY: "0"}


def run_at_home(home, program, **variables):
    """Without CI, since onnxruntime may keep quiet there of its own accord."""
    left_out = (TELEMETRY, "XDG_CACHE_HOME", "CI")
    environment = {name: value for name, value in os.environ.items() if name not in left_out}
    environment |= {"HOME": str(home), **variables}
    return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)


def test_running_a_policy_stores_no_device_id(tmp_path):
    run_at_home(tmp_path, "from soft_locomotion import Controller; Controller.load()")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("given", "kept"), [({}, "1"), ({TELEMETRY: "0"}, "0")])
def test_telemetry_is_settled_before_onnxruntime_loads(tmp_path, given, kept):
    program = (
        "import os, sys, soft_locomotion; "
        f"print(os.environ['{TELEMETRY}'], 'onnxruntime' in sys.modules)"
    )
    assert run_at_home(tmp_path, program, **given).split() == [kept, "False"]


def test_no_entry_point_can_load_onnxruntime_without_the_package():
    """Python runs the package's `__init__` before any module in it."""
    for folder in ("benchmarks", "docs", "launch", "tests", "training"):
        for file in (ROOT / folder).rglob("*.py"):
            lines = file.read_text().splitlines()
            assert not any(
                line.startswith(("import onnxruntime", "from onnxruntime")) for line in lines
            ), file


class RosStartedError(Exception):
    pass


@pytest.fixture
def shell(monkeypatch):
    """An environment of the test's own. ROS never starts, so no node is ever open."""

    def refuse(**_):
        raise RosStartedError(os.environ.get(RANGE), os.environ.get(HUMBLE_ONLY))

    monkeypatch.setattr(runtime.rclpy, "init", refuse)
    monkeypatch.setattr(runtime.signal, "signal", lambda *_: None)
    monkeypatch.setattr(runtime.logging, "basicConfig", lambda **_: None)
    monkeypatch.setattr(os, "environ", {})
    return os.environ


def as_ros_starts():
    with pytest.raises(RosStartedError) as start:
        runtime.run_node("node", None)
    return start.value.args


@pytest.mark.parametrize(
    ("variables", "seen"),
    [
        ({}, ("LOCALHOST", None)),
        (JAZZY, ("LOCALHOST", None)),
        (HUMBLE, ("LOCALHOST", "1")),
        ({RANGE: "SYSTEM_DEFAULT", CHOICE: ""}, ("LOCALHOST", None)),
        ({**JAZZY, RANGE: "OFF"}, ("OFF", None)),
        ({**JAZZY, CHOICE: "subnet"}, ("SUBNET", None)),
        ({**HUMBLE, HUMBLE_ONLY: "1", CHOICE: "subnet"}, ("SUBNET", "0")),
    ],
)
def test_a_node_started_by_hand_is_on_localhost_unless_told_otherwise(shell, variables, seen):
    shell.update(variables)
    assert as_ros_starts() == seen


@pytest.mark.parametrize(
    ("discovery", "in_shell", "seen"),
    [("subnet", "localhost", ("SUBNET", "0")), ("localhost", "subnet", ("LOCALHOST", "1"))],
)
def test_a_launch_or_drive_decides_for_its_nodes(shell, discovery, in_shell, seen):
    shell.update(HUMBLE, **{CHOICE: in_shell})
    shell.update(discovery_environment(discovery))
    assert as_ros_starts() == seen


def test_a_misspelt_range_starts_nothing(shell, capsys):
    shell[CHOICE] = "subent"
    assert runtime.run_node("node", None) == 2
    assert (
        capsys.readouterr().err == f"node: {CHOICE} should be localhost or subnet, not 'subent'\n"
    )

"""What the two launchers decide. `ros2 launch` itself is in no package index."""

import os
import shlex
import signal
import subprocess
import sys

import pytest

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.graph import processes
from soft_locomotion.graph.definition import Graph, go1_real_graph, sim_graph
from soft_locomotion.graph.launch_scope import command_prefix, take_arguments
from soft_locomotion.graph.parameters import RobotArguments, SimArguments
from support import ROOT

SIM, ROBOT = SimArguments.model_fields, RobotArguments.model_fields
SCRIPTS = ROOT / "ros2_ws" / "src" / "soft_locomotion" / "scripts"


def include(names, configurations, typed=(), **arguments):
    """As `IncludeLaunchDescription` does: its arguments overwrite the outer ones."""
    outer = dict(configurations)
    configurations.update(arguments)
    return take_arguments(names, typed, configurations, outer)


def test_an_include_leaves_no_arguments_behind():
    configurations = {"duration": "30", "mine": "1"}
    first = include(SIM, configurations, duration="5", record="false", namespace="a")
    assert first == {"duration": "5", "record": "false", "namespace": "/a"}
    assert configurations == {"duration": "30", "mine": "1"}
    assert include(ROBOT, configurations) == {"duration": "30", "namespace": ""}


@pytest.mark.parametrize(
    ("pushed", "own", "whole"),
    [
        ("/lab", "", "/lab"),
        ("/", "go1", "/go1"),
        ("/lab", "go1", "/lab/go1"),
        ("/lab/go1", "go1", "/lab/go1"),
        ("/my_go1", "go1", "/my_go1/go1"),
        ("/lab", "/go1", "/go1"),
    ],
)
def test_the_graph_lives_in_a_pushed_namespace(pushed, own, whole):
    assert sim_graph(include(SIM, {"ros_namespace": pushed}, namespace=own)).namespace == whole


@pytest.mark.parametrize(
    ("name", "typed"), [("gain_scal", []), ("Gain_Scale", []), ("gains", ["gains:=0.2"])]
)
def test_a_misspelt_argument_is_refused(name, typed):
    with pytest.raises(SoftLocomotionError, match=f"unknown key '{name}'"):
        go1_real_graph(include(ROBOT, {}, typed, robot_ip="127.0.0.1", **{name: "0.2"}))


def test_what_belongs_to_ros_or_to_the_outer_file_is_not_refused():
    options = {"launch-prefix": "nice", "launch-prefix-filter": "contr"}
    typed = [f"{name}:={value}" for name, value in options.items()]
    assert include(SIM, {}, typed, **options) == {"namespace": ""}
    passed_around = {"use_sim_time": "true", "use_namespace": "true"}
    assert include(SIM, {"slopes": "1,2"}, **passed_around) == {"namespace": ""}


@pytest.mark.parametrize(("node", "mark"), [("controller", "a b"), ("recorder", "None")])
def test_a_launch_prefix_wraps_the_chosen_nodes_and_python_starts_deaf_to_ctrl_c(node, mark):
    options = {"launch-prefix": "env 'MARK=a b'", "launch-prefix-filter": "contr"}
    program = "import os; os.kill(os.getpid(), 2); print(os.environ.get('MARK'))"
    command = [*shlex.split(command_prefix(node, options)), "-c", program]
    assert subprocess.check_output(command, text=True).strip() == mark


@pytest.mark.parametrize("script", sorted(SCRIPTS.iterdir()), ids=lambda path: path.name)
def test_ctrl_c_during_a_nodes_imports_prints_nothing(script, tmp_path):
    for slow in ("numpy", "rclpy"):
        (tmp_path / f"{slow}.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    result = subprocess.run(
        [sys.executable, script], env=os.environ | {"PYTHONPATH": path}, capture_output=True
    )
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("node", "end", "status"),
    [
        ("go1_hardware", "exit 0", 0),
        ("go1_hardware", "exit 2", 2),
        ("go1_hardware", "kill -KILL $$", 128 + signal.SIGKILL),
        ("go1_hardware", "kill -TERM $$", 128 + signal.SIGTERM),
        ("recorder", "kill -KILL $$", 128 + signal.SIGKILL),
        ("viewer", "kill -KILL $$", 0),
    ],
)
def test_the_launch_fails_after_a_node_has_died(monkeypatch, node, end, status):
    """The controller runs until it is ended, which is at the warning if the graph goes on."""
    scripts = {node: end, "controller": "exec sleep 60"}
    monkeypatch.setattr(processes, "_command", lambda name, *_: ["sh", "-c", scripts[name]])
    monkeypatch.setattr(processes, "_warn", lambda _: signal.raise_signal(signal.SIGINT))
    graph = Graph({name: {} for name in scripts}, "/", {})
    assert processes.run_graph(graph, subprocess.DEVNULL) == status

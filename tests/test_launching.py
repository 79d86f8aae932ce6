"""How nodes start and end under `soft-locomotion launch`."""

import os
import signal
import subprocess
import sys

import pytest

from soft_locomotion.graph import processes
from soft_locomotion.graph.definition import Graph
from soft_locomotion.graph.launcher import Launcher
from support import ROOT

SCRIPTS = ROOT / "ros2_ws" / "src" / "soft_locomotion" / "scripts"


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
        ("viewer", "kill -KILL $$", 128 + signal.SIGKILL),
    ],
)
def test_the_launch_fails_after_a_node_has_died(monkeypatch, node, end, status):
    """The controller runs until it is ended, which is at the warning if the graph goes on."""
    scripts = {node: end, "controller": "exec sleep 60"}
    monkeypatch.setattr(processes, "_command", lambda name, *_: ["sh", "-c", scripts[name]])
    monkeypatch.setattr(processes, "_warn", lambda _: signal.raise_signal(signal.SIGINT))
    graph = Graph({name: {} for name in scripts}, "/", {})
    assert processes.run_graph(graph, subprocess.DEVNULL) == status


@pytest.mark.parametrize("reaped", [False, True])
def test_a_node_sees_that_its_launcher_has_died(monkeypatch, reaped):
    with subprocess.Popen(["sleep", "60"]) as launcher:
        monkeypatch.setenv("SOFT_LOCOMOTION_LAUNCHER_PID", str(launcher.pid))
        assert not Launcher().is_gone()
        launcher.kill()
        os.waitid(os.P_PID, launcher.pid, os.WEXITED | os.WNOWAIT * (not reaped))
        assert Launcher().is_gone()

import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata

import pytest

from support import ROOT, copy_checkout

PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
PIP = [sys.executable, "-m", "pip"]
HEAVY = ("matplotlib", "mujoco", "numba", "onnx", "rclpy", "scipy", "torch", "viser")


def run(command, cwd, **environment):
    result = subprocess.run(
        command, cwd=cwd, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_layout(prefix):
    """These are the places in which `ros2 launch` looks."""
    assert (prefix / "share/ament_index/resource_index/packages/soft_locomotion").is_file()
    for graph in ("sim", "go1_real", "replay"):
        assert (prefix / f"share/soft_locomotion/launch/{graph}.launch.py").is_file()
    assert (prefix / "share/soft_locomotion/config/rviz/go1.rviz").is_file()
    displays = ("viewer", "keyboard", "transforms")
    for node in ("controller", "sim_bridge", "go1_hardware", "recorder", "player", *displays):
        assert os.access(prefix / "lib/soft_locomotion" / node, os.X_OK)


def lend_compiled_kernels(prefix):
    """They are used only if the installed code is the same. The wheel's tests compile their own."""
    (native,) = prefix.glob("lib/*/*-packages/soft_locomotion/sim/native")
    (native / "__pycache__").mkdir(exist_ok=True)
    for file in ROOT.glob("ros2_ws/src/*/soft_locomotion/sim/native/__pycache__/*.nb[ic]"):
        shutil.copy(file, native / "__pycache__")


@pytest.mark.parametrize("workspace", [".", "ros2_ws"])
def test_colcon_builds_a_package_that_walks(tmp_path, workspace):
    checkout, prefix = copy_checkout(tmp_path), tmp_path / "install" / "soft_locomotion"
    run(
        [sys.executable, "-m", "colcon", "build", "--install-base", prefix.parent],
        checkout / workspace,
    )
    check_layout(prefix)
    lend_compiled_kernels(prefix)
    shutil.rmtree(checkout)
    script = (
        'source install/setup.sh && "$0" -c "import soft_locomotion as s; print(s.__file__)" '
        '&& "$0" -m soft_locomotion launch sim duration:=5 viewer:=false --json'
    )
    location, summary = run(["bash", "-c", script, sys.executable], tmp_path).splitlines()
    assert location.startswith(str(prefix))
    assert json.loads(summary)["mode"] == "walking"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel that the sdist builds, installed in a prefix, with the checkout gone."""
    folder = tmp_path_factory.mktemp("wheel")
    checkout, prefix = copy_checkout(folder), folder / "prefix"
    build = "import sys; from setuptools import build_meta; build_meta.build_sdist(sys.argv[1])"
    run([sys.executable, "-c", build, folder], checkout)
    shutil.rmtree(checkout)
    run([*PIP, "wheel", "--no-deps", "--no-cache-dir", *folder.glob("*.tar.gz")], folder)
    install = [*PIP, "install", "--no-deps", "--ignore-installed", "--prefix", prefix]
    run([*install, *folder.glob("*.whl")], folder)
    return prefix


def packages(prefix):
    return prefix / "lib" / PYTHON / "site-packages"


def run_installed(prefix, *command):
    return run(command, prefix.parent, PYTHONPATH=str(packages(prefix)))


def test_the_wheel_has_every_shipped_file_and_finds_them(installed):
    check_layout(installed)
    for folder in ("config", "launch", "policies"):
        for file in set((ROOT / folder).rglob("*.*")) - set((ROOT / folder).rglob("*.pyc")):
            copy = installed / "share/soft_locomotion" / file.relative_to(ROOT)
            assert copy.read_bytes() == file.read_bytes()
    program = (
        "from soft_locomotion.control.policy import Policy; import soft_training.recipe as r; "
        "r.load_recipe('paper'); print(Policy().path); print(r.__file__)"
    )
    paths = run_installed(installed, sys.executable, "-c", program).splitlines()
    assert [path.startswith(str(installed)) for path in paths] == [True, True]


def test_the_wheels_command_walks_and_launches(installed):
    command = [installed / "bin" / "soft-locomotion"]
    walked = json.loads(run_installed(installed, *command, "walk", "--json"))
    assert (walked["fell"], walked["tracking_error"] <= 0.2259) == (False, True)
    command += ["launch", "sim", "duration:=5", "viewer:=false", "--json"]
    assert json.loads(run_installed(installed, *command))["mode"] == "walking"


def test_without_extras_the_wheel_controls_a_robot_and_says_how_to_get_more(installed):
    (wheel,) = metadata.distributions(path=[str(packages(installed))])
    bare = {re.match(r"[\w-]+", line)[0] for line in wheel.requires if "extra ==" not in line}
    assert "onnxruntime" in bare
    assert bare.isdisjoint(HEAVY)
    program = f"""
import contextlib, sys
sys.modules.update(dict.fromkeys({HEAVY}))
sys.stderr = sys.stdout
from soft_locomotion import Controller, RobotState
from soft_locomotion.cli.main import main
import soft_locomotion.go1.loop
controller = Controller.load()
state = RobotState(0.0, (1, 0, 0, 0), (0, 0, 0), controller.stand_pose, [0] * 12)
assert controller.step(state, (0.5, 0.0, 0.0)).position.shape == (12,)
with contextlib.suppress(SystemExit):
    main(["go1", "check", "--help"])
assert main(["walk"]) == 2
assert main(["ground", "fit", "loads.csv"]) == 2
"""
    printed = run_installed(installed, sys.executable, "-c", program)
    assert "--robot-ip" in printed
    (file,) = installed.parent.glob("*.whl")
    assert f"pip install 'soft_locomotion[sim] @ {file.as_uri()}'" in printed
    assert "pip install 'soft_locomotion[report] @ " in printed

import json
import os
import shutil
import subprocess
import sys

import pytest
from catkin_pkg.package import parse_package

from support import ROOT

PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"


@pytest.fixture
def checkout(tmp_path):
    left_out = shutil.ignore_patterns(
        ".*", "build", "install", "log", "runs", "*.egg-info", "__pycache__"
    )
    return shutil.copytree(ROOT, tmp_path / "checkout", symlinks=True, ignore=left_out)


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


def test_package_xml_is_valid():
    warnings = []
    parse_package(str(ROOT), warnings).validate(warnings)
    assert warnings == []


@pytest.mark.parametrize("workspace", [".", "ros2_ws"])
def test_colcon_builds_a_package_that_walks(checkout, tmp_path, workspace):
    prefix = tmp_path / "install" / "soft_locomotion"
    run(
        [sys.executable, "-m", "colcon", "build", "--install-base", prefix.parent],
        checkout / workspace,
    )
    check_layout(prefix)
    shutil.rmtree(checkout)
    script = (
        'source install/setup.sh && "$0" -c "import soft_locomotion as s; print(s.__file__)" '
        '&& "$0" -m soft_locomotion launch sim duration:=5 viewer:=false --json'
    )
    location, summary = run(["bash", "-c", script, sys.executable], tmp_path).splitlines()
    assert location.startswith(str(prefix))
    assert json.loads(summary)["mode"] == "walking"


def test_pip_installs_a_package_that_finds_its_files(checkout, tmp_path):
    prefix = tmp_path / "prefix"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--ignore-installed"]
    run([*pip, "--prefix", prefix, checkout], tmp_path)
    check_layout(prefix)
    shutil.rmtree(checkout)
    program = (
        "from soft_locomotion.control.policy import Policy; import soft_training.recipe as r; "
        "r.load_recipe('paper'); print(Policy().path); print(r.__file__)"
    )
    packages = str(prefix / "lib" / PYTHON / "site-packages")
    paths = run([sys.executable, "-c", program], tmp_path, PYTHONPATH=packages).splitlines()
    assert [path.startswith(str(prefix)) for path in paths] == [True, True]

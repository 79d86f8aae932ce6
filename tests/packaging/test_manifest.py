"""What the code imports, against what package.xml and the manual have a user install."""

import ast
import re
import shlex
import sys
from pathlib import Path

from catkin_pkg.package import parse_package

import soft_locomotion
from support import ROOT

# Each is in ros/rosdistro's rosdep/python.yaml. A ROS package's key is its own name.
ROSDEP_KEYS = {
    "PIL": "python3-pil",
    "bs4": "python3-bs4",
    "matplotlib": "python3-matplotlib",
    "numpy": "python3-numpy",
    "onnxruntime": "python3-onnxruntime-pip",
    "rosbags": "python3-rosbags-pip",
    "scipy": "python3-scipy",
    "tqdm": "python3-tqdm",
    "yaml": "python3-yaml",
}
BROUGHT_BY = {"llvmlite": "numba", "websockets": "viser"}
# A backend that is asked for; `train` and `evolve`; `policy import`, which has its own extra.
NOT_FOR_NODES = {"mujoco", "soft_training", "onnx", "torch"}


def imported():
    names = set()
    for file in Path(soft_locomotion.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    return {name.partition(".")[0] for name in names} - {
        *sys.stdlib_module_names,
        "soft_locomotion",
    }


def test_package_xml_is_valid():
    warnings = []
    parse_package(str(ROOT), warnings).validate(warnings)
    assert warnings == []


def test_rosdep_and_the_manuals_pip_command_bring_all_that_is_imported_and_no_more():
    keys = {dependency.name for dependency in parse_package(str(ROOT)).exec_depends}
    command = re.search(r"^pip install (.*)", (ROOT / "docs" / "ros.md").read_text(), re.MULTILINE)
    from_pip = {re.match(r"\w+", word)[0] for word in shlex.split(command[1])}
    needed = {BROUGHT_BY.get(name, name) for name in imported() - NOT_FOR_NODES}
    assert {ROSDEP_KEYS.get(name, name) for name in needed - from_pip} <= keys
    for_the_ros2_command = {"ros2launch", "rosbag2_storage_mcap"}
    assert keys - {ROSDEP_KEYS.get(name, name) for name in needed} == for_the_ros2_command
    assert from_pip <= needed

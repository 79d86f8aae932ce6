"""Installing into a virtual environment that sees Ubuntu's packages, as one beside ROS does.

PyPI's builds stand in for Ubuntu's. All else is borrowed from the tests' own environment, so that
pip fetches only what it decides to replace.
"""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import DATA, ROOT, copy_checkout

# Where Ubuntu's version has no build for this Python, the oldest that has one stands in.
UBUNTU_22 = {
    (3, 10): "numpy==1.21.5 scipy==1.8.0 matplotlib==3.5.1 pyparsing==2.4.7",
    (3, 11): "numpy==1.23.2 scipy==1.9.2 matplotlib==3.6.0 contourpy==1.0.7 pyparsing==2.4.7",
}
_NOBLE = "numpy==1.26.4 scipy==1.11.4 pyparsing==3.1.1"
UBUNTU_24 = {
    (3, 11): f"{_NOBLE} matplotlib==3.6.3 contourpy==1.0.7",
    (3, 12): f"{_NOBLE} matplotlib==3.7.3 contourpy==1.1.1",
}
USE = f"""
import numba.np.arraymath, numpy  # what the engine loads of SciPy
from soft_locomotion.cli.main import main
assert numpy.__version__.startswith("1.26."), numpy.__version__
assert main(["ground", "fit", "docs/examples/loads.csv", "--out", "ground.yaml"]) == 0
assert main(["bag", "report", {str(DATA / "bag_v1")!r}, "--out", "report"]) == 0
"""


def pins(python_version):
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    return [
        f"{pin.name}{pin.specifier}"
        for pin in (Requirement(line) for line in lines if not line.startswith("#"))
        if not pin.marker or pin.marker.evaluate({"python_version": python_version})
    ]


def install_and_use(folder, systems, arguments):
    if not (system := systems.get(sys.version_info[:2])):
        pytest.skip("PyPI has no builds that old for this Python")
    checkout, python = copy_checkout(folder), folder / "venv" / "bin" / "python"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command):
        result = subprocess.run(
            [python, *command], cwd=checkout, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stderr

    venv.create(folder / "venv", symlinks=True)
    (packages,) = folder.glob("venv/lib/python*/site-packages")
    (packages / "system.pth").write_text(f"{folder / 'system'}\n{sysconfig.get_path('purelib')}\n")
    pip = ["-m", "pip", "install", "--no-compile", "--no-build-isolation"]
    run(*pip, "--no-deps", "--only-binary=:all:", "--target", folder / "system", *system.split())
    run(*pip, *arguments)
    assert not re.search("Traceback|Warning", complaints := run("-c", USE)), complaints
    assert list(checkout.glob("report/*.html"))


def test_the_manuals_command_works_on_ubuntu_22_04(tmp_path):
    manual = (ROOT / "docs" / "ros.md").read_text()
    command = re.search(r"^pip install ('\.\[sim.*)", manual, re.MULTILINE)[1]
    install_and_use(tmp_path, UBUNTU_22, shlex.split(command, comments=True))


def test_the_versions_that_make_pins_work_on_ubuntu_24_04(tmp_path):
    (tmp_path / "pins.txt").write_text("\n".join(pins("3.12")))
    install_and_use(tmp_path, UBUNTU_24, ["--constraint", tmp_path / "pins.txt", ".[sim]"])


@pytest.mark.parametrize("python_version", ["3.10", "3.12"])
def test_no_pin_for_a_ros_python_needs_numpy_2(python_version):
    """Of the pins that are installed here, which are the ones whose needs can be read."""
    pinned, system = pins(python_version), {"python_version": python_version, "extra": ""}
    assert "numpy==1.26.4" in pinned
    for package in metadata.distributions():
        if f"{canonicalize_name(package.name)}=={package.version}" in pinned:
            for need in map(Requirement, package.requires or []):
                if need.name == "numpy" and (not need.marker or need.marker.evaluate(system)):
                    assert "1.26.4" in need.specifier, package.name

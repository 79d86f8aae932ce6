"""What tests in several folders need."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx

from soft_locomotion import RobotState
from soft_locomotion.control.check_record import Check, CheckRecord
from soft_locomotion.control.policy import Policy

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
SHIPPED_POLICY = ROOT / "policies" / "go1_soft.onnx"
TINY_RECIPE = DATA / "tiny_recipe.yaml"
COMMAND = [sys.executable, "-m", "soft_locomotion"]


def run_command(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def copy_checkout(folder):
    left_out = shutil.ignore_patterns(
        ".*", "build", "install", "log", "runs", "*.egg-info", "__pycache__"
    )
    return shutil.copytree(ROOT, folder / "checkout", symlinks=True, ignore=left_out)


def wait_until(condition, pause=time.sleep, timeout=60.0):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        pause(0.02)
    return result


def moving_state(seconds):
    """A lopsided state whose joints move at constant speeds, so that interpolation is exact."""
    speed = np.linspace(-0.3, 0.25, 12)
    position = np.tile([0.05, 0.8, -1.5], 4) + speed * seconds
    return RobotState(seconds, (0.998, 0.05, -0.03, 0.0245), (0.1, -0.2, 0.3), position, speed)


def edited_policy(path, edit):
    """Write the shipped policy to `path`, after `edit` has changed its metadata."""
    model = onnx.load(SHIPPED_POLICY)
    metadata = json.loads(model.metadata_props[0].value)
    edit(metadata)
    model.metadata_props[0].value = json.dumps(metadata)
    onnx.save(model, path)
    return path


def checked_policy(path, edit=lambda _: None, passed=True, **ranges):
    """As `edited_policy`, with a made-up result of the check; `ranges` are the record's keys."""
    policy = Policy(edited_policy(path, edit), task=None)
    covered = {"command_limit": policy.metadata.contract.command_limit, "delay": (0.005, 0.035)}
    falls = Check(name="falls", value=0 if passed else 3, limit=0, unit="", passed=passed)
    record = CheckRecord(**covered | ranges, checks=[falls], simulator="none", date="2026-01-01")
    path.write_bytes(policy.content_with(record))
    return path

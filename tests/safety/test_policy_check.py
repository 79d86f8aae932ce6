import json
import shlex
import shutil
import subprocess
import sys

import onnx
import pytest
from onnx import numpy_helper

from soft_locomotion import SoftLocomotionError
from soft_locomotion.control.check_record import within_limit
from soft_locomotion.control.policy import Policy
from soft_locomotion.robot.files import robot_from
from soft_locomotion.safety.policy_check import require_checked
from support import DATA, checked_policy


def test_a_pass_gives_the_ranges_that_it_covered(tmp_path):
    path = checked_policy(tmp_path / "p.onnx", command_limit=(0.5, 0.25, 1), delay=(0.01, 0.02))
    record = require_checked(Policy(path))
    assert (record.command_limit, record.delay) == ((0.5, 0.25, 1.0), (0.01, 0.02))
    onnx.checker.check_model(str(path))
    onnx.save(onnx.load(path), path)
    assert require_checked(Policy(path)).delay == (0.01, 0.02)


def test_an_unchecked_policy_is_refused_with_a_command_that_a_shell_reads(tmp_path):
    path = shutil.copy(DATA / "run_v1" / "policy.onnx", tmp_path / "Bo's $best; one.onnx")
    with pytest.raises(SoftLocomotionError, match="has not been checked") as refusal:
        require_checked(Policy(path))
    command = shlex.split(str(refusal.value).partition("run: ")[2])
    assert command == ["soft-locomotion", "policy", "check", str(path)]


def test_a_failed_policy_is_refused(tmp_path):
    with pytest.raises(SoftLocomotionError, match=r"failed its check \(falls\).*policy check"):
        require_checked(Policy(checked_policy(tmp_path / "p.onnx", passed=False)))


def in_json(entry, edit):
    def change(model):
        values = json.loads(model.metadata_props[entry].value)
        edit(values)
        model.metadata_props[entry].value = json.dumps(values)

    return change


def in_contract(**changes):
    return in_json(0, lambda values: values["contract"].update(changes))


def swap_two_signals(values):
    terms = values["contract"]["observation"]
    terms[0], terms[1] = terms[1], terms[0]


def nudge_a_weight(model):
    """By less than the stored examples notice."""
    bias = next(t for t in model.graph.initializer if list(t.dims) == [12])
    bias.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(bias) + 1e-6, bias.name))


def move_to_another_network(model):
    other = onnx.load(DATA / "run_v1" / "policy.onnx")
    other.metadata_props.append(model.metadata_props[1])
    model.CopyFrom(other)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (nudge_a_weight, "changed since"),
        (move_to_another_network, "changed since"),
        (in_contract(kp=39.0), "changed since"),
        (in_contract(kd=0.5), "changed since"),
        (in_contract(period=0.02), "changed since"),
        (in_contract(action_scale=0.5), "changed since"),
        (in_contract(stand_pose=[0.0, 0.9, -1.8] * 4), "changed since"),
        (in_contract(command_limit=[3, 3, 3]), "changed since"),
        (in_json(0, swap_two_signals), "changed since"),
        (in_json(1, lambda record: record.update(delay=[0, 0.1])), "changed since"),
        (in_json(1, lambda record: record.update(format_version=3)), "version 3 is newer"),
        (lambda model: setattr(model.metadata_props[1], "value", "{"), "damaged"),
    ],
)
def test_a_pass_counts_for_nothing_but_what_was_checked(tmp_path, change, cause):
    model = onnx.load(checked_policy(tmp_path / "p.onnx"))
    change(model)
    onnx.save(model, tmp_path / "p.onnx")
    policy = Policy(tmp_path / "p.onnx")  # it still opens, for simulation
    with pytest.raises(SoftLocomotionError, match=f"{cause}.*policy check"):
        require_checked(policy)


def test_the_robots_computer_needs_no_simulator(tmp_path):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['mujoco', 'numba', 'torch', 'onnx']));"
        "from soft_locomotion.safety.policy_check import Policy, require_checked;"
        "require_checked(Policy(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", program, checked_policy(tmp_path / "p.onnx")], check=True)


@pytest.mark.parametrize(
    ("limit", "asked", "followed"),
    [
        ((1, 0.5, 2), (0.5, -0.2, 1), (0.5, -0.2, 1)),
        ((1, 0.5, 2), (-7, 0, 0), (-1, 0, 0)),
        ((1, 0.5, 2), (3, 0, 8), (0.6, 0, 1.6)),
        ((1, 0, 2), (0.5, 0.3, 0), (0.5, 0, 0)),
        ((0, 0, 0), (1, 1, 1), (0, 0, 0)),
    ],
)
def test_a_command_is_slowed_to_what_was_checked_and_keeps_its_direction(limit, asked, followed):
    assert within_limit(asked, limit) == pytest.approx(followed)


def test_a_version_1_result_still_belongs_to_its_policy():
    (check,) = Policy(DATA / "checked_v1.onnx").check_record().checks
    assert (check.name, check.value, check.passed) == ("walking", 100.0, False)


def test_a_version_2_result_names_its_robot():
    robot = robot_from(Policy(DATA / "checked_v2.onnx").check_record().robot, "the check")
    assert (robot.name, robot.motors.strength[2]) == ("robot_v1", 0.7)

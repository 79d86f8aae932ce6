import onnx
import pytest
from onnx import numpy_helper

from soft_locomotion import Controller, SoftLocomotionError
from support import DATA, SHIPPED_POLICY, edited_policy, moving_state


def test_a_version_1_file_loads_and_runs():
    command = Controller.load(DATA / "run_v1" / "policy.onnx").step(moving_state(0.0), (0.5, 0, 0))
    assert command.position.shape == (12,)


def test_the_shipped_policy_says_where_it_came_from(policy):
    provenance, trained = policy.metadata.provenance, policy.metadata.trained
    assert len(provenance.commit) == 40
    assert provenance.samples > 1e7
    assert trained.slope == (0.0, 0.51)
    assert trained.delay == (0.005, 0.035)


@pytest.mark.parametrize("share", [0.0, 0.001, 0.5, 0.9999])
def test_a_truncated_file_is_refused(tmp_path, share):
    content = SHIPPED_POLICY.read_bytes()
    (tmp_path / "cut.onnx").write_bytes(content[: int(share * len(content))])
    with pytest.raises(SoftLocomotionError, match=r"cut\.onnx: not a whole ONNX model"):
        Controller.load(tmp_path / "cut.onnx")


def test_a_changed_weight_is_caught_by_the_stored_examples(tmp_path):
    model = onnx.load(SHIPPED_POLICY)
    bias = next(t for t in model.graph.initializer if list(t.dims) == [12])
    bias.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(bias) + 0.001, bias.name))
    onnx.save(model, tmp_path / "p.onnx")
    with pytest.raises(SoftLocomotionError, match="does not give the answers stored with it"):
        Controller.load(tmp_path / "p.onnx")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.update(format_version=2), "format version 2 is newer"),
        (lambda m: m["contract"]["joint_names"].reverse(), "joint_names.*the Go1's"),
        (lambda m: m["contract"].update(kp=80), "kp.*less than or equal to 40"),
        (lambda m: m["contract"].update(period=0), "period"),
        (lambda m: m["contract"].update(stand_pose=[0] * 12), "joint range"),
        (lambda m: m["contract"]["observation"].pop(), "does not take the"),
        (
            lambda m: m["contract"]["observation"].append({"signal": "base_linear_velocity"}),
            "a Go1 cannot supply the signal 'base_linear_velocity'",
        ),
        (lambda m: m.pop("examples"), "'examples' is missing"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(tmp_path, edit, message):
    with pytest.raises(SoftLocomotionError, match=message):
        Controller.load(edited_policy(tmp_path / "p.onnx", edit))

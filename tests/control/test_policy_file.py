import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from soft_locomotion import Controller, SoftLocomotionError
from soft_locomotion.control.policy import Policy
from soft_locomotion.robot.description import go1
from support import DATA, SHIPPED_POLICY, edited_policy, moving_state


def test_a_version_1_file_loads_and_runs():
    command = Controller.load(DATA / "run_v1" / "policy.onnx").step(moving_state(0.0), (0.5, 0, 0))
    assert command.position.shape == (12,)


def test_a_version_1_file_keeps_its_meaning_and_its_check():
    policy = Policy(DATA / "checked_v1.onnx")
    contract = policy.metadata.contract
    assert (contract.task, contract.relative_to) == ("walking", "stand_pose")
    assert (policy.metadata.origin, policy.metadata.robot) == (None, None)
    assert policy.content_with(policy.check_record()) == (DATA / "checked_v1.onnx").read_bytes()


def test_a_version_2_file_has_gains_and_scales_by_joint_and_relative_targets():
    policy, state = Policy(DATA / "policy_v2.onnx"), moving_state(0.0)
    controller = Controller(policy)
    command = controller.step(state, (0.5, 0, 0))
    action, _ = policy.infer(controller.observation[None])
    assert (command.kp.tolist(), command.kd.tolist()) == ([20, 25, 30] * 4, [0.5] * 12)
    expected = state.joint_position + np.tile([0.1, 0.2, 0.3], 4) * action[0]
    np.testing.assert_allclose(command.position, expected, atol=1e-6)


def test_an_action_is_clipped_before_it_is_scaled(policy):
    contract = policy.metadata.contract.model_copy(update={"action_limit": 2, "action_scale": 0.1})
    targets = contract.targets(np.array([-9.0, 1.0, 9.0] * 4), go1())
    np.testing.assert_allclose(targets - contract.stand_pose, [-0.2, 0.1, 0.2] * 4, atol=1e-6)


def test_a_policy_for_getting_up_is_not_taken_for_a_walking_one(tmp_path):
    path = edited_policy(
        tmp_path / "p.onnx",
        lambda m: m["contract"].update(task="getting_up", target_speed_limit=None),
    )
    with pytest.raises(SoftLocomotionError, match="is a policy for getting up, not for walking"):
        Policy(path)
    with pytest.raises(SoftLocomotionError, match="is a policy for walking, not for getting up"):
        Policy(task="getting_up")
    assert Controller.load(path).step(moving_state(0.0), (0, 0, 0)).position.shape == (12,)


def test_the_shipped_policy_says_where_it_came_from(policy):
    provenance, trained = policy.metadata.provenance, policy.metadata.trained
    assert len(provenance.commit) == 40
    while provenance.parent:
        provenance = provenance.parent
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
        (lambda m: m.update(format_version=3), "format version 3 is newer"),
        (lambda m: m["contract"]["joint_names"].reverse(), "joint_names.*the Go1's"),
        (lambda m: m["contract"].update(kp=80), "kp.*less than or equal to 40"),
        (lambda m: m["contract"].update(period=0), "period"),
        (lambda m: m["contract"].update(stand_pose=[0] * 12), "joint range"),
        (lambda m: m["contract"]["observation"].pop(), "does not take the"),
        (
            lambda m: m["contract"]["observation"].append({"signal": "base_linear_velocity"}),
            "a Go1 cannot supply the signal 'base_linear_velocity'",
        ),
        (lambda m: m["contract"].update(kd=[0.5] * 11 + [1.5]), "kd.*less than or equal to 1"),
        (lambda m: m["contract"].update(kp=[20] * 11), "'contract.kp'.*at least 12 items"),
        (lambda m: m["contract"].update(action_scale=-1), "action_scale' is -1.*greater than 0"),
        (lambda m: m["contract"].update(action_scale=float("inf")), "action_scale.*finite"),
        (lambda m: m.pop("trained"), "should have 'trained' and 'provenance', or else 'origin'"),
        (lambda m: m.pop("examples"), "'examples' is missing"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(tmp_path, edit, message):
    with pytest.raises(SoftLocomotionError, match=message):
        Controller.load(edited_policy(tmp_path / "p.onnx", edit))

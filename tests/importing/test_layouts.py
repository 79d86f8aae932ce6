"""Each layout against its trainer's observation, which is written out here by hand."""

import json
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from onnx import helper
from scipy.spatial.transform import Rotation

from foreign import random_network, save_graph, save_torchscript
from soft_locomotion import Controller, RobotState
from soft_locomotion.importing.convert import Foreign
from support import moving_state

# Where each of a trainer's joints is among ours: FR, FL, RR, RL, by hip, thigh, calf.
FR_FIRST = list(range(12))
FL_FIRST = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
BY_TYPE = [3, 0, 9, 6, 4, 1, 10, 7, 5, 2, 11, 8]
# In our order.
POSE_A = np.array([-0.1, 0.8, -1.5, 0.1, 0.8, -1.5, -0.1, 1.0, -1.5, 0.1, 1.0, -1.5])
POSE_B = np.array([0.1, 0.9, -1.8, -0.1, 0.9, -1.8] * 2)
IMU = [-0.01592, -0.06659, -0.00617]
GYM = np.array([2.0, 2.0, 0.25])
MJLAB = {
    "joint_names": ",".join(
        f"{leg}_{part}_joint"
        for leg in ("FR", "FL", "RR", "RL")
        for part in ("hip", "thigh", "calf")
    ),
    "joint_stiffness": ",".join(["15.895,15.895,35.764"] * 4),
    "joint_damping": ",".join(["1.012,1.012,2.277"] * 4),
    "default_joint_pos": ",".join(f"{angle:.3f}" for angle in POSE_B),
    "observation_names": "base_lin_vel,base_ang_vel,projected_gravity,joint_pos,joint_vel,actions,"
    "command",
    "action_scale": ",".join(["0.373,0.373,0.249"] * 4),
}
RL_SAR = {
    "model_name": "policy.pt",
    "observations": ["commands", "ang_vel", "gravity_vec", "dof_pos", "dof_vel", "actions"],
    "observations_history": [3, 1, 0],
    "clip_obs": 0.9,
    "clip_actions_lower": [-0.3, -0.2, -0.1] * 4,
    "clip_actions_upper": [0.4] * 12,
    "rl_kp": [30, 31, 32] * 4,
    "rl_kd": [1] * 12,
    "action_scale": [0.125, 0.25, 0.25] * 4,
    "ang_vel_scale": 0.25,
    "dof_pos_scale": 1.5,
    "dof_vel_scale": 0.05,
    "commands_scale": [2.0, 2.0, 0.25],
    "default_dof_pos": POSE_A[FL_FIRST].tolist(),
    "joint_mapping": FL_FIRST,
}


def compare(policy, act, order, pose, scale, kp, kd, period=0.02):
    """Drive two robots. `act` gets one robot's frames so far, newest first, in `order`."""
    controller, random = Controller(policy), np.random.default_rng(0)
    pasts, actions = [[], []], np.zeros((2, 12))
    assert controller.period == period
    for step in range(12):
        turns = Rotation.from_rotvec(random.normal(0.0, 0.3, (2, 3)))
        w, c = random.normal(size=(2, 3)), random.uniform(-0.5, 0.5, (2, 3))
        q, dq = pose + random.normal(0.0, 0.2, (2, 12)), random.normal(size=(2, 12))
        state = RobotState(7.0 + step * period, np.roll(turns.as_quat(), 1, axis=1), w, q, dq)
        command = controller.step(state, c)
        for i, past in enumerate(pasts):
            now = SimpleNamespace(w=w[i], c=c[i], a=actions[i].copy(), dq=dq[i, order])
            now.v, now.q = controller.estimated_velocity[i], (q[i] - pose)[order]
            now.g = turns[i].inv().apply([0.0, 0.0, -1.0])
            past.insert(0, now)
            actions[i] = act(past)
        theirs = (command.position - pose)[:, order] / scale
        np.testing.assert_allclose(theirs, actions, atol=1e-5)
    np.testing.assert_allclose(command.kp[0, order], kp)
    np.testing.assert_allclose(command.kd[0, order], kd)


def by_parts(path, size, **options):
    """The network as a function of the parts of its observation."""
    network = random_network(path, size, **options)
    return lambda *parts: network(np.concatenate(parts, axis=None))


def imported(path, layout, **options):
    return Foreign.load(path, layout, **options).policy()


def frames(past, ages, frame):
    """With zeros before the first."""
    return [frame(past[age]) if age < len(past) else 0 * frame(past[0]) for age in ages]


def him_frame(s):
    return np.r_[s.c * GYM, s.w * 0.25, s.g, s.q, s.dq * 0.05, s.a]


def cts_frame(s):
    return np.r_[s.w * 0.25, s.g, s.c * GYM, s.q, s.dq * 0.05, s.a]


def imu_frame(s):
    return np.r_[s.v + np.cross(s.w, IMU), s.w, s.g, s.q, s.dq, s.a, s.c]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "theirs.onnx"


def test_legged_gym(file):
    network = by_parts(file, 48)

    def act(past):
        s = past[0]
        return network(s.v * 2, s.w * 0.25, s.g, s.c * GYM, s.q, s.dq * 0.05, s.a)

    compare(imported(file, "legged_gym"), act, FL_FIRST, POSE_A, 0.25, 20, 0.5)


def test_isaac_lab(file):
    network = by_parts(file, 48, opset=11)

    def act(past):
        s = past[0]
        return network(s.v, s.w, s.g, s.c, s.q, s.dq, s.a)

    compare(imported(file, "isaac_lab"), act, BY_TYPE, POSE_A, 0.25, 19.3, 0.8)


def test_playground(file):
    network, policy = by_parts(file, 48), imported(file, "playground")
    compare(policy, lambda past: network(imu_frame(past[0])), FR_FIRST, POSE_B, 0.5, 35, 0.5)


def test_himloco(file):
    network, policy = by_parts(file, 270), imported(file, "himloco")
    compare(
        policy, lambda p: network(*frames(p, range(6), him_frame)), FL_FIRST, POSE_A, 0.25, 40, 1
    )


MJLAB_SCALE_AND_GAINS = (
    [0.373, 0.373, 0.249] * 4,
    [15.895, 15.895, 35.764] * 4,
    [1.012, 1.012, 2.277] * 4,
)


def test_mjlab(file):
    network, policy = by_parts(file, 48, metadata=MJLAB, opset=18), imported(file, "mjlab")
    compare(policy, lambda p: network(imu_frame(p[0])), FR_FIRST, POSE_B, *MJLAB_SCALE_AND_GAINS)


def test_mjlab_with_scales_clips_and_a_history_for_some_terms(file):
    metadata = MJLAB | {
        "observation_names": "base_ang_vel,joint_vel,actions,command",
        "observation_terms_scale": "0.250,0.050,1.000,2.000;2.000;0.500",
        "observation_terms_clip": "-inf;inf,-0.500;1.000,-inf;inf,-inf;inf",
        "observation_terms_history_length": "3.000,2.000,0.000,0.000",
    }
    network = by_parts(file, 48, metadata=metadata)

    def act(past):
        now, before, earlier = (past[min(age, len(past) - 1)] for age in range(3))
        speeds = [np.clip(s.dq, -0.5, 1.0) * 0.05 for s in (before, now)]
        return network(
            [s.w * 0.25 for s in (earlier, before, now)], speeds, now.a, now.c * [2, 2, 0.5]
        )

    compare(imported(file, "mjlab"), act, FR_FIRST, POSE_B, *MJLAB_SCALE_AND_GAINS)


@pytest.mark.parametrize("priority", ["time", "term"])
def test_rl_sar(file, tmp_path, priority):
    config = tmp_path / "go1" / "walk" / "config.yaml"
    config.parent.mkdir(parents=True)
    config.write_text(
        json.dumps({"go1/walk": RL_SAR | {"observations_history_priority": priority}})
    )
    (tmp_path / "go1" / "base.yaml").write_text("go1: {dt: 0.005, decimation: 2, rl_kp: [1]}")
    network = by_parts(file, 135)

    def frame(s):
        return np.r_[s.c * GYM, s.w * 0.25, s.g, s.q * 1.5, s.dq * 0.05, s.a].clip(-0.9, 0.9)

    def act(past):
        rows = np.array(frames(past, [3, 1, 0], frame))
        parts = rows if priority == "time" else np.split(rows, [3, 6, 9, 21, 33], axis=1)
        return network(*parts).clip([-0.3, -0.2, -0.1] * 4, 0.4)

    scale, kp = RL_SAR["action_scale"], RL_SAR["rl_kp"]
    compare(imported(file, config), act, FL_FIRST, POSE_A, scale, kp, 1, period=0.01)


def test_a_file_that_reorders_its_base_keeps_each_joints_pose(file, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "{base: legged_gym, joints: FL_first_by_joint, observation: [joint_position, gravity]}"
    )
    network, policy = by_parts(file, 15), imported(file, tmp_path / "mine.yaml")
    compare(policy, lambda past: network(past[0].q, past[0].g), BY_TYPE, POSE_A, 0.25, 20, 0.5)


def test_a_network_for_exactly_one_robot_runs_several(file):
    nodes = [
        helper.make_node("Reshape", ["obs", "shape"], ["rows"]),
        helper.make_node("ReduceMean", ["rows"], ["actions"], axes=[1], keepdims=0),
    ]
    save_graph(file, nodes, 48, {"shape": np.array([1, -1, 12])})  # which would mix the robots

    def act(past):
        return imu_frame(past[0]).reshape(4, 12).mean(axis=0)

    (layout := file.with_suffix(".yaml")).write_text("base: playground\naction_scale: 0.1")
    compare(imported(file, layout), act, FR_FIRST, POSE_B, 0.1, 35, 0.5)


class KeepsFrames(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.history = torch.ones(1, 5, 45)  # saved in the middle of a run
        self.weights = 0.03 * torch.randn(225, 12, generator=torch.Generator().manual_seed(0))

    def forward(self, frame):
        self.history = torch.cat([self.history[:, 1:], frame.unsqueeze(1)], 1)
        return self.history.flatten(1) @ self.weights, frame

    @torch.jit.export
    def reset(self):
        self.history = torch.zeros_like(self.history)


def test_torchscript_that_keeps_its_own_frames(tmp_path):
    module = KeepsFrames()
    path = save_torchscript(module, tmp_path / "cts.pt")

    def act(past):
        return np.concatenate(frames(past, [4, 3, 2, 1, 0], cts_frame)) @ module.weights.numpy()

    policy = imported(path, "go2_rl_gym", trust_torchscript=True)
    compare(policy, act, FL_FIRST, POSE_A, 0.25, 20, 0.5)


def test_weights_in_a_second_file_are_taken_in(file):
    by_parts(file, 48)
    whole = imported(file, "playground").metadata.examples
    onnx.save(
        onnx.load(file), file, save_as_external_data=True, location="w.data", size_threshold=0
    )
    assert file.stat().st_size < 1000
    assert imported(file, "playground").metadata.examples == whole


def test_a_network_trained_on_our_own_observations_needs_only_the_contract(file, tmp_path, policy):
    layout = tmp_path / "layout.yaml"
    layout.write_text(json.dumps({"contract": policy.metadata.contract.model_dump(mode="json")}))
    network = by_parts(file, len(policy.metadata.examples[0].observation))
    theirs, ours = Controller(imported(file, layout)), Controller(policy)
    command = theirs.step(moving_state(0.0), (0.5, 0, 0))
    ours.step(moving_state(0.0), (0.5, 0, 0))
    expected = ours.stand_pose + policy.metadata.contract.action_scale * network(ours.observation)
    np.testing.assert_allclose(command.position, expected, atol=1e-5)


def test_the_action_is_fed_back_as_it_was_before_the_joint_range_cut_it(file):
    nine = {"nine": np.full((1, 12), 9.0, np.float32), "zero": np.zeros((12, 12), np.float32)}
    save_graph(file, [helper.make_node("Gemm", ["obs", "zero", "nine"], ["actions"])], 12, nine)
    (layout := file.with_suffix(".yaml")).write_text("base: playground\nobservation: [last_action]")
    controller = Controller(imported(file, layout))
    target = controller.step(moving_state(0.0), (0, 0, 0)).position
    assert target[0] == pytest.approx(0.863)
    target[1] -= 0.5  # as in a replay, where the recorded target may differ
    controller.set_last_target(target)
    controller.step(moving_state(0.02), (0, 0, 0))
    np.testing.assert_allclose(controller.observation, [9, 8] + [9] * 10, atol=1e-5)

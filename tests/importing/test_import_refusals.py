import zipfile

import numpy as np
import onnx
import pytest
import torch
from onnx import helper

from foreign import random_network, save_graph, save_torchscript
from soft_locomotion.cli.main import main
from support import SHIPPED_POLICY


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """Return the one line with which an import ends."""
    monkeypatch.chdir(tmp_path)

    def run(file="p.onnx", layout="legged_gym", *flags):
        if "\n" in layout:
            (tmp_path / "layout.yaml").write_text(layout)
            layout = "layout.yaml"
        assert (
            main(["policy", "import", str(file), "--layout", layout, "--out", "o.onnx", *flags])
            == 2
        )
        assert not (tmp_path / "o.onnx").exists()
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ("observation: [gravity, height_scan]", "needs a height scan"),
        ("observation: [gravity, foot_force]", "a Go1 cannot supply 'foot_force'"),
        ("observation: [{term: command, scale: [1, 2]}]", "scale of command should be 1 or 3"),
        ("observation: [{term: command, frames: [1]}]", "only with 'grouped_by: term'"),
        ("observation: [{term: command, scal: 1}]", "did you mean 'scale'"),
        ("output: torque", "outputs torques"),
        ("kp: 0", "outputs torques"),
        ("action_scale: 8", "outputs torques"),
        ("kp: 80", "'kp' should be above 0 and at most 60"),
        ("kd: [1, 2]", "'kd' should be one number or twelve"),
        ("kd: .nan", "finite"),
        ("stand_pose: 0", "puts FR_calf_joint at 0 rad"),
        ("joints: [FL_hip, FL_hip]", "twelve joints once"),
        ("joints: [LF_HAA]", "no joint 'LF_HAA'"),
        ("joints: sideways", "one of FR_first_by_leg"),
        ("frames: [0, 60]", "at most 1 s"),
        ("frames: [1, 0]", "takes 48 values, and the layout layout.yaml gives 96"),
        ("lowest_action: 200", "should be under 'highest_action'"),
        ("perod: 0.02", "did you mean 'period'"),
    ],
)
def test_a_bad_layout(refusal, change, line):
    random_network("p.onnx", 48)
    assert line in refusal(layout=f"base: legged_gym\n{change}")


@pytest.mark.parametrize(
    ("layout", "line"),
    [
        ("isaaclab", "did you mean 'isaac_lab'"),
        ("mjlab", "mjlab metadata: 'observation_names' is missing"),
        ("rl_sar", "give --layout the config.yaml"),
        ("base: gym\n", "unknown base 'gym'"),
        ("go1/x:\n  observations: [actions]", "base.yaml, which is missing"),
        (
            "go1/x:\n  {observations: [actions], dt: 0.005, decimation: 4}",
            "'joint_mapping' is missing",
        ),
    ],
)
def test_a_layout_that_cannot_be_read(refusal, layout, line):
    random_network("p.onnx", 48)
    assert line in refusal(layout=layout)


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ({"size": 235}, "needs a height scan"),
        ({"size": 48, "outputs": 24}, "has the shape (1, 24)"),
        ({"size": 48, "inputs": ("obs", "h_in")}, "takes obs, h_in"),
        ({"size": 48, "opset": 7}, "opset 9 or newer"),
    ],
)
def test_a_network_of_another_shape(refusal, options, line):
    random_network("p.onnx", **options)
    assert line in refusal()


def node(operator, *inputs, **attributes):
    return helper.make_node(operator, inputs, ["actions"], **attributes)


CUSTOM = node("Run", "obs", domain="com.example")
BRANCH = helper.make_graph([CUSTOM], "branch", [], [])


@pytest.mark.parametrize(
    ("last", "line"),
    [
        (CUSTOM, "com.example::Run is a custom operator"),
        (node("If", "obs", then_branch=BRANCH, else_branch=BRANCH), "custom operator"),
        (node("Loop", "obs"), "might never end"),
        (node("RandomNormalLike", "obs"), "export its mean action"),
        (node("ConstantOfShape", "huge"), "works on 1,000,000,000,000 values"),
        (node("Relu", "nothing"), "does not run"),
        (node("Log", "negative"), "not finite"),
    ],
    ids=lambda value: getattr(value, "op_type", ""),
)
def test_a_graph_that_should_not_be_run(refusal, last, line):
    constants = {"huge": np.array([10**6] * 2), "negative": -np.ones((1, 12), np.float32)}
    assert line in refusal(save_graph("p.onnx", [last], 48, constants))


@pytest.mark.parametrize("location", ["../private", "{}/private", "link", "missing", ".", ""])
def test_weights_are_read_only_from_a_plain_file_beside_the_model(refusal, tmp_path, location):
    (tmp_path / "private").write_bytes(bytes(4000))
    (folder := tmp_path / "download").mkdir()
    (folder / "link").symlink_to(tmp_path / "private")
    random_network(folder / "p.onnx", 48)
    model = onnx.load(folder / "p.onnx")
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "w")
    model.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    (folder / "p.onnx").write_bytes(model.SerializeToString())
    assert "not a plain file beside it" in refusal(folder / "p.onnx")


def test_files_that_are_no_foreign_policy(refusal, tmp_path):
    assert "already one of our policy files" in refusal(SHIPPED_POLICY)
    for content in (b"", b"version https://git-lfs", SHIPPED_POLICY.read_bytes()[:5000]):
        (tmp_path / "p.onnx").write_bytes(content)
        assert "not a whole ONNX model" in refusal()
    with (tmp_path / "p.onnx").open("wb") as file:
        file.truncate(1 << 30)
    assert "larger than 64 MiB" in refusal()


def test_torchscript_is_not_opened_without_the_flag_whatever_its_name(refusal, monkeypatch):
    save_torchscript(torch.nn.Linear(48, 12), "p.onnx")
    monkeypatch.delattr(torch.jit, "load")
    assert "add --trust-torchscript" in refusal()


class Sums(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.zeros(1, 12)

    def forward(self, observation):
        self.total = self.total + observation[:, :12]
        return self.total


def test_torchscript_that_cannot_be_converted(refusal):
    def line(file):
        return refusal(file, "legged_gym", "--trust-torchscript")

    assert "recurrent" in line(save_torchscript(Sums(), "p.pt"))
    assert "needs a height scan" in line(save_torchscript(torch.nn.Linear(235, 12), "p.pt"))
    assert "for 48 inputs" in line(save_torchscript(torch.nn.Linear(45, 12), "p.pt"))
    torch.save({"model_state_dict": {}}, "p.pt")
    assert "training checkpoint" in line("p.pt")
    with zipfile.ZipFile("p.pt", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("p/constants.pkl", bytes(65 << 20))
    assert "unpacks to more than 64 MiB" in line("p.pt")

"""`train --plugin`, and observations that become part of the policy file."""

import runpy

import numpy as np
import pytest
import torch
import yaml

from soft_locomotion import Controller, SoftLocomotionError
from soft_locomotion.cli.main import main
from soft_locomotion.control.observation import Term
from soft_locomotion.control.policy import Policy
from soft_locomotion.files.settings import overlaid
from soft_training import observation, symmetry
from soft_training.export import require_exportable
from soft_training.observations import NetworkInput
from soft_training.recipe import load_recipe
from soft_training.trainer import Progress, Trainer
from support import ROOT, TINY_RECIPE, moving_state, run_command

pytestmark = pytest.mark.usefixtures("forget_plugins")
EXAMPLE = ROOT / "examples" / "toy_plugin.py"


@pytest.fixture
def config(tmp_path):
    files = (EXAMPLE.with_suffix(".yaml"), TINY_RECIPE)
    values = overlaid(*(yaml.safe_load(file.read_text()) for file in files))
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(values))
    return tmp_path / "recipe.yaml"


def train(*flags):
    return main(["train", "--no-check", *map(str, flags)])


def inputs_with(function):
    observation(function)
    return NetworkInput((Term(signal="up"),), [function.__name__])


def test_the_examples_observation_matches_a_worked_value_and_mirrors_by_leg():
    inputs = inputs_with(runpy.run_path(str(EXAMPLE))["leg_power"])
    assert inputs.terms[1:] == (
        Term(signal="joint_error"),
        Term(signal="joint_velocity", lags=[0.01]),
    )
    seen = np.array([[0, 0, 1, *range(12), *[1, 0, -2] * 4]], np.float32)
    assert inputs(seen).tolist() == [[0, 0, 1, -4, -7, -10, -13]]
    assert symmetry.input_mirror(inputs, True)(torch.arange(7.0)).tolist() == [0, -1, 2, 4, 3, 6, 5]


def test_the_policy_file_computes_the_observation_itself(config, forget_plugins, tmp_path):
    runpy.run_path(str(EXAMPLE))
    trainer = Trainer(load_recipe(config), Progress(0, None))
    trainer.iterate()
    trainer.agent.actor.layers[0].weight.data[:, -15:-11] = 1.0  # so that it surely counts
    seen = np.ascontiguousarray(trainer.env.observation)
    expected = trainer.agent(torch.from_numpy(seen))[0].detach()
    (tmp_path / "alone.onnx").write_bytes(trainer.policy_file())
    forget_plugins()
    policy = Policy(tmp_path / "alone.onnx")
    np.testing.assert_allclose(policy.infer(seen)[0], expected, atol=1e-5)
    seen[:, -12:] += 1.0  # the joints' speeds at the lag that only `leg_power` reads
    assert np.abs(policy.infer(seen)[0] - expected.numpy()).max() > 1e-3
    command = Controller.load(policy.path).step(moving_state(0.0), (0.5, 0.0, 0.0))
    assert np.isfinite(command.position).all()


def test_only_the_flag_runs_a_plugin_and_a_run_knows_its_own(
    config, forget_plugins, tmp_path, capsys
):
    run, plugin, ran = tmp_path / "run", tmp_path / "mine.py", tmp_path / "ran"
    plugin.write_text(f"{EXAMPLE.read_text()}\nopen({str(ran)!r}, 'w').close()\n")
    assert train("--plugin", plugin, "--config", config, "--out", run) == 0
    ran.unlink()
    changed = tmp_path / "changed.py"
    changed.write_text(EXAMPLE.read_text().replace("return by_joint", "return -9 * by_joint"))
    before, tuning = (run / "checkpoint.pt").read_bytes(), ("--from", run, "--minutes", 0.001)
    for flags, message in [
        (["--resume", "--out", run], "trained with the plugin 'mine.py'; give --plugin"),
        (["--resume", "--out", run, "--plugin", changed], "or it has changed"),
        (["--config", config, "--out", tmp_path / "new"], "your own needs --plugin"),
        ([*tuning, "--out", tmp_path / "new"], "'leg_power'; give --plugin"),
        ([*tuning, "--out", tmp_path / "new", "--plugin", changed], "other code for leg_power"),
    ]:
        forget_plugins()
        assert train(*flags) == 2
        assert message in capsys.readouterr().err
    assert not ran.exists()
    assert not (tmp_path / "new").exists()
    assert (run / "checkpoint.pt").read_bytes() == before

    minutes = (torch.load(run / "checkpoint.pt")["progress"]["seconds"] + 0.01) / 60
    assert train("--resume", "--out", run, "--plugin", plugin, "--minutes", minutes) == 0
    assert torch.load(run / "checkpoint.pt")["progress"]["iterations"] > 4
    assert (
        train(*tuning, "--config", TINY_RECIPE, "--out", tmp_path / "new", "--plugin", plugin) == 0
    )
    assert "'steady_trunk' is not used" in capsys.readouterr().err


def test_every_rank_runs_the_plugin(config, tmp_path):
    flags = ["--plugin", EXAMPLE, "--config", config, "--ranks", "2", "--no-check"]
    result = run_command("train", *flags, "--out", tmp_path / "run")
    assert result.returncode == 0, result.stderr
    recipe = Policy(tmp_path / "run" / "policy.onnx").metadata.provenance.recipe
    assert recipe["learner"]["added_observations"] == ["leg_power"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import numpy", "import nompy", "No module named 'nompy' (FILE, line 6)"),
        ("def leg_power", "df leg_power", "SyntaxError"),
        ("def steady_trunk", "def power", "there is a reward term 'power' already"),
        ("step.snapshot", "step.snap", "'steady_trunk' failed: AttributeError"),
        (".sum(axis=1))", ")", "one number for each robot, (32,), not (32, 2)"),
        ("np.exp(-np", "np.nan * (-np", "not finite"),
        ('"joint_error"', '"height_scan"', "a Go1 cannot supply the signal 'height_scan'"),
        ('"joint_error"', '"last_action"', "only an imported policy can observe 'last_action'"),
        ("lag=0.01", "lag=-0.01", "lags"),
        ("by_joint.reshape(-1, 4, 3).sum(axis=2)", "by_joint[:, :3]", "has no mirror image"),
        (".sum(axis=2)", ".std(axis=2)", "policy file: a graph has no '.std' (FILE, line 22)"),
    ],
)
def test_a_fault_in_a_plugin_gets_one_line(config, tmp_path, capsys, old, new, message):
    plugin = tmp_path / "mine.py"
    plugin.write_text(EXAMPLE.read_text().replace(old, new))
    assert train("--plugin", plugin, "--config", config, "--out", tmp_path / "run") == 2
    assert message.replace("FILE", str(plugin)) in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run" / "checkpoint.pt").exists()


def changed_in_place(x):
    x *= 2.0
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.tanh(x) ** 2 - np.sqrt(abs(x)) / (2 + np.sin(x) * np.cos(x)),
        lambda x: np.log(x) + np.arccos(x) * np.arcsin(x) - np.arctan(np.exp(-x)) * np.sign(x),
        lambda x: np.where((x > 0.1) & ~(x >= 2) | (x < -1), x.clip(None, 1), np.clip(x, -0.5, 0)),
        lambda x: (x <= 0).astype(np.float32).reshape(len(x), 4, 3).mean(-1, keepdims=True),
        lambda x: np.stack([x.max(axis=1), np.min(x, 1), np.linalg.norm(x[:, ::3], axis=1)], 1),
        lambda x: np.concatenate([np.roll(x, 1, axis=1), x[:, [3, 0]], x[:, -1, None]], axis=-1),
        lambda x: np.square(x - np.arange(12)) @ np.ones((12, 2)),
        lambda x: x[:, 4],
        changed_in_place,
    ],
)
def test_a_graph_gives_what_numpy_does(function):
    require_exportable(inputs_with(lambda sensors: function(sensors("joint_position"))))


def remembering(x, calls=[]):  # noqa: B006
    calls.append(0)
    return x * len(calls)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (remembering, "without memory or randomness"),
        (lambda x: x.astype(int), "its graph gives other numbers"),
        (lambda x: x - x.mean(axis=0), "stay along the first axis|mixes the robots"),
        (lambda x: x[::-1], "stay along the first axis"),
        (lambda x: x if x[:, 0].max() > 0 else -x, "mixes the robots"),
        (lambda x: np.array([x[:, 0], x[:, 1]]).T, "join with np.stack"),
        (lambda x: np.sort(x), "a graph has no np.sort"),
        (lambda x: 1.0, "one row for each robot"),
    ],
)
def test_what_a_graph_cannot_do_is_refused_with_the_reason(function, message):
    with pytest.raises(SoftLocomotionError, match=message):
        require_exportable(inputs_with(lambda sensors: function(sensors("joint_position"))))

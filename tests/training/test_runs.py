import json
import shutil
import signal
import subprocess
import sys

import onnx
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from soft_locomotion import SoftLocomotionError
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_training.checkpoint import load_checkpoint, save_checkpoint
from soft_training.request import Request
from soft_training.run import train
from soft_training.trainer import Trainer
from support import COMMAND, DATA, SHIPPED_POLICY, TINY_RECIPE, wait_until


def saved(out):
    return torch.load(out / "checkpoint.pt", weights_only=True)


def test_a_seed_fixes_the_run(tmp_path):
    for name, seed in [("first", 1), ("again", 1), ("other", 2)]:
        assert train(Request(tmp_path / name, str(TINY_RECIPE), seed=seed)).finished
    first, again, other = (
        saved(tmp_path / name)["agent"]["actor.layer0.weight"]
        for name in ("first", "again", "other")
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_the_command_writes_a_policy_a_log_and_the_result_of_its_check(tmp_path, capsys):
    flags = ["--config", str(TINY_RECIPE), "--seed", "3", "--out", str(tmp_path), "--json"]
    status, printed = main(["train", *flags]), capsys.readouterr()
    values = json.loads(printed.out)
    assert (status, values["samples"]) == (0, 4 * 32 * 8)
    assert not values["check"]["passed"]
    assert [check.name for check in Policy(values["policy"]).check_record().checks] == ["walking"]
    # The carriage return of a redrawn bar would count as a new line here.
    progress = [line for line in printed.err.splitlines() if line.startswith("Training")]
    assert [line.split(":")[0] for line in progress] == [
        f"Training {n}%" for n in (25, 50, 75, 100)
    ]
    provenance = Policy(tmp_path / "policy.onnx").metadata.provenance
    assert (provenance.seed, provenance.samples, provenance.recipe["robots"]) == (3, 1024, 32)
    log = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in log.Scalars("task/tracking_error")] == [1, 2, 3, 4]


@pytest.mark.parametrize(("base", "steps", "inputs"), [("paper", 400, 288), ("fast", 12, 138)])
def test_the_other_recipes_from_nothing_run(tmp_path, base, steps, inputs):
    (tmp_path / "short.yaml").write_text(f"base: {base}\niterations: 2\nrobots: 16\n")
    assert train(Request(tmp_path / "run", str(tmp_path / "short.yaml"))).samples == 2 * 16 * steps
    policy = Policy(tmp_path / "run" / "policy.onnx")
    assert len(policy.metadata.examples[0].observation) == inputs


def interrupt_after_ten_iterations(flags, monkeypatch):
    iterate = Trainer.iterate

    def interrupted(trainer):
        if trainer.progress.iterations == 9:
            signal.raise_signal(signal.SIGINT)
        return iterate(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "iterate", interrupted)
        assert main(["train", *map(str, flags)]) == 130


def kill_after_ten_iterations(flags, _):
    out = flags[-1]
    with subprocess.Popen([*COMMAND, "train", *flags], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until((out / "policy.onnx").exists, timeout=120)
            # The file is being replaced all the while, and is whole every time that it is read.
            wait_until(lambda: saved(out)["progress"]["iterations"] >= 10)
            with pytest.raises(SoftLocomotionError, match="another run is training"):
                train(Request(out, resume=True))
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL


@pytest.mark.parametrize("stop", [interrupt_after_ten_iterations, kill_after_ten_iterations])
def test_a_stopped_run_goes_on_from_its_checkpoint(tmp_path, monkeypatch, stop):
    stop(["--config", TINY_RECIPE, "--minutes", "10", "--out", tmp_path], monkeypatch)
    before = saved(tmp_path)

    result = train(
        Request(tmp_path, minutes=(before["progress"]["seconds"] + 0.01) / 60, resume=True)
    )
    after = saved(tmp_path)
    assert result.finished
    assert result.iterations > before["progress"]["iterations"] >= 10
    learner = after["recipe"]["learner"]
    updates = result.iterations * learner["epochs"] * learner["minibatches"]
    assert after["optimiser"]["state"][0]["step"] == updates
    assert after["agent"]["observation_normaliser.count"] == result.iterations * 32


@pytest.fixture
def old_run(tmp_path):
    return shutil.copytree(DATA / "run_v1", tmp_path / "run")


def test_a_version_1_checkpoint_resumes_with_its_weights(old_run):
    before = load_checkpoint(old_run / "checkpoint.pt")["agent"]
    assert train(Request(old_run, resume=True)).iterations == 4
    torch.testing.assert_close(
        load_checkpoint(old_run / "checkpoint.pt")["agent"], before, rtol=0, atol=0
    )
    longer = saved(old_run)["progress"]["seconds"] + 0.01
    assert train(Request(old_run, minutes=longer / 60, resume=True)).iterations > 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "already has a checkpoint.pt; pass --resume"),
        ({"resume": True, "config": "paper"}, "another recipe"),
        ({"resume": True, "seed": 9}, "made with seed 0"),
    ],
)
def test_an_existing_run_is_not_overwritten(old_run, options, message):
    with pytest.raises(SoftLocomotionError, match=message):
        train(Request(old_run, **options))
    assert (old_run / "checkpoint.pt").read_bytes() == (DATA / "run_v1/checkpoint.pt").read_bytes()


def of_another_run(path):
    """With the same recipe and seed, so that only the weights tell."""
    model = onnx.load(path)
    bias = model.graph.initializer[-3]
    bias.raw_data = (onnx.numpy_helper.to_array(bias) + 1e-6).tobytes()
    onnx.save(model, path)


@pytest.mark.parametrize(
    "replace",
    [
        of_another_run,
        lambda path: shutil.copy(SHIPPED_POLICY, path),
        lambda path: path.write_bytes(path.read_bytes().replace(b'"kp": 40', b'"kp": 30')),
        lambda path: path.write_text("notes"),
    ],
)
def test_resuming_does_not_replace_a_policy_that_the_run_did_not_write(old_run, replace):
    path = old_run / "policy.onnx"
    replace(path)
    before = path.read_bytes()
    with pytest.raises(SoftLocomotionError, match="not the file that this run wrote"):
        train(Request(old_run, minutes=saved(old_run)["progress"]["seconds"] / 59, resume=True))
    assert path.read_bytes() == before


def test_a_run_that_died_between_its_two_files_resumes(old_run, monkeypatch):
    def full_disk(*_):
        raise SoftLocomotionError("disk full")

    longer = (saved(old_run)["progress"]["seconds"] + 0.001) / 60
    monkeypatch.setattr("soft_training.run.write_atomically", full_disk)
    with pytest.raises(SoftLocomotionError, match="disk full"):
        train(Request(old_run, minutes=longer, resume=True))
    monkeypatch.undo()
    result = train(Request(old_run, resume=True))
    assert Policy(result.policy).metadata.provenance.samples == result.samples > 4 * 32 * 8


@pytest.mark.parametrize(("trouble", "status"), [("missing", 0), ("interrupted", 130)])
def test_a_check_that_cannot_run_loses_no_training(old_run, monkeypatch, capsys, trouble, status):
    def interrupt(*_):
        raise KeyboardInterrupt

    if trouble == "missing":
        monkeypatch.setitem(sys.modules, "mujoco", None)
        monkeypatch.delitem(sys.modules, "soft_locomotion.acceptance.judging", raising=False)
    else:
        monkeypatch.setattr("soft_locomotion.acceptance.judging.check_policy", interrupt)
    assert main(["train", "--resume", "--out", str(old_run)]) == status
    assert f"soft-locomotion policy check {old_run}/policy.onnx" in capsys.readouterr().out
    # A finished run is not written again either, which would change the policy's hash.
    assert (old_run / "policy.onnx").read_bytes() == (DATA / "run_v1/policy.onnx").read_bytes()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a checkpoint ran code",)


def test_bad_checkpoints_are_refused(old_run):
    path, contents = old_run / "checkpoint.pt", saved(old_run)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(SoftLocomotionError, match="damaged"):
        load_checkpoint(path)
    save_checkpoint(path, {**contents, "agent": Trap()})
    with pytest.raises(SoftLocomotionError, match="damaged"):
        load_checkpoint(path)
    save_checkpoint(path, {**contents, "format_version": 3})
    with pytest.raises(SoftLocomotionError, match="version 3 is newer"):
        load_checkpoint(path)

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from soft_locomotion import SoftLocomotionError
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_training import symmetry
from soft_training.checkpoint import load_checkpoint
from soft_training.ranks import ProcessGroup, usual_size
from soft_training.recipe import load_recipe
from soft_training.request import Request
from soft_training.run import train
from soft_training.trainer import Progress, Trainer
from support import COMMAND, TINY_RECIPE, wait_until

TRAIN = [*COMMAND, "train", "--ranks", "2"]


@contextlib.contextmanager
def running(*command, **variables):
    """Gloo's interface is set as on a cluster, and should not count on one machine."""
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "no_such_eth0", **variables}
    with subprocess.Popen(command, env=environment, text=True, stdout=subprocess.PIPE) as job:
        try:
            yield job
        finally:
            job.terminate()


def processes_of(job):
    """Return the ids of rank 0 and of the ranks that it has started."""
    tasks = Path(f"/proc/{job.pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return [job.pid, *(c for c in children if b"RANK=" in Path(f"/proc/{c}/environ").read_bytes())]


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def listening_addresses(pid):
    sockets = set()
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # the log's file comes and goes
            sockets.add(str(path.readlink()))
    tables = (path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*"))
    rows = [line.split() for table in tables for line in table]
    return {r[1].split(":")[0] for r in rows if r[3] == "0A" and f"socket:[{r[9]}]" in sockets}


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    script = Path(__file__).with_name("one_rank.py")
    options = ("--local-addr=127.0.0.1", "--rdzv-backend=c10d", "--rdzv-conf=store_type=file")
    torchrun = (sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *options)
    with running(*torchrun, script, folder, TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1") as job:
        assert job.wait(300) == 0
    return [torch.load(folder / f"{rank}.pt", weights_only=True) for rank in range(2)]


def test_the_robots_are_split_and_the_normaliser_sees_them_all(ranks):
    first, second = (rank["first_observation"] for rank in ranks)
    assert (len(first), len(second)) == (128, 127)
    assert not (first[:127] == second).all(dim=1).any()
    mirror = symmetry.observation_mirror(load_recipe("fast").control.observation)
    everyone = torch.cat([first, second])
    expected = torch.cat([everyone, mirror(everyone)]).double().mean(dim=0)
    np.testing.assert_allclose(ranks[1]["first_mean"], expected, atol=1e-6)


def test_weights_and_gradients_stay_equal(ranks):
    first, second = ranks
    torch.testing.assert_close(first["agent"], second["agent"], rtol=0, atol=0)
    # Adam's averages are never exchanged, so they agree only if every gradient did.
    optimisers = (rank["optimiser"] for rank in ranks)
    torch.testing.assert_close(*(each["state"] for each in optimisers), rtol=0, atol=0)


def test_two_ranks_learn(ranks):
    def change(name):
        values = [step[name] for step in ranks[1]["figures"]]
        return np.mean(values[-10:]) / np.mean(values[:10])

    assert change("reward/standard") > 1.2
    assert change("learner/estimator_loss") < 0.8


@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_rank_ends_the_job_with_a_checkpoint_that_resumes(tmp_path, victim):
    recipe, out = tmp_path / "rarely_saved.yaml", tmp_path / "run"
    recipe.write_text(TINY_RECIPE.read_text().replace("seconds: 0", "seconds: 3600"))
    with running(*TRAIN, "--config", recipe, "--minutes", "10", "--out", out) as job:
        wait_until((out / "policy.onnx").exists, timeout=120)
        processes = processes_of(job)
        listening = set().union(*map(listening_addresses, processes))
        assert listening == {"0100007F"}  # 127.0.0.1
        wait_until(lambda: sum(log.stat().st_size for log in out.glob("tensorboard/*")) > 4000)
        os.kill(processes[victim], signal.SIGKILL)
        assert job.wait(60) != 0
    wait_until(lambda: all(map(has_ended, processes)))
    before = load_checkpoint(out / "checkpoint.pt")["progress"]
    # A leader that survives saves what it has; otherwise the last regular save stands.
    assert before["iterations"] > 1 if victim else before["iterations"] == 1

    minutes = (before["seconds"] + 0.01) / 60
    if victim:
        iterations = train(Request(out, minutes=minutes, resume=True)).iterations
    else:
        flags = ("--resume", "--minutes", str(minutes), "--out", out, "--json")
        with running(*TRAIN, *flags) as job:
            iterations = json.loads(job.communicate(timeout=120)[0])["iterations"]
        assert job.returncode == 0
    assert iterations > before["iterations"]
    assert Policy(out / "policy.onnx").metadata.provenance.samples == iterations * 32 * 8


def test_ctrl_c_ends_all_ranks_with_a_saved_run(tmp_path):
    with running(*TRAIN, "--config", TINY_RECIPE, "--minutes", "10", "--out", tmp_path) as job:
        wait_until((tmp_path / "policy.onnx").exists, timeout=120)
        processes = processes_of(job)
        job.send_signal(signal.SIGINT)
        assert "and saved; --resume continues" in job.communicate(timeout=60)[0]
    assert (job.returncode, len(processes), all(map(has_ended, processes))) == (130, 2, True)


@pytest.mark.parametrize(
    ("cores", "robots", "device", "size"),
    [
        (2, 3072, "cpu", 2),
        (16, 3072, "cpu", 3),
        (1, 3072, "cpu", 1),
        (8, 768, "cpu", 1),
        (8, 3072, "cuda", 1),
    ],
)
def test_each_core_gets_a_rank_while_there_are_1000_robots_for_it(
    monkeypatch, cores, robots, device, size
):
    monkeypatch.setattr(torch, "get_num_threads", lambda: cores)
    assert usual_size(robots, torch.device(device)) == size


def test_the_command_starts_its_usual_ranks_and_a_script_that_calls_it_starts_none(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("soft_training.run.usual_size", lambda *_: 2)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "yaml.py").write_text("1 / 0")  # which the command does not import
    threads = torch.get_num_threads()

    def learned(program, *flags):
        monkeypatch.setattr(sys, "argv", [program])
        out = tmp_path / f"{program}{len(flags)}"
        assert main(["train", f"--config={TINY_RECIPE}", f"--out={out}", "--no-check", *flags]) == 0
        return load_checkpoint(out / "checkpoint.pt")["agent"]["log_std"].tolist()

    one, two = (learned("mine.py", *["--ranks=2"] * count) for count in (0, 1))
    assert learned("soft-locomotion") == two != one == learned("soft-locomotion", "--ranks=1")
    assert torch.get_num_threads() == threads


def test_a_signal_ends_the_wait_for_a_rank_that_hangs(tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text(
        "import os, signal\nif os.environ.get('RANK'):\n"
        "    os.kill(os.getppid(), signal.SIGTERM)\n    signal.pause()"
    )
    with running(*TRAIN, "--config", TINY_RECIPE, "--plugin", plugin, "--out", tmp_path) as job:
        assert job.wait(120) == 130


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("    1 / 0", "another rank could not start"),
        ("    Trainer.iterate = lambda _: 1 / 0", "another rank has ended.*--resume continues"),
    ],
)
def test_a_fault_in_another_rank_alone_is_shown(tmp_path, capsys, statement, message):
    plugin = tmp_path / "mine.py"
    head = "import os\nfrom soft_training.trainer import Trainer\nif os.environ.get('RANK'):\n"
    plugin.write_text(head + statement)
    with pytest.raises(SoftLocomotionError, match=message):
        train(Request(tmp_path / "run", str(TINY_RECIPE), plugin=str(plugin), ranks=2))
    assert "division by zero" in capsys.readouterr().err


def test_too_many_ranks_are_refused():
    with pytest.raises(SoftLocomotionError, match="32 robots are too few for 64 ranks"):
        Trainer(load_recipe(TINY_RECIPE), Progress(0, None), ranks=ProcessGroup(0, 64))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"RANK": "2", "WORLD_SIZE": "2"}, "not as torchrun sets them"),
        ({"WORLD_SIZE": "many"}, "not as torchrun sets them"),
        ({"RANK": "1", "WORLD_SIZE": "2"}, "cannot join the other ranks.*MASTER_ADDR"),
    ],
)
def test_leftover_variables_are_named(tmp_path, monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SoftLocomotionError, match=message):
        train(Request(tmp_path, str(TINY_RECIPE)))

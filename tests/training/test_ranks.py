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
from soft_locomotion.control.policy import Policy
from soft_training import symmetry
from soft_training.checkpoint import load_checkpoint
from soft_training.ranks import ProcessGroup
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


def process_of_rank(job, rank):
    tasks = Path(f"/proc/{job.pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    mark = f"RANK={rank}".encode()
    return next(c for c in children if mark in Path(f"/proc/{c}/environ").read_bytes().split(b"\0"))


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
        processes = [process_of_rank(job, rank) for rank in range(2)]
        listening = set().union(*map(listening_addresses, [job.pid, *processes]))
        assert listening == {"0100007F"}  # 127.0.0.1
        wait_until(lambda: sum(log.stat().st_size for log in out.glob("tensorboard/*")) > 4000)
        os.kill(processes[victim], signal.SIGKILL)
        assert job.wait(60) != 0
    assert not any(Path(f"/proc/{pid}").exists() for pid in processes)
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

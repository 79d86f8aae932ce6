"""Fine-tuning keeps what the parent could do, and says whether it helped."""

import dataclasses
import json

import numpy as np
import pytest
import torch

from soft_locomotion.cli import train as train_command
from soft_locomotion.cli.common import Report
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.episodes import Episodes
from soft_locomotion.evaluation.parts import BASE
from soft_locomotion.robot.files import load_robot
from soft_training import comparison
from soft_training.request import Request
from soft_training.trainer import Progress, Trainer
from soft_training.warm_start import Parent
from support import TINY_RECIPE


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    out = tmp_path_factory.mktemp("parent")
    assert main(["train", "--config", str(TINY_RECIPE), "--no-check", "--out", str(out)]) == 0
    return str(out)


def tuning(parent, tmp_path, weight, **flags):
    text = TINY_RECIPE.read_text() + f"  anchor_weight: {weight}\n  critic_warmup: 0\n"
    text += "  learning_rate: [[0, 0.003]]\n  target_kl: null\nrobot: {held_share: 0.0}\n"
    (tmp_path / "tune.yaml").write_text(text)
    request = Request(tmp_path / "run", str(tmp_path / "tune.yaml"), parent=parent, **flags)
    recipe, loaded = request.read_inputs()
    return Trainer(recipe, request.new_run(loaded, None), None, loaded)


def anchored(trainer):
    return (trainer._collector.collect()[0].hint_weight[0, 0] > 0).numpy()


def drift(trainer, parent):
    seen = np.ascontiguousarray(trainer.env.observation)
    ours = trainer.agent(torch.from_numpy(seen))[0].detach().numpy()
    return np.abs(ours - Parent.load(parent).policy.infer(seen)[0]).mean()


@pytest.mark.parametrize("new", [{"ground": "mattress"}, {"robot": "go1_worn"}])
def test_the_anchor_holds_a_policy_near_its_parent_also_after_a_resume(parent, tmp_path, new):
    drifts = []
    for weight in (0.0, 100.0):
        first = tuning(parent, tmp_path, weight, **new)
        first.iterate()
        saved = first.checkpoint()
        resumed = Trainer(first.recipe, Progress(**saved["progress"]), saved)
        for _ in range(10):
            resumed.iterate()
        drifts.append(drift(resumed, parent))
    assert drifts[1] < 0.3 * drifts[0]


def test_only_the_robots_off_the_new_ground_are_anchored(parent, tmp_path):
    (tmp_path / "odd.yaml").write_text("law: rigid\nfriction: 2.5\n")
    trainer = tuning(parent, tmp_path, 1.0, ground=str(tmp_path / "odd.yaml"))
    friction = trainer.env.critic_input[:, 21]
    free = ~anchored(trainer)
    assert free.sum() == round(0.6 * 32)
    assert (friction[free] >= 2.5 / 1.4).all()
    assert not anchored(tuning(parent, tmp_path, 1.0)).any()


def test_a_new_robot_shares_the_run_with_the_old_one_and_is_recorded(parent, tmp_path):
    (tmp_path / "slow.yaml").write_text("delay: 0.06\npayloads: [{mass: 3.0}]\n")
    trainer = tuning(parent, tmp_path, 1.0, robot=str(tmp_path / "slow.yaml"))
    new, old = (part.simulator for part in trainer.env.parts)
    assert (new.count, old.count) == (19, 13)
    assert new.robot.mass - old.robot.mass == pytest.approx(3.0)
    assert anchored(trainer).tolist() == [0] * 19 + [1] * 13
    trainer.iterate()
    metadata = Policy("tuned", trainer.policy_file()).metadata
    assert metadata.robot == load_robot(tmp_path / "slow.yaml").file
    assert metadata.trained.delay[1] == pytest.approx(0.065)


def episodes(error, falls=0):
    values = {field.name: np.zeros(100) for field in dataclasses.fields(Episodes)}
    errors = error + np.random.default_rng(round(1e4 * error)).normal(0.0, 0.005, 100)
    return Episodes(**values | {"tracking_error": errors, "fell": np.arange(100) < falls})


@pytest.mark.parametrize(
    ("after", "better", "worse"),
    [
        (episodes(0.09, 5), True, False),
        (episodes(0.1001, 3), False, False),  # two falls fewer may be chance
        (episodes(0.103, 5), False, False),
        (episodes(0.11, 5), False, True),
        (episodes(0.11, 0), True, False),  # falls count first
        (episodes(0.09, 15), False, True),
    ],
)
def test_a_change_counts_only_beyond_chance(after, better, worse):
    change = comparison.change_between(BASE, True, episodes(0.1, 5), after)
    assert (change.better, change.worse) == (better, worse)
    text = comparison.describe([change])
    assert ("NO BETTER" in text, "WORSE" in text) == (not better, worse)


def test_the_command_says_when_the_result_is_no_better(parent, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(comparison, "EPISODES", 4)
    monkeypatch.setattr(train_command, "check_file", lambda _: Report({}, ""))
    (tmp_path / "still.yaml").write_text(
        TINY_RECIPE.read_text() + "  learning_rate: [[0, 1.0e-9]]\n"
    )
    flags = ["--from", parent, "--ground", "mattress", "--config", str(tmp_path / "still.yaml")]
    assert main(["train", *flags, "--out", str(tmp_path / "run"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["comparison"]
    assert found["better"] is False
    conditions = [(each["condition"], each["is_new"]) for each in found["conditions"]]
    assert conditions == [("the new ground", True), ("rigid", False)]

"""A reward term and a task can be added from outside the package."""

import dataclasses
import math
import runpy

import numpy as np
import pytest

from soft_locomotion import RobotState
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.interface import Start
from soft_training import tasks
from soft_training.environment import Environment
from soft_training.recipe import load_recipe
from soft_training.tasks import rewards
from soft_training.tasks.interface import Step
from soft_training.tasks.walking import Walking
from support import ROOT, TINY_RECIPE

pytestmark = pytest.mark.usefixtures("forget_plugins")
EXAMPLE = ROOT / "examples" / "toy_plugin.py"


def test_a_script_may_add_a_term_and_call_the_command_and_its_policy_needs_neither(tmp_path):
    rewards.REWARD_TERMS["high"] = lambda step: step.snapshot.height
    config = tmp_path / "mine.yaml"
    config.write_text(TINY_RECIPE.read_text() + "standard_reward: {bonuses: {high: 2.0}}\n")
    assert main(["train", "--config", str(config), "--no-check", "--out", f"{tmp_path}/run"]) == 0
    del rewards.REWARD_TERMS["high"]
    policy = Policy(tmp_path / "run" / "policy.onnx")
    assert policy.metadata.provenance.recipe["standard_reward"]["bonuses"] == {"high": 2.0}
    tuning = ["--from", str(tmp_path / "run"), "--out", str(tmp_path / "tuned")]
    assert main(["train", "--no-check", "--minutes", "0.001", *tuning]) == 0


def test_the_examples_term_matches_a_worked_value():
    runpy.run_path(str(EXAMPLE))
    recipe = load_recipe(EXAMPLE.with_suffix(".yaml"))
    pose = np.array([recipe.contract().stand_pose], np.float32)
    state = RobotState(0.0, [[1, 0, 0, 0]], [[0.3, -0.4, 0.7]], pose, np.zeros((1, 12)))
    snapshot = Environment(recipe, go1(), 1, np.random.default_rng(0)).simulator.read()
    snapshot = dataclasses.replace(snapshot, state=state, linear_velocity=np.zeros((1, 3)))
    command = np.array([[0.0, 0.0, 0.7]])
    step = Step(
        go1(), snapshot, command, np.array([False]), np.zeros(1), pose, (pose, pose), pose[0]
    )
    assert rewards.REWARD_TERMS["steady_trunk"](step) == pytest.approx(math.exp(-0.25))
    # Perfect tracking earns 8 + 4 + 26.
    unpenalised = recipe.standard_reward.model_copy(update={"penalties": {}})
    assert rewards.tracking_reward(unpenalised, step) == pytest.approx(38 + 2 * math.exp(-0.25))


def test_the_examples_term_reaches_the_learner():
    runpy.run_path(str(EXAMPLE))
    first_steps = [
        Environment(load_recipe(recipe), go1(), 16, np.random.default_rng(0)).step(
            np.zeros((16, 12))
        )
        for recipe in ("fast", EXAMPLE.with_suffix(".yaml"))
    ]
    standard, barrier = (first_steps[1].rewards - first_steps[0].rewards).T
    assert ((standard > 0.0) & (standard <= 2.0)).all()
    assert not barrier.any()


class Dropping:
    """Start 1 m up, earn the height, and end below 0.8 m. It takes nothing from `Walking`."""

    body_contact = True

    def __init__(self, recipe, robot):
        self.pose = np.array(recipe.contract().stand_pose)

    def starts(self, random, count):
        return dataclasses.replace(Start.resting(self.pose), height=1.0)

    def commands(self, random, count, first):
        return np.zeros((count, 3))

    def terminated(self, step):
        return step.snapshot.height < 0.8

    def rewards(self, step, terminated):
        return step.snapshot.height, -1.0 * terminated


def test_a_toy_task_decides_starts_commands_rewards_and_endings(tmp_path, monkeypatch):
    monkeypatch.setitem(tasks.TASKS, "dropping", Dropping)
    config = tmp_path / "dropping.yaml"
    level = TINY_RECIPE.read_text().replace("[[0, 0.3]]", "[[0, 0.0]]")
    config.write_text(f"base: fast\n{level}task: dropping\nepisode_seconds: 1.0e+4\n")
    env = Environment(load_recipe(config), go1(), 4, np.random.default_rng(0))
    steps = [env.step(np.zeros((4, 12))) for _ in range(22)]
    assert not env.commands.any()
    assert steps[9].rewards[:, 0] == pytest.approx(1.0 - 0.5 * 9.81 * 0.1**2, abs=0.003)
    # A free fall of 0.2 m takes 0.202 s, and the next episode starts at the top.
    ends = np.argmax([step.terminated for step in steps], axis=0)
    assert set(ends) <= {19, 20}
    assert steps[ends[0]].rewards[0, 1] == -1.0
    assert steps[-1].rewards[:, 0] == pytest.approx(1.0, abs=0.005)
    assert main(["train", "--config", str(config), "--no-check", "--out", str(tmp_path / "r")]) == 0
    assert Policy(tmp_path / "r" / "policy.onnx").metadata.provenance.recipe["task"] == "dropping"


def test_a_subclass_of_walking_changes_one_part(monkeypatch):
    class Ahead(Walking):
        def commands(self, random, count, first):
            return super().commands(random, count, first) * [1, 0, 0]

    monkeypatch.setitem(tasks.TASKS, "ahead", Ahead)
    recipe = load_recipe(TINY_RECIPE).model_copy(update={"task": "ahead"})
    commands = Environment(recipe, go1(), 16, np.random.default_rng(0)).commands
    assert commands.any(axis=0).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: walk", "unknown task 'walk'; did you mean 'walking'?"),
        ("standard_reward: {penalties: {powr: 0}}", "'powr' under standard_reward; did you mean"),
        ("standard_reward: {bonuses: {steady_trunk: 1}}", "unknown term 'steady_trunk'"),
    ],
)
def test_an_unknown_name_is_refused_before_anything_is_written(tmp_path, capsys, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    assert main(["train", "--config", f"{tmp_path}/mine.yaml", "--out", f"{tmp_path}/run"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()

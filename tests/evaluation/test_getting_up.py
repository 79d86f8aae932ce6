import itertools
import json

import mujoco
import numpy as np
import pytest

from soft_locomotion import Controller
from soft_locomotion.acceptance import get_up, report
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.fallen import dropped, let_fall
from soft_locomotion.evaluation.get_up import Bench, Tries
from soft_locomotion.evaluation.protocol import episode_steps
from soft_locomotion.graph.definition import go1_real_graph
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.mjcf import full_mjcf
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start
from soft_training.migration import upgrade_stored_recipe
from soft_training.recipe import Recipe, load_recipe

STAND = np.tile([0.0, 0.78, -1.48], 4)


@pytest.fixture(scope="module")
def shipped():
    return Policy("go1_get_up", task="getting_up")


def test_a_dropped_robot_is_just_above_the_ground_and_clear_of_itself_in_mujoco():
    start = dropped(np.random.default_rng(0), 200, go1(), STAND)
    floor = '<worldbody><geom name="floor" type="plane" size="0 0 1" contype="0" conaffinity="0"/>'
    model = mujoco.MjModel.from_xml_string(full_mjcf(go1(), 0.001).replace("<worldbody>", floor))
    data, parts = mujoco.MjData(model), range(1, model.ngeom)
    for height, turn, pose in zip(
        start.height, start.quaternion, start.joint_position, strict=True
    ):
        data.qpos[2:] = height, *turn, *pose
        mujoco.mj_forward(model, data)
        assert data.ncon == 0
        assert (
            0.009 < min(mujoco.mj_geomDistance(model, data, 0, g, 1.0, None) for g in parts) < 0.101
        )
    upward = rotations.up_in_body(start.quaternion)[:, 2]
    assert np.histogram(upward, 4, (-1, 1))[0].min() > 30  # even, for a uniform attitude


def test_the_robot_takes_the_shipped_policy_by_default_only_if_it_has_passed(shipped, tmp_path):
    graph = go1_real_graph({"robot_ip": "127.0.0.1", "record": str(tmp_path / "bag")})
    wanted = "go1_get_up" if shipped.check_record().passed else "none"
    for node in ("go1_hardware", "controller"):
        assert graph.nodes[node]["get_up_policy"] == wanted


def test_the_shipped_policy_is_the_shipped_recipes(shipped):
    made, recipe = shipped.metadata.provenance, load_recipe("get_up")
    assert (made.seed, made.parent) == (0, None)
    assert made.samples == recipe.iterations * recipe.robots * recipe.steps_per_iteration
    assert Recipe(**upgrade_stored_recipe(made.recipe)) == recipe
    assert shipped.metadata.contract == recipe.contract()


def test_it_chooses_a_side_when_it_lies_exactly_on_its_back_in_mujoco():
    """Its network is left-right symmetric, and here no noise breaks the tie."""
    controller = Controller.load("go1_get_up")
    simulator = make_simulator("mujoco", 2, controller.period, time_step=0.001)
    start = Start(0.1, np.array([0.0, 1.0, 0.0, 0.0]), np.array([STAND, go1().folded_pose]))
    let_fall(simulator, Scene(RigidLaw(0.7), delay=0.015), start)
    *_, last = episode_steps(controller, simulator, np.zeros(3), 5.0)
    assert (last.ground_normal[:, 2] > 0.99).all()
    assert (last.height > 0.27).all()
    assert np.abs(last.joint_velocity).max() < 0.2


def test_evaluate_reports_each_ground(tmp_path, capsys):
    flags = ["--policy", "go1_get_up", "--episodes", "16", "--out", str(tmp_path), "--json"]
    assert main(["evaluate", *flags]) == 0
    rows = json.loads(capsys.readouterr().out)["getting_up"]
    assert list(rows) == ["rigid", "mattress", "sand"]
    for row in rows.values():
        assert row["stood"] >= 14
        assert 0.5 < row["median_from_the_back_s"] <= row["slowest_s"] <= 5.0
        assert 30.0 < row["peak_power_w"] < 400.0
    assert "Getting up" in (tmp_path / "report.html").read_text()
    assert len((tmp_path / "cells.csv").read_text().splitlines()) == 4


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate --policy go1_get_up --parts grid", "for getting up, not for walking"),
        ("evaluate --policy go1_soft go1_get_up", "for getting up, not for walking"),
        ("evaluate --policy go1_soft --parts get-up", "for walking, not for getting up"),
        ("evaluate --parts get-up grid", "no other part"),
        ("walk --policy go1_get_up", "for getting up, not for walking"),
        ("train --from go1_get_up --out run", "for getting up, not for walking"),
    ],
)
def test_a_policy_for_the_other_task_is_refused(line, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(line.split()) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("action", "failed"),
    [
        (lambda step: np.zeros(12), {"getting up"}),
        (
            lambda step: np.full(12, 2.0 if step // 30 % 2 else -2.0),
            {"getting up", "effort", "rare faults"},
        ),
    ],
    ids=["limp", "thrashing"],
)
def test_the_check_fails_a_policy_that_is(shipped, action, failed, monkeypatch):
    steps = itertools.count()

    def infer(observation):
        return np.tile(action(next(steps)), (len(observation), 1)).astype(np.float32), None

    unbounded = shipped.metadata.contract.model_copy(update={"offset_limit": None})
    monkeypatch.setattr(
        shipped, "metadata", shipped.metadata.model_copy(update={"contract": unbounded})
    )
    monkeypatch.setattr(shipped, "infer", infer)
    checks = tuple(get_up.judge(shipped, go1(), (0.005, 0.035), lambda _: None, "native", 36))
    assert failed <= {check.name for check in checks if not check.passed}
    record = shipped.check_record().model_copy(update={"checks": checks})
    text = report.describe(record, shipped.path)
    assert "does not get up" in text
    assert "base: get_up" in text


@pytest.mark.parametrize(("one_in", "faults", "passed"), [(50, 36, False), (300, 6, True)])
def test_the_check_counts_a_fault_that_its_first_tries_miss(
    shipped, one_in, faults, passed, monkeypatch
):
    def run(bench, scene, random, on_step):
        tried = np.arange(1, len(scene.delay) + 1)
        calm = np.zeros(len(tried))
        return Tries(calm, calm, calm, calm, 151.0 * (tried % one_in == 0), calm, calm)

    monkeypatch.setattr(Bench, "run", run)
    *first, rare = get_up.judge(shipped, go1(), (0.005, 0.035), lambda _: None, "native")
    assert all(check.passed for check in first)
    assert (rare.value, rare.passed) == (faults, passed)

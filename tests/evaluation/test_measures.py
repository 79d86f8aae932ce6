import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from soft_locomotion import Controller
from soft_locomotion.evaluation import goals, parts, protocol, runner
from soft_locomotion.evaluation.conditions import Condition, Share, draw
from soft_locomotion.evaluation.episodes import Episodes, run_batch
from soft_locomotion.evaluation.metrics import FootLift, Roughness
from soft_locomotion.evaluation.statistics import mean_interval, rate_interval, summarise_cell
from soft_locomotion.evaluation.training_range import outside_training
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.native.simulator import NativeSimulator
from soft_locomotion.sim.sensor_errors import SensorErrors
from soft_training.recipe import load_recipe

RIGID = Condition("rigid", RigidLaw(0.7))


def episodes(errors, fell=False, **others):
    count = len(errors)
    values = dict.fromkeys(("sinkage", "power", "displacement", "roughness"), np.zeros(count))
    values |= dict.fromkeys(
        ("crossing_time", "peak_joint_speed", "rest_time", "guard_load"), np.zeros(count)
    )
    values |= dict.fromkeys(("lifted_a_foot", "stages"), np.zeros(count, bool))
    values |= {"velocity": np.zeros((count, 3)), "foot_lift": np.zeros((count, 4))}
    values |= {name: np.array(value) for name, value in others.items()}
    return Episodes(np.array(errors), np.broadcast_to(fell, count), **values)


def test_intervals_are_scipys():
    values = np.random.default_rng(0).random(7)
    assert mean_interval(values) == pytest.approx(
        stats.ttest_1samp(values, 0.0).confidence_interval()
    )
    for falls in (0, 3, 20):
        assert rate_interval(falls, 20) == pytest.approx(stats.binomtest(falls, 20).proportion_ci())


def test_foot_lift_is_the_mean_peak_of_swings_and_ignores_bounces():
    lift = FootLift(1, 0.01)
    swing = np.sin(np.linspace(0, math.pi, 21))[1:-1]
    for height in [*0.06 * swing, 0, 0.001, 0, *0.10 * swing, 0, *0.5 * swing[:9]]:
        clearance = np.array([[height, -0.01, -0.01, height - 0.2]])
        lift.add(np.array([[0.0 if height else 30.0, 30, 30, 0.0 if height else 30.0]]), clearance)
    assert lift.mean()[0] == pytest.approx([0.08, 0, 0, 0])
    assert lift.ever_lifted.all()


def test_the_second_difference_of_a_sine_has_its_closed_form():
    targets = 0.3 * np.sin(math.tau * np.arange(402) / 40)[:, None, None] * np.ones((1, 12))
    roughness = Roughness(1, targets[0, 0])
    roughness.add(targets[1])
    roughness.restart()
    for target in targets[2:]:
        roughness.add(target)
    assert roughness.rms() == pytest.approx(0.3 * 4 * math.sin(math.pi / 40) ** 2 / math.sqrt(2))


def test_falls_are_counted_and_left_out_of_the_means():
    lifts = [[0.05, 0.09, 0.09, 0.09], [0.09, 0.03, 0.09, 0.09], [0.0] * 4]
    cell = summarise_cell(RIGID, episodes([0.1, 0.3, 9.0], [False, False, True], foot_lift=lifts))
    assert (cell.tracking_error, cell.falls, cell.episodes) == (pytest.approx(0.2), 1, 3)
    assert (cell.foot_lift_m, cell.least_foot_lift_m) == pytest.approx((0.06, 0.03))


def test_a_goal_is_judged_by_the_worst_condition_and_missed_where_all_fell():
    def verdicts(*runs):
        cells = [(f"cell {i}", summarise_cell(RIGID, run)) for i, run in enumerate(runs)]
        error, falls, _ = goals.judge({"grid": cells}, None)
        return [(goal.met, goal.worst) for goal in (error, falls)]

    good, poor = episodes([0.07, 0.075]), episodes([0.07, 0.09])
    assert verdicts(good, episodes([0.05])) == [(True, "cell 0"), (True, "")]
    assert verdicts(good, poor) == [(False, "cell 1"), (True, "")]
    assert verdicts(poor, episodes([0.0], True)) == [(False, "cell 1"), (False, "cell 1")]


def test_a_robot_that_stands_through_a_slow_command_misses_that_goal():
    ahead, *_, turn = parts.plan(["slow"])["slow"]
    walking = ahead.name, summarise_cell(ahead, episodes([0.1], velocity=[[0.085, 0.0, 0.0]]))
    for rate, met in ((0.0, False), (0.085, True), (0.2, False)):
        cell = summarise_cell(turn, episodes([0.1], velocity=[[0.5, 0.0, rate]]))
        assert cell.followed == pytest.approx(rate / 0.1)
        judged = goals.judge({"slow": [walking, (turn.name, cell)]}, None)
        assert [goal.met for goal in judged] == [False, met, True]


def test_an_episode_is_drawn_as_the_protocol_says_however_the_work_is_split():
    whole = draw([Share(RIGID, 0, 2000)], 3)
    for values, (low, high) in [
        (whole.command[:, 2], (-1, 1)),
        (whole.heading, (-math.pi, math.pi)),
        (whole.scene.delay, (0.01, 0.02)),
    ]:
        assert stats.kstest(values, "uniform", (low, high - low)).pvalue > 0.01
    pushed = Condition("pushed", RIGID.law, push=2.0, payload=1.0)
    split = draw([Share(pushed, 1500, 2), Share(RIGID, 0, 1)], 3)
    assert np.array_equal(split.command, whole.command[[1500, 1501, 0]])
    assert np.linalg.norm(split.push, axis=1) == pytest.approx([2, 2, 0])
    assert split.scene.variation.payload.tolist() == [1, 1, 0]


@pytest.mark.parametrize(("count", "simulators"), [(4, 1), (1000, 26), (2500, 78)])
def test_batches_hold_each_episode_once(count, simulators):
    plan = parts.plan(["grid", "gait"])
    work = runner.batches([*plan["grid"], *plan["gait"]], count, "native")
    assert len(work) <= simulators
    assert max(map(runner.size, work)) <= 1000
    for condition in plan["grid"]:
        own = [share for batch in work for share in batch if share.condition is condition]
        assert [n for s in own for n in range(s.first, s.first + s.count)] == list(range(count))


def test_packed_conditions_score_as_the_plain_protocol_does(policy):
    soft = Condition("soft", protocol.grid_law(1000.0, 50.0), slope=0.2, payload=2.0)
    _, (packed, trace) = run_batch(
        policy, go1(), "native", [Share(RIGID, 0, 3), Share(soft, 0, 4)], 0
    )
    alone = draw([Share(soft, 0, 4)], 0)
    scores = protocol.run_episodes(
        Controller(policy), NativeSimulator(4), alone.scene, alone.command, alone.heading
    )
    assert packed.tracking_error == pytest.approx(scores.tracking_error, abs=2e-3)
    weight = (13.1 + 2.0) * 9.81 * math.cos(math.atan(0.2))
    assert trace[0].sum(axis=1).mean() == pytest.approx(weight, rel=0.03)


def test_sensor_errors_reach_the_policy(policy):
    def run(**errors):
        condition = Condition("", RIGID.law, sensors=SensorErrors(**errors))
        return run_batch(policy, go1(), "native", [Share(condition, 0, 8)], 0)[0][0]

    exact = run()
    assert run(joint_velocity_noise=2.0).roughness.mean() > 1.2 * exact.roughness.mean()
    assert run(gyro_bias=0.5).tracking_error.mean() > 1.2 * exact.tracking_error.mean()


def test_the_unseen_conditions_lie_beyond_the_default_recipe_and_the_grid_within():
    recipe = load_recipe()
    ground = recipe.ground
    trained = SimpleNamespace(delay=recipe.robot.delay, slope=(0.0, 0.51), **dict(ground))
    trained.highest_block = None
    provenance = SimpleNamespace(recipe=recipe.model_dump(mode="json"))
    metadata = SimpleNamespace(trained=trained, provenance=provenance)
    plan = parts.plan(["goals"])
    for condition in [*plan["grid"], *plan["slope"], *plan["soils"]]:
        assert outside_training(metadata, condition) == []
    uneven, *others = plan["unseen"]
    reasons = [outside_training(metadata, condition)[0].split()[0] for condition in others]
    assert reasons == ["c_down", "mu_k", "payload", "delay", "tilt_noise", "tilt_offset"]
    provenance.recipe["ground"] |= {"terrain_share": [[0, 0.0]], "soil_share": 0.0}
    assert "varies from place to place" in outside_training(metadata, uneven)[0]
    assert "not met in training" in outside_training(metadata, plan["soils"][0])[0]

"""Climbs, speeds, worn motors and a lifted robot: what is set up, and how it is judged."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from soft_locomotion import JointCommand
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation import climbing, episodes, goals, parts, runner
from soft_locomotion.evaluation.conditions import Condition, Share, draw
from soft_locomotion.evaluation.guard_load import GuardLoad
from soft_locomotion.evaluation.metrics import Roughness
from soft_locomotion.evaluation.statistics import Cell, summarise_cell
from soft_locomotion.evaluation.training_range import outside_training
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import JOINT_NAMES, go1
from soft_locomotion.sim.interface import Scene, Variation
from support import edited_policy

POSE = np.tile([0.0, 0.8, -1.6], 4)


def conditions_of(part):
    return parts.plan([part])[part]


def cell(**figures):
    usual = {"episodes": 100, "falls": 0, "guard_trips": 0}
    return Cell(**dict.fromkeys(Cell.__annotations__) | usual | figures)


def run(policy, *conditions, count=4):
    (batch,) = runner.batches(conditions, count, "native")
    return [outcome.episodes for outcome in episodes.run_batch(policy, go1(), "native", batch, 0)]


@pytest.fixture
def scripted(monkeypatch):
    """Replace the policy with a function from the time and the command to joint offsets."""

    def use(offsets, period=0.01):
        def controller(_, __, count, ___):
            def step(state, command):
                position = POSE + offsets(state.time, command) + np.zeros((count, 1))
                return JointCommand(position, np.full(12, 40.0), np.ones(12))

            roughness = Roughness(count, POSE)
            return SimpleNamespace(period=period, stand_pose=POSE, roughness=roughness, step=step)

        monkeypatch.setattr(episodes, "SimulatedController", controller)

    return use


def test_in_a_shared_simulator_each_robot_faces_its_own_block():
    *mattresses, _, box = conditions_of("climb")
    (batch,) = runner.batches([*mattresses, box], 20, "native")
    draws = draw(batch, 0)
    terrain, (x, y) = draws.scene.terrain, draws.position.T
    assert not terrain.top(x + 0.5, y)[0].any()
    assert not terrain.top(x + 2.8, y)[0].any()
    height, block = terrain.top(x + 0.8, y)
    assert height[::20] == pytest.approx([*np.repeat([0.15, 0.2, 0.25, 0.3, 0.35], 3), 0.2])
    *soft, rigid = (terrain.blocks[index].law for index in block[::20])
    assert [law.k_min for law in soft] == [700, 1500, 3000] * 5
    assert rigid.is_rigid
    assert (draws.command == (0.5, 0, 0)).all()
    assert 0.25 < np.abs(draws.heading).max() <= 0.3


def test_a_climb_beside_others_goes_as_it_does_alone(policy):
    wall, thin = climbing.over_mattresses(80)[2], climbing.over_mattresses(6)[2]
    (stopped, beside), (alone,) = run(policy, wall, thin), run(policy, thin)
    assert (stopped.stages.tolist(), beside.stages.tolist()) == ([0] * 4, [3] * 4)
    assert beside.crossing_time == pytest.approx(alone.crossing_time, abs=0.2)
    assert beside.crossing_time == pytest.approx((0.65 + 2.0 + 0.3) / 0.5, rel=0.2)


def test_each_thickness_has_its_own_goal_and_the_thickest_has_none():
    crossed = {"mattress 25 cm, k_min 1500": 97, "mattress 30 cm, k_min 700": 90, "sofa": 89}
    cells = [
        (c.name, cell(crossed=0 if "35 cm" in c.name else crossed.get(c.name, 98)))
        for c in conditions_of("climb")
    ]
    missed = [goal.worst for goal in goals.judge({"climb": cells}, None) if not goal.met]
    assert missed == ["mattress 25 cm, k_min 1500", "sofa"]


def test_a_speed_counts_as_it_was_reached_and_only_if_nearly_all_stay_up():
    def falls(condition):
        ground, asked = condition.name.split(",")[0], condition.command[0][0]
        return {"rigid": 5, "mattress": 6 * (asked > 2.5), "sand": 100}[ground]

    cells = [
        (c.name, cell(falls=falls(c), forward_speed_m_s=0.9 * c.command[0][0]))
        for c in conditions_of("speed")
    ]
    judged = [(goal.value, goal.met) for goal in goals.judge({"speed": cells}, None)]
    assert judged == [(3.6, True), (2.25, False), (0.0, False)]


def test_the_command_rises_in_the_run_up_and_is_then_held_for_five_seconds(scripted):
    asked = {}
    scripted(lambda time, command: 0 * asked.setdefault(round(time, 2), np.max(command)))
    run(None, conditions_of("speed")[4], count=1)
    assert [asked[time] for time in (0.99, 2, 3, 7.99)] == pytest.approx([0, 1.5, 3, 3], abs=0.02)
    assert max(asked) == 7.99


def test_each_knee_is_the_weak_one_in_turn_however_the_work_is_split():
    worn, _, weak, _ = conditions_of("motors")
    assert draw([Share(worn, 0, 4)], 0).scene.variation.motors.strength == pytest.approx(0.85)
    strength = draw([Share(weak, 5, 4)], 0).scene.variation.motors.strength
    weakest = [JOINT_NAMES[joint][:7] for joint in strength.argmin(axis=1)]
    assert weakest == ["FL_calf", "RR_calf", "RL_calf", "FR_calf"]
    assert np.sort(strength[0]) == pytest.approx([0.85 / 3, *[0.85] * 11])


def test_a_robot_is_lifted_at_every_tilt_and_towards_every_side():
    x, y, z = rotations.up_in_body(draw([Share(*conditions_of("lifted"), 0, 500)], 0).tilt).T
    assert stats.kstest(np.arccos(z), "uniform", (0, math.pi)).pvalue > 0.01
    assert stats.kstest(np.arctan2(y, x), "uniform", (-math.pi, math.tau)).pvalue > 0.01


@pytest.mark.parametrize(("waving", "met"), [(0.5, True), (3.0, False)])
def test_legs_that_wave_in_the_air_are_timed_and_no_tilt_is_a_fall(scripted, waving, met):
    scripted(lambda time, _: 0.2 * math.sin(math.tau * time) * (1 < time < 1 + waving))
    (lifted,) = conditions_of("lifted")
    figures = summarise_cell(lifted, *run(None, lifted, count=8))
    assert figures.falls == 0
    assert waving <= figures.rest_time_s < waving + 0.3
    assert next(goals.judge({"lifted": [(lifted.name, figures)]}, None)).met == met


def test_the_power_of_a_slow_policy_does_not_depend_on_when_its_targets_arrive(scripted):
    """Both delays give the same motion. At 50 samples a second, they meet other parts of it."""
    scripted(lambda time, _: 0.3 * math.sin(3 * math.tau * time) * (time > 1), period=0.02)
    hanging = Condition("", RigidLaw(0.7), lifted=True)
    early, late = run(None, *(replace(hanging, delay=(d, d)) for d in (0.005, 0.015)), count=1)
    assert early.power == pytest.approx(late.power, rel=0.01)
    assert early.peak_joint_speed == pytest.approx(0.3 * 3 * math.tau, rel=0.4)


def test_what_a_plain_recipe_never_met_is_named(policy):
    recipe = {
        "robot": {"motor_strength": [0.8, 1.1]},
        "sensors": dict(conditions_of("motors")[0].sensors),
    }
    metadata = SimpleNamespace(
        trained=policy.metadata.trained,
        provenance=SimpleNamespace(recipe=recipe),
        contract=policy.metadata.contract.model_copy(update={"top_speed": 2.0}),
    )
    worn, _, weak, _ = conditions_of("motors")
    asked = [worn, weak, *conditions_of("lifted"), *conditions_of("speed")[2:4]]
    reasons = ["".join(outside_training(metadata, condition))[:17] for condition in asked]
    assert reasons == ["", "motor_strength 28", "being held in the", "", "its speed (the co"]


def test_the_guards_load_follows_a_step_as_a_first_order_filter_does():
    scene = Scene(RigidLaw(0.7), variation=Variation(motor_strength=np.array([1.0, 0.5])))
    torque, speed = np.zeros((2, 2, 12))
    torque[:, 1], speed[:, 1] = -10.0, [30.0, 0.0]
    load = GuardLoad(go1(), scene, 2, 0.01)
    for share in [1.0] * 20 + [0.0] * 20:
        load.add(
            SimpleNamespace(
                joint_torque=share * torque, state=SimpleNamespace(joint_velocity=speed)
            )
        )
    power, held = 300.0 * (1.0 - math.exp(-2.0)), 10.0 / 23.7 * (1.0 - math.exp(-0.4))
    assert load.peak_power == pytest.approx([power, 0.0])
    assert load.peak_torque_share == pytest.approx([held, 2.0 * held])  # a weak motor reports more
    assert load.peak == pytest.approx([power / 600.0, 2.0 * held / 0.7])


def test_the_shipped_policy_crosses_30_cm_clear_of_the_guards_but_only_with_its_speed_limit(
    policy, tmp_path
):
    mattress = climbing.over_mattresses(30)[1]
    limited = summarise_cell(mattress, *run(policy, mattress, count=32))
    assert limited.crossed >= 29
    assert (limited.guard_trips, limited.guard_load < 0.9) == (0, True)
    path = edited_policy(
        tmp_path / "p.onnx", lambda m: m["contract"].update(target_speed_limit=None)
    )
    assert summarise_cell(mattress, *run(Policy(path), mattress, count=32)).guard_trips > 3

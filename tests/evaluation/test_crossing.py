from types import SimpleNamespace

import numpy as np
import pytest

from soft_locomotion import RobotState
from soft_locomotion.evaluation import parts
from soft_locomotion.evaluation.conditions import Share, draw
from soft_locomotion.evaluation.crossing import Crossing
from soft_locomotion.evaluation.episodes import run_batch
from soft_locomotion.evaluation.metrics import fall_test, has_fallen
from soft_locomotion.evaluation.statistics import summarise_cell
from soft_locomotion.evaluation.training_range import outside_training
from soft_locomotion.ground.files import load_ground, parse_ground
from soft_locomotion.robot.description import go1

SOFT = {"k_min": 1500, "k_max": 3000, "l_t": 0.05, "c_down": 60, "c_up": 30, "mu_k": 0.7, "mu_s": 1}


def patch(x, y, height=0.1):
    return {"ground": SOFT, "x": x, "y": y, "height": height}


def block(centre, size, yaw=0.0):
    return {"ground": SOFT, "centre": centre, "size": size, "yaw": yaw}


BOARD = block((2, 0), (1, 1, 0.05)) | {"ground": {"law": "rigid", "friction": 0.7}}


def field(heights, spacing=0.1):
    return {"corner": (1, -1), "spacing": spacing, "heights": heights.tolist()}


def conditions(*patches, **shapes):
    ground = parse_ground({"law": "rigid", "friction": 0.7, "patches": patches, **shapes}, "room")
    return parts.plan([], [("room", ground)])["grounds"][1:]


@pytest.mark.parametrize(
    ("patches", "shapes", "lengths"),
    [
        ([patch((0.6, 2.6), (-1, 1))], {}, [2]),
        ([patch((9, 29), (-1, 1))], {}, [20]),
        ([patch((-1, 1), (-0.45, 0.45))], {}, [2]),
        ([patch((-5, -3), (2, 3))], {}, [2]),
        ([patch((-1, 1), (-4, -2.5))], {}, [1.5]),
        ([patch((1, 5), (0.5, 0.6))], {}, [0.1]),
        ([patch((1, 2), (-1, 1), -0.1)], {}, [1]),
        ([patch((1, 2), (-1, 1)), patch((2, 3), (-1, 1)), patch((3.5, 4), (-1, 1))], {}, [2.5]),
        ([patch((1, 3), (-1.2, -0.3)), patch((1, 2), (0.3, 1.2))], {}, [2, 1]),
        ([], {"blocks": [block((3, 2), (2, 1.4, 0.3), 0.6)]}, [2]),
        ([], {"blocks": [block((-9, 0), (3, 0.3, 0.2), 1.4)]}, [0.3]),
        ([], {"blocks": [block((2, 0), (2, 2, 0.1)), block((2, 0), (1, 1, 0.1))]}, [2]),
        ([], {"height_field": field(np.pad(np.full((11, 9), 0.1), ((2, 2), (30, 2))))}, [1.1]),
    ],
)
def test_a_mattress_of_any_size_and_place_is_crossed_from_floor_to_floor(patches, shapes, lengths):
    crossings = [c for c in conditions(*patches, **shapes)[1:] if not c.route.from_top]
    assert len(crossings) == len(lengths)
    for crossing, length in zip(crossings, lengths, strict=True):
        start = draw([Share(crossing, 0, 1)], 0).position[0]
        heading, way = np.mean(crossing.heading), np.arange(0, 0.5 * crossing.seconds, 0.01)
        line = start[:, None] + np.outer([np.cos(heading), np.sin(heading)], way)
        raised = np.abs(crossing.terrain.top(*line)[0]) > 0.05
        assert not raised[:50].any()
        assert not raised[-20:].any()
        assert 0.01 * raised.sum() == pytest.approx(length, abs=0.05)


def cell_on(policy, condition):
    ((episodes, _),) = run_batch(policy, go1(), "native", [Share(condition, 0, 4)], 0)
    return summarise_cell(condition, episodes)


@pytest.mark.parametrize(
    ("blocks", "failures"),
    [
        ([block((2, -5), (4, 0.9, 0.04), 1.0)], {}),
        ([block((2, 0), (2, 2, 0.6))], {"getting on": 4}),
        ([block((3, 0), (4, 2, 0.03)), block((3, 0), (0.5, 2, 0.6))], {"crossing": 4}),
    ],
)
def test_robots_cross_a_long_thin_mattress_and_a_wall_stops_them_at_its_stage(
    policy, blocks, failures
):
    cell = cell_on(policy, conditions(blocks=blocks)[1])
    assert (cell.failed_stages, cell.crossed) == (failures, 0 if failures else 4)


def test_leaning_on_a_block_is_no_fall_but_lying_on_the_floor_is():
    robot = go1()
    head, pitch = robot.spheres[12], np.radians([0.0, 0.0, 30.0, 45.0, 59.0])
    on_its_head = head.radius + head.centre[0] * np.sin(pitch[1:])
    touching = SimpleNamespace(
        ground_normal=np.c_[-np.sin(pitch), 0.0 * pitch, np.cos(pitch)],
        trunk_clearance=np.zeros(5),
        height=np.array([0.21, *on_its_head]),
    )
    assert has_fallen(touching).tolist() == [False, True, True, True, True]


def test_a_low_trunk_may_touch_a_block_while_it_is_clear_of_the_ground_below():
    """The soles are 0.213 (cos 1.2 + cos 1.2) + 0.02 = 0.174 m under a level trunk's origin."""
    cases = {
        "its head against a side": ([0, 0, 0, 0], 1, False),
        "its belly on an edge": ([-0.117, -0.117, 0, 0], 1, False),
        "its belly on the ground": ([-0.117] * 4, 1, True),
        "the same, with one foot over a seam": ([-0.117, -0.117, -0.117, 0], 1, True),
        "on its back, on an edge": ([1, 1, 1, 1], -1, True),
    }
    clearance, up, fallen = map(np.array, zip(*cases.values(), strict=True))
    touching = SimpleNamespace(
        ground_normal=np.outer(up, [0, 0, 1]),
        joint_position=np.tile([0, 1.2, -2.4], (5, 4)),
        foot_clearance=clearance,
        trunk_clearance=np.zeros(5),
        height=0.174 * up + clearance.mean(axis=1),
    )
    blocks, bumps = (load_ground(name).terrain() for name in ("sofa", "bumpy_foam"))
    assert fall_test(go1(), blocks)(touching).tolist() == fallen.tolist()
    assert fall_test(go1(), bumps)(touching).all()


def test_robots_that_start_on_a_table_reach_its_edge_and_fall_off_it(policy):
    *_, from_top = conditions(blocks=[block((2, 0), (2, 2, 1.5))])
    cell = cell_on(policy, from_top)
    assert from_top.name == "room, across from the top"
    assert (cell.got_on, cell.failed_stages) == (None, {"getting off": 4})


def test_a_stage_is_not_passed_round_the_mattress_or_after_a_fall():
    """The mattress is from 1 to 2 m, and a robot's feet are 0.19 m before and behind its middle."""
    watch = Crossing(conditions(patch((1, 2), (-0.5, 0.5)))[1].route, go1(), 6)
    level, pose = np.tile([1.0, 0, 0, 0], (6, 1)), np.tile([0.0, 0.8, -1.6], (6, 4))
    state = RobotState(0.0, level, np.zeros((6, 3)), pose, 0 * pose)
    for x, y, clearance in [
        ([1.1] * 6, [0.4, 0.7, 0, 0, 0, 0], [1, 1, 1, 1, 1, 0]),
        ([2.4, 2.4, 2.2, 1.5, 1.2, 2.4], [0] * 6, [1] * 6),
    ]:
        truth = {"position": np.transpose([x, y, y]), "trunk_clearance": np.array(clearance)}
        truth["height"] = 0.3 * truth["trunk_clearance"]
        watch.add(SimpleNamespace(state=state, ground_normal=np.tile([0, 0, 1], (6, 1)), **truth))
    assert watch.stages.tolist() == [3, 0, 2, 1, 0, 0]


@pytest.mark.parametrize(
    ("name", "reason"),
    [("sofa", "step 22 cm"), ("mattress_20cm", "step 20 cm"), ("sand", "sand's deep resistance")],
)
def test_furniture_and_sand_are_beyond_only_the_first_policy(policy, first_policy, name, reason):
    anywhere = parts.plan([], [(name, load_ground(name))])["grounds"][1]
    assert reason in "".join(outside_training(first_policy.metadata, anywhere))
    assert outside_training(policy.metadata, anywhere) == []


def test_what_is_not_crossed_is_said_and_the_highest_patch_never_is_left_out():
    assert "no edge" in conditions()[0].crossing_left_out
    many = [patch((25, 26), (y, y + 0.9), 0.001 * y) for y in range(20)]
    anywhere, first, *_ = conditions(*many)
    assert "16 highest of its 20" in anywhere.crossing_left_out
    assert first.name == "room, across patch 20"


@pytest.mark.parametrize(
    ("patches", "shapes", "reason"),
    [
        ([patch((1, 2), (-1, 1), 0.2)], {}, "step 20 cm (trained on 0 to 8 cm)"),
        ([patch((1, 2), (-1, 1), -0.09)], {}, "step 9 cm (trained on 0 to 8 cm)"),
        ([patch((1, 2), (-1, 1), 0.08)], {}, "blocks with vertical sides"),
        ([patch((1, 4), (-2, 2), 0.06), patch((2, 3), (-1, 1), 0.12)], {}, "blocks with"),
        ([], {"height_field": field(np.array([[0, 0.2], [0, 0.2]]))}, "step 20 cm"),
        ([], {"height_field": field(np.array([[0, 0], [0.6, 0.6]]), 2)}, None),
        ([], {"blocks": [BOARD] * 3}, "step 15 cm (trained on 0 to 8 cm)"),
        ([], {"bumps": {"height": 0.1, "width": 1, "size": 4}}, "bumps 10 cm (trained on 0 to 6"),
    ],
)
def test_steps_and_bumps_beyond_training_are_flagged(first_policy, patches, shapes, reason):
    reasons = outside_training(first_policy.metadata, conditions(*patches, **shapes)[0])
    assert [found[: len(reason or "")] for found in reasons] == ([reason] if reason else [])

import math

import mujoco
import numpy as np
import pytest

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground import geometry
from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.ground.step import Step
from soft_locomotion.ground.terrain import REACH, Terrain

BLOCK = Block((0.1, -0.2), (0.6, 0.4, 0.2), RigidLaw(0.7), yaw=0.6, edge_radius=0.03)
FLOOR = "law: rigid\nfriction: 0.7\nblocks:\n"
BASE = "- {ground: rigid, centre: [2, 0], size: [2, 1, 0.1]}\n"


def terrain_of(folder, text):
    (folder / "room.yaml").write_text(FLOOR + text)
    return load_ground(folder / "room.yaml").terrain()


def test_the_distance_from_a_capsule_and_its_normal_are_those_that_mujoco_finds():
    # The rounded box is 3 cm larger than this sharp one, whose bottom is out of reach.
    model = mujoco.MjModel.from_xml_string(
        """<mujoco><compiler angle="radian"/><worldbody>
        <geom type="box" size="0.27 0.17 1" pos="0.1 -0.2 -0.83" euler="0 0 0.6"/>
        <body><freejoint/><geom type="capsule" size="0.01 0.1"/></body>
        </worldbody></mujoco>"""
    )
    data, random, line, between = mujoco.MjData(model), np.random.default_rng(0), np.zeros(6), 0
    for _ in range(300):
        data.qpos[:] = *random.uniform((-0.4, -0.7, 0), (0.6, 0.3, 0.35)), *random.normal(size=4)
        mujoco.mj_kinematics(model, data)
        if (expected := mujoco.mj_geomDistance(model, data, 0, 1, 1.0, line)) < 0.01:
            continue
        half = 0.1 * data.geom_xmat[1, 2::3]
        ends = data.qpos[:3] - half, data.qpos[:3] + half
        distance, normal, share = geometry.from_segment(BLOCK.box, *ends)
        assert distance - 0.01 == pytest.approx(expected - 0.03, abs=2e-4)
        assert normal == pytest.approx((line[3:] - line[:3]) / expected, abs=0.03)
        between += 0.01 < share < 0.99
    assert between > 20


def test_the_normal_is_the_gradient_of_the_distance_and_never_points_down():
    points = np.random.default_rng(0).uniform((-0.4, -0.7, -0.1), (0.6, 0.3, 0.3), (500, 3)).T
    distance, normal = geometry.from_point(BLOCK.box, points)
    moved = [geometry.from_point(BLOCK.box, points + np.c_[step])[0] for step in 1e-7 * np.eye(3)]
    np.testing.assert_allclose((moved - distance) / 1e-7, normal, atol=1e-3)
    assert distance.min() < -0.1
    assert normal[2].min() >= 0.0


def test_the_grid_overlooks_no_block_within_reach_and_the_top_lies_on_the_surface():
    random = np.random.default_rng(0)
    blocks = [
        Block(tuple(random.uniform(-4, 4, 2)), tuple(size), BLOCK.law, random.normal(), 0.05)
        for size in random.uniform(0.1, 1.0, (30, 3))
    ]
    terrain, points = Terrain.of_blocks(blocks), random.uniform((-6, -6, 0), (6, 6, 1), (3000, 3)).T
    nearest = np.min([points[2], *(geometry.from_point(b.box, points)[0] for b in blocks)], axis=0)
    np.testing.assert_allclose(
        terrain.distance(points)[0][nearest < REACH], nearest[nearest < REACH]
    )
    points[2] = terrain.top(*points[:2])[0]
    np.testing.assert_allclose(terrain.distance(points)[0], 0.0, atol=1e-8)


@pytest.mark.parametrize("time_step", [0.0005, 0.0025])
@pytest.mark.parametrize("mass", [0.2, 3.0])
@pytest.mark.parametrize("speed", [0.5, 2.0, 5.0])
def test_a_crushed_block_without_damping_gives_back_no_more_than_it_took(time_step, mass, speed):
    law, depth, velocity, deepest = (
        SoftLaw(1500, 1500, 0.05, 0, 0, 0.7, 0.7, 0.02, 0.1),
        0,
        -speed,
        0,
    )
    while depth >= 0.0:
        step = Step(law, np.zeros(0), depth, velocity, time_step, crush_depth=0.05)
        velocity += step.load(velocity, time_step / mass, velocity) * time_step / mass
        depth -= velocity * time_step
        deepest = max(deepest, depth)
    assert 0.0 < velocity <= speed
    assert deepest < 0.07  # without a bottom, up to 0.22 m


@pytest.mark.parametrize("time_step", [0.0005, 0.0025])
def test_a_block_of_a_law_that_yields_bottoms_out_too(time_step):
    law = load_ground("sand_loose").contact_law()
    state, depth, velocity, mobility = np.zeros(law.STATE_SIZE), 0.0, -5.0, time_step / 3.0
    while velocity < -1e-3:
        step = Step(law, state, depth, velocity, time_step, crush_depth=0.05)
        load = step.load(velocity, mobility, velocity)
        velocity += load * mobility
        state = step.next_state(np.array([0.0, 0.0, velocity]), load)
        depth -= velocity * time_step
    assert 0.045 < depth < 0.065


def test_the_sofas_cushions_lie_on_its_frame_with_gaps_between_them():
    terrain = load_ground("sofa").terrain()
    x, y = np.array([[0.0, 0.0], [1.1, 0.4], [1.435, 0.4], [1.1, 0.0], [2.75, 0.4]]).T
    assert terrain.top(x, y)[0] == pytest.approx([0.0, 0.22, 0.1, 0.1, 0.0])
    assert terrain.blocks[1].crush_depth == pytest.approx(0.12)


def test_a_block_bottoms_out_only_once_what_is_under_it_has_given_way(tmp_path):
    on_top = "- {{ground: {}, centre: [2, 0], size: [1, 0.6, {}], yaw: 0.1}}\n".format
    stack = on_top("mattress", 0.08) + on_top("foam", 0.03) + on_top("rigid", 0.02)
    _, lower, upper, board = terrain_of(tmp_path, BASE + stack + on_top("foam", 0.04)).blocks[:4]
    assert (lower.base, upper.base, board.base) == pytest.approx((0.1, 0.18, 0.21))
    assert (lower.crush_depth, upper.crush_depth) == pytest.approx((0.08, 0.11))
    assert load_ground(tmp_path / "room.yaml").terrain().blocks[4].crush_depth == 0.04


def test_soft_blocks_on_each_other_are_springs_in_series(tmp_path):
    def layer(k):
        law = dict(vars(SoftLaw(k, k, 0.05, 90, 90, 0.7, 0.7, 0.02, 0.1)), law="soft")
        return f"- {{centre: [2, 0], size: [1, 1, 0.3], ground: {law}}}\n"

    blocks = terrain_of(tmp_path, BASE + layer(2000) + layer(6000) + layer(3000)).blocks[1:]
    assert [block.law.k_min for block in blocks] == pytest.approx([2000, 1500, 1000], rel=0.002)
    assert load_ground(tmp_path / "room.yaml").all_laws()[-1] == blocks[-1].law  # for training


def test_no_path_of_a_capsule_and_its_ends_draws_work_from_its_spring():
    """Each goes in and out again at random. A spring of 1 N/m bears the depth that counts."""
    steps = np.random.default_rng(0).normal(size=(2, 12, 200))
    knots = np.pad(np.abs(steps), [(0, 0), (1, 1), (0, 0)])
    ends, beyond = (np.concatenate(list(map(np.linspace, k[:-1], k[1:]))) for k in knots)
    uncounted, counted = 0.0, []
    for end, sunk in zip(ends, ends + beyond, strict=True):
        depth = geometry.depth_between_ends(sunk, end, -1.0)
        uncounted = geometry.uncounted_depth(sunk, depth, uncounted)
        counted.append(sunk - uncounted)
    force = 0.5 * (np.array(counted)[1:] + counted[:-1])
    assert force.max(axis=0).min() > 0.3
    assert np.cumsum(force * np.diff(ends + beyond, axis=0), axis=0).min() > -1e-3


def test_a_block_may_touch_its_neighbour_or_bridge_two_of_one_height(tmp_path):
    beside = f"- {{ground: rigid, centre: [2, 1], size: [1, 2, 0.1], yaw: {math.pi / 2}}}\n"
    bridge = "- {ground: foam, centre: [2, 0.5], size: [1, 1.8, 0.1]}\n"
    blocks = terrain_of(tmp_path, BASE + beside + bridge).blocks
    assert [block.base for block in blocks] == [0.0, 0.0, 0.1]


def test_a_block_bridges_a_pit_under_its_middle(tmp_path):
    pit = "patches:\n- {ground: rigid, x: [1.9, 2.1], y: [-0.1, 0.1], height: -0.3}\n"
    (block,) = terrain_of(tmp_path, BASE + pit).blocks
    assert block.top == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BASE.replace("0.1]", "0]"), "thickness should be from 0.005 to 10 m, not 0"),
        (BASE.replace("0.1]", "20]"), "thickness should be from 0.005 to 10 m, not 20"),
        (BASE.replace(", 0.1]", "]"), "size.* should be .length, width, thickness"),
        (BASE.replace("}", ", edge_radius: 0.06}"), "edge_radius should be at most 0.05 m"),
        (BASE.replace("}", ", yaw: 45}"), "yaw.* radians"),
        (BASE.replace("centre", "center"), "'blocks.0.center'.*centre"),
        (BASE.replace("rigid", "matress"), "a block has the unknown ground 'matress'.*mattress"),
        (BASE.replace("rigid", "sofa"), "cannot be a block"),
        (BASE.replace("rigid", "mattress_lattice"), "a lattice cannot be a block"),
        (BASE + BASE.replace("[2, 0]", "[2.5, 0]"), "'blocks.1' lies only partly on the block at"),
        pytest.param(BASE * 1200, "at most 200 entries, not 1200", id="too many"),
    ],
)
def test_a_bad_block_is_refused_in_one_line(tmp_path, text, cause):
    with pytest.raises(SoftLocomotionError, match=cause) as refusal:
        terrain_of(tmp_path, text)
    assert "\n" not in str(refusal.value)

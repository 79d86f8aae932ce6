"""What the kernel's branches and lookups could get wrong: each robot has to find its own ground."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

from physics import LIMP, STAND, WEIGHT, hold, run
from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import rotations
from soft_locomotion.robot.collision import sphere_centres
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.sim.native.simulator import NativeSimulator

FLOOR = RigidLaw(0.7)
LAWS = [load_ground(name).contact_law() for name in ("rigid", "mattress", "sand", "foam")]
LEVEL = (1.0, 0.0, 0.0, 0.0)


def rubble():
    """Blocks of several laws, close together on a bumpy floor."""
    random = np.random.default_rng(0)
    blocks = [
        Block((x - 1.0, y - 1.0), (0.4, 0.3, random.uniform(0.05, 0.2)), law, random.normal(), 0.02)
        for (x, y), law in zip(0.5 * np.array(list(np.ndindex(5, 5))), LAWS * 7, strict=False)
    ]
    bumps = random.uniform(-0.03, 0.03, (21, 21))
    return Terrain((-2.0, -2.0), 0.2, bumps, np.zeros((21, 21), int), blocks=tuple(blocks))


def tumble(terrain, robots):
    """Throw those of 19 robots onto the terrain, with their legs driven into each other."""
    random = np.random.default_rng(1)
    turn, place = random.normal(size=(19, 4)), random.uniform(-1.0, 1.0, (19, 2))
    turn /= np.linalg.norm(turn, axis=1, keepdims=True)
    targets = random.uniform(go1().lowest_target, go1().highest_target, (19, 12))
    simulator = NativeSimulator(len(robots))
    start = Start(0.7, turn[robots], STAND, position=place[robots])
    simulator.place(Scene(FLOOR, terrain=terrain), start)
    return run(simulator, hold(targets[robots], 20.0, 0.5), 1.0)


def test_a_tumbling_robot_does_not_depend_on_the_others_of_its_batch():
    terrain, order = rubble(), np.random.default_rng(2).permutation(19)
    together = tumble(terrain, np.arange(19))
    assert np.all(np.max([snapshot.shape_load for snapshot in together], axis=(0, 1)) > 0.0)
    assert max(snapshot.self_load.max() for snapshot in together) > 0.0
    for robots in (order, order[:1]):
        other = tumble(terrain, robots)[-1]
        np.testing.assert_array_equal(other.position, together[-1].position[robots])
        np.testing.assert_array_equal(other.shape_load, together[-1].shape_load[robots])


def test_blocks_out_of_reach_change_nothing():
    near = rubble()
    far = tuple(Block((9.0 + x, -30.0), (0.5, 0.5, 1.0), FLOOR) for x in range(40))
    more = dataclasses.replace(near, blocks=far + near.blocks)
    positions = [tumble(terrain, np.arange(19))[-1].position for terrain in (near, more)]
    np.testing.assert_array_equal(*positions)


def test_clearances_are_measured_from_the_terrains_top():
    terrain, place = rubble(), np.random.default_rng(3).uniform(-2.5, 2.5, (200, 2))
    simulator = NativeSimulator(200)
    simulator.place(Scene(FLOOR, terrain=terrain), Start(0.7, LEVEL, np.zeros(12), position=place))
    now = simulator.read()
    # With its legs straight, each foot is 0.426 m under its thigh motor, and 0.02 m in radius.
    x, y = np.array([[0.1881, 0.1881, -0.1881, -0.1881], [-0.12675, 0.12675] * 2])
    tops, blocks = terrain.top(now.position[:, :1] + x, now.position[:, 1:2] + y)
    assert len(np.unique(blocks)) > 20
    np.testing.assert_allclose(now.foot_clearance, now.position[:, 2:] - 0.446 - tops, atol=2e-5)
    np.testing.assert_allclose(now.height, now.position[:, 2] - tops.mean(axis=1), atol=2e-5)


@pytest.mark.parametrize("spacing", [0.02, 0.7])
def test_a_hill_in_a_level_floor_is_found_from_every_side_and_beyond_the_edge(spacing):
    nodes, place = round(4.2 / spacing) + 1, np.random.default_rng(4).uniform(-4, 4, (1500, 2))
    heights, middle = np.full((nodes, nodes), 0.1), slice(nodes // 3, nodes // 2 + 1)
    heights[middle, middle], heights[-1, middle] = 0.2, 0.0
    terrain = Terrain((-2.1, -2.1), spacing, heights, np.zeros(heights.shape, int))
    simulator, legs_out = NativeSimulator(len(place)), np.tile([0.0, 1.57, 0.0], 4)
    simulator.place(Scene(FLOOR, terrain=terrain), Start(0.7, LEVEL, legs_out, position=place))
    now = simulator.read()
    feet = now.position[:, None] + sphere_centres(legs_out, go1())[:4]
    under = terrain.surface(feet[..., 0], feet[..., 1])[0]
    assert (under > 0.19).any()
    assert (under < 0.01).any()
    np.testing.assert_allclose(now.foot_clearance, feet[..., 2] - 0.02 - under, atol=2e-5)


def test_a_robot_stands_on_the_last_of_more_blocks_than_its_table_lists():
    feet = sphere_centres(STAND, go1())[:4, :2]
    stubs = [Block((x, 0.0), (0.04, 0.04, 0.05), FLOOR) for x in np.linspace(-0.2, 0.2, 11)]
    posts = [Block(tuple(foot), (0.08, 0.08, 0.09), FLOOR) for foot in feet]
    paths = []
    for blocks in (posts, stubs + posts):
        simulator = NativeSimulator()
        simulator.place(Scene(FLOOR, terrain=Terrain.of_blocks(blocks)), Start.resting(STAND))
        paths.append([[*s.position[0], *s.foot_clearance[0]] for s in run(simulator, hold(), 0.3)])
    np.testing.assert_array_equal(*paths)
    assert np.abs(paths[1][-1][3:]).max() < 1e-3
    assert paths[1][-1][2] > 0.09 + 0.28


def test_finding_starts_among_blocks_needs_no_more_memory_for_more_robots():
    terrain, peaks = rubble(), []
    for count in (500, 3000):
        place = np.random.default_rng(0).uniform(-1.0, 1.0, (count, 2))
        tracemalloc.start()
        Start(0.7, LEVEL, STAND, position=place).trunk_position(go1(), terrain, count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_belly_rests_on_a_ridge_of_the_floor_between_its_ends():
    x = np.linspace(-0.5, 0.5, 51)
    ridge = np.tile(np.clip(0.82 - 8.0 * np.abs(x), 0.0, 0.5)[:, None], (1, 2))
    terrain = Terrain((-0.5, -0.01), 0.02, ridge, np.zeros((51, 2), int))
    simulator, legs_up = NativeSimulator(), np.tile([0.0, 2.9, -0.9], 4)
    legs_up[1:6:3] = -0.6
    simulator.place(Scene(FLOOR, terrain=terrain), Start(0.557, LEVEL, legs_up))
    snapshots = run(simulator, hold(legs_up), 0.3)
    loads = [snapshot.shape_load[0, -2:].sum() for snapshot in snapshots]
    assert snapshots[-1].position[0, 2] == pytest.approx(0.557, abs=0.002)
    # The ridge's steep flanks pass close under the belly, and must not press on it too.
    assert np.mean(loads) == pytest.approx(WEIGHT, rel=0.05)


def test_a_robot_that_is_no_longer_finite_harms_no_other():
    def positions(push):
        simulator = NativeSimulator(2)
        start = Start(0.7, rotations.about_axis(0, 1.0), STAND)
        simulator.place(Scene(FLOOR, terrain=rubble()), start)
        simulator.push(np.array([0]), np.array([push]))
        return run(simulator, LIMP, 0.6)[-1].position

    for push in ([np.nan] * 3, [1e30, -1e30, 0.0]):
        np.testing.assert_array_equal(positions(push)[1], positions([0.0] * 3)[1])


def test_a_snapshot_outlasts_placing_and_pushing_some_robots():
    simulator = NativeSimulator(40)
    simulator.place(Scene(FLOOR), Start.resting(STAND))
    before = run(simulator, hold(), 0.1)[-1]
    heights = before.height.copy()
    simulator.place(Scene(FLOOR), Start(1.0, LEVEL, STAND), np.array([3]))
    simulator.push(np.array([39]), np.array([[1.0, 0.0, 0.0]]))
    after = simulator.read()
    np.testing.assert_array_equal(before.height, heights)
    np.testing.assert_array_equal(after.height, np.where(np.arange(40) == 3, 1.0, heights))
    assert np.flatnonzero(after.foot_load.sum(axis=1) == 0.0).tolist() == [3]
    assert np.flatnonzero(after.linear_velocity[:, 0] > 0.5).tolist() == [39]

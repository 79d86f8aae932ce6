"""Blocks and the whole body, in every backend. One run holds all the cases, 3 m apart."""

import dataclasses

import numpy as np
import pytest

from physics import STAND, WEIGHT, run
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import rotations
from soft_locomotion.robot.collision import sphere_centres
from soft_locomotion.robot.description import go1, symmetric_pose
from soft_locomotion.robot.kinematics import resting_height
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.interface import Scene, Start

RIGID, LEVEL = RigidLaw(0.7), (1.0, 0.0, 0.0, 0.0)
SAND = load_ground("sand").contact_law()
CROSSED = symmetric_pose((0.6, 0.8, -1.5))
STANDING = float(resting_height(STAND, go1()))
BELLY = 0.057  # m below the trunk's origin


def spring(stiffness, damping=150.0):
    return SoftLaw(stiffness, stiffness, 0.05, damping, damping, 0.7, 0.7, 0.02, 0.1)


def case(block, height=STANDING, pose=STAND, turn=LEVEL, velocity=(0.0, 0.0, 0.0)):
    return block, (height, turn, pose, np.zeros(12), velocity)


CASES = {
    "rigid": case(Block((0, 0), (1, 1, 0.2), RIGID, yaw=0.4, edge_radius=0.02)),
    "crushed": case(Block((0, 0), (1, 1, 0.01), spring(2000.0))),
    "flattened": case(Block((0, 0), (1, 1, 0.005), spring(100.0))),
    "sand": case(Block((0, 0), (1, 1, 0.3), SAND)),
    # A wall between the front and the rear legs, on which the middle of the belly comes down.
    "rigid ridge": case(Block((-0.01, 0), (0.06, 0.15, 0.4), RIGID, edge_radius=0.01), 0.458),
    "soft ridge": case(Block((-0.01, 0), (0.06, 0.15, 0.4), spring(2e4, 400), 0, 0.01), 0.458),
    "thrown": case(Block((0.8, 0), (1, 1, 3), spring(2e4, 400)), 1.5, velocity=(5.0, 0.0, 0.0)),
    "on its back": case(Block((0, 0), (1, 1, 0.2), spring(5e3)), 0.06, turn=(0.0, 1.0, 0.0, 0.0)),
    "crossed": case(Block((0, 0), (1, 1, 0.01), RIGID), 3.0, symmetric_pose((0.3, 0.8, -1.5))),
}


@pytest.fixture(scope="module")
def seen(make):
    """Return a function that gives one case's values of a field, at each step."""
    places = np.array([(0.0, 3.0 * index) for index in range(len(CASES))])
    blocks, starts = zip(*CASES.values(), strict=True)
    moved = [
        dataclasses.replace(block, centre=tuple(place + block.centre))
        for block, place in zip(blocks, places, strict=True)
    ]
    simulator = make(len(CASES))
    start = Start(*map(np.array, zip(*starts, strict=True)), position=places)
    simulator.place(Scene(RIGID, terrain=Terrain.of_blocks(moved)), start)
    target, gain = start.joint_position.copy(), np.full((len(CASES), 12), 150.0)
    target[-1], gain[-1] = CROSSED, 10.0
    snapshots = run(simulator, JointCommand(target, gain, gain / 30.0), 0.3)

    def values(name, field):
        sources = (s if hasattr(s, field) else s.state for s in snapshots)
        return np.array([getattr(source, field)[list(CASES).index(name)] for source in sources])

    return values


def test_a_rigid_block_carries_the_robot_at_its_top(seen):
    assert np.abs(seen("rigid", "foot_clearance")[-5:]).max() < 2e-4
    assert seen("rigid", "position")[-1, 2] == pytest.approx(0.2 + seen("rigid", "height")[-1])
    total = seen("rigid", "foot_force")[-10:].sum(axis=1).mean(axis=0)
    np.testing.assert_allclose(total, (0.0, 0.0, WEIGHT), atol=0.1 * WEIGHT)


def test_a_thin_block_stiffens_as_it_is_crushed(seen):
    # Without a bottom it would be 16 mm. 32 N = 2000 N/m d / (1 - (d / 10 mm)^4) gives 8.3 mm.
    assert -seen("crushed", "foot_clearance")[-5:].mean() == pytest.approx(0.0083, abs=2e-4)


def test_a_block_that_cannot_bear_the_load_bottoms_out_on_the_floor(seen):
    clearance = seen("flattened", "foot_clearance")
    assert clearance.min() > -0.0055
    assert clearance[-1] == pytest.approx(-0.005, abs=3e-4)


def test_a_block_of_sand_keeps_the_footprints(seen):
    depth = -seen("sand", "foot_clearance").mean(axis=1)
    assert depth[-1] >= SAND.resting_depth(WEIGHT / 4.0)
    assert depth[-1] > depth.max() - 5e-4, "it sprang back"


@pytest.mark.parametrize(("name", "sunk"), [("rigid ridge", 0.0), ("soft ridge", WEIGHT / 4e4)])
def test_the_belly_rests_on_a_ridge_that_is_under_neither_of_its_ends(seen, name, sunk):
    assert seen(name, "position")[-1, 2] == pytest.approx(0.4 + BELLY - sunk, abs=0.002)
    assert seen(name, "shape_load")[-5:, -2:].sum(axis=1) == pytest.approx(WEIGHT, rel=0.1)
    assert not seen(name, "foot_load").any()
    assert seen(name, "trunk_clearance")[-1] <= 0.0


def test_a_side_stops_a_robot_that_is_thrown_at_it(seen):
    ahead = seen("thrown", "position")[:, 0]
    assert 0.3 - 0.276 < ahead.max() < 0.3 - 0.276 + 0.09  # Menagerie's face is 0.276 m ahead
    assert ahead[-1] < ahead.max()


def test_a_robot_lies_on_its_back_on_the_ends_of_its_trunk(seen):
    assert seen("on its back", "trunk_clearance")[-1] == pytest.approx(-WEIGHT / 2e4, abs=0.001)


def test_legs_that_cross_press_on_each_other_and_not_on_the_ground(seen):
    feet = sphere_centres(seen("crossed", "joint_position")[-1], go1())
    assert np.linalg.norm(feet[0] - feet[1]) == pytest.approx(0.04, abs=0.002)
    pressed = seen("crossed", "self_load")[-1]
    assert pressed > 5.0
    assert seen("crossed", "shape_load")[-1, :4].sum() == pytest.approx(2.0 * pressed, rel=0.01)
    assert not seen("crossed", "foot_load").any()


def test_the_belly_rests_on_a_crest_of_an_uneven_floor(make):
    heights = np.zeros((41, 41))
    heights[17:24, 16:25] = 0.4
    crest = Terrain((-0.4, -0.4), 0.02, heights, np.zeros(heights.shape, int))
    simulator = make()
    simulator.place(Scene(spring(2e4, 400.0), terrain=crest), Start(0.4 + BELLY, LEVEL, STAND))
    last = run(simulator, JointCommand(STAND, np.full(12, 50.0), np.ones(12)), 0.1)[-1]
    assert last.position[0, 2] == pytest.approx(0.4 + BELLY - WEIGHT / 4e4, abs=0.002)


def test_rigid_blocks_can_come_and_go_while_the_robot_keeps_its_motion(make):
    simulator, hold = make(), JointCommand(STAND, np.full(12, 150.0), np.full(12, 5.0))
    simulator.place(
        Scene(RIGID), Start(STANDING + 0.205, LEVEL, STAND, linear_velocity=(0.0, 0.0, -0.5))
    )
    simulator.change(Scene(RIGID, terrain=Terrain.of_blocks([Block((0, 0), (1, 1, 0.2), RIGID)])))
    assert simulator.read().linear_velocity[0, 2] == -0.5
    assert run(simulator, hold, 0.02)[-1].foot_load.sum() > WEIGHT
    simulator.change(Scene(RIGID))
    assert not run(simulator, hold, 0.02)[-1].foot_load.any()


def test_a_robot_may_start_with_its_feet_over_a_gap_between_cushions():
    start = dataclasses.replace(Start.resting(STAND), position=(1.25, 0.0))
    terrain = load_ground("sofa").terrain()
    assert terrain.top(*(sphere_centres(STAND, go1())[0, :2] + start.position))[0] < 0.2
    assert start.trunk_position(go1(), terrain, 1)[0, 2] == pytest.approx(0.22 + STANDING)


@pytest.mark.parametrize(
    ("centre", "size", "lift"),
    [
        ((0.0, 0.0), (1.0, 1.0, 0.5), 0.5),  # wholly under it
        ((0.0, 0.0), (0.1, 0.1, 0.05), 0.05),  # a low one under its belly
        ((0.0, 0.0), (0.1, 0.1, 0.3), None),
        ((0.6, 0.0), (1.0, 1.0, 0.2), None),  # under the front feet only
        ((0.72, 0.0), (1.0, 1.0, 0.2), None),  # into the front hips
        ((0.8, 0.0), (1.0, 1.0, 0.2), 0.0),
    ],
)
def test_a_start_is_on_a_block_or_clear_of_it_or_refused(centre, size, lift):
    terrain = Terrain.of_blocks([Block(centre, size, RIGID)])
    start = Start(None, rotations.about_axis(2, 0.0), go1().folded_pose)
    if lift is None:
        with pytest.raises(SoftLocomotionError, match=r"would start inside a block, at \[0, 0\]"):
            start.trunk_position(go1(), terrain, 1)
    else:
        on_floor = start.trunk_position(go1(), None, 1)
        assert start.trunk_position(go1(), terrain, 1)[0] == pytest.approx(
            on_floor[0] + [0, 0, lift]
        )

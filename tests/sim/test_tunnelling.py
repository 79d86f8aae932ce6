"""No blow takes a foot through a block. Each test throws many robots at once."""

import numpy as np
import pytest

from physics import hold, run
from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot import rotations
from soft_locomotion.robot.collision import beads, sphere_centres
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.interface import Start
from solids import RIGID, among, centres, distance

COUNT, SPEED, STEP = 64, 5.0, 0.0025
FOOT = go1().foot_radius
# Rigid ground is a spring of 1e6 N/m, and a foot travels 12.5 mm in one step.
GIVE = 0.002  # m, of a flat face under a foot
WEDGED_GIVE = 0.005  # m, where the legs do not soften the blow: half of the thinnest radius
# The front right foot is far ahead of all else.
LUNGE = np.array([0.0, 0.4, -0.95, *[0.0, 1.3, -2.6] * 3])
each_law = pytest.mark.parametrize("ground", ["rigid", "foam", "mattress", "sand_loose"])


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def thrown(blocks, aim, outward, spread, seconds=0.15):
    """Return the spheres' paths when whole robots fly foot first at (COUNT, 3) places, m.

    They come from about `outward`, so that all their weight is behind the foot.
    """
    random = np.random.default_rng(0)
    heading = -unit(unit(np.array(outward)) + random.uniform(-spread, spread, (COUNT, 3)))
    foot = sphere_centres(LUNGE, go1())[0]
    leg = unit(foot - [0.1, -0.08, 0.0])
    onto_heading = unit(np.c_[1.0 + heading @ leg, np.cross(leg, heading)])
    twist = random.uniform(0.0, np.pi, (COUNT, 1))
    turn = rotations.multiply(np.c_[np.cos(twist), heading * np.sin(twist)], onto_heading)
    run_up = random.uniform(0.04, 0.04 + SPEED * STEP, (COUNT, 1))
    trunk = aim - heading * run_up - rotations.rotate(turn, foot)
    start = Start(trunk[:, 2], turn, LUNGE, 0.0, SPEED * heading, position=trunk[:, :2])
    simulator = among(blocks, start, COUNT, STEP)
    snapshots = [simulator.read(), *run(simulator, hold(LUNGE), seconds)]
    paths = centres(snapshots, go1())
    assert all(depths(block, paths[0]).max() < 0.0 for block in blocks)
    assert np.max([s.shape_load[:, 0] for s in snapshots], axis=0).min() > 10.0, "a foot missed"
    return paths


def depths(block, paths):
    """Return (..., beads) m by which each part of the robot is in the block, feet first."""
    points, radii = beads(paths, go1())
    return radii - distance(block, points)


@each_law
@pytest.mark.parametrize("edge_radius", [0.0, 0.02])
@pytest.mark.parametrize("outward", [(-1, 0, 0), (-1, 0, 1), (-1, -1, 0), (-1, -1, 1)], ids=str)
def test_a_foot_does_not_pass_a_side_an_edge_or_a_corner(outward, edge_radius, ground):
    """The block is a wall of 10 cm. Past its middle, it would push a shape out on the far side."""
    wall = Block((0.0, 0.0), (0.1, 3.0, 2.0), load_ground(ground).contact_law(), 0.0, edge_radius)
    sharp = np.array(outward) * [0.05, 1.5, 1.0] + [0.0, 0.0, 1.0]
    aim = sharp + edge_radius * (unit(np.array(outward)) - outward)
    paths = thrown(
        [wall], aim + np.random.default_rng(1).uniform(-0.005, 0.005, (COUNT, 3)), outward, 0.3
    )
    depth = depths(wall, paths)
    if ground == "rigid":
        assert depth[..., :4].max() < GIVE
        assert depth.max() < WEDGED_GIVE
        return
    assert -distance(wall, beads(paths, go1())[0]).min() < 0.045
    # Springs also hold a foot where the block bottoms out. Sand's limit is set before each step,
    # so a foot that a blow on the knee speeds up is stopped one step later.
    if ground != "sand_loose":
        assert depth[..., :4].max() < 0.05 + GIVE


@each_law
@pytest.mark.parametrize("width", [0.0, 0.015, 0.03, 0.039, 0.06])
def test_a_foot_in_a_gap_stops_on_its_sides_or_on_the_floor(width, ground):
    law = load_ground(ground).contact_law()
    pair = [
        Block((side * (0.5 + width / 2), 0.0), (1.0, 2.0, 0.12), law, 0.0, 0.02) for side in (-1, 1)
    ]
    aim = np.random.default_rng(1).uniform([-0.01, -0.1, 0.12], [0.01, 0.1, 0.12], (COUNT, 3))
    paths = thrown(pair, aim, (0, 0, 1), 0.15)
    assert paths[:, :, :4, 2].min() > FOOT - GIVE
    if ground == "rigid":
        assert max(depths(block, paths).max() for block in pair) < WEDGED_GIVE


@each_law
@pytest.mark.parametrize("thickness", [0.01, 0.05, 0.2])
@pytest.mark.parametrize("base", [0.0, 0.3], ids=["on the floor", "on a box"])
def test_a_foot_never_sinks_deeper_than_a_cushion_is_thick(base, thickness, ground):
    cushion = Block((0.0, 0.0), (2.0, 2.0, thickness), load_ground(ground).contact_law(), base=base)
    below = [Block((0.0, 0.0), (2.0, 2.0, base), RIGID)] if base else []
    paths = thrown([*below, cushion], [0.0, 0.0, cushion.top], (0, 0, 1), 0.3)
    sinkage = cushion.top + FOOT - paths[:, :, :4, 2].min()
    assert sinkage < thickness + GIVE

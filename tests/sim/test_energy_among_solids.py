"""Neither blocks nor a robot's own limbs give it energy. MuJoCo works out what it has."""

import itertools

import numpy as np
import pytest

from physics import LIMP, STAND, WEIGHT, Judge, hold, run
from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY, go1
from soft_locomotion.sim.interface import Start
from solids import among

COUNT, KP = 32, 60.0
each_step = pytest.mark.parametrize("time_step", [0.0005, 0.0025])
# Losses would hide a gain, so most of these have neither damping nor friction.
LAWS = {
    "ice": RigidLaw(0.0),
    "soft springs": SoftLaw(1500, 3000, 0.05, 0, 0, 0, 0, 0.02, 0.1),
    "firm springs": SoftLaw(20_000, 40_000, 0.05, 0, 0, 0, 0, 0.02, 0.1),
    "mattress": load_ground("mattress").contact_law(),
    "sand": load_ground("sand").contact_law(),
}


def energies(snapshots):
    """Return (times, robots) J of motion and height."""
    judge = Judge()
    return np.array([[judge.energy(each, robot) for robot in range(COUNT)] for each in snapshots])


def in_servos(snapshot):
    """Return (robots,) J. A servo is a spring until its motor gives all that it can."""
    bent = np.abs(snapshot.state.joint_position - STAND)
    elastic = np.minimum(bent, go1().max_torque / KP)
    return (KP * elastic * (bent - 0.5 * elastic)).sum(axis=1)


def cushions(law, random):
    """Nine of unequal height, with gaps between them."""
    places = [(x, y) for x in (-0.42, 0.0, 0.42) for y in (-0.36, 0.0, 0.36)]
    drawn = random.uniform([0.35, -0.1, 0.0], [0.6, 0.1, 0.03], (len(places), 3))
    return [
        Block(place, (0.37, 0.3, height), law, yaw, edge_radius)
        for place, (height, yaw, edge_radius) in zip(places, drawn, strict=True)
    ]


def beam(law, _random):
    return [Block((0.0, 0.0), (0.15, 3.0, 0.6), law)]


# The shortest step damps least, so it is tried on the laws that have no losses of their own.
@pytest.mark.parametrize(
    ("law", "time_step"),
    [
        *itertools.product(LAWS, [0.0005, 0.0025]),
        ("soft springs", 0.0002),
        ("firm springs", 0.0002),
    ],
)
@pytest.mark.parametrize("lay", [cushions, beam])
def test_a_robot_that_tumbles_over_blocks_gains_no_energy(lay, law, time_step):
    random = np.random.default_rng(0)
    turn = random.normal(size=(COUNT, 4))
    turn /= np.linalg.norm(turn, axis=1, keepdims=True)
    fall = random.uniform(0.0, [0.0, 0.0, 2.0], (COUNT, 3))
    start = Start(1.05, turn, STAND, 0.0, -fall, position=random.uniform(-0.1, 0.1, (COUNT, 2)))
    simulator = among(lay(LAWS[law], random), start, COUNT, 0.02, time_step)
    snapshots = [simulator.read(), *run(simulator, hold(kp=KP, kd=0.1), 1.0)]
    energy = energies(snapshots) + [in_servos(each) for each in snapshots]
    loads = np.array([each.shape_load for each in snapshots])
    assert (loads[..., 8:].max(axis=(0, 2)) > 0.0).mean() > 0.8, "few capsules have touched"
    assert (energy - energy[0]).max() < 1e-3
    # In the air no spring of the ground holds energy, so each flight has less than the one before.
    flying = loads.max(axis=-1) == 0.0
    least_so_far = np.minimum.accumulate(np.where(flying, energy, np.inf))
    assert (energy - least_so_far).max() < 0.05  # J; a fall here frees about 60


@each_step
def test_legs_that_strike_each_other_gain_no_energy_and_keep_the_momentum(time_step):
    random, period, seconds = np.random.default_rng(0), 0.005, 0.3
    inwards = np.array([8.0, 0.0, 0.0, -8.0, 0.0, 0.0] * 2)  # rad/s
    pose, speeds = (random.uniform(-most, most, (COUNT, 12)) for most in (0.2, 6.0))
    start = Start(3.0, rotations.about_axis(2, 0.0), STAND + pose, inwards + speeds)
    simulator = among([], start, COUNT, period, time_step)
    snapshots = [simulator.read(), *run(simulator, LIMP, seconds)]
    # Semi-implicit Euler falls g t dt / 2 too far, which would hide a gain of this much.
    hidden = 0.5 * WEIGHT * GRAVITY * time_step * period * np.arange(len(snapshots))
    energy = energies(snapshots) + hidden[:, None]
    struck = np.array([each.shape_load.max(axis=1) > 0.0 for each in snapshots])
    assert struck.any(axis=0).mean() > 0.6
    # The legs have about 5 J. Even in free motion that drifts, by about 1 mJ in a period.
    assert np.diff(energy, axis=0)[struck[1:]].max() < 0.002
    assert (energy - energy[0]).max() < 10 * time_step

    judge = Judge()
    for robot in range(COUNT):
        before = judge.adopt(snapshots[0], robot).subtree_linvel[1] - [0, 0, GRAVITY * seconds]
        after = judge.adopt(snapshots[-1], robot).subtree_linvel[1]
        np.testing.assert_allclose(after, before, atol=5 * time_step)

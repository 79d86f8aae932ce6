"""The whole robot on sand, and the energy of a fall on every law, in both engines."""

import numpy as np
import pytest

from physics import STAND, WEIGHT, Judge, hold, run
from soft_locomotion import Controller
from soft_locomotion.go1.virtual import VirtualGo1
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.granular_law import GranularLaw
from soft_locomotion.ground.mixed_law import MixedLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start

ENGINES = [("native", 0.0025), ("native", 0.0005), ("mujoco", 0.0002)]
# With sigma_flat = sigma_cone / cos(60 degrees), the force is SIGMA times area times depth.
SIGMA = 1.2e6


def placed(engine, law, start, count=1):
    simulator = make_simulator(engine[0], count, 0.01, time_step=engine[1])
    simulator.place(Scene(law), start)
    return simulator


@pytest.mark.parametrize("engine", ENGINES, ids=str)
def test_a_foot_sinks_by_the_most_that_it_bore_and_neither_rises_nor_creeps(engine):
    without_inertia = GranularLaw(SIGMA, 0.5 * SIGMA, bulk_density=0.0)
    snapshots = run(placed(engine, without_inertia, Start.resting(STAND)), hold(), 1.0)
    depth = np.array([-snapshot.foot_clearance[0] for snapshot in snapshots])
    most = np.max([snapshot.foot_load[0] for snapshot in snapshots], axis=0)
    assert snapshots[-1].foot_load.sum() == pytest.approx(WEIGHT, rel=0.05)
    assert most.sum() > 1.3 * WEIGHT
    assert depth[-1] == pytest.approx(most / (SIGMA * np.pi * 0.02**2), rel=0.04)
    assert depth[-1] == pytest.approx(depth.max(axis=0), abs=2e-4)
    assert depth[-1] == pytest.approx(depth[60], abs=1e-4)


def test_a_belly_is_borne_by_its_area(make):
    """The legs point up, so the trunk's four spheres of 57 mm land alone: at twice their rest."""
    pose, slow = np.tile([0.0, 2.9, -1.0], 4), GranularLaw(SIGMA, 0.5 * SIGMA, bulk_density=0.0)
    simulator = make()
    simulator.place(Scene(slow), Start(0.057, rotations.about_axis(2, 0.0), pose))
    last = run(simulator, hold(pose), 0.2)[-1]
    deepest = 2 * WEIGHT / (4 * SIGMA * np.pi * 0.057**2)
    assert 0.057 - last.position[0, 2] == pytest.approx(deepest, rel=0.1)


def test_the_virtual_go1_stands_up_in_sand_and_its_footprints_stay():
    robot = VirtualGo1(Scene.on(load_ground("sand")), go1(), port=0, sport=True)
    with robot.socket:
        depths = -robot.snapshot.foot_clearance[0]
        assert robot.snapshot.foot_load.sum() == pytest.approx(WEIGHT, rel=0.1)
        # A spring would hold each foot at the depth of its present load. Sand keeps the deepest.
        bearing = load_ground("sand").contact_law().bearing_force(depths)
        assert (bearing > robot.snapshot.foot_load[0]).all()
        assert bearing.sum() < 4 * WEIGHT


@pytest.mark.parametrize("engine", ENGINES, ids=str)
def test_a_robot_that_is_thrown_onto_any_law_never_gains_energy(engine):
    names = ["sand", "sand_loose", "rigid", "mattress", "soil_peat"]
    laws = [load_ground(name).contact_law() for name in names] + [GranularLaw(10e6, 0.6e6)]
    start = Start(0.4, rotations.about_axis(0, 0.3), STAND, linear_velocity=(2.0, 0.0, -2.0))
    simulator = placed(engine, MixedLaw(laws, np.arange(len(laws))), start, len(laws))
    limp, judge = JointCommand(go1().folded_pose, np.zeros(12), np.full(12, 0.5)), Judge()
    snapshots = [simulator.read(), *run(simulator, limp, 0.6)]
    energy = np.array([[judge.energy(s, robot) for robot in range(len(laws))] for s in snapshots])
    assert (energy.max(axis=0) <= energy[0] + 1e-4).all()
    assert (energy[-1] < energy[0] - 60).all()
    # Sand stores next to nothing, so there the robot's own energy falls all the time.
    on_sand = energy[:, [0, 1, 5]]
    assert np.max(on_sand - np.minimum.accumulate(on_sand)) < 0.05


def test_both_engines_wade_through_loose_sand_alike(policy):
    """Here the feet plough while they bear no load, or all that the sand can bear."""
    paths = []
    for engine in (ENGINES[0], ENGINES[2]):
        simulator = placed(engine, load_ground("sand_loose").contact_law(), Start.resting(STAND))
        controller, path = Controller(policy), []
        for _ in range(80):
            snapshot = simulator.read()
            simulator.step(controller.step(snapshot.state.of_robot(0), np.array([0.5, 0.0, 0.0])))
            path.append([*snapshot.position[0], *snapshot.foot_clearance[0]])
        paths.append(np.array(path))
    assert paths[0][:, 3:].min() < -0.08
    np.testing.assert_allclose(*paths, atol=0.01)

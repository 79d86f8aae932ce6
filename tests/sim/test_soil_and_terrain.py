import dataclasses

import numpy as np
import pytest

from physics import STAND, WEIGHT, hold, run
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.mixed_law import MixedLaw
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.kinematics import resting_height
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.sim.native.simulator import NativeSimulator

# N/m: the paper's Table 1, and the documented cap for the three stiffest.
STIFFNESS = {"peat": 56840, "loose_clay": 341040, "compact_clay": 1705199, "sand": 9094395}
STIFFNESS |= dict.fromkeys(("gravel", "wood", "concrete"), 1e7)
PEAT, FOAM = (load_ground(name).contact_law() for name in ("soil_peat", "foam"))
CROUCH = np.tile([0.0, 1.1, -2.2], 4)


def simulate(scene, seconds, start=None, count=1, command=None, **options):
    simulator = NativeSimulator(count, **options)
    simulator.place(scene, start or Start.resting(STAND))
    return run(simulator, command or hold(), seconds)


def crouching(scene, seconds):
    return simulate(scene, seconds, Start.resting(CROUCH), command=hold(CROUCH, 120.0, 3.0))


@pytest.mark.parametrize("time_step", [0.0025, 0.0002])
@pytest.mark.parametrize("name", STIFFNESS)
def test_a_foot_sinks_by_its_load_over_the_stiffness(name, time_step):
    last = simulate(Scene.on(load_ground(f"soil_{name}")), 3.0, time_step=time_step)[-1]
    assert last.foot_load.sum() == pytest.approx(WEIGHT, rel=0.005)
    assert -last.foot_clearance == pytest.approx(last.foot_load / STIFFNESS[name], rel=0.03)


@pytest.mark.parametrize("name", STIFFNESS)
def test_below_the_friction_limit_a_foot_on_soil_does_not_creep(name):
    snapshots = crouching(Scene.on(load_ground(f"soil_{name}"), slope=0.2), 25.0)
    # Over these 10 s, the soft law's rigid ground lets the robot slide 6 mm.
    assert np.linalg.norm(snapshots[-1].position - snapshots[-1001].position) < 5e-5


def test_above_it_the_robot_slides_as_a_block_with_a_friction_of_a_half():
    snapshots = crouching(Scene(PEAT, slope=0.6), 3.0)
    speeds = [np.linalg.norm(snapshots[index].linear_velocity) for index in (199, 299)]
    angle = np.arctan(0.6)
    assert speeds[1] - speeds[0] == pytest.approx(
        9.81 * (np.sin(angle) - 0.5 * np.cos(angle)), 0.02
    )


def test_the_forces_on_the_feet_saturate():
    weak = dataclasses.replace(PEAT, max_normal=45.0, max_tangent=3.0)
    dropped = dataclasses.replace(Start.resting(STAND), linear_velocity=(0.5, 0.0, -0.4))
    forces = np.array([s.foot_force for s in simulate(Scene(weak), 0.3, dropped)])
    assert forces[..., 2].max() == pytest.approx(45.0, rel=1e-4)
    assert np.linalg.norm(forces[..., :2], axis=-1).max() == pytest.approx(3.0, rel=1e-3)


def test_robots_on_soil_and_on_soft_ground_side_by_side_move_as_they_do_alone():
    both = simulate(Scene(MixedLaw([FOAM, PEAT], np.arange(2)), 0.1), 1.0, count=2)[-1]
    for robot, law in enumerate((FOAM, PEAT)):
        alone = simulate(Scene(law, 0.1), 1.0)[-1]
        assert both.position[robot] == pytest.approx(alone.position[0], abs=1e-5)


@pytest.mark.parametrize("law", [FOAM, PEAT], ids=["foam", "peat"])
def test_a_height_field_that_is_a_ramp_acts_as_that_slope_does(law):
    """A foot is taken to touch with its lowest point, which on this ramp is 0.2 mm off."""
    x, y = np.meshgrid([-2.0, 2.0], [-2.0, 2.0], indexing="ij")
    ramp = Terrain((-2.0, -2.0), 4.0, 0.15 * y + 0.0 * x, np.zeros((2, 2), int))
    level = Start.resting(CROUCH, np.pi / 2)
    tilted = rotations.multiply(rotations.about_axis(0, np.arctan(0.15)), level.quaternion)
    start = Start(resting_height(CROUCH, go1()) - 0.025, tilted, CROUCH)
    stiff = hold(CROUCH, 120.0, 3.0)
    on_ramp = simulate(Scene(law, terrain=ramp), 3.0, start, command=stiff)[-1]
    on_slope = crouching(Scene(law, slope=0.15), 3.0)[-1]
    assert on_ramp.foot_force.sum(axis=1)[0] == pytest.approx([0, 0, WEIGHT], abs=0.5)
    assert on_slope.foot_force.sum(axis=1)[0] == pytest.approx([0, 0, WEIGHT], abs=0.5)
    assert on_ramp.foot_load == pytest.approx(on_slope.foot_load, abs=1.5)
    assert on_ramp.foot_slip.mean() == pytest.approx(on_slope.foot_slip.mean(), rel=0.1, abs=1e-4)


def test_with_its_front_on_a_mattress_each_foot_sinks_by_the_law_of_its_own_patch():
    start = dataclasses.replace(Start.resting(STAND), position=(0.6, 0.0))
    last = simulate(Scene.on(load_ground("mattress_on_floor")), 4.0, start)[-1]
    depth, load = -last.foot_clearance[0], last.foot_load[0]
    assert (1500 + 1500 * (depth[:2] / 0.05) ** 1.2) * depth[:2] == pytest.approx(load[:2], 0.01)
    assert 1e6 * depth[2:] == pytest.approx(load[2:], rel=0.02)
    assert last.height[0] == pytest.approx(last.position[0, 2] - 0.03, abs=1e-6)


def test_a_change_of_ground_keeps_the_robot_where_it_is():
    simulator = NativeSimulator()
    simulator.place(Scene(RigidLaw(0.7)), Start.resting(STAND))
    before = run(simulator, hold(), 2.0)[-1]
    simulator.change(Scene(SoilLaw(4000.0, 300.0, 4000.0, 300.0)))
    assert simulator.read().position == pytest.approx(before.position)
    after = run(simulator, hold(), 3.0)[-1]
    assert -after.foot_clearance.mean() == pytest.approx(WEIGHT / 4 / 4000, rel=0.01)

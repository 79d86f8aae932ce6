import numpy as np
import pytest

from physics import STAND, hold, run
from soft_locomotion import JointCommand, SoftLocomotionError
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.sim.interface import Scene, Start, Variation
from soft_locomotion.sim.native.simulator import NativeSimulator


def heights(stiffness, **options):
    simulator = NativeSimulator(len(stiffness), body_contact=False, **options)
    law = SoftLaw(stiffness, 2 * stiffness, 0.05, 100.0, 50.0, 0.7, 0.9, 0.02, 0.1)
    simulator.place(Scene(law), Start.resting(STAND))
    return run(simulator, hold(), 0.2)[-1].height


def test_a_robot_does_not_depend_on_its_lane_block_or_thread():
    stiffness = np.geomspace(1e3, 1e5, 4001)
    together = heights(stiffness, threads=2)
    assert np.all(np.diff(together[:2000:100]) > 0)
    np.testing.assert_array_equal(together, heights(stiffness, threads=1))
    for robot in (0, 17, 4000):
        assert heights(stiffness[[robot]]) == together[robot]


@pytest.mark.parametrize("width", [4, 8, 16])
def test_simd_widths_agree(width):
    stiffness = np.geomspace(1e3, 1e5, 19)
    np.testing.assert_allclose(heights(stiffness, width=width), heights(stiffness), atol=1e-6)


def test_placing_one_robot_leaves_the_others_alone():
    simulator = NativeSimulator(3)
    simulator.place(Scene(RigidLaw(0.7)), Start.resting(STAND))
    before = run(simulator, hold(), 1.0)[-1]
    loaded = Scene(RigidLaw(0.7), variation=Variation(payload=2.0, leg_mass_scale=1.1))
    simulator.place(loaded, Start.resting(STAND), np.array([1]))
    np.testing.assert_array_equal(simulator.read().position[[0, 2]], before.position[[0, 2]])
    masses = run(simulator, hold(), 2.0)[-1].foot_load.sum(axis=1) / 9.81
    np.testing.assert_allclose(masses, [13.0994, 13.0994 + 2.0 + 0.75394, 13.0994], rtol=2e-3)


def test_a_refused_command_leaves_those_on_their_way_alone():
    def angles(refusing):
        simulator = NativeSimulator(2, body_contact=False)
        simulator.place(Scene(RigidLaw(0.7), delay=np.array([0.0, 0.1])), Start.resting(STAND))
        for step in range(30):
            simulator.step(hold(STAND + 0.01 * step))
            if refusing:
                with pytest.raises(SoftLocomotionError, match="not finite"):
                    simulator.step(hold(STAND * np.nan))
        return simulator.read().state.joint_position

    np.testing.assert_array_equal(angles(True), angles(False))


def test_gains_that_change_after_a_long_time_reach_each_robot_after_its_delay():
    torques = []
    for shape in ((12,), (3, 12)):
        simulator = NativeSimulator(3, body_contact=False)
        simulator.place(Scene(RigidLaw(0.7), delay=np.array([0, 0.015, 0.1])), Start.resting(STAND))
        commands = (JointCommand(STAND, np.full(shape, kp), np.ones(12)) for kp in (60.0, 20.0))
        torques.append([s.joint_torque for each in commands for s in run(simulator, each, 0.2)])
    np.testing.assert_array_equal(*torques)


def test_values_for_all_robots_act_as_a_copy_for_each_would():
    """Commands of both kinds are on their way at once, and slots are used again by the other."""
    count, random = 19, np.random.default_rng(0)
    simulators = [NativeSimulator(count, body_contact=False) for _ in range(2)]
    for simulator in simulators:
        delay = np.linspace(0.0, 0.1, count)
        simulator.place(Scene(RigidLaw(0.7), delay=delay), Start.resting(STAND))
    for _ in range(40):
        shapes = [(count, 12) if each_own else (12,) for each_own in random.integers(2, size=3)]
        fields = [
            middle + random.uniform(-spread, spread, shape)
            for middle, spread, shape in zip((STAND, 40, 1), (0.1, 10, 0.5), shapes, strict=True)
        ]
        simulators[0].step(JointCommand(*fields))
        simulators[1].step(JointCommand(*(np.broadcast_to(f, (count, 12)) for f in fields)))
    np.testing.assert_array_equal(*(simulator.read().joint_torque for simulator in simulators))

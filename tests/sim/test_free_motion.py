import numpy as np
import pytest

from physics import FRICTIONLESS, LIMP, STAND, WEIGHT, Judge, run
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.sim.native.simulator import NativeSimulator


def throw(count, time_step, period, joint_speed, slope=0.0):
    random = np.random.default_rng(1)
    quaternion = random.normal(size=(count, 4))
    start = Start(
        height=3.0,
        quaternion=quaternion / np.linalg.norm(quaternion, axis=1, keepdims=True),
        joint_position=STAND + random.uniform(-0.3, 0.3, (count, 12)) - [0, 0, 0.3] * 4,
        joint_velocity=random.uniform(-joint_speed, joint_speed, (count, 12)),
        linear_velocity=random.uniform(-2, 2, (count, 3)),
        angular_velocity=random.uniform(-joint_speed, joint_speed, (count, 3)),
    )
    simulator = NativeSimulator(count, period, time_step=time_step)
    simulator.place(Scene(RigidLaw(0.7), slope, variation=FRICTIONLESS), start)
    return simulator


@pytest.mark.parametrize("slope", [0.0, 0.51])
def test_accelerations_agree_with_mujoco_for_random_states(slope):
    count, step = 50, 0.001
    simulator = throw(count, step, step, joint_speed=8.0, slope=slope)
    targets = np.random.default_rng(2).uniform(
        go1().lowest_target, go1().highest_target, (count, 12)
    )
    before = simulator.read()
    simulator.step(JointCommand(targets, np.full(12, 5.0), np.full(12, 0.2)))
    after, judge = simulator.read(), Judge()
    for robot in range(count):
        state = before.state.of_robot(robot)
        judge.data.ctrl[:] = (
            5.0 * (targets[robot] - state.joint_position) - 0.2 * state.joint_velocity
        )
        expected = judge.adopt(before, robot).qacc.copy()
        velocity = judge.data.qvel.copy()
        measured = (judge.adopt(after, robot).qvel - velocity) / step
        assert np.abs(expected).max() > 100
        np.testing.assert_allclose(measured, expected, atol=5e-3, rtol=1e-4)


def flight_errors(time_step):
    """Return the worst relative drift of linear momentum, angular momentum and energy in 0.3 s."""
    simulator, judge = throw(8, time_step, 0.01, joint_speed=1.5), Judge()
    before, after = simulator.read(), run(simulator, LIMP, 0.3)[-1]
    errors = []
    for robot in range(8):
        data = judge.adopt(before, robot)
        fallen = data.subtree_linvel[1] + [0, 0, -9.81 * 0.3]
        spin, energy = data.subtree_angmom[1].copy(), data.energy.sum()
        # Semi-implicit Euler falls g t dt / 2 too far, which costs exactly this much.
        energy -= 0.5 * WEIGHT * 9.81 * 0.3 * time_step
        data = judge.adopt(after, robot)
        errors.append(
            [
                np.linalg.norm(data.subtree_linvel[1] - fallen) / np.linalg.norm(fallen),
                np.linalg.norm(data.subtree_angmom[1] - spin) / np.linalg.norm(spin),
                abs(data.energy.sum() - energy) / data.energy[1],
            ]
        )
    return np.max(errors, axis=0)


def test_momentum_and_energy_hold_in_flight():
    fine, coarse = flight_errors(0.0002), flight_errors(0.0025)
    assert np.all(fine < [1e-4, 1e-3, 2e-3])
    # The method is of first order, so the step's 12.5 times the error is all that may appear.
    assert np.all(coarse < [1e-3, 1e-2, 2.5e-2])


def test_an_accelerometer_in_free_fall_reads_zero():
    simulator = throw(1, 0.0025, 0.01, joint_speed=0.0)
    np.testing.assert_allclose(run(simulator, LIMP, 0.05)[-1].specific_force, 0.0, atol=1e-4)

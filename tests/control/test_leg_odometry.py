import numpy as np
import pytest

from soft_locomotion import Controller, RobotState
from soft_locomotion.control.leg_odometry import next_velocity
from soft_locomotion.evaluation.protocol import episode_steps
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start


def level(position, speed):
    return RobotState(0.0, [1, 0, 0, 0], np.zeros(3), position, speed).as_batch()


def test_loaded_legs_that_swing_back_carry_the_trunk_ahead_and_a_lifted_one_does_not_count():
    """A leg turns as a spoke about its hip, and its foot is the wheel's tyre."""
    speed, torque = np.tile([0.0, 2.0, 0.0], 4), np.tile([0.0, 0.0, 5.0], 4)
    speed[1], torque[2] = -9.0, 0.0
    state, velocity = level(np.tile([0.0, 0.8, -1.6], 4), speed), np.zeros((1, 3))
    for _ in range(100):
        velocity = next_velocity(velocity, 0.02, state, torque[None], go1())
    np.testing.assert_allclose(velocity[0], [2.0 * (0.426 * np.cos(0.8) + 0.02), 0, 0], atol=1e-6)


def test_in_flight_with_straight_legs_the_estimate_stays():
    state, velocity = level(np.zeros(12), np.ones(12)), np.array([[1.0, 0.2, 0.0]])
    assert next_velocity(velocity, 0.02, state, np.zeros((1, 12)), go1()).tolist() == [[1, 0.2, 0]]


@pytest.mark.parametrize("ground", ["rigid", "mattress"])
def test_it_follows_the_simulated_trunk(policy, ground):
    controller, commands = Controller(policy), np.array([[0.8, 0, 0], [-0.3, 0.5, 0.5]])
    simulator = make_simulator("native", 2, controller.period, robot=go1())
    simulator.place(Scene.on(load_ground(ground)), Start.resting(controller.stand_pose))
    velocity, errors = np.zeros((2, 3)), []
    for seen in episode_steps(controller, simulator, commands, 2.0):
        velocity = next_velocity(velocity, controller.period, seen.state, seen.joint_torque, go1())
        errors.append((velocity - seen.linear_velocity)[:, :2])
    assert np.sqrt(np.square(errors[len(errors) // 2 :]).sum(axis=2).mean()) < 0.15

"""The virtual Go1's sensors, heat and rope, as its packets show them."""

import socket

import numpy as np
import pytest

from soft_locomotion import SoftLocomotionError
from soft_locomotion.go1 import packets
from soft_locomotion.go1.virtual import VirtualGo1
from soft_locomotion.go1.virtual_console import Console
from soft_locomotion.go1.virtual_hardware import MotorHeat
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.files import robot_from
from soft_locomotion.sim.interface import Scene

POSE = np.tile([0.0, 0.8, -1.5], 4)
GAINS = {"Kp": 40, "Kd": 1}


@pytest.fixture
def hang():
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        robots, command = [], packets.blank(packets.LOW_COMMAND)
        motors = command["motorCmd"][:12]
        motors["mode"], motors["q"] = packets.SERVO_MODE, POSE
        motors["Kp"], motors["Kd"] = (packets.COUNTS_PER_UNIT[n] * g for n, g in GAINS.items())

        def states(count):
            robot, found = robots[-1], []
            for _ in range(count):
                client.sendto(packets.encode(command), ("127.0.0.1", robot.port))
                robot.receive()
                robot.step()
                found.append(packets.decode(client.recv(2048), packets.LOW_STATE))
            return np.array(found)

        def hang(**file):
            robots.append(VirtualGo1(Scene(RigidLaw(0.7), held=True), robot_from(file, "test"), 0))
            return robots[-1], states

        client.settimeout(10.0)
        yield hang
        for robot in robots:
            robot.socket.close()


def test_at_rest_the_sensors_have_the_noise_and_the_steps_of_a_real_go1(hang):
    robot, states = hang(joints={"all": {"friction": 0}})
    seen = states(1400)[700:]
    imu, motors = seen["imu"], seen["motorState"][:, :12]
    torque = motors["tauEst"] / packets.COUNTS_PER_UNIT["tau"]
    np.testing.assert_allclose(imu["gyroscope"].std(axis=0), 0.0054, rtol=0.15)
    np.testing.assert_allclose(imu["accelerometer"].std(axis=0), 0.015, rtol=0.15)
    np.testing.assert_allclose(motors["dq"].std(axis=0), [0.008, 0.008, 0.004] * 4, rtol=0.15)
    np.testing.assert_allclose(torque.std(axis=0), [0.036, 0.036, 0.056] * 4, rtol=0.15)
    steps = motors["q"] / 6.06e-5
    assert np.abs(steps - np.rint(steps)).max() < 0.01
    assert np.diff(np.unique(torque[:, 2])).mean() == pytest.approx(0.035, abs=0.003)
    robot.exact_sensors = True
    assert states(20)["motorState"]["dq"].std(axis=0).max() < 1e-4


def test_a_weak_motor_reports_the_torque_that_it_was_asked_for(hang):
    robot, states = hang(joints={"FR_hip": {"strength": 0.5}})
    robot.exact_sensors = True
    hip = states(400)[-1]["motorState"][0]
    reported = hip["tauEst"] / packets.COUNTS_PER_UNIT["tau"]
    assert reported == pytest.approx(-40.0 * hip["q"] - hip["dq"], abs=0.02)
    assert reported == pytest.approx(2.0 * robot.snapshot.joint_torque[0, 0], abs=0.02)
    assert reported < -1.0


def test_heat_rises_with_the_square_of_the_torque_and_a_cut_out_lasts(hang):
    heat = MotorHeat(go1())
    heat.step(np.tile([0.0, 2.37, 7.11], 4), 3000.0)
    np.testing.assert_allclose(heat.temperature - 35.0, [0.0, 4.5, 18.0] * 4, atol=0.01)
    robot, states = hang()
    states(100)
    assert robot.heat.temperature.min() > 35.0
    robot.heat.temperature[0] = 90.5
    assert states(4)[-1]["motorState"]["temperature"][0] == 90
    robot.heat.temperature[0] = 40.0
    motors = states(300)[-1]["motorState"]
    assert motors["mode"][:2].tolist() == [packets.OVERHEATED_MODE, packets.SERVO_MODE]
    assert motors["q"][0] > 0.03  # the leg sinks


def test_the_console_lowers_pushes_and_hangs_the_robot(hang):
    robot, states = hang()
    console = Console(robot, None)
    assert not states(50)["footForce"].any()
    console.obey("lower")
    assert states(100)["footForce"].any()
    console.obey("push 0 2")
    states(2)
    assert robot.snapshot.linear_velocity[0, 1] > 1.5
    console.obey("hang")
    states(50)
    assert robot.snapshot.height[0] == pytest.approx(0.7)
    for line in ("push 1", "push nan 0", "push 0 99"):
        with pytest.raises(SoftLocomotionError, match="push"):
            console.obey(line)

import numpy as np
import pytest

from physics import FRICTIONLESS, LIMP, STAND, hold, run
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.interface import Scene, Start, Variation
from soft_locomotion.sim.native.simulator import NativeSimulator

LEVEL = (1.0, 0.0, 0.0, 0.0)
GROUND = RigidLaw(0.7)


def airborne(delay=0.0, variation=FRICTIONLESS, period=0.01, pose=STAND, speed=0.0):
    """Its legs pass through each other, so that only motors, friction and stops act on a joint."""
    simulator = NativeSimulator(1, period, body_contact=False)
    simulator.place(Scene(GROUND, 0.0, delay, variation), Start(50.0, LEVEL, pose, speed))
    return simulator


def test_torque_stays_within_unitrees_limits():
    simulator = airborne(period=0.0025, pose=go1().lowest_target)
    snapshots = run(simulator, hold(go1().highest_target, kp=500.0, kd=0.0), 0.3)
    torque = np.abs([snapshot.joint_torque[0] for snapshot in snapshots]).max(axis=0)
    np.testing.assert_allclose(torque, [23.7, 23.7, 35.55] * 4, rtol=1e-6)


def test_a_driven_knee_levels_off_at_its_speed_limit():
    folded = go1().folded_pose
    straighten = hold(folded + np.tile([0.0, 0.0, 1.8], 4), kp=np.tile([0, 0, 500], 4), kd=0.0)
    snapshots = run(airborne(period=0.0025, pose=folded), straighten, 0.06)
    speeds = np.array([snapshot.joint_velocity[0, 2] for snapshot in snapshots])
    torques = np.array([snapshot.joint_torque[0, 2] for snapshot in snapshots])
    # The swinging thigh carries the knee a little further; the motor has let go by then.
    assert 20.06 < speeds.max() < 21.0
    assert np.all(torques[1:][speeds[:-1] >= 20.06] == 0.0)


def test_a_motor_at_its_speed_limit_brakes_but_does_not_drive():
    speed = np.tile([30.1, 30.1, 20.06], 4)
    driving = run(airborne(period=0.0025, speed=speed), hold(STAND + 0.4, 50, 0), 0.0025)[-1]
    braking = run(airborne(period=0.0025, speed=speed), hold(STAND - 0.4, 50, 0), 0.0025)[-1]
    np.testing.assert_allclose(driving.joint_torque, 0.0, atol=1e-4)
    np.testing.assert_allclose(braking.joint_torque, -20.0, atol=1e-4)


@pytest.mark.parametrize("speed", [-15.0, 15.0])
def test_joints_stop_at_their_stops(speed):
    snapshots = run(airborne(period=0.0025, speed=speed), LIMP, 0.6)
    angles = np.array([snapshot.state.joint_position[0] for snapshot in snapshots])
    beyond = np.maximum(go1().lower_stop - angles, angles - go1().upper_stop)
    assert 0.0 < beyond.max() < 0.03


def test_joint_friction_takes_the_impulse_that_it_should():
    """A hundred rotors' inertia makes the calf a flywheel: 0.2 N m slows it linearly."""
    flywheel = Variation(rotor_inertia_scale=100.0, joint_damping_scale=0.0)
    end = run(airborne(variation=flywheel, speed=np.tile([0, 0, -0.5], 4)), LIMP, 1.0)[-1]
    inertia = 100 * 0.000111842 * 9.495**2 + 0.0057
    np.testing.assert_allclose(end.joint_velocity[0, 2::3], -0.5 + 0.2 / inertia, atol=5e-3)


@pytest.mark.parametrize("delay", [0.0, 0.004, 0.01, 0.0163, 0.035, 0.1])
def test_a_command_acts_after_exactly_the_delay(delay):
    """With heavy rotors the torque is constant, so speed measures how long it has acted."""
    heavy = Variation(rotor_inertia_scale=1e4, joint_friction_scale=0.0, joint_damping_scale=0.0)
    simulator = airborne(delay, heavy)
    simulator.step(hold())
    end = run(simulator, hold(STAND + 0.1, kp=50.0, kd=0.0), 0.12)[-1]
    acted = end.joint_velocity[0, 2] * 1e4 * 0.000111842 * 9.495**2 / 5.0
    assert acted == pytest.approx(0.12 - delay, abs=2e-4)


def test_targets_beyond_the_joint_range_are_clamped():
    end = run(airborne(), hold(np.full(12, 10.0), kp=20.0, kd=1.0), 2.0)[-1]
    np.testing.assert_allclose(end.state.joint_position[0], [0.863, 2.966, -0.888] * 4, atol=0.01)


def test_bad_input_is_refused():
    with pytest.raises(SoftLocomotionError, match="not finite"):
        airborne().step(hold(np.full(12, np.nan)))
    with pytest.raises(SoftLocomotionError, match="delay"):
        airborne(delay=-0.01)
    with pytest.raises(SoftLocomotionError, match="time step"):
        NativeSimulator(time_step=0.005)

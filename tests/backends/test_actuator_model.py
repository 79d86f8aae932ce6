"""The flaws of motors, a placed payload and a held trunk, against closed forms in each backend."""

import dataclasses

import numpy as np
import pytest

from physics import IDEAL, STAND, WEIGHT, hold, run
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import Part, go1, merge_parts
from soft_locomotion.sim.interface import Scene, Start, Variation

RIGID, LEVEL = RigidLaw(0.7), (1.0, 0.0, 0.0, 0.0)
FLYWHEEL = 100.0  # kg m2, beside which the links do not count
RAMP = np.linspace(0.0, 1.0, 24).reshape(2, 12)  # another value for each robot and joint


def flywheels(make, speed=0.0, **values):
    """Two hanging robots. Each joint keeps its speed, and has only the flaws that are given."""
    plain = {"armature": FLYWHEEL, "friction": 0.0, "damping": 0.0}
    motors = dataclasses.replace(IDEAL, **plain | values)
    simulator = make(2)
    scene = Scene(RIGID, variation=Variation(motors=motors), held=True)
    simulator.place(scene, Start(1.0, LEVEL, STAND, speed))
    return simulator


def test_strength_scales_the_torque_up_to_each_motors_own_limit(make):
    simulator = flywheels(make, strength=0.3 + RAMP, max_torque=3.0 + 4.0 * RAMP[::-1])
    torque = run(simulator, hold(STAND + 0.1, 50.0, 0.0), 0.01)[-1].joint_torque
    expected = (0.3 + RAMP) * np.minimum(5.0, 3.0 + 4.0 * RAMP[::-1])
    np.testing.assert_allclose(torque, expected, atol=1e-3)


def test_driving_torque_ends_at_each_motors_own_speed(make):
    simulator = flywheels(make, speed=1.0, max_speed=0.5 + 2.0 * RAMP)
    torque = run(simulator, hold(STAND + 0.4, 50.0, 0.0), 0.01)[-1].joint_torque
    slope = np.tile([23.7 / 15.05, 23.7 / 15.05, 35.55 / 10.03], 4)
    np.testing.assert_allclose(torque, slope * np.maximum(2.0 * RAMP - 0.5, 0.0), atol=5e-3)


def test_a_lag_withholds_the_impulse_of_its_time_constant(make):
    speeds = [
        run(flywheels(make, torque_lag=lag), hold(STAND + 0.3, 50.0, 0.0), 0.06)[-1].joint_velocity
        for lag in (0.0, 0.006 * RAMP)
    ]
    np.testing.assert_allclose((speeds[0] - speeds[1]) * FLYWHEEL / 15.0, 0.006 * RAMP, atol=1e-4)


def test_the_reported_speed_trails_by_the_filter_and_the_motor_damps_with_it(make):
    simulator = flywheels(make, speed_filter=0.008 * RAMP)
    before, last = run(simulator, hold(STAND + 0.3, 50.0, 0.0), 0.08)[-2:]
    acceleration = (last.joint_velocity - before.joint_velocity) / 0.01
    trailing = (last.joint_velocity - last.state.joint_velocity) / acceleration
    np.testing.assert_allclose(trailing, 0.008 * RAMP, atol=1e-4)
    stuck = flywheels(make, speed=1.0, speed_filter=1e3, friction=2000.0)
    last = run(stuck, hold(STAND, 0.0, 2.0), 0.02)[-1]
    assert last.joint_velocity.max() < 0.7
    np.testing.assert_allclose(last.joint_torque, -2.0, atol=1e-3)


def test_backlash_is_a_dead_zone_that_the_encoder_does_not_see(make):
    last = run(flywheels(make, backlash=0.1 * RAMP), hold(STAND - 0.03, 50.0, 0.0), 0.01)[-1]
    taken_up = np.minimum(0.05 * RAMP, 0.03)
    np.testing.assert_allclose(last.joint_torque, -50.0 * (0.03 - taken_up), atol=1e-3)
    np.testing.assert_allclose(last.state.joint_position, STAND - taken_up, atol=1e-5)


def test_a_motor_closes_its_loop_on_its_offset_encoder(make):
    simulator = flywheels(make, encoder_offset=0.1 * RAMP)
    np.testing.assert_allclose(simulator.read().state.joint_position, STAND + 0.1 * RAMP, atol=1e-6)
    last = run(simulator, hold(STAND, 50.0, 0.0), 0.01)[-1]
    np.testing.assert_allclose(last.joint_torque, -5.0 * RAMP, atol=1e-3)
    np.testing.assert_allclose(
        last.state.joint_position - last.joint_position, 0.1 * RAMP, atol=1e-6
    )


def test_friction_has_a_constant_a_loaded_and_a_viscous_part(make):
    rough = {"friction": RAMP, "friction_per_torque": 0.3 * RAMP[::-1], "damping": 0.5}
    speeds = [
        run(flywheels(make, 2.0, **values), hold(STAND - 0.3, 100.0, 0.0), 0.01)[-1].joint_velocity
        for values in ({"max_torque": 4.0}, {"max_torque": 4.0, **rough})
    ]
    lost = (speeds[0] - speeds[1]) * FLYWHEEL / 0.01
    np.testing.assert_allclose(lost, RAMP + 1.2 * RAMP[::-1] + 1.0, atol=0.02)


def test_a_held_trunk_stays_at_any_tilt_until_it_is_let_go(make):
    simulator, tilt = make(2), rotations.about_axis(0, 2.0)
    simulator.place(Scene(RIGID, held=[True, False]), Start(1.0, tilt, STAND, linear_velocity=1.0))
    simulator.push(np.array([0]), np.array([[1.0, 0.0, 0.0]]))
    last = run(simulator, hold(STAND + 0.3), 0.1)[-1]
    np.testing.assert_allclose(last.position[0], [0.0, 0.0, 1.0], atol=1e-6)
    np.testing.assert_allclose(last.state.quaternion[0], tilt, atol=1e-6)
    up = [0.0, np.sin(2.0), np.cos(2.0)]
    np.testing.assert_allclose(last.specific_force[0], np.multiply(9.81, up), atol=1e-3)
    assert last.position[1, 0] > 0.05
    simulator.change(Scene(RIGID, held=[False, True]))
    later = run(simulator, hold(STAND + 0.3), 0.1)[-1]
    assert later.position[0, 2] == pytest.approx(1.0 - 0.5 * 9.81 * 0.1**2, abs=0.01)
    np.testing.assert_allclose(later.position[1], last.position[1], atol=1e-6)


def test_a_hanging_knee_carries_the_weight_of_its_calf(make):
    simulator, pose = make(), np.tile([0.0, 0.0, -np.pi / 2], 4)
    scene = Scene(RIGID, variation=Variation(joint_friction_scale=0.0), held=True)
    simulator.place(scene, Start(1.0, LEVEL, pose))
    torque = run(simulator, hold(pose, 60.0, 1.5), 0.3)[-1].joint_torque[0, 2::3]
    np.testing.assert_allclose(torque, -9.81 * (0.135862 * 0.116695 + 0.06 * 0.213), rtol=0.02)


def test_a_placed_payload_acts_as_that_part_of_the_trunk_would(make):
    centre, size = np.array([0.15, 0.05, 0.1]), np.array([0.3, 0.2, 0.1])
    box = Part(3.0, centre, np.diag([0.05, 0.10, 0.13]) * 3.0 / 12.0)
    variation = Variation(payload=np.array([0.0, 3.0]), payload_centre=centre, payload_size=size)
    build, whole = variation.applied_to(go1(), 2), merge_parts([*go1().trunk_parts, box])
    np.testing.assert_allclose(build.trunk_centre[1], whole.centre)
    np.testing.assert_allclose(build.trunk_inertia[1], whole.inertia)
    simulator = make(2)
    simulator.place(Scene(RIGID, variation=variation), Start.resting(STAND))
    last = run(simulator, hold(STAND, 80.0, 2.0), 0.6)[-1]
    np.testing.assert_allclose(last.foot_load.sum(axis=1), [WEIGHT, WEIGHT + 29.43], rtol=0.02)
    assert np.diff(last.foot_load[:, :2].sum(axis=1)) > 0.75 * 29.43

"""What every backend has to do. One run holds many cases, since explicit steps are slow."""

import dataclasses
import math

import numpy as np
import pytest

from physics import FRICTIONLESS, IDEAL, LIMP, STAND, WEIGHT, hold, run
from soft_locomotion import Controller
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation.metrics import has_fallen
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.mixed_law import MixedLaw
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.safety.health import Health
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.mode_machine import ModeMachine
from soft_locomotion.safety.modes import Mode, Target
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start, Variation, place_lying

SOILS = ["concrete", "wood", "gravel", "sand", "compact_clay", "loose_clay", "peat"]
STIFF = hold(kp=150.0, kd=5.0)
LEVEL = (1.0, 0.0, 0.0, 0.0)
ALOFT = Start(2.0, LEVEL, STAND)
RIGID = RigidLaw(0.7)


def spring(stiffness, damping=120.0):
    return SoftLaw(stiffness, stiffness, 0.05, damping, damping, 0.7, 0.7, 0.02, 0.1)


def one_each(laws):
    return MixedLaw(laws, np.arange(len(laws)))


def soil(name):
    return load_ground(f"soil_{name}").contact_law()


# Name: law, slope, payload. The soils lean, so that they also have to hold a sideways load.
STANDING = {
    "soft": (spring(1000.0), 0.0, 0.0),
    "loaded": (spring(4000.0, 200.0), 0.0, 4.0),
    "creeping": (spring(20000.0, 400.0), 0.3, 0.0),
    "rigid": (RIGID, 0.2, 0.0),
    "icy": (RigidLaw(0.1), 0.3, 0.0),
    **{name: (soil(name), 0.1, 0.0) for name in SOILS},
}


@pytest.fixture(scope="module")
def standing(make):
    """Return a function that gives one case's values of a field, over the last 0.2 s."""
    laws, slopes, payloads = zip(*STANDING.values(), strict=True)
    simulator = make(len(STANDING))
    scene = Scene(one_each(laws), np.array(slopes), variation=Variation(payload=np.array(payloads)))
    simulator.place(scene, Start.resting(STAND))
    snapshots = run(simulator, STIFF, 0.8)[-20:]
    return lambda case, field: np.array(
        [getattr(snapshot, field)[list(STANDING).index(case)] for snapshot in snapshots], float
    )


def test_feet_sink_deeper_than_their_radius_into_ground_of_1000_newtons_a_metre(standing):
    sinkage = -standing("soft", "foot_clearance").mean()
    assert sinkage == pytest.approx(WEIGHT / 4000.0, rel=0.02)
    assert sinkage > go1().legs[0][-1].tip_radius


def test_a_payload_presses_the_feet_in(standing):
    weight = WEIGHT + 4.0 * 9.81
    assert -standing("loaded", "foot_clearance").mean() == pytest.approx(weight / 16000, rel=0.02)


def test_rigid_ground_does_not_yield(standing):
    assert np.abs(standing("rigid", "foot_clearance")).max() < 2e-4
    assert standing("rigid", "foot_slip").mean() < 2e-3


@pytest.mark.parametrize("case", ["soft", "creeping", "rigid", "peat", "concrete"])
def test_the_ground_carries_the_weight_straight_up_whatever_the_slope(standing, case):
    total = standing(case, "foot_force").sum(axis=1).mean(axis=0)
    np.testing.assert_allclose(total, (0.0, 0.0, WEIGHT), atol=0.02 * WEIGHT)
    along_normal = WEIGHT * math.cos(math.atan(STANDING[case][1]))
    assert standing(case, "foot_load").sum(axis=1).mean() == pytest.approx(along_normal, rel=0.02)
    felt = np.linalg.norm(standing(case, "specific_force").mean(axis=0))
    assert felt == pytest.approx(9.81, rel=0.02)


def test_the_soft_law_creeps_down_a_slope_at_the_speed_of_its_equation(standing):
    assert standing("creeping", "foot_slip").mean() == pytest.approx(
        0.02 * math.atanh(0.3 / 0.7), rel=0.1
    )


def test_a_robot_slides_down_ice_as_coulomb_says(standing):
    angle, speed = math.atan(0.3), standing("icy", "foot_slip").mean(axis=1)
    acceleration = np.polyfit(0.01 * np.arange(len(speed)), speed, 1)[0]
    assert acceleration == pytest.approx(9.81 * (math.sin(angle) - 0.1 * math.cos(angle)), rel=0.05)
    x, _, z = standing("icy", "position").T
    assert (z[-1] - z[0]) / (x[-1] - x[0]) == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("name", SOILS)
def test_sinkage_in_soil_is_load_over_stiffness_or_its_cap(standing, backend, name):
    stiffness = min(soil(name).k_normal, 1e7 if backend == "native" else 2e6)
    sinkage, load = -standing(name, "foot_clearance").mean(axis=0), standing(name, "foot_load")
    np.testing.assert_allclose(sinkage, load.mean(axis=0) / stiffness, rtol=0.02, atol=2e-7)
    assert np.abs(np.diff(load, axis=0)).max() < 1.0, "it chatters"


@pytest.mark.parametrize("name", SOILS)
def test_a_foot_below_the_friction_limit_does_not_creep_in_soil(standing, name):
    # The soft law would creep at 3 mm/s here. What is left is the robot's sway on its springs.
    assert standing(name, "foot_slip").mean() < (2e-4 if name == "peat" else 5e-5)


def test_a_free_fall_a_push_and_what_an_accelerometer_reads(make):
    simulator = make(2)
    simulator.place(Scene(RIGID, slope=np.array([0.0, 0.5])), ALOFT)
    first = simulator.read()
    simulator.push(np.array([0]), np.array([[1.0, -2.0, 0.0]]))
    last = run(simulator, LIMP, 0.1)[-1]
    drop = 0.5 * 9.81 * 0.1**2
    moved = last.position - first.position
    np.testing.assert_allclose(moved, [[0.1, -0.2, -drop], [0.0, 0.0, -drop]], atol=0.0015)
    np.testing.assert_allclose(last.linear_velocity[0], (1.0, -2.0, -0.981), atol=1e-3)
    np.testing.assert_allclose(last.specific_force, 0.0, atol=1e-2)
    np.testing.assert_allclose(last.ground_normal, [[0.0, 0.0, 1.0]] * 2, atol=1e-4)
    nose_up = rotations.about_axis(1, -math.atan(0.5))
    np.testing.assert_allclose(last.state.quaternion, [LEVEL, nose_up], atol=1e-4)
    assert (first.state.time, last.state.time) == (0.0, pytest.approx(0.1))
    assert first.height[0] == 2.0, "a snapshot changed after it was taken"
    assert first.trunk_clearance[0] == pytest.approx(2.0 - 0.057)
    assert not last.foot_load.any()


def test_angular_velocity_is_in_the_trunks_frame(make):
    simulator, facing_left = make(), rotations.about_axis(2, math.pi / 2)
    simulator.place(Scene(RIGID), Start(2.0, facing_left, STAND, angular_velocity=(0.0, 1.0, 0.0)))
    state = run(simulator, STIFF, 0.05)[-1].state.of_robot(0)
    np.testing.assert_allclose(state.angular_velocity, (0.0, 1.0, 0.0), atol=0.02)
    pitched = rotations.multiply(facing_left, rotations.about_axis(1, 0.05))
    np.testing.assert_allclose(state.quaternion, pitched, atol=1e-3)


def test_each_robot_gets_a_command_after_its_own_delay(make):
    simulator, delays = make(4), np.array([0.0, 0.004, 0.01, 0.024])
    simulator.place(Scene(RIGID, delay=delays, variation=FRICTIONLESS), ALOFT)
    simulator.step(LIMP)
    # So weak a spring gives a steady acceleration, and the speed tells for how long it has acted.
    speed = run(simulator, hold(STAND + 0.5, 0.05, 0.0), 0.04)[-1].joint_velocity[:, 2]
    np.testing.assert_allclose(0.04 * (1.0 - speed / speed[0]), delays, atol=2e-4)


def test_targets_and_torques_are_limited_and_joints_end_at_their_stops(make):
    simulator, robot = make(), go1()
    simulator.place(Scene(RIGID), dataclasses.replace(ALOFT, joint_velocity=[0.0, 0.0, 15.0] * 4))
    angles = [s.state.joint_position[0, 2] for s in run(simulator, LIMP, 0.08)]
    assert max(angles) == pytest.approx(robot.upper_stop[2], abs=0.03)
    simulator.place(Scene(RIGID), ALOFT)
    torque = run(simulator, hold(STAND + 9.0, 0.1, 0.0), 0.01)[0].joint_torque[0]
    np.testing.assert_allclose(torque, 0.1 * (robot.highest_target - STAND), atol=1e-3)
    simulator.place(Scene(RIGID), ALOFT)
    snapshot = run(simulator, hold(STAND + np.tile([0, 2, 0], 4), 100.0, 0.0), 0.01)[0]
    np.testing.assert_allclose(snapshot.joint_torque[0, 1::3], robot.max_torque[1], rtol=1e-5)
    with pytest.raises(SoftLocomotionError, match="not finite"):
        simulator.step(JointCommand(STAND, np.full(12, np.nan), np.zeros(12)))


def test_each_variation_changes_the_motion_as_in_the_native_engine_at_a_short_step(make):
    changes = {"payload": 5.0, "trunk_shift": (0.08, 0.03, 0.0), "joint_damping_scale": 20.0}
    fields = dataclasses.fields(Variation)[:9]  # test_actuator_model.py has the rest
    count = len(fields) + 1
    variation = {field.name: np.array([field.default] * count) for field in fields}
    for robot, field in enumerate(fields, start=1):
        variation[field.name][robot] = changes.get(field.name, 1.5)
    effects = []
    for simulator in (make(count), make_simulator("native", count, 0.01, time_step=2e-4)):
        simulator.place(Scene(RIGID, variation=Variation(**variation, motors=IDEAL)), ALOFT)
        last = run(simulator, hold(STAND + np.linspace(0.1, 0.4, 12), 10.0, 0.3), 0.04)[-1]
        motion = np.hstack([last.joint_velocity, last.state.angular_velocity])
        effects.append(motion[1:] - motion[0])
    error, size = (np.linalg.norm(e, axis=1) for e in (effects[0] - effects[1], effects[1]))
    assert size.min() > 0.05
    assert (error / size).max() < 0.15


def test_placing_some_robots_leaves_the_others_alone(make):
    positions = []
    for disturbed in (False, True):
        simulator = make(3)
        simulator.place(Scene(soil("peat"), 0.3, 0.015), Start.resting(STAND))
        run(simulator, STIFF, 0.03)
        if disturbed:
            start = Start(np.array([3.0, 2.0]), LEVEL, STAND, position=[[1.0, 2.0], [3.0, 4.0]])
            simulator.place(Scene(RIGID), start, np.array([2, 0]))
            placed = simulator.read()
            np.testing.assert_allclose(placed.position[[0, 2]], [[3, 4, 2], [1, 2, 3]])
            assert not placed.foot_load[[0, 2]].any()
        positions.append(run(simulator, STIFF, 0.03)[-1].position[1])
    np.testing.assert_allclose(*positions, atol=1e-6)


def test_a_change_of_ground_keeps_the_motion_and_takes_effect(make):
    simulator = make()
    simulator.place(Scene(RIGID), Start.resting(STAND))
    before = run(simulator, STIFF, 0.05)[-1]
    simulator.change(Scene(spring(4000.0, 200.0), slope=0.1))
    after = simulator.read()
    for field in ("height", "linear_velocity", "foot_clearance"):
        np.testing.assert_allclose(getattr(after, field), getattr(before, field), atol=1e-6)
    assert after.state.quaternion[0, 2] == pytest.approx(-0.05, abs=0.003)
    sunk = run(simulator, STIFF, 0.35)[-1].foot_clearance.mean()
    assert sunk == pytest.approx(-WEIGHT / 16000.0, rel=0.1)
    simulator.change(Scene(RIGID))
    assert run(simulator, STIFF, 0.1)[-1].foot_clearance.min() > -2e-4


def test_each_foot_meets_the_patch_that_it_stands_on(make):
    ahead = np.array([[0, 0], [1, 1]])
    terrain = Terrain((4.5, -0.5), 1.0, np.zeros((2, 2)), ahead, (spring(4000.0, 200.0),))
    simulator = make()
    start = dataclasses.replace(Start.resting(STAND), position=(5.0, 0.0))
    simulator.place(Scene(soil("peat"), terrain=terrain), start)
    last = run(simulator, STIFF, 0.5)[-1]
    stiffness = last.foot_load[0] / -last.foot_clearance[0]
    np.testing.assert_allclose(stiffness, [4000.0, 4000.0, 56840.0, 56840.0], rtol=0.06)


def test_a_height_field_that_is_a_ramp_acts_as_a_slope(make):
    ramp = Terrain((-2.0, -2.0), 4.0, np.array([[0.0, 0.0], [0.8, 0.8]]), np.zeros((2, 2), int))
    scene, simulator = Scene(spring(20000.0, 400.0), terrain=ramp), make()
    start = Start(0.29, rotations.about_axis(1, -math.atan(0.2)), STAND)
    simulator.place(scene, start)
    last = run(simulator, STIFF, 0.9)[-1]
    np.testing.assert_allclose(last.foot_force[0].sum(axis=0), (0, 0, WEIGHT), atol=0.03 * WEIGHT)
    assert last.foot_load.sum() == pytest.approx(WEIGHT * math.cos(math.atan(0.2)), rel=0.03)
    assert last.foot_slip.mean() == pytest.approx(0.02 * math.atanh(0.2 / 0.7), rel=0.15)
    assert last.height[0] == pytest.approx(0.31, abs=0.02)


def test_a_robot_rises_from_its_belly_through_the_mode_machine_and_walks(make, policy):
    simulator, controller = make(), Controller(policy)
    machine = ModeMachine(policy.metadata.contract, go1(), load_safety_limits())
    place_lying(simulator, Scene.on(load_ground("mattress"), delay=0.015))
    assert -0.02 < simulator.read().trunk_clearance[0] < 0.002
    walked = []
    while len(walked) < 70:
        snapshot, mode = simulator.read(), machine.mode
        state, torque = snapshot.state.of_robot(0), snapshot.joint_torque[0]
        assert state.time < 9.0, machine.stop_cause
        if mode.runs_policy:
            answer = controller.step(state, (0.5 * (mode is Mode.WALKING), 0.0, 0.0))
        else:
            answer = controller.follow(state, torque)
        machine.target = Target(state.time, answer.position)
        simulator.step(machine.update(state, Health(torque)))
        if mode is Mode.WALKING:
            walked.append(snapshot.planar_velocity[0])
        elif mode in (Mode.PASSIVE, Mode.STANDING):
            machine.request("stand" if mode is Mode.PASSIVE else "walk")
    assert not has_fallen(snapshot)[0]
    assert np.mean(walked[-30:], axis=0)[0] > 0.25

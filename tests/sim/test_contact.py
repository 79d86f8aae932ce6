import dataclasses

import mujoco
import numpy as np
import pytest

from physics import IDEAL, LIMP, STAND, WEIGHT, Judge, hold, run
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1, symmetric_pose
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.interface import Scene, Start, Variation
from soft_locomotion.sim.native.simulator import NativeSimulator

STEPS = [0.0002, 0.0025]


def soft(k_min, c_down, mu_k=0.7, mu_s=0.9):
    return SoftLaw(k_min, 2 * k_min, 0.05, c_down, 0.5 * c_down, mu_k, mu_s, 0.02, 0.1)


def spring_force(k_min, depth):
    """Eq. 1 and 2 at rest, typed from the paper."""
    return (k_min + k_min * (np.minimum(depth, 0.05) / 0.05) ** 1.2) * depth


def placed(law, time_step=0.0025, start=None, slope=0.0, period=0.01, **options):
    simulator = NativeSimulator(1, period, time_step=time_step, **options)
    simulator.place(
        Scene(law, slope, variation=Variation(motors=IDEAL)), start or Start.resting(STAND)
    )
    return simulator


@pytest.mark.parametrize("time_step", STEPS)
@pytest.mark.parametrize("k_min", [1000, 5000, 20000])
def test_static_sinkage_equals_the_laws(k_min, time_step):
    rest = run(placed(soft(k_min, 200), time_step), hold(), 4.0)[-1]
    loads = spring_force(k_min, -rest.foot_clearance[0])
    assert loads.sum() == pytest.approx(WEIGHT, rel=2e-3)
    np.testing.assert_allclose(rest.foot_load[0], loads, rtol=5e-3)
    assert np.linalg.norm(rest.specific_force) == pytest.approx(9.81, abs=0.02)


@pytest.mark.parametrize("time_step", STEPS)
def test_rigid_ground_carries_the_robot_without_yielding(time_step):
    rest = run(placed(load_ground("rigid").contact_law(), time_step), hold(), 2.0)[-1]
    assert rest.foot_load.sum() == pytest.approx(WEIGHT, rel=2e-3)
    assert np.all(np.abs(rest.foot_clearance) < 1e-4)


def test_a_slope_bears_the_weight_times_its_cosine():
    crouch = symmetric_pose((0.2, 1.1, -2.0))
    simulator = placed(soft(5000, 200), start=Start.resting(crouch), slope=0.3)
    rest = run(simulator, hold(crouch), 3.0)[-1]
    assert rest.foot_load.sum() == pytest.approx(WEIGHT / np.hypot(1, 0.3), rel=5e-3)
    normal = rotations.matrix(rest.state.quaternion[0]) @ rest.ground_normal[0]
    np.testing.assert_allclose(normal, np.array([-0.3, 0, 1]) / np.hypot(1, 0.3), atol=1e-5)
    assert rest.position[0] @ normal == pytest.approx(rest.height[0], abs=1e-5)


@pytest.mark.parametrize("time_step", STEPS)
@pytest.mark.parametrize(("k_min", "c_down"), [(1000, 0), (1000, 400), (20000, 20), (1e6, 4000)])
def test_a_drop_never_gains_energy_and_the_ground_never_pulls(k_min, c_down, time_step):
    kp = 60.0
    start = Start(0.5, rotations.about_axis(0, 0.05), STAND)
    simulator, judge = placed(soft(k_min, c_down), time_step, start), Judge()

    def energy(snapshot):
        servos = 0.5 * kp * np.square(snapshot.state.joint_position - STAND).sum()
        depths = np.maximum(-snapshot.foot_clearance[0], 0.0)
        sunk = np.linspace(0.0, depths, 200)
        ground = np.sum(spring_force(k_min, 0.5 * (sunk[1:] + sunk[:-1])) * np.diff(sunk, axis=0))
        return judge.energy(snapshot) + servos + ground

    snapshots = [simulator.read(), *run(simulator, hold(kp=kp), 1.0)]
    energies = np.array([energy(snapshot) for snapshot in snapshots])
    assert energies.max() <= energies[0] + 1e-4
    # Velocities lag positions by half a step, which shows as a ripple in the sum; the drop is 25 J.
    assert np.max(energies - np.minimum.accumulate(energies)) < 100 * time_step
    assert energies[-1] < energies[0] - 10
    assert min(snapshot.foot_load.min() for snapshot in snapshots) >= 0.0
    assert max(snapshot.foot_load.sum() for snapshot in snapshots) > 1.5 * WEIGHT


@pytest.mark.parametrize("time_step", STEPS)
def test_friction_peaks_near_mu_s_and_settles_at_mu_k(time_step):
    """A robot on its back is a block: its deceleration gives the coefficient at every speed."""
    on_back = Start(0.057, rotations.about_axis(0, np.pi), go1().folded_pose)
    simulator = placed(soft(20000, 400, 0.3, 0.4), time_step, on_back, period=0.0025)
    command = hold(go1().folded_pose)
    run(simulator, command, 1.0)
    simulator.push(np.array([0]), np.array([[2.0, 0.0, 0.0]]))
    judge = Judge()
    speed = np.array([judge.adopt(s).subtree_linvel[1, 0] for s in run(simulator, command, 1.0)])
    coefficient = -np.diff(speed) / 0.0025 / 9.81
    sliding = (speed[1:] < 1.2) & (speed[1:] > 0.4)
    assert coefficient[sliding].mean() == pytest.approx(0.3, rel=0.01)
    slow = speed[1:] < 0.4
    assert coefficient[slow].max() == pytest.approx(0.4, rel=0.03)
    assert speed[1:][slow][coefficient[slow].argmax()] == pytest.approx(0.1 / np.sqrt(2), abs=0.02)
    assert abs(speed[-1]) < 2e-3


def dance(time):
    """Targets that bounce and rock the robot hard enough to lift its feet and make them slip."""
    diagonal = np.repeat([1, -1, -1, 1], 3) * np.sin(2 * np.pi * 2.5 * time)
    return STAND + np.tile([0.05, 0.25, -0.35], 4) * diagonal


def danced(law, time_step):
    simulator, snapshots = placed(law, time_step, body_contact=False), []
    for step in range(100):
        simulator.step(JointCommand(dance(step * 0.01), np.full(12, 40.0), np.full(12, 1.0)))
        snapshots.append(simulator.read())
    assert max(snapshot.foot_clearance.max() for snapshot in snapshots) > 0.01
    return np.array([[*s.position[0], *s.state.joint_position[0]] for s in snapshots])


@pytest.mark.parametrize("ground", ["mattress", "foam", "carpet", "rigid"])
def test_coarse_and_fine_steps_agree(ground):
    law = load_ground(ground).contact_law()
    difference = np.abs(danced(law, 0.0025) - danced(law, 0.0002))
    assert difference[:, :3].max() < 0.01
    assert np.sqrt(np.square(difference[:, 3:]).mean()) < 0.01


def test_implicit_contact_agrees_with_the_explicit_law_in_mujoco():
    law, judge = load_ground("mattress").contact_law(), Judge(5e-5)
    model, data = judge.model, judge.adopt(placed(law).read())
    expected = []
    for step in range(100):
        for _ in range(200):
            mujoco.mj_step1(model, data)
            judge.apply_law(law)
            speed = data.qvel[6:]
            friction = 0.2 * np.clip(speed / 0.05, -1, 1) + 0.01 * speed
            data.ctrl[:] = 40.0 * (dance(step * 0.01) - data.qpos[7:]) - speed - friction
            mujoco.mj_step2(model, data)
        expected.append([*data.qpos[:3], *data.qpos[7:]])
    difference = np.abs(danced(law, 0.0002) - expected)
    assert difference[:, :3].max() < 0.002
    assert difference[:, 3:].max() < 0.01


@pytest.mark.parametrize("ground", ["mattress", "rigid"])
@pytest.mark.parametrize("roll", [0.0, np.pi / 2, np.pi])
def test_a_limp_robot_comes_to_rest_on_its_body(ground, roll):
    start = Start(0.4, rotations.about_axis(0, roll), STAND)
    simulator = placed(load_ground(ground).contact_law(), start=start)
    rest = run(simulator, dataclasses.replace(LIMP, kd=np.full(12, 0.5)), 6.0)[-1]
    assert -0.03 < rest.trunk_clearance[0] < 0.12
    assert rest.foot_load.sum() < 0.6 * WEIGHT
    assert np.linalg.norm(rest.linear_velocity) < 0.01
    assert np.linalg.norm(rest.specific_force) == pytest.approx(9.81, abs=0.1)

"""The estimates that rest on physics, against the simulator's truth and against closed forms."""

import collections
import dataclasses

import numpy as np
import pytest
from scipy.linalg import expm

from soft_locomotion import Controller
from soft_locomotion.bags.analysis import speed_filter
from soft_locomotion.bags.analysis.run import Inertial, Joints, Motion, Run, Series
from soft_locomotion.bags.analysis.summary import Analysis
from soft_locomotion.go1 import virtual
from soft_locomotion.go1.address import Address
from soft_locomotion.go1.driver import Driver
from soft_locomotion.go1.links import open_link
from soft_locomotion.go1.virtual import VirtualGo1
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.description import go1
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.modes import Mode, Target
from soft_locomotion.sim.interface import Scene, Variation

COMMAND = (0.5, 0.1, -0.3)


def run_of(time, position, velocity, torque, target, answer_time=0.0):
    stamps = np.round(1e9 * time).astype(np.int64)
    run = Run("run", 0.0, time[-1], True, {"mocap": "/ground_truth/odom"}, [])
    run.joints = Joints(time, position, velocity, torque, stamps, True)
    run.targets = Joints(time, target, None, None, stamps + round(1e9 * answer_time), True)
    return run


def walk_virtual_go1(policy, delay, ground="mattress", answer_time=0.004, exact=False, steps=400):
    """The driver and the virtual Go1 take turns over UDP. Return the run, and the truth in it."""
    motors = Variation(motors=go1().motors.ideal() if exact else None)
    robot = VirtualGo1(Scene(load_ground(ground).contact_law(), 0.0, delay, motors), go1(), port=0)
    robot.exact_sensors = exact
    link = open_link(Address(robot_ip="127.0.0.1", robot_port=robot.port, local_port=0, link="udp"))
    driver = Driver(link, policy.metadata.contract, go1(), load_safety_limits())
    machine, controller = driver.machine, Controller(policy)
    now, answers, rows = 0.0, collections.deque(), []
    with robot.socket, link.socket:
        while len(rows) < steps:
            now += 0.002
            for _ in range(round(0.002 / virtual.PERIOD)):
                robot.step()
            driver.receive(now)
            if sample := driver.take_sample(now):
                if machine.mode.runs_policy:
                    target = controller.step(sample.state, COMMAND).position
                    rows.append((sample, target, robot.snapshot))
                else:
                    target = controller.follow(sample.state, sample.health.joint_torque).position
                answers.append(Target(sample.state.time, target))
                machine.request("stand" if machine.mode is Mode.PASSIVE else "walk")
            while answers and answers[0].time + answer_time <= now + 1e-6:
                machine.offer(answers.popleft())
            driver.send(now)
            robot.receive()
            assert machine.mode is not Mode.EMERGENCY_STOP, machine.stop_cause
    samples, targets, truth = zip(*rows[60:], strict=True)

    def sensed(name):
        return np.array([getattr(sample.state, name) for sample in samples])

    def true(name):
        return np.array([getattr(snapshot, name)[0] for snapshot in truth], float)

    time, torque = sensed("time"), np.array([sample.health.joint_torque for sample in samples])
    joints = (sensed("joint_position"), sensed("joint_velocity"), torque, np.array(targets))
    run, attitude = run_of(time, *joints, answer_time), sensed("quaternion")
    run.imu = Inertial(time, attitude, sensed("angular_velocity"), true("specific_force"))
    run.truth = Motion(
        time, true("position"), attitude, true("linear_velocity"), sensed("angular_velocity")
    )
    run.command = Series(time, np.tile(COMMAND, (len(time), 1)))
    return run, true


@pytest.fixture(scope="module")
def walk(policy):
    return walk_virtual_go1(policy, 0.017)


@pytest.mark.parametrize(("delay", "ground"), [(5, "rigid"), (40, "mattress")])
def test_the_virtual_go1s_delay_is_recovered_within_3_ms(policy, delay, ground):
    run, _ = walk_virtual_go1(policy, delay / 1000, ground)
    latency = Analysis(run, go1()).values["latency"]
    assert latency["actuation_delay_ms"] == pytest.approx(delay, abs=3.0)
    assert latency["total_delay_ms"] == pytest.approx(delay + 4, abs=3.0)
    contract = policy.metadata.contract
    assert latency["servo_lag_ms"] == pytest.approx(1000 * contract.kd / contract.kp, abs=8.0)


def noisy_delay(run, seed, noise=0.1):
    random = np.random.default_rng(seed)
    noisy = dataclasses.replace(
        run.joints,
        position=run.joints.position + random.normal(0.0, 5e-4, run.joints.position.shape),
        velocity=run.joints.velocity + random.normal(0.0, noise, run.joints.position.shape),
    )
    latency = Analysis(dataclasses.replace(run, joints=noisy), go1()).values["latency"]
    return latency["actuation_delay_ms"]


def test_noisy_sensors_do_not_bend_the_delay(policy):
    run, _ = walk_virtual_go1(policy, 0.017, steps=800)
    delays = [noisy_delay(run, seed) for seed in range(5)]
    assert delays == pytest.approx([17.0] * 5, abs=1.5)
    assert np.mean(delays) == pytest.approx(17.0, abs=0.75)


def test_sensors_that_are_too_noisy_give_no_delay(walk):
    assert noisy_delay(walk[0], 0, noise=0.4) is None


def servo_run(targets, delay, lag, inertia=4e-4):
    """Twelve ideal servos, inertia x'' + lag x' + x = target, solved exactly every millisecond."""
    system = np.array([[0, 1, 0], [-1 / inertia, -lag / inertia, 1 / inertia], [0, 0, 0]])
    advance, state, rows = expm(0.001 * system), np.zeros((3, 12)), []
    for tick in range(10 * len(targets)):
        if tick % 10 == 0:
            rows.append(state.copy())
        state[2] = targets[max(tick - delay, 0) // 10]
        state = advance @ state
    position, velocity, _ = np.transpose(rows, (1, 0, 2))
    return run_of(np.arange(len(targets)) / 100, position, velocity, None, targets)


@pytest.mark.parametrize(("delay", "lag"), [(0, 60), (7, 50), (23, 15), (40, 25), (86, 25)])
def test_dead_time_is_told_from_the_servos_lag(delay, lag):
    targets = np.random.default_rng(0).normal(0.0, 0.02, (300, 12)).cumsum(axis=0)
    latency = Analysis(servo_run(targets, delay, lag / 1000), go1()).values["latency"]
    assert latency["actuation_delay_ms"] == pytest.approx(delay, abs=0.5)
    assert latency["servo_lag_ms"] == pytest.approx(lag, abs=1.0)


def test_where_the_data_cannot_tell_there_is_no_estimate():
    random, time = np.random.default_rng(0), np.arange(300)[:, None] / 100
    wandering = random.normal(0.0, 0.02, (300, 12)).cumsum(axis=0)
    smooth = servo_run(0.1 * np.sin(3 * time + np.arange(12)), 20, 0.025)
    smooth.joints.position[:] += random.normal(0.0, 5e-4, (300, 12))
    smooth.joints.velocity[:] += random.normal(0.0, 0.05, (300, 12))
    disobedient = servo_run(wandering, 20, 0.025)
    disobedient.targets = dataclasses.replace(disobedient.targets, position=wandering[::-1])
    brief, still = servo_run(wandering[:50], 20, 0.025), servo_run(0 * wandering, 20, 0.025)
    for run in (smooth, disobedient, brief, still):
        values = Analysis(run, go1()).values
        assert values["latency"]["actuation_delay_ms"] is None
        assert values["left_out"]["actuation_delay"].startswith("the data cannot tell: ")


def test_the_filter_on_the_speeds_is_found_and_undone(walk):
    time = np.arange(400) / 100.0
    phase = 20.0 * time[:, None] + np.arange(12)
    reported = 20.0 * (np.cos(phase) + 0.16 * np.sin(phase)) / (1.0 + 0.16**2)  # 8 ms at 20 rad/s
    found = speed_filter.time_constant(time, np.sin(phase), reported)
    assert found == pytest.approx(0.008, rel=0.02)
    assert speed_filter.time_constant(time, np.sin(phase), 20.0 * np.cos(phase)) == 0.0
    again = speed_filter.filtered(time, 20.0 * np.cos(phase), 0.008)
    np.testing.assert_allclose(again[10:], reported[10:], atol=0.1)
    run, true = walk
    feet = Analysis(run, go1()).feet
    assert (feet.down == (true("foot_load") > 1.0)).mean() > 0.9
    assert np.nanmean(np.abs(feet.slip - true("foot_slip"))) < 0.025


def test_contact_slip_and_clearance_agree_with_the_simulator(policy):
    run, true = walk_virtual_go1(policy, 0.017, exact=True)
    analysis, loaded = Analysis(run, go1()), true("foot_load") > 1.0
    feet, gait = analysis.feet, analysis.values["gait"]
    assert (feet.down == loaded).mean() > 0.9
    assert gait["duty_factor"] == pytest.approx(loaded.mean(), abs=0.05)
    assert gait["stride_s"] == pytest.approx(policy.metadata.contract.gait.period, abs=0.011)
    firm = np.isfinite(feet.slip)
    assert firm.mean() > 0.3
    assert loaded[firm].all()
    np.testing.assert_allclose(feet.slip[firm], true("foot_slip")[firm], atol=1e-4)
    # Each stride's highest point, above the depth at which the mattress carries a foot.
    strides = true("foot_clearance")[:320].reshape(-1, 40, 4)
    lowest, highest = strides.max(axis=1).mean(), np.ptp(strides, axis=1).mean()
    assert lowest < gait["clearance_m"] < highest
    by_legs_alone = Analysis(dataclasses.replace(run, truth=None), go1()).values["gait"]
    assert by_legs_alone["clearance_m"] == pytest.approx(gait["clearance_m"], abs=0.025)

"""The driver against the virtual Go1."""

import numpy as np
import pytest

from driver_bench import MATTRESS, Bench, walking
from soft_locomotion.go1 import packets
from soft_locomotion.go1.virtual import VirtualGo1
from soft_locomotion.robot.description import go1
from soft_locomotion.safety.modes import Mode
from soft_locomotion.sim.interface import Start


@pytest.fixture(params=["udp", "sdk"])
def link(request):
    return request.param


def test_the_remote_stands_walks_and_lays_down_the_robot(policy, link):
    bench = walking(policy, link)
    assert bench.tracking_error(2.0) <= 0.2259
    assert np.diff([sample.state.time for sample in bench.samples]) == pytest.approx(0.01, abs=1e-5)
    assert bench.press("R1", "Y").until(Mode.PASSIVE).run(0.5).only_damps(0.5)
    assert bench.truth[-1].height < 0.1


@pytest.mark.parametrize(
    ("fault", "size", "cause"),
    [
        ("silence", 1, "no state from the robot; check the cable"),
        ("loss", 1, "no state from the robot"),
        ("delay", 0.2, "no state from the robot"),
        ("bad_crc", 1, "it sends a bad CRC"),
        ("wrong_length", 1, "795 bytes where 807 were expected"),
        ("frozen_tick", 1, "it sends a frozen tick"),
        ("zero_state", 1, "it sends a state of zeros"),
        ("overheating", 95, "RR_calf_joint has switched itself off"),
    ],
)
def test_a_fault_that_cannot_wait_damps_within_60_ms_and_latches(policy, link, fault, size, cause):
    bench = walking(policy, link)
    bench.robot.faults[fault] = size
    assert bench.run(0.06).only_damps(0.002)
    assert cause in bench.machine.stop_cause
    bench.run(0.2).robot.faults.clear()
    assert bench.run(1.0).press("R1", "A").run(0.2).only_damps(1.4)
    assert "call clear_estop" in bench.driver.remote_reply.message


@pytest.mark.parametrize(
    ("fault", "size", "rejection"),
    [
        ("loss", 0.2, None),
        ("delay", 0.012, None),
        ("reordering", 0.2, "out of order"),
        ("bad_crc", 0.2, "CRC"),
    ],
)
def test_a_poor_link_is_walked_through(policy, link, fault, size, rejection):
    bench = walking(policy, link)
    bench.robot.faults[fault] = size
    assert bench.tracking_error(2.0) <= 0.2259
    assert np.all(np.diff([sample.tick for sample in bench.samples]) > 0)
    if rejection:
        assert any(rejection in name for name in bench.driver.figures())


@pytest.mark.parametrize(
    ("fault", "size", "refusal"),
    [
        ("silence", 1, "no state from the robot"),
        ("zero_state", 1, "a state of zeros"),
        ("wrong_length", 1, "795 bytes"),
        ("factory_controller", 1, "under its own control"),
        ("ignored_commands", 1, "(Legged_sport) still runs, the robot is not an Edu"),
        ("delay", 0.15, "the delay is 166 ms"),
        ("delay", 0.02, "the policy is checked up to 35"),
        ("low_battery", 5, "battery is under 10%"),
        ("overheating", 80, "over 75 C"),
    ],
)
def test_a_robot_that_is_not_fit_does_not_stand(policy, fault, size, refusal):
    bench = Bench(policy, **{fault: size}).run(3.0)
    reply = bench.machine.request("stand")
    assert not reply.accepted
    assert refusal in reply.message
    assert bench.run(0.2).only_damps(3.2)
    assert bool(bench.samples) == (fault not in ("silence", "zero_state", "wrong_length"))


@pytest.mark.parametrize(
    ("fault", "worrying", "too_far", "warning"),
    [("overheating", 70, 80, "RR_calf_joint is over 65 C"), ("low_battery", 15, 5, "under 20%")],
)
def test_heat_and_a_low_battery_warn_and_then_lie_the_robot_down(
    policy, fault, worrying, too_far, warning
):
    bench = walking(policy)
    bench.robot.faults[fault] = worrying
    assert bench.tracking_error(1.5) <= 0.2259
    assert warning in bench.machine.status().warning
    bench.robot.faults[fault] = too_far
    began = len(bench.until(Mode.LYING_DOWN).truth)
    assert bench.until(Mode.PASSIVE).run(1.0).press("R1", "A").only_damps(1.0)
    assert min(snapshot.linear_velocity[0, 2] for snapshot in bench.truth[began:]) > -0.4


@pytest.mark.parametrize("seed", range(4))
def test_it_stands_from_wherever_it_lies_with_no_jump(policy, seed):
    """Knees start at -2.79 rad, outside the SDK's range, as real ones rest."""
    bench, random = Bench(policy), np.random.default_rng(seed)
    pose = go1().folded_pose + random.uniform(-0.4, 0.4, 12) * np.tile([1, 1, 0], 4) * (seed > 0)
    pose[2::3] = -2.79
    bench.robot.physics.simulator.place(MATTRESS, Start.resting(pose))
    began = len(bench.run(2.0).wire)
    measured = bench.truth[-1].state.joint_position[0]
    assert bench.machine.request("stand").accepted
    wire, truth = bench.until(Mode.STANDING).run(1.0).wire[began:], bench.truth[began:]
    np.testing.assert_allclose(wire[0].position, np.maximum(measured, -2.721), atol=0.005)
    assert np.abs(np.diff([command.position for command in wire], axis=0)).max() < 0.03
    torque = np.array([snapshot.joint_torque[0] for snapshot in truth])
    assert np.abs(np.diff(torque, axis=0)).max() < 1.0
    assert np.abs(torque).max() < 12.0
    assert np.abs(torque * [s.state.joint_velocity[0] for s in truth]).sum(axis=1).max() < 60.0
    assert truth[-1].height > 0.25


def test_ten_ms_of_compute_keeps_the_rate_and_is_reported(policy):
    bench = Bench(policy)
    bench.compute_time = 0.01
    assert bench.walking().tracking_error(2.0) <= 0.2259
    figures = bench.driver.figures()
    assert figures["send_period_p99_ms"] == pytest.approx(2.0, abs=0.06)
    assert figures["state_to_command_p50_ms"] == pytest.approx(10.0, abs=0.06)


def test_with_a_stalled_policy_the_driver_keeps_sending_and_then_damps(policy):
    bench = walking(policy)
    bench.compute_time = 0.2
    assert all(command.kp.all() for command in bench.run(0.05).wire[-25:])
    assert bench.run(0.03).run(1.0).only_damps(1.0)
    assert "stale joint targets" in bench.machine.stop_cause


@pytest.mark.parametrize("robot_wakes_first", [True, False])
@pytest.mark.parametrize(("pause", "mode"), [(0.15, Mode.WALKING), (0.3, Mode.EMERGENCY_STOP)])
def test_a_short_pause_of_the_computer_is_forgiven(policy, pause, mode, robot_wakes_first):
    bench = walking(policy)
    bench.now, bench.steady = bench.now + pause, bench.steady + pause
    bench.robot.skipped += pause
    bench.compute_time = 0.004
    if not robot_wakes_first:
        bench.driver.send(bench.now)
        bench.robot.receive()
    assert bench.run(0.2).machine.mode is mode


def test_a_delay_that_creeps_up_ends_in_damping_and_forbids_standing(policy):
    bench = walking(policy)
    for milliseconds in range(0, 60, 2):
        bench.robot.faults["delay"] = milliseconds / 1000
        bench.run(0.01)
    assert bench.run(2.0).only_damps(2.0)
    assert "come over 40 ms late" in bench.machine.stop_cause
    # It is measured during the stop too, so that no quick `stand` can come before that.
    assert bench.driver.figures()["round_trip_ms"] == pytest.approx(15 + 58, abs=2.01)
    assert bench.press("R1", "start").run(0.1).machine.mode is Mode.PASSIVE
    assert "the delay is 7" in bench.machine.request("stand").message
    assert bench.only_damps(2.0)
    bench.robot.faults.clear()
    assert bench.run(2.5).machine.request("stand").accepted


def test_a_robot_that_ran_on_while_the_computer_slept_is_damped(policy):
    bench = walking(policy)
    bench.robot.faults.update(silence=1, holds_last_command=1)
    for _ in range(400):
        bench.robot.step()
    assert bench.robot.snapshot.joint_torque.any(), "the virtual Go1 let go of its last command"
    bench.robot.faults.clear()
    assert bench.run(0.002).only_damps(0.002)
    assert "clock jumped" in bench.machine.stop_cause


def test_the_remotes_stop_acts_on_the_next_packet(policy):
    bench = walking(policy)
    bench.robot.buttons = {"L2", "B"}
    assert bench.run(0.002).only_damps(0.002)
    assert bench.machine.stop_cause == "requested by the remote"
    assert bench.run(1.5).press("R1", "start").run(0.5).machine.mode is Mode.PASSIVE
    assert bench.only_damps(2.0)


def test_gain_scale_scales_the_gains_but_not_the_damping_of_a_stop(policy):
    bench = Bench(policy, gain_scale=0.5).ready().press("R1", "A").until(Mode.STANDING).run(0.6)
    assert max(command.kp.max() for command in filter(None, bench.wire)) == 30.0
    assert set(bench.wire[-1].kp) == {0.5 * policy.metadata.contract.kp}
    assert bench.press("B").only_damps(0.02)


def test_the_foot_force_sensors_play_no_part(policy, monkeypatch):
    clean = walking(policy)
    honest = VirtualGo1._state_datagram

    def with_offsets(robot, measured):
        packet = np.frombuffer(honest(robot, measured), packets.LOW_STATE).copy()
        packet["footForce"] += np.array([897, -50, 0, 300], np.int16)
        return packets.encode(packet)

    monkeypatch.setattr(VirtualGo1, "_state_datagram", with_offsets)
    np.testing.assert_array_equal(
        Bench(policy).walking().wire[-1].position, clean.wire[-1].position
    )


def test_the_shared_stand_up_is_as_good_as_a_new_one_whatever_an_earlier_test_did(policy, link):
    spoilt = walking(policy, link)
    spoilt.robot.faults.update(delay=0.012, bad_crc=0.2)
    spoilt.run(0.1).press("B")
    shared, new = walking(policy, link).run(0.2), Bench(policy, link).walking().run(0.2)
    np.testing.assert_array_equal(
        *([c.position for c in bench.wire[-500:]] for bench in (shared, new))
    )
    assert shared.driver.figures() == new.driver.figures()

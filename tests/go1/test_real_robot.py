"""The driver against what Unitree's manual and a real Go1's log say of the robot."""

import dataclasses

import numpy as np
import pytest

from driver_bench import MATTRESS, Bench, walking
from soft_locomotion import JointCommand
from soft_locomotion.go1 import packets
from soft_locomotion.go1.links import waiting_datagrams
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.description import go1
from soft_locomotion.safety.modes import Mode
from soft_locomotion.sim.interface import Scene


@pytest.fixture(params=["udp", "sdk"])
def link(request):
    return request.param


def power(snapshot):
    return np.abs(snapshot.joint_torque * snapshot.state.joint_velocity).sum()


@pytest.mark.parametrize("holds", [False, True])
def test_the_virtual_go1_answers_one_command_as_the_real_one_in_the_log(policy, holds):
    """There: mode 0 for ticks 0 to 8, servo mode from 9 to 36, and 3,902 states in all."""
    faults = {"holds_last_command": 1} if holds else {}
    bench = Bench(policy, scene=dataclasses.replace(MATTRESS, delay=0.009), **faults)
    bench.link.send(JointCommand(go1().folded_pose, np.zeros(12), np.full(12, 3.0)))
    bench.robot.receive()
    states = []
    for _ in range(4000):
        bench.robot.step()
        states += [packets.decode(d, packets.LOW_STATE) for d in waiting_datagrams(bench.link)]
    assert len(states) == pytest.approx(3902, abs=3)
    assert set(np.diff([state["tick"] for state in states])) == {1}
    servo = np.flatnonzero([state["motorState"]["mode"][5] == 0x0A for state in states])
    assert servo.tolist() == list(range(9, len(states) if holds else 37))


def test_a_robot_that_stands_in_sport_mode_gets_one_packet_and_stays_up(policy, link):
    bench = Bench(policy, link, sport=True).run(2.0)
    (packet,) = filter(None, bench.wire)
    assert (set(packet.kp), set(packet.kd)) == ({0.0}, {3.0})
    assert min(snapshot.height for snapshot in bench.truth) > bench.truth[0].height - 0.01 > 0.2
    assert "the legs hold torque" in bench.driver.refusal
    assert not bench.machine.request("stand").accepted


def test_a_robot_that_is_already_talking_is_only_listened_to(policy):
    bench = Bench(policy, sport=True)
    bench.link.send(JointCommand(go1().folded_pose, np.zeros(12), np.full(12, 3.0)))
    bench.robot.receive()
    assert not any(bench.run(1.0).wire)
    assert bench.driver.refusal


def test_the_remotes_sequence_makes_a_standing_robot_ready(policy):
    bench = Bench(policy, sport=True)
    for chord in ("L2 A", "L2 A", "L2 B", "L1 L2 start"):
        bench.robot.buttons = set(chord.split())
        for _ in range(250):
            bench.step_robot()
    bench.robot.buttons = set()
    assert bench.ready().machine.request("stand").accepted


@pytest.mark.parametrize("was_walking", [False, True], ids=["by its remote", "after a restart"])
def test_a_robot_that_stood_up_while_the_cable_was_out_is_not_dropped(policy, was_walking):
    # It stops first, because a robot that goes limp in mid-stride may roll onto its back.
    bench = walking(policy).press("R1", "A").run(1.0) if was_walking else Bench(policy).ready()
    bench.robot.faults["loss"] = 1
    bench.run(2.1).robot._sport_pose = (0.0, 0.8, -1.6)
    if was_walking:
        bench.robot._ticks = 0.0
    bench.run(2.0).robot.faults.clear()
    assert len(list(filter(None, bench.run(1.0).wire[-500:]))) <= 1
    assert min(snapshot.height for snapshot in bench.truth[-500:]) > 0.2
    assert bench.driver.refusal


@pytest.mark.parametrize("asleep", [False, True], ids=["the cable is out", "the computer sleeps"])
def test_a_robot_that_has_held_its_command_for_long_gets_a_stream_of_damping(policy, asleep):
    bench = walking(policy).press("R1", "A").run(1.0)
    bench.robot.faults.update(holds_last_command=1, loss=1)
    for _ in range(1150):
        bench.step_robot() if asleep else bench.step()
    assert (standing := bench.robot.snapshot.height[0]) > 0.25
    bench.robot.faults = {"holds_last_command": 1, "ignored_commands": 1}
    del bench.run(0.05).robot.faults["ignored_commands"]
    assert bench.run(1.5).only_damps(1.55)
    # It comes to rest on its folded legs.
    assert (bench.truth[-1].height < standing - 0.1, bench.driver.refusal) == (True, None)


@pytest.mark.parametrize("seconds", [0.06, 1.0])
def test_motors_that_have_timed_out_latch_a_stop_and_are_not_yanked_up(policy, link, seconds):
    bench = walking(policy, link)
    bench.robot.faults["ignored_commands"] = 1
    bench.run(seconds).robot.faults.clear()
    assert "left servo mode" in bench.run(0.01).machine.stop_cause
    assert bench.run(1.0).only_damps(seconds + 1.01 - 0.07)
    assert max(map(power, bench.truth[-450:])) < 100.0


def test_a_time_out_of_a_few_milliseconds_is_walked_through(policy):
    bench = walking(policy)
    bench.robot.faults["ignored_commands"] = 1
    bench.run(0.036).robot.faults.clear()
    assert bench.tracking_error(1.0) <= 0.2259


def test_a_robot_that_timed_out_during_a_stall_gets_no_stiff_packet_after_it(policy, link):
    bench = walking(policy, link)
    for _ in range(75):
        bench.step_robot()
    assert bench.run(0.5).only_damps(0.5)
    assert "left servo mode" in bench.machine.stop_cause


@pytest.mark.parametrize(("to_torque", "back"), [(0.005, 0.0), (0.015, 0.0), (0.015, 0.012)])
def test_the_round_trip_is_the_delay_that_was_put_in(policy, link, to_torque, back):
    bench = Bench(policy, link, scene=dataclasses.replace(MATTRESS, delay=to_torque), delay=back)
    measured = bench.run(1.7).driver.figures()["round_trip_ms"]
    assert 0.0 <= measured - 1000 * (to_torque + back) <= 2.01  # the driver reads every 2 ms
    assert bench.only_damps(1.7)
    assert bench.machine.request("stand").accepted


def test_standing_may_begin_at_any_moment_of_a_round_trip(policy):
    bench = Bench(policy, delay=0.012).run(2.0)
    for cycles in range(0, 60, 5):
        bench.until(lambda: not bench.driver._round_trip.servo)
        assert bench.run(0.002 * cycles).machine.request("stand").accepted
        assert bench.run(0.15).machine.mode is Mode.STANDING_UP
        bench.machine.request("estop")
        bench.machine.request("clear_estop")


def test_the_computers_own_delay_counts_too(policy):
    bench = Bench(policy)
    bench.compute_time = 0.024
    assert "24 in this computer" in bench.ready().machine.request("stand").message


def test_a_delay_that_grows_past_the_checked_range_lays_the_robot_down(policy):
    bench = walking(policy)
    bench.robot.faults["delay"] = 0.025
    assert "lying down: the delay is 4" in bench.run(1.0).machine.status().warning
    assert bench.until(Mode.PASSIVE).machine.stop_cause is None


@pytest.mark.parametrize(("slew", "slow_clock"), [(0.05, 0.0), (0.0, 0.004), (0.0, 0.05)])
def test_neither_ntp_nor_a_tick_of_another_length_stops_the_robot(policy, slew, slow_clock):
    bench = Bench(policy, slow_clock=slow_clock).walking() if slow_clock else walking(policy)
    bench.slew = slew
    assert bench.tracking_error(3.0) <= 0.2259
    assert bench.driver._receiver.lateness.lasting < 0.004


def test_only_the_stop_is_obeyed_in_a_late_state(policy):
    bench = walking(policy).press("R1", "A")
    bench.robot.faults["delay"] = 0.042
    bench.robot.buttons = {"R1", "X"}
    assert bench.run(0.046).machine.mode is Mode.STANDING
    bench = walking(policy)
    bench.robot.faults["delay"] = 0.042
    bench.robot.buttons = {"B"}
    assert bench.run(0.046).machine.stop_cause == "requested by the remote"


def test_it_walks_over_a_mattress_of_20_cm_and_no_guard_trips(policy, monkeypatch):
    monkeypatch.setattr("driver_bench.COMMAND", (0.6, 0.0, 0.0))
    scene = dataclasses.replace(Scene.on(load_ground("mattress_20cm")), delay=0.015)
    bench = Bench(policy, scene=scene).walking()
    bench.until(lambda: bench.truth[-1].position[0, 0] > 3.3)
    assert bench.machine.mode is Mode.WALKING
    assert max(seen.position[0, 2] for seen in bench.truth) > 0.5


def hoist(bench):
    bench.rope = 0.5
    bench.run(0.8).rope = 0.0
    return bench


@pytest.mark.parametrize("gain_scale", [0.2, 1.0])
def test_a_hanging_robot_holds_its_pose_and_does_not_walk(policy, gain_scale):
    bench = hoist(Bench(policy, gain_scale=gain_scale)).ready().press("R1", "A").run(4.0)
    assert bench.machine.mode is Mode.STANDING_UP
    np.testing.assert_allclose(
        bench.truth[-1].state.joint_position[0, 2::3],
        policy.metadata.contract.stand_pose[2],
        atol=0.25,
    )
    assert max(np.abs(s.state.joint_velocity).max() for s in bench.truth[-400:]) < 0.3
    assert "until the feet bear the weight" in bench.machine.request("walk").message
    assert "until the feet bear the weight" in bench.machine.status().warning
    assert bench.press("R1", "Y").until(Mode.PASSIVE).machine.stop_cause is None


@pytest.mark.parametrize(("phase", "speed"), [(0.002, 0.5), (0.28, 1.0)])
def test_a_robot_that_is_lifted_holds_its_pose_until_it_is_put_down(policy, phase, speed):
    bench = walking(policy).run(phase)
    bench.rope = speed
    bench.run(0.24 / speed).rope = 0.0
    assert bench.run(0.76).machine.mode is Mode.STANDING_UP
    assert np.abs(bench.run(1.0).truth[-1].state.joint_velocity).max() < 1.0
    bench.rope = -0.2
    bench.until(lambda: bench.truth[-1].foot_load.sum() > 30.0)
    assert bench.machine.mode is Mode.STANDING_UP
    bench.rope = None
    assert bench.until(Mode.STANDING).run(1.0).truth[-1].height > 0.2


def test_the_virtual_go1_stands_up_on_a_block(policy, tmp_path):
    block = "{ground: mattress, centre: [0, 0], size: [2, 1.4, 0.2]}"
    (tmp_path / "bed.yaml").write_text(f"law: rigid\nfriction: 0.7\nblocks: [{block}]\n")
    bed = load_ground(tmp_path / "bed.yaml")
    heights = []
    for scene in MATTRESS, Scene(bed.contact_law(), terrain=bed.terrain()):
        bench = Bench(policy, scene=scene).ready()
        bench.press("R1", "A").until(Mode.STANDING)
        heights.append(bench.truth[-1].position[0, 2])
    assert heights[1] - heights[0] == pytest.approx(0.2, abs=0.01)

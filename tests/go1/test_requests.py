"""The whole rounds of `get_up` and `identify`, with the remote of the virtual Go1."""

import dataclasses

import numpy as np

from driver_bench import MATTRESS, Bench
from soft_locomotion.robot import rotations
from soft_locomotion.safety.modes import Mode
from soft_locomotion.safety.switch import load_get_up


def test_shove_fall_stop_clear_get_up_walk(policy):
    bench = Bench(policy, get_up=load_get_up("go1_get_up")).walking()
    simulator = bench.robot.physics.simulator
    simulator.push(np.array([0]), np.array([[0.0, 2.0, 2.0]]))
    simulator._view("trunk_angular_velocity")[0] = -9.0  # a shove at the top also rolls it
    bench.until(Mode.EMERGENCY_STOP).run(2.0).press("R1", "up")
    assert rotations.up_in_body(bench.truth[-1].state.quaternion[0])[2] < 0.3
    assert bench.machine.mode is Mode.EMERGENCY_STOP
    bench.press("R1", "start").press("up").press("R1", "A")
    assert "call get_up" in bench.driver.remote_reply.message
    assert bench.only_damps(2.0)

    bench.until(bench.is_at_rest).press("R1", "up")
    assert bench.machine.mode is Mode.GETTING_UP, bench.driver.remote_reply
    bench.until(lambda: bench.machine.mode is not Mode.GETTING_UP)
    assert bench.machine.mode is Mode.STANDING, bench.machine.stop_cause
    handover = bench.run(0.3).truth[-160::5]
    assert np.abs(np.diff([snapshot.joint_torque for snapshot in handover], axis=0)).max() < 3.0
    bench.run(0.3).press("R1", "X").run(0.7)
    assert bench.tracking_error(1.0) < 0.25


def test_a_link_slower_than_the_get_up_policys_check_forbids_only_getting_up(policy):
    scene = dataclasses.replace(MATTRESS, delay=0.031)
    bench = Bench(policy, scene=scene, get_up=policy).run(2.0)
    bench.press("R1", "up")
    assert "the get-up policy is checked up to 30" in bench.driver.remote_reply.message
    assert bench.press("R1", "A").machine.mode is Mode.STANDING_UP


def test_identify_is_refused_on_the_ground_and_b_stops_it_in_the_air(policy):
    bench = Bench(policy).ready().press("R1", "select")
    assert "leg is folded" in bench.driver.remote_reply.message
    bench.robot.physics.restart(held=True)
    bench.run(0.7).press("R1", "select").run(0.5)
    assert bench.machine.mode is Mode.IDENTIFYING, bench.driver.remote_reply
    assert bench.wire[-1].kp.all()
    bench.robot.buttons = {"B"}
    assert bench.run(0.004).only_damps(0.002)
    assert "the remote" in bench.machine.stop_cause

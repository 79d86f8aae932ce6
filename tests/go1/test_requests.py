"""The whole rounds of `get_up` and `identify`, with the remote of the virtual Go1."""

import dataclasses

from driver_bench import MATTRESS, Bench
from soft_locomotion.safety.modes import Mode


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

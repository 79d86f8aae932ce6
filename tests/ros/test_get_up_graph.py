"""The controller's change between its two policies, over ROS."""

import itertools
from unittest import mock

import numpy as np
from sensor_msgs.msg import JointState

from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.replay import TOLERANCE, replay
from soft_locomotion.nodes import packed
from soft_locomotion.nodes.mode_server import ModeServer
from soft_locomotion.safety.switch import load_get_up


def test_the_simulated_robot_gets_up_on_request_and_its_bag_replays(probe, policy):
    targets = probe.listen(JointState, "joint_targets")
    graph = probe.launch("demo:=false", "record:=bag")
    probe.until_mode("passive")
    probe.until(lambda: "leg is folded" in probe.call("identify").message and targets)
    probe.until(lambda: probe.call("get_up").success)
    probe.until(lambda: probe.mode() in ("standing", "emergency_stop"))
    answered = len(targets)
    probe.until(lambda: len(targets) > answered + 40)
    assert [message.data for message in probe.modes] == ["passive", "getting_up", "standing"]
    frames = [frame for frame, _ in itertools.groupby(m.header.frame_id for m in targets)]
    assert frames == ["", f"get_up:{load_get_up().sha256}", ""]
    graph.terminate()
    graph.wait(30)
    replayed = replay(read_run(probe.folder / "bag", for_replay=True), policy)
    assert (replayed.compared & replayed.in_charge).sum() > 20
    assert np.nanmax(np.abs(replayed.difference())) < TOLERANCE


def test_targets_of_another_get_up_policy_never_reach_the_motors(policy):
    runtime, machine, get_up = mock.Mock(), mock.Mock(), policy
    runtime.node.count_publishers.return_value = 1
    runtime.node.get_fully_qualified_name.return_value = "/node"
    server = ModeServer(runtime, policy, machine, get_up)
    for frame in ("get_up:0123", f"get_up:{get_up.sha256}", "base_link"):
        server._on_targets(packed.pack_targets((1, 0), np.zeros(12), frame))
    assert [call.args[0].gets_up for call in machine.offer.call_args_list] == [True, False]
    assert "another get-up policy" in runtime.warn.call_args.args[0]

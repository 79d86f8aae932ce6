"""The controller's change between its two policies, over ROS."""

from unittest import mock

import numpy as np

from soft_locomotion.nodes import packed
from soft_locomotion.nodes.mode_server import ModeServer


def test_targets_of_another_get_up_policy_never_reach_the_motors(policy):
    runtime, machine, get_up = mock.Mock(), mock.Mock(), policy
    runtime.node.count_publishers.return_value = 1
    runtime.node.get_fully_qualified_name.return_value = "/node"
    server = ModeServer(runtime, policy, machine, get_up)
    for frame in ("get_up:0123", f"get_up:{get_up.sha256}", "base_link"):
        server._on_targets(packed.pack_targets((1, 0), np.zeros(12), frame))
    assert [call.args[0].gets_up for call in machine.offer.call_args_list] == [True, False]
    assert "another get-up policy" in runtime.warn.call_args.args[0]

import select
import socket

import pytest

from soft_locomotion.cli.main import main
from support import DATA


@pytest.mark.parametrize(
    ("policy", "why"),
    [("go1_rigid", "has failed its check"), (DATA / "run_v1" / "policy.onnx", "not been checked")],
    ids=["failed", "never checked"],
)
def test_a_policy_that_has_not_passed_is_refused_before_any_packet(probe, capsys, policy, why):
    with socket.socket(type=socket.SOCK_DGRAM) as robot:
        robot.bind(("127.0.0.1", 0))
        port = robot.getsockname()[1]
        values = {"robot_ip": "127.0.0.1", "robot_port": port, "local_port": 0, "policy": policy}
        arguments = [f"{name}:={value}" for name, value in values.items()]
        assert main(["launch", "go1_real", "record:=false", *arguments]) == 2
        assert probe.start_node("go1_hardware", **values).wait(60) == 2
        assert not select.select([robot], [], [], 0.0)[0]
    for output in (capsys.readouterr().err, probe.output()):
        assert output.count(why) == output.count("soft-locomotion policy check /") == 1

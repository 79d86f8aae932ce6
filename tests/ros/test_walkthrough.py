"""The commands of docs/walkthrough.md, taken from the page and run in its order."""

import json
import re
import shlex
import shutil
import signal
import time

import pytest
from geometry_msgs.msg import Twist

from ros_support import twist
from soft_locomotion.acceptance import trials
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from support import ROOT
from virtual_robot import VirtualRobot

pytestmark = pytest.mark.real_time
PAGE = (ROOT / "docs" / "walkthrough.md").read_text()
SPEED = float(re.search(r"Publish ([\d.]+) m/s", PAGE)[1])
BUDGETS = {"evaluate": ["--episodes", "4"], "train": ["--minutes", "0.03"]}


def commands():
    for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL):
        for program, *arguments in map(shlex.split, block.splitlines()):
            assert program == "soft-locomotion"
            yield arguments


def rehearse(probe, robot, arguments):
    assert "robot_ip:=127.0.0.1" in arguments
    cmd_vel = probe.node.create_publisher(Twist, "cmd_vel", 10)
    ports = [f"robot_port:={robot.port}", "local_port:=0"]
    graph = probe.launch(*arguments, *ports, graph="go1_real")
    probe.until_mode("passive")
    probe.until(cmd_vel.get_subscription_count)
    stand, walk, lie_down = re.findall(r"`(press [^`]+)`", PAGE)

    def press(buttons, mode):
        """Again and again, as a user would while the nodes are still finding each other."""
        before, again = (
            probe.modes[-1].data,
            probe.node.create_timer(0.5, lambda: robot.type(buttons)),
        )
        probe.until(lambda: probe.modes[-1].data != before)
        again.cancel()
        probe.until_mode(mode)

    press(stand, "standing")
    press(walk, "walking")
    began = time.monotonic()
    repeater = probe.node.create_timer(0.05, lambda: cmd_vel.publish(twist(SPEED, 0.0, 0.0)))
    probe.until(lambda: time.monotonic() > began + 2.0)
    repeater.cancel()
    assert robot.wire(began + 1.0)[:, 3].mean() == pytest.approx(SPEED, abs=0.1)
    press(lie_down, "passive")
    assert "emergency_stop" not in [message.data for message in probe.modes]
    graph.send_signal(signal.SIGINT)
    assert graph.wait(30) == 0


def test_the_walk_through_leads_from_measurements_to_a_walking_robot(
    probe, tmp_path, monkeypatch, capsys, request
):
    for name in re.findall(r"\]\((examples/[^)]+)\)", PAGE):
        shutil.copy(ROOT / "docs" / name, tmp_path)
    name, content = re.search(r"`(\S+)`[^`]*```yaml\n(.*?)```", PAGE, re.DOTALL).groups()
    (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trials, "_COMMANDS", trials._COMMANDS[:3])  # a sixth of the check's robots
    printed, robot = {}, None
    for arguments in commands():
        match arguments:
            case ["go1", "virtual", *flags]:
                robot = VirtualRobot(tmp_path, *flags)
                request.addfinalizer(robot.__exit__)
            case ["launch", "go1_real", *rest]:
                rehearse(probe, robot, rest)
            case ["launch", "sim", *rest]:
                shorter = [re.sub(r"^duration:=.*", "duration:=5", item) for item in rest]
                assert probe.launch(*shorter).wait(120) == 0
            case [command, *_]:
                added = BUDGETS.get(command, [])
                if command == "go1":
                    assert "127.0.0.1" in arguments
                    added = ["--robot-port", robot.port, "--local-port", "0"]
                assert main([*arguments, *added, "--json"]) == 0, arguments
                printed.setdefault(command, []).append(json.loads(capsys.readouterr().out))

    # The example files were computed from these values.
    fit = printed["ground"][0]
    fitted = [fit[name] for name in ("k_min", "k_max", "l_t", "c_down", "c_up")]
    assert fitted == pytest.approx([1500, 3000, 0.03, 45, 20], rel=0.05)
    assert printed["walk"][0]["verdict"]["tone"] == "good"
    assert printed["walk"][0]["end_position_m"][0] > 2.0
    for evaluation in printed["evaluate"]:
        assert evaluation["keep"]
        assert evaluation["grounds"][-1]["crossed"] == 4
    assert printed["policy"][0]["passed"]
    tuned = Policy(printed["train"][0]["policy"])
    assert tuned.metadata.provenance.recipe["ground"]["focus"]["k_min"] == fit["k_min"]
    (compared,) = printed["evaluate"][1]["compared"]
    assert compared["policy"]["sha256"] == tuned.sha256
    assert compared["grounds"][1]["falls"] == 0
    assert compared["grounds"][1]["tracking_error"] <= 0.2259
    simulated, rehearsed = printed["bag"]
    assert simulated["duration_s"] == pytest.approx(5, abs=0.5)
    assert rehearsed["tracking_error"] <= 0.2259

"""The commands of docs/walkthrough.md, taken from the page and run in its order."""

import itertools
import json
import re
import shlex
import shutil
import signal
import time

import pytest
from geometry_msgs.msg import Twist

from driver_bench import Bench
from ros_support import twist
from soft_locomotion.acceptance import trials
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_locomotion.graph.definition import go1_real_graph
from soft_locomotion.ground.files import load_ground
from soft_locomotion.sim.interface import Scene
from support import ROOT, SHIPPED_POLICY, run_command
from virtual_robot import VirtualRobot

PAGE = (ROOT / "docs" / "walkthrough.md").read_text()
SPEED = float(re.search(r"Publish ([\d.]+) m/s", PAGE)[1])
BUDGETS = {"evaluate": ["--episodes", "4"], "train": ["--minutes", "0.03"]}


def commands():
    for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL):
        for program, *arguments in map(shlex.split, block.splitlines()):
            assert program == "soft-locomotion"
            yield arguments


COMMANDS = list(commands())
PREPARATION = list(itertools.takewhile(lambda command: command[0] != "go1", COMMANDS))
REHEARSAL = COMMANDS[len(PREPARATION) :][:4]
ROBOT_ARGUMENTS = dict(argument.split(":=") for argument in REHEARSAL[2][2:])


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
            probe.node.create_timer(0.15, lambda: robot.type(buttons)),
        )
        probe.until(lambda: probe.modes[-1].data != before)
        again.cancel()
        probe.until_mode(mode)

    press(stand, "standing")
    press(walk, "walking")
    began = time.monotonic()
    repeater = probe.node.create_timer(0.05, lambda: cmd_vel.publish(twist(SPEED, 0.0, 0.0)))
    probe.pause(2.0)
    repeater.cancel()
    assert robot.wire(began + 1.0)[:, 3].mean() == pytest.approx(SPEED, abs=0.1)
    press(lie_down, "passive")
    assert "emergency_stop" not in [message.data for message in probe.modes]
    graph.send_signal(signal.SIGINT)
    assert graph.wait(30) == 0


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with the page's files, and returns its JSON."""
    for name in re.findall(r"\]\((examples/[^)]+)\)", PAGE):
        shutil.copy(ROOT / "docs" / name, tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        assert main([*arguments, *BUDGETS.get(arguments[0], []), "--json"]) == 0, arguments
        return json.loads(capsys.readouterr().out)

    return run


def test_the_walk_through_leads_from_measurements_to_a_policy_for_the_robot(
    probe, run, monkeypatch
):
    monkeypatch.setattr(trials, "_COMMANDS", trials._COMMANDS[:3])  # a sixth of the check's robots
    printed = {}
    for arguments in PREPARATION:
        if arguments[:2] == ["launch", "sim"]:
            shorter = [re.sub(r"^duration:=.*", "duration:=5", item) for item in arguments[2:]]
            assert probe.launch(*shorter).wait(120) == 0
        else:
            printed.setdefault(arguments[0], []).append(run(arguments))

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
    assert printed["bag"][0]["duration_s"] == pytest.approx(5, abs=0.5)

    # The rehearsal below has another policy, so this one meets the virtual Go1 here.
    graph = go1_real_graph(ROBOT_ARGUMENTS)
    assert Policy(graph.nodes["controller"]["policy"]).sha256 == tuned.sha256
    scene = Scene.on(load_ground(REHEARSAL[0][-1]), 0.0, 0.015)
    assert Bench(tuned, scene=scene).walking().tracking_error(2.0) <= 0.2259


@pytest.mark.real_time
def test_the_rehearsal_walks_the_virtual_go1(probe, run, tmp_path):
    """The shipped policy stands in for the tuned one, which takes long to make."""
    run(PREPARATION[0])
    policy = tmp_path / ROBOT_ARGUMENTS["policy"]
    policy.parent.mkdir(parents=True)
    shutil.copy(SHIPPED_POLICY, policy)
    virtual, check, launch, report = REHEARSAL
    with VirtualRobot(tmp_path, *virtual[2:]) as robot:
        assert "127.0.0.1" in check
        result = run_command(*check, "--robot-port", robot.port, "--local-port", 0, "--json")
        assert (result.returncode, json.loads(result.stdout)["ok"]) == (0, True), result.stdout
        rehearse(probe, robot, launch[2:])
    assert run(report)["tracking_error"] <= 0.2259

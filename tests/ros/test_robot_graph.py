"""The `go1_real` graph as real processes, in real time, against the virtual Go1."""

import os
import re
import resource
import signal
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from sensor_msgs.msg import BatteryState, JointState, Joy

from bag_support import RECORDED, figures
from robot_graph import arm, damping_delay, is_gone, launch, stack, until_stiff, wake
from ros_support import twist
from soft_locomotion.bags.analysis.reader import read_run
from support import ROOT, wait_until
from virtual_robot import spare_port

pytestmark = pytest.mark.real_time
DEADLINE = 0.1
CAUSES = {
    ("launch", signal.SIGKILL): "the launcher has died",
    ("launch", signal.SIGSTOP): "the suspension of the launcher",
    ("launch", signal.SIGINT): "the run was ended",
    ("launch", signal.SIGHUP): "the run was ended",
    ("controller", signal.SIGKILL): "the controller has died|stale joint targets",
    ("controller", signal.SIGSTOP): "stale joint targets",
    ("go1_hardware", signal.SIGKILL): "go1_hardware node has died",
    ("go1_hardware", signal.SIGSTOP): "stale joint targets|has no samples",
    ("go1_hardware", signal.SIGTERM): "the run was ended",
    ("loop", signal.SIGKILL): "the watchdog took over",
    ("loop", signal.SIGSTOP): "the watchdog took over",
    ("watchdog", signal.SIGKILL): "the watchdog is not answering",
    ("watchdog", signal.SIGSTOP): "the watchdog is not answering",
}


@pytest.mark.parametrize(("link", "humble"), [("udp", False), ("sdk", False), ("udp", True)])
def test_the_graph_stands_walks_and_lays_down_the_virtual_go1(
    probe, robot, link, humble, monkeypatch
):
    if humble:
        monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "humble"), prepend=":")
    battery, statuses = (
        probe.listen(BatteryState, "battery_state"),
        probe.listen(DiagnosticArray, "/diagnostics"),
    )
    cmd_vel, command = probe.node.create_publisher(Twist, "cmd_vel", 10), (0.7, -0.3, 0.5)
    graph = launch(probe, robot, link=link)
    probe.until(lambda: battery and cmd_vel.get_subscription_count())
    assert battery[-1].percentage == pytest.approx(0.9)
    assert not robot.wire()[:, 1].any()

    arm(probe, "standing")
    assert probe.call("walk").success
    began = time.monotonic()
    cmd_vel.publish(twist(*command))
    repeater = probe.node.create_timer(0.1, lambda: cmd_vel.publish(twist(*command)))
    probe.until(lambda: time.monotonic() > began + 5.0)
    repeater.cancel()
    assert probe.call("lie_down").success
    probe.until_mode("passive")
    walked = robot.wire(began)
    walked = walked[walked[:, 0] < began + 5.0]
    assert np.linalg.norm(walked[:, 3:6] - command, axis=1).mean() <= 0.2259
    assert np.diff(walked[:, 0]).max() < DEADLINE
    assert "emergency_stop" not in [message.data for message in probe.modes]
    assert robot.wire()[-1, 6] < 0.1
    values = {
        pair.key: pair.value for m in statuses for status in m.status for pair in status.values
    }
    assert values["link"] == link
    assert "state_to_command_p99_ms" in values
    assert 15.0 <= float(values["round_trip_ms"]) <= 20.0
    graph.send_signal(signal.SIGINT)
    assert graph.wait(30) == 0


@pytest.mark.parametrize(
    ("victim", "number", "link"),
    [
        *[
            (victim, number, "udp")
            for victim in ("launch", "controller", "go1_hardware", "loop", "watchdog")
            for number in (signal.SIGKILL, signal.SIGSTOP)
        ],
        ("loop", signal.SIGKILL, "sdk"),
        ("loop", signal.SIGSTOP, "sdk"),
        ("launch", signal.SIGINT, "udp"),
        ("launch", signal.SIGHUP, "udp"),
        ("go1_hardware", signal.SIGTERM, "sdk"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_damping_comes_within_100_ms_and_stays(probe, robot, victim, number, link):
    graph = launch(probe, robot, link=link, record=True)
    arm(probe)
    processes = stack(graph.pid)
    until_stiff(robot)
    struck = time.monotonic()
    os.kill(processes[victim], number)
    try:
        assert 0.0 < damping_delay(robot, struck) < DEADLINE
    finally:
        wake(processes[victim])
    if number == signal.SIGSTOP and victim != "loop":
        probe.until_mode("emergency_stop")
        woken = time.monotonic()
        wait_until(lambda: len(robot.wire(woken)) > 200)
        assert "emergency stop: " in probe.output()
    graph.terminate()
    wait_until(lambda: all(map(is_gone, processes.values())))
    assert not robot.wire(struck + DEADLINE)[:, 1].any()
    (bag,) = probe.folder.glob("runs/run_*")
    stops = [event.message for event in read_run(bag).events if event.is_stop]
    assert re.search(CAUSES[victim, number], stops[0]), stops
    assert number != signal.SIGKILL or victim == "watchdog" or graph.wait(30) != 0


def test_the_watchdog_alone_damps_when_everything_else_is_suspended(probe, robot):
    graph = launch(probe, robot)
    arm(probe)
    suspended = [pid for name, pid in stack(graph.pid).items() if name != "watchdog"]
    until_stiff(robot)
    struck = time.monotonic()
    for pid in suspended:
        os.kill(pid, signal.SIGSTOP)
    try:
        assert damping_delay(robot, struck) < DEADLINE
    finally:
        for pid in suspended:
            wake(pid)
    assert graph.wait(30) == 2
    assert "the watchdog took over" in probe.output()
    assert not robot.wire(struck + DEADLINE)[:, 1].any()


def test_the_remote_is_obeyed_while_ros_hangs(probe, robot):
    """The robot is passive, as a hung node would stop an active one before any finger could."""
    graph = launch(probe, robot)
    probe.until_mode("passive")
    wait_until(lambda: len(robot.wire()) > 1)  # the robot is silent until the driver has called it
    node = stack(graph.pid)["go1_hardware"]
    os.kill(node, signal.SIGSTOP)
    try:
        robot.type("press B")
        pressed = time.monotonic()
        wait_until(lambda: len(robot.wire(pressed)) > 200)
    finally:
        wake(node)
    probe.until(lambda: "emergency stop: requested by the remote" in probe.output())


def test_a_gamepad_stands_and_stops_the_robot(probe, robot):
    joy = probe.node.create_publisher(Joy, "joy", 10)
    launch(probe, robot)
    probe.until_mode("passive")

    def press(*indices):
        joy.publish(Joy(buttons=[0] * 11))
        joy.publish(Joy(buttons=[int(index in indices) for index in range(11)]))

    probe.until(lambda: press(5, 0) or probe.modes[-1].data == "standing_up")
    until_stiff(robot)
    struck = time.monotonic()
    press(1)
    assert damping_delay(robot, struck) < DEADLINE
    probe.until(lambda: "emergency stop: requested by the gamepad" in probe.output())


def test_another_graph_or_node_is_refused_and_the_robot_keeps_its_torque(probe, robot):
    launch(probe, robot)
    arm(probe)
    until_stiff(robot)
    began = time.monotonic()
    address = {"robot_ip": "127.0.0.1", "robot_port": spare_port(), "local_port": 0}
    arguments = [f"{name}:={value}" for name, value in address.items()]
    newcomers = [
        (lambda: probe.launch(), "give the simulation another"),
        (lambda: probe.launch(*arguments, graph="go1_real"), "end that run first"),
        (lambda: probe.start_node("controller", simulated=True), "give the simulation another"),
        (lambda: probe.start_node("go1_hardware", **address), "end that run first"),
    ]
    for start, advice in newcomers:
        before = len(probe.output())
        assert start().wait(60) == 2
        refusal = f"go1_hardware node is running in the namespace {probe.namespace}; {advice}"
        assert refusal in probe.output()[before:]
    assert robot.wire(began)[:, 1].all()
    assert "emergency stop" not in probe.output()


def test_a_replay_beside_the_robot_is_refused_and_is_never_heard(probe, robot):
    launch(probe, robot)
    probe.until_mode("passive")
    replay = probe.launch(f"bag:={RECORDED}", graph="replay")
    publishers = set()

    def count_publishers():
        names = map(probe.node.resolve_topic_name, ("joint_states", "joint_targets", "mode"))
        publishers.update(map(probe.node.count_publishers, names))
        return replay.poll() is not None

    probe.until(count_publishers)
    assert (replay.returncode, max(publishers)) == (2, 1)
    assert "give the replay another" in probe.output()
    assert not robot.wire()[:, 1].any()


def test_the_robot_is_recorded_by_default_and_outlives_its_recorder(probe, robot):
    graph = launch(probe, robot, record=True)
    arm(probe)
    until_stiff(robot)
    probe.until(lambda: "recording to" in probe.output())
    recorder, began = stack(graph.pid)["recorder"], time.monotonic()
    (file,) = probe.folder.glob("runs/run_*/*.mcap")

    os.kill(recorder, signal.SIGSTOP)
    try:  # for longer than the second after which the middleware gives up on a reader
        wait_until(lambda: len(robot.wire(began)) > 1500)
    finally:
        wake(recorder)
    full = file.stat().st_size + 100_000
    resource.prlimit(recorder, resource.RLIMIT_FSIZE, (full, full))
    probe.until(lambda: "has stopped: File too large. The robot goes on." in probe.output())
    os.kill(recorder, signal.SIGKILL)
    probe.until(lambda: "the recorder has ended" in probe.output())
    killed = time.monotonic()
    wait_until(lambda: len(robot.wire(killed)) > 750)

    wire = robot.wire(began)
    assert wire[:, 1].all()
    assert np.diff(wire[:, 0]).max() < DEADLINE
    graph.send_signal(signal.SIGINT)
    assert graph.wait(30) == 128 + signal.SIGKILL  # a node has died
    values = figures(file.parent)
    assert "standing_up" in [span["mode"] for span in values["modes"]]
    assert values["battery"]["last_charge"] == pytest.approx(0.9)
    assert values["configuration"]["arguments"]["robot_port"] == int(robot.port)


@pytest.mark.parametrize("topic", ["joint_states", "joint_targets"])
def test_a_second_publisher_stops_the_robot_and_keeps_it_down(probe, robot, topic):
    launch(probe, robot)
    arm(probe)
    until_stiff(robot)
    probe.node.create_publisher(JointState, topic, 10)
    probe.until_mode("emergency_stop")
    assert probe.call("clear_estop").success
    assert f"a second publisher of {topic}" in probe.call("stand").message
    assert robot.wire()[-1, 1] == 0.0


def test_at_the_end_of_its_duration_the_robot_lies_down(probe, robot):
    graph = launch(probe, robot, "duration:=7")
    arm(probe)
    assert graph.wait(60) == 0
    wire = robot.wire()
    last_stiff = np.flatnonzero(wire[:, 1])[-1]
    assert wire[:, 6].max() > 0.2
    assert (wire[last_stiff, 1] < 1.0, wire[last_stiff, 6] < 0.1) == (True, True)

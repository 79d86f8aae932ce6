"""The `go1_real` graph as real processes, in real time, against the virtual Go1.

A graph takes seconds to start, so a test gets the last test's if that one left it running. Each
test also passes alone. They are in the order that needs the fewest starts and the least waiting.
"""

import fcntl
import math
import os
import re
import resource
import subprocess
import time
from signal import SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import ListParameters
from sensor_msgs.msg import BatteryState, JointState, Joy
from std_srvs.srv import Trigger

from bag_support import RECORDED, figures
from robot_graph import RobotGraph, frozen, is_gone
from ros_support import twist
from soft_locomotion.bags.storage.full_rate import read_full_rate
from soft_locomotion.bags.storage.reading import Bag
from support import wait_until
from virtual_robot import VirtualRobot, spare_port

pytestmark = pytest.mark.real_time
DEADLINE = 0.1
MAX_SPEED = 0.8


@pytest.fixture(scope="module")
def running(ros, tmp_path_factory):
    """Holds the one graph that runs, if any."""
    with VirtualRobot(tmp_path_factory.mktemp("first")):  # compiles the engine
        pass
    graphs = []
    yield graphs
    if graphs:
        graphs.pop().close()


@pytest.fixture
def start(running, tmp_path, request):
    """Gives a graph with those launch arguments."""

    def start(*more, link="udp", output=None):
        arguments = (f"link:={link}", f"max_speed:={MAX_SPEED}", *more)
        if running and running[0].arguments != arguments:
            running.pop().close()
        if running:
            running[0].begin_test()
        else:
            running.append(RobotGraph(tmp_path, *arguments, output=output))
        return running[0]

    failures = request.session.testsfailed
    yield start
    for graph in running[:]:
        if request.session.testsfailed > failures or graph.launcher.poll() is not None:
            running.pop().close()
        print(graph.output())
        assert "Traceback" not in graph.output()


@pytest.fixture
def graph(start):
    return start()


def test_a_replay_beside_the_robot_is_refused_and_is_never_heard(graph):
    graph.until_mode("passive")
    replay = graph.launch(f"bag:={RECORDED}", graph="replay")
    publishers = set()

    def count_publishers():
        names = map(graph.node.resolve_topic_name, ("joint_states", "joint_targets", "mode"))
        publishers.update(map(graph.node.count_publishers, names))
        return replay.poll() is not None

    graph.until(count_publishers)
    assert (replay.returncode, max(publishers)) == (2, 1)
    assert "give the replay another" in graph.output()
    assert not graph.robot.wire(graph.test_began)[:, 1].any()


def test_a_gamepad_stands_and_stops_the_robot(graph):
    joy = graph.node.create_publisher(Joy, "joy", 10)
    graph.until_mode("passive")

    def press(*indices):
        joy.publish(Joy(buttons=[0] * 11))
        joy.publish(Joy(buttons=[int(index in indices) for index in range(11)]))

    graph.until(lambda: press(5, 0) or graph.mode() == "standing_up")
    graph.until_stiff()
    struck = time.monotonic()
    press(1)
    assert graph.damping_delay(struck) < DEADLINE
    graph.until(lambda: "emergency stop: requested by the gamepad" in graph.output())


@pytest.mark.parametrize("topic", ["joint_states", "joint_targets"])
def test_a_second_publisher_stops_the_robot_and_keeps_it_down(graph, topic):
    graph.until_stiff()
    graph.node.create_publisher(JointState, topic, 10)
    graph.until_mode("emergency_stop")
    assert graph.call("clear_estop").success
    assert f"a second publisher of {topic}" in graph.call("stand").message
    assert graph.robot.wire()[-1, 1] == 0.0


def test_the_remote_is_obeyed_while_ros_hangs(graph):
    """The robot is passive, as a hung node would stop an active one before any finger could."""
    graph.until_accepted("clear_estop")
    graph.until_mode("passive")
    graph.until_packets(2)  # the robot is silent until the driver has called it
    with frozen(graph.pids()["go1_hardware"]):
        graph.robot.type("press B")
        graph.until_packets(200)
    graph.until(lambda: "emergency stop: requested by the remote" in graph.output())


@pytest.mark.parametrize(
    ("victim", "cause"),
    [
        ("go1_hardware", "stale joint targets|has no samples"),
        ("launch", "the suspension of the launcher"),
        ("controller", "stale joint targets"),
        ("watchdog", "the watchdog is not answering"),
    ],
)
def test_after_a_freeze_damping_comes_within_100_ms_and_stays(graph, victim, cause):
    graph.until_stiff()
    pid = graph.pids()[victim]
    struck = time.monotonic()
    with frozen(pid):
        assert 0.0 < graph.damping_delay(struck) < DEADLINE
    graph.until_mode("emergency_stop")
    graph.until_packets(200)
    assert "emergency stop: " in graph.output()
    assert re.search(cause, wait_until(lambda: graph.recorded_stop(struck)))
    assert not graph.robot.wire(struck + DEADLINE)[:, 1].any()


def test_only_a_stop_is_obeyed_after_a_suspension(graph):
    graph.until_stiff()
    clients = [graph.node.create_client(Trigger, name) for name in ("clear_estop", "stand")]
    graph.until(lambda: all(client.service_is_ready() for client in clients))
    with frozen(graph.pids()["go1_hardware"]):
        graph.until_packets(100)
        damped = time.monotonic()
        calls = [client.call_async(Trigger.Request()) for client in clients]
        graph.until_packets(750)
    graph.until(lambda: all(call.done() for call in calls))
    # A caller that has been waiting to find the node sends only now.
    for reply in (*(call.result() for call in calls), graph.call("clear_estop")):
        assert (reply.success, "may be an old request" in reply.message) == (False, True)
    assert graph.call("estop").success
    graph.until_mode("emergency_stop")
    assert not graph.robot.wire(damped)[:, 1].any()
    graph.until_accepted("clear_estop")  # the refusal ends; the next tests share this graph


def test_another_graph_or_node_is_refused_and_the_robot_keeps_its_torque(graph):
    graph.until_stiff()
    began = time.monotonic()
    address = {"robot_ip": "127.0.0.1", "robot_port": spare_port(), "local_port": 0}
    arguments = [f"{name}:={value}" for name, value in address.items()]
    newcomers = [
        graph.launch(),
        graph.launch(*arguments, graph="go1_real"),
        graph.start_node("controller", simulated=True),
        graph.start_node("go1_hardware", **address),
    ]
    assert [newcomer.wait(60) for newcomer in newcomers] == [2] * 4
    refusal = f"go1_hardware node is running in the namespace {graph.namespace}; "
    speakers = r"(soft-locomotion|controller|go1_hardware): a robot's "
    assert set(re.findall(f"{speakers}{refusal}([^,]*)", graph.output())) == {
        ("soft-locomotion", "give the simulation another"),
        ("soft-locomotion", "end that run first"),
        ("controller", "give the simulation another"),
        ("go1_hardware", "end that run first"),
    }
    assert graph.robot.wire(began)[:, 1].all()
    assert "emergency stop" not in graph.output()


def test_a_caller_that_cannot_be_answered_yet_does_not_stop_the_robot(graph):
    """A latched client's call arrives, and its reader never matches, as a new one's for a time."""
    graph.until_stiff()
    services = [(Trigger, "stand"), (ListParameters, "controller/list_parameters")]
    clients = [
        graph.node.create_client(*service, qos_profile=graph.latched) for service in services
    ]
    for _ in range(5):
        for client in clients:
            client.call_async(client.srv_type.Request())
        graph.until_packets(200)
    assert "emergency stop" not in graph.output()
    for client in clients:
        graph.node.destroy_client(client)
    assert graph.call("stand").success


def test_a_walking_robot_follows_the_right_input_and_survives_the_wrong_ones(graph):
    commands, node = graph.listen(TwistStamped, "controller/command", 1), graph.node
    joy = node.create_publisher(Joy, "joy", 10)
    graph.until_stiff()
    graph.until_mode("standing")
    assert graph.call("walk").success

    def follows(*velocity):
        def newest():
            given = commands[-1].twist
            return given.linear.x, given.linear.y, given.angular.z

        commands.clear()
        graph.until(lambda: commands and newest() == pytest.approx(velocity))

    def publish(message):
        publisher = node.create_publisher(type(message), "cmd_vel", 10)
        timer = node.create_timer(0.1, lambda: publisher.publish(message))
        return lambda: (node.destroy_timer(timer), node.destroy_publisher(publisher))

    stop = publish(twist(math.nan, 0.0, 0.0))
    graph.until(lambda: "cmd_vel is not finite" in graph.output())
    stop()
    stop = publish(twist(1.2, 0.0, 0.0))
    follows(MAX_SPEED, 0.0, 0.0)
    stop_other = publish(Twist())
    graph.until(lambda: "two publishers send different velocities" in graph.output())
    follows(0.0, 0.0, 0.0)
    graph.until_packets(250)
    assert not any(command.twist.linear.x for command in commands)
    stop_other()
    stop()
    stop = publish(TwistStamped(twist=twist(0.0, 0.3, 0.0)))
    follows(0.0, 0.3, 0.0)
    graph.robot.type("hold L1")
    follows(0.0, 0.0, 0.0)
    graph.robot.type("sticks -1 0 0")
    follows(-MAX_SPEED, 0.0, 0.0)
    graph.robot.type("hold\nsticks 0 0 0")
    follows(0.0, 0.3, 0.0)
    stop()
    wireless = Joy(buttons=[int(at == 4) for at in range(15)], axes=[0.0] * 6)
    graph.until(lambda: joy.publish(wireless) or "15 buttons and 6 axes" in graph.output())
    assert [message.data for message in graph.modes][-2:] == ["standing", "walking"]


def check_walking(graph, link):
    robot, command = graph.robot, (0.7, -0.3, 0.5)
    battery = graph.listen(BatteryState, "battery_state")
    statuses = graph.listen(DiagnosticArray, "/diagnostics")
    cmd_vel = graph.node.create_publisher(Twist, "cmd_vel", 10)
    graph.until(lambda: graph.mode() and battery and cmd_vel.get_subscription_count())
    assert battery[-1].percentage == pytest.approx(0.9)
    if graph.mode() == "emergency_stop":
        graph.until_accepted("clear_estop")
        graph.until_mode("passive")
        del graph.modes[:-1]
    assert graph.mode() != "passive" or not robot.wire(graph.test_began)[:, 1].any()

    graph.until_accepted("stand")
    graph.until_mode("standing")
    assert graph.call("walk").success
    began = time.monotonic()
    cmd_vel.publish(twist(*command))
    repeater = graph.node.create_timer(0.1, lambda: cmd_vel.publish(twist(*command)))
    graph.pause(5.0)
    repeater.cancel()
    walked = robot.wire(began)
    assert np.linalg.norm(walked[:, 3:6] - command, axis=1).mean() <= 0.2259
    assert np.diff(walked[:, 0]).max() < DEADLINE
    assert "emergency_stop" not in [message.data for message in graph.modes]
    values = {
        pair.key: pair.value for m in statuses for status in m.status for pair in status.values
    }
    assert values["link"] == link
    assert "state_to_command_p99_ms" in values
    assert 15.0 <= float(values["round_trip_ms"]) <= 20.0


def test_the_robot_tracks_cmd_vel(graph):
    check_walking(graph, "udp")


def test_the_robot_is_recorded_by_default_and_outlives_its_recorder(graph):
    graph.until_stiff()
    (file,) = wait_until(lambda: list(graph.folder.glob("runs/run_*/*.mcap")))
    recorder, began = graph.pids()["recorder"], time.monotonic()
    with frozen(recorder):  # for longer than the second after which DDS gives up on a reader
        graph.until_packets(1500)
        caught_up = file.stat().st_size + 2_000_000  # those 3 s take about half of that
    graph.until(lambda: file.stat().st_size > caught_up)
    full = file.stat().st_size + 100_000
    resource.prlimit(recorder, resource.RLIMIT_FSIZE, (full, full))
    graph.until(lambda: "has stopped: File too large. The robot goes on." in graph.output())
    os.kill(recorder, SIGKILL)
    graph.until(lambda: "the recorder has ended" in graph.output())
    graph.until_packets(750)

    wire = graph.robot.wire(began)
    assert wire[:, 1].all()
    assert np.diff(wire[:, 0]).max() < DEADLINE
    graph.launcher.send_signal(SIGINT)
    assert graph.launcher.wait(30) == 128 + SIGKILL  # a node has died
    states, commands = read_full_rate(Bag(file.parent).messages(), graph.namespace)
    frozen_at = began - time.monotonic() + time.time()
    assert np.sum((frozen_at < commands.time) & (commands.time < frozen_at + 2.5)) > 1100
    assert np.sum((frozen_at < states.time) & (states.time < frozen_at + 2.5)) > 2200
    values = figures(file.parent)
    assert "standing_up" in [span["mode"] for span in values["modes"]]
    assert values["battery"]["last_charge"] == pytest.approx(0.9)
    assert values["configuration"]["arguments"]["robot_port"] == int(graph.robot.port)


def test_on_humble_through_the_sdk_the_robot_stands_tracks_cmd_vel_and_lies_down(start):
    graph = start(link="sdk")
    check_walking(graph, "sdk")
    assert graph.call("lie_down").success
    graph.until_mode("passive")
    assert "emergency_stop" not in [message.data for message in graph.modes]
    assert graph.robot.wire()[-1, 6] < 0.1


def check_the_end(graph, pids, struck, cause):
    """All processes end, the robot gets no more torque, and the bag has the cause."""
    wait_until(lambda: all(map(is_gone, pids.values())))
    graph.launcher.wait(30)
    assert not graph.robot.wire(struck + DEADLINE)[:, 1].any()
    assert re.search(cause, graph.recorded_stop(struck))


@pytest.mark.parametrize(
    ("victim", "number", "link", "cause", "status"),
    [
        ("loop", SIGKILL, "sdk", "the watchdog took over", 2),
        ("loop", SIGSTOP, "sdk", "the watchdog took over", 2),
        ("go1_hardware", SIGTERM, "sdk", "the run was ended", 0),
        ("launch", SIGINT, "udp", "the run was ended", 0),
        ("launch", SIGHUP, "udp", "the run was ended", 0),
        ("controller", SIGKILL, "udp", "the controller has died|stale joint targets", 137),
        ("go1_hardware", SIGKILL, "udp", "go1_hardware node has died", 137),
        ("loop", SIGKILL, "udp", "the watchdog took over", 2),
        ("watchdog", SIGKILL, "udp", "the watchdog is not answering", 0),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_after_a_kill_damping_comes_within_100_ms_and_stays(
    start, victim, number, link, cause, status
):
    graph = start(link=link)
    graph.until_stiff()
    pids = graph.pids()
    struck = time.monotonic()
    os.kill(pids[victim], number)
    assert 0.0 < graph.damping_delay(struck) < DEADLINE
    if victim == "watchdog":  # the only one that the graph outlasts
        graph.launcher.terminate()
    check_the_end(graph, pids, struck, cause)
    assert graph.launcher.returncode == status


def test_the_watchdog_alone_damps_when_everything_else_is_frozen(graph):
    graph.until_stiff()
    pids = graph.pids()
    struck = time.monotonic()
    with frozen(*(pid for name, pid in pids.items() if name != "watchdog")):
        assert 0.0 < graph.damping_delay(struck) < DEADLINE
    check_the_end(graph, pids, struck, "the watchdog took over")
    assert graph.launcher.returncode == 2
    assert "the watchdog took over" in graph.output()


def test_a_killed_launcher_stops_the_robot_in_time_even_if_it_gets_no_turn_to_die(graph):
    graph.until_stiff()
    pids, core = graph.pids(), {max(os.sched_getaffinity(0))}
    for thread in map(int, os.listdir(f"/proc/{graph.launcher.pid}/task")):  # noqa: PTH208
        os.sched_setaffinity(thread, core)
        os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
    busy = subprocess.Popen(["sh", "-c", "while :; do :; done"])
    try:
        os.sched_setaffinity(busy.pid, core)
        struck = time.monotonic()
        graph.launcher.kill()
        assert 0.0 < graph.damping_delay(struck) < DEADLINE
    finally:
        busy.kill()
        busy.wait()
    check_the_end(graph, pids, struck, "the launcher has died")
    assert "emergency stop: the launcher has died" in graph.output()


def test_the_robot_stands_and_lies_down_after_its_duration_though_the_terminal_is_stuck(start):
    unread, terminal = os.pipe()
    try:
        os.write(terminal, bytes(fcntl.fcntl(terminal, fcntl.F_SETPIPE_SZ, 4096)))
        graph = start("duration:=7", "record:=false", output=terminal)
        logged = graph.listen(Log, "/rosout")
        cmd_vel = graph.node.create_publisher(Twist, "cmd_vel", 10)
        graph.until_accepted("stand")
        graph.until(
            lambda: (
                cmd_vel.publish(twist(math.nan, 0.0, 0.0))
                or any("not finite" in line.msg for line in logged)
            )
        )
        graph.until_mode("standing")
        graph.until_mode("lying_down")
        os.read(unread, 4096)
        assert graph.launcher.wait(60) == 0
    finally:
        os.close(unread)
        os.close(terminal)
    wire = graph.robot.wire()
    last_stiff = np.flatnonzero(wire[:, 1])[-1]
    assert wire[:, 6].max() > 0.2
    assert (wire[last_stiff, 1] < 1.0, wire[last_stiff, 6] < 0.1) == (True, True)

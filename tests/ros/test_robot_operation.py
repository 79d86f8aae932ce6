"""What operators and their programs do to the `go1_real` graph, which must not upset the robot."""

import fcntl
import math
import os
import signal
import subprocess
import time

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import ListParameters
from sensor_msgs.msg import Joy
from std_srvs.srv import Trigger

from robot_graph import arm, damping_delay, launch, stack, until_stiff, wake
from ros_support import twist
from support import COMMAND, DATA, wait_until

pytestmark = pytest.mark.real_time


def spin_for_packets(probe, robot, count):
    began = time.monotonic()
    probe.until(lambda: time.monotonic() > began + count / 500 and len(robot.wire(began)) > count)


def test_a_walking_robot_follows_the_right_input_and_survives_the_wrong_ones(probe, robot):
    commands = probe.listen(TwistStamped, "controller/command", 1)
    node = probe.node
    joy = node.create_publisher(Joy, "joy", 10)
    launch(probe, robot, "max_speed:=0.5")
    arm(probe, "standing")
    assert probe.call("walk").success

    def follows(*velocity):
        def newest():
            given = commands[-1].twist
            return given.linear.x, given.linear.y, given.angular.z

        commands.clear()
        probe.until(lambda: commands and newest() == pytest.approx(velocity))

    def publish(message):
        publisher = node.create_publisher(type(message), "cmd_vel", 10)
        timer = node.create_timer(0.1, lambda: publisher.publish(message))
        return lambda: (node.destroy_timer(timer), node.destroy_publisher(publisher))

    stop = publish(twist(math.nan, 0.0, 0.0))
    probe.until(lambda: "cmd_vel is not finite" in probe.output())
    stop()
    stop = publish(twist(0.8, 0.0, 0.0))
    follows(0.5, 0.0, 0.0)
    stop_other = publish(Twist())
    probe.until(lambda: "two publishers send different velocities" in probe.output())
    follows(0.0, 0.0, 0.0)
    spin_for_packets(probe, robot, 250)
    assert not any(command.twist.linear.x for command in commands)
    stop_other()
    stop()
    stop = publish(TwistStamped(twist=twist(0.0, 0.3, 0.0)))
    follows(0.0, 0.3, 0.0)
    robot.type("hold L1")
    follows(0.0, 0.0, 0.0)
    robot.type("sticks -1 0 0")
    follows(-0.5, 0.0, 0.0)
    robot.type("hold")
    follows(0.0, 0.3, 0.0)
    stop()
    wireless = Joy(buttons=[int(at == 4) for at in range(15)], axes=[0.0] * 6)
    probe.until(lambda: joy.publish(wireless) or "15 buttons and 6 axes" in probe.output())
    assert [message.data for message in probe.modes][-2:] == ["standing", "walking"]


def test_a_caller_that_cannot_be_answered_yet_does_not_stop_the_robot(probe, robot):
    """A latched client's call arrives, and its reader never matches, as a new one's for a time."""
    launch(probe, robot)
    arm(probe)
    until_stiff(robot)
    services = [(Trigger, "stand"), (ListParameters, "controller/list_parameters")]
    clients = [
        probe.node.create_client(*service, qos_profile=probe.latched) for service in services
    ]
    for _ in range(5):
        for client in clients:
            client.call_async(client.srv_type.Request())
        spin_for_packets(probe, robot, 200)
    assert "emergency stop" not in probe.output()
    for client in clients:
        probe.node.destroy_client(client)
    assert probe.call("stand").success


def test_a_terminal_that_takes_no_output_does_not_stop_the_robot(probe, robot):
    logged = probe.listen(Log, "/rosout")
    cmd_vel = probe.node.create_publisher(Twist, "cmd_vel", 10)
    (probe.folder / "output.txt").touch()
    unread, terminal = os.pipe()
    os.write(terminal, bytes(fcntl.fcntl(terminal, fcntl.F_SETPIPE_SZ, 4096)))
    address = ["robot_ip:=127.0.0.1", f"robot_port:={robot.port}", "local_port:=0", "record:=false"]
    command = [*COMMAND, "launch", "go1_real", f"namespace:={probe.namespace}", *address]
    probe.processes.append(subprocess.Popen(command, stdout=terminal, stderr=terminal))
    try:
        robot.wait_until_listening()
        arm(probe)
        probe.until(
            lambda: (
                cmd_vel.publish(twist(math.nan, 0.0, 0.0))
                or any("not finite" in line.msg for line in logged)
            )
        )
        probe.until_mode("standing")
    finally:
        os.close(unread)
        os.close(terminal)


def test_only_a_stop_is_obeyed_after_a_suspension(probe, robot):
    graph = launch(probe, robot)
    arm(probe)
    until_stiff(robot)
    node = stack(graph.pid)["go1_hardware"]
    clients = [probe.node.create_client(Trigger, name) for name in ("clear_estop", "stand")]
    probe.until(lambda: all(client.service_is_ready() for client in clients))
    os.kill(node, signal.SIGSTOP)
    try:
        spin_for_packets(probe, robot, 100)
        damped = time.monotonic()
        calls = [client.call_async(Trigger.Request()) for client in clients]
        spin_for_packets(probe, robot, 750)
    finally:
        wake(node)
    probe.until(lambda: all(call.done() for call in calls))
    # A caller that has been waiting to find the node sends only now.
    for reply in (*(call.result() for call in calls), probe.call("clear_estop")):
        assert (reply.success, "may be an old request" in reply.message) == (False, True)
    assert probe.call("estop").success
    assert not robot.wire(damped)[:, 1].any()


def test_a_launcher_that_gets_no_turn_to_die_still_stops_the_robot_in_time(probe, robot):
    graph = launch(probe, robot)
    arm(probe)
    until_stiff(robot)
    core = {max(os.sched_getaffinity(0))}
    for thread in map(int, os.listdir(f"/proc/{graph.pid}/task")):  # noqa: PTH208
        os.sched_setaffinity(thread, core)
        os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
    busy = subprocess.Popen(["sh", "-c", "while :; do :; done"])
    try:
        os.sched_setaffinity(busy.pid, core)
        struck = time.monotonic()
        graph.kill()
        assert damping_delay(robot, struck) < 0.1
    finally:
        busy.kill()
        busy.wait()
    wait_until(lambda: "emergency stop: the launcher has died" in probe.output())


@pytest.mark.parametrize(
    ("policy", "why"),
    [("go1_rigid", "has failed its check"), (DATA / "run_v1" / "policy.onnx", "not been checked")],
    ids=["failed", "never checked"],
)
def test_a_policy_that_has_not_passed_is_refused_before_any_packet(probe, robot, policy, why):
    assert launch(probe, robot, f"policy:={policy}").wait(60) == 2
    address = {"robot_ip": "127.0.0.1", "robot_port": robot.port, "local_port": 0}
    assert probe.start_node("go1_hardware", policy=policy, **address).wait(60) == 2
    assert probe.output().count(why) == probe.output().count("soft-locomotion policy check /") == 2
    assert not np.size(robot.wire())

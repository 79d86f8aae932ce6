import itertools
import json
import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState

from ros_support import twist
from support import ROOT, edited_policy, run_command


def seconds(message):
    return round(message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec, 6)


def planar(odometry):
    return np.array(
        [(t.linear.x, t.linear.y, t.angular.z) for t in (m.twist.twist for m in odometry)]
    )


def drive(probe, truth, duration, publisher=None, message=None):
    """Let simulated time pass, repeating `message`; return the truth in that time."""
    first = len(truth)
    for step in range(10, round(100 * duration) + 1, 10):
        if publisher:
            publisher.publish(message)
        probe.until(lambda step=step: len(truth) >= first + step)
    return truth[first:]


@pytest.mark.real_time  # cmd_vel expires if this process stalls for half a second
def test_the_robot_stands_on_request_tracks_cmd_vel_and_lies_down(probe):
    truth, estimate = probe.listen(Odometry, "ground_truth/odom"), probe.listen(Odometry, "odom")
    clock, imu = probe.listen(Clock, "/clock"), probe.listen(Imu, "imu/data")
    cmd_vel, command = probe.node.create_publisher(Twist, "cmd_vel", 10), (0.6, -0.2, 0.4)
    graph = probe.launch("demo:=false")
    probe.until_mode("passive")
    probe.until(lambda: estimate and imu and clock and cmd_vel.get_subscription_count())
    assert drive(probe, truth, 0.5, cmd_vel, twist(*command))[-1].pose.pose.position.z < 0.1
    assert imu[-1].linear_acceleration.z == pytest.approx(9.81, abs=0.1)
    assert (imu[-1].header.frame_id, round(imu[-1].orientation.w, 2)) == ("imu_link", 1.0)
    refusal = probe.call("walk")
    assert (refusal.success, refusal.message) == (
        False,
        "cannot walk while passive: it has to be standing",
    )

    probe.until(lambda: probe.call("stand").success)
    probe.until_mode("standing")
    assert np.abs(planar(drive(probe, truth, 1.5, cmd_vel, twist(*command))[-50:])).max() < 0.1
    assert probe.call("walk").success
    walked = planar(drive(probe, truth, 5.0, cmd_vel, twist(*command)))
    assert np.linalg.norm(walked - command, axis=1).mean() <= 0.2259
    np.testing.assert_allclose(planar(estimate[-200:]).mean(axis=0), command, atol=0.1)
    assert np.abs(planar(drive(probe, truth, 2.5)[-50:])).max() < 0.1, "cmd_vel did not expire"

    not_finite = drive(probe, truth, 1.0, cmd_vel, twist(0.5, float("nan"), 0.0))
    assert np.abs(planar(not_finite)).max() < 0.1
    assert probe.output().count("cmd_vel is not finite") == 1

    assert probe.call("lie_down").success
    probe.until_mode("passive")
    assert drive(probe, truth, 0.2)[-1].pose.pose.position.z < 0.1
    modes = ["passive", "standing_up", "standing", "walking", "lying_down", "passive"]
    assert [message.data for message in probe.modes] == modes
    assert {(m.clock.sec, m.clock.nanosec) for m in clock} >= {(truth[-50].header.stamp.sec, 0)}
    graph.send_signal(signal.SIGINT)
    assert graph.wait(30) == 0
    assert "without a fall" in probe.output()


def test_on_humble_the_demo_walks_until_the_first_cmd_vel_and_estop_latches(probe, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "humble"), prepend=":")
    truth, statuses = (
        probe.listen(Odometry, "ground_truth/odom"),
        probe.listen(DiagnosticArray, "/diagnostics"),
    )
    cmd_vel = probe.node.create_publisher(TwistStamped, "cmd_vel", qos_profile_sensor_data)
    probe.launch("cmd_vel_stamped:=true")
    probe.until_mode("walking")
    assert planar(drive(probe, truth, 2.0))[-100:, 0].mean() > 0.4
    assert "walking        command +0.60" in probe.output()
    probe.until(cmd_vel.get_subscription_count)
    backwards = drive(probe, truth, 2.0, cmd_vel, TwistStamped(twist=twist(-0.4, 0.0, 0.0)))
    assert planar(backwards)[-100:, 0].mean() == pytest.approx(-0.4, abs=0.1)
    assert np.abs(planar(drive(probe, truth, 2.5)[-50:])).max() < 0.1, "the demo came back"
    rival = probe.node.create_publisher(TwistStamped, "cmd_vel", 10)
    while "two publishers send different velocities" not in probe.output():
        rival.publish(TwistStamped(twist=twist(0.4, 0.0, 0.0)))
        assert seconds(drive(probe, truth, 0.1, cmd_vel, TwistStamped())[-1]) < 60.0
    assert probe.output().count("rclpy acts as Humble's") == 3

    assert probe.call("estop").success
    assert "call clear_estop" in probe.call("stand").message
    stopped = (
        f"{probe.namespace}/sim_bridge",
        DiagnosticStatus.ERROR,
        "requested by a service call",
    )
    probe.until(
        lambda: stopped in [(s.name, s.level, s.message) for m in statuses for s in m.status]
    )
    assert probe.call("clear_estop").success
    drive(probe, truth, 1.0)
    assert probe.modes[-1].data == "passive"


def test_a_slow_controller_slows_time_and_a_dead_one_ends_in_damping(probe):
    states, targets = (
        probe.listen(JointState, "joint_states"),
        probe.listen(JointState, "joint_targets"),
    )
    probe.start_node("sim_bridge", demo="true")
    controller = probe.start_node("controller", demo="true")
    probe.until_mode("walking")
    first = len(targets)
    for _ in range(3):
        controller.send_signal(signal.SIGSTOP)
        # Wall time has to pass here: five times the age at which targets count as stale.
        stall = probe.node.get_clock().now().nanoseconds + 0.5e9
        probe.until(lambda stall=stall: probe.node.get_clock().now().nanoseconds > stall)
        assert seconds(states[-1]) - seconds(targets[-1]) < 0.015
        controller.send_signal(signal.SIGCONT)
        drive(probe, targets, 0.2)
    gaps = {round(seconds(b) - seconds(a), 6) for a, b in itertools.pairwise(targets[first:])}
    assert (gaps, probe.modes[-1].data) == ({0.01}, "walking")

    controller.kill()
    probe.until_mode("emergency_stop")
    probe.until(lambda: "emergency stop: stale joint targets" in probe.output())


def test_nodes_with_different_policies_do_not_arm(probe, tmp_path):
    other = edited_policy(tmp_path / "other.onnx", lambda m: m["contract"].update(kp=20.0))
    probe.start_node("sim_bridge", demo="true")
    probe.start_node("controller", policy=other)
    probe.until(lambda: "the controller runs another policy" in probe.call("stand").message)
    probe.until_mode("passive")


@pytest.mark.parametrize(
    ("node", "parameters", "line"),
    [
        ("controller", {"policy": "none.onnx"}, "cannot read the policy file none.onnx"),
        ("sim_bridge", {"ground": "lava"}, "unknown ground 'lava'"),
        ("sim_bridge", {"slop": 10}, "unknown key 'slop'; did you mean 'slope'?"),
    ],
)
def test_a_node_refuses_bad_parameters_in_one_line(probe, node, parameters, line):
    assert probe.start_node(node, **parameters).wait(60) == 2
    assert len(probe.output().splitlines()) == 1
    assert line in probe.output()


def test_the_demo_ends_by_itself_and_reports(tmp_path):
    ground = tmp_path / 'my "soft": m\u00e4t #1.yaml'
    ground.write_text("law: rigid\nfriction: 0.8\n")
    result = run_command(
        "launch", "sim", "duration:=8", "viewer:=false", "slope:=10", f"ground:={ground}", "--json"
    )
    assert result.returncode == 0, result.stderr
    values = json.loads(result.stdout)
    assert (values["fell"], values["mode"]) == (False, "walking")
    assert values["tracking_error"] <= 0.2259
    assert values["mean_sinkage_m"] < 0.001

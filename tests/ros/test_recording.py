"""The recorder and the replay graph, as real processes."""

import collections
import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
import types
from pathlib import Path
from unittest import mock

import pytest
from geometry_msgs.msg import PoseStamped, Twist
from mcap.reader import make_reader
from rclpy.qos import qos_profile_sensor_data
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Reader
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

from bag_support import NAMES, RECORDED, STORE, figures, read_entries
from ros_support import twist
from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.storage.messages import standard_topic
from soft_locomotion.bags.storage.reading import Bag
from soft_locomotion.bags.storage.writer import BagWriter
from soft_locomotion.cli.main import main
from soft_locomotion.graph.parameters import RecorderParameters
from soft_locomotion.nodes import diagnostics
from soft_locomotion.nodes.recorder import Recorder
from soft_locomotion.nodes.recorder_inputs import Inputs
from support import wait_until

START = 10**9  # ns, the simulator's first stamp


def launch(capfd, *arguments, status=0):
    assert main(["launch", *arguments, "namespace:=recorded", "viewer:=false", "--json"]) == status
    return json.loads(capfd.readouterr().out)


def nanoseconds(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def stamps(bag, topic):
    with Reader(bag) as reader:
        wanted = [
            connection for connection in reader.connections if connection.topic.endswith(topic)
        ]
        return [
            nanoseconds(STORE.deserialize_cdr(data, connection.msgtype))
            for connection, _, data in reader.messages(wanted)
        ]


def count(bag, topic):
    """Of a bag that is still being written."""
    found = Bag(bag).messages() if any(bag.glob("*.mcap")) else ()
    return sum(message[0].name.endswith(topic) for message in found)


def recorder_of(graph):
    children = Path(f"/proc/{graph.pid}/task/{graph.pid}/children").read_text().split()
    return next(
        int(n) for n in children if "nodes.recorder" in Path(f"/proc/{n}/cmdline").read_text()
    )


def test_a_simulated_run_is_recorded_judged_and_played_again(tmp_path, capfd, policy):
    bag = tmp_path / "run"
    own = launch(capfd, "sim", "duration:=7", "delay:=0.022", f"record:={bag}")
    values = figures(own["bag"])
    assert (own["bag"], values["notes"], values["fell"]) == (str(bag), [], own["fell"])
    assert values["tracking_error"] == pytest.approx(own["tracking_error"], rel=0.01)
    assert values["mean_power_w"] == pytest.approx(own["mean_power_w"], rel=0.01)
    assert values["policy_sha256"] == policy.sha256
    latency = values["latency"]
    assert latency["actuation_delay_ms"] == pytest.approx(22.0, abs=2.0)  # as the manual says
    assert latency["within_trained_range"] is True

    with AnyReader([bag]) as reader:  # which is told no types, and so needs the bag's own
        decoded = [reader.deserialize(data, topic.msgtype) for topic, _, data in reader.messages()]
    with (bag / "run_0.mcap").open("rb") as file:
        assert len(list(make_reader(file, validate_crcs=True).iter_messages())) == len(decoded)
    assert len(decoded) > 3000

    played = launch(capfd, "replay", f"bag:={bag}", "rate:=100", f"record:={bag}")
    assert played["max_difference_rad"] <= 1e-5
    assert played["steps"] > 500
    assert (played["bag"], len(read_entries(bag))) == (f"{bag}_2", len(decoded))
    assert (played["reproduced"], played["lost_messages"]) == (True, 0)
    assert stamps(bag, "/joint_states")[:700] == list(range(START, START + 7 * 10**9, 10**7))
    assert stamps(played["bag"], "/joint_targets") == stamps(bag, "/joint_targets")
    assert figures(played["bag"])["notes"] == []


def test_a_live_replay_that_differs_fails_and_counts_what_the_bag_has_lost(tmp_path, capfd):
    writer, targets = BagWriter(tmp_path / "bag"), itertools.count()
    for message in Bag(RECORDED).messages():
        if message[0].name != "/joint_targets" or next(targets) not in (50, 51, 52):
            writer.write(*message)
    writer.close()
    # The bag is not of the shipped policy.
    played = launch(capfd, "replay", f"bag:={writer.folder}", "rate:=100", status=1)
    assert (played["reproduced"], played["lost_messages"]) == (False, 3)


@pytest.mark.parametrize("room", [0, 600_000], ids=["from the start", "during the run"])
def test_a_full_disk_fails_the_launch(tmp_path, room):
    """The disk is a small one in a mount namespace of the test's own."""
    script = (
        f'mount -t tmpfs -o size=1m none "$0" && head -c {2**20 - room} /dev/zero > "$0/other" && '
        'exec "$@" record:="$0/bag" --json'
    )
    inside = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*inside, "true"], check=False).returncode:
        pytest.skip("this system gives no mount namespace")
    graph = ["launch", "sim", "duration:=2", "viewer:=false", "namespace:=full"]
    command = [*inside, script, tmp_path, sys.executable, "-m", "soft_locomotion", *graph]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    values = json.loads(result.stdout)
    assert (result.returncode, values["status"]) == (1, 1)
    assert re.search("the disk is full|No space left", values["recording_error"])
    assert values["recorded_messages"] + values["unrecorded_messages"] > 8 * 200
    assert f"and lost {values['unrecorded_messages']}" in result.stderr
    assert (values["bag"] is None) == (values["recorded_messages"] == 0)
    assert room or values["bag"] is None


def test_a_stopped_recorder_loses_nothing_of_the_graphs_or_of_ours(probe):
    graph = probe.launch("record:=bag", "demo:=false")
    commands = probe.node.create_publisher(Twist, "cmd_vel", qos_profile_sensor_data)
    heard, bag = probe.listen(JointState, "joint_targets"), probe.folder / "bag"
    probe.until(lambda: heard and "recording to" in probe.output())
    probe.until(lambda: commands.publish(twist(0.0, 0.0, 0.0)) or count(bag, "/cmd_vel"))
    recorder = recorder_of(graph)
    os.kill(recorder, signal.SIGSTOP)
    stopped = time.time_ns()
    for number in range(1, 126):
        commands.publish(twist(float(number), 0.0, 0.0))
        time.sleep(0.02)  # a joystick's pace
    during, resumed = len(heard), time.time_ns()
    probe.until(lambda: len(heard) > during)
    assert probe.call("estop").success
    probe.until(lambda: "emergency stop" in probe.output())
    graph.terminate()  # which wakes the recorder only as the nodes end
    assert graph.wait(30) == 0

    entries = read_entries(bag)
    ours = [e for e in entries if e.topic.endswith("/cmd_vel") and e.message.linear.x]
    assert [entry.message.linear.x for entry in ours] == list(range(1, 126))
    assert all(stopped < entry.time < resumed for entry in ours)
    samples = stamps(bag, "/joint_states")
    assert samples == list(range(START, samples[-1] + 1, 10**7))
    assert {nanoseconds(message) for message in heard} <= set(stamps(bag, "/joint_targets"))
    statuses = [e.message.status[0] for e in entries if e.topic == "/diagnostics"]
    assert any(status.level == 2 and "a service call" in status.message for status in statuses)
    own = [d for t, *_, d in Bag(bag).messages() if b"/recorder\0" in d and "diag" in t.name]
    assert len(set(own)) == len(own) > 0
    assert (figures(bag)["notes"], "and lost none" in probe.output()) == ([], True)


def test_what_ros_does_not_deliver_is_counted(probe):
    recorder, bag = probe.start_node("recorder", folder="bag"), probe.folder / "bag"
    sensor = probe.node.create_publisher(JointState, "joint_states", qos_profile_sensor_data)
    numbers, size = itertools.count(1), 30_000
    usual, most = (
        int(Path(f"/proc/sys/net/core/rmem_{name}").read_text()) for name in ("default", "max")
    )
    buffer = max(usual, 2 * min(4 << 20, most))  # the kernel doubles the 4 MiB that are asked for

    def publish(size=0):
        message = JointState(name=NAMES, position=[0.0, 0.8, -1.5] * 4)
        message.header.stamp.sec, message.header.frame_id = next(numbers), "x" * size
        sensor.publish(message)
        return message.header.stamp.sec

    def recorded():
        found = Bag(bag).messages() if any(bag.glob("*.mcap")) else ()
        states = (data for topic, *_, data in found if topic.name.endswith("/joint_states"))
        return [int.from_bytes(data[4:8], "little") for data in states]

    probe.until(lambda: publish() and recorded())
    recorder.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
    flood = [publish(size) for _ in range(2 * buffer // size)]
    recorder.send_signal(signal.SIGCONT)
    # A loss shows only when a later message arrives.
    probe.until(lambda: publish() and recorded()[-1] > flood[-1])
    last = publish()
    probe.until(lambda: recorded()[-1] == last)
    recorder.terminate()
    assert recorder.wait(30) == 0
    kept, lost = recorded(), read_run(bag).lost_messages
    sent = last - kept[0] + 1  # since ROS connected the two
    assert (len(kept) + lost, lost > 0) == (sent, True)
    assert f"and lost {lost}" in probe.output()
    assert len(set(flood) & set(kept)) * size > 0.4 * buffer


def test_a_loss_is_counted_though_no_executor_has_run(probe):
    """As in the recorder's first moments. Here it is the middleware's own queue that overflows."""
    (probe.folder / "output.txt").touch()
    runtime = types.SimpleNamespace(node=probe.node, log=None)
    with contextlib.closing(Inputs(runtime, RecorderParameters())) as inputs:
        commands = probe.node.create_publisher(Twist, "cmd_vel", qos_profile_sensor_data)
        wait_until(lambda: commands.publish(Twist()) or inputs.take()[0])
        for _ in range(6000):
            commands.publish(twist(1.0, 0.0, 0.0))
        batch, losses = inputs.take()
        commands.publish(twist(1.0, 0.0, 0.0))
        more, later_losses = inputs.take()
    lost = sum(loss.messages for loss in losses + later_losses)
    assert (len(batch + more) + lost, lost > 0) == (6001, True)


@pytest.mark.real_time
@pytest.mark.parametrize("early", [True, False], ids=["early and stopped", "late and killed"])
def test_every_message_is_recorded_whoever_starts_first(probe, early):
    def start():
        return probe.start_node("recorder", folder="bag", record_topics="mocap/pose")

    recorder, node, bag = early and start(), probe.node, probe.folder / "bag"
    probe.until(lambda: not early or "recording to" in probe.output())
    node.create_publisher(String, "mode", probe.latched).publish(String(data="standing"))
    publishers = [
        node.create_publisher(JointState, "joint_states", 200),
        node.create_publisher(Imu, "imu/data", qos_profile_sensor_data),
        node.create_publisher(PoseStamped, "mocap/pose", qos_profile_sensor_data),
    ]
    recorder = recorder or start()

    def recorded(mark):
        """Count, by topic, the messages with those bytes in them."""
        found = Bag(bag).messages() if any(bag.glob("*.mcap")) else ()
        return collections.Counter(
            t.name.removeprefix(probe.namespace) for t, *_, d in found if mark in d
        )

    def publish(mark):
        for publisher in publishers:
            message = publisher.msg_type()
            message.header.frame_id = mark
            publisher.publish(message)

    probe.until(lambda: publish("hello there") or len(recorded(b"hello there")) == 3)
    sent = []
    for _ in range(100):
        publish("counted")
        sent.append(time.monotonic())
        time.sleep(0.01)  # a sensor's pace
    ended = time.monotonic()
    (recorder.terminate if early else recorder.kill)()
    recorder.wait(30)

    counts = recorded(b"counted")
    assert set(counts) == {"/joint_states", "/imu/data", "/mocap/pose"}
    assert min(counts.values()) >= (100 if early else sum(at < ended - 0.1 for at in sent))
    assert recorded(b"standing")["/mode"] == 1
    assert (bag / "metadata.yaml").exists() == early


def test_a_missing_full_rate_log_is_told_while_the_robot_still_runs(tmp_path):
    runtime, inputs = mock.Mock(), mock.Mock(spec=Inputs)
    inputs.take.return_value, inputs.lacks_full_rate_log.return_value = ([], []), True
    inputs.running_nodes.return_value = inputs.unheard_topics.return_value = []
    inputs.latched_topic.side_effect = lambda name, kind: standard_topic(f"/{name}", kind, "")
    told = runtime.log.throttled_warning
    with mock.patch.object(diagnostics, "Diagnostics") as published:
        recorder = Recorder(runtime, RecorderParameters(folder=str(tmp_path / "bag")), inputs)
    runtime.spin_once.side_effect = lambda _: told.assert_called_once()
    assert recorder.run() == 0
    _, level, text, _ = published.return_value.publish.call_args.args
    assert (level, "no full-rate log" in text) == (diagnostics.WARN, True)
    assert "no full-rate log" in runtime.log.warning.call_args.args[0]
    topics = [message[0].name for message in Bag(tmp_path / "bag").messages()]
    assert topics.count("/recorder/losses") == 1

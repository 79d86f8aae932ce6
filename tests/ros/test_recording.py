"""The recorder and the replay graph, as real processes."""

import collections
import json
import time

import pytest
from geometry_msgs.msg import PoseStamped
from mcap.reader import make_reader
from rclpy.qos import qos_profile_sensor_data
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

from bag_support import figures, read_entries
from soft_locomotion.bags.storage import Bag
from soft_locomotion.cli.main import main


def launch(capfd, *arguments):
    assert main(["launch", *arguments, "namespace:=recorded", "viewer:=false", "--json"]) == 0
    return json.loads(capfd.readouterr().out)


def test_a_simulated_run_is_recorded_judged_and_played_again(tmp_path, capfd, policy):
    bag = tmp_path / "run"
    own = launch(capfd, "sim", "duration:=7", "delay:=0.022", f"record:={bag}")
    values = figures(own["bag"])
    assert (own["bag"], values["notes"], values["fell"]) == (str(bag), [], own["fell"])
    assert values["tracking_error"] == pytest.approx(own["tracking_error"], rel=0.01)
    assert values["mean_power_w"] == pytest.approx(own["mean_power_w"], rel=0.01)
    assert values["policy_sha256"] == policy.sha256
    latency = values["latency"]
    assert latency["actuation_delay_ms"] == pytest.approx(22.0, abs=1.0)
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

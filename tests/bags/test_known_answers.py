"""Bags that `rosbags` alone wrote, of motions whose figures follow from their formulas."""

import math

import numpy as np
import pytest

import bag_support as bags
from bag_support import EPOCH, Entry, edited, figures, make, without, write_bag


def test_a_bag_with_known_answers_gives_them(clean):
    values, speed = figures(clean), math.hypot(*bags.VELOCITY[:2])
    assert values["tracking_error"] == pytest.approx(bags.ERROR)
    assert values["mean_absolute_error"] == pytest.approx({"vx": 0.3, "vy": 0.4, "wz": 0.0})
    assert (values["velocity_source"], values["falls"], values["notes"]) == ("ground_truth", 0, [])
    assert values["estimator_error_m_s"] == pytest.approx(math.hypot(0.3, 0.2))
    assert (values["duration_s"], values["walking_s"]) == pytest.approx((3.0, 2.0))
    assert values["distance_m"] == pytest.approx(2.0 * speed)
    assert values["mean_power_w"] == pytest.approx(bags.POWER)
    assert values["cost_of_transport"] == pytest.approx(bags.POWER / (128.5 * speed), rel=1e-3)
    peak = bags.DRAG * bags.SWING * bags.RATE
    torque = {"rms_nm": peak / math.sqrt(2), "peak_nm": peak}
    assert values["torque"]["RL_calf_joint"] == pytest.approx(torque, rel=2e-3)
    modes = [(span["mode"], span["start_s"]) for span in values["modes"]]
    assert modes == [("standing", 0.0), ("walking", 0.5), ("emergency_stop", 2.5)]
    assert values["guard_trips"] == [{"time_s": 2.5, "cause": "too hot"}]
    assert values["latency"]["state_to_target_ms"]["p99"] == pytest.approx(3.0)
    assert values["loop"]["imu"]["rate_hz"] == 100.0


def test_without_truth_the_estimator_is_used_and_named(entries, tmp_path):
    values = figures(write_bag(tmp_path / "bag", without(entries, "/ground_truth/odom")))
    assert (values["velocity_source"], values["velocity_topic"]) == ("estimator", "/odom")
    assert values["tracking_error"] == pytest.approx(0.2)
    assert values["gait"]["slip_m_s"] is None
    assert "measured velocity" in values["left_out"]["slip"]


@pytest.mark.parametrize("kind", ["PoseStamped", "TransformStamped", "Odometry"])
def test_motion_capture_is_used_once_it_is_named(entries, tmp_path, kind):
    """At 120 Hz, on a computer whose clock is an hour off, and with quaternions of either sign."""
    captured = []
    for step in range(361):
        ns, pose = EPOCH + round(step / 120 * 1e9), bags.pose_on_circle(step / 120)
        head, turn, place = bags.header(ns + 3600 * 10**9), pose.orientation, pose.position
        turn.w, turn.z = (-1) ** step * turn.w, (-1) ** step * turn.z
        shift = make("geometry_msgs/Transform", bags.vector(place.x, place.y, place.z), turn)
        message = {
            "PoseStamped": make("geometry_msgs/PoseStamped", head, pose),
            "TransformStamped": make("geometry_msgs/TransformStamped", head, "go1", shift),
            "Odometry": bags.odometry(ns, step / 120, (0.0, 0.0, 0.0)),
        }[kind]
        captured.append(Entry("/vicon/go1", ns, message))
    bag = write_bag(tmp_path / "bag", without(entries, "/ground_truth/odom") + captured)
    unnamed, named = figures(bag), figures(bag, "mocap=vicon/go1")
    assert unnamed["velocity_source"] == "estimator"
    assert "/vicon/go1 is motion capture of the trunk, name it with --mocap" in unnamed["notes"][0]
    assert named["velocity_source"] == "motion_capture"
    assert named["tracking_error"] == pytest.approx(bags.ERROR, abs=1e-4)


def test_a_command_expires_as_it_does_in_the_controller(entries, tmp_path):
    early = [e for e in entries if e.topic != "/cmd_vel" or e.time <= EPOCH + 10**9]
    values = figures(write_bag(tmp_path / "bag", early))
    expected = (101 * bags.ERROR + 99 * np.linalg.norm(bags.VELOCITY)) / 200
    assert values["tracking_error"] == pytest.approx(expected)


def test_a_fall_is_a_tilt_or_the_trunk_on_the_ground(entries, tmp_path):
    def topple(entry):
        seconds = (entry.time - EPOCH) / 1e9
        if entry.topic == "/imu/data":
            entry.message.orientation = bags.turn(
                1.0, math.radians(61 if 0.7 <= seconds < 1 else 59)
            )
        if entry.topic == "/joint_states" and seconds >= 2.7:
            entry.message.position = np.tile([-0.45, 1.23, -2.81, 0.45, 1.23, -2.81], 2)

    values = figures(write_bag(tmp_path / "bag", edited(entries, topple)))
    assert values["fall_times_s"] == pytest.approx([0.7, 2.7])


def test_another_programs_modes_do_not_hide_the_walk(entries, tmp_path):
    kept = [*without(entries, "/mode", "/diagnostics"), Entry("/mode", EPOCH, bags.text("TROT"))]
    values = figures(write_bag(tmp_path / "bag", kept))
    assert (values["modes"], values["walking_s"]) == (None, pytest.approx(3.0))
    assert "another program's" in values["notes"][0]


def test_jitter_and_gaps_come_from_the_stamps(entries, tmp_path):
    states = []
    for step, entry in enumerate(e for e in entries if e.topic == "/joint_states"):
        if step not in (100, 101, 102, 200):
            message = bags.joint_state(entry.time + step % 2 * 10**6, entry.message.position)
            states.append(Entry(entry.topic, entry.time, message))
    loop = figures(write_bag(tmp_path / "bag", states))["loop"]["joint_states"]
    assert (loop["messages"], loop["gaps"], loop["longest_interval_ms"]) == (297, 2, 40.0)
    assert (loop["rate_hz"], loop["jitter_ms"]) == pytest.approx((100.0, 1.0), rel=1e-3)


@pytest.mark.parametrize(
    ("kept", "present", "absent"),
    [
        (("/odom", "/cmd_vel"), ["tracking_error", "falls"], ["torque", "gait", "modes"]),
        (("/joint_states",), ["torque"], ["tracking_error", "falls", "cost_of_transport", "gait"]),
        (("/imu/data", "/mode"), ["falls", "modes"], ["tracking_error", "torque"]),
    ],
)
def test_what_a_bag_lacks_is_left_out_and_named(entries, tmp_path, kept, present, absent):
    values = figures(write_bag(tmp_path / "bag", [e for e in entries if e.topic in kept]))
    assert [key for key in present + absent if values[key] is None] == absent
    assert set(absent) <= set(values["left_out"])
    assert values["latency"]["actuation_delay_ms"] is None
    assert {"actuation_delay", "state_to_target", "configuration"} <= set(values["left_out"])

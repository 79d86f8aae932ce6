"""Replays of a bag that our recorder wrote, with a small policy that has barely been trained."""

import numpy as np
import pytest

from bag_support import RECORDED, edited, read_entries, without, write_bag
from soft_locomotion import SoftLocomotionError
from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.replay import choose_policy, replay
from soft_locomotion.control.policy import Policy
from support import DATA

SENSORS = ("/joint_states", "/imu/data")


@pytest.fixture(scope="module")
def recorded():
    return read_entries(RECORDED)


def replayed(bag):
    run = read_run(bag, for_replay=True)
    result = replay(run, choose_policy(run))
    return result, np.nanmax(np.abs(result.difference()))


def share_compared(result):
    return result.compared[result.in_charge].mean()


def test_the_first_format_replays_with_the_policy_in_the_bag():
    run = read_run(RECORDED, for_replay=True)
    assert choose_policy(run).sha256 == Policy(DATA / "run_v1" / "policy.onnx").sha256
    assert run.setup.configuration["ground"]["law"] == "soft"
    result, difference = replayed(RECORDED)
    assert (result.compared.all(), result.in_charge.sum() > 100) == (True, True)
    assert difference <= 1e-5


@pytest.mark.parametrize(
    ("topics", "share", "least_compared"),
    [
        (SENSORS, 0.3, 1.0),
        (("/controller/step",), 0.3, 1.0),
        (("/joint_targets", "/controller/command"), 0.3, 0.6),
        ((*SENSORS, "/controller/step", "/joint_targets", "/controller/command"), 0.05, 0.5),
    ],
)
def test_late_and_lost_messages(recorded, tmp_path, topics, share, least_compared):
    random = np.random.default_rng(0)

    def delay(entry):
        entry.time += int(random.integers(60 * 10**6)) * (entry.topic in topics)

    kept = [e for e in edited(recorded, delay) if e.topic not in topics or random.random() > share]
    result, difference = replayed(write_bag(tmp_path / "bag", kept))
    assert difference <= 1e-5
    assert share_compared(result) >= least_compared


def test_steps_that_look_back_into_a_hole_are_not_compared(recorded, tmp_path):
    middle = [entry.time for entry in recorded if entry.topic == "/controller/command"][50]
    kept = [entry for entry in recorded if not 0 <= entry.time - middle < 10**8]
    result, difference = replayed(write_bag(tmp_path / "bag", kept))
    assert difference <= 1e-5
    assert 0.5 < share_compared(result) < 1.0


@pytest.mark.parametrize("lacking", [(), ("/controller/step",)])
def test_a_recording_that_began_in_the_middle_of_the_walk(recorded, tmp_path, lacking):
    begin = [entry.time for entry in recorded if entry.topic == "/controller/command"][23]
    kept = [e for e in without(recorded, *lacking) if e.time > begin or "recorder" in e.topic]
    result, difference = replayed(write_bag(tmp_path / "bag", kept))
    assert difference <= 1e-5
    assert share_compared(result) > 0.6
    assert len(result.notes) == len(lacking)


@pytest.mark.parametrize("topic", ["/joint_states", "/joint_targets"])
def test_a_changed_sample_or_target_shows_where_it_is(recorded, tmp_path, topic):
    def nudge(entry):
        if entry.topic == topic and entry.message.header.stamp.sec == 4:
            entry.message.position = entry.message.position + 0.05

    result, difference = replayed(write_bag(tmp_path / "bag", edited(recorded, nudge)))
    differing = result.time[np.abs(result.difference()).max(axis=1) > 1e-5]
    assert (difference > 1e-4, differing[0]) == (
        True,
        pytest.approx(4.0 - read_run(RECORDED).start),
    )


def test_no_policy_is_taken_for_the_recordings_unless_it_may_be(recorded, tmp_path):
    bag = write_bag(tmp_path / "bag", without(recorded, "/recorder/policy_file"))
    with pytest.raises(SoftLocomotionError, match="neither in the bag nor a shipped one"):
        replayed(bag)


@pytest.mark.parametrize("topic", ["/recorder/setup", "/controller/step"])
def test_a_newer_format_is_refused(recorded, tmp_path, topic):
    def upgrade(entry):
        if entry.topic == topic and isinstance(data := entry.message.data, str):
            entry.message.data = data.replace('"format_version": 1', '"format_version": 3', 1)
        elif entry.topic == topic:
            entry.message.data = np.r_[3.0, data[1:], 0.0]

    with pytest.raises(SoftLocomotionError, match="format version 3 is newer"):
        replayed(write_bag(tmp_path / "bag", edited(recorded[:200], upgrade)))


def test_a_replay_that_can_check_no_step_of_the_policy_compares_nothing(recorded, tmp_path):
    commands = [entry for entry in recorded if entry.topic == "/controller/command"]
    lost = set(map(id, commands[::3]))
    left = [entry for entry in without(recorded, "/controller/step") if id(entry) not in lost]
    run = read_run(write_bag(tmp_path / "bag", left), for_replay=True)
    result = replay(run, choose_policy(run))
    assert not result.compared.any()
    assert "lost too much" in result.notes[-1]

"""What `robot fit` refuses, and how it reads a log."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from bag_support import RECORDED
from hidden_robot import EPOCH, Hidden, every, steps, write_bag
from soft_locomotion.bags.analysis.reader import read_run
from soft_locomotion.bags.analysis.recording import recording_of
from soft_locomotion.bags.analysis.run import Run
from soft_locomotion.cli.main import main
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.safety.chirp import CENTRE

GAINS = ("--gains", "25", "0.625")


@pytest.fixture(scope="module")
def log():
    states, commands = Hidden.draw(0).hang(steps, 4.0)
    return states, every(commands, 5)


@pytest.fixture
def refusal(tmp_path, capsys):
    def refusal(*arguments):
        before = set(tmp_path.iterdir())
        assert main(["robot", "fit", *map(str, arguments), "--out", str(tmp_path / "go.yaml")]) == 2
        assert set(tmp_path.iterdir()) == before
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return refusal


def test_a_short_bag_is_refused_with_what_to_record(refusal):
    line = refusal(RECORDED)
    assert "is too short" in line
    assert "record `identify`" in line


def test_a_bag_without_targets_is_refused(tmp_path, log, refusal):
    line = refusal(write_bag(tmp_path / "bag", log, False, without=["/joint_targets"]))
    assert "has no joint_targets; record joint_states, joint_targets" in line


def test_a_robot_that_did_not_move_is_refused(tmp_path, log, refusal):
    still = replace(log[0], position=CENTRE + 1e-3 * log[0].position, velocity=0 * log[0].velocity)
    assert "hardly moved" in refusal(write_bag(tmp_path / "bag", (still, log[1]), False), *GAINS)


def test_a_bag_with_neither_gains_nor_efforts_asks_for_the_gains(tmp_path, log, refusal):
    bag = write_bag(tmp_path / "bag", (replace(log[0], torque=0 * log[0].torque), log[1]), False)
    assert "give --gains KP KD" in refusal(bag)


def test_a_bag_cannot_test_its_own_fit(refusal):
    assert "given twice" in refusal(RECORDED, "--test", RECORDED)


@pytest.mark.parametrize("name", ["go.yaml", "go.html"])
def test_a_users_file_is_not_replaced(tmp_path, refusal, name):
    (tmp_path / name).write_text("mine")
    assert "is yours" in refusal(RECORDED)
    assert (tmp_path / name).read_text() == "mine"


def test_an_earlier_fit_is_not_replaced_by_one_that_starts_from_it(tmp_path, refusal):
    OutputFolder(tmp_path).write({"go.yaml": "delay: 0.02\n"})
    assert "that the fit starts from" in refusal(RECORDED, "--robot", tmp_path / "go.yaml")


def test_a_run_at_low_gains_is_replayed_with_them():
    run = read_run(RECORDED)
    run.setup.configuration["arguments"] = {"gain_scale": 0.2}
    recording = recording_of(run)
    assert recording.kp == pytest.approx(0.2 * run.setup.contract.kp)
    assert recording.kd == pytest.approx(0.2 * run.setup.contract.kd)


def test_bag_replay_needs_none_of_the_fits_libraries():
    program = "import sys, soft_locomotion.bags.pages.replay_report; print(*sys.modules)"
    assert (
        "scipy" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )


def test_samples_are_timed_by_ticks_that_drift_wrap_and_repeat(log):
    states, commands = log
    ticks = (np.arange(4000) + 2**32 - 1500) % 2**32
    ticks[700] = ticks[690]
    true = 1.004e-3 * np.arange(4000)
    waited = np.random.default_rng(0).uniform(0.0, 0.001, 4000)
    waited[2000:2020] += np.linspace(0.02, 0.0, 20)  # a stall
    states = replace(states, tick=ticks, time=EPOCH + true + waited)
    time = recording_of(Run("run", EPOCH, 4.0, True, {}, []), (states, commands)).time
    assert time == pytest.approx(np.delete(true, 700), abs=2e-4)


def test_feed_forward_torque_counts_as_a_moved_target(log):
    states, commands = log
    split = replace(commands, position=commands.position - 0.1, torque=0.1 * commands.kp)
    recording = recording_of(Run("run", EPOCH, 4.0, True, {}, []), (states, split))
    assert recording.target == pytest.approx(commands.position)

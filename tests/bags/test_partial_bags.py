"""Bags that hold less than they seem to must not give figures that flatter."""

import pytest

from bag_support import (
    EPOCH,
    VELOCITY,
    Entry,
    figures,
    header,
    known_run,
    make,
    odometry,
    twist,
    without,
    write_bag,
)

TRUTH = "/ground_truth/odom"
TENTH = 10**8  # ns


def test_a_measured_twist_is_not_taken_for_the_command(tmp_path):
    run = known_run()
    measured = [
        Entry(
            "/filter/twist",
            e.time,
            make("geometry_msgs/TwistStamped", header(e.time), twist(*VELOCITY)),
        )
        for e in run
        if e.topic == "/odom"
    ]
    values = figures(write_bag(tmp_path / "bag", without(run, "/cmd_vel") + measured))
    assert values["tracking_error"] is None
    assert "--topic cmd_vel=" in values["left_out"]["tracking_error"]


def test_truth_that_ends_early_is_said_to(tmp_path):
    run = [e for e in known_run() if e.topic != TRUTH or e.time < EPOCH + 7 * TENTH]
    assert "covers only 0.2 s of the 2.0 s" in figures(write_bag(tmp_path / "bag", run))["notes"][0]


def test_a_hole_counts_for_no_time(tmp_path):
    run = [e for e in known_run() if not 6 * TENTH < e.time - EPOCH < 24 * TENTH]
    values = figures(write_bag(tmp_path / "bag", run))
    assert values["walking_s"] == pytest.approx(0.2, abs=0.02)
    assert "gaps of 1.8 s" in values["notes"][0]


def offset_run(offset):
    """A step of the command that is followed perfectly, by a truth with a clock of its own."""
    run = without(known_run(), TRUTH, "/cmd_vel")
    for step in range(301):
        time, velocity = EPOCH + step * 10**7, (0.6 * (100 <= step < 200), 0.0, 0.0)
        run.append(Entry(TRUTH, time, odometry(time + offset, step / 100, velocity)))
        run.append(Entry("/cmd_vel", time, twist(*velocity)))
    return sorted(run, key=lambda entry: entry.time)


def test_a_clock_that_is_a_little_ahead_is_corrected_and_one_behind_is_named(tmp_path):
    ahead = figures(write_bag(tmp_path / "ahead", offset_run(4 * TENTH)))
    assert ahead["tracking_error"] == pytest.approx(0.0, abs=0.01)
    behind = figures(write_bag(tmp_path / "behind", offset_run(-4 * TENTH)))
    assert "arrives 0.40 s after its stamps" in behind["notes"][0]

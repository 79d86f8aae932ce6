import numpy as np
import pytest

from physics import STAND
from soft_locomotion.bags.analysis.run import Event, Inertial, Joints, Motion, Run, Series
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.robot import rotations
from soft_locomotion.viewer.playback import Playback, Recording
from support import wait_until

TIME = np.arange(301) / 100


def robots_run():
    """Three seconds as a real robot records them: it speeds up, turns, and is stopped."""
    run = Run("trial", 0.0, 3.0, True, {}, [])
    run.joints = Joints(TIME, np.tile(STAND, (len(TIME), 1)), None, None, TIME, True)
    run.imu = Inertial(TIME, rotations.about_axis(2, TIME), None, None)
    ahead = np.outer(TIME, [1.0, 0.0, 0.0])
    run.estimate = Motion(TIME, ahead, None, 0.1 * ahead, 0.0 * ahead)
    run.command = Series(TIME[:200], np.tile([0.3, 0.0, 0.0], (200, 1)))
    run.modes = Series(np.array([0.0, 2.0]), np.array(["walking", "emergency_stop"]))
    run.events = [Event(2.0, True, "requested by the remote")]
    return run


def test_the_scrubber_pauses_and_shows_that_instant(view, tab):
    playback, robot = Playback(view, Recording(robots_run())), "/world/go1"

    def until_remark(text):
        wait_until(lambda: playback.advance(0.0) or tab.shows("remark") == text)

    playback.advance(0.5)
    until_remark("0.50 of 3.00 s")
    tab.set("Time, s", 1.5)
    until_remark("1.50 of 3.00 s")
    playback.advance(1.0)
    trunk = view.server.scene.get_handle_by_name(robot)
    np.testing.assert_allclose(trunk.wxyz, [np.cos(0.75), 0.0, 0.0, np.sin(0.75)], atol=1e-6)
    assert trunk.position[0] == pytest.approx(1.5)
    wait_until(lambda: (tab.shows("command-0"), tab.shows("velocity-0")) == ("+0.30", "+0.15"))
    tab.set("Sample", "Previous")
    until_remark("1.49 of 3.00 s")
    tab.set("Time, s", 3.0)
    until_remark("3.00 of 3.00 s")
    assert "requested by the remote" in tab.html()

    tab.set("Speed", "2x")
    tab.set("Play", True)
    wait_until(lambda: playback.advance(0.0) or tab.controls()["Play"]["value"])
    playback.advance(0.25)  # past the end, so back to the start
    playback.advance(0.25)
    until_remark("0.50 of 3.00 s")


def test_a_bag_with_joints_alone_is_drawn_and_one_without_them_is_refused(view):
    run = Run("bare", 0.0, 3.0, True, {}, [])
    with pytest.raises(SoftLocomotionError, match="bare has no joint states"):
        Recording(run)
    run.joints = robots_run().joints
    Playback(view, Recording(run)).advance(1.0)
    sole = 0.213 * (np.cos(0.8) + np.cos(0.7)) + 0.02
    assert view.server.scene.get_handle_by_name("/world/go1").position[2] == pytest.approx(sole)

import json
import sys
from unittest import mock

import numpy as np
import pytest

from soft_locomotion.cli.main import main
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.live.simulation import Simulation
from soft_locomotion.robot.description import go1
from soft_locomotion.safety.modes import Mode
from soft_locomotion.safety.switch import load_get_up
from soft_locomotion.util.pacing import Pacer
from soft_locomotion.viewer.live_walk import LiveWalk
from support import wait_until
from tabs import Tab, viewer_url


def on_mattress(policy):
    setting = GroundSetting.load("mattress")
    return Simulation("native", policy.metadata.contract, setting, 0.015, go1(), load_get_up())


class Walk:
    """`walk --view` as fast as it will go."""

    def __init__(self, view, policy):
        self.simulation = on_mattress(policy)
        self.live = LiveWalk(view, self.simulation, policy, np.zeros(3))

    def advance(self, seconds):
        """Return the (n, 3) velocities and the deepest sole's mean sinkage over that time."""
        self.live.update_view()
        snapshots = [
            self.live.step() or self.simulation.snapshot for _ in range(round(100 * seconds))
        ]
        velocity = np.array([snapshot.planar_velocity[0] for snapshot in snapshots])
        return velocity, np.mean([-snapshot.foot_clearance.min() for snapshot in snapshots])

    def until(self, condition):
        wait_until(condition, lambda _: self.advance(0.1))


@pytest.fixture
def walk(view, tab, policy):
    walk = Walk(view, policy)
    walk.until(lambda: tab.shows("mode") == "walking")
    return walk


def test_a_tabs_velocity_is_followed_and_ends_with_that_tab(view, tab, walk):
    with Tab(view.server.url) as driver:
        walk.until(lambda: driver.shows("mode"))
        driver.set("Forward", 0.6)
        driver.set("Turn", float("nan"))
        driver.set("Left", -0.6)
        walk.until(lambda: tab.shows("command-1") == "-0.60")
        driver.set("Left", 0.0)
        walk.advance(1.0)
        walk.until(lambda: tab.shows("command-1") == "+0.00")
        np.testing.assert_allclose(walk.advance(3.0)[0][-100:].mean(0), [0.6, 0, 0], atol=0.15)
        assert tab.controls()["Forward"]["value"] == 0.6
    walk.until(lambda: tab.controls()["Forward"]["value"] == 0.0)
    assert np.abs(walk.advance(2.5)[0][-50:].mean(0)).max() < 0.1


def test_ground_stiffness_slope_and_a_push_reach_the_simulator(tab, walk):
    simulation = walk.simulation
    _, sunk = walk.advance(1.0)
    tab.set("Stiffness", 3.0)
    walk.until(lambda: simulation.setting.stiffness == 3.0)
    assert walk.advance(1.0)[1] < 0.6 * sunk

    tab.set("Ground", "/etc/hostname")
    tab.set("Ground", "rigid")
    tab.set("Slope", 10.0)
    walk.until(lambda: tab.controls()["Stiffness"]["disabled"] and simulation.setting.slope == 10.0)
    assert walk.advance(1.0)[1] < 0.002
    assert simulation.machine.mode is Mode.WALKING

    tab.set("Slope", 400.0)
    walk.until(lambda: tab.has_shown("from -60 to 60, not '400.0'"))
    walk.until(lambda: tab.controls()["Slope"]["value"] == 10.0)

    tab.set("Push", "Right")
    wait_until(lambda: walk.advance(0.01)[0][0, 1] < -0.5)


@pytest.mark.parametrize("operator", ["the viewer", "the gamepad", None])
def test_no_change_of_ground_clears_a_stop(walk, operator):
    simulation, cause = walk.simulation, f"requested by {operator}" if operator else "a fall"
    if operator:
        simulation.machine.request("estop", operator)
    else:
        simulation.machine.estop(cause)
    for change in ({"ground": "mattress_on_floor"}, {"slope": 5.0}, {"ground": "foam"}):
        simulation.change(**change)
        walk.advance(0.1)
        assert (simulation.machine.mode, simulation.machine.stop_cause) == (
            Mode.EMERGENCY_STOP,
            cause,
        )
    simulation.request("clear_estop")
    simulation.change(ground="mattress_on_floor")
    walk.advance(1.0)
    assert simulation.machine.mode is Mode.PASSIVE


def test_a_block_that_comes_under_the_robot_carries_it_and_one_that_comes_into_it_is_refused(
    policy, tmp_path
):
    simulation = on_mattress(policy)
    for name, x in (("under", 0.0), ("into", 1.0)):
        block = {"ground": "foam", "centre": [x, 0], "size": [2, 2, 0.3]}
        (tmp_path / name).write_text(json.dumps({"law": "rigid", "friction": 1, "blocks": [block]}))
    simulation.change(ground=str(tmp_path / "under"))
    with pytest.raises(SoftLocomotionError, match="would start inside a block"):
        simulation.change(ground=str(tmp_path / "into"))
    for _ in range(30):
        simulation.step()
    assert simulation.setting.name.endswith("under")
    assert simulation.snapshot.position[0, 2] == pytest.approx(0.3 + 0.057, abs=0.01)


def test_a_new_start_undoes_a_fall_but_not_a_stop_that_was_asked_for(tab, walk):
    tab.set("Mode", "Stand")
    walk.until(lambda: tab.shows("mode") == "standing")
    tab.set("Emergency stop")
    tab.set("Start again")
    refusal = "Start again was refused during a stop: requested by the viewer; press Clear stop"
    walk.until(lambda: tab.has_shown(refusal))
    assert walk.simulation.machine.mode is Mode.EMERGENCY_STOP
    tab.set("Mode", "Clear stop")
    tab.set("Start again")
    walk.until(lambda: tab.shows("mode") == "walking")

    walk.simulation.push(np.array([0.0, 9.0, 3.0]))
    walk.until(lambda: tab.shows("mode") == "emergency stop")
    tab.set("Start again")
    walk.until(lambda: tab.shows("mode") == "walking")
    tab.set("Ground", "mattress_on_floor")
    walk.until(lambda: walk.simulation.machine.mode is Mode.STANDING_UP)
    wait_until(lambda: walk.live.update_view() or tab.shows("mode") == "standing up")  # time stands


def test_who_stopped_the_robot_is_not_read_from_the_words_of_the_cause(policy):
    simulation = on_mattress(policy)
    simulation.machine.estop("requested by a guard")
    simulation.reset()
    simulation.request("estop")
    simulation.machine.estop("a fall")
    with pytest.raises(SoftLocomotionError, match="requested by the viewer"):
        simulation.reset()


def test_without_an_end_the_robot_stands_still_once_the_last_tab_has_closed(view, policy):
    simulation = on_mattress(policy)
    live, speeds = LiveWalk(view, simulation, policy, np.array([0.5, 0.0, 0.0])), []
    tab = Tab(view.server.url)

    def is_set():
        speeds.append(simulation.snapshot.planar_velocity[0, 0])
        if len(speeds) > 50 and min(speeds[-50:]) > 0.3:
            tab.__exit__()
        assert simulation.snapshot.state.time < 60.0, "it walks on"
        return not view.is_watched and max(speeds) > 0.3 and abs(np.mean(speeds[-50:])) < 0.05

    with mock.patch.object(Pacer, "wait"):
        live.run(None, mock.Mock(is_set=is_set))
    assert simulation.machine.mode is Mode.WALKING


def test_walk_view_prints_its_address_and_scores_the_walk(capsys, monkeypatch):
    monkeypatch.setattr("soft_locomotion.util.pacing.Pacer.wait", lambda _: None)
    assert main(["walk", "--view", "--port", "0", "--seconds", "3", "--json"]) == 0
    output = capsys.readouterr()
    values = json.loads(output.out)
    assert viewer_url(output.err)
    assert (values["fell"], values["mode"], values["duration_s"]) == (False, "walking", 3.0)
    assert values["tracking_error"] < 0.25


def test_a_bad_port_or_a_missing_viser_is_one_line(capsys, monkeypatch):
    assert main(["walk", "--view", "--port", "70000"]) == 2
    assert "port should be from 0 to 65535" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "viser", None)
    monkeypatch.delitem(sys.modules, "soft_locomotion.viewer.server")
    assert main(["walk", "--view"]) == 2
    assert "pip install '.[view]'" in capsys.readouterr().err


def test_a_stop_of_a_robot_that_lies_is_no_fall(policy):
    simulation = on_mattress(policy)
    simulation.request("estop")
    simulation.step()
    simulation.score(np.zeros(3))
    assert not simulation.summary()[0]["fell"]


def test_a_fallen_robot_gets_up_only_on_the_button_and_walks_again(tab, walk):
    simulation = walk.simulation
    tab.set("Task", "Get up")
    walk.until(lambda: tab.has_shown("Get up was refused while walking"))
    simulation.push(np.array([0.0, 9.0, 3.0]))
    walk.until(lambda: tab.shows("mode") == "emergency stop")
    tab.set("Mode", "Clear stop")
    walk.until(lambda: tab.shows("mode") == "passive")
    walk.advance(6.0)
    assert simulation.machine.mode is Mode.PASSIVE
    assert simulation.snapshot.height[0] < 0.2
    tab.set("Task", "Get up")
    walk.until(lambda: tab.shows("mode") == "standing")
    tab.set("Mode", "Walk")
    tab.set("Forward", 0.5)
    walk.until(lambda: simulation.snapshot.planar_velocity[0, 0] > 0.4)

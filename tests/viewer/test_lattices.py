from dataclasses import replace

import numpy as np

from physics import STAND, hold, run
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Start
from soft_locomotion.studies.soft_robots.robot_file import load_zoo
from soft_locomotion.studies.soft_robots.tracks import run_tracks
from soft_locomotion.studies.soft_robots.zoo_view import ZooView
from soft_locomotion.viewer.frame import Frame
from soft_locomotion.viewer.ground_view import cover, height_field
from soft_locomotion.viewer.server import serving
from support import DATA, wait_until
from tabs import Tab


def standing(setting):
    simulator = make_simulator("native", 1, 0.01)
    simulator.place(setting.scene(0.0), replace(Start.resting(STAND), position=(3.03, -1.0)))
    return Frame.of_snapshot(go1(), run(simulator, hold(), 1.0)[-1], np.zeros(3))


def test_the_drawn_mattress_meets_the_soles_and_a_bag_says_that_it_lacks_it(view, tab):
    setting = GroundSetting.from_json(GroundSetting.load("mattress_lattice").to_json())
    frame = standing(setting)
    x, y, z = frame.feet.T
    drawn = height_field(cover(frame.lattice_top), 0.05)
    np.testing.assert_allclose(drawn.surface(x, y)[0], z - 0.02, atol=0.006)
    assert (drawn.surface(x, y)[0] < -0.008).all()
    assert not drawn.surface(x + 2.0, y)[0].any()
    firmer = standing(setting.changed(stiffness=3.0))
    assert firmer.lattice_top[..., 2].min() > 0.6 * frame.lattice_top[..., 2].min()

    view.ground.change(setting)
    view.show(replace(frame, lattice_top=None), None)
    wait_until(lambda: "dents not recorded" in tab.html())
    view.show(frame, None)
    wait_until(lambda: "dents not recorded" not in tab.html())


def test_a_zoo_plays_and_can_be_paused_at_its_end():
    zoo = load_zoo(DATA / "soft_robot_v1.json")
    shown = run_tracks(replace(zoo, robots=zoo.robots * 2))
    end = shown[0].centre[-1]
    np.testing.assert_allclose(end[:2], [zoo.robots[0].distance, 0.0], rtol=0.2, atol=1e-6)
    with serving(0) as server, Tab(server.url) as tab:
        view = ZooView(server, shown)
        wait_until(lambda: tab.controls().get("Time, s", {}).get("value"), view.advance)
        tab.set("Time, s", tab.controls()["Time, s"]["scale"][1])
        wait_until(lambda: f"2: {end[0]:.2f} m" in tab.html(), view.advance)

import dataclasses
import re

import numpy as np
import pytest

from physics import STAND, hold, run
from soft_locomotion.evaluation.fallen import let_fall
from soft_locomotion.ground.blocks import Block
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.interface import Start
from soft_locomotion.sim.native.simulator import NativeSimulator
from soft_locomotion.viewer.blocks_view import block_mesh
from soft_locomotion.viewer.frame import Frame
from support import wait_until

ZEROS, LEVEL = np.zeros(3), np.array([1.0, 0.0, 0.0, 0.0])


def node(view, name):
    return view.server.scene.get_handle_by_name(f"/world/ground/{name}")


def settled(view, ground, position, command):
    setting, simulator = GroundSetting.load(ground), NativeSimulator()
    start = dataclasses.replace(Start.resting(command.position), position=position)
    simulator.place(setting.scene(0.0), start)
    snapshot = run(simulator, command, 1.0)[-1]
    frame = Frame.of_snapshot(go1(), snapshot, ZEROS)
    view.ground.change(setting)
    view.show(frame, None)
    return snapshot, frame


def height_near(vertices, place):
    distance = np.linalg.norm(vertices[:, :2] - place[:2], axis=1)
    return vertices[distance <= distance.min() + 1e-6, 2].max()


@pytest.mark.parametrize("centre", [None, np.array([1.0, 2.0])])
def test_a_blocks_mesh_faces_outward_and_holds_the_volume_of_a_rounded_box(centre):
    block = Block((1.0, 2.0), (0.8, 0.5, 0.2), RigidLaw(1.0), yaw=0.5, edge_radius=0.06, base=0.1)
    mesh = block_mesh(block, centre)
    from_underside = mesh.vertices - (1.0, 2.0, 0.1)
    a, b, h, r = 0.68, 0.38, 0.14, 0.06  # the sharp box within, and the radius
    volume = (a * b + 2 * (a + b) * r + np.pi * r**2) * h
    volume += a * b * r + (a + b) * np.pi * r**2 / 2 + 2 / 3 * np.pi * r**3
    assert np.linalg.det(from_underside[mesh.faces]).sum() / 6 == pytest.approx(volume, rel=0.005)
    along = from_underside @ (np.cos(0.5), np.sin(0.5), 0.0)
    assert (along.max(), *np.sort(mesh.vertices[:, 2])[[0, -1]]) == pytest.approx((0.4, 0.1, 0.3))


def test_a_mattress_is_dented_down_to_each_sole_and_springs_back(view):
    snapshot, frame = settled(view, "mattress_20cm", (1.5, 0.1), hold())
    assert view.ground.sinkage(frame) == pytest.approx(-snapshot.foot_clearance[0], abs=1e-4)
    for foot in frame.feet:
        assert foot[2] - 0.02 < 0.19
        drawn = height_near(node(view, "block_1").vertices, foot)
        assert drawn == pytest.approx(foot[2] - 0.02, abs=0.002)
    assert not node(view, "near_0").vertices[:, 2].any()
    assert not node(view, "touches").visible
    view.show(dataclasses.replace(frame, position=frame.position + np.array([0, 0, 0.1])), None)
    assert height_near(node(view, "block_1").vertices, frame.feet[0]) == pytest.approx(0.2)
    view.ground.change(GroundSetting.load("rigid"))
    view.show(frame, None)
    assert node(view, "block_1") is None


def test_a_belly_on_the_sofa_is_marked_and_named_where_the_simulator_loads_it(view, tab):
    limp = JointCommand(go1().folded_pose, np.zeros(12), np.ones(12))
    snapshot, _ = settled(view, "sofa", (1.76, 0.4), limp)
    loaded = {s.name for s, n in zip(go1().shapes, snapshot.shape_load[0], strict=True) if n > 5}
    assert {"trunk_left", "trunk_right"} <= loaded
    assert sum("trunk" in touch.name for touch in view.ground.touches) == 4
    assert node(view, "touches").visible
    assert all(0.19 < touch.place[2] < 0.222 for touch in view.ground.touches)
    wait_until(lambda: "FR trunk" in tab.html())


@pytest.mark.parametrize("ground", ["rigid", "mattress", "sand"])
def test_the_arrows_of_a_robot_on_its_back_add_up_to_its_weight(view, tab, ground):
    setting, simulator = GroundSetting.load(ground), NativeSimulator()
    let_fall(simulator, setting.scene(0.0), Start(0.07, np.array([0.0, 1.0, 0.0, 0.0]), STAND))
    view.ground.change(setting)
    view.show(Frame.of_snapshot(go1(), simulator.read(), ZEROS), None)
    touches = view.ground.touches
    assert sum(t.load * t.normal[2] for t in touches) == pytest.approx(9.81 * go1().mass, rel=0.03)
    start, end = node(view, "loads").points.swapaxes(0, 1)
    heaviest = max(touches, key=lambda touch: touch.load)
    longest = (end - start)[:, 2].argmax()
    assert start[longest, :2] == pytest.approx(heaviest.place[:2], abs=1e-4)
    assert (end - start)[longest] == pytest.approx([0, 0, 0.0035 * heaviest.load], abs=1e-4)
    wait_until(lambda: re.search(r"FR trunk \d+&nbsp;N", tab.html()))


def test_a_shin_across_an_edge_and_crossed_legs_are_marked(view):
    frame = Frame(go1(), 0.0, ZEROS, LEVEL, STAND, ZEROS, ZEROS)
    shin = frame.centres[[0, 4]].mean(axis=0)  # its lower side faces backward and down
    view.ground.change(GroundSetting.load("mattress_20cm"))
    on_far_edge = np.array([2.79, 0.0, 0.19]) - shin * (1, 0, 1)
    view.show(dataclasses.replace(frame, position=on_far_edge), None)
    assert {"FR_calf", "FL_calf"} <= {touch.name for touch in view.ground.touches}
    view.ground.change(None)
    crossed = STAND + np.array([0.42, 0, 0, -0.42, 0, 0] + [0] * 6)
    view.show(dataclasses.replace(frame, joint_position=crossed), None)
    assert "FR_foot on FL_foot" in [touch.name for touch in view.ground.touches]


def test_footprints_stay_in_sand_until_a_recording_is_rewound(view):
    snapshot, frame = settled(view, "sand", (0.0, 0.0), hold())
    away = dataclasses.replace(frame, position=frame.position + np.array([0.3, 0.0, 0.2]))
    view.show(dataclasses.replace(away, time=frame.time + 0.04), None)
    for foot, depth in zip(frame.feet, -snapshot.foot_clearance[0], strict=True):
        assert depth > 0.015
        assert -height_near(node(view, "near_0").vertices, foot) == pytest.approx(depth, rel=0.2)
    assert node(view, "footprints").visible
    view.show(dataclasses.replace(away, time=0.0), None)
    assert not node(view, "near_0").vertices[:, 2].any()
    assert not node(view, "footprints").visible


def test_stiffness_scales_sand_and_a_sofas_cushions():
    (sand,), (own,) = (GroundSetting.load("sand", stiffness=s).laws for s in (2.0, 1.0))
    assert sand.normal_force(0.03, 0.0) == pytest.approx(2 * own.normal_force(0.03, 0.0))
    floor, frame, *cushions = GroundSetting.load("sofa", stiffness=2.0).laws
    assert (floor.k_min, frame.k_min, {law.k_min for law in cushions}) == (1e6, 1e6, {3000})

import dataclasses
import json

import mujoco
import numpy as np
import pytest

from physics import STAND, WEIGHT, Judge, hold, run
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import LEG_NAMES, go1
from soft_locomotion.safety.modes import Mode, Status
from soft_locomotion.sim.interface import Start
from soft_locomotion.sim.native.simulator import NativeSimulator
from soft_locomotion.viewer.frame import Frame
from soft_locomotion.viewer.go1_shape import leg_shapes, trunk_shape
from support import DATA, wait_until


def standing(setting, position=(0.0, 0.0)):
    simulator = NativeSimulator()
    start = dataclasses.replace(Start.resting(STAND, 0.3), position=position)
    simulator.place(setting.scene(0.0), start)
    return run(simulator, hold(), 1.5)[-1]


def node(view, name):
    return view.server.scene.get_handle_by_name(f"/world/{name}")


def drawn_ground(view):
    """Return the vertices of the ground around the robot in the world, by colour."""
    turn = rotations.matrix(node(view, "ground").wxyz)
    meshes = filter(None, (node(view, f"ground/{n}") for n in ("near_0", "near_1", "block_1")))
    return {mesh.color: mesh.vertices @ turn.T for mesh in meshes}


def test_the_drawn_links_are_where_mujoco_puts_them(view):
    rng = np.random.default_rng(0)
    pose, turn = rng.uniform(go1().lower_stop, go1().upper_stop), rng.normal(size=4)
    turn /= np.linalg.norm(turn)
    zeros = np.zeros(3)
    view.show(Frame(go1(), 0.0, np.array([1.0, 2.0, 3.0]), turn, pose, zeros, zeros), None)
    judge = Judge()
    judge.data.qpos[:] = [1.0, 2.0, 3.0, *turn, *pose]
    mujoco.mj_kinematics(judge.model, judge.data)
    for leg in LEG_NAMES:
        path = ["go1", f"{leg}_hip", f"{leg}_thigh", f"{leg}_calf"]
        ball = node(view, "/".join([*path, "1"])).vertices
        point = 0.5 * (ball.min(axis=0) + ball.max(axis=0))
        for depth in range(4, 0, -1):
            link = node(view, "/".join(path[:depth]))
            point = link.position + rotations.matrix(link.wxyz) @ point
        np.testing.assert_allclose(point, judge.data.geom(f"{leg}_foot").xpos, atol=1e-6)


def test_every_mesh_of_the_robot_faces_outward():
    shapes = [trunk_shape(go1()), *(shape for leg in go1().legs for shape in leg_shapes(*leg))]
    meshes = [mesh for shape in shapes for group in shape.values() for mesh in group]
    assert min(np.linalg.det(mesh.vertices[mesh.faces]).sum() for mesh in meshes) > 0.0


@pytest.mark.parametrize(
    ("ground", "slope", "x", "sunk"),
    [("mattress", 15.0, 0.0, 4), ("bumpy_foam", 0.0, 3.0, 2), ("mattress_on_floor", 0.0, 0.6, 2)],
)
def test_the_ground_is_dented_down_to_each_sole_that_has_sunk(view, ground, slope, x, sunk):
    setting = GroundSetting.load(ground, slope)
    snapshot = standing(setting, (x, 0.0))
    frame = Frame.of_snapshot(go1(), snapshot, np.zeros(3))
    view.ground.change(setting)
    view.show(frame, None)
    depth = np.maximum(-snapshot.foot_clearance[0], 0.0)
    np.testing.assert_allclose(view.ground.sinkage(frame), depth, atol=3e-4)
    assert (depth > 0.003).sum() >= sunk
    normal = rotations.matrix(frame.quaternion) @ snapshot.ground_normal[0]
    drawn = drawn_ground(view)
    assert len(drawn) == (2 if ground == "mattress_on_floor" else 1)
    vertices = np.concatenate(list(drawn.values()))
    for sole in (frame.feet - 0.02 * normal)[depth > 0.003]:
        nearest = vertices[np.linalg.norm(vertices - sole, axis=1).argmin()]
        assert abs((nearest - sole) @ normal) < 0.003


def test_arrows_point_along_the_forces_and_the_command(view):
    heading = rotations.about_axis(2, np.pi / 2)
    forces = np.array([[10.0, 0.0, 60.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [20.0, 0.0, 120.0]])
    command = np.array([0.5, 0.0, 0.0])
    frame = Frame(go1(), 0.0, np.zeros(3), heading, STAND, np.zeros(3), command, forces)
    view.show(frame, None)
    first, second = np.diff(node(view, "arrows/forces").points, axis=1)[:, 0]
    np.testing.assert_allclose(first / first[2], [1 / 6, 0.0, 1.0], atol=1e-5)
    np.testing.assert_allclose(second, 2.0 * first, atol=1e-5)
    (ahead,) = np.diff(node(view, "arrows/command").points, axis=1)[:, 0]
    np.testing.assert_allclose(ahead / np.linalg.norm(ahead), [0.0, 1.0, 0.0], atol=1e-5)
    assert not node(view, "arrows/turn").visible
    view.show(dataclasses.replace(frame, command=np.array([0.0, 0.0, 0.5])), None)
    assert node(view, "arrows/turn").points[-1, -1, 0] < -0.1  # to the robot's left


def test_a_real_robots_forces_and_height_are_told_from_its_joints():
    snapshot = standing(GroundSetting.load("rigid"))
    state, zeros = snapshot.state.of_robot(0), np.zeros(3)
    sensed = Frame(go1(), 0.0, zeros, state.quaternion, state.joint_position, zeros, zeros)
    frame = sensed.with_estimates(snapshot.joint_torque[0])
    assert frame.position[2] == pytest.approx(snapshot.position[0, 2], abs=1e-3)
    np.testing.assert_allclose(frame.foot_force, snapshot.foot_force[0], atol=6.0)
    assert frame.foot_force[:, 2].sum() == pytest.approx(WEIGHT, rel=0.15)
    pulling = -snapshot.joint_torque[0]
    lifted = dataclasses.replace(sensed, joint_position=STAND).with_estimates(pulling)
    assert not lifted.foot_force.any()


def test_a_frame_that_is_not_finite_is_skipped_and_a_cause_stays_text(view, tab):
    zeros, level = np.zeros(3), np.array([1.0, 0.0, 0.0, 0.0])
    frame = Frame(go1(), 0.0, zeros, level, STAND * np.nan, zeros, zeros).with_estimates(
        np.zeros(12)
    )
    view.show(frame, Status(Mode.EMERGENCY_STOP, "<img src=x>"))
    assert not node(view, "go1").visible
    wait_until(lambda: tab.shows("lines") == ["<img src=x>"])


def test_stiffness_scales_soft_ground_and_patches_but_not_a_floor():
    floor, mattress = GroundSetting.load("mattress_on_floor", stiffness=2.0).laws
    assert (floor.k_min, mattress.k_min, mattress.k_max, mattress.c_down) == (1e6, 3000, 6000, 60)
    peat, softer = (
        GroundSetting.load("soil_peat", stiffness=s).laws[0].k_normal for s in (1.0, 0.5)
    )
    assert softer == pytest.approx(0.5 * peat)


def test_the_scene_of_the_first_format_loads_and_any_comes_back_the_same():
    stored = GroundSetting.from_json((DATA / "scene_v1.json").read_text())
    assert (stored.slope, stored.laws[1].k_min) == (10.0, 750.0)
    for name in ("bumpy_foam", "mattress_on_floor", "soil_sand"):
        assert GroundSetting.from_json(
            GroundSetting.load(name, 5.0).to_json()
        ) == GroundSetting.load(name, 5.0)


@pytest.mark.parametrize(
    ("edit", "message"),
    [({"format_version": 2}, "newer"), ({"slope": 500}, "'slope'"), ({"ground": {}}, "missing")],
)
def test_a_bad_scene_is_refused(edit, message):
    values = json.loads((DATA / "scene_v1.json").read_text())
    with pytest.raises(SoftLocomotionError, match=message):
        GroundSetting.from_json(json.dumps(values | edit))
    with pytest.raises(SoftLocomotionError, match="not a JSON object"):
        GroundSetting.from_json("[1")


def test_a_plot_grows_to_hold_a_running_command(view):
    zeros, level, command = np.zeros(3), np.array([1.0, 0, 0, 0]), np.array([3.5, 0.0, 0.0])
    view.show(Frame(go1(), 0.0, zeros, level, STAND, zeros, command), None)
    forward, left, _ = (plot.scales["y"]["range"][1] for plot in view._readouts._plots)
    assert (forward, left) == pytest.approx((3.9, 1.3))

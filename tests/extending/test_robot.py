"""A robot from outside the package, as `examples/long_legs.py` adds it."""

import runpy

import mujoco
import numpy as np
import pytest

from physics import STAND, WEIGHT
from soft_locomotion import Controller, RobotState, SoftLocomotionError
from soft_locomotion.files.resources import share_directory
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.files import load_robot
from soft_locomotion.robot.mjcf import feet_only_mjcf
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.explicit.simulator import foot_mobility
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.sim.native.kernel import cache_key
from soft_locomotion.sim.native.table import Model
from soft_locomotion.util import lanes
from support import ROOT

BACKENDS = ["native", "mujoco"]
LENGTH, FOOT_RADIUS = 0.3, 0.02


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(ROOT / "examples" / "long_legs.py"))


@pytest.fixture(scope="module")
def robot(example):
    return example["long_legged_go1"]()


@pytest.mark.parametrize("backend", BACKENDS)
def test_it_stands_as_high_as_its_legs_reach_less_their_sinkage(example, robot, backend):
    snapshot = example["stand"](robot, backend)
    _, thigh, knee = snapshot.state.joint_position[0].reshape(4, 3).T
    reach = LENGTH * (np.cos(thigh) + np.cos(thigh + knee)).mean() + FOOT_RADIUS
    sinkage = load_ground("foam").contact_law().resting_depth(WEIGHT / 4)
    assert reach > 0.42
    assert snapshot.height[0] == pytest.approx(reach - sinkage, abs=0.001)
    assert snapshot.foot_load.sum() == pytest.approx(WEIGHT, rel=0.02)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_resting_start_puts_its_own_feet_on_the_ground(robot, backend):
    simulator = make_simulator(backend, 1, 0.01, robot=robot, body_contact=False)
    simulator.place(Scene.on(load_ground("foam")), Start.resting(STAND))
    np.testing.assert_allclose(simulator.read().foot_clearance, 0.0, atol=1e-6)


def test_the_controller_observes_its_feet(policy, robot):
    state = RobotState(0.0, (1, 0, 0, 0), np.zeros(3), STAND, np.zeros(12))
    controllers = Controller(policy, robot), Controller(policy)
    for controller in controllers:
        controller.step(state, (0.0, 0.0, 0.0))
    difference = controllers[0].observation - controllers[1].observation
    assert difference.min() == pytest.approx((0.213 - LENGTH) * (np.cos(0.8) + np.cos(0.7)), 1e-5)


def test_the_bound_on_a_foots_mobility_holds_for_both_robots(robot):
    assert foot_mobility(go1()) == 6.25
    for each in (go1(), robot):
        model = mujoco.MjModel.from_xml_string(feet_only_mjcf(each, 0.001))
        data, jacobian, response = mujoco.MjData(model), np.zeros((3, 18)), np.zeros((3, 18))
        greatest = 0.0
        for pose in np.random.default_rng(0).uniform(each.lower_stop, each.upper_stop, (200, 12)):
            data.qpos[2], data.qpos[7:] = 2.0, pose
            data.qpos[9] = each.upper_stop[2]  # a stretched leg is the worst
            mujoco.mj_forward(model, data)
            leg = data.geom("FR_foot").xpos - data.body("FR_thigh").xpos
            sole = data.geom("FR_foot").xpos + FOOT_RADIUS * leg / np.linalg.norm(leg)
            mujoco.mj_jac(model, data, jacobian, None, sole, model.body("FR_calf").id)
            mujoco.mj_solveM(model, data, response, jacobian)
            greatest = max(greatest, np.linalg.eigvalsh(jacobian @ response.T).max())
        assert 0.85 * foot_mobility(each) < greatest < foot_mobility(each)


def test_kernels_are_shared_by_equal_robots_only(robot, tmp_path):
    copy = tmp_path / "mine.yaml"
    copy.write_text((share_directory() / "config" / "go1.yaml").read_text())
    heavier = load_robot(copy, {"foot": {"mass": 0.0600000001}})
    keys = [cache_key(Model(each, 4)) for each in (go1(), load_robot(copy), robot, heavier)]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"calf": {"origin": [0.05, 0, -0.2]}}, r"calf.origin and foot.centre \[0, 0, -length\]"),
        ({"trunk": {"mas": 6.0}}, "unknown key 'trunk.mas'"),
        ({"full_torque_speed_fraction": 1.0}, "less than 1"),
    ],
)
def test_a_robot_that_cannot_be_simulated_is_refused(changes, message):
    with pytest.raises(SoftLocomotionError, match=message):
        load_robot("go1", changes)


def test_a_program_that_runs_through_an_edit_keeps_its_kernels_apart(monkeypatch, tmp_path):
    source = tmp_path / "law.py"
    monkeypatch.setattr(lanes, "_PACKAGE", tmp_path)

    def key(imported, on_disk):
        source.write_bytes(on_disk)
        monkeypatch.setattr(lanes, "_CODE_AT_IMPORT", {source: imported})
        return lanes.fingerprint(["*.py"])

    assert len({key(b"old", b"old"), key(b"old", b"new"), key(b"new", b"new")}) == 3

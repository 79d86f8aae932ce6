from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

from physics import Judge
from soft_locomotion.robot.collision import sphere_centres
from soft_locomotion.robot.description import JOINT_NAMES, LEG_NAMES, go1
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.robot.mjcf import full_mjcf
from soft_locomotion.robot.urdf import go1_urdf
from soft_locomotion.sim.interface import Variation
from soft_locomotion.sim.raisim_engine import raisim_urdf


def load(text):
    """Load a URDF in MuJoCo as a floating robot, keeping the links that fixed joints carry."""
    spec = mujoco.MjSpec.from_string(text)
    spec.compiler.fusestatic = False
    spec.body("base_link").add_freejoint()
    model = spec.compile()
    return model, mujoco.MjData(model)


def test_mujoco_finds_the_same_feet_and_inertia_in_the_urdf_as_in_the_mjcf():
    model, data = load(go1_urdf())
    assert [model.joint(index).name for index in range(1, 13)] == list(JOINT_NAMES)
    assert model.body_mass.sum() == pytest.approx(go1().mass)
    np.testing.assert_allclose(model.jnt_range[1:, 0], go1().lower_stop)
    judge = Judge()
    judge.model.dof_armature[:] = 0.0
    rng = np.random.default_rng(0)
    for pose in rng.uniform(go1().lower_stop, go1().upper_stop, (5, 12)):
        push = rng.normal(size=18)
        momenta = np.zeros((2, 18))
        for momentum, (m, d) in zip(
            momenta, [(model, data), (judge.model, judge.data)], strict=True
        ):
            d.qpos[7:] = pose
            mujoco.mj_forward(m, d)
            mujoco.mj_mulM(m, d, momentum, push)
        np.testing.assert_allclose(*momenta, atol=1e-6)
        feet = [data.body(f"{leg}_foot").xpos for leg in LEG_NAMES]
        np.testing.assert_allclose(np.ravel(feet), foot_positions(pose, go1()), atol=1e-12)


def test_the_urdf_and_the_mjcf_have_the_robots_shapes_where_its_kinematics_put_them():
    robot = go1()
    pose = np.random.default_rng(0).uniform(robot.lower_stop, robot.upper_stop)
    centres = sphere_centres(pose, robot)

    def described(shapes):
        ends = [centres[list(shape.ends)] for shape in shapes]
        return [
            (*e.mean(0), *abs(e[1] - e[0]), s.radius) for e, s in zip(ends, shapes, strict=True)
        ]

    balls = [
        (*centre, 0, 0, 0, sphere.radius)
        for centre, sphere in zip(centres, robot.spheres, strict=True)
    ]
    for model, expected in (
        (load(go1_urdf())[0], balls + described(robot.capsules)),
        (mujoco.MjModel.from_xml_string(full_mjcf(robot, 0.001)), described(robot.shapes)),
    ):
        data = mujoco.MjData(model)
        data.qpos[7:] = pose
        mujoco.mj_kinematics(model, data)
        spans = np.abs(2 * model.geom_size[:, 1:2] * data.geom_xmat[:, 2::3])
        found = np.c_[data.geom_xpos, spans, model.geom_size[:, 0]][model.geom_contype > 0]
        assert len(found) == len(expected)
        assert np.abs(found[:, None] - expected).max(axis=2).min(axis=0).max() < 1e-9


def test_rotor_inertia_is_given_only_to_raisim():
    assert "rotor_inertia" not in go1_urdf()
    robot = ElementTree.fromstring(raisim_urdf(go1(), Variation().applied_to(go1(), 1)))
    dynamics = robot.find("joint[@name='FR_hip_joint']/dynamics")
    assert float(dynamics.get("rotor_inertia")) == pytest.approx(0.000111842 * 6.33**2)
    assert robot.find("joint[@name='FR_foot_fixed']").get("type") == "fixed"

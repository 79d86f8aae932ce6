import mujoco
import numpy as np
import pytest

from soft_locomotion.files.resources import share_directory
from soft_locomotion.robot.collision import gaps, pairs_that_can_meet
from soft_locomotion.robot.description import Description, build_robot, go1, go1_values
from soft_locomotion.robot.files import load_robot
from soft_locomotion.robot.mjcf import full_mjcf


@pytest.mark.parametrize("changes", [{}, {"trunk_size": [0.3762, 0.16, 0.114]}])
def test_every_contact_that_mujoco_finds_is_of_a_listed_pair_and_as_deep(changes):
    robot = build_robot(Description(**go1_values() | changes), "test")  # too wide to stand
    model = mujoco.MjModel.from_xml_string(full_mjcf(robot, 0.001))
    data, names, met = mujoco.MjData(model), [shape.name for shape in robot.shapes], set()
    for pose in np.random.default_rng(1).uniform(robot.lower_stop, robot.upper_stop, (400, 12)):
        data.qpos[7:] = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        for contact in data.contact:
            pair = tuple(sorted(names.index(model.geom(geom).name) for geom in contact.geom))
            assert gaps(pose, robot, np.array([pair]))[0] == pytest.approx(contact.dist, abs=1e-6)
            met.add(pair)
    assert len(met) > 20
    assert met <= set(pairs_that_can_meet(robot))
    assert any("trunk" in names[second] for _, second in met) == bool(changes)


def test_a_robot_file_without_a_head_or_a_shin_radius_gets_the_go1s(tmp_path):
    lines = (share_directory() / "config" / "go1.yaml").read_text().splitlines(keepends=True)
    kept = (line for line in lines if not line.startswith(("shin_radius", "head_and_tail")))
    (tmp_path / "old.yaml").write_text("".join(kept))
    old = load_robot(tmp_path / "old.yaml")
    assert old.shapes == go1().shapes
    # In MuJoCo Menagerie's Go1, the face ends at 0.255 + 0.021 m, and the hips at -0.1881 - 0.046.
    ends = [s.centre[0] + np.sign(s.centre[0]) * s.radius for s in old.spheres[12:]]
    assert ends == pytest.approx([0.276, 0.276, -0.2341, -0.2341], abs=2e-4)

"""The native engine beside MuJoCo's own collision detection and contact solver.

Only the robot's masses and shapes are shared. No law, distance or solver of ours runs in MuJoCo.
"""

from typing import NamedTuple

import mujoco
import numpy as np
import pytest

from physics import STAND, hold, run
from soft_locomotion.ground.blocks import Block
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import JOINT_NAMES, go1, symmetric_pose
from soft_locomotion.robot.files import load_robot
from soft_locomotion.robot.mjcf import full_mjcf
from soft_locomotion.sim.interface import Start
from solids import FRICTION, RIGID, among

KP, KD = 30.0, 1.5
PERIOD, MUJOCO_STEP = 0.01, 0.00025
LEVEL = rotations.about_axis(2, 0.0)


class Case(NamedTuple):
    blocks: list
    start: Start
    target: np.ndarray
    touching: set  # the shapes that have to bear a load at the end
    seconds: float = 1.2
    changes: dict | None = None  # to the Go1

    def targets(self):
        """One for each period. They move so slowly that no motor reaches its limit."""
        shares = np.minimum(np.arange(round(self.seconds / PERIOD)) * PERIOD / 0.3, 1.0)
        first = self.start.joint_position
        return first + np.outer(shares, self.target - first)


def legs(front, rear):
    return np.concatenate([symmetric_pose(front)[:6], symmetric_pose(rear)[6:]])


def box(near_side, height, yaw=0.0, edge_radius=0.0):
    """A block of 1 by 1 m, with the middle of one side at that x."""
    centre = near_side + 0.5 * np.cos(yaw), 0.5 * np.sin(yaw)
    return [Block(centre, (1.0, 1.0, height), RIGID, yaw, edge_radius)]


def add_block(spec, block):
    """MuJoCo has no rounded box, so that is two boxes and a capsule along the near edge."""
    half, radius = 0.5 * np.array(block.size), block.edge_radius
    body = spec.worldbody.add_body(
        pos=[*block.centre, half[2]], quat=rotations.about_axis(2, block.yaw)
    )
    parts = [{"type": mujoco.mjtGeom.mjGEOM_BOX, "size": half}]
    if radius:
        shifts = 0.5 * radius * np.array([[1, 0, 0], [0, 0, -1]])
        parts = [parts[0] | {"size": half - abs(shift), "pos": shift} for shift in shifts]
        x, z = radius - half[0], half[2] - radius
        edge = {"fromto": [x, -half[1], z, x, half[1], z], "size": [radius, 0, 0]}
        parts.append({"type": mujoco.mjtGeom.mjGEOM_CAPSULE} | edge)
    return [body.add_geom(**part) for part in parts]


def mujoco_model(robot, blocks):
    spec = mujoco.MjSpec.from_string(full_mjcf(robot, MUJOCO_STEP))
    for geom in spec.geoms:
        geom.friction[0] = 0.5  # of the robot on itself; MuJoCo takes the larger of two
    floor = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    for geom in [floor, *(part for block in blocks for part in add_block(spec, block))]:
        geom.friction[0], geom.contype, geom.conaffinity = FRICTION, 0, 0xFF
    for name in JOINT_NAMES:
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=KP, kv=KD)
    model = spec.compile()
    # By default MuJoCo's contacts are soft, and its friction is a pyramid that creeps.
    model.geom_solref[:] = model.jnt_solref[:] = 0.002, 1.0
    model.opt.cone, model.opt.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10.0
    return model


def in_mujoco(case, robot):
    """Return the trunk's pose and the joints after each period, and the shapes' last loads."""
    model, start = mujoco_model(robot, case.blocks), case.start
    data, poses = mujoco.MjData(model), []
    data.qpos[:] = [*start.position, start.height, *start.quaternion, *start.joint_position]
    data.qvel[:3], data.qvel[3:6] = start.linear_velocity, start.angular_velocity
    for target in case.targets():
        data.ctrl[:] = target
        mujoco.mj_step(model, data, round(PERIOD / MUJOCO_STEP))
        poses.append(data.qpos.copy())
    loads, force = np.zeros(model.ngeom), np.zeros(6)
    for index, contact in enumerate(data.contact):
        mujoco.mj_contactForce(model, data, index, force)
        loads[contact.geom] += force[0]
    return np.array(poses), loads[[model.geom(shape.name).id for shape in robot.shapes]]


def in_native_engine(case, robot, time_step=0.0025):
    simulator = among(case.blocks, case.start, 1, PERIOD, time_step, robot=robot)
    snapshots = [run(simulator, hold(target, KP, KD), PERIOD)[0] for target in case.targets()]
    poses = [np.hstack([s.position, s.state.quaternion, s.state.joint_position]) for s in snapshots]
    return np.vstack(poses), snapshots[-1].shape_load[0]


TUCKED = (0.0, 1.3, -2.6)
KNEELING = legs((0.0, 0.5, -2.3), (0.0, 0.8, -1.5))
HIGH = 20.0  # m, from where a robot falls freely to the end
CASES = {
    # The robot lies on a bench, with its legs hanging down.
    "a foot against a side": Case(
        [Block((0.0, 0.0), (0.4, 0.16, 0.4), RIGID), *box(0.3, 0.35, yaw=0.2)],
        Start(0.457, LEVEL, STAND),
        np.array([0.0, 0.0, -1.3, *STAND[3:]]),
        {"FR_foot"},
    ),
    "shins on a sharp edge": Case(
        box(0.17, 0.15), Start(0.34, LEVEL, KNEELING), KNEELING, {"FR_calf", "FL_calf"}
    ),
    "shins on a round edge, askew": Case(
        box(0.16, 0.15, 0.15, 0.03), Start(0.34, LEVEL, KNEELING), KNEELING, {"FR_calf", "FL_calf"}
    ),
    "the belly on an edge": Case(
        [Block((0.25, 0.0), (0.5, 0.16, 0.3), RIGID)],
        Start(0.36, LEVEL, STAND, position=(-0.05, 0.0)),
        STAND,
        {"trunk_right", "trunk_left"},
    ),
    "the head on an edge": Case(
        [Block((0.45, 0.0), (0.5, 0.16, 0.3), RIGID)],
        Start(0.36, LEVEL, STAND),
        STAND,
        {"trunk_right", "trunk_left"},
    ),
    "rolling onto the back": Case(
        box(-0.5, 0.2),
        Start(0.36, rotations.about_axis(0, 2.7), symmetric_pose(TUCKED), 0.0, (0.5, 0.3, 0.0)),
        symmetric_pose(TUCKED),
        {"trunk_right", "trunk_left"},
    ),
    "a leg against the one beside it": Case(
        [],
        Start(HIGH, LEVEL, STAND),
        np.array([0.6, 0.9, -2.0, -0.6, 0.3, -0.95, *STAND[6:]]),
        {"FR_calf", "FL_thigh"},
        seconds=0.6,
    ),
    "a front leg against a hind leg": Case(
        [],
        Start(HIGH, LEVEL, STAND),
        np.array([0.05, 1.6, -1.0, *STAND[3:6], 0.0, -0.2, -1.0, *STAND[9:]]),
        {"FR_foot", "RR_thigh"},
        seconds=0.6,
    ),
    # A Go1's stops keep its legs clear of its trunk, so this robot has a wider one.
    "a leg against the trunk": Case(
        [],
        Start(HIGH, LEVEL, STAND),
        np.array([0.05, 1.4, -1.2, *STAND[3:]]),
        {"FR_thigh", "trunk_right"},
        seconds=0.6,
        changes={"trunk_size": (0.24, 0.25, 0.114), "head_and_tail": (0.0, 0.0)},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_motion_and_loads_agree_with_mujocos_own_contacts(name):
    case = CASES[name]
    robot = load_robot("go1", case.changes) if case.changes else go1()
    expected, expected_loads = in_mujoco(case, robot)
    poses, loads = in_native_engine(case, robot)

    # Half a step's error in a free fall of 0.6 s is 7 mm. A missed contact is 0.1 rad or more.
    apart = np.abs(poses - expected)
    assert apart[:, :3].max() < 0.01
    assert apart[:, 3:].max() < 0.05
    assert apart[-1, 3:].max() < 0.02
    names = np.array([shape.name for shape in robot.shapes])
    assert set(names[loads > 0.0]) == set(names[expected_loads > 0.0]) >= case.touching
    chosen = np.isin(names, list(case.touching))
    np.testing.assert_allclose(loads[chosen], expected_loads[chosen], rtol=0.1)

"""MuJoCo at its fastest: its own contacts and servos, and a whole batch inside one C call."""

from xml.etree.ElementTree import SubElement, fromstring, tostring

import mujoco
import numpy as np
from mujoco import rollout

from soft_locomotion.bench import course
from soft_locomotion.bench.measuring import Workload
from soft_locomotion.bench.motions import FRICTION, KD, KP, PERIOD, POSE, TIME_STEP, check_upright
from soft_locomotion.control.controller import Controller
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot.description import JOINT_NAMES, go1
from soft_locomotion.robot.kinematics import resting_height
from soft_locomotion.robot.mjcf import feet_only_mjcf, full_mjcf, numbers
from soft_locomotion.robot.state import RobotState
from soft_locomotion.util.arrays import Array, Numeric

VERSION: str = mujoco.__version__
INTEGRATORS = ("Euler", "implicitfast", "RK4")

_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS
_POSE_IN_STATE = slice(1, 20)  # after the time


class _Rollout:
    """Robots that go from (robots, 19) poses through (robots, periods, 12) targets, rad."""

    def __init__(self, model: mujoco.MjModel, poses: Array, targets: Array, threads: int) -> None:
        self._model, self._data = model, [mujoco.MjData(model) for _ in range(threads)]
        self._starts = np.zeros((len(targets), mujoco.mj_stateSize(model, _STATE)))
        self._starts[:, _POSE_IN_STATE] = poses
        self._steps = round(PERIOD / model.opt.timestep)
        self._controls = np.repeat(targets, self._steps, axis=1)
        self._states = np.zeros((*self._controls.shape[:2], self._starts.shape[1]))
        self._pool = rollout.Rollout(nthread=threads if threads > 1 else 0)
        self.seconds = targets.shape[0] * targets.shape[1] * PERIOD

    def poses(self) -> Array:
        """Run them from the start; see `motions.native_poses` for the result."""
        self._pool.rollout(
            self._model, self._data, self._starts, self._controls, state=self._states
        )
        return self._states[:, self._steps - 1 :: self._steps, _POSE_IN_STATE]


class MujocoBatch(_Rollout):
    """Feet-only Go1s, one for each of some motions, (motions, periods, 12) rad."""

    def __init__(
        self, motions: Array, time_step: float, integrator: str = "Euler", threads: int = 1
    ) -> None:
        model = mujoco.MjModel.from_xml_string(feet_only_mjcf(go1(), time_step, FRICTION))
        model.opt.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator.upper()}")
        _set_gains(model, KP, KD)
        pose = np.array([0, 0, resting_height(POSE, go1()), 1, 0, 0, 0, *POSE])
        super().__init__(model, pose, motions, threads)

    def workload(self) -> Workload:
        """Return that run, in units of one robot's simulated second."""
        return Workload(lambda: check_upright(self.poses()[:, -1, 2], "MuJoCo"), self.seconds)


class MujocoWalk:
    """The walk of `course`, recorded in MuJoCo with the same shapes. Its boxes have sharp edges.

    Attributes:
        last_poses: (robots, 19) at the end of the recording.
    """

    def __init__(self, robots: int, joint_friction: bool = True) -> None:
        controller, terrain = Controller.load(), course.course()
        self._model = model = mujoco.MjModel.from_xml_string(_course_mjcf(terrain))
        model.dof_damping[6:] = go1().motors.damping
        model.dof_frictionloss[6:] = go1().motors.friction * joint_friction
        start = course.starts(robots, controller.stand_pose)
        trunks, joints = start.trunk_position(go1(), terrain, robots), [start.joint_position]
        self._poses = np.hstack([trunks, start.quaternion, np.repeat(joints, robots, axis=0)])
        each, targets = [mujoco.MjData(model) for _ in range(robots)], []
        for data, pose in zip(each, self._poses, strict=True):
            data.qpos[:] = pose
        for period in range(round(course.SECONDS / PERIOD)):
            pose, speed = np.array([d.qpos for d in each]), np.array([d.qvel for d in each])
            state = RobotState(
                period * PERIOD, pose[:, 3:7], speed[:, 3:6], pose[:, 7:], speed[:, 6:]
            )
            command = controller.step(state, course.VELOCITY)
            _set_gains(model, command.kp[0], command.kd[0])
            targets.append(command.position)
            for data, target in zip(each, command.position, strict=True):
                data.ctrl[:] = target
                mujoco.mj_step(model, data, round(PERIOD / TIME_STEP))
        self._targets = np.stack(targets, axis=1, dtype=float)
        self.last_poses = np.array([data.qpos for data in each])

    def workload(self, threads: int = 1) -> Workload:
        """Return the walk once for each thread, in units of one robot's simulated second."""
        poses, targets = (np.concatenate([x] * threads) for x in (self._poses, self._targets))
        batch = _Rollout(self._model, poses, targets, threads)
        return Workload(batch.poses, batch.seconds)


def _set_gains(model: mujoco.MjModel, kp: Numeric, kd: Numeric) -> None:
    model.actuator_biastype[:] = mujoco.mjtBias.mjBIAS_AFFINE
    model.actuator_gainprm[:, 0] = kp
    model.actuator_biasprm[:, 1], model.actuator_biasprm[:, 2] = -kp, -kd


def _course_mjcf(terrain: Terrain) -> str:
    model = fromstring(full_mjcf(go1(), TIME_STEP))
    SubElement(SubElement(model, "default"), "geom", friction=repr(FRICTION))
    world, solid = SubElement(model, "worldbody"), {"contype": "0", "conaffinity": "-1"}
    SubElement(world, "geom", solid, type="plane", size="0 0 1")
    for block in terrain.blocks:
        half = 0.5 * np.array(block.size)
        place = {"pos": numbers([*block.centre, half[2]]), "size": numbers(half)}
        SubElement(world, "geom", solid | place, type="box")
    motors = SubElement(model, "actuator")
    for name, limit in zip(JOINT_NAMES, go1().max_torque, strict=True):
        SubElement(motors, "motor", joint=name, forcerange=numbers([-limit, limit]))
    return tostring(model, encoding="unicode")
